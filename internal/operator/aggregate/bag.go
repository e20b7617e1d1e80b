package aggregate

import (
	"bytes"
	"encoding/binary"
	"iter"

	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
	"github.com/pawl-sql/pawl/internal/types"
)

// bag counts the encoded values of each slot.
type bag interface {
	resize(slots int)
	clear(slot int32)
	// bump changes a value's count, but not below 0, and reports whether it left or reached 0.
	bump(slot int32, value []byte, by int64) (crossed bool)
	// end returns the least or the greatest value, or nil.
	end(slot int32, greatest bool) []byte
	// save appends counts with their values, and then 0.
	save(dst []byte, slot int32) []byte
}

// saved yields what a bag saved.
func (r *reader) saved() iter.Seq2[[]byte, int64] {
	return func(yield func([]byte, int64) bool) {
		for count := r.int(); count != 0; count = r.int() {
			if value := r.bytes(); r.bad || !yield(value, count) {
				return
			}
		}
	}
}

// memoryBag keeps each slot's values in a list, in the order they came.
type memoryBag struct {
	// index holds a slot's number followed by a value, for each member.
	index   operator.KeySet
	members []member
	lists   []list
	key     []byte
}

// Links are a member's number plus 1.
type (
	list   struct{ first, last int32 }
	member struct {
		count      int64
		prev, next int32
	}
)

func (b *memoryBag) resize(slots int) {
	if slots == 0 {
		b.index.Reset()
		b.members, b.lists = b.members[:0], b.lists[:0]
	}
	for slot := slots; slot < len(b.lists); slot++ {
		b.clear(int32(slot))
	}
	b.lists = resize(b.lists, slots)
}

func (b *memoryBag) clear(slot int32) {
	for link := b.lists[slot].first; link != 0; link = b.members[link-1].next {
		b.members[link-1].count = 0
	}
	b.lists[slot] = list{}
}

func appendMember(dst []byte, slot int32, value []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(slot)), value...)
}

func (b *memoryBag) bump(slot int32, value []byte, by int64) bool {
	b.key = appendMember(b.key[:0], slot, value)
	link := b.index.AddBytes(b.key) + 1
	b.members = resize(b.members, b.index.Len())
	m, l := &b.members[link-1], &b.lists[slot]
	had := m.count > 0
	if m.count = max(m.count+by, 0); had == (m.count > 0) {
		return false
	}
	forward, back := m.next, m.prev
	if !had {
		m.prev, m.next, forward, back = l.last, 0, link, link
	}
	if m.prev == 0 {
		l.first = forward
	} else {
		b.members[m.prev-1].next = forward
	}
	if m.next == 0 {
		l.last = back
	} else {
		b.members[m.next-1].prev = back
	}
	return true
}

func (b *memoryBag) all(slot int32) iter.Seq2[[]byte, int64] {
	return func(yield func([]byte, int64) bool) {
		for link := b.lists[slot].first; link != 0; link = b.members[link-1].next {
			if !yield(b.index.Key(link - 1)[4:], b.members[link-1].count) {
				return
			}
		}
	}
}

func beats(value, best []byte, greatest bool) bool {
	order := bytes.Compare(value, best)
	return len(best) == 0 || order != 0 && order > 0 == greatest
}

func (b *memoryBag) end(slot int32, greatest bool) (best []byte) {
	for value := range b.all(slot) {
		if beats(value, best, greatest) {
			best = value
		}
	}
	return best
}

func (b *memoryBag) save(dst []byte, slot int32) []byte {
	for value, count := range b.all(slot) {
		dst = appendBytes(binary.AppendVarint(dst, count), value)
	}
	return append(dst, 0)
}

// storedBag keeps values in a table, under the slot's key, the bag's number and the value.
type storedBag struct {
	table  *state.Table
	owner  func(slot int32) (state.Shard, []byte)
	number uint64
	// counts is false if no value is ever taken back, so that a repeat need not be written.
	counts     bool
	key, value []byte
}

func (*storedBag) resize(int) {}

func (*storedBag) clear(int32) {}

func (*storedBag) save(dst []byte, _ int32) []byte { return append(dst, 0) }

