package filesystem

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
)

type sink struct {
	store
	format     format.Format
	config     format.Config
	partitions partitioning
	style      style
	// spillAt is spillSize, unless a test wants files for less.
	spillAt int
}

func newSink(d disk, formats format.Set, t connector.Table) (connector.Sink, error) {
	at, f, partitions, err := parseTable(formats, t)
	if err != nil {
		return nil, err
	}
	if f.NewEncoder == nil || f.Binary {
		return nil, &connector.OptionError{Name: formatOption, Err: fmt.Errorf("files cannot be written as %s", f.Name)}
	}
	s := &sink{store: store{d, at}, format: f, config: f.Config(partitions.inFiles(t), ""), partitions: partitions, spillAt: spillSize}
	encoder, err := f.NewEncoder(s.config)
	if err != nil {
		return nil, err
	}
	s.style = style{
		Extension:  "." + f.Name[strings.LastIndexByte(f.Name, '-')+1:], // debezium-json is JSON
		Header:     encoder.Header(),
		FileSize:   t.Options.Size(fileSizeOption),
		Rollover:   t.Options.Duration(rolloverOption),
		Inactivity: t.Options.Duration(inactivityOption),
	}
	if s.style.FileSize == 0 {
		return nil, &connector.OptionError{Name: fileSizeOption, Err: errors.New("it must be more than 0")}
	}
	return s, nil
}

func (s *sink) Changes() connector.ChangeMode { return s.format.Writes }
func (s *sink) Store() connector.Store        { return s.store }
func (s *sink) Close() error                  { return nil }

func (s *sink) Prepare(context.Context) error {
	if err := s.refuseFile(); err != nil {
		return err
	}
	return s.disk.MkdirAll(s.root, 0o777)
}

func (s store) refuseFile() error {
	if info, err := s.disk.Stat(s.root); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is a file, and a table that is written to needs a folder as its 'path'", s.root)
	}
	return nil
}

func (s *sink) NewWriter(_ context.Context, attempt connector.Attempt) (connector.Writer, error) {
	encoder, err := s.format.NewEncoder(s.config)
	if err != nil {
		return nil, err
	}
	j := newJournal(s.disk, s.root, attempt.Job)
	if attempt.Remote {
		// Small batches travel in receipts, so the first large one would otherwise be the first to fail.
		// A network file system may take a moment to show a new folder.
		if _, err := s.disk.Stat(j.staging); err != nil {
			return nil, connector.Mark(fmt.Errorf("%w; %s", err, mustBeShared), connector.ErrTransient)
		}
	}
	return &writer{sink: s, attempt: attempt, journal: j, encoder: encoder, filling: map[string]*stagedPiece{}}, nil
}
