package results

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pawl-sql/pawl/internal/commit"
)

// live holds the rows of an endless, updating query as they stand, for a terminal to redraw.
type live struct {
	query Query
	mu    sync.Mutex
	rows  *tally
}

// NewLiveSink returns a sink that prints nothing. Its rows are seen through [Sink.Table].
func NewLiveSink(query Query) *Sink {
	query.Endless = false
	s := &Sink{fields: query.Fields, live: &live{query: query, rows: newTally(query.Fields)}}
	s.ledger.show = s.live.apply
	return s
}

func (l *live) apply(parcel []byte) error {
	batches, err := commit.Unpack(l.query.Fields, parcel)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, rows := range batches {
		l.rows.apply(rows)
	}
	return err
}

// Table draws a live sink's first rows in at most so many lines. They are in the order of their
// values, so that each stays in its place as it changes.
func (s *Sink) Table(lines int) (string, error) {
	const frame = 5 // three rules, the names and the count
	l := s.live
	first, total := l.first(max(lines-frame, 1))
	var text bytes.Buffer
	g, err := newGrid(&text, l.query)
	if err != nil {
		return "", err
	}
	if err := errors.Join(l.rows.decode(first, g.print), g.end()); err != nil {
		return "", err
	}
	table := strings.TrimSuffix(text.String(), "\n")
	if total > len(first) {
		table += fmt.Sprintf(" of %d", total)
	}
	return table, nil
}

// first returns the least of the encoded rows, and how many there are in all.
func (l *live) first(most int) (first []string, total int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for row, e := range l.rows.rows {
		if total += e.count; len(first) < most || row < first[most-1] {
			at, _ := slices.BinarySearch(first, row)
			first = slices.Insert(first, at, slices.Repeat([]string{row}, min(e.count, most))...)
			first = first[:min(len(first), most)]
		}
	}
	return first, total
}
