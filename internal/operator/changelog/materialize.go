package changelog

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
	"github.com/pawl-sql/pawl/internal/types"
)

// Materialize turns a Retract stream into upserts by a key that need not be unique in it, nor its
// changes in order. It keeps the live rows of each key, and the newest of them counts. It emits at
// most one change, or one update, for each key in a micro-batch.
type Materialize struct {
	Fields []types.Field
	// Key are the columns of the sink's primary key, and of the exchange before it.
	Key []int
	// Identity is an upsert key of the input, by which a retraction finds its row. If it is
	// empty, the whole row must be equal.
	Identity []int
	// InOrder is set if a retraction always comes before the row that replaces it. One that equals no
	// live row then takes back the oldest: it differs by metadata, the clock or a changed lookup.
	InOrder bool
	// Retracts makes its output a Retract stream, in which a key never has two rows.
	Retracts bool
	TTL      time.Duration
	Parts    []string
}

// Layout describes the state: each key with its rows, oldest first. A row is its identity and then
// its columns, each after its length.
func (m *Materialize) Layout() operator.Layout {
	return operator.Layout{Kind: "upsert materialization", Parts: m.Parts}
}

// TimeColumn makes it an operator.Absorbing.
func (*Materialize) TimeColumn(int) int { return operator.NoTime }

// Open makes one worker's operator.
func (m *Materialize) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	return &materializer{Materialize: m, space: env.State, table: env.State.Table("rows", m.TTL), out: NewWriter(m.Fields, env.Emit)}, nil
}

type materializer struct {
	*Materialize
	space state.Space
	table *state.Table
	out   *Writer

	// The changes of the micro-batch form a list for each key.
	keys    operator.KeySet
	lists   []list
	changes []change

	order       operator.KeyOrder
	encodedKeys column.Strings
	live        []liveRow
	value       []byte
}

type liveRow struct{ identity, row []byte }

type list struct{ first, last int32 }

type change struct {
	liveRow
	retracts bool
	next     int32
}

func (o *materializer) Process(_ context.Context, _ int, rows operator.Batch) error {
	o.encodedKeys = column.EncodeRows(o.encodedKeys, rows.Pick(o.Key), rows.Rows)
	identities := column.EncodeRows(column.Strings{}, rows.Pick(o.Identity), rows.Rows)
	encoded := column.EncodeRows(column.Strings{}, rows.Columns, rows.Rows)
	for i := range rows.Rows {
		slot, at := o.keys.AddBytes(o.encodedKeys.At(i)), int32(len(o.changes))
		o.changes = append(o.changes, change{liveRow{identities.At(i), encoded.At(i)}, rows.Change(i).Retracts(), 0})
		if int(slot) == len(o.lists) {
			o.lists = append(o.lists, list{at, at})
		} else {
			o.changes[o.lists[slot].last].next, o.lists[slot].last = at, at
		}
	}
	return nil
}

func (o *materializer) Flush(context.Context) error {
	for _, slot := range o.order.Numbers(&o.keys) {
		o.settle(o.keys.Key(slot), o.lists[slot])
	}
	o.keys.Reset()
	clear(o.changes)
	o.lists, o.changes = o.lists[:0], o.changes[:0]
	return o.out.Flush()
}

// settle applies the changes of one key.
func (o *materializer) settle(key []byte, l list) {
	stored, known := o.table.Get(key)
	var shown liveRow
	for o.live = o.live[:0]; len(stored) > 0; o.live = append(o.live, shown) {
		shown.identity, stored = cut(stored)
		shown.row, stored = cut(stored)
	}
	for at := l.first; ; at = o.changes[at].next {
		if o.apply(o.changes[at]); at == l.last {
			break
		}
	}
	if len(o.live) == 0 {
		if known {
			o.out.Add(connector.Delete, shown.row)
		} else if first := o.changes[l.first]; first.retracts || !o.Retracts { // the sink may hold the key from before the state began
			o.out.Add(connector.Delete, first.row)
		}
		o.table.Delete(key)
		return
	}
	if newest := o.live[len(o.live)-1].row; !known {
		o.out.Add(connector.Insert, newest)
	} else if !bytes.Equal(newest, shown.row) {
		if o.Retracts {
			o.out.Add(connector.UpdateBefore, shown.row)
		}
		o.out.Add(connector.UpdateAfter, newest)
	}
	o.value = o.value[:0]
	for _, r := range o.live {
		o.value = appendSized(appendSized(o.value, r.identity), r.row)
	}
	o.table.Put(o.space.Shard(key), key, o.value)
}

func (o *materializer) apply(c change) {
	if identified := len(o.Identity) > 0; identified || c.retracts {
		i := slices.IndexFunc(o.live, func(r liveRow) bool {
			return bytes.Equal(r.identity, c.identity) && (identified || bytes.Equal(r.row, c.row))
		})
		if i < 0 && o.InOrder && !identified && len(o.live) > 0 {
			i = 0
		}
		if i >= 0 {
			o.live = slices.Delete(o.live, i, i+1)
		}
	}
	if !c.retracts {
		o.live = append(o.live, c.liveRow)
	}
}

func appendSized(dst, part []byte) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(part))), part...)
}

func cut(src []byte) (part, rest []byte) {
	size, n := binary.Uvarint(src)
	return src[n:][:size], src[n:][size:]
}
