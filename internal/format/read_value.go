package format

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
)

// ErrNull is the fault of a missing value where the type is NOT NULL.
var ErrNull = errors.New("it has no value, but is declared NOT NULL or is part of the primary key")

// ReadText appends the value that text spells, or says why it spells none.
type ReadText func(b *column.Builder, text []byte) error

// TextReader returns the reader of a type that is not nested. Text must already be valid UTF-8.
func TextReader(t types.Type) ReadText {
	switch t.Kind {
	case types.Char, types.VarChar:
		return func(b *column.Builder, text []byte) error {
			b.AppendBytes(text)
			return nil
		}
	case types.Binary, types.VarBinary:
		return readBase64
	case types.Boolean:
		return readBoolean
	case types.TinyInt:
		return integerReader[int8](t, 8)
	case types.SmallInt:
		return integerReader[int16](t, 16)
	case types.Int, types.IntervalMonths:
		return integerReader[int32](t, 32)
	case types.BigInt, types.IntervalMillis:
		return integerReader[int64](t, 64)
	case types.Float:
		return floatReader[float32](t, 32)
	case types.Double:
		return floatReader[float64](t, 64)
	case types.Decimal:
		return decimalReader(t)
	case types.Date:
		return readDate
	case types.Time:
		return timeReader(t)
	case types.Timestamp, types.TimestampLTZ:
		return timestampReader(t)
	}
	return func(_ *column.Builder, text []byte) error { return Misfit(text, t, types.ErrSyntax) }
}

func readBase64(b *column.Builder, text []byte) error {
	value, err := base64.StdEncoding.AppendDecode(b.BeginString(len(text)), text)
	if err != nil {
		return Misfit(text, types.Bytes(), err)
	}
	b.EndString(value)
	return nil
}

func readBoolean(b *column.Builder, text []byte) error {
	var lower [len("false")]byte
	if len(text) <= len(lower) {
		for i, c := range text {
			if lower[i] = c; 'A' <= c && c <= 'Z' {
				lower[i] += 'a' - 'A'
			}
		}
		switch string(lower[:len(text)]) {
		case "true", "t", "yes", "y", "1":
			b.AppendBool(true)
			return nil
		case "false", "f", "no", "n", "0":
			b.AppendBool(false)
			return nil
		}
	}
	return Misfit(text, types.Of(types.Boolean), types.ErrSyntax)
}

func integerReader[T int8 | int16 | int32 | int64](t types.Type, bits int) ReadText {
	return func(b *column.Builder, text []byte) error {
		n, err := types.ParseInt(text, bits)
		if err != nil {
			// Data frames write 7 as 7.0. More zeros are refused, because 7.000 may mean thousands.
			if n, err = types.ParseInt(bytes.TrimSuffix(text, []byte(".0")), bits); err != nil {
				return Misfit(text, t, err)
			}
		}
		column.Append(b, T(n))
		return nil
	}
}

func floatReader[T float32 | float64](t types.Type, bits int) ReadText {
	return func(b *column.Builder, text []byte) error {
		f, err := types.ParseFloat(text, bits)
		if err != nil {
			return Misfit(text, t, err)
		}
		column.Append(b, T(f))
		return nil
	}
}

func decimalReader(t types.Type) ReadText {
	precision, scale := t.Precision, t.Scale
	return func(b *column.Builder, text []byte) error {
		n, err := types.ParseDecimal(text, precision, scale)
		if err != nil {
			return Misfit(text, t, err)
		}
		column.Append(b, n)
		return nil
	}
}

// readDate also takes a date with a time of midnight, which is how spreadsheets hold one.
func readDate(b *column.Builder, text []byte) error {
	m, err := types.ParseTimestamp(text)
	if err != nil || m.Zoned || m.Nanos != 0 || m.Seconds%types.SecondsPerDay != 0 {
		return Misfit(text, types.Of(types.Date), types.ErrSyntax)
	}
	column.Append(b, int32(m.Seconds/types.SecondsPerDay))
	return nil
}

func timeReader(t types.Type) ReadText {
	return func(b *column.Builder, text []byte) error {
		millis, err := types.ParseTime(text, t.Precision)
		if err != nil {
			return Misfit(text, t, err)
		}
		column.Append(b, millis)
		return nil
	}
}

func timestampReader(t types.Type) ReadText {
	zoned := t.Kind == types.TimestampLTZ
	return func(b *column.Builder, text []byte) error {
		m, err := types.ParseTimestamp(text)
		switch {
		case err != nil:
			return Misfit(text, t, err)
		case m.Zoned && !zoned:
			return fmt.Errorf("%s has a time zone, which a TIMESTAMP would lose; declare the column TIMESTAMP_LTZ", Quote(text))
		case zoned && !m.Zoned:
			return fmt.Errorf("%s has no Z or offset to say which instant it is; declare the column TIMESTAMP", Quote(text))
		}
		ticks, err := t.JoinTicks(m.Seconds-int64(m.Offset), m.Nanos)
		if err != nil {
			return Misfit(text, t, err)
		}
		column.Append(b, ticks)
		return nil
	}
}

// Misfit explains why text is no value of type t. The cause is types.ErrRange, or else one of syntax.
func Misfit(text []byte, t types.Type, cause error) error {
	t = t.Optional()
	switch {
	case !utf8.Valid(text):
		return ErrNotUTF8
	case !errors.Is(cause, types.ErrRange):
		return fmt.Errorf("%s is not a valid %s; %s", Quote(text), t, advice(text, t))
	case t.IsTimestamp():
		return fmt.Errorf("%s is outside the years that %s holds; above precision 6 those are 1678 to 2261", Quote(text), t)
	}
	return fmt.Errorf("%s does not fit in %s; declare a wider type", Quote(text), t)
}

func advice(text []byte, t types.Type) string {
	const convert = ", or declare the column STRING and convert it"
	_, err := types.ParseFloat(text, 64)
	number := err == nil
	switch {
	case t.IsInteger() && number:
		return "write a whole number in plain digits, or declare the column DECIMAL or DOUBLE"
	case t.IsInteger():
		return "write plain digits with no thousands separator or unit, and remove any line of titles or totals" + convert
	case t.IsNumeric():
		return "write it like -1234.5, with a decimal point and no thousands separator or unit" + convert
	case t.Kind == types.Boolean:
		return "write true or false" + convert
	case t.IsBinary():
		return "write it in base64, or declare the column STRING"
	case t.Kind == types.Date:
		return "write a real date as yyyy-MM-dd" + convert + " with TO_DATE"
	case t.Kind == types.Time:
		return "write it as HH:mm:ss" + convert
	case t.IsTimestamp() && number:
		return "if it counts from 1970, declare the column BIGINT and convert it with TO_TIMESTAMP_LTZ"
	case t.Kind == types.Timestamp:
		return "write a real date and time as yyyy-MM-dd HH:mm:ss" + convert + " with TO_TIMESTAMP"
	case t.Kind == types.TimestampLTZ:
		return "write a real date and time as yyyy-MM-dd HH:mm:ss with Z or an offset" + convert
	}
	return "declare the column STRING"
}

// Quote shows the start of some input in a message.
func Quote(text []byte) string {
	const most = 60
	if len(text) > most {
		return strconv.Quote(strings.ToValidUTF8(string(text[:most]), "")) + "…"
	}
	return strconv.Quote(string(text))
}
