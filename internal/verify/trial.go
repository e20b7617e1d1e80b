// Package verify puts the guarantee on trial in a real system. It runs numbered rows through scratch
// tables there, kills and freezes the processes that write them, and counts what arrived.
package verify

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/connectors/scratch"
	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/results"
	"github.com/pawl-sql/pawl/internal/sql"
)

const (
	// fullSpeed is a rate at which a job commits one batch after another, so that a kill finds one under way.
	fullSpeed = 1_000_000_000
	// endless is more rows than a trial gets through.
	endless = 1 << 60
)

// Config describes a trial.
type Config struct {
	// Pawl is the program that runs the job, and its first arguments.
	Pawl []string
	// Options are those of a sink. Any table that they name is left alone.
	Options  map[string]string
	Settings []engine.Setting
	// Connectors are those that the program adds to Pawl's.
	Connectors []connector.Connector
	// Store, if set, is on the disk where an embedded store is verified.
	Store string
	// Seed chooses the moments of the faults, and each run's parallelism.
	Seed uint64
	// Rate is in rows a second, by default as many as the sink takes. BatchRows is 25 by default.
	Rate, BatchRows int64
	// Flags are added to the command line of each run.
	Flags []string
	// Notices hears of options that are ignored, through Log if that is set.
	Notices io.Writer
	Log     *slog.Logger
}

// Trial is a job and its scratch tables. Its methods do not overlap.
type Trial struct {
	// Job is the job's name, which is also in that of each table.
	Job string
	// Beside, if set, is statements that later runs begin before the job, such as endless queries over
	// its tables copies and counts. Hear takes each line that they print, in CSV.
	Beside string
	Hear   func(line string)

	config Config
	layout layout
	random *mathrand.Rand
	// undo removes what was made, last first.
	undo []scratch.Remover
	// current is the run that owns the job, and stale one that it replaced.
	current, stale *Run
	// startup is how long the last run took to begin its work.
	startup time.Duration
	// highest is the highest number that an ended run has read.
	highest int64
	result  Result
}

// New checks a trial's options, and makes nothing. Its errors are faults in config.
func New(config Config) (*Trial, error) {
	config.Rate, config.BatchRows = cmp.Or(config.Rate, fullSpeed), cmp.Or(config.BatchRows, 25)
	t := &Trial{Job: scratch.Mark + strings.ToLower(rand.Text()[:16]), config: config, random: mathrand.New(mathrand.NewPCG(config.Seed, 0))}
	var err error
	if t.layout, err = layOut(config.Options, t.Job, config.Store); err != nil {
		return nil, err
	}
	_, release, err := t.plan(config.Notices)
	if err != nil {
		return nil, err
	}
	return t, release()
}

// Place names all that the trial makes, for people.
func (t *Trial) Place() string { return t.layout.place }

// Folder is the trial's own on this machine. It holds the embedded store, as "store", and any files.
func (t *Trial) Folder() string { return t.layout.folder }

func (t *Trial) store() string { return filepath.Join(t.layout.folder, "store") }

func (t *Trial) session(stdout, notices io.Writer) (*engine.Engine, error) {
	config := engine.Config{Store: t.store(), UntilDrained: true, Style: results.CSV, Stdout: stdout, Stderr: io.Discard, Connectors: t.config.Connectors}
	if notices != nil {
		config.Stderr, config.Log = notices, t.config.Log
	}
	return engine.New(config)
}

func (t *Trial) plan(notices io.Writer) (job *commit.Job, release func() error, err error) {
	statements, err := sql.Parse("verify", t.job(endless, fullSpeed))
	if err != nil {
		return nil, nil, withoutPlace(err)
	}
	e, err := t.session(io.Discard, notices)
	if err != nil {
		return nil, nil, err
	}
	job, closeTables, err := e.LastJob(statements)
	if err != nil {
		return nil, nil, errors.Join(withoutPlace(err), e.Close())
	}
	return job, func() error { return errors.Join(closeTables(), e.Close()) }, nil
}

// withoutPlace takes out of an error the script, which the user has not written.
func withoutPlace(err error) error {
	if fault, ok := errors.AsType[*connector.OptionError](err); ok {
		return fault
	}
	if fault, ok := errors.AsType[*sql.Error](err); ok {
		return fault.Err
	}
	return err
}

// Create makes the tables. Whether or not it fails, Close must follow.
func (t *Trial) Create(ctx context.Context) error {
	if err := os.Mkdir(t.layout.folder, 0o700); err != nil {
		return err
	}
	t.undo = append(t.undo, func(context.Context) error { return os.RemoveAll(t.layout.folder) })
	job, release, err := t.plan(nil)
	if err != nil {
		return err
	}
	t.undo = append(t.undo, func(context.Context) error { return release() })
	for _, sink := range job.Sinks {
		if table, ok := sink.Sink.(scratch.Sink); ok && ctx.Err() == nil {
			// A request that was cut short could make its table after the removal.
			remove, err := table.Scratch(context.WithoutCancel(ctx))
			if remove != nil {
				t.undo = append(t.undo, remove)
			}
			if err != nil {
				return err
			}
		}
	}
	if t.layout.place != t.layout.folder {
		t.undo = append(t.undo, func(ctx context.Context) error { return commit.Forget(ctx, job) })
	}
	return ctx.Err()
}

// Close kills the runs, and removes all that the trial made.
func (t *Trial) Close() (err error) {
	for _, r := range []*Run{t.current, t.stale} {
		if r != nil {
			_ = r.Kill() // one that had ended is as good
		}
	}
	for _, remove := range slices.Backward(t.undo) {
		err = errors.Join(err, persist(remove))
	}
	if t.current, t.stale, t.undo = nil, nil, nil; err != nil {
		return fmt.Errorf("could not remove all of %s and the checkpoint of job %s: %w", t.Place(), t.Job, err)
	}
	return nil
}

// persist outlasts a dropped connection, but not a server that is down.
func persist(remove scratch.Remover) error {
	const tries, pause = 4, 500 * time.Millisecond
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for try := 1; ; try++ {
		err := remove(ctx)
		if try == tries || !errors.Is(err, connector.ErrTransient) && !errors.Is(err, connector.ErrFenced) {
			return err
		}
		time.Sleep(pause)
	}
}
