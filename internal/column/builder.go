package column

import (
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
)

// Builder makes an array of any form, a value at a time. Unlike Arrow's own builders it can take
// back a half-decoded row, and lets a decoder write a string in place.
//
// A nested value is built by appending to the children and then calling Close. The fields of a
// row hold only the rows that are not NULL, until Finish: so a NULL costs the same however wide.
type Builder struct {
	form     arrow.DataType
	layout   layout
	width    int
	least    int
	n        int
	data     []byte
	offsets  []int32
	nulls    []int32
	children []*Builder
	// The size of the last array, by which the next one's buffers are made.
	lastRows, lastBytes int
}

// NewBuilder returns a builder of arrays of the given form.
func NewBuilder(form arrow.DataType) *Builder {
	b := &Builder{form: form, layout: layoutOf(form)}
	switch b.layout {
	case fixedLayout:
		b.width = widthOf(form)
	case bitLayout:
		b.width = 1
	case listLayout, structLayout:
		for _, field := range form.(arrow.NestedType).Fields() {
			b.children = append(b.children, NewBuilder(field.Type))
		}
	}
	if b.least = b.width; b.width == 0 {
		b.least = 4 // an offset, or a place among the NULLs
	}
	if b.layout == structLayout {
		for _, field := range b.children {
			b.least += field.least
		}
	}
	return b
}

// Len returns the number of values appended.
func (b *Builder) Len() int { return b.n }

// Child returns the builder of a row's field i, or with 0 that of a list's elements.
// A map's elements are rows of key and value.
func (b *Builder) Child(i int) *Builder { return b.children[i] }

// Append adds a fixed-width value. T must be as wide as the builder's form.
func Append[T Fixed](b *Builder, v T) {
	at, width := len(b.data), int(unsafe.Sizeof(v))
	if at+width > cap(b.data) {
		b.grow(width)
	}
	b.data = b.data[:at+width]
	*(*T)(unsafe.Pointer(&b.data[at])) = v
	b.n++
}

func (b *Builder) grow(more int) {
	const least = 64 // also keeps the buffer aligned for the widest value
	b.data = slices.Grow(b.data, max(more, least, len(b.data), b.lastBytes+b.lastBytes/16-len(b.data)))
}

// AppendBool adds a boolean.
func (b *Builder) AppendBool(v bool) {
	var bit int8
	if v {
		bit = 1
	}
	Append(b, bit)
}

// AppendBytes adds a text or binary value.
func (b *Builder) AppendBytes(v []byte) { b.EndString(append(b.BeginString(len(v)), v...)) }

// AppendString adds a text or binary value.
func (b *Builder) AppendString(v string) { b.EndString(append(b.BeginString(len(v)), v...)) }

// BeginString returns the builder's buffer with room for size more bytes. Append one value to
// it, of any size, and hand it to EndString.
func (b *Builder) BeginString(size int) []byte {
	if len(b.data)+size > cap(b.data) {
		b.grow(size)
	}
	return b.data
}

// EndString adds the value that was appended to BeginString's buffer.
func (b *Builder) EndString(buffer []byte) {
	b.data = buffer
	b.endAt(len(buffer))
}

func (b *Builder) endAt(offset int) {
	if b.offsets == nil {
		b.offsets = make([]int32, 1, b.lastRows+b.lastRows/16+2)
	}
	b.offsets = append(b.offsets, int32(offset))
	b.n++
}

// Close adds the list or row whose parts were appended to the children.
func (b *Builder) Close() {
	if b.layout == listLayout {
		b.endAt(b.children[0].n)
		return
	}
	b.n++
}

// AppendNull adds a NULL.
func (b *Builder) AppendNull() {
	b.nulls = append(b.nulls, int32(b.n))
	switch b.layout {
	case fixedLayout, bitLayout:
		var zero [16]byte
		b.appendRaw(zero[:b.width])
	case stringLayout:
		b.endAt(len(b.data))
	default:
		b.Close()
	}
}

func (b *Builder) appendRaw(value []byte) {
	b.data = append(b.BeginString(len(value)), value...)
	b.n++
}

