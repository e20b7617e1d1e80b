// Package rank picks rows by their place in an order: top-N, deduplication, ORDER BY and LIMIT.
package rank

import (
	"slices"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/operator/changelog"
	"github.com/pawl-sql/pawl/internal/types"
)

// SortKey is one key of an order.
type SortKey struct {
	Column                 int
	Descending, NullsFirst bool
}

// Ranking is what the operators of this package share. They emit the columns of their input.
type Ranking struct {
	Input []connector.Field
	// Partition holds the keys of the exchange before the operator.
	Partition []int
	Order     []SortKey
	// NewestFirst puts the later of two rows that tie first.
	NewestFirst bool
	// Numbered adds a last column with the rank, from 1.
	Numbered bool
	TTL      time.Duration
	Stored   operator.Layout
}

// Layout describes the state.
func (r *Ranking) Layout() operator.Layout { return r.Stored }

// sortKeys makes, for each row, bytes that compare as the rows do in an order.
type sortKeys struct {
	column.Strings
	each []column.Strings
}

func (s *sortKeys) load(order []SortKey, rows operator.Batch) {
	s.each = slices.Grow(s.each[:0], len(order))[:len(order)]
	for i, key := range order {
		values := column.EncodeRows(s.each[i], rows.Columns[key.Column:key.Column+1], rows.Rows)
		if s.each[i] = values; key.Descending {
			for at := range values.Data {
				values.Data[at] ^= 0xff
			}
		}
		// The encoding puts NULL, which is one byte, first.
		nulls := column.NullsOf(rows.Columns[key.Column])
		for row := 0; key.NullsFirst == key.Descending && nulls.Any() && row < rows.Rows; row++ {
			if nulls.At(row) {
				values.At(row)[0] ^= 0xff
			}
		}
	}
	s.Offsets, s.Data = append(s.Offsets[:0], 0), s.Data[:0]
	for row := range rows.Rows {
		for _, values := range s.each {
			s.Data = append(s.Data, values.At(row)...)
		}
		s.Offsets = append(s.Offsets, int32(len(s.Data)))
	}
}

// arena holds copies of bytes until the end of a batch.
type arena struct{ block []byte }

func (a *arena) keep(b []byte) []byte {
	if a.block == nil || len(b) > cap(a.block)-len(a.block) {
		a.block = make([]byte, 0, max(len(b), 64<<10))
	}
	at := len(a.block)
	a.block = append(a.block, b...)
	return a.block[at:len(a.block):len(a.block)]
}

// output gathers encoded rows. Its first error is kept for emit.
type output struct {
	send     func(operator.Batch) error
	rows     changelog.Buffer
	numbered bool
	ranks    []int64
	err      error
}

func (r *Ranking) newOutput(env operator.Env) *output {
	return &output{send: env.Emit, rows: changelog.NewBuffer(r.Input), numbered: r.Numbered}
}

func (o *output) add(change connector.Change, row []byte, rank int64) {
	if o.err != nil {
		return
	}
	if o.err = o.rows.Add(change, row); o.numbered {
		o.ranks = append(o.ranks, rank)
	}
}

// emitIfFull is called where a batch may be cut.
func (o *output) emitIfFull() error {
	if !o.rows.Full() {
		return o.err
	}
	return o.emit()
}

func (o *output) emit() error {
	if o.err != nil || o.rows.Empty() {
		return o.err
	}
	rows := o.rows.Take()
	if o.numbered {
		rows.Columns = append(rows.Columns, column.Of(types.Of(types.BigInt).Arrow(), slices.Clone(o.ranks), nil))
	}
	o.ranks = o.ranks[:0]
	return o.send(rows)
}
