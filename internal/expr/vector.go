package expr

import (
	"math/bits"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/pawl-sql/pawl/internal/column"
)

// Scalar is the Go form of a value that is not nested. Text and binary values are both strings.
type Scalar interface{ column.Fixed | bool | string }

// maskOf lets one loop read columns and constants alike: a row's value is at row&mask, because an
// array of one value stands for all rows.
func maskOf(a arrow.Array) int {
	if a.Len() == 1 {
		return 0
	}
	return -1
}

// spread repeats a constant for each row.
func spread(a arrow.Array, rows int) arrow.Array {
	if a.Len() == rows {
		return a
	}
	return column.Repeat(a, 0, rows)
}

// view reads an argument by row, whether it is a column or a constant.
type view[T Scalar] struct {
	values []T
	nulls  column.Nulls
	mask   int
}

func viewOf[T Scalar](a arrow.Array) view[T] {
	return view[T]{valuesOf[T](a, nil), column.NullsOf(a), maskOf(a)}
}

func (v *view[T]) at(row int) T        { return v.values[row&v.mask] }
func (v *view[T]) isNull(row int) bool { return v.nulls.At(row & v.mask) }

// load points the view at another array, reusing its memory.
func (v *view[T]) load(a arrow.Array) {
	*v = view[T]{valuesOf(a, v.values), column.NullsOf(a), maskOf(a)}
}

// valuesOf returns the values of a. Booleans and strings are unpacked into reuse, which may be nil;
// the strings share a's memory.
func valuesOf[T Scalar](a arrow.Array, reuse []T) []T {
	switch out := any(&reuse).(type) {
	case *[]bool:
		*out = slices.Grow((*out)[:0], a.Len())[:a.Len()]
		for i, from := 0, a.(*array.Boolean); i < len(*out); i++ {
			(*out)[i] = from.Value(i)
		}
	case *[]string:
		*out = slices.Grow((*out)[:0], a.Len())[:a.Len()]
		for i, from := 0, column.StringsOf(a); i < len(*out); i++ {
			(*out)[i] = from.Text(i)
		}
	case *[]int8:
		*out = column.Values[int8](a)
	case *[]int16:
		*out = column.Values[int16](a)
	case *[]int32:
		*out = column.Values[int32](a)
	case *[]int64:
		*out = column.Values[int64](a)
	case *[]float32:
		*out = column.Values[float32](a)
	case *[]float64:
		*out = column.Values[float64](a)
	case *[]decimal128.Num:
		*out = column.Values[decimal128.Num](a)
	}
	return reuse
}

// int64sOf returns the values of any array that is held as integers.
func int64sOf(a arrow.Array) []int64 {
	switch a.DataType().(arrow.FixedWidthDataType).BitWidth() {
	case 8:
		return converted[int8, int64](column.Values[int8](a))
	case 16:
		return converted[int16, int64](column.Values[int16](a))
	case 32:
		return converted[int32, int64](column.Values[int32](a))
	}
	return column.Values[int64](a)
}

type (
	integer interface{ int8 | int16 | int32 | int64 }
	float   interface{ float32 | float64 }
	number  interface{ integer | float }
)

func converted[A, R number](values []A) []R {
	if same, ok := any(values).([]R); ok {
		return same
	}
	out := make([]R, len(values))
	for i, v := range values {
		out[i] = R(v)
	}
	return out
}

// arrayOf makes an array of values, which it may keep. valid is nil if none is NULL.
func arrayOf[T Scalar](form arrow.DataType, values []T, valid bitmap) arrow.Array {
	switch values := any(values).(type) {
	case []bool:
		set := newBitmap(len(values))
		for i, v := range values {
			set[i>>6] |= bit(v) << (i & 63)
		}
		return booleans(len(values), set, valid)
	case []string:
		offsets := make([]int32, len(values)+1)
		for i, v := range values {
			offsets[i+1] = offsets[i] + int32(len(v))
		}
		data := make([]byte, 0, offsets[len(values)])
		for _, v := range values {
			data = append(data, v...)
		}
		return column.OfStrings(form, column.Strings{Offsets: offsets, Data: data}, valid.bytes())
	case []int8:
		return column.Of(form, values, valid.bytes())
	case []int16:
		return column.Of(form, values, valid.bytes())
	case []int32:
		return column.Of(form, values, valid.bytes())
	case []int64:
		return column.Of(form, values, valid.bytes())
	case []float32:
		return column.Of(form, values, valid.bytes())
	case []float64:
		return column.Of(form, values, valid.bytes())
	}
	return column.Of(form, any(values).([]decimal128.Num), valid.bytes())
}

