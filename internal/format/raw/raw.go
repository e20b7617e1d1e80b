// Package raw is the 'raw' format: a record is the value of a table's one column.
package raw

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/types"
)

// Format returns the format.
func Format() format.Format {
	return format.Format{
		Name: "raw",
		Doc:  "The whole record as one column.",
		Options: []connector.Option{
			{Name: "charset", Default: "UTF-8", Choices: []string{"UTF-8", "ISO-8859-1", "windows-1252", "UTF-16", "UTF-16BE", "UTF-16LE"}, Doc: "The encoding of a STRING."},
			{Name: "endianness", Default: "big-endian", Choices: []string{"big-endian", "little-endian"}, Doc: "The byte order of a number."},
		},
		NewInput: newInput,
		NewEncoder: func(c format.Config) (format.Encoder, error) {
			l, err := layoutOf(c)
			return &encoder{layout: l}, err
		},
	}
}

// layout is how the column lies in a record.
type layout struct {
	connector.Field
	// width is 0 for text and bytes.
	width int
	order interface {
		binary.ByteOrder
		binary.AppendByteOrder
	}
	// charset is nil unless text must be converted.
	charset encoding.Encoding
}

func layoutOf(c format.Config) (l layout, err error) {
	if len(c.Columns) != 1 {
		return l, fmt.Errorf("the raw format holds one physical column, and here it would hold %d", len(c.Columns))
	}
	l = layout{Field: c.Columns[0], order: binary.BigEndian}
	if c.Text("endianness") == "little-endian" {
		l.order = binary.LittleEndian
	}
	l.width = map[types.Kind]int{types.Boolean: 1, types.TinyInt: 1, types.SmallInt: 2, types.Int: 4, types.Float: 4, types.BigInt: 8, types.Double: 8}[l.Type.Kind]
	switch {
	case l.Type.IsText():
		l.charset = map[string]encoding.Encoding{
			"ISO-8859-1": charmap.ISO8859_1, "windows-1252": charmap.Windows1252,
			"UTF-16":   unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
			"UTF-16BE": unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "UTF-16LE": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		}[c.Text("charset")]
	case l.width == 0 && !l.Type.IsBinary():
		return l, fmt.Errorf("column %s: the raw format holds text, bytes, a boolean, an integer or a floating number, and not %s", l.Name, l.Type)
	}
	return l, nil
}

func newInput(c format.Config, scan connector.Scan) (*format.Input, error) {
	l, err := layoutOf(c)
	if err != nil {
		return nil, err
	}
	newParser := func() format.Parser { return l }
	return &format.Input{
		Fields: c.Fields(scan.Columns), ReadsNull: true, NewParser: newParser,
		Inspect: func([]byte, bool) (format.Layout, error) {
			return format.Layout{Framing: format.Lines{End: '\n', KeepSpaces: true}, NewParser: newParser}, nil
		},
	}, nil
}

func (l layout) Parse(record []byte, to *format.Rows) error {
	if len(to.Columns) > 0 {
		if err := l.read(to.Columns[0], record); err != nil {
			return fmt.Errorf("column %s: %w", l.Name, err)
		}
	}
	to.Close(connector.Insert)
	return nil
}

// read takes a floating number as the integer of the same bits.
func (l layout) read(b *column.Builder, record []byte) error {
	switch {
	case record == nil && l.Type.NotNull:
		return format.ErrNull
	case record == nil:
		b.AppendNull()
	case l.charset != nil:
		text, err := l.charset.NewDecoder().Bytes(record)
		b.AppendBytes(text)
		return err
	case l.Type.IsText() && !utf8.Valid(record):
		return fmt.Errorf("%w; or set the format's charset, or declare the column BYTES", format.ErrNotUTF8)
	case l.width == 0:
		b.AppendBytes(record)
	case len(record) != l.width:
		return fmt.Errorf("the record has %d bytes, and a raw %s has %d", len(record), l.Type.Optional(), l.width)
	case l.Type.Kind == types.Boolean:
		b.AppendBool(record[0] != 0)
	case l.width == 1:
		column.Append(b, int8(record[0]))
	case l.width == 2:
		column.Append(b, int16(l.order.Uint16(record)))
	case l.width == 4:
		column.Append(b, int32(l.order.Uint32(record)))
	default:
		column.Append(b, int64(l.order.Uint64(record)))
	}
	return nil
}

type encoder struct {
	layout
	values arrow.Array
}

func (*encoder) Header() []byte              { return nil }
func (e *encoder) Bind(rows connector.Batch) { e.values = rows.Columns[0] }
func (e *encoder) IsNull(row int) bool       { return e.values.IsNull(row) }

func (e *encoder) AppendRow(dst []byte, row int) ([]byte, error) {
	switch {
	case e.IsNull(row):
		return dst, nil
	case e.charset != nil:
		text, err := e.charset.NewEncoder().Bytes(column.StringsOf(e.values).At(row))
		if err != nil {
			return dst, fmt.Errorf("column %s: %w", e.Name, err)
		}
		return append(dst, text...), nil
	case e.width == 0:
		return append(dst, column.StringsOf(e.values).At(row)...), nil
	case e.Type.Kind == types.Boolean && e.values.(*array.Boolean).Value(row):
		return append(dst, 1), nil
	case e.Type.Kind == types.Boolean:
		return append(dst, 0), nil
	case e.width == 1:
		return append(dst, byte(column.Values[int8](e.values)[row])), nil
	case e.width == 2:
		return e.order.AppendUint16(dst, uint16(column.Values[int16](e.values)[row])), nil
	case e.width == 4:
		return e.order.AppendUint32(dst, uint32(column.Values[int32](e.values)[row])), nil
	}
	return e.order.AppendUint64(dst, uint64(column.Values[int64](e.values)[row])), nil
}
