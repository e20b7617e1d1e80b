package rank

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
	"github.com/pawl-sql/pawl/internal/types"
)

// Best keeps the first row of each partition in an order, over inserts. It needs one entry a key.
type Best struct {
	Ranking
	// EachVersion emits every row that takes the lead, and not only the last of a batch. A
	// temporal join needs them all.
	EachVersion bool
}

// TimeColumn makes it an operator.Absorbing.
func (*Best) TimeColumn(int) int { return operator.NoTime }

// Open makes one worker's operator.
func (b *Best) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	return &best{Best: b, env: env, table: env.State.Table("best", b.TTL), out: b.newOutput(env)}, nil
}

type best struct {
	*Best
	env   operator.Env
	table *state.Table
	out   *output

	index   operator.KeySet
	leaders []leader
	memory  arena

	keys, encoded column.Strings
	sort          sortKeys
	slots         []int32
	value         []byte
}

// leader is the best row of a partition. All its bytes are nil if there is none.
type leader struct {
	sortKey, row, emitted []byte
	// winner is the last row of the rows at hand that took the lead.
	winner  int32
	changed bool
}

func appendLeader(dst, sortKey, row []byte) []byte {
	return append(append(binary.AppendUvarint(dst, uint64(len(sortKey))), sortKey...), row...)
}

func parseLeader(value []byte) (sortKey, row []byte) {
	n, width := binary.Uvarint(value)
	return value[width:][:n], value[width:][n:]
}

func (o *best) Process(_ context.Context, _ int, rows operator.Batch) error {
	o.keys = column.EncodeRows(o.keys, rows.Pick(o.Partition), rows.Rows)
	o.sort.load(o.Order, rows)
	o.slots = o.index.AddAll(o.slots[:0], o.keys)
	var winners []int32
	for row, slot := range o.slots {
		if int(slot) == len(o.leaders) {
			o.load(o.keys.At(row))
		}
		l := &o.leaders[slot]
		if order := bytes.Compare(o.sort.At(row), l.sortKey); order < 0 || order == 0 && o.NewestFirst || l.row == nil && !l.changed {
			l.sortKey, l.winner, l.changed = o.sort.At(row), int32(row), true
			winners = append(winners, int32(row))
		}
	}
	if !o.EachVersion {
		winners = slices.DeleteFunc(winners, func(row int32) bool { return o.leaders[o.slots[row]].winner != row })
	}
	o.encoded = column.EncodeRows(o.encoded, column.TakeAll(rows.Columns, winners), len(winners))
	for i, row := range winners {
		l := &o.leaders[o.slots[row]]
		if l.sortKey, l.row = o.memory.keep(o.sort.At(int(row))), o.memory.keep(o.encoded.At(i)); o.EachVersion {
			o.announce(l)
		}
	}
	return o.out.emitIfFull()
}

func (o *best) load(key []byte) {
	var l leader
	if value, ok := o.table.Get(key); ok {
		l.sortKey, l.row = parseLeader(value)
		l.emitted = l.row
	}
	o.leaders = append(o.leaders, l)
}

func (o *best) announce(l *leader) {
	if l.emitted == nil {
		o.out.add(connector.Insert, l.row, 1)
	} else if !bytes.Equal(l.emitted, l.row) || o.TTL > 0 { // a repeat keeps the state downstream alive
		o.out.add(connector.UpdateBefore, l.emitted, 1)
		o.out.add(connector.UpdateAfter, l.row, 1)
	}
	l.emitted = l.row
}

func (o *best) Flush(context.Context) error {
	for slot := range o.leaders {
		l, key := &o.leaders[slot], o.index.Key(int32(slot))
		if !l.changed {
			continue
		}
		if !o.EachVersion {
			o.announce(l)
		}
		o.value = appendLeader(o.value[:0], l.sortKey, l.row)
		o.table.Put(o.env.State.Shard(key), key, o.value)
		if err := o.out.emitIfFull(); err != nil {
			return err
		}
	}
	clear(o.leaders)
	o.leaders = o.leaders[:0]
	o.index.Reset()
	return o.out.emit()
}

// First passes on the first row to arrive of each partition, and remembers only the keys.
type First struct{ Ranking }

// Open makes one worker's operator.
func (f *First) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	return &first{First: f, env: env, seen: env.State.Table("seen", f.TTL)}, nil
}

type first struct {
	*First
	env  operator.Env
	seen *state.Table
	keys column.Strings
}

func (*first) Flush(context.Context) error { return nil }

func (o *first) Process(_ context.Context, _ int, rows operator.Batch) error {
	o.keys = column.EncodeRows(o.keys, rows.Pick(o.Partition), rows.Rows)
	var fresh []int32
	for row := range rows.Rows {
		key := o.keys.At(row)
		if _, seen := o.seen.Get(key); !seen {
			o.seen.Put(o.env.State.Shard(key), key, nil)
			fresh = append(fresh, int32(row))
		}
	}
	if rows = rows.Take(fresh); o.Numbered {
		rows.Columns = append(rows.Columns, column.Of(types.Of(types.BigInt).Arrow(), slices.Repeat([]int64{1}, rows.Rows), nil))
	}
	return o.env.Emit(rows)
}
