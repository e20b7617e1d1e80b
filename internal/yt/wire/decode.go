package wire

import (
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/suggest"
	"github.com/pawl-sql/pawl/internal/types"
	"github.com/pawl-sql/pawl/internal/yt/yson"
)

// Decoder turns rows into Arrow columns.
type Decoder struct {
	fields   []types.Field
	builders column.Builders
	readers  []reader
	// ids holds the id of each field in the rowset at hand, or -1.
	ids  []int
	rows int
}

// reader appends a value to its builder.
type reader func(Value) error

// Find returns the column of the given name, or an error that suggests another.
func (s Schema) Find(name string) (Column, error) {
	if i := s.Index(name); i >= 0 {
		return s[i], nil
	}
	return Column{}, fmt.Errorf("the table has no column %q%s", name, suggest.DidYouMean(name, s.Names()))
}

// NewDecoder returns a decoder of the given fields, which it finds in the schema by name.
func NewDecoder(fields []types.Field, schema Schema) (*Decoder, error) {
	d := &Decoder{fields: fields, builders: column.NewBuilders(types.Forms(fields)), ids: make([]int, len(fields))}
	for i, field := range fields {
		c, err := schema.Find(field.Name)
		if err != nil {
			return nil, err
		}
		read, err := readerOf(d.builders[i], field.Type, c.Type)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
		d.readers = append(d.readers, read)
	}
	return d, nil
}

// Expect gives the name table of the rows to come.
func (d *Decoder) Expect(names []string) error {
	for i, field := range d.fields {
		if d.ids[i] = slices.Index(names, field.Name); d.ids[i] < 0 {
			return fmt.Errorf("the table no longer has the column %q", field.Name)
		}
	}
	return nil
}

// At returns the value of a row that has the given id, or null.
func At(row []Value, id int) Value {
	if uint(id) < uint(len(row)) && int(row[id].ID) == id {
		return row[id]
	}
	for _, v := range row {
		if int(v.ID) == id {
			return v
		}
	}
	return Value{Kind: Null}
}

// Append adds a row. If a value does not fit its field, it adds nothing.
func (d *Decoder) Append(row []Value) error {
	for i, read := range d.readers {
		if err := read(At(row, d.ids[i])); err != nil {
			d.builders.Truncate(d.rows)
			return fmt.Errorf("column %q: %w", d.fields[i].Name, err)
		}
	}
	d.rows++
	return nil
}

// Finish returns the rows so far, and starts anew.
func (d *Decoder) Finish() (columns []arrow.Array, rows int) {
	rows, d.rows = d.rows, 0
	return d.builders.Finish(), rows
}

func nullReader(b *column.Builder, sql types.Type) func() error {
	return func() error {
		if sql.NotNull {
			return errNull
		}
		b.AppendNull()
		return nil
	}
}

func readerOf(b *column.Builder, sql types.Type, t Type) (_ reader, err error) {
	var read reader
	kind, null := t.Kind(), nullReader(b, sql)
	switch kind {
	case Null:
	case Composite:
		var walk walker
		walk, err = nestedReader(b, sql, t)
		read = wholeDocument(walk)
	default:
		read, err = scalarReader(b, sql, t.present())
	}
	return func(v Value) error {
		switch {
		case v.Kind == Null:
			return null()
		case v.Kind == kind, kind == Any, kind == Composite && v.Kind == Any:
			return read(v)
		}
		return wrongKind(v, t)
	}, err
}

func scalarReader(b *column.Builder, sql types.Type, t Type) (reader, error) {
	if s, ok := scalingOf(sql, t); ok {
		return s.reader(b, sql), nil
	}
	switch kind := t.Kind(); {
	case sql.Kind == types.Decimal && (t.isInteger() || t.Name == "decimal" && t.Scale <= sql.Scale):
		return decimalReader(b, sql, t), nil
	case sql.Kind == types.Boolean && kind == Boolean:
		return func(v Value) error { b.AppendBool(v.Bits != 0); return nil }, nil
	case sql.Kind == types.Float && t.Name == "float":
		return func(v Value) error { column.Append(b, float32(math.Float64frombits(v.Bits))); return nil }, nil
	case sql.Kind == types.Double && kind == Double:
		return func(v Value) error { column.Append(b, math.Float64frombits(v.Bits)); return nil }, nil
	case kind == Any && sql.IsText():
		return func(v Value) error { b.EndString(v.AppendText(b.BeginString(0))); return nil }, nil
	case kind == Any && sql.IsBinary():
		return func(v Value) error { b.EndString(v.AppendYSON(b.BeginString(0))); return nil }, nil
	case t.zoned() && !sql.IsBinary():
		return instantReader(b, sql, t)
	case t.Name == "decimal":
	case kind == String && sql.IsBinary(), sql.IsText() && (t.Name == "utf8" || t.Name == "json"):
		return func(v Value) error { b.AppendBytes(v.Bytes); return nil }, nil
	case t.Name == "string" && sql.IsText():
		return func(v Value) error {
			if !utf8.Valid(v.Bytes) {
				return fmt.Errorf("%w; declare it as BYTES", errNotUTF8)
			}
			b.AppendBytes(v.Bytes)
			return nil
		}, nil
	}
	return nil, mismatch(sql, t)
}

