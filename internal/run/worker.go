package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
)

// Worker runs tasks, one at a time. Rows are pushed from step to step on its goroutine, so a slow
// sink slows the reading, and only rows bound for a later stage wait in memory.
type Worker struct {
	graph *Graph
	index int
	home  commit.Home
	// awaitHandle waits until an attempt's transaction has begun.
	awaitHandle func(ctx context.Context, attempt string) ([]byte, error)

	operators []operator.Operator
	clocks    []operator.Clock
	router    router
	store     *state.Store
	// midway is set from an attempt's first stage until its last has ended well.
	midway bool
	// attempt is that of the last task, and next its stage that is due, or -1 if the task has not ended well.
	attempt string
	next    int

	// The task under way.
	ctx    context.Context
	task   Task
	report Report
	// emittedBytes is how much each step that keeps state has given.
	emittedBytes map[int]int64
	// letters and held last for all stages of an attempt.
	letters []commit.Letter
	held    int64
	// onlyInto is set while a dead letter is replayed that only one sink missed.
	onlyInto string
}

// OpenWorker opens one worker's operators.
func OpenWorker(ctx context.Context, g *Graph, index int, home commit.Home, awaitHandle func(context.Context, string) ([]byte, error)) (*Worker, error) {
	w := &Worker{
		graph: g, index: index, home: home, awaitHandle: awaitHandle,
		operators: make([]operator.Operator, len(g.nodes)), clocks: make([]operator.Clock, len(g.nodes)),
		router: router{workers: g.workers, shards: g.shards}, store: g.newStore(index, home),
	}
	for i := range g.nodes {
		var err error
		if w.operators[i], err = w.open(ctx, i); err != nil {
			return nil, errors.Join(err, w.Close())
		}
	}
	return w, nil
}

func (w *Worker) open(ctx context.Context, step int) (op operator.Operator, err error) {
	g, n := w.graph, w.graph.nodes[step]
	env := operator.Env{
		Task:   connector.Task{Index: w.index, Parallelism: g.workers, MaxParallelism: g.shards},
		Emit:   func(rows connector.Batch) error { return w.emit(step, rows) },
		Reject: w.rejecter(step),
		Late:   w.late,
		Clock:  &w.clocks[step],
	}
	if n.keeper >= 0 {
		env.State = w.store.Space(n.keeper)
	}
	switch {
	case n.Read != nil:
		r := &reader{worker: w, source: n.port, emit: env.Emit}
		if g.watermarked(n) {
			r.watermarker, err = newWatermarker(n.Read.Watermark, g.job.Settings.Zone())
		}
		return r, err
	case n.Write != nil:
		return &writer{worker: w, sink: n.port, reject: env.Reject}, nil
	case n.Step == g.job.DeadLetters:
		return &letterFeed{worker: w, emit: env.Emit}, nil
	case n.Operator == nil:
		return union(env.Emit), nil
	}
	if op, err = n.Operator.Open(ctx, env); err != nil {
		return nil, err
	}
	return op, nil
}

// reopen replaces the operators that may still hold rows of an attempt that failed midway.
func (w *Worker) reopen(ctx context.Context) error {
	for i, n := range w.graph.nodes {
		closer, closes := w.operators[i].(io.Closer)
		if closes && n.keeper < 0 {
			continue
		}
		op, err := w.open(ctx, i)
		if err != nil {
			return err
		}
		if w.operators[i] = op; closes {
			_ = closer.Close() // its attempt has failed already
		}
	}
	return nil
}

