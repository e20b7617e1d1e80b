package spark

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/operator/lookup"
	"github.com/pawl-sql/pawl/internal/run"
)

// Replica is a job as an executor has planned it.
type Replica struct {
	Graph  *run.Graph
	Caches func() []lookup.Stats
	// Close closes its sources and sinks.
	Close func() error
}

// Planner plans a job from its Job.Recipe. What is written to stdout and stderr shows on the driver.
type Planner func(recipe []byte, stdout, stderr io.Writer) (Replica, error)

// cleanupPatience is how long a host that has lost its executor takes to remove what it has spilled.
const cleanupPatience = 3 * time.Second

// Serve is the process that an executor starts: it joins the driver and hosts workers, until
// fromExecutor ends. Child.java is the other end.
func Serve(fromExecutor io.Reader, toExecutor io.Writer, plan Planner) error {
	var driverAddress, driverKey, socket, program string
	lines := bufio.NewScanner(fromExecutor)
	for _, field := range []*string{&driverAddress, &driverKey, &socket, &program} {
		if !lines.Scan() {
			return errors.New("only a Spark executor runs this command; see pawl run --spark")
		}
		*field = lines.Text()
	}
	ctx, orphaned := context.WithCancel(context.Background())
	defer orphaned()
	go func() {
		defer orphaned()
		for lines.Scan() {
		}
	}()
	tasks, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	defer os.Remove(filepath.Dir(socket))
	defer tasks.Close()
	id, err := newIdentity()
	if err != nil {
		return err
	}
	conn, err := id.dial(ctx, driverAddress, driverKey)
	if err != nil {
		return fmt.Errorf("cannot reach the driver: %w; spark.driver.host and spark.pawl.port set its address", err)
	}
	fmt.Fprintf(toExecutor, "\n%s%s\n", answerPrefix, id.key)
	h := &host{driver: newLink(ctx, conn, "the driver"), plan: plan, jobs: map[jobID]*hostedJob{}}
	slog.SetDefault(farLog(h.driver))
	go acceptAll(tasks, h.meet)
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		h.driver.serve(h.answer)
		h.close()
	}()
	<-ctx.Done()
	// A standalone cluster would keep a copy for every executor that it ever ran.
	_ = os.Remove(program)
	select {
	case <-closed:
	case <-time.After(cleanupPatience):
	}
	return nil
}

// host is an executor's share of a run: the workers that the driver has placed there.
type host struct {
	driver *link
	plan   Planner
	// A worker runs when its order from the driver meets its task from Spark. Each order meets one
	// task, so no task that Spark repeats, copies or leaves over has anything to write.
	carriers meetings[taskPlace, *carrier]
	// started and ended count the tasks of all jobs.
	started, ended atomic.Int64

	// busy is shared by the calls that are under way.
	busy sync.RWMutex
	mu   sync.Mutex
	jobs map[jobID]*hostedJob
}

func (h *host) answer(ctx context.Context, request any) (any, error) {
	h.busy.RLock()
	defer h.busy.RUnlock()
	switch r := request.(type) {
	case openJob:
		return nil, h.open(r)
	case staffJob:
		return h.with(r.Job, func(j *hostedJob) (any, error) { return nil, j.staff(ctx, r.Here) })
	case order:
		return h.with(r.Job, func(j *hostedJob) (any, error) { return h.run(ctx, j, r) })
	case askRecord:
		return h.with(r.Job, func(j *hostedJob) (any, error) { return j.record(r) })
	case closeJob:
		return h.with(r.Job, func(j *hostedJob) (any, error) {
			h.mu.Lock()
			delete(h.jobs, r.Job)
			h.mu.Unlock()
			return nil, j.close()
		})
	}
	return nil, unknownRequest(request)
}

func (h *host) with(id jobID, do func(*hostedJob) (any, error)) (any, error) {
	h.mu.Lock()
	j := h.jobs[id]
	h.mu.Unlock()
	if j == nil {
		return nil, transient("an executor has closed the job")
	}
	return do(j)
}

func (h *host) open(r openJob) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	replica, err := h.plan(r.Recipe, printer{h.driver, false}, printer{h.driver, true})
	if err == nil {
		h.jobs[r.Job] = &hostedJob{Replica: replica, openJob: r, driver: h.driver, workers: make([]*run.Worker, replica.Graph.Workers())}
	}
	return err
}

// meet keeps a Spark task until its order comes and is done, or Spark ends it.
func (h *host) meet(conn net.Conn) {
	defer conn.Close()
	if c, err := receive(h.driver.ctx, conn); err == nil && h.carriers.give(c.ctx, c.place, c) {
		<-c.ctx.Done()
	}
}

// longestStall is how long Spark may leave an executor without a task while a worker waits for one.
const longestStall = 2 * time.Minute

func (h *host) awaitCarrier(ctx context.Context, place taskPlace) (*carrier, error) {
	for {
		ended := h.ended.Load()
		patient, cancel := context.WithTimeout(ctx, longestStall)
		c, err := h.carriers.take(patient, place)
		cancel()
		if err == nil || ctx.Err() != nil {
			return c, err
		}
		if h.started.Load() == ended {
			return nil, transient("Spark has not started the task of worker %d in %v", place.Worker, longestStall)
		}
	}
}

func (h *host) run(ctx context.Context, j *hostedJob, o order) (outcome, error) {
	c, err := h.awaitCarrier(ctx, o.Place)
	if err != nil {
		return outcome{}, err
	}
	h.started.Add(1)
	defer h.ended.Add(1)
	defer context.AfterFunc(ctx, c.hurry)()
	working, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	var report run.Report
	err = commit.Guard(func() (err error) {
		report, err = j.run(working, c, o.Task)
		return err
	})
	// The task succeeds even if the worker fails. Or Spark would end the others, of which an
	// earlier one may be about to name the first bad record.
	if killed := c.ctx.Err() != nil; c.end() != nil || killed {
		err = cmp.Or(ctx.Err(), transient("Spark ended the task of worker %d", o.Place.Worker))
	}
	return outcome{report, time.Since(c.began), j.Caches()}, err
}

// close follows the end of the link, which has cancelled every call.
func (h *host) close() {
	h.busy.Lock()
	defer h.busy.Unlock()
	for id, j := range h.jobs {
		_ = j.close() // there is nobody left to tell
		delete(h.jobs, id)
	}
}
