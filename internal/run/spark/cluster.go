// Package spark runs a job's workers on the executors of an Apache Spark application.
//
// The coordinator stays in this process, the driver, which starts spark-submit with a small Java
// launcher. On each executor the launcher starts a copy of this program, a host, which connects
// back to the driver over TLS, plans the same script, and keeps its workers from batch to batch.
//
// A batch is one Spark job, with a task for each worker in each stage, pinned to the worker's
// executor. Spark gives the task a core and shuffles its blocks. All else goes between driver and
// host: orders, reports, the transaction's handle, state, and the script with its secrets. So the
// coordinator can move watermarks between the stages of a running job, and alone decides who writes.
package spark

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
)

// Config says which cluster to use.
type Config struct {
	// Master is that of spark-submit.
	Master   string
	Settings []Setting
	// Stdout and Stderr take what workers print.
	Stdout, Stderr io.Writer
	Notice         func(string)
}

// Setting is one of Spark's.
type Setting struct{ Key, Value string }

func (c Config) has(key string) bool {
	return slices.ContainsFunc(c.Settings, func(s Setting) bool { return s.Key == key })
}

// fixedSettings are those that a user may not give, with the reason.
var fixedSettings = map[string]string{
	"spark.master":                       "give it as --spark MASTER",
	"spark.submit.deployMode":            "the driver is this process; to have it in the cluster, run pawl there",
	"spark.task.maxFailures":             "Pawl tries whole batches again, and never a task",
	"spark.stage.maxConsecutiveAttempts": "Pawl tries whole batches again, and never a stage",
	"spark.locality.wait":                "a task must run where its state is",
	"spark.locality.wait.process":        "a task must run where its state is",
	"spark.excludeOnFailure.enabled":     "a task must run where its state is",
	"spark.shuffle.compress":             "shuffled rows are encrypted, and do not compress",
}

// Cluster is a session's Spark application. It starts with the first job, and again if it is lost.
type Cluster struct {
	config Config

	mu      sync.Mutex
	memory  int64
	current *application
	crews   map[jobID]*Crew
	lastJob jobID
}

// New checks config, and starts nothing.
func New(config Config) (*Cluster, error) {
	for _, s := range config.Settings {
		if why, fixed := fixedSettings[s.Key]; fixed {
			return nil, fmt.Errorf("--spark-conf %s cannot be set: %s", s.Key, why)
		} else if !strings.HasPrefix(s.Key, "spark.") {
			return nil, fmt.Errorf("--spark-conf %s: the names of Spark's settings begin with 'spark.'", s.Key)
		}
	}
	if !config.has("spark.app.name") {
		config.Settings = append(slices.Clip(config.Settings), Setting{"spark.app.name", "Pawl"})
	}
	return &Cluster{config: config, crews: map[jobID]*Crew{}}, nil
}

// Size is what a cluster has, or is set to grow to.
type Size struct{ Executors, Cores int }

// Start returns once there are executors. memory is what a host needs beside the executor's own.
func (c *Cluster) Start(ctx context.Context, memory int64) (Size, error) {
	c.mu.Lock()
	c.memory = max(c.memory, memory)
	c.mu.Unlock()
	a, r, err := c.muster(ctx)
	if err != nil {
		return Size{}, err
	}
	cores := max(r.cores, a.mostCores)
	return Size{max(len(r.members), cores*len(r.members)/r.cores), cores}, nil
}

// muster returns a live application and its hosts, of which there is at least one.
func (c *Cluster) muster(ctx context.Context) (*application, roll, error) {
	a, err := c.application()
	if err != nil {
		return nil, roll{}, err
	}
	if a.settled.Load() {
		r, err := a.await(ctx)
		return a, r, err
	}
	r, err := a.settle(ctx)
	if err == nil && !a.settled.Swap(true) {
		c.config.Notice(fmt.Sprintf("Spark application %s has started; executors: %d, cores: %d", a.id, len(r.members), r.cores))
	}
	return a, r, err
}

func (c *Cluster) application() (*application, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && c.current.ctx.Err() == nil {
		return c.current, nil
	}
	if c.current != nil {
		c.current.stop()
	}
	a, err := startApplication(c.config, c.memory, c.answer)
	if err == nil {
		c.current = a
	}
	return a, err
}

// Close returns once Spark has ended.
func (c *Cluster) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil {
		c.current.stop()
		c.current = nil
	}
}

func (c *Cluster) answer(ctx context.Context, request any) (any, error) {
	switch r := request.(type) {
	case logLine:
		slog.Log(ctx, r.Level, r.Message, r.Attrs...)
		return nil, nil
	case printText:
		to := c.config.Stdout
		if r.Stderr {
			to = c.config.Stderr
		}
		_, err := to.Write(r.Text)
		return nil, err
	case askHandle:
		return c.with(r.Job, func(crew *Crew) (any, error) { return crew.handles.Await(ctx, r.Attempt) })
	case askBlob:
		return c.with(r.Job, func(crew *Crew) (any, error) { return crew.blob(ctx, r.Name) })
	case askRecord:
		return c.with(r.Job, func(crew *Crew) (any, error) {
			return call[any](ctx, crew.attempt.Load().places[r.Ticket.From].link, r)
		})
	}
	return nil, unknownRequest(request)
}

func (c *Cluster) with(id jobID, do func(*Crew) (any, error)) (any, error) {
	c.mu.Lock()
	crew := c.crews[id]
	c.mu.Unlock()
	if crew == nil {
		return nil, transient("the job has ended")
	}
	return do(crew)
}
