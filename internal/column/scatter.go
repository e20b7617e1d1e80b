package column

import (
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// scatter returns n values, with the given ones at their rising places and zeros between. Nil
// places leave them as they are.
func scatter[T any](values []T, places []int32, n int) []T {
	if places == nil {
		return values
	}
	out := make([]T, n)
	for i, place := range places {
		out[place] = values[i]
	}
	return out
}

func scatterFixed(data []byte, width int, places []int32, n int) []byte {
	switch width {
	case 1:
		return scatter(data, places, n)
	case 2:
		return toBytes(scatter(fromBytes[int16](data), places, n))
	case 4:
		return toBytes(scatter(fromBytes[int32](data), places, n))
	case 8:
		return toBytes(scatter(fromBytes[int64](data), places, n))
	}
	return toBytes(scatter(fromBytes[decimal128.Num](data), places, n))
}

// scatterOffsets is scatter for strings and lists: those between are empty, so no content moves.
func scatterOffsets(offsets, places []int32, n int) []int32 {
	if offsets == nil {
		return make([]int32, n+1)
	}
	if places == nil {
		return offsets
	}
	out, end := make([]int32, n+1), int32(0)
	for i, place := range places {
		out[place+1] = offsets[i+1]
	}
	for i, offset := range out {
		end = max(end, offset)
		out[i] = end
	}
	return out
}

// setBits returns the places of the set bits among the first n, of which there are count.
func setBits(bitmap []byte, n, count int) []int32 {
	places := make([]int32, 0, count)
	for i, set := range bitmap[:bitmapBytes(n)] {
		for ; set != 0 && len(places) < count; set &= set - 1 {
			places = append(places, int32(8*i+bits.TrailingZeros8(set)))
		}
	}
	return places
}
