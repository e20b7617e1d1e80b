package operator

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
)

// KeyOrder puts a micro-batch in the order of its keys, in which state is walked fastest. The zero
// value is ready.
type KeyOrder struct {
	keys, encoded column.Strings
	items, spare  []Sorted
}

// Chunks visits the rows of the batches, a chunk at a time. Those of one key keep their order.
func (o *KeyOrder) Chunks(batches []Batch, key []int, visit func(Batch) error) error {
	if len(batches) == 0 {
		return nil
	}
	all, err := Concat(batches)
	if err != nil {
		return err
	}
	o.encoded = column.EncodeRows(o.encoded, all.Pick(key), all.Rows)
	for chunk := range slices.Chunk(o.Sort(o.encoded), ChunkRows) {
		if err := visit(all.Take(rowsOf(chunk))); err != nil {
			return err
		}
	}
	return nil
}

// Numbers returns the numbers of a set of encoded rows, in the order of those.
func (o *KeyOrder) Numbers(set *KeySet) []int32 { return rowsOf(o.Sort(set.encoded)) }

// Concat joins batches of the same columns, of which there is at least one. The result has no Origin.
func Concat(batches []Batch) (all Batch, err error) {
	parts := make([]arrow.Array, len(batches))
	all.Columns = make([]arrow.Array, len(batches[0].Columns))
	for c := range all.Columns {
		for i, batch := range batches {
			parts[i] = batch.Columns[c]
		}
		if all.Columns[c], err = column.Concat(parts); err != nil {
			return all, err
		}
	}
	for _, batch := range batches {
		all.Rows += batch.Rows
	}
	at := 0
	for _, batch := range batches {
		if batch.Changes != nil {
			if all.Changes == nil {
				all.Changes = make([]connector.Change, all.Rows)
			}
			copy(all.Changes[at:], batch.Changes)
		}
		at += batch.Rows
	}
	return all, nil
}

func rowsOf(items []Sorted) []int32 {
	rows := make([]int32, len(items))
	for i, item := range items {
		rows[i] = item.Row
	}
	return rows
}

// Sorted is a row in its place in an order.
type Sorted struct {
	word uint64
	Row  int32
	// First is set if the key differs from that of the row before.
	First bool
}

// Sort returns the rows in the order of their encoded keys, and equal ones in the order they came. It is a
// radix sort of eight bytes at a time, which skips the bytes that do not differ. The result lasts until the next call.
func (o *KeyOrder) Sort(keys column.Strings) []Sorted {
	n := keys.Len()
	o.keys, o.items, o.spare = keys, slices.Grow(o.items[:0], n)[:n], slices.Grow(o.spare[:0], n)[:n]
	for row := range o.items {
		o.items[row] = Sorted{Row: int32(row)}
	}
	if n > 0 {
		o.sortFrom(o.items, 0)
	}
	return o.items
}

// sortFrom sorts items whose keys share their first depth bytes. No key is a prefix of another.
func (o *KeyOrder) sortFrom(items []Sorted, depth int) {
	var differing uint64
	for ; differing == 0; depth += 8 {
		if len(items) == 1 || len(o.keys.At(int(items[0].Row))) <= depth {
			items[0].First = true
			return
		}
		for i := range items {
			items[i].word = wordAt(o.keys.At(int(items[i].Row))[depth:])
			differing |= items[i].word ^ items[0].word
		}
	}
	o.sortWords(items, differing)
	for len(items) > 0 {
		run := 1
		for run < len(items) && items[run].word == items[0].word {
			run++
		}
		o.sortFrom(items[:run], depth)
		items = items[run:]
	}
}

func wordAt(b []byte) uint64 {
	if len(b) >= 8 {
		return binary.BigEndian.Uint64(b)
	}
	var word uint64
	for i, c := range b {
		word |= uint64(c) << (56 - 8*i)
	}
	return word
}

func (o *KeyOrder) sortWords(items []Sorted, differing uint64) {
	const few = 48
	if len(items) <= few {
		for i := 1; i < len(items); i++ {
			for j := i; j > 0 && items[j].word < items[j-1].word; j-- {
				items[j], items[j-1] = items[j-1], items[j]
			}
		}
		return
	}
	from, to := items, o.spare[:len(items)]
	for shift := 0; shift < 64; shift += 8 {
		if byte(differing>>shift) == 0 {
			continue
		}
		var starts [256]int32
		for _, item := range from {
			starts[byte(item.word>>shift)]++
		}
		at := int32(0)
		for digit, count := range starts {
			starts[digit], at = at, at+count
		}
		for _, item := range from {
			digit := byte(item.word >> shift)
			to[starts[digit]] = item
			starts[digit]++
		}
		from, to = to, from
	}
	if &from[0] != &items[0] {
		copy(items, from)
	}
}
