package simulation

import (
	"context"
	"errors"
	"slices"

	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/run"
)

// crew runs real workers, in a seeded order, as a cluster would that loses some and repeats tasks.
type crew struct {
	p       *process
	graph   *run.Graph
	home    commit.Home
	handles run.Handles
	// workers has nil for one that is yet to start, and twins for one that no other is racing.
	workers, twins []*run.Worker
}

func (p *process) newPool(graph *run.Graph) *run.Pool {
	pool := run.NewPool(graph)
	pool.Crew = &crew{p: p, graph: graph, workers: make([]*run.Worker, p.workers), twins: make([]*run.Worker, p.workers)}
	return pool
}

func (c *crew) Open(_ context.Context, home commit.Home) error {
	c.home = home
	return nil
}

func (c *crew) Begun(attempt string, handle []byte) {
	c.handles.Set(attempt, handle)
	c.p.begun = attempt
}

func (c *crew) RunStage(ctx context.Context, tasks []run.Task) (reports []run.Report, err error) {
	w := c.p.world
	reports = make([]run.Report, len(tasks))
	if c.p.unseen {
		reports[0], err = c.runOn(ctx, c.workers, 0, tasks[0])
		return reports, err
	}
	if tasks[0].LastResort && tasks[0].Stage == 0 {
		w.count(lastResort)
	}
	for _, i := range w.random.Perm(len(tasks)) {
		if reports[i], err = c.send(ctx, i, tasks[i]); err != nil {
			break
		}
	}
	return reports, err
}

func (c *crew) send(ctx context.Context, i int, task run.Task) (run.Report, error) {
	w := c.p.world
	if w.park(w.upTo(latency), nil); c.p.dead {
		return run.Report{}, errKilled
	}
	w.note("worker %d has stage %d of attempt %s at batch %d", i, task.Stage, task.Attempt, task.Batch)
	// Half of the losses go unnoticed, so that the task reaches a worker that has just started.
	if c.workers[i] != nil && w.strikes(lostWorker) {
		if c.drop(c.workers, i); w.random.IntN(2) == 0 {
			return run.Report{}, errLost
		}
	}
	if task.Stage == 0 {
		c.drop(c.twins, i)
	}
	report, err := c.runOn(ctx, c.workers, i, task)
	switch {
	case err != nil:
	case c.twins[i] != nil || task.Stage == 0 && w.strikes(twinTask):
		if other, err := c.runOn(ctx, c.twins, i, task); err != nil {
			c.drop(c.twins, i)
		} else if w.random.IntN(2) == 0 {
			report, c.workers[i], c.twins[i] = other, c.twins[i], c.workers[i]
		}
	case w.strikes(repeatedTask):
		// Either answer may be the one that arrives.
		if other, err := c.runOn(ctx, c.workers, i, task); w.random.IntN(2) == 0 {
			return other, err
		}
	}
	return report, err
}

func (c *crew) runOn(ctx context.Context, workers []*run.Worker, i int, task run.Task) (report run.Report, err error) {
	if workers[i] == nil {
		if workers[i], err = run.OpenWorker(ctx, c.graph, i, c.home, c.handles.Await); err != nil {
			return report, err
		}
	}
	task.Blocks = slices.Clone(task.Blocks) // a worker empties them
	return workers[i].Run(ctx, task)
}

func (c *crew) drop(workers []*run.Worker, i int) {
	if workers[i] != nil {
		c.p.world.must(workers[i].Close())
		workers[i] = nil
	}
}

func (c *crew) Close() (err error) {
	for _, worker := range slices.Concat(c.workers, c.twins) {
		if worker != nil {
			err = errors.Join(err, worker.Close())
		}
	}
	return err
}
