package expr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
)

// toString converts to a text or binary type, cutting and padding to its length.
func toString(from, to types.Type, zone *time.Location) conversion {
	cast := conversion(asBinary)
	if to.IsText() {
		cast = printerOf(from, zone)
	}
	pads := to.Kind == types.Char || to.Kind == types.Binary
	sameFamily := from.IsText() && to.IsText() || from.IsBinary() && to.IsBinary()
	if to.Precision == types.MaxLength || !pads && sameFamily && from.Precision <= to.Precision {
		return cast
	}
	if pads && to.Precision > maxGrownText {
		return func(f *frame, a arrow.Array) arrow.Array {
			return textRows(f, to.Arrow(), f.present(a), func([]byte, int) ([]byte, error) { return nil, errTextTooLong })
		}
	}
	return cast.then(appending(to, func(dst []byte, s string) []byte {
		length, padding := min(len(s), to.Precision), byte(0)
		end := length
		if to.IsText() {
			padding = ' '
			for end, length = 0, 0; end < len(s) && length < to.Precision; length++ {
				_, size := utf8.DecodeRuneInString(s[end:])
				end += size
			}
		}
		for dst = append(dst, s[:end]...); pads && length < to.Precision; length++ {
			dst = append(dst, padding)
		}
		return dst
	}))
}

func asBinary(_ *frame, a arrow.Array) arrow.Array {
	return column.OfStrings(arrow.BinaryTypes.Binary, column.StringsOf(a), validOf(a, a.Len()).bytes())
}

func appending[A Scalar](to types.Type, fn func(dst []byte, v A) []byte) conversion {
	form, values := to.Arrow(), new(view[A])
	return func(f *frame, a arrow.Array) arrow.Array {
		values.load(a)
		return textRows(f, form, f.present(a), func(dst []byte, row int) ([]byte, error) { return fn(dst, values.at(row)), nil })
	}
}

// printerOf converts any type to STRING.
func printerOf(t types.Type, zone *time.Location) conversion {
	text := types.String()
	switch t.Kind {
	case types.Null:
		return conversionOf(t, text, zone)
	case types.Char, types.VarChar:
		return unchanged
	case types.Binary, types.VarBinary:
		return appending(text, appendValidText)
	case types.Boolean:
		return appending(text, func(dst []byte, v bool) []byte { return append(dst, [...]string{"FALSE", "TRUE"}[bit(v)]...) })
	case types.Decimal:
		return appending(text, func(dst []byte, n decimal128.Num) []byte { return types.AppendDecimal(dst, n, t.Scale) })
	case types.Float:
		return appending(text, func(dst []byte, x float32) []byte { return types.AppendFloat(dst, float64(x), 32) })
	case types.Double:
		return appending(text, func(dst []byte, x float64) []byte { return types.AppendFloat(dst, x, 64) })
	case types.Date:
		return appending(text, types.AppendDate)
	case types.Time:
		return appending(text, func(dst []byte, millis int32) []byte { return types.AppendTime(dst, millis, 0) })
	case types.Timestamp, types.TimestampLTZ:
		read := wallClockOf(t, zone)
		return appending(text, func(dst []byte, ticks int64) []byte {
			seconds, nanos := read(ticks)
			return types.AppendTimestamp(dst, seconds, nanos, ' ', t.Precision)
		})
	case types.IntervalMonths:
		return appending(text, func(dst []byte, months int32) []byte {
			dst, n := appendSign(dst, int64(months))
			return fmt.Appendf(dst, "%d-%02d", n/12, n%12)
		})
	case types.IntervalMillis:
		return appending(text, func(dst []byte, millis int64) []byte {
			const day = types.SecondsPerDay * 1000
			dst, n := appendSign(dst, millis)
			return types.AppendTime(append(strconv.AppendUint(dst, n/day, 10), ' '), int32(n%day), 3)
		})
	case types.Row:
		return printFields(t, zone, "(", ", ", ")")
	case types.Array:
		return printElements(printerOf(t.Element(), zone), "[", "]")
	case types.Map, types.Multiset:
		return printElements(printFields(entryType(t), zone, "", "=", ""), "{", "}")
	}
	return fromInteger(types.Of(types.BigInt)).then(appending(text, func(dst []byte, n int64) []byte { return strconv.AppendInt(dst, n, 10) }))
}

func appendSign(dst []byte, n int64) (_ []byte, magnitude uint64) {
	if n < 0 {
		return append(dst, '-'), uint64(-n)
	}
	return append(dst, '+'), uint64(n)
}

// appendValidText puts U+FFFD for what is not UTF-8: once for a character that is cut short, as Java does.
func appendValidText(dst []byte, s string) []byte {
	if utf8.ValidString(s) {
		return append(dst, s...)
	}
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		for r == utf8.RuneError && size < len(s) && !utf8.FullRuneInString(s[:size+1]) {
			size++
		}
		dst, s = utf8.AppendRune(dst, r), s[size:]
	}
	return dst
}

func appendOrNull(dst []byte, values *view[string], i int) []byte {
	if values.isNull(i) {
		return append(dst, "NULL"...)
	}
	return append(dst, values.at(i)...)
}

