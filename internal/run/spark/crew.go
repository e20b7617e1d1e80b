package spark

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/operator/lookup"
	"github.com/pawl-sql/pawl/internal/run"
)

// Job is a job to run on a cluster.
type Job struct {
	Graph *run.Graph
	// Recipe is what the executors' Planner makes the same graph of. It may hold secrets.
	Recipe []byte
	// Title shows in Spark's UI.
	Title string
}

// Crew is a job's workers on the executors. It implements run.Crew.
type Crew struct {
	cluster *Cluster
	id      jobID
	job     Job
	secret  []byte
	home    commit.Home
	handles run.Handles
	caches  caches

	// places holds each worker's host, and postings what each host that has planned the job was last told.
	places   []*member
	postings map[*member]*posting
	attempt  atomic.Pointer[attempt]
}

type posting struct {
	planned bool
	// here is nil if it is not known which workers are open.
	here []bool
}

// attempt is the Spark job of one try at a batch.
type attempt struct {
	id     string
	batch  uint64
	places []*member
	// ctx ends with the attempt, or with a transient cause if Spark fails the job.
	ctx context.Context
	// complete is set once every worker has reported its last stage.
	complete atomic.Bool
}

// NewCrew returns workers that are not yet open.
func (c *Cluster) NewCrew(job Job) *Crew {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastJob++
	c.crews[c.lastJob] = &Crew{
		cluster: c, id: c.lastJob, job: job, secret: []byte(rand.Text()),
		places: make([]*member, job.Graph.Workers()), postings: map[*member]*posting{},
	}
	return c.crews[c.lastJob]
}

// Open implements run.Crew.
func (c *Crew) Open(ctx context.Context, home commit.Home) error {
	c.home = home
	_, err := c.staff(ctx)
	return err
}

// Begun implements run.Crew.
func (c *Crew) Begun(attempt string, handle []byte) { c.handles.Set(attempt, handle) }

// staff places the workers on the hosts that there are now, and opens those that have moved.
func (c *Crew) staff(ctx context.Context) (*application, error) {
	app, r, err := c.cluster.muster(ctx)
	if err != nil {
		return nil, err
	}
	c.places = place(c.places, r.members, c.job.Graph.CanMove())
	for m := range c.postings {
		if !slices.Contains(r.members, m) {
			delete(c.postings, m)
		}
	}
	var group errgroup.Group
	for _, m := range r.members {
		here := make([]bool, len(c.places))
		for worker := range here {
			here[worker] = c.places[worker] == m
		}
		if c.postings[m] == nil && slices.Contains(here, true) {
			c.postings[m] = &posting{}
		}
		if p := c.postings[m]; p != nil && !slices.Equal(p.here, here) {
			group.Go(func() error { return c.post(ctx, m, p, here) })
		}
	}
	return app, group.Wait()
}

func (c *Crew) post(ctx context.Context, m *member, p *posting, here []bool) (err error) {
	if p.here = nil; !p.planned {
		err = tell(ctx, m.link, openJob{c.id, c.job.Recipe, c.home.Job, c.secret})
	}
	if p.planned = err == nil; p.planned {
		err = tell(ctx, m.link, staffJob{c.id, here})
	}
	if err != nil {
		return fmt.Errorf("on %s: %w", m.peer, err)
	}
	p.here = here
	return nil
}

// begin submits the Spark job of an attempt, which lasts as long as ctx.
func (c *Crew) begin(ctx context.Context, a commit.Assignment) error {
	// finishing is how long Spark gets to see the end of tasks whose workers have all reported.
	const finishing = 5 * time.Second
	app, err := c.staff(ctx)
	if err != nil {
		return err
	}
	words := []string{strconv.Itoa(c.job.Graph.Stages())}
	for _, m := range c.places {
		words = append(words, m.place)
	}
	batch, wait := app.submit("batch", fmt.Sprintf("%s: batch %d", c.job.Title, a.Batch), words...)
	ctx, fail := context.WithCancelCause(ctx)
	at := &attempt{id: a.Attempt, batch: batch, places: c.places, ctx: ctx}
	c.attempt.Store(at)
	wanted, cancel := context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() {
		if at.complete.Load() {
			time.AfterFunc(finishing, cancel)
		} else {
			cancel()
		}
	})
	go func() {
		if _, err := wait(wanted); err != nil {
			fail(err)
		}
	}()
	return nil
}

// RunStage implements run.Crew.
func (c *Crew) RunStage(ctx context.Context, tasks []run.Task) ([]run.Report, error) {
	began, stage := time.Now(), tasks[0].Stage
	if stage == 0 {
		if err := c.begin(ctx, tasks[0].Assignment); err != nil {
			return nil, err
		}
	}
	for _, task := range tasks {
		if err := c.job.Graph.CheckInflow(task); err != nil {
			return nil, err
		}
	}
	at, busy := c.attempt.Load(), make([]time.Duration, len(tasks))
	reports, err := run.Together(at.ctx, len(tasks), func(ctx context.Context, worker int) (run.Report, error) {
		m := at.places[worker]
		o, err := call[outcome](ctx, m.link, order{c.id, taskPlace{at.batch, int32(stage), int32(worker)}, tasks[worker]})
		c.caches.hear(m, o.Caches)
		busy[worker] = o.Busy
		keepEmptyOffsets(o.Report.Offsets)
		return o.Report, err
	})
	if errors.Is(err, context.Canceled) && at.ctx.Err() != nil {
		err = context.Cause(at.ctx)
	}
	at.complete.Store(err == nil && stage == c.job.Graph.Stages()-1)
	reports[0].Overhead = max(time.Since(began)-longestBusy(at.places, busy), 0)
	return reports, err
}

// keepEmptyOffsets undoes gob's turning of empty into nil, which would forget a split.
func keepEmptyOffsets(sources []connector.Offsets) {
	for _, offsets := range sources {
		for split, offset := range offsets {
			if offset == nil {
				offsets[split] = []byte{}
			}
		}
	}
}

// longestBusy returns about how long a stage would take if Spark itself took no time.
func longestBusy(places []*member, busy []time.Duration) (longest time.Duration) {
	total := map[*member]time.Duration{}
	for worker, m := range places {
		total[m] += busy[worker]
		longest = max(longest, busy[worker], total[m]/time.Duration(m.cores))
	}
	return longest
}

// blob serves a worker that restores its state. That may be the state of the batch before, whose
// pieces are not there until it has committed, which is when this one's transaction begins.
func (c *Crew) blob(ctx context.Context, name string) ([]byte, error) {
	if _, err := c.handles.Await(ctx, c.attempt.Load().id); err != nil {
		return nil, err
	}
	return c.home.Blob(ctx, name)
}

// Caches returns the lookup caches of all hosts, added up. It may be called at any time.
func (c *Crew) Caches() []lookup.Stats { return c.caches.sum() }

// Close implements run.Crew. A host that is lost has nothing left to close.
func (c *Crew) Close() error {
	var group errgroup.Group
	for m := range c.postings {
		group.Go(func() error {
			if err := tell(context.Background(), m.link, closeJob{c.id}); !errors.Is(err, connector.ErrTransient) {
				return err
			}
			return nil
		})
	}
	err := group.Wait()
	c.cluster.mu.Lock()
	defer c.cluster.mu.Unlock()
	delete(c.cluster.crews, c.id)
	return err
}
