package run

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/pawl-sql/pawl/internal/commit"
)

// Crew is where a job's workers are, and how tasks reach them. Only Begun overlaps another call.
type Crew interface {
	// Open readies the workers. After a failure it may be called again.
	Open(ctx context.Context, home commit.Home) error
	// Begun passes a transaction's handle to the writers of its attempt, before or while they ask.
	Begun(attempt string, handle []byte)
	// RunStage has worker i do tasks[i]. It returns their reports in that order, with an error too,
	// once none is still at work. The stages of an attempt come in order, and ctx ends with it.
	RunStage(ctx context.Context, tasks []Task) ([]Report, error)
	Close() error
}

// goroutines is the crew of a job that runs in one process.
type goroutines struct {
	graph   *Graph
	workers []*Worker
	handles Handles
}

func (c *goroutines) Open(ctx context.Context, home commit.Home) error {
	var group errgroup.Group
	for i := range c.workers {
		if c.workers[i] != nil {
			continue
		}
		group.Go(func() error {
			return commit.Guard(func() (err error) {
				c.workers[i], err = OpenWorker(ctx, c.graph, i, home, c.handles.Await)
				return err
			})
		})
	}
	return group.Wait()
}

func (c *goroutines) Begun(attempt string, handle []byte) { c.handles.Set(attempt, handle) }

func (c *goroutines) RunStage(ctx context.Context, tasks []Task) ([]Report, error) {
	return Together(ctx, len(tasks), func(ctx context.Context, i int) (Report, error) { return c.workers[i].Run(ctx, tasks[i]) })
}

func (c *goroutines) Close() error {
	var errs []error
	for _, worker := range c.workers {
		if worker != nil {
			errs = append(errs, worker.Close())
		}
	}
	return errors.Join(errs...)
}

// Together does the tasks of a stage at once. It returns the first failure in source order, so
// that a bad file names its first bad record.
func Together(ctx context.Context, workers int, do func(ctx context.Context, worker int) (Report, error)) ([]Report, error) {
	reports, errs := make([]Report, workers), make([]error, workers)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var group sync.WaitGroup
	for i := range workers {
		group.Go(func() {
			errs[i] = commit.Guard(func() (err error) {
				reports[i], err = do(ctx, i)
				return err
			})
			if errs[i] != nil && (i == 0 || !errors.Is(errs[i], commit.ErrBadRecord)) {
				cancel()
			}
		})
	}
	group.Wait()
	var first error
	for _, err := range errs {
		if first == nil || err != nil && errors.Is(first, context.Canceled) {
			first = err
		}
	}
	return reports, first
}