func printFields(t types.Type, zone *time.Location, opening, separator, closing string) conversion {
	printers, fields := make([]conversion, len(t.Fields)), make([]view[string], len(t.Fields))
	for i, field := range t.Fields {
		printers[i] = printerOf(field.Type, zone)
	}
	return func(f *frame, a arrow.Array) arrow.Array {
		for i, field := range column.FieldsOf(a) {
			fields[i].load(printers[i](f, field))
		}
		return textRows(f, arrow.BinaryTypes.String, f.present(a), func(dst []byte, row int) ([]byte, error) {
			dst = append(dst, opening...)
			for i := range fields {
				if i > 0 {
					dst = append(dst, separator...)
				}
				dst = appendOrNull(dst, &fields[i], row)
			}
			return append(dst, closing...), nil
		})
	}
}

func printElements(printer conversion, opening, closing string) conversion {
	var elements view[string]
	return eachElement(printer, arrow.BinaryTypes.String).then(func(f *frame, a arrow.Array) arrow.Array {
		offsets, printed := column.ListOf(a)
		elements.load(printed)
		return textRows(f, arrow.BinaryTypes.String, f.present(a), func(dst []byte, row int) ([]byte, error) {
			dst = append(dst, opening...)
			for i := offsets[row]; i < offsets[row+1]; i++ {
				if i > offsets[row] {
					dst = append(dst, ", "...)
				}
				dst = appendOrNull(dst, &elements, int(i))
			}
			return append(dst, closing...), nil
		})
	})
}

// unreadable is the fault of a text that does not convert. It is spelt only if it is shown.
type unreadable struct {
	text string
	to   *types.Type
	err  error
}

func (u unreadable) Error() string {
	if errors.Is(u.err, types.ErrRange) {
		return fmt.Sprintf("%.100q is out of range for %s", u.text, u.to.Optional())
	}
	hint := ""
	if u.to.IsTimestamp() {
		hint = "; CAST reads yyyy-MM-dd HH:mm:ss, and TO_TIMESTAMP takes other patterns"
	}
	return fmt.Sprintf("%.100q is not a valid %s%s", u.text, u.to.Optional(), hint)
}

func parsing[R Scalar](to types.Type, parse func(string) (R, error)) conversion {
	return eachValue(to, func(s string) (R, error) {
		v, err := parse(s)
		if err != nil {
			err = unreadable{s, &to, err}
		}
		return v, err
	})
}

func fromText(to types.Type, zone *time.Location) conversion {
	switch to.Kind {
	case types.Boolean:
		return parsing(to, parseBoolean)
	case types.TinyInt:
		return parsing(to, parseInteger[int8])
	case types.SmallInt:
		return parsing(to, parseInteger[int16])
	case types.Int:
		return parsing(to, parseInteger[int32])
	case types.BigInt:
		return parsing(to, parseInteger[int64])
	case types.Decimal:
		return parsing(to, func(s string) (decimal128.Num, error) {
			return types.ParseDecimal(bytesIn(trimControls(s)), to.Precision, to.Scale)
		})
	case types.Float:
		return parsing(to, func(s string) (float32, error) {
			x, err := parseFloat(s, 32)
			return float32(x), err
		})
	case types.Double:
		return parsing(to, func(s string) (float64, error) { return parseFloat(s, 64) })
	case types.Date:
		return parsing(to, parseDate)
	case types.Time:
		return parsing(to, func(s string) (int32, error) { return parseTime(s, to.Precision) })
	}
	return parsing(to, timestampParser(to, zone))
}

// bytesIn views s as bytes, which must not be changed.
func bytesIn(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func trimControls(s string) string {
	for s != "" && s[0] <= ' ' {
		s = s[1:]
	}
	for s != "" && s[len(s)-1] <= ' ' {
		s = s[:len(s)-1]
	}
	return s
}

func parseBoolean(s string) (bool, error) {
	for i, word := range [...]string{"false", "true", "0", "1", "f", "t", "no", "yes", "n", "y"} {
		if len(s) == len(word) && strings.EqualFold(s, word) {
			return i%2 == 1, nil
		}
	}
	return false, types.ErrSyntax
}

// parseInteger drops a fraction.
func parseInteger[T integer](s string) (T, error) {
	whole, fraction, pointed := strings.Cut(strings.Trim(s, " "), ".")
	if pointed {
		if strings.Trim(fraction, "0123456789") != "" {
			return 0, types.ErrSyntax
		}
		if whole == "" || whole == "-" || whole == "+" {
			return 0, nil
		}
	}
	n, err := types.ParseInt(bytesIn(whole), 8*int(unsafe.Sizeof(T(0))))
	return T(n), err
}

// parseFloat reads what Java does: also 1.5f and 0x1p3, and infinity for what is too large.
func parseFloat(s string, bits int) (float64, error) {
	s = trimControls(s)
	if len(s) > 1 && strings.IndexByte("dDfF", s[len(s)-1]) >= 0 && s[len(s)-2] <= '9' {
		s = s[:len(s)-1]
	}
	x, err := types.ParseFloat(bytesIn(s), bits)
	switch {
	case err == nil, errors.Is(err, types.ErrRange):
		return x, nil
	case strings.ContainsAny(s, "pP") && !strings.Contains(s, "_"):
		return strconv.ParseFloat(s, bits)
	}
	return 0, err
}
