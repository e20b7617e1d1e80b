package avro

import (
	"fmt"
	"slices"

	"github.com/twmb/avro"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/types"
)

// A reader appends one value, and a rowParser one row. They hold no state, so any goroutine may use them.
// Types that do not match give a reader that fails, since a union's branch may never occur.
type (
	reader    func(*input, *column.Builder) error
	rowParser func(*input, *format.Rows) error
)

// newRowParser reads what was written in s.
func newRowParser(s *schema, want expected, fields []connector.Field, tableColumns int) rowParser {
	var parserOf func(n *node) rowParser
	parserOf = func(n *node) rowParser {
		var read func(*input, *format.Rows) error
		switch n = s.resolve(n); {
		case n.Type == "union":
			var branches []rowParser
			for i := range n.Branches {
				branches = append(branches, parserOf(&n.Branches[i]))
			}
			return func(in *input, to *format.Rows) error {
				if i, ok := in.choice(len(branches)); ok {
					return branches[i](in, to)
				}
				return nil
			}
		case n.Type == "null":
			return func(*input, *format.Rows) error { return nil }
		case isRecord(n):
			steps := s.recordSteps(n, want, fields)
			read = func(in *input, to *format.Rows) error {
				return steps.run(in, func(i int) *column.Builder { return to.Columns[i] })
			}
		case tableColumns != 1:
			return func(*input, *format.Rows) error {
				return fmt.Errorf("the schema is %s, and not a record, so it fills only one column", describe(n))
			}
		case len(fields) == 0:
			read = func(in *input, _ *format.Rows) error { s.skip(in, n, 0); return nil }
		default: // a bare value, as keys often are
			value := s.reader(n, want, fields[0].Type)
			read = func(in *input, to *format.Rows) error { return value(in, to.Columns[0]) }
		}
		return func(in *input, to *format.Rows) error {
			err := read(in, to)
			if err == nil {
				to.Close(connector.Insert)
			}
			return err
		}
	}
	return parserOf(s.root)
}

// step reads a field into a column, or with column -1 passes over it.
type step struct {
	name   string
	column int
	read   reader
}

type steps []step

func (all steps) run(in *input, builder func(int) *column.Builder) error {
	for _, s := range all {
		var b *column.Builder
		if s.column >= 0 {
			b = builder(s.column)
		}
		if err := s.read(in, b); err != nil {
			return fmt.Errorf("column %s: %w", s.name, err)
		}
	}
	return nil
}

func (s *schema) recordSteps(n *node, want expected, fields []connector.Field) steps {
	all := make(steps, len(n.Fields))
	for i := range n.Fields {
		all[i] = step{column: -1, read: func(in *input, _ *column.Builder) error { s.skip(in, &n.Fields[i].Type, 0); return nil }}
	}
	for c, f := range fields {
		given, inner := want.field(f.Name)
		i := fieldOf(n, f.Name)
		if i < 0 {
			i = slices.IndexFunc(n.Fields, func(written avro.SchemaField) bool { return slices.Contains(given.Aliases, written.Name) })
		}
		if i >= 0 && (all[i].column < 0 || n.Fields[i].Name == f.Name) {
			if displaced := all[i]; displaced.column >= 0 {
				all = append(all, step{displaced.name, displaced.column, nullReader(fields[displaced.column].Type)})
			}
			all[i] = step{f.Name, c, s.reader(&n.Fields[i].Type, inner, f.Type)}
			continue
		}
		all = append(all, step{f.Name, c, inner.defaultReader(given.Default, f.Type)})
	}
	return all
}

func (e expected) defaultReader(value any, t connector.Type) reader {
	if value == nil {
		return nullReader(t)
	}
	var encoded []byte
	alone, err := e.node.Schema()
	if err == nil {
		encoded, err = alone.Encode(value)
	}
	if err != nil {
		return failing(fmt.Errorf("its default: %w", err))
	}
	read := e.schema.reader(e.node, expected{}, t)
	return func(_ *input, b *column.Builder) error { return read(&input{data: encoded, items: spareItems}, b) }
}

func failing(err error) reader { return func(*input, *column.Builder) error { return err } }

func nullReader(t connector.Type) reader {
	if t.NotNull {
		return failing(format.ErrNull)
	}
	return func(_ *input, b *column.Builder) error { b.AppendNull(); return nil }
}

func (s *schema) reader(n *node, want expected, t connector.Type) reader {
	switch n = s.resolve(n); {
	case n.Type == "null":
		return nullReader(t)
	case n.Type == "union":
		var branches []reader
		for i := range n.Branches {
			branches = append(branches, s.reader(&n.Branches[i], want, t))
		}
		return func(in *input, b *column.Builder) error {
			if i, ok := in.choice(len(branches)); ok {
				return branches[i](in, b)
			}
			return in.fault
		}
	case isRecord(n) && t.Kind == types.Row:
		steps := s.recordSteps(n, want, t.Fields)
		return func(in *input, b *column.Builder) error {
			err := steps.run(in, b.Child)
			if err == nil {
				b.Close()
			}
			return err
		}
	case n.Type == "array" && t.Kind == types.Array:
		return listReader(s.reader(n.Items, want.element(), t.Element()))
	case n.Type == "map" && (t.Kind == types.Map || t.Kind == types.Multiset):
		key, value := s.reader(&node{Type: "string"}, expected{}, t.Element()), s.reader(n.Values, want.element(), t.Value())
		return listReader(func(in *input, entry *column.Builder) (err error) {
			if err = key(in, entry.Child(0)); err == nil {
				err = value(in, entry.Child(1))
			}
			if err == nil {
				entry.Close()
			}
			return err
		})
	}
	if read := scalarReader(n, t); read != nil {
		return read
	}
	return failing(fmt.Errorf("it was written as %s, which cannot be read as %s", describe(n), t.Optional()))
}

func listReader(element reader) reader {
	return func(in *input, b *column.Builder) error {
		for count := in.block(); count > 0; count = in.block() {
			for ; count > 0 && in.fault == nil; count-- {
				if err := in.growth.Add(b.Child(0)); err != nil {
					return err
				}
				if err := element(in, b.Child(0)); err != nil {
					return err
				}
			}
		}
		b.Close()
		return nil
	}
}