func booleans(rows int, isTrue, valid bitmap) arrow.Array {
	return column.OfBits(rows, isTrue.bytes(), valid.bytes())
}

func bit(v bool) uint64 {
	if v {
		return 1
	}
	return 0
}

// bitmap is a set of rows. Where it tells which rows are valid or active, nil holds them all.
// The bits past the last row are clear.
type bitmap []uint64

func newBitmap(rows int) bitmap { return make(bitmap, (rows+63)/64) }

func fullBitmap(rows int) bitmap {
	b := newBitmap(rows)
	for i := range b {
		b[i] = ^uint64(0)
	}
	if rows%64 != 0 {
		b[len(b)-1] >>= 64 - rows%64
	}
	return b
}

func (b bitmap) has(row int) bool { return b == nil || b[row>>6]&(1<<(row&63)) != 0 }
func (b bitmap) set(row int)      { b[row>>6] |= 1 << (row & 63) }
func (b bitmap) clear(row int)    { b[row>>6] &^= 1 << (row & 63) }

// without clears a row of a bitmap that may be nil.
func (b bitmap) without(row, rows int) bitmap {
	if b == nil {
		b = fullBitmap(rows)
	}
	b.clear(row)
	return b
}

func (b bitmap) and(c bitmap) {
	for i := range c {
		b[i] &= c[i]
	}
}

func (b bitmap) andNot(c bitmap) {
	for i := range b {
		b[i] &^= c[i]
	}
}

func (b bitmap) or(c bitmap) {
	for i := range b {
		b[i] |= c[i]
	}
}

func (b bitmap) count() (n int) {
	for _, word := range b {
		n += bits.OnesCount64(word)
	}
	return n
}

// bytes views the bitmap as Arrow's, which on a little-endian machine is the same.
func (b bitmap) bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(b))), 8*len(b))
}

// copyBits copies one of a's Arrow bitmaps, spreading it if a is a constant.
func copyBits(a arrow.Array, from []byte, rows int) bitmap {
	offset := a.Data().Offset()
	if a.Len() == 1 && bitutil.BitIsSet(from, offset) {
		return fullBitmap(rows)
	}
	b := newBitmap(rows)
	if a.Len() > 1 {
		bitutil.CopyBitmap(from, offset, rows, b.bytes(), 0)
	}
	return b
}

// validOf returns a new bitmap of the rows that are not NULL, or nil if none is NULL.
func validOf(a arrow.Array, rows int) bitmap {
	switch {
	case a.DataType().ID() == arrow.NULL:
		return newBitmap(rows)
	case a.NullN() == 0:
		return nil
	}
	return copyBits(a, a.NullBitmapBytes(), rows)
}

// truthOf returns new bitmaps of the rows that are TRUE and of those that are FALSE.
func truthOf(a arrow.Array, rows int) (isTrue, isFalse bitmap) {
	if a.DataType().ID() == arrow.NULL {
		return newBitmap(rows), newBitmap(rows)
	}
	isTrue, isFalse = copyBits(a, a.Data().Buffers()[1].Bytes(), rows), validOf(a, rows)
	if isFalse == nil {
		isFalse = fullBitmap(rows)
	}
	isTrue.and(isFalse)
	isFalse.andNot(isTrue)
	return isTrue, isFalse
}

// validRows is validOf, but never nil.
func validRows(a arrow.Array, rows int) bitmap {
	if valid := validOf(a, rows); valid != nil {
		return valid
	}
	return fullBitmap(rows)
}

// rows lists the rows in rising order.
func (b bitmap) rows() []int32 {
	rows := make([]int32, 0, b.count())
	for row := range b.all {
		rows = append(rows, int32(row))
	}
	return rows
}

// all yields the rows in rising order.
func (b bitmap) all(yield func(row int) bool) {
	for i, word := range b {
		for ; word != 0; word &= word - 1 {
			if !yield(i*64 + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}
