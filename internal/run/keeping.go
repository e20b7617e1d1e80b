package run

import (
	"errors"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/state"
)

// stateShare is the part of pawl.memory that state may take. The rest is for batches, caches and
// the collector's slack.
const stateShare = 3

var errLate = errors.New("the row is late: the watermark had passed its time")

// newStore returns a worker's state, which costs nothing until its first Begin.
func (g *Graph) newStore(worker int, home commit.Home) *state.Store {
	// The inverse of how the router deals shards to workers.
	first := func(worker int) int { return (worker*g.shards + g.workers - 1) / g.workers }
	options := state.Options{
		Shards: g.shards, Owned: state.Shards{From: first(worker), To: first(worker + 1)},
		Memory: g.job.Settings.Size(settings.Memory) / stateShare / int64((g.workers+g.processes-1)/g.processes),
		Spare:  g.limits().Bytes / 4 / int64(g.workers),
	}
	if g.storesState() {
		options.Load = home.Blob
	}
	return state.Open(options)
}

// storesState is false for a job that leaves no checkpoint.
func (g *Graph) storesState() bool {
	return !g.job.Once && !slices.ContainsFunc(g.nodes, func(n node) bool { return n.Write != nil && n.Write.Sink == nil })
}

// keepsState is also true while the pieces of dropped operators remain to be deleted.
func (w *Worker) keepsState() bool { return len(w.graph.keepers) > 0 || w.task.Manifest != nil }

// beginTask sets the clocks and, in the first stage, takes the state to that of the attempt's parent.
func (w *Worker) beginTask() error {
	task := w.task
	for i, step := range w.graph.stages[task.Stage] {
		w.clocks[step] = operator.Clock{
			Now: task.Now, Before: task.Watermarks[i].Before, After: task.Watermarks[i].After,
			Room: task.Room, Behind: task.Behind, Drained: task.Drained, Asked: operator.NoRequests(),
		}
	}
	if task.Stage > 0 || !w.keepsState() {
		return nil
	}
	attempt := state.Attempt{ID: task.Attempt, Parent: task.Parent, Batch: task.Batch, Durable: task.Durable, Now: task.Now, Spaces: task.Spaces}
	if err := attempt.Manifest.UnmarshalBinary(task.Manifest); err != nil {
		return err
	}
	err := w.store.Begin(w.ctx, attempt)
	if errors.As(err, new(state.LoadError)) && task.Durable+1 < task.Batch {
		// A new worker cannot read the pieces of a batch that is still committing. The next try can.
		return connector.Mark(err, connector.ErrTransient)
	}
	return err
}

// endTask reports what the operators asked for and, after the last stage, what the state changed.
func (w *Worker) endTask() error {
	w.report.Asked = map[int]operator.Requests{}
	for _, step := range w.graph.stages[w.task.Stage] {
		if asked := w.clocks[step].Asked; asked != operator.NoRequests() {
			w.report.Asked[step] = asked
		}
	}
	if w.task.Stage < len(w.graph.stages)-1 || !w.keepsState() {
		return w.store.Err()
	}
	change, err := w.store.Seal(w.ctx)
	if w.report.Edit = change.Edit; change.Data != nil {
		w.report.Put = []connector.Blob{{Name: change.Name, Data: change.Data}}
	}
	return err
}

func (w *Worker) late(rows connector.Batch, fields []connector.Field, late []int32) error {
	w.report.Counts.Late += int64(len(late))
	if !w.graph.job.Settings.Bool(settings.LateRows) {
		return nil
	}
	faults := make([]connector.RowError, len(late))
	for i, row := range late {
		faults[i] = connector.RowError{Row: int(row), Err: errLate}
	}
	return w.reject(rows, fields, faults)
}
