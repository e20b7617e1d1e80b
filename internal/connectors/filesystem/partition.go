package filesystem

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/types"
)

// longestName is the most bytes that common file systems allow in a name.
const longestName = 255

// partitioning lays a table out as Hive does: the values of its PARTITIONED BY columns are in the
// names of folders, "day=2025-01-02/country=DE", and not in the files.
type partitioning struct {
	columns []connector.Field
	// keys and stored index columns: those in the path, and those in the files.
	keys, stored []int
	nullName     string
}

func newPartitioning(t connector.Table) (partitioning, error) {
	p := partitioning{columns: t.Columns, keys: t.PartitionBy, nullName: t.Options.Text(defaultNameOption)}
	for i, c := range t.Columns {
		switch {
		case !slices.Contains(p.keys, i):
			p.stored = append(p.stored, i)
		case c.Type.IsNested() || c.Type.IsBinary() || c.Type.IsInterval():
			return p, fmt.Errorf("column %s is %s, which cannot name a partition's folder", c.Name, c.Type)
		}
	}
	if len(p.keys) > 0 && len(p.stored) == 0 {
		return p, errors.New("every column is in PARTITIONED BY, which leaves nothing for the files to hold")
	}
	return p, nil
}

// inFiles returns the table as its format sees it.
func (p partitioning) inFiles(t connector.Table) connector.Table {
	if len(p.keys) > 0 {
		t.Columns, t.PrimaryKey, t.PartitionBy = t.Fields(p.stored), nil, nil
	}
	return t
}

// bind returns a function that appends a row's folder.
func (p partitioning) bind(rows connector.Batch) func(dst []byte, row int) ([]byte, error) {
	prefixes, printers := make([][]byte, len(p.keys)), make([]format.PrintText, len(p.keys))
	for i, key := range p.keys {
		prefixes[i] = append(appendEscaped(nil, []byte(p.columns[key].Name)), '=')
		if first := prefixes[i][0]; hidden(string(first)) {
			prefixes[i] = append(fmt.Appendf(nil, "%%%02X", first), prefixes[i][1:]...)
		}
		printers[i] = printerOf(p.columns[key].Type, rows.Columns[key])
	}
	var text []byte
	return func(dst []byte, row int) ([]byte, error) {
		for i, key := range p.keys {
			if text = text[:0]; !rows.Columns[key].IsNull(row) {
				text = printers[i](text, row)
			}
			if len(text) == 0 {
				text = append(text, p.nullName...)
			}
			if i > 0 {
				dst = append(dst, '/')
			}
			start := len(dst)
			if dst = appendEscaped(append(dst, prefixes[i]...), text); len(dst)-start > longestName {
				return dst, fmt.Errorf("column %s: its partition's folder would have a name of %d bytes, and the limit is %d", p.columns[key].Name, len(dst)-start, longestName)
			}
		}
		return dst, nil
	}
}

// appendEscaped spells the bytes that Hive and Flink escape, and any that are not UTF-8, as %XX.
func appendEscaped(dst, text []byte) []byte {
	valid := utf8.Valid(text)
	for _, c := range text {
		if c < ' ' || c == 0x7f || c >= utf8.RuneSelf && !valid || strings.IndexByte(`"#%'*/:=?\{}[]^`, c) >= 0 {
			const digits = "0123456789ABCDEF"
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

// unescape leaves a '%' that begins no escape as it is.
func unescape(name string) string {
	var text []byte
	for i := 0; i < len(name); i++ {
		c := name[i]
		if c == '%' && i+2 < len(name) {
			if code, err := strconv.ParseUint(name[i+1:i+3], 16, 8); err == nil {
				c, i = byte(code), i+2
			}
		}
		text = append(text, c)
	}
	return string(text)
}

// value returns a column's one value for the file at a slash-separated path.
func (p partitioning) value(key int, path string) (arrow.Array, error) {
	c, dirs := p.columns[key], strings.Split(path, "/")
	for _, dir := range slices.Backward(dirs[:len(dirs)-1]) {
		name, text, ok := strings.Cut(dir, "=")
		if !ok || unescape(name) != c.Name {
			continue
		}
		b := column.NewBuilder(c.Type.Arrow())
		var err error
		switch text = unescape(text); {
		case text != p.nullName && text != "":
			err = parseInto(b, c.Type, []byte(text))
		case c.Type.NotNull:
			err = errors.New("the column is NOT NULL")
		default:
			b.AppendNull()
		}
		if err != nil {
			return nil, fmt.Errorf("the folder %s does not name a value of type %s: %w", dir, c.Type, err)
		}
		return b.Finish(), nil
	}
	return nil, fmt.Errorf("the table is partitioned by %s, and the file is in no folder named %[1]s=…", c.Name)
}

// printerOf spells a value as a folder's name has it. Times have all the digits of their type.
func printerOf(t connector.Type, a arrow.Array) format.PrintText {
	switch {
	case t.IsBinary():
		values := column.StringsOf(a)
		return func(dst []byte, row int) []byte { return append(dst, values.At(row)...) }
	case t.Kind == types.Time:
		values := column.Values[int32](a)
		return func(dst []byte, row int) []byte { return types.AppendTime(dst, values[row], min(t.Precision, 3)) }
	case t.IsTimestamp():
		values := column.Values[int64](a)
		return func(dst []byte, row int) []byte {
			seconds, nanos := t.SplitTicks(values[row])
			return types.AppendTimestamp(dst, seconds, nanos, 'T', t.Precision)
		}
	}
	return format.Style{PlainDecimals: true}.Printer(t, a)
}

// parseInto appends a value, which is of no use if there is an error.
func parseInto(b *column.Builder, t connector.Type, text []byte) error {
	switch t.Kind {
	case types.Boolean:
		v, err := strconv.ParseBool(string(bytes.ToLower(text)))
		b.AppendBool(v)
		return err
	case types.TinyInt:
		return parseInt[int8](b, text, 8)
	case types.SmallInt:
		return parseInt[int16](b, text, 16)
	case types.Int:
		return parseInt[int32](b, text, 32)
	case types.BigInt:
		return parseInt[int64](b, text, 64)
	case types.Float:
		v, err := types.ParseFloat(text, 32)
		column.Append(b, float32(v))
		return err
	case types.Double:
		v, err := types.ParseFloat(text, 64)
		column.Append(b, v)
		return err
	case types.Decimal:
		v, err := types.ParseDecimal(text, t.Precision, t.Scale)
		column.Append(b, v)
		return err
	case types.Date:
		v, err := types.ParseDate(text)
		column.Append(b, v)
		return err
	case types.Time:
		v, err := types.ParseTime(text, t.Precision)
		column.Append(b, v)
		return err
	case types.Timestamp, types.TimestampLTZ:
		m, err := types.ParseTimestamp(text)
		if err != nil {
			return err
		}
		if t.Kind == types.TimestampLTZ {
			m.Seconds -= int64(m.Offset)
		}
		v, err := t.JoinTicks(m.Seconds, m.Nanos)
		column.Append(b, v)
		return err
	}
	if !utf8.Valid(text) {
		return errors.New("it is not UTF-8")
	}
	b.AppendBytes(text)
	return nil
}

func parseInt[T int8 | int16 | int32 | int64](b *column.Builder, text []byte, bits int) error {
	v, err := types.ParseInt(text, bits)
	column.Append(b, T(v))
	return err
}