// AppendFrom adds row i of a, which has the builder's form. To copy many rows, Take is faster.
func (b *Builder) AppendFrom(a arrow.Array, i int) {
	if b.layout == nullLayout || a.IsNull(i) {
		b.AppendNull()
		return
	}
	switch b.layout {
	case bitLayout:
		b.AppendBool(a.(*array.Boolean).Value(i))
	case fixedLayout:
		b.appendRaw(rawValues(a, b.width)[i*b.width:][:b.width])
	case stringLayout:
		b.AppendBytes(StringsOf(a).At(i))
	case listLayout:
		offsets, elements := ListOf(a)
		for j := offsets[i]; j < offsets[i+1]; j++ {
			b.children[0].AppendFrom(elements, int(j))
		}
		b.Close()
	case structLayout:
		for j, child := range b.children {
			child.AppendFrom(a.(*array.Struct).Field(j), i)
		}
		b.Close()
	}
}

// Truncate keeps the first n values, and drops any nested value that is not yet closed.
func (b *Builder) Truncate(n int) {
	b.n = min(n, b.n)
	for len(b.nulls) > 0 && int(b.nulls[len(b.nulls)-1]) >= b.n {
		b.nulls = b.nulls[:len(b.nulls)-1]
	}
	end := 0
	if b.offsets != nil {
		b.offsets = b.offsets[:b.n+1]
		end = int(b.offsets[b.n])
	}
	switch b.layout {
	case fixedLayout, bitLayout:
		b.data = b.data[:b.n*b.width]
	case stringLayout:
		b.data = b.data[:end]
	case listLayout:
		b.children[0].Truncate(end)
	case structLayout:
		for _, child := range b.children {
			child.Truncate(b.n - len(b.nulls))
		}
	}
}

// Finish returns the array and empties the builder.
func (b *Builder) Finish() arrow.Array { return b.finish(nil, b.n, nil) }

// finish returns an array of n values. Unless places is nil, it holds the place of each value that
// was appended, outer marks just those as valid, and the others are NULL.
func (b *Builder) finish(places []int32, n int, outer []byte) arrow.Array {
	valid := outer
	if len(b.nulls) > 0 {
		if valid = slices.Clone(outer); outer == nil {
			valid = AllValid(n)
		}
		for _, i := range b.nulls {
			if places != nil {
				i = places[i]
			}
			bitutil.ClearBit(valid, int(i))
		}
	}
	var children []arrow.Array
	var parts [][]byte
	switch b.layout {
	case bitLayout:
		bits := make([]byte, bitmapBytes(n))
		for i, bit := range scatter(b.data, places, n) {
			bits[i/8] |= bit << (i % 8)
		}
		parts = [][]byte{bits}
	case fixedLayout:
		parts = [][]byte{scatterFixed(b.data, b.width, places, n)}
	case stringLayout:
		parts = [][]byte{toBytes(scatterOffsets(b.offsets, places, n)), b.data}
	case listLayout:
		parts, children = [][]byte{toBytes(scatterOffsets(b.offsets, places, n))}, []arrow.Array{b.children[0].Finish()}
	case structLayout:
		if len(b.nulls) > 0 {
			places = setBits(valid, n, b.n-len(b.nulls))
		}
		for _, child := range b.children {
			children = append(children, child.finish(places, n, valid))
		}
	}
	b.lastRows, b.lastBytes = b.n, len(b.data)
	b.n, b.data, b.offsets, b.nulls = 0, nil, nil, b.nulls[:0]
	return assemble(b.form, n, valid, children, parts...)
}

// AllValid returns a validity bitmap of n rows, none of them NULL.
func AllValid(n int) []byte {
	valid := make([]byte, bitmapBytes(n))
	for i := range valid {
		valid[i] = 0xff
	}
	return valid
}

// Builders builds the columns of a batch.
type Builders []*Builder

// NewBuilders returns a builder for each form.
func NewBuilders(forms []arrow.DataType) Builders {
	builders := make(Builders, len(forms))
	for i, form := range forms {
		builders[i] = NewBuilder(form)
	}
	return builders
}

// Truncate keeps the first n rows.
func (bs Builders) Truncate(n int) {
	for _, b := range bs {
		b.Truncate(n)
	}
}

// Finish returns the columns and empties the builders.
func (bs Builders) Finish() []arrow.Array {
	columns := make([]arrow.Array, len(bs))
	for i, b := range bs {
		columns[i] = b.Finish()
	}
	return columns
}
