package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/wording"
)

const (
	sampleRecords = 100
	trialsAtOnce  = 16
)

// trial is one use of a table, of which one of source, lookup and sink is set.
type trial struct {
	plan.TableUse
	source connector.Source
	lookup connector.Lookup
	sink   connector.Sink

	scan connector.Scan
	// job and at are where a source's job stands. With forgives, a bad record would not stop it.
	job      string
	at       connector.Offsets
	forgives bool

	finding
	// missing is set for a sink that a run would create.
	missing bool
}

// finding is the outcome of a trial.
type finding struct {
	text     string
	warnings []string
	err      error
}

// try tries the sinks, then the checkpoints in them, and then reads from where those stand.
func (c *checker) try(ctx context.Context) {
	c.tryEach(ctx, func(t *trial) bool { return t.sink != nil })
	ofJobs := make([]finding, len(c.jobs))
	for i, j := range c.jobs {
		if !slices.ContainsFunc(j.trials, func(t *trial) bool { return t.err != nil }) {
			ofJobs[i] = j.tryCheckpoint(ctx)
		}
	}
	c.tryEach(ctx, func(t *trial) bool { return t.sink == nil })

	var said []string
	say := func(label, text string) {
		if line := fmt.Sprintf("%-8s %s", label, text); !slices.Contains(said, line) {
			said = append(said, line)
			fmt.Fprintln(c.engine.console.stdout(), line)
		}
	}
	report := func(subject string, f finding) {
		if f.text != "" && f.err == nil {
			say("ok", subject+": "+f.text)
		}
		for _, warning := range f.warnings {
			say("warning", subject+": "+warning)
		}
	}
	for _, t := range c.trials {
		if report("table "+t.Table.Name, t.finding); t.err != nil {
			c.note(t.At.Errorf("table %s: %w", t.Table.Name, t.err))
		}
		if t.sink != nil {
			_ = t.sink.Close() // nothing was written
		}
	}
	for i, j := range c.jobs {
		report("job into "+strings.Join(j.sinkNames(), ", "), ofJobs[i])
		c.note(j.at.Wrap(ofJobs[i].err))
	}
}

func (c *checker) tryEach(ctx context.Context, due func(*trial) bool) {
	var group errgroup.Group
	group.SetLimit(trialsAtOnce)
	for _, t := range c.trials {
		if !due(t) {
			continue
		}
		if t.Connector.Name == c.engine.session.Config().Stored && willCreate(c.creates, t.Table.Name) {
			t.text, t.missing = "the script creates it", true
		}
		if t.missing || c.comesLater(t) {
			continue
		}
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, answerTime)
			defer cancel()
			if t.err = commit.Guard(func() error { return t.run(ctx) }); t.err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
				t.err = fmt.Errorf("no answer in %v: %w", answerTime, t.err)
			}
			return nil
		})
	}
	_ = group.Wait() // each trial keeps its own error
}

// comesLater reports whether a table that is read will be there only once a job has written it.
func (c *checker) comesLater(t *trial) bool {
	return t.sink == nil && slices.ContainsFunc(c.trials, func(other *trial) bool {
		return other.sink != nil && other.missing && (other.Table.Name == t.Table.Name || t.source != nil && other.sink.ID() == t.source.ID())
	})
}

func (t *trial) run(ctx context.Context) error {
	switch {
	case t.source != nil:
		return t.sample(ctx)
	case t.lookup != nil:
		fetcher, err := t.lookup.Open(ctx, connector.Task{Parallelism: 1, MaxParallelism: 1})
		if t.text = "it can be looked up"; err != nil {
			return err
		}
		return fetcher.Close()
	}
	checker, checks := t.sink.(connector.Checker)
	if !checks {
		return nil
	}
	exists, err := checker.Check(ctx)
	if t.text, t.missing = "it takes the declared columns", !exists; t.missing {
		t.text = "a run creates it"
	}
	return err
}

// sample decodes the records that a run would read next or, if there are none, the oldest.
func (t *trial) sample(ctx context.Context) error {
	// The planner may have closed its source.
	source, err := t.Connector.NewSource(t.Table, t.scan)
	if err != nil {
		return err
	}
	defer source.Close()
	var s sample
	if err := s.read(ctx, source, t.job, t.at); err != nil {
		return err
	}
	which := "next"
	if seeker, seeks := source.(connector.Seeker); seeks && s.records == 0 {
		// A run would not meet these, so no failure is a fault.
		if start, err := seeker.Seek(ctx, t.at, connector.Target{}); err == nil {
			_ = s.read(ctx, source, t.job, start)
		}
		which, t.forgives = "oldest", true
	}
	if s.records == 0 {
		t.text = "it can be read, and has no record to decode"
	} else if s.bad == 0 {
		t.text = fmt.Sprintf("decoded the %s %s", which, wording.Plural(s.records, "record", "records"))
	} else if err := fmt.Errorf("cannot decode %d of the %s %s; the first is %w", s.bad, which, wording.Plural(s.records, "record", "records"), s.first); t.forgives {
		t.warnings = []string{err.Error()}
	} else {
		return err
	}
	return nil
}

// sample is a connector.Output that counts.
type sample struct {
	records, bad int64
	first        error
}

var errEnough = errors.New("the sample is complete")

func (s *sample) read(ctx context.Context, source connector.Source, job string, at connector.Offsets) error {
	p, err := source.Plan(ctx, connector.Request{Job: job, At: at, MaxRecords: sampleRecords, MaxBytes: 1 << 20, Workers: 1, Trial: true})
	for i := 0; i < len(p.Spans) && err == nil; i++ {
		_, err = source.Read(ctx, p.Spans[i], s)
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func (s *sample) Emit(rows connector.Batch) error {
	if s.records += int64(rows.Rows); s.records > sampleRecords {
		return errEnough
	}
	return nil
}

func (s *sample) Reject(bad *connector.BadRecord) error {
	if s.bad++; s.first == nil {
		s.first = errors.New(bad.Error())
	}
	return s.Emit(connector.Batch{Rows: 1})
}

// tryCheckpoint also tells the trials of the job's sources where it stands.
func (j checkedJob) tryCheckpoint(ctx context.Context) (f finding) {
	if j.afresh {
		return finding{text: "it starts from the beginning, since the script drops what it writes"}
	}
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	stored, err := commit.Inspect(ctx, j.protocol)
	if f.err = err; err != nil {
		return f
	}
	for i, source := range j.protocol.Sources {
		for _, t := range j.trials {
			if t.source == source.Source {
				t.job, t.at = stored.Job, stored.Offsets[i]
			}
		}
	}
	if stored.Batch == 0 {
		f.text = fmt.Sprintf("%q is new, and will keep its checkpoint in %s", stored.Job, stored.Home)
		return f
	}
	if f.text = fmt.Sprintf("%q resumes after batch %s", stored.Job, wording.Grouped(int64(stored.Batch))); stored.TextChanged {
		f.text += "; its SQL has changed, and fits the checkpoint"
	}
	f.warnings, f.err = j.graph.Fit(stored.Progress)
	for _, table := range stored.NewSources {
		f.warnings = append(f.warnings, "it has not read what "+table+" reads before, so it takes that as new input")
	}
	return f
}
