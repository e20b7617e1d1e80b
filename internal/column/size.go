package column

import "github.com/apache/arrow-go/v18/arrow"

// TakeSize returns about how many bytes TakeAll would make, and makes none. A column may be nil.
func TakeSize(columns []arrow.Array, rows []int32) (size int) {
	for _, c := range columns {
		if c != nil {
			size += takeSize(c, rows)
		}
	}
	return size
}

func takeSize(a arrow.Array, rows []int32) (size int) {
	switch layoutOf(a.DataType()) {
	case fixedLayout:
		return len(rows) * widthOf(a.DataType())
	case stringLayout:
		offsets := offsetsOf(a)
		for _, row := range rows {
			if row >= 0 {
				size += int(offsets[row+1] - offsets[row])
			}
		}
		return size + 4*len(rows)
	case listLayout, structLayout:
		sizeOf := sizerOf(a)
		for _, row := range rows {
			if row >= 0 {
				size += sizeOf(row, row+1)
			}
		}
	}
	return size + len(rows)
}

// sizerOf returns a function that measures runs of a's rows.
func sizerOf(a arrow.Array) func(from, to int32) int {
	width := 1
	switch layoutOf(a.DataType()) {
	case fixedLayout:
		width = widthOf(a.DataType())
	case stringLayout:
		offsets := offsetsOf(a)
		return func(from, to int32) int { return 4*int(to-from) + int(offsets[to]-offsets[from]) }
	case listLayout:
		offsets, elements := ListOf(a)
		sizeOf := sizerOf(elements)
		return func(from, to int32) int { return 4*int(to-from) + sizeOf(offsets[from], offsets[to]) }
	case structLayout:
		var fields []func(from, to int32) int
		for _, field := range FieldsOf(a) {
			fields = append(fields, sizerOf(field))
		}
		return func(from, to int32) (size int) {
			for _, sizeOf := range fields {
				size += sizeOf(from, to)
			}
			return size
		}
	}
	return func(from, to int32) int { return width * int(to-from) }
}

// Size returns about how many bytes the finished arrays would take.
func (bs Builders) Size() (size int) {
	for _, b := range bs {
		size += len(b.data) + 4*(len(b.offsets)+len(b.nulls)) + Builders(b.children).Size()
		if b.layout == structLayout {
			size += len(b.nulls) * b.least
		}
	}
	return size
}

// LeastBytes returns what any value takes in the finished array, even a NULL.
func (b *Builder) LeastBytes() int { return b.least }
