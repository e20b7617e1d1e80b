package avro

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/uuid"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
)

// writer appends one row's value of the column that it was made for.
type writer func(dst []byte, row int) ([]byte, error)

type encoder struct {
	schema *schema
	fields []connector.Field
	write  writer
}

func newEncoder(s *schema, fields []connector.Field) (*encoder, error) {
	e := &encoder{schema: s, fields: fields}
	if !isRecord(s.root) {
		return nil, fmt.Errorf("rows are written as an Avro record, and not as %s", describe(s.root))
	}
	_, err := s.recordWriter(s.root, fields, column.NewBuilders(types.Forms(fields)).Finish())
	return e, err
}

func (*encoder) Header() []byte { return nil }

func (e *encoder) Bind(rows connector.Batch) {
	e.write, _ = e.schema.recordWriter(e.schema.root, e.fields, rows.Columns) // newEncoder has checked the types
}

func (e *encoder) AppendRow(dst []byte, row int) ([]byte, error) { return e.write(dst, row) }

func (s *schema) recordWriter(n *node, fields []connector.Field, columns []arrow.Array) (_ writer, err error) {
	writers := make([]writer, len(n.Fields))
	for c, f := range fields {
		i := fieldOf(n, f.Name)
		if i < 0 {
			return nil, fmt.Errorf("column %s: the schema has no such field", f.Name)
		}
		if writers[i], err = s.writer(&n.Fields[i].Type, f.Type, columns[c]); err != nil {
			return nil, fmt.Errorf("column %s: %w", f.Name, err)
		}
	}
	for i, f := range n.Fields {
		if writers[i] == nil {
			return nil, fmt.Errorf("the schema's field %s has no column", f.Name)
		}
	}
	return func(dst []byte, row int) (_ []byte, err error) {
		for i, write := range writers {
			if dst, err = write(dst, row); err != nil {
				return dst, fmt.Errorf("column %s: %w", n.Fields[i].Name, err)
			}
		}
		return dst, nil
	}, nil
}

var errNull = errors.New("it is NULL, which the Avro schema does not allow")

// writer picks the first branch of a union that can hold t.
func (s *schema) writer(n *node, t connector.Type, a arrow.Array) (writer, error) {
	branches, null := []node{*n}, -1
	if n.Type == "union" {
		branches, null = n.Branches, slices.IndexFunc(n.Branches, func(b node) bool { return b.Type == "null" })
	}
	failure, nulls := fmt.Errorf("%s cannot be written as %s", t.Optional(), describe(n)), column.NullsOf(a)
	for i := range branches {
		write, err := s.valueWriter(s.resolve(&branches[i]), t, a)
		if err != nil {
			failure = err
		}
		if write == nil {
			continue
		}
		var tag []byte
		if n.Type == "union" {
			tag = binary.AppendVarint(nil, int64(i))
		}
		return func(dst []byte, row int) ([]byte, error) {
			switch {
			case !nulls.At(row):
				return write(append(dst, tag...), row)
			case null < 0:
				return dst, errNull
			}
			return binary.AppendVarint(dst, int64(null)), nil
		}, nil
	}
	return nil, failure
}

// valueWriter returns nil if n cannot hold t.
func (s *schema) valueWriter(n *node, t connector.Type, a arrow.Array) (writer, error) {
	switch {
	case isRecord(n) && t.Kind == types.Row:
		return s.recordWriter(n, t.Fields, column.FieldsOf(a))
	case n.Type == "array" && t.Kind == types.Array:
		offsets, elements := column.ListOf(a)
		element, err := s.writer(n.Items, t.Element(), elements)
		if err != nil {
			return nil, err
		}
		return listWriter(offsets, element), nil
	case n.Type == "map" && (t.Kind == types.Map || t.Kind == types.Multiset):
		offsets, entries := column.ListOf(a)
		parts := column.FieldsOf(entries)
		key, keyErr := s.writer(&node{Type: "string"}, t.Element(), parts[0])
		value, err := s.writer(n.Values, t.Value(), parts[1])
		if err = errors.Join(keyErr, err); err != nil {
			return nil, err
		}
		return listWriter(offsets, key, value), nil
	}
	return scalarWriter(n, t, a), nil
}

func listWriter(offsets []int32, parts ...writer) writer {
	return func(dst []byte, row int) (_ []byte, err error) {
		if count := offsets[row+1] - offsets[row]; count > 0 {
			dst = binary.AppendVarint(dst, int64(count))
		}
		for i := offsets[row]; i < offsets[row+1]; i++ {
			for _, write := range parts {
				if dst, err = write(dst, int(i)); err != nil {
					return dst, err
				}
			}
		}
		return append(dst, 0), nil
	}
}

