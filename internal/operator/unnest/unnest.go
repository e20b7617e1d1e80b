// Package unnest joins each row with the elements of one of its arrays, maps or multisets.
package unnest

import (
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/types"
)

// Join is UNNEST. Its conditions and outputs read the input's columns, and then those of Fields.
type Join struct {
	Input []types.Field
	// Collection is the input column to take apart.
	Collection int
	Conditions []expr.Expr
	Outputs    []int
	// Outer pads a row of which no element meets the conditions.
	Outer bool
	Zone  *time.Location
}

// Fields returns the columns that an element of a collection becomes. The last is its place, from 1.
func Fields(collection types.Type) []types.Field {
	element := collection.Element()
	fields := []types.Field{{Name: "EXPR$0", Type: element}}
	switch {
	case collection.Kind == types.Map:
		fields = []types.Field{{Name: "KEY", Type: element}, {Name: "VALUE", Type: collection.Value()}}
	case element.Kind == types.Row:
		fields = slices.Clone(element.Fields)
		for i := range fields {
			fields[i].Type.NotNull = fields[i].Type.NotNull && element.NotNull
		}
	}
	return append(fields, types.Field{Name: "ORDINALITY", Type: types.Of(types.Int).Required()})
}

// Open makes one worker's operator.
func (j *Join) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	conditions, err := expr.Compile(j.Conditions, j.Zone)
	return &unnester{Join: j, env: env, conditions: conditions, tested: expr.Columns(j.Conditions...)}, err
}

type unnester struct {
	*Join
	env        operator.Env
	conditions *expr.Program
	tested     []int

	// The batch under way, with the columns of all its elements.
	rows  operator.Batch
	parts []arrow.Array
	chunk pairs
	// matched is the last row of which an element met the conditions.
	matched int32
}

// pairs are rows next to elements. In an outer join each row's last element is -1, its padding.
type pairs struct{ rows, elements, places []int32 }

func (o *unnester) Process(_ context.Context, _ int, rows operator.Batch) error {
	collection := rows.Columns[o.Collection]
	offsets, elements := column.ListOf(collection)
	nulls, repeats := column.NullsOf(collection), o.takeApart(elements)
	o.rows, o.matched, o.chunk = rows, -1, pairs{}
	for row := range int32(rows.Rows) {
		place := int32(0)
		for element := offsets[row]; element < offsets[row+1] && !nulls.At(int(row)); element++ {
			n := int32(1)
			if repeats != nil {
				n = repeats[element]
			}
			for range n {
				place++
				if err := o.add(row, element, place); err != nil {
					return err
				}
			}
		}
		if o.Outer {
			if err := o.add(row, -1, 0); err != nil {
				return err
			}
		}
	}
	return o.emit()
}

// takeApart sets parts, and returns the counts of a multiset's elements.
func (o *unnester) takeApart(elements arrow.Array) (repeats []int32) {
	t := o.Input[o.Collection].Type
	if t.Kind == types.Multiset {
		entries := column.FieldsOf(elements)
		elements, repeats = entries[0], column.Values[int32](entries[1])
	}
	if o.parts = []arrow.Array{elements}; t.Kind == types.Map || t.Element().Kind == types.Row {
		o.parts = column.FieldsOf(elements)
	}
	return repeats
}

func (o *unnester) add(row, element, place int32) error {
	c := &o.chunk
	c.rows, c.elements, c.places = append(c.rows, row), append(c.elements, element), append(c.places, place)
	if len(c.rows) < operator.ChunkRows {
		return nil
	}
	return o.emit()
}

func (o *unnester) gather(c int, p pairs) arrow.Array {
	switch part := c - len(o.Input); {
	case part < 0:
		return column.Take(o.rows.Columns[c], p.rows)
	case part < len(o.parts):
		return column.Take(o.parts[part], p.elements)
	}
	places := column.NewBuilder(arrow.PrimitiveTypes.Int32)
	for _, place := range p.places {
		if place == 0 {
			places.AppendNull()
		} else {
			column.Append(places, place)
		}
	}
	return places.Finish()
}

func (o *unnester) emit() error {
	p := o.chunk
	if o.chunk = (pairs{}); len(p.rows) == 0 {
		return nil
	}
	input, parts := make([]arrow.Array, len(o.Input)), make([]arrow.Array, len(o.parts))
	for _, c := range slices.Concat(o.Outputs, o.tested) {
		if part := c - len(input); part < 0 {
			input[c] = o.rows.Columns[c]
		} else if part < len(parts) {
			parts[part] = o.parts[part]
		}
	}
	return operator.InParts(len(p.rows),
		func(from, to int) int {
			return column.TakeSize(input, p.rows[from:to]) + column.TakeSize(parts, p.elements[from:to])
		},
		func(from, to int) error {
			return o.emitPart(pairs{p.rows[from:to], p.elements[from:to], p.places[from:to]})
		})
}

func (o *unnester) emitPart(p pairs) error {
	if o.Outer || len(o.Conditions) > 0 {
		kept, err := o.choose(p)
		if err != nil {
			return err
		}
		p = pairs{column.Gather(p.rows, kept), column.Gather(p.elements, kept), column.Gather(p.places, kept)}
	}
	columns := make([]arrow.Array, len(o.Outputs))
	for i, c := range o.Outputs {
		columns[i] = o.gather(c, p)
	}
	return o.env.Emit(o.rows.Derive(columns, p.rows))
}

// choose returns the pairs that meet the conditions, and the padding of rows that have no such pair.
func (o *unnester) choose(p pairs) (kept []int32, err error) {
	tested := operator.Batch{Columns: make([]arrow.Array, len(o.Input)+len(o.parts)+1), Rows: len(p.rows)}
	for _, c := range o.tested {
		tested.Columns[c] = o.gather(c, p)
	}
	passed, faults := o.conditions.Select(tested, o.env.Clock.Now)
	for i, row := range p.rows {
		passes := len(passed) > 0 && int(passed[0]) == i
		if passes {
			passed = passed[1:]
		}
		if padding := p.elements[i] < 0; padding && o.matched != row || !padding && passes {
			kept, o.matched = append(kept, int32(i)), row
		}
	}
	faults = slices.DeleteFunc(faults, func(f connector.RowError) bool { return p.elements[f.Row] < 0 })
	if len(faults) == 0 {
		return kept, nil
	}
	for i := range faults {
		faults[i].Row = int(p.rows[faults[i].Row])
	}
	return kept, o.env.Reject(o.rows, o.Input, slices.CompactFunc(faults, func(a, b connector.RowError) bool { return a.Row == b.Row }))
}

func (*unnester) Flush(context.Context) error { return nil }
