package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/pawl-sql/pawl/internal/clock"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/operator/lookup"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/results"
	"github.com/pawl-sql/pawl/internal/run"
	"github.com/pawl-sql/pawl/internal/settings"
)

// job is an INSERT or a SELECT, ready to run once.
type job struct {
	engine   *Engine
	planned  *plan.Job
	graph    *run.Graph
	protocol *commit.Job
	endless  bool
	// shown is set for a SELECT.
	shown *results.Sink
	live  bool
	// wanted is how many rows complete a SELECT with a plain LIMIT, and else -1.
	wanted int64
	// statements plan it in another process.
	statements []spoken
	// caches reports on its lookup caches, wherever they are.
	caches func() []lookup.Stats
}

func (e *Engine) newJob(planned *plan.Job) (*job, error) {
	j := &job{planned: planned, engine: e, wanted: -1, caches: planned.Caches}
	drained := e.config.UntilDrained || planned.Settings.Text(settings.RuntimeMode) == "batch"
	j.endless = !drained && slices.ContainsFunc(planned.Steps, func(s *plan.Step) bool { return s.Read != nil && !s.Read.Source.Bounded() })
	for _, step := range planned.Steps {
		if step.Write == nil || step.Write.Sink != nil {
			continue
		}
		if j.wanted = step.Write.MostRows; j.wanted >= 0 {
			j.endless = false
		}
		query := results.Query{Fields: step.Fields, Changes: step.Changes, Endless: j.endless, Zone: planned.Settings.Zone()}
		var err error
		if j.shown, err = j.newResults(query); err != nil {
			return nil, err
		}
	}
	j.layOut(run.NewGraph(planned, j.shown))
	return j, nil
}

func (j *job) layOut(graph *run.Graph) {
	j.graph, j.protocol = graph, graph.Job(j.engine.store.Home())
	j.protocol.Once = j.protocol.Once || j.shown != nil
}

// newPool returns the job's workers. One that reads only VALUES has no need of a cluster.
func (j *job) newPool(ctx context.Context) (*run.Pool, error) {
	if j.engine.cluster == nil || j.planned.Once {
		return run.NewPool(j.graph), nil
	}
	crew, err := j.moveToSpark(ctx)
	if err != nil {
		return nil, err
	}
	pool := run.NewPool(j.graph)
	pool.Crew, j.caches = crew, crew.Caches
	return pool, nil
}

// untilComplete returns a context that also ends once a SELECT has all the rows that its LIMIT allows.
func (j *job) untilComplete(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancel(ctx)
	if left := j.wanted; left == 0 {
		stop()
	} else if left > 0 {
		j.shown.Printed = func(rows int) {
			if left -= int64(rows); left <= 0 {
				stop()
			}
		}
	}
	return ctx, stop
}

func (j *job) run(ctx context.Context) error {
	if j.engine.config.OwnsProcess {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		j.graph.LimitHeap(ctx)
	}
	pool, err := j.newPool(ctx)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return closeTables(j.protocol)
	} else if err != nil {
		return errors.Join(err, closeTables(j.protocol))
	}
	pool.Notice = j.engine.console.notice
	progress := newProgress(j)
	reading, enough := j.untilComplete(ctx)
	defer enough()
	endLive := func() error { return nil }
	if j.live {
		endLive = j.drawLive()
	}
	err = commit.Run(reading, j.protocol, commit.Env{
		Workers: pool, Observer: progress, Sleep: clock.Sleep, ShowRow: run.ShowRow,
		Random: rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
	})
	if closed := errors.Join(endLive(), pool.Close(), closeTables(j.protocol)); err == nil {
		err = closed
	}
	stopped := ctx.Err() != nil
	// The rows of a query that was cut short are not its result, unless it had no end.
	if err == nil && j.shown != nil && (j.endless || j.wanted >= 0 || !stopped) {
		err = j.shown.End()
	}
	progress.end(err, stopped)
	progress.showCaches(j.caches())
	if errors.Is(err, commit.ErrBadRecord) && !j.protocol.Bounds.KeepsDeadLetters && !j.planned.Once {
		return fmt.Errorf("%w\nNothing is lost. Fix the cause and run again, or SET '%s' = 'dead_letters' to set such records aside and go on", err, settings.DeadLetterTable)
	}
	return err
}
