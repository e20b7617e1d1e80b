package operator

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"github.com/pawl-sql/pawl/internal/column"
)

// KeySet numbers distinct keys from 0, in the order in which they first come. NULL is a value
// like any other. It is an open-addressing hash table, whose zero value is empty.
//
// It takes either Keys or bytes. Of Keys, one integer lies in its slot, and any other key is kept
// in the row encoding. Bytes are kept as they are. For both the slot holds their hash.
type KeySet struct {
	slots   []keySlot
	shift   int
	count   int32
	encoded column.Strings
	// null is the number, plus one, of the NULL of an integer key.
	null int32
	// dense replaces the slots of a sealed set: it holds the id of each integer from least on.
	dense []int32
	least uint64
}

type keySlot struct {
	word uint64
	// id is the key's number plus one, and 0 in an empty slot.
	id int32
}

// Keys is the keys of a batch, ready for a KeySet. Its memory is reused by the next Load.
type Keys struct {
	words   []uint64
	integer bool
	nulls   column.Nulls
	encoded column.Strings
	ids     []int32
}

// Load takes n keys. All that meet in one KeySet must have the same forms.
func (k *Keys) Load(columns []arrow.Array, n int) {
	if cap(k.words) < n {
		k.words, k.ids = make([]uint64, n), make([]int32, n)
	}
	k.words, k.ids, k.nulls = k.words[:n], k.ids[:n], column.Nulls{}
	if k.integer = len(columns) == 1 && k.loadIntegers(columns[0]); k.integer {
		k.nulls = column.NullsOf(columns[0])
		return
	}
	k.encoded = column.EncodeRows(k.encoded, columns, n)
	for i := range k.words {
		k.words[i] = xxh3.Hash(k.encoded.At(i))
	}
}

func (k *Keys) loadIntegers(a arrow.Array) bool {
	switch a.DataType().ID() {
	case arrow.INT32, arrow.DATE32:
		widen(k.words, column.Values[int32](a))
	case arrow.INT64, arrow.TIMESTAMP:
		widen(k.words, column.Values[int64](a))
	default:
		return false
	}
	return true
}

func widen[T int32 | int64](words []uint64, values []T) {
	for i, v := range values {
		words[i] = uint64(v)
	}
}

// Len returns the number of distinct keys.
func (s *KeySet) Len() int { return int(s.count) }

// Reset empties the set. It keeps the memory, unless that is far more than the keys took.
func (s *KeySet) Reset() {
	if len(s.slots) > 16*int(s.count)+256 {
		*s = KeySet{}
	}
	clear(s.slots)
	s.dense = nil
	s.count, s.null, s.encoded = 0, 0, column.Strings{Offsets: s.encoded.Offsets[:0], Data: s.encoded.Data[:0]}
}

// home is where the search for a word begins. Fibonacci hashing spreads runs of integers evenly.
func (s *KeySet) home(word uint64) int { return int(word * 0x9e3779b97f4a7c15 >> (s.shift & 63)) }

// integerSlot and bytesSlot return the slot that holds a key, or the empty one where it belongs.
func (s *KeySet) integerSlot(word uint64) *keySlot {
	at := s.home(word)
	for s.slots[at].word != word && s.slots[at].id != 0 {
		at = (at + 1) & (len(s.slots) - 1)
	}
	return &s.slots[at]
}

func (s *KeySet) bytesSlot(hash uint64, key []byte) *keySlot {
	for at := s.home(hash); ; at = (at + 1) & (len(s.slots) - 1) {
		if slot := &s.slots[at]; slot.id == 0 || slot.word == hash && bytes.Equal(s.Key(slot.id-1), key) {
			return slot
		}
	}
}

// Add returns the number of each key, and adds those that are new. The result belongs to k.
func (s *KeySet) Add(k *Keys) []int32 {
	for row, word := range k.words {
		if !k.integer {
			k.ids[row] = s.addHashed(word, k.encoded.At(row))
			continue
		}
		s.makeRoom()
		id := &s.null
		if !k.nulls.At(row) {
			slot := s.integerSlot(word)
			slot.word, id = word, &slot.id
		}
		if *id == 0 {
			s.count++
			*id = s.count
		}
		k.ids[row] = *id - 1
	}
	return k.ids
}

