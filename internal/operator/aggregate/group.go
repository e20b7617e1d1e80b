package aggregate

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
	"github.com/pawl-sql/pawl/internal/types"
)

// chunkGroups is how many groups are worked on at a time. Each may emit two rows.
const chunkGroups = operator.ChunkRows / 2

// cachedGroups is how many groups' sets stay in the processor's cache from one call to the next.
const cachedGroups = 32

// Group is GROUP BY. It emits the keys and then the results of the calls: at most one change, or
// one pair of -U and +U, for each key in a batch.
type Group struct {
	// Keys are the input columns of the key, and of the exchange before it.
	Keys     []int
	KeyTypes []types.Type
	Calls    []Call
	// Retracts is set if the input takes rows back, and Merges if it comes from a Partial.
	Retracts, Merges bool
	// AtEnd emits each group once, as an insert, when the input ends. With no keys there is then
	// a row even for no input.
	AtEnd bool
	TTL   time.Duration
	// Parts spells the keys and the calls, for Layout.
	Parts []string
}

// Layout describes the state: each key with its saved accumulators, and their sets.
func (g *Group) Layout() operator.Layout {
	layout := operator.Layout{Kind: "GROUP BY", Parts: slices.Clone(g.Parts)}
	if g.Retracts {
		layout.Parts = append(layout.Parts, "over updating input")
	}
	if g.AtEnd {
		layout.Parts = append(layout.Parts, "in batch mode")
	}
	return layout
}

// TimeColumn makes it an operator.Absorbing.
func (*Group) TimeColumn(int) int { return operator.NoTime }

// Open makes one worker's operator.
func (g *Group) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	o := &grouper{Group: g, env: env, table: env.State.Table("groups", g.TTL), ended: env.State.Table("ended", 0)}
	o.accumulators = NewAccumulators(g.Calls, Options{
		Retracts: g.Retracts, Sets: env.State.Table("sets", g.TTL),
		Owner: func(slot int32) (state.Shard, []byte) { return o.groups[slot].shard, o.groups[slot].key },
	})
	if o.partGroups = chunkGroups; len(o.accumulators.sets) > 1 {
		o.partGroups = cachedGroups
	}
	o.results = o.accumulators.NewResults()
	o.out = output{keys: buildersOf(g.KeyTypes), results: o.accumulators.NewResults()}
	for _, c := range g.Calls {
		o.read = append(o.read, c.Args...)
	}
	o.read = slices.Compact(slices.Sorted(slices.Values(o.read)))
	return o, nil
}

// grouper sorts a batch by key, and then takes its groups a chunk at a time. So it walks the state
// once, in order, and all else that it touches fits the processor's cache.
type grouper struct {
	*Group
	env   operator.Env
	table *state.Table
	// ended has an entry once AtEnd with no keys has emitted its row.
	ended *state.Table
	// read lists the columns that the calls read.
	read []int
	// partGroups is how many groups are given their rows at a time.
	partGroups int32
	pending    []operator.Batch
	order      operator.KeyOrder

	// The chunk at hand, by slot.
	groups       []group
	accumulators *Accumulators
	results      column.Builders
	out          output
	// olds is how many of its groups had state, and loaded the size of that.
	olds   int32
	loaded int

	keys, before, after column.Strings
	rows, slots         []int32
	saved               []byte
}

type group struct {
	key   []byte
	shard state.Shard
	// old is its row in before, or -1 if it is new.
	old int32
}

func (o *grouper) Process(_ context.Context, _ int, rows operator.Batch) error {
	rows.Origin = connector.Origin{}
	o.pending = append(o.pending, rows)
	return nil
}

func (o *grouper) Flush(context.Context) error {
	if len(o.pending) > 0 {
		all, err := operator.Concat(o.pending)
		if o.pending = nil; err != nil {
			return err
		}
		o.keys = column.EncodeRows(o.keys, all.Pick(o.Keys), all.Rows)
		for items := o.order.Sort(o.keys); len(items) > 0; {
			end := 0
			for o.beginChunk(len(items)); end < len(items) && (!items[end].First || !o.chunkFull()); end++ {
				if items[end].First {
					if err := o.load(o.keys.At(int(items[end].Row))); err != nil {
						return err
					}
				}
			}
			if err := o.update(all, items[:end]); err != nil {
				return err
			}
			items = items[end:]
		}
	}
	if o.AtEnd && o.env.Clock.After == operator.EndOfTime {
		return o.drain()
	}
	return nil
}

// update applies the rows of the chunk's groups.
func (o *grouper) update(all operator.Batch, items []operator.Sorted) error {
	olds := 0
	for slot, g := range o.groups {
		if g.old >= 0 && !o.AtEnd {
			if err := o.accumulators.AppendResult(o.results, int32(slot)); err != nil {
				return err
			}
			olds++
		}
	}
	o.before = column.EncodeRows(o.before, o.results.Finish(), olds)
	slot := int32(-1)
	for len(items) > 0 {
		o.rows, o.slots = o.rows[:0], o.slots[:0]
		for last := slot + o.partGroups; len(items) > 0 && len(o.rows) < operator.ChunkRows && (slot < last || !items[0].First); items = items[1:] {
			if items[0].First {
				slot++
			}
			o.rows, o.slots = append(o.rows, items[0].Row), append(o.slots, slot)
		}
		if err := o.accumulate(all); err != nil {
			return err
		}
	}
	for slot := range o.groups {
		o.store(int32(slot))
	}
	if o.AtEnd {
		return nil
	}
	return o.emitChanges()
}

