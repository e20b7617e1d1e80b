// Package results shows the rows of a SELECT. It is a sink with a store of its own that lasts for
// one run, so a query takes the same path as a job, and a retried batch is not shown twice.
package results

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
)

// Sink takes the rows of one query.
type Sink struct {
	fields  []connector.Field
	printer printer
	// folded holds back the rows of an updating query that ends, until they are final.
	folded *tally
	// live is set in place of printer and folded by NewLiveSink.
	live   *live
	ledger ledger
	// Printed, if set, is told how many rows each commit has printed.
	Printed func(rows int)
}

// Query describes what is shown.
type Query struct {
	Fields  []connector.Field
	Changes connector.ChangeMode
	// Endless is set for a query that runs until it is stopped. Its rows are shown as changes.
	Endless bool
	Zone    *time.Location
}

// NewSink returns a sink that prints to out.
func NewSink(out io.Writer, style Style, query Query) (*Sink, error) {
	printer, err := newPrinter(out, style, query)
	if err != nil {
		return nil, err
	}
	s := &Sink{fields: query.Fields, printer: printer}
	s.ledger.show = s.show
	if !query.Endless && query.Changes != connector.InsertOnly {
		s.folded = newTally(query.Fields)
	}
	return s, nil
}

// Print shows rows that are already at hand.
func Print(out io.Writer, style Style, query Query, rows connector.Batch) error {
	printer, err := newPrinter(out, style, query)
	if err != nil {
		return err
	}
	if err := printer.print(rows); err != nil {
		return err
	}
	return printer.end()
}

func (s *Sink) show(parcel []byte) error {
	batches, err := commit.Unpack(s.fields, parcel)
	if err != nil {
		return err
	}
	for _, rows := range batches {
		if s.folded != nil {
			s.folded.apply(rows)
		} else if err := s.printer.print(rows); err != nil {
			return fmt.Errorf("print the result: %w", err)
		} else if s.Printed != nil {
			s.Printed(rows.Rows)
		}
	}
	return nil
}

// End prints what was held back. Call it once the query has ended well.
func (s *Sink) End() error {
	if s.live != nil {
		return nil
	}
	if s.folded != nil {
		if err := s.folded.each(s.printer.print); err != nil {
			return err
		}
	}
	return s.printer.end()
}

func (s *Sink) ID() string                    { return "results" }
func (s *Sink) Changes() connector.ChangeMode { return connector.Retract }
func (s *Sink) Store() connector.Store        { return store{&s.ledger} }
func (s *Sink) Prepare(context.Context) error { return nil }
func (s *Sink) Close() error                  { return nil }

func (s *Sink) NewWriter(context.Context, connector.Attempt) (connector.Writer, error) {
	return writer{commit.NewPacker(s.fields)}, nil
}

type writer struct{ packer *commit.Packer }

func (w writer) Write(_ context.Context, rows connector.Batch) ([]connector.RowError, error) {
	return nil, w.packer.Add(rows)
}
func (w writer) Finish(context.Context) ([]byte, error) { return w.packer.Finish() }
func (w writer) Discard()                               {}
