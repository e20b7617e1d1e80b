package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/clock"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/format/parquet"
)

// source reads each file as a split, in the order of their paths.
type source struct {
	location
	// Either input or parquet is set.
	input   *format.Input
	parquet *parquetInput
	shape   shape
	pattern *regexp.Regexp
	// interval is 0 unless the folder is monitored.
	interval        time.Duration
	lastLineTimeout time.Duration
	reread          bool
	untilDrained    bool

	// The coordinator's last listing, in order and by name.
	files    []*listedFile
	known    map[string]*listedFile
	listedAt time.Time
	done     bool

	// What the workers keep between batches.
	streams parked[*stream]
	lines   lineIndex
}

func newSource(formats format.Set, t connector.Table, scan connector.Scan) (connector.Source, error) {
	at, f, partitions, err := parseTable(formats, t)
	if err != nil {
		return nil, err
	}
	s := &source{
		location:        at,
		interval:        t.Options.Duration(monitorOption),
		lastLineTimeout: t.Options.Duration(lastLineOption),
		reread:          t.Options.Text(changedOption) == "reread",
		untilDrained:    scan.UntilDrained,
	}
	if t.Options.Has(monitorOption) && s.interval == 0 {
		return nil, &connector.OptionError{Name: monitorOption, Err: errors.New("it must be more than 0")}
	}
	if !t.Options.Has(lastLineOption) {
		if s.lastLineTimeout = time.Minute; s.Bounded() {
			s.lastLineTimeout = 500 * time.Millisecond
		}
	}
	if pattern := t.Options.Text(patternOption); pattern != "" {
		if _, err = regexp.Compile(pattern); err == nil {
			s.pattern, err = regexp.Compile("^(?:" + pattern + ")$")
		}
		if err != nil {
			return nil, &connector.OptionError{Name: patternOption, Err: err}
		}
	}
	var decoded connector.Scan
	s.shape, decoded = newShape(partitions, scan)
	config := f.Config(partitions.inFiles(t), "")
	if f.Name == parquet.Name {
		s.parquet = &parquetInput{stored: config.Columns, wanted: config.Fields(decoded.Columns), zone: parquet.Zone(config)}
	} else if s.input, err = f.NewInput(config, decoded); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *source) ID() string    { return s.id }
func (s *source) Bounded() bool { return s.interval == 0 }
func (s *source) endless() bool { return !s.Bounded() && !s.untilDrained }

// ReadsFieldsByName lets the planner leave out the fields of a ROW that nobody reads.
func (s *source) ReadsFieldsByName() bool { return s.input != nil && s.input.ByName }

func (s *source) Changes() connector.ChangeMode {
	if s.parquet != nil {
		return connector.InsertOnly
	}
	return s.input.Changes
}

func (s *source) Close() error {
	s.streams.close()
	if s.parquet != nil {
		s.parquet.open.close()
	}
	return nil
}

func (s *source) Plan(ctx context.Context, request connector.Request) (connector.Plan, error) {
	if s.done && len(request.At) == 0 {
		s.known = nil // a new scan, such as the reload of a lookup cache
	}
	if err := s.list(); err != nil {
		return connector.Plan{}, err
	}
	p := newPlanner(s, request)
	for _, split := range s.vanished(request.At) {
		if err := p.forget(split); err != nil {
			return connector.Plan{}, fmt.Errorf("%s: %w", s.path(split), err)
		}
	}
	due, err := s.due(request.At)
	if err != nil {
		return connector.Plan{}, err
	}
	plan, err := p.plan(ctx, due)
	s.done = plan.Done
	return plan, err
}

// backlog is a file that may hold unread records.
type backlog struct {
	*listedFile
	at offset
}

// due returns the files that need a closer look, and opens none.
func (s *source) due(offsets connector.Offsets) ([]backlog, error) {
	var due []backlog
	now := time.Now()
	for _, f := range s.files {
		stored := offsets[f.name]
		if f.restsAt(stored, now) {
			continue
		}
		at, err := decodeOffset(stored)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.path(f.name), err)
		}
		finished := at.Drained && at.Seen == f.revision && (!at.Unfinished || !s.Bounded() && isCompressed(s.path(f.name)))
		if finished || f.Size == 0 && at.Position == 0 {
			f.rest(stored, time.Time{})
		} else {
			due = append(due, backlog{f, at})
		}
	}
	return due, nil
}

// vanished returns the splits whose files are gone. One that the pattern now leaves out is not.
func (s *source) vanished(offsets connector.Offsets) []string {
	var gone []string
	for split := range offsets {
		if s.known[split] == nil {
			if _, err := os.Stat(s.path(split)); errors.Is(err, fs.ErrNotExist) {
				gone = append(gone, split)
			}
		}
	}
	return gone
}

func (s *source) Wait(ctx context.Context, at connector.Offsets) error {
	for s.endless() {
		if err := s.list(); err != nil {
			return err
		}
		if due, err := s.due(at); err != nil || len(due) > 0 || len(s.vanished(at)) > 0 {
			return err
		}
		if err := clock.Sleep(ctx, time.Until(s.listedAt.Add(s.interval))); err != nil {
			return err
		}
	}
	return nil
}

// BacklogUnit tells the metrics what the Backlog of a file counts.
func (*source) BacklogUnit() string { return "bytes" }