// AddBytes returns the number of a key, which it copies if it is new.
func (s *KeySet) AddBytes(key []byte) int32 { return s.addHashed(xxh3.Hash(key), key) }

// AddAll appends the number of each key to dst.
func (s *KeySet) AddAll(dst []int32, keys column.Strings) []int32 {
	dst = slices.Grow(dst, keys.Len())
	for i := range keys.Len() {
		dst = append(dst, s.AddBytes(keys.At(i)))
	}
	return dst
}

func (s *KeySet) addHashed(hash uint64, key []byte) int32 {
	s.makeRoom()
	slot := s.bytesSlot(hash, key)
	if slot.id == 0 {
		if s.count++; s.count == 1 {
			s.encoded.Offsets = append(s.encoded.Offsets, 0)
		}
		s.encoded.Data = append(s.encoded.Data, key...)
		*slot, s.encoded.Offsets = keySlot{hash, s.count}, append(s.encoded.Offsets, int32(len(s.encoded.Data)))
	}
	return slot.id - 1
}

// Key returns the bytes of a number. They last until Reset.
func (s *KeySet) Key(number int32) []byte { return s.encoded.At(int(number)) }

func (s *KeySet) makeRoom() {
	if 2*int(s.count) >= len(s.slots) {
		s.grow()
	}
}

func (s *KeySet) grow() {
	old := s.slots
	s.slots = make([]keySlot, max(2*len(old), 16))
	s.shift = 64 - bits.TrailingZeros(uint(len(s.slots)))
	for _, slot := range old {
		if slot.id == 0 {
			continue
		}
		at := s.home(slot.word)
		for s.slots[at].id != 0 {
			at = (at + 1) & (len(s.slots) - 1)
		}
		s.slots[at] = slot
	}
}

// Seal ends the adding of keys. Integers that lie close together, as ids mostly do, are then found
// by their place in an array, which takes far less of the processor's cache than the slots.
func (s *KeySet) Seal() {
	const mostPlacesPerKey = 8
	least, most := int64(math.MaxInt64), int64(math.MinInt64)
	for _, slot := range s.slots {
		if slot.id != 0 {
			least, most = min(least, int64(slot.word)), max(most, int64(slot.word))
		}
	}
	if len(s.encoded.Offsets) > 1 || least > most || uint64(most-least) > mostPlacesPerKey*uint64(s.count) {
		return
	}
	s.dense, s.least = make([]int32, most-least+1), uint64(least)
	for _, slot := range s.slots {
		if slot.id != 0 {
			s.dense[slot.word-s.least] = slot.id
		}
	}
	s.slots = nil
}

// Find returns the number of each key, or -1. The result belongs to k. Calls may overlap.
func (s *KeySet) Find(k *Keys) []int32 {
	switch {
	case s.count == 0:
		for row := range k.ids {
			k.ids[row] = -1
		}
	case k.integer:
		s.findIntegers(k)
	default:
		for row := range k.ids {
			k.ids[row] = s.bytesSlot(k.words[row], k.encoded.At(row)).id - 1
		}
	}
	return k.ids
}

// findIntegers makes no call in its loop, so that the cache misses of many rows overlap.
func (s *KeySet) findIntegers(k *Keys) {
	slots, ids := s.slots, k.ids
	for row, word := range k.words {
		if s.dense != nil {
			if ids[row] = -1; word-s.least < uint64(len(s.dense)) {
				ids[row] = s.dense[word-s.least] - 1
			}
			continue
		}
		at := s.home(word)
		for slots[at].word != word && slots[at].id != 0 {
			at = (at + 1) & (len(slots) - 1)
		}
		ids[row] = slots[at].id - 1
	}
	for row := 0; k.nulls.Any() && row < len(ids); row++ {
		if k.nulls.At(row) {
			ids[row] = s.null - 1
		}
	}
}
