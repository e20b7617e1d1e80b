package expr

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
)

// Functions of arrays and maps never touch a value. They put the elements of all their arguments
// in one pool, work out which positions each result holds, and gather those at the end.

// list is an argument whose elements are in a pool. An argument that is one element is a list of one.
type list struct {
	offsets []int32 // nil for one element a row
	base    int32
	nulls   column.Nulls
	mask    int
}

func listOf(a arrow.Array) (list, arrow.Array) {
	offsets, elements := column.ListOf(a)
	return list{offsets: offsets, nulls: column.NullsOf(a), mask: maskOf(a)}, elements
}

// span returns the positions of a row's elements. A NULL list has none.
func (l *list) span(row int) (from, to int32) {
	switch i := row & l.mask; {
	case l.offsets == nil:
		return l.base + int32(i), l.base + int32(i) + 1
	case l.nulls.At(i):
		return 0, 0
	default:
		return l.base + l.offsets[i], l.base + l.offsets[i+1]
	}
}

// appendTo appends the positions of a row's elements.
func (l *list) appendTo(dst []int32, row int) []int32 {
	from, to := l.span(row)
	return appendRange(dst, from, to)
}

func appendRange(dst []int32, from, to int32) []int32 {
	dst = slices.Grow(dst, int(max(to-from, 0)))
	for i := from; i < to; i++ {
		dst = append(dst, i)
	}
	return dst
}

type pool struct {
	lists    []list
	elements arrow.Array
	nulls    column.Nulls
	// keys is set by compareBy.
	keys column.Strings
	seen map[string]int32
}

// poolOf pools arguments that are each of the element's form or lists of it.
func poolOf(f *frame, element arrow.DataType, args []arrow.Array) (*pool, error) {
	if len(args) > 1 { // one alone is not copied
		switch size := (connector.Batch{Columns: args}).Size(); {
		case f.room > 0 && size > f.room:
			f.full = true
			return nil, errValueTooLong
		case f.rows == 1 && size > maxValue:
			return nil, errValueTooLong
		}
	}
	p, parts, size := &pool{lists: make([]list, len(args))}, make([]arrow.Array, 0, len(args)), 0
	for i, arg := range args {
		p.lists[i] = list{nulls: column.NullsOf(arg), mask: maskOf(arg)}
		if !arrow.TypeEqual(arg.DataType(), element) {
			p.lists[i], arg = listOf(arg)
		}
		p.lists[i].base = int32(size)
		if size += arg.Len(); arg.Len() > 0 {
			parts = append(parts, arg)
		}
	}
	var err error
	if size == 0 || element.ID() == arrow.NULL {
		p.elements = column.AllNull(element, size)
	} else if p.elements, err = column.Concat(parts); err != nil {
		return nil, errTooLong
	}
	p.nulls = column.NullsOf(p.elements)
	return p, nil
}

// compareBy lets the elements of an array, or the keys of a map, be compared.
func (p *pool) compareBy(t types.Type) {
	values := p.elements
	if t.Kind != types.Array {
		values = column.FieldsOf(values)[0]
	}
	p.keys = keysOf(values, t.Element())
}

func (p *pool) key(position int32) string { return p.keys.Text(int(position)) }

// find returns where in a row of the first list the element at a position first comes, from 1, or 0.
func (p *pool) find(row int, position int32) int32 {
	from, to := p.lists[0].span(row)
	for i := from; i < to; i++ {
		if p.key(i) == p.key(position) {
			return i - from + 1
		}
	}
	return 0
}

// scratch returns an empty map, for one row's use.
func (p *pool) scratch() map[string]int32 {
	if p.seen == nil || len(p.seen) > 64 { // clearing a map costs as much as its largest size
		p.seen = make(map[string]int32)
	}
	clear(p.seen)
	return p.seen
}

// distinct leaves one of each key among dst[start:], in the place of the first. That is the last
// element with the key if lastWins.
func (p *pool) distinct(dst []int32, start int, lastWins bool) []int32 {
	places, kept := p.scratch(), dst[:start]
	for _, position := range dst[start:] {
		if place, seen := places[p.key(position)]; !seen {
			places[p.key(position)], kept = int32(len(kept)), append(kept, position)
		} else if lastWins {
			kept[place] = position
		}
	}
	return kept
}

// listRows makes a list for each row of valid, of the positions that pick appends.
func listRows(f *frame, elements arrow.Array, valid bitmap, pick func(dst []int32, row int) ([]int32, error)) arrow.Array {
	offsets, picked := make([]int32, f.rows+1), make([]int32, 0, elements.Len())
	for row := range f.rows {
		if valid.has(row) {
			if longer, err := pick(picked, row); err != nil {
				valid = f.reject(valid, row, err)
			} else {
				picked = longer
			}
		}
		offsets[row+1] = int32(len(picked))
	}
	return column.OfList(offsets, column.Take(elements, picked), valid.bytes())
}

// pickRows returns for each row of valid the element at the position that pick gives, or NULL for -1.
func pickRows(f *frame, elements arrow.Array, valid bitmap, pick func(row int) int32) arrow.Array {
	picked := make([]int32, f.rows)
	for row := range picked {
		if picked[row] = -1; valid.has(row) {
			picked[row] = pick(row)
		}
	}
	return column.Take(elements, picked)
}

// allArgs, as a number of arguments, is all of them.
const allArgs = 1 << 30

// pooled binds a kernel over the pooled first n arguments, the first of which is an array or a map.
func pooled(n int, compares bool, run func(f *frame, p *pool, args []arrow.Array) arrow.Array) binder {
	return func(s *site) (kernel, error) {
		t := s.args[0].Type()
		element := elementType(t).Arrow()
		return func(f *frame, args []arrow.Array) arrow.Array {
			p, err := poolOf(f, element, args[:min(n, len(args))])
			if err != nil {
				return f.failAll(s.result, err)
			}
			if compares {
				p.compareBy(t)
			}
			return run(f, p, args)
		}, nil
	}
}

func (f *frame) failAll(result types.Type, err error) arrow.Array {
	for row := range f.rows {
		f.fail(row, err)
	}
	return column.AllNull(result.Arrow(), f.rows)
}