// AppendYSON appends the value as a YSON document.
func (v Value) AppendYSON(dst []byte) []byte {
	if v.Kind == Any || v.Kind == Composite {
		return append(dst, v.Bytes...)
	}
	return v.Token().AppendBinary(dst)
}

func (s scaling) reader(b *column.Builder, sql types.Type) reader {
	return func(v Value) error {
		n, ok := multiply(int64(v.Bits), s.up)
		if s.down > 1 || s.step > 1 {
			n = types.FloorDiv(n, s.down*s.step) * s.step
		}
		if !ok || n < s.least || n > s.most || v.Kind == Uint64 && v.Bits > math.MaxInt64 {
			return outOfRange(v, sql.Optional())
		}
		switch s.width {
		case 1:
			column.Append(b, int8(n))
		case 2:
			column.Append(b, int16(n))
		case 4:
			column.Append(b, int32(n))
		default:
			column.Append(b, n)
		}
		return nil
	}
}

func decimalReader(b *column.Builder, sql types.Type, t Type) reader {
	return func(v Value) (err error) {
		n := decimal128.FromU64(v.Bits)
		switch v.Kind {
		case Int64:
			n = decimal128.FromI64(int64(v.Bits))
		case String:
			if n, err = readDecimal(v.Bytes, t.Precision); err != nil {
				return err
			}
		}
		scaled, ok := rescale(n, sql.Scale-t.Scale, sql.Precision)
		if !ok {
			return fmt.Errorf("%s is out of the range of %s", n.ToString(int32(t.Scale)), sql.Optional())
		}
		column.Append(b, scaled)
		return nil
	}
}

func nestedReader(b *column.Builder, sql types.Type, t Type) (walker, error) {
	switch t = t.untagged(); {
	case t.Name == "optional":
		item, err := nestedReader(b, sql, t.item())
		return t.walkOptional(item, nullReader(b, sql)), err
	case t.Name == "list" && sql.Kind == types.Array:
		item, err := nestedReader(b.Child(0), sql.Element(), t.item())
		return closing(b, walkList(item)), err
	case t.Name == "dict" && (sql.Kind == types.Map || sql.Kind == types.Multiset):
		entry, err := rowReader(b.Child(0), types.RowOf(sql.Fields...), Type{Name: "tuple", Members: t.Members})
		return closing(b, walkList(entry)), err
	case t.holdsRow() && sql.Kind == types.Row:
		return rowReader(b, sql, t)
	case t.Kind() == Composite:
		return nil, mismatch(sql, t)
	}
	read, err := readerOf(b, sql, t)
	if t.Name != "yson" {
		return walkScalar(read), err
	}
	return func(s *yson.Scanner) error {
		raw, err := s.Raw()
		if err != nil {
			return err
		}
		return read(Value{Kind: Any, Bytes: raw})
	}, err
}

func closing(b *column.Builder, walk walker) walker {
	return func(s *yson.Scanner) error {
		err := walk(s)
		if err == nil {
			b.Close()
		}
		return err
	}
}

// rowReader skips the members that the ROW leaves out. A variant fills one field, and the rest are NULL.
func rowReader(b *column.Builder, sql types.Type, t Type) (walker, error) {
	members, err := matchFields(sql, t)
	if err != nil {
		return nil, err
	}
	parts := slices.Repeat([]walker{(*yson.Scanner).Skip}, len(t.Members))
	for i, field := range sql.Fields {
		if t.Name == "variant" && field.Type.NotNull {
			return nil, fmt.Errorf("field %q of a variant cannot be NOT NULL", field.Name)
		}
		if parts[members[i]], err = nestedReader(b.Child(i), field.Type, t.Members[members[i]].Type); err != nil {
			return nil, fmt.Errorf("field %q: %w", field.Name, err)
		}
	}
	if t.Name != "variant" {
		return closing(b, t.walkMembers(parts)), nil
	}
	walk := walkVariant(parts)
	return closing(b, func(s *yson.Scanner) error {
		before := b.Child(0).Len()
		err := walk(s)
		for i := range members {
			if child := b.Child(i); child.Len() == before {
				child.AppendNull()
			}
		}
		return err
	}), nil
}
