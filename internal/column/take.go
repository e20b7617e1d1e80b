package column

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Take gathers the given rows of a. A negative row gives NULL.
func Take(a arrow.Array, rows []int32) arrow.Array {
	form, valid := a.DataType(), takeValid(a, rows)
	switch layoutOf(form) {
	case bitLayout:
		values, bits := a.(*array.Boolean), make([]byte, bitmapBytes(len(rows)))
		for i, row := range rows {
			if row >= 0 && values.Value(int(row)) {
				bitutil.SetBit(bits, i)
			}
		}
		return OfBits(len(rows), bits, valid)
	case fixedLayout:
		switch widthOf(form) {
		case 1:
			return Of(form, Gather(Values[int8](a), rows), valid)
		case 2:
			return Of(form, Gather(Values[int16](a), rows), valid)
		case 4:
			return Of(form, Gather(Values[int32](a), rows), valid)
		case 8:
			return Of(form, Gather(Values[int64](a), rows), valid)
		}
		return Of(form, Gather(Values[decimal128.Num](a), rows), valid)
	case stringLayout:
		return OfStrings(form, StringsOf(a).Take(rows), valid)
	case listLayout:
		from, elements := ListOf(a)
		offsets := takeOffsets(from, rows)
		picked := make([]int32, 0, offsets[len(rows)])
		for i, row := range rows {
			for j := range offsets[i+1] - offsets[i] {
				picked = append(picked, from[row]+j)
			}
		}
		return OfList(offsets, Take(elements, picked), valid)
	case structLayout:
		return OfFields(form, len(rows), TakeAll(FieldsOf(a), rows), valid)
	}
	return array.NewNull(len(rows))
}

// TakeAll gathers the given rows of every column.
func TakeAll(columns []arrow.Array, rows []int32) []arrow.Array {
	taken := make([]arrow.Array, len(columns))
	for i, c := range columns {
		taken[i] = Take(c, rows)
	}
	return taken
}

// TakeSome gathers rows of the wanted columns, and leaves the other columns nil.
func TakeSome(columns []arrow.Array, wanted []int, rows []int32) []arrow.Array {
	taken := make([]arrow.Array, len(columns))
	for _, c := range wanted {
		taken[c] = Take(columns[c], rows)
	}
	return taken
}

// Gather returns values[row] for each row, and the zero value for a negative one.
func Gather[T any](values []T, rows []int32) []T {
	out := make([]T, len(rows))
	for i, row := range rows {
		if row >= 0 {
			out[i] = values[row]
		}
	}
	return out
}

// Take gathers the given values. A negative row gives an empty one.
func (s Strings) Take(rows []int32) Strings {
	offsets := takeOffsets(s.Offsets, rows)
	if data, ok := s.stretch(rows, offsets); ok {
		return Strings{offsets, data}
	}
	// A short value moves as one block, with no call. The next value overwrites the surplus.
	const block = 16
	size := int(offsets[len(rows)])
	data := make([]byte, size+block)
	for i, row := range rows {
		if row < 0 {
			continue
		}
		if from := s.Data[s.Offsets[row]:]; offsets[i+1]-offsets[i] <= block && len(from) >= block {
			*(*[block]byte)(data[offsets[i]:]) = [block]byte(from)
		} else {
			copy(data[offsets[i]:offsets[i+1]], from)
		}
	}
	return Strings{offsets, data[:size]}
}

// stretch returns the gathered values where they already lie end to end, as when a filter drops
// only NULLs. They must be most of the data, which they keep alive.
func (s Strings) stretch(rows, offsets []int32) ([]byte, bool) {
	size := int(offsets[len(rows)])
	if size == 0 || 2*size < cap(s.Data) || rows[0] < 0 {
		return nil, false
	}
	start := s.Offsets[rows[0]]
	for i, row := range rows {
		if row >= 0 && s.Offsets[row]-offsets[i] != start {
			return nil, false
		}
	}
	return s.Data[start:][:size], true
}

func takeOffsets(from, rows []int32) []int32 {
	offsets, end := make([]int32, len(rows)+1), int32(0)
	for i, row := range rows {
		if row >= 0 {
			end += from[row+1] - from[row]
		}
		offsets[i+1] = end
	}
	return offsets
}

func takeValid(a arrow.Array, rows []int32) []byte {
	var valid []byte
	nulls := NullsOf(a)
	if !nulls.Any() && (len(rows) == 0 || slices.Min(rows) >= 0) {
		return nil
	}
	for i, row := range rows {
		if row < 0 || nulls.At(int(row)) {
			if valid == nil {
				valid = AllValid(len(rows))
			}
			bitutil.ClearBit(valid, i)
		}
	}
	return valid
}

// Repeat returns row i of a, n times.
func Repeat(a arrow.Array, i, n int) arrow.Array {
	rows := make([]int32, n)
	for j := range rows {
		rows[j] = int32(i)
	}
	return Take(a, rows)
}

// AllNull returns n NULLs.
func AllNull(form arrow.DataType, n int) arrow.Array { return Repeat(NewBuilder(form).Finish(), -1, n) }

// Concat joins arrays of one form. It fails if the strings of the result would pass 2 GiB.
func Concat(arrays []arrow.Array) (arrow.Array, error) {
	if len(arrays) == 1 {
		return arrays[0], nil
	}
	return array.Concatenate(arrays, memory.DefaultAllocator)
}