func scalarWriter(n *node, t connector.Type, a arrow.Array) writer {
	integer, units := n.Type == "int" || n.Type == "long", unitsPerSecond(n)
	switch {
	case n.Type == "boolean" && t.Kind == types.Boolean:
		values := a.(*array.Boolean)
		return func(dst []byte, row int) ([]byte, error) {
			if values.Value(row) {
				return append(dst, 1), nil
			}
			return append(dst, 0), nil
		}
	case integer && t.Kind == types.TinyInt:
		return integerWriter[int8](a, 1)
	case integer && t.Kind == types.SmallInt:
		return integerWriter[int16](a, 1)
	case integer && t.Kind == types.Int, n.LogicalType == "date" && t.Kind == types.Date:
		return integerWriter[int32](a, 1)
	case n.Type == "long" && t.Kind == types.BigInt:
		return integerWriter[int64](a, 1)
	case (n.Type == "long" || units == 1e3) && strings.HasPrefix(n.LogicalType, "time-") && t.Kind == types.Time:
		return integerWriter[int32](a, units/1e3)
	case n.Type == "long" && strings.Contains(n.LogicalType, "timestamp-") && t.IsTimestamp():
		values := column.Values[int64](a)
		return func(dst []byte, row int) ([]byte, error) {
			seconds, nanos := t.SplitTicks(values[row])
			if seconds >= math.MaxInt64/units || seconds <= math.MinInt64/units {
				return dst, fmt.Errorf("it is outside the years of %s", describe(n))
			}
			return binary.AppendVarint(dst, seconds*units+nanos/(1e9/units)), nil
		}
	case n.Type == "float" && t.Kind == types.Float:
		bits := column.Values[int32](a)
		return func(dst []byte, row int) ([]byte, error) {
			return binary.LittleEndian.AppendUint32(dst, uint32(bits[row])), nil
		}
	case n.Type == "double" && t.Kind == types.Double:
		bits := column.Values[int64](a)
		return func(dst []byte, row int) ([]byte, error) {
			return binary.LittleEndian.AppendUint64(dst, uint64(bits[row])), nil
		}
	case n.LogicalType == "decimal" && t.Kind == types.Decimal:
		return decimalWriter(n, t, column.Values[decimal128.Num](a))
	case n.Type == "enum" && t.IsText():
		values := column.StringsOf(a)
		return func(dst []byte, row int) ([]byte, error) {
			i := slices.Index(n.Symbols, values.Text(row))
			if i < 0 {
				return dst, fmt.Errorf("%q is not a symbol of the enum %s", values.At(row), n.Name)
			}
			return binary.AppendVarint(dst, int64(i)), nil
		}
	case isBinaryUUID(n) && t.IsText():
		values := column.StringsOf(a)
		return func(dst []byte, row int) ([]byte, error) {
			id, err := uuid.ParseBytes(values.At(row))
			if err != nil {
				return dst, fmt.Errorf("%q is not a uuid", values.At(row))
			}
			return append(dst, id[:]...), nil
		}
	case n.Type == "string" && t.IsText(), (n.Type == "bytes" || n.Type == "fixed") && t.IsBinary():
		values := column.StringsOf(a)
		return func(dst []byte, row int) ([]byte, error) { return appendString(dst, n, values.At(row)) }
	}
	return nil
}

func integerWriter[T int8 | int16 | int32 | int64](a arrow.Array, factor int64) writer {
	values := column.Values[T](a)
	return func(dst []byte, row int) ([]byte, error) {
		return binary.AppendVarint(dst, int64(values[row])*factor), nil
	}
}

func appendString(dst []byte, n *node, value []byte) ([]byte, error) {
	if n.Type != "fixed" {
		return append(binary.AppendVarint(dst, int64(len(value))), value...), nil
	}
	if len(value) != n.Size {
		return dst, fmt.Errorf("it has %d bytes, and the fixed type %s has %d", len(value), n.Name, n.Size)
	}
	return append(dst, value...), nil
}

func decimalWriter(n *node, t connector.Type, values []decimal128.Num) writer {
	return func(dst []byte, row int) ([]byte, error) {
		unscaled, ok := types.Rescale(values[row], n.Scale-t.Scale, min(n.Precision, types.MaxPrecision), types.HalfUp)
		if !ok {
			return dst, fmt.Errorf("%s does not fit in the schema's decimal(%d, %d)", values[row].ToString(int32(t.Scale)), n.Precision, n.Scale)
		}
		var all [16]byte
		binary.BigEndian.PutUint64(all[:], uint64(unscaled.HighBits()))
		binary.BigEndian.PutUint64(all[8:], unscaled.LowBits())
		digits, sign := all[:], byte(unscaled.HighBits()>>63)
		for len(digits) > 1 && digits[0] == sign && digits[1]&0x80 == sign&0x80 {
			digits = digits[1:]
		}
		if n.Type != "fixed" || len(digits) > n.Size {
			return appendString(dst, n, digits)
		}
		for range n.Size - len(digits) {
			dst = append(dst, sign)
		}
		return append(dst, digits...), nil
	}
}