func (b *storedBag) locate(slot int32, value []byte) state.Shard {
	shard, key := b.owner(slot)
	b.key = append(binary.AppendUvarint(append(b.key[:0], key...), b.number), value...)
	return shard
}

func (b *storedBag) bump(slot int32, value []byte, by int64) bool {
	shard := b.locate(slot, value)
	stored, had := b.table.Get(b.key)
	if had && !b.counts {
		return false
	}
	count, _ := binary.Varint(stored)
	if count += by; count > 0 {
		b.value = binary.AppendVarint(b.value[:0], count)
		b.table.Put(shard, b.key, b.value)
	} else if had {
		b.table.Delete(b.key)
	}
	return had != (count > 0)
}

func (b *storedBag) end(slot int32, greatest bool) []byte {
	b.locate(slot, nil)
	if greatest {
		for e := range b.table.PrefixBack(b.key) {
			return e.Key[len(b.key):]
		}
		return nil
	}
	for e := range b.table.Prefix(b.key) {
		return e.Key[len(b.key):]
	}
	return nil
}

// distinct passes on the first row with each value, and takes it back with the last.
type distinct struct {
	inner accumulator
	seen  bag
	// stored is set if seen is not saved. The inner state is saved then, and else rebuilt from seen.
	stored, retracts bool
	values           column.Builders
	narrowed         update
	// firsts holds the slots and values of the rows at hand.
	firsts operator.KeySet
	key    []byte
}

// manyRows is how many rows of an update make it worthwhile to look for repeats among them.
const manyRows = 32

func newDistinct(inner accumulator, seen bag, params []types.Type, options Options) *distinct {
	return &distinct{inner: inner, seen: seen, stored: options.Sets != nil, retracts: options.Retracts, values: buildersOf(params)}
}

func (d *distinct) resize(slots int) {
	d.inner.resize(slots)
	d.seen.resize(slots)
}

func (d *distinct) clear(slot int32) {
	d.inner.clear(slot)
	d.seen.clear(slot)
}

func (d *distinct) add(u *update) {
	values, rows, slots := u.encode(), d.narrowed.rows[:0], d.narrowed.slots[:0]
	sifts := d.stored && !d.retracts && len(u.rows) >= manyRows
	if sifts {
		d.firsts.Reset()
	}
	for i, row := range u.rows {
		slot, value := u.slots[i], values.At(int(row))
		if (!sifts || d.isFirst(slot, value)) && d.seen.bump(slot, value, u.sign(row)) {
			rows, slots = append(rows, row), append(slots, slot)
		}
	}
	d.narrowed = update{u.arguments, rows, slots, u.changes, u.all}
	d.inner.add(&d.narrowed)
}

// isFirst spares the table a repeat, which changes nothing if no row is ever taken back.
func (d *distinct) isFirst(slot int32, value []byte) bool {
	d.key = appendMember(d.key[:0], slot, value)
	known := d.firsts.Len()
	return int(d.firsts.AddBytes(d.key)) == known
}

func (d *distinct) save(dst []byte, slot int32) []byte {
	if d.stored {
		return d.inner.save(dst, slot)
	}
	return d.seen.save(dst, slot)
}

func (d *distinct) merge(slot int32, r *reader) {
	if d.stored {
		d.inner.merge(slot, r)
		return
	}
	counter, counting := d.inner.(*counter)
	rows, slots := d.narrowed.rows[:0], d.narrowed.slots[:0]
	for value, count := range r.saved() {
		if !d.seen.bump(slot, value, count) {
			continue
		}
		if counting {
			counter.slots[slot]++
		} else if _, err := d.values.Decode(value); err != nil {
			d.values.Truncate(0)
			r.bad = true
			return
		} else {
			rows, slots = append(rows, int32(len(rows))), append(slots, slot)
		}
	}
	if len(rows) > 0 {
		d.narrowed = update{&arguments{columns: d.values.Finish(), rows: len(rows)}, rows, slots, nil, 1}
		d.inner.add(&d.narrowed)
	}
}

func (d *distinct) result(b *column.Builder, slot int32) error { return d.inner.result(b, slot) }
