// Package engine runs scripts: it plans their statements and carries them out in order.
package engine

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/connectors/embedded"
	"github.com/pawl-sql/pawl/internal/monitor"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/results"
	"github.com/pawl-sql/pawl/internal/run/spark"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/warnings"
)

// DefaultStore is the folder of the embedded store, unless another is given.
const DefaultStore = ".pawl"

// Config is what a session starts with.
type Config struct {
	Store string
	// Settings are set in order, as by SET.
	Settings     []Setting
	UntilDrained bool
	Style        results.Style
	// OwnsProcess lets the session tune the garbage collector and take over the default logger.
	OwnsProcess bool
	// Connectors are added to those that come with Pawl.
	Connectors []connector.Connector
	Functions  []plan.Function
	// Spark, if it names a master, is where the workers run.
	Spark spark.Config
	// Results go to Stdout, and progress and notices to Stderr.
	Stdout, Stderr io.Writer
	// Log, if set, takes progress and notices in place of Stderr.
	Log *slog.Logger
	// Board, if set, is kept up to date with the session's jobs.
	Board *monitor.Board
}

// Setting is a key and its value.
type Setting struct{ Key, Value string }

// Engine is a session: its tables, views and settings last from one script to the next.
type Engine struct {
	config  Config
	store   *embedded.Store
	session *plan.Session
	console *console
	// cluster is nil if the workers are in this process.
	cluster    *spark.Cluster
	transcript *transcript
}

// New returns a session. Its only errors are faults in config.
func New(config Config) (*Engine, error) {
	return newEngine(config, &transcript{Variables: map[string]string{}})
}

func newEngine(config Config, t *transcript) (*Engine, error) {
	if err := config.Style.Check(); err != nil {
		return nil, err
	}
	functions, err := plan.NewFunctions(config.Functions)
	if err != nil {
		return nil, err
	}
	e := &Engine{config: config, transcript: t, store: embedded.New(config.Store), console: newConsole(config.Stdout, config.Stderr, config.Log)}
	if config.OwnsProcess {
		slog.SetDefault(warnings.Logger(e.console.hearWarning))
	}
	notify := e.console.notice
	if t.replaying {
		notify = func(string) {} // the driver has given them
	}
	initial := settings.Defaults()
	for _, s := range config.Settings {
		next, notice, err := initial.With(s.Key, s.Value)
		if err != nil {
			return nil, err
		}
		if initial = next; notice != "" {
			notify(notice)
		}
	}
	stored := e.store.Connector()
	if config.Spark.Master != "" {
		config.Spark.Stdout, config.Spark.Stderr, config.Spark.Notice = e.console.stdout(), e.console.stderr(), notify
		cluster, err := spark.New(config.Spark)
		if err != nil {
			return nil, err
		}
		e.cluster, stored = cluster, refusedOnSpark(stored)
	}
	e.session = plan.NewSession(plan.Config{
		Connectors:   slices.Concat(config.Connectors, builtinConnectors(e.console.stdout(), e.console.stderr()), []connector.Connector{stored}),
		Functions:    functions,
		Stored:       stored.Name,
		StoredTables: t.storedTables(func() (map[string]string, error) { return e.store.Tables(context.Background()) }),
		Settings:     initial, UntilDrained: config.UntilDrained,
		Getenv: t.getenv, Notice: notify,
	})
	return e, nil
}

// Close lets go of the embedded store, and ends the Spark application.
func (e *Engine) Close() error {
	if e.cluster != nil {
		e.cluster.Close()
	}
	return e.store.Close()
}

// Run carries out statements, of which none runs unless all can be planned. It returns when its
// jobs have ended, or one has failed. Ending ctx stops them cleanly, and is no error.
func (e *Engine) Run(ctx context.Context, statements []sql.Statement) error {
	steps, err := e.prepare(statements)
	if err != nil {
		return err
	}
	endless, ctx := errgroup.WithContext(ctx)
	endless.Go(func() error {
		for _, step := range steps {
			if ctx.Err() != nil {
				break
			}
			if step.endless {
				endless.Go(func() error { return step.run(ctx) })
			} else if err := step.run(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	return endless.Wait()
}

// Explain prints the plan of each job, and runs nothing.
func (e *Engine) Explain(statements []sql.Statement) error {
	steps, err := e.prepare(statements)
	if err != nil {
		return err
	}
	gap := ""
	for _, step := range steps {
		if step.explain != nil {
			fmt.Fprint(e.console.stdout(), gap, withLineEnd(step.explain()))
			gap = "\n"
		}
	}
	return nil
}

// step is a planned action.
type step struct {
	run     func(context.Context) error
	endless bool
	explain func() string
}

func (e *Engine) prepare(statements []sql.Statement) ([]step, error) {
	var steps []step
	var jobs []*commit.Job
	for _, statement := range statements {
		actions, err := e.session.Prepare(statement)
		if err != nil {
			return nil, err
		}
		spoken := e.transcript.add(statement, actions)
		for _, action := range actions {
			planned, isJob := action.(*plan.Job)
			if !isJob {
				steps = append(steps, e.stepOf(action))
				continue
			}
			j, err := e.newJob(planned)
			if err == nil {
				err = refuseSharedName(jobs, j.protocol)
			}
			if err != nil {
				return nil, statement.At().Wrap(err)
			}
			j.statements, jobs = spoken, append(jobs, j.protocol)
			steps = append(steps, step{j.run, j.endless, planned.Explain})
		}
	}
	return steps, nil
}

func refuseSharedName(earlier []*commit.Job, job *commit.Job) error {
	for _, other := range earlier {
		if name, shared := commit.SharedName(other, job); shared {
			return fmt.Errorf("this job and an earlier one would both be named %q, and share a checkpoint: "+
				"put them in one EXECUTE STATEMENT SET, or SET 'pipeline.name' to a name of its own before each", name)
		}
	}
	return nil
}

func (e *Engine) stepOf(action plan.Action) step {
	switch action := action.(type) {
	case *plan.Rows:
		return step{run: func(context.Context) error {
			return results.Print(e.console.stdout(), e.config.Style, results.Query{Fields: action.Fields, Zone: time.UTC}, action.Batch)
		}}
	case *plan.Text:
		return step{explain: func() string { return action.Text }, run: func(context.Context) error {
			_, err := io.WriteString(e.console.stdout(), withLineEnd(action.Text))
			return err
		}}
	case *plan.CreateStored:
		return step{run: func(ctx context.Context) error { return e.store.Create(ctx, action.Table, action.DDL) }}
	case *plan.DropStored:
		return step{run: func(ctx context.Context) error { return e.store.Drop(ctx, action.Name) }}
	}
	return step{run: func(context.Context) error { return fmt.Errorf("internal error: no way to run a %T", action) }}
}

func withLineEnd(text string) string { return strings.TrimRight(text, "\n") + "\n" }