// Run does a task. With an error the report still counts what was read.
func (w *Worker) Run(ctx context.Context, task Task) (Report, error) {
	if err := w.admit(task); err != nil {
		return Report{}, err
	}
	w.ctx, w.task, w.report, w.emittedBytes = ctx, task, Report{}, map[int]int64{}
	w.report.Counts.Steps = map[int]int64{}
	steps := w.graph.stages[task.Stage]
	defer func() {
		for _, step := range steps {
			if out, ok := w.operators[step].(*writer); ok {
				out.discard()
			}
		}
		w.task, w.report = Task{}, Report{}
	}()
	if task.Stage == 0 {
		w.letters, w.held = w.graph.judgeRejected(task.Letters), 0
		if w.midway {
			if err := w.reopen(context.WithoutCancel(ctx)); err != nil {
				return w.report, err
			}
		}
		w.midway = true
	}
	if task.Stage == w.graph.lettersStage {
		w.report.Counts.Sample(w.letters)
	}
	if err := w.beginTask(); err != nil {
		return w.report, err
	}
	for _, step := range steps {
		if err := w.runStep(step); err != nil {
			return w.report, cmp.Or(w.store.Err(), err) // state that failed may have misled the step
		}
	}
	w.midway = task.Stage < len(w.graph.stages)-1
	if err := w.endTask(); err != nil {
		return w.report, err
	}
	w.next = task.Stage + 1
	return w.report, nil
}

// admit refuses a task that was sent twice, which would count its rows twice, and one whose earlier
// stages went to a worker that is gone, with the state and dead letters that they made.
func (w *Worker) admit(task Task) error {
	if task.Attempt != w.attempt {
		w.attempt, w.next = task.Attempt, 0
	}
	if task.Stage != w.next {
		return connector.Mark(fmt.Errorf("worker %d was sent stage %d of batch %d out of turn", w.index, task.Stage, task.Batch), connector.ErrTransient)
	}
	w.next = -1
	return nil
}

// runStep gives a step the rows from earlier stages and flushes it. Those from this stage are in already.
func (w *Worker) runStep(i int) error {
	for _, in := range w.graph.nodes[i].in {
		for at, block := range w.task.Blocks {
			if block.Edge != in {
				continue
			}
			if err := w.ctx.Err(); err != nil {
				return err
			}
			w.task.Blocks[at].Rows = connector.Batch{} // so that its memory is freed as we go
			if err := w.operators[i].Process(w.ctx, w.graph.edges[in].input, block.Rows); err != nil {
				return err
			}
		}
	}
	return w.operators[i].Flush(w.ctx)
}

func (w *Worker) emit(from int, rows connector.Batch) error {
	if rows.Rows == 0 {
		return nil
	}
	if err := w.ctx.Err(); err != nil {
		return err
	}
	w.report.Counts.Steps[from] += int64(rows.Rows)
	if w.graph.nodes[from].keeper >= 0 {
		w.emittedBytes[from] += int64(rows.Size())
		w.clocks[from].Overfull = w.emittedBytes[from] > w.graph.heldBytes/4
	}
	for _, out := range w.graph.nodes[from].out {
		e := w.graph.edges[out]
		if w.skips(e.to) {
			continue
		}
		var err error
		if w.graph.nodes[e.to].stage == w.task.Stage {
			err = w.operators[e.to].Process(w.ctx, e.input, rows)
		} else {
			err = w.send(out, rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hold counts bytes that wait in memory, and asks for a smaller batch when they pass the budget.
func (w *Worker) hold(bytes int) error {
	if w.held += int64(bytes); w.held > w.graph.heldBytes && !w.task.LastResort {
		return connector.Mark(fmt.Errorf("a worker holds %d bytes of one batch", w.held), connector.ErrTooLarge)
	}
	return nil
}

// Close closes the operators and the state.
func (w *Worker) Close() error {
	errs := []error{w.store.Close()}
	for _, op := range w.operators {
		if closer, ok := op.(io.Closer); ok {
			errs = append(errs, closer.Close())
		}
	}
	return errors.Join(errs...)
}

// union passes on the rows of all its inputs.
type union func(connector.Batch) error

func (emit union) Process(_ context.Context, _ int, rows connector.Batch) error { return emit(rows) }
func (union) Flush(context.Context) error                                       { return nil }
