package spark

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/run"
)

// hostedJob is one job on one host. The driver staffs and closes it only between attempts.
type hostedJob struct {
	Replica
	openJob
	driver *link
	// workers is nil for those that are elsewhere.
	workers []*run.Worker

	mu    sync.Mutex
	depot *depot
}

func (j *hostedJob) staff(ctx context.Context, here []bool) error {
	home := commit.Home{Job: j.Name, Blob: func(ctx context.Context, name string) ([]byte, error) {
		return call[[]byte](ctx, j.driver, askBlob{j.Job, name})
	}}
	awaitHandle := func(ctx context.Context, attempt string) ([]byte, error) {
		return call[[]byte](ctx, j.driver, askHandle{j.Job, attempt})
	}
	var group errgroup.Group
	for i, worker := range j.workers {
		group.Go(func() error {
			return commit.Guard(func() (err error) {
				if here[i] && worker == nil {
					j.workers[i], err = run.OpenWorker(ctx, j.Graph, i, home, awaitHandle)
				} else if !here[i] && worker != nil {
					j.workers[i], err = nil, worker.Close()
				}
				return err
			})
		})
	}
	return group.Wait()
}

// run does a task on the rows that its tickets stand for, and reports tickets in place of rows.
func (j *hostedJob) run(ctx context.Context, c *carrier, task run.Task) (report run.Report, err error) {
	d, err := j.depotOf(task.Attempt)
	if err != nil {
		return report, err
	}
	d.unload(c.blocks)
	c.blocks = nil
	for i, block := range task.Blocks {
		if task.Blocks[i].Rows, err = d.redeem(block.Ticket); err != nil {
			return report, err
		}
	}
	worker := int(c.place.Worker)
	report, err = j.workers[worker].Run(ctx, task)
	if lost := d.err(); lost != nil {
		err = lost
	}
	for i := 0; i < len(report.Blocks) && err == nil; i++ {
		block := &report.Blocks[i]
		block.Ticket = run.Ticket{Stage: task.Stage, From: worker, Number: i, Bytes: block.Rows.Size(), HasOrigin: block.Rows.Origin.Records != nil}
		if j.workers[block.Worker] != nil {
			d.keep(*block)
		} else {
			var parts [][]byte
			parts, err = d.pack(*block)
			c.send(block.Worker, parts...)
		}
		block.Rows = connector.Batch{}
	}
	if err != nil {
		report.Blocks = nil
	}
	return report, err
}

// depotOf drops what the attempt before has left.
func (j *hostedJob) depotOf(attempt string) (*depot, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.depot == nil || j.depot.attempt != attempt {
		d, err := newDepot(j.Secret, attempt, func(ticket run.Ticket, row int) (connector.Record, error) {
			return call[connector.Record](j.driver.ctx, j.driver, askRecord{j.Job, ticket, row})
		})
		if err != nil {
			return nil, err
		}
		j.depot = d
	}
	return j.depot, nil
}

func (j *hostedJob) record(r askRecord) (connector.Record, error) {
	j.mu.Lock()
	d := j.depot
	j.mu.Unlock()
	return d.record(r.Ticket, r.Row)
}

func (j *hostedJob) close() error {
	return errors.Join(j.staff(context.Background(), make([]bool, len(j.workers))), j.Close())
}