// beginChunk makes room for up to n groups.
func (o *grouper) beginChunk(n int) {
	o.accumulators.Resize(0)
	o.accumulators.Resize(min(n, chunkGroups))
	o.groups, o.olds, o.loaded = o.groups[:0], 0, 0
}

func (o *grouper) chunkFull() bool {
	return len(o.groups) == chunkGroups || o.loaded > operator.ChunkBytes
}

// load adds a group to the chunk, with its state.
func (o *grouper) load(key []byte) error {
	slot := len(o.groups)
	o.groups = append(o.groups, group{key: key, shard: o.env.State.Shard(key), old: -1})
	saved, ok := o.table.Get(key)
	if o.loaded += len(key) + len(saved); !ok {
		return nil
	}
	o.groups[slot].old, o.olds = o.olds, o.olds+1
	return o.accumulators.Merge(int32(slot), saved)
}

func (o *grouper) accumulate(all operator.Batch) error {
	if !o.Merges {
		o.accumulators.Add(o.slots, all.Derive(column.TakeSome(all.Columns, o.read, o.rows), o.rows))
		return nil
	}
	// Gathering first lets the cache misses overlap.
	partials := column.StringsOf(all.Columns[len(o.Keys)]).Take(o.rows)
	for i, slot := range o.slots {
		if err := o.accumulators.Merge(slot, partials.At(i)); err != nil {
			return err
		}
	}
	return nil
}

func (o *grouper) store(slot int32) {
	switch g := o.groups[slot]; {
	case o.accumulators.Empty(slot):
		o.table.Delete(g.key)
		o.accumulators.Drop(slot)
	case g.old < 0 || len(o.Calls) > 0 || o.Retracts || o.TTL > 0: // a repeat changes nothing for plain DISTINCT
		o.saved = o.accumulators.Save(o.saved[:0], slot)
		o.table.Put(g.shard, g.key, o.saved)
	}
}

func (o *grouper) emitChanges() error {
	for slot := range o.groups {
		if err := o.accumulators.AppendResult(o.results, int32(slot)); err != nil {
			return err
		}
	}
	o.after = column.EncodeRows(o.after, o.results.Finish(), len(o.groups))
	for slot, g := range o.groups {
		switch now, empty := o.after.At(slot), o.accumulators.Empty(int32(slot)); {
		case g.old < 0 && empty:
		case g.old < 0:
			o.out.add(connector.Insert, g.key, now)
		case empty:
			o.out.add(connector.Delete, g.key, o.before.At(int(g.old)))
		// With a TTL an unchanged result is sent again, to keep the state downstream alive.
		case !bytes.Equal(now, o.before.At(int(g.old))) || o.TTL > 0 && len(o.Calls) > 0:
			o.out.add(connector.UpdateBefore, g.key, o.before.At(int(g.old)))
			o.out.add(connector.UpdateAfter, g.key, now)
		}
	}
	return o.out.emit(o.env.Emit)
}

// drain emits and deletes as many groups as there is room for.
func (o *grouper) drain() error {
	o.beginChunk(chunkGroups)
	if len(o.Keys) == 0 {
		return o.drainTotal()
	}
	taken := 0
	for e := range o.table.Range(nil, nil) {
		if o.env.Clock.Full(taken) {
			o.env.Clock.Pause(operator.NoWatermark)
			break
		}
		if err := o.load(e.Key); err != nil {
			return err
		}
		if taken++; o.chunkFull() {
			if err := o.emitFinal(); err != nil {
				return err
			}
		}
	}
	return o.emitFinal()
}

// drainTotal emits the one group of a query with no keys, even if it has had no row.
func (o *grouper) drainTotal() error {
	shard := o.env.State.Shard(nil)
	if !o.env.State.Owns(shard) {
		return nil
	}
	if _, done := o.ended.Get(nil); !done {
		o.ended.Put(shard, nil, nil)
	} else if _, changed := o.table.Get(nil); !changed {
		return nil
	}
	if err := o.load(nil); err != nil {
		return err
	}
	return o.emitFinal()
}

// emitFinal emits the chunk's groups, and forgets them.
func (o *grouper) emitFinal() error {
	for slot, g := range o.groups {
		if err := o.accumulators.AppendResult(o.out.results, int32(slot)); err != nil {
			return err
		}
		o.out.add(connector.Insert, g.key, nil)
		o.table.Delete(g.key)
		o.accumulators.Drop(int32(slot))
	}
	o.beginChunk(chunkGroups)
	return o.out.emit(o.env.Emit)
}

// output gathers rows from their encoded keys and results.
type output struct {
	keys, results column.Builders
	changes       []connector.Change
	err           error
}

func buildersOf(columns []types.Type) column.Builders {
	builders := make(column.Builders, len(columns))
	for i, t := range columns {
		builders[i] = column.NewBuilder(t.Arrow())
	}
	return builders
}

// add appends a row. With no bytes of results, those are the caller's to append.
func (out *output) add(change connector.Change, key, results []byte) {
	if _, err := out.keys.Decode(key); err != nil {
		out.err = err
	}
	if len(results) > 0 {
		if _, err := out.results.Decode(results); err != nil {
			out.err = err
		}
	}
	out.changes = append(out.changes, change)
}

func (out *output) emit(emit func(operator.Batch) error) error {
	if out.err != nil {
		return out.err
	}
	rows := operator.Batch{Columns: append(out.keys.Finish(), out.results.Finish()...), Rows: len(out.changes)}
	if slices.ContainsFunc(out.changes, func(c connector.Change) bool { return c != connector.Insert }) {
		rows.Changes = slices.Clone(out.changes)
	}
	out.changes = out.changes[:0]
	return emit(rows)
}
