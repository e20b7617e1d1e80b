package column

import (
	"bytes"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
)

// isIrregular is false for the usual columns of keys and rows, whose encoded sizes are known
// without encoding them: integers of 32 or 64 bits, and strings with nothing to escape.
func isIrregular(a arrow.Array) bool {
	switch a.DataType().ID() {
	case arrow.INT32, arrow.DATE32, arrow.INT64, arrow.TIMESTAMP:
		return false
	case arrow.STRING, arrow.BINARY:
		s := StringsOf(a)
		return bytes.IndexByte(s.Data[s.Offsets[0]:s.Offsets[s.Len()]], 0) >= 0
	}
	return true
}

// encodeByColumn is encodeByRow in tight loops, with no call for each value. It first finds where
// each row begins, and then writes a column at a time, moving each row's offset to its end.
func encodeByColumn(reuse Strings, columns []arrow.Array, n int) Strings {
	offsets := slices.Grow(reuse.Offsets[:0], n+1)[:n+1]
	clear(offsets)
	at := offsets[1:]
	for _, c := range columns {
		addSizes(at, c)
	}
	size := int32(0)
	for row, rowSize := range at {
		at[row], size = size, size+rowSize
	}
	data := slices.Grow(reuse.Data[:0], int(size))[:size]
	for _, c := range columns {
		switch nulls := NullsOf(c); {
		case layoutOf(c.DataType()) == stringLayout:
			putStrings(data, at, StringsOf(c), nulls)
		case widthOf(c.DataType()) == 4:
			putIntegers(data, at, Values[int32](c), nulls)
		default:
			putIntegers(data, at, Values[int64](c), nulls)
		}
	}
	return Strings{offsets, data}
}

func addSizes(sizes []int32, a arrow.Array) {
	nulls := NullsOf(a)
	if layoutOf(a.DataType()) == stringLayout {
		for row, offsets := 0, offsetsOf(a); row < len(sizes); row++ {
			if sizes[row]++; !nulls.At(row) {
				sizes[row] += offsets[row+1] - offsets[row] + 2
			}
		}
		return
	}
	width := int32(widthOf(a.DataType()))
	for row := range sizes {
		if sizes[row]++; !nulls.At(row) {
			sizes[row] += width
		}
	}
}

func putStrings(data []byte, at []int32, values Strings, nulls Nulls) {
	for row, start := range at {
		if nulls.At(row) {
			data[start], at[row] = absent, start+1
			continue
		}
		to := data[start:]
		end := 1 + copy(to[1:], values.At(row))
		to[0], to[end], to[end+1], at[row] = present, 0, stringEnd, start+int32(end)+2
	}
}

func putIntegers[T int32 | int64](data []byte, at []int32, values []T, nulls Nulls) {
	for row, start := range at {
		switch v := values[row]; {
		case nulls.At(row):
			data[start], at[row] = absent, start+1
		case unsafe.Sizeof(v) == 4:
			data[start], at[row] = present, start+5
			be.PutUint32(data[start+1:], uint32(v)^1<<31)
		default:
			data[start], at[row] = present, start+9
			be.PutUint64(data[start+1:], uint64(v)^1<<63)
		}
	}
}
