package join

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/operator/changelog"
	"github.com/pawl-sql/pawl/internal/state"
	"github.com/pawl-sql/pawl/internal/types"
)

// Set is INTERSECT or EXCEPT. It stores how often each side holds each row. Both inputs are
// exchanged by all their columns.
type Set struct {
	Fields      []types.Field
	Except, All bool
	// AtEnd emits the result only when the input ends, as inserts.
	AtEnd bool
	TTL   time.Duration
	Parts []string
}

// Name spells the operation as SQL does.
func (s *Set) Name() string {
	name := "INTERSECT"
	if s.Except {
		name = "EXCEPT"
	}
	if s.All {
		name += " ALL"
	}
	return name
}

// Layout describes the state: each row with its two counts.
func (s *Set) Layout() operator.Layout {
	layout := operator.Layout{Kind: s.Name(), Parts: slices.Clone(s.Parts)}
	if s.AtEnd {
		layout.Parts = append(layout.Parts, "in batch mode")
	}
	return layout
}

// TimeColumn makes it an operator.Absorbing.
func (*Set) TimeColumn(int) int { return operator.NoTime }

// Open makes one worker's operator.
func (s *Set) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	return &set{Set: s, env: env, table: env.State.Table("counts", s.TTL), out: changelog.NewWriter(s.Fields, env.Emit)}, nil
}

// copies returns how often the result holds a row.
func (s *Set) copies(n tally) int64 {
	if !s.All {
		n = tally{min(n[left], 1), min(n[right], 1)}
	}
	if s.Except {
		return max(n[left]-n[right], 0)
	}
	return min(n[left], n[right])
}

// tally counts a row on each side.
type tally [2]int64

func readTally(value []byte) tally {
	l, size := binary.Uvarint(value)
	r, _ := binary.Uvarint(value[size:])
	return tally{int64(l), int64(r)}
}

type set struct {
	*Set
	env   operator.Env
	table *state.Table
	out   *changelog.Writer

	// The rows of the micro-batch, and what it does to their counts.
	rows    operator.KeySet
	deltas  []tally
	encoded column.Strings
	order   operator.KeyOrder
}

func (o *set) Process(_ context.Context, input int, rows operator.Batch) error {
	o.encoded = column.EncodeRows(o.encoded, rows.Columns, rows.Rows)
	for i := range rows.Rows {
		slot := o.rows.AddBytes(o.encoded.At(i))
		if int(slot) == len(o.deltas) {
			o.deltas = append(o.deltas, tally{})
		}
		o.deltas[slot][input] += signOf(rows, i)
	}
	return nil
}

func (o *set) Flush(context.Context) error {
	var value []byte
	for _, slot := range o.order.Numbers(&o.rows) {
		row, delta := o.rows.Key(slot), o.deltas[slot]
		stored, _ := o.table.Get(row)
		before := readTally(stored)
		after := tally{max(before[left]+delta[left], 0), max(before[right]+delta[right], 0)}
		if after == (tally{}) {
			o.table.Delete(row)
		} else {
			value = binary.AppendUvarint(binary.AppendUvarint(value[:0], uint64(after[left])), uint64(after[right]))
			o.table.Put(o.env.State.Shard(row), row, value)
		}
		if !o.AtEnd {
			o.write(row, o.copies(after)-o.copies(before))
		}
	}
	o.rows.Reset()
	if o.deltas = o.deltas[:0]; o.AtEnd && o.env.Clock.After == operator.EndOfTime {
		o.drain()
	}
	return o.out.Flush()
}

func (o *set) write(row []byte, n int64) {
	for range max(n, -n) {
		o.out.Add(changeOf(n), row)
	}
}

func (o *set) drain() {
	taken := 0
	for e := range o.table.Range(nil, nil) {
		if o.env.Clock.Full(taken) {
			o.env.Clock.Pause(operator.NoWatermark)
			return
		}
		o.write(e.Key, o.copies(readTally(e.Value)))
		o.table.Delete(e.Key)
		taken++
	}
}
