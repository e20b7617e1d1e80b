package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/uuid"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/types"
)

// scalarReader returns nil if n cannot be read as t.
func scalarReader(n *node, t connector.Type) reader {
	switch {
	case n.Type == "boolean" && t.Kind == types.Boolean:
		return func(in *input, b *column.Builder) error {
			value := in.fixed(1)
			if in.fault != nil || value[0] > 1 {
				return errMalformed
			}
			b.AppendBool(value[0] == 1)
			return nil
		}
	case n.Type == "int" || n.Type == "long":
		return integerReader(n, t)
	case n.Type == "float" && t.IsFloating():
		return func(in *input, b *column.Builder) error {
			if bits := in.fixed(4); in.fault == nil {
				appendFloat(b, t, float64(math.Float32frombits(binary.LittleEndian.Uint32(bits))))
			}
			return in.fault
		}
	case n.Type == "double" && t.Kind == types.Double:
		return func(in *input, b *column.Builder) error {
			if bits := in.fixed(8); in.fault == nil {
				column.Append(b, int64(binary.LittleEndian.Uint64(bits)))
			}
			return in.fault
		}
	case n.Type == "enum" && t.IsText():
		return func(in *input, b *column.Builder) error {
			if i, ok := in.choice(len(n.Symbols)); ok {
				b.AppendString(n.Symbols[i])
			}
			return in.fault
		}
	case n.Type == "string" || n.Type == "bytes" || n.Type == "fixed":
		return stringReader(n, t)
	}
	return nil
}

func appendFloat(b *column.Builder, t connector.Type, f float64) {
	if t.Kind == types.Float {
		column.Append(b, float32(f))
	} else {
		column.Append(b, f)
	}
}

func tooWide(value any, t connector.Type) error {
	return fmt.Errorf("%v does not fit in %s; declare a wider type", value, t.Optional())
}

func narrowReader[T int8 | int16 | int32 | int64](t connector.Type) reader {
	return func(in *input, b *column.Builder) error {
		n := in.long()
		if int64(T(n)) != n {
			return tooWide(n, t)
		}
		column.Append(b, T(n))
		return nil
	}
}

func integerReader(n *node, t connector.Type) reader {
	units := unitsPerSecond(n)
	plain := n.LogicalType == ""
	if plain {
		units = 1e3 // as Flink reads a bare number
	}
	switch {
	case t.Kind == types.TinyInt:
		return narrowReader[int8](t)
	case t.Kind == types.SmallInt:
		return narrowReader[int16](t)
	case t.Kind == types.Int:
		return narrowReader[int32](t)
	case t.Kind == types.BigInt:
		return narrowReader[int64](t)
	case t.Kind == types.Float: // by way of a DOUBLE it would be rounded twice
		return func(in *input, b *column.Builder) error { column.Append(b, float32(in.long())); return nil }
	case t.Kind == types.Double:
		return func(in *input, b *column.Builder) error { column.Append(b, float64(in.long())); return nil }
	case t.Kind == types.Decimal && plain:
		return func(in *input, b *column.Builder) error { return appendDecimal(b, t, decimal128.FromI64(in.long()), 0) }
	case t.Kind == types.Date && (plain || n.LogicalType == "date"):
		first, last := int64(types.DaysOf(0, 1, 1)), int64(types.DaysOf(9999, 12, 31))
		return func(in *input, b *column.Builder) error {
			days := in.long()
			if days < first || days > last {
				return fmt.Errorf("day %d is outside the years 0 to 9999", days)
			}
			column.Append(b, int32(days))
			return nil
		}
	case t.Kind == types.Time && units > 0 && (plain || strings.HasPrefix(n.LogicalType, "time-")):
		return func(in *input, b *column.Builder) error {
			at := in.long()
			if at < 0 || at >= types.SecondsPerDay*units {
				return fmt.Errorf("%d is no time of day", at)
			}
			column.Append(b, int32(at/(units/1e3)))
			return nil
		}
	case t.IsTimestamp() && units > 0 && (plain || strings.Contains(n.LogicalType, "timestamp-")):
		return func(in *input, b *column.Builder) error {
			at := in.long()
			seconds, rest := at/units, at%units
			if rest < 0 {
				seconds, rest = seconds-1, rest+units
			}
			ticks, err := t.JoinTicks(seconds, rest*(1e9/units))
			if err != nil {
				return fmt.Errorf("%d is outside the years that %s holds", at, t.Optional())
			}
			column.Append(b, ticks)
			return nil
		}
	}
	return nil
}

func stringReader(n *node, t connector.Type) reader {
	next := (*input).bytes
	if n.Type == "fixed" {
		next = func(in *input) []byte { return in.fixed(int64(n.Size)) }
	}
	switch {
	case t.IsBinary():
		return func(in *input, b *column.Builder) error { b.AppendBytes(next(in)); return nil }
	case t.IsText() && isBinaryUUID(n):
		return func(in *input, b *column.Builder) error {
			if id := next(in); in.fault == nil {
				b.AppendString(uuid.UUID(id).String())
			}
			return in.fault
		}
	case t.IsText() && (n.LogicalType == "" || n.LogicalType == "uuid"):
		return func(in *input, b *column.Builder) error {
			text := next(in)
			if !utf8.Valid(text) {
				return format.ErrNotUTF8
			}
			b.AppendBytes(text)
			return nil
		}
	case t.Kind == types.Decimal && n.LogicalType == "decimal":
		return func(in *input, b *column.Builder) error { return appendDigits(b, t, next(in), int64(n.Scale)) }
	case t.Kind == types.Decimal && n.LogicalType == "big-decimal":
		return func(in *input, b *column.Builder) error {
			value := input{data: next(in)}
			digits, scale := value.bytes(), value.long()
			if value.fault != nil || len(value.data) > 0 {
				return errMalformed
			}
			return appendDigits(b, t, digits, scale)
		}
	}
	return nil
}

func appendDigits(b *column.Builder, t connector.Type, digits []byte, scale int64) error {
	const mostScale = 1000
	if len(digits) == 0 {
		return errMalformed
	}
	if scale < -mostScale || scale > mostScale {
		return fmt.Errorf("its scale is %d, and the limit is %d", scale, mostScale)
	}
	unscaled, ok := twosComplement(digits)
	if !ok {
		return tooWide("a number of over 38 digits", t)
	}
	return appendDecimal(b, t, unscaled, int(scale))
}

func twosComplement(digits []byte) (decimal128.Num, bool) {
	high := int64(int8(digits[0])) >> 7
	low := uint64(high)
	for _, digit := range digits {
		if high<<8>>8 != high {
			return decimal128.Num{}, false
		}
		high, low = high<<8|int64(low>>56), low<<8|uint64(digit)
	}
	return decimal128.New(high, low), high != math.MinInt64
}

func appendDecimal(b *column.Builder, t connector.Type, unscaled decimal128.Num, scale int) error {
	n, ok := types.Rescale(unscaled, t.Scale-scale, t.Precision, types.HalfUp)
	switch {
	case ok:
		column.Append(b, n)
		return nil
	case scale < 0 || scale > types.MaxPrecision:
		return tooWide(fmt.Sprintf("%sE%d", unscaled.ToString(0), -scale), t)
	}
	return tooWide(unscaled.ToString(int32(scale)), t)
}
