package print

import (
	"bytes"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/types"
)

// speller appends a row's value. Flink prints the Java object that stands for a value, which for
// times, bytes and rows is not what CAST to STRING gives.
type speller = format.PrintText

func spellerOf(t types.Type, a arrow.Array) speller {
	spell, nulls := valueSpeller(t, a), column.NullsOf(a)
	return func(dst []byte, row int) []byte {
		if nulls.At(row) {
			return append(dst, "null"...)
		}
		return spell(dst, row)
	}
}

func fixed[T column.Fixed](a arrow.Array, spell func([]byte, T) []byte) speller {
	values := column.Values[T](a)
	return func(dst []byte, row int) []byte { return spell(dst, values[row]) }
}

func appendInt[T int8 | int32 | int64](dst []byte, n T) []byte {
	return strconv.AppendInt(dst, int64(n), 10)
}

func valueSpeller(t types.Type, a arrow.Array) speller {
	switch t.Kind {
	case types.Binary, types.VarBinary:
		values := column.StringsOf(a)
		return listSpeller("[]", values.Offsets, func(dst []byte, i int) []byte { return appendInt(dst, int8(values.Data[i])) })
	case types.Time:
		return fixed(a, func(dst []byte, millis int32) []byte { return trimClock(types.AppendTime(dst, millis, 3), 3, true) })
	case types.Timestamp, types.TimestampLTZ:
		return fixed(a, func(dst []byte, ticks int64) []byte { return appendTimestamp(dst, t, ticks) })
	case types.IntervalMonths:
		return fixed(a, appendPeriod)
	case types.IntervalMillis:
		return fixed(a, appendDuration)
	case types.Array:
		offsets, elements := column.ListOf(a)
		return listSpeller("[]", offsets, spellerOf(t.Element(), elements))
	case types.Map, types.Multiset:
		offsets, entries := column.ListOf(a)
		parts := column.FieldsOf(entries)
		key, value := spellerOf(t.Element(), parts[0]), spellerOf(t.Value(), parts[1])
		return listSpeller("{}", offsets, func(dst []byte, i int) []byte { return value(append(key(dst, i), '='), i) })
	case types.Row:
		fields := fieldsSpeller(t.Fields, column.FieldsOf(a))
		return func(dst []byte, row int) []byte { return fields(append(dst, "+I"...), row) }
	}
	return format.Style{PlainDecimals: true}.Printer(t, a)
}

func listSpeller(brackets string, offsets []int32, element speller) speller {
	return func(dst []byte, row int) []byte {
		dst = append(dst, brackets[0])
		for i := offsets[row]; i < offsets[row+1]; i++ {
			if i > offsets[row] {
				dst = append(dst, ", "...)
			}
			dst = element(dst, int(i))
		}
		return append(dst, brackets[1])
	}
}

func fieldsSpeller(fields []types.Field, columns []arrow.Array) speller {
	spellers := make([]speller, len(fields))
	for i, f := range fields {
		spellers[i] = spellerOf(f.Type, columns[i])
	}
	return func(dst []byte, row int) []byte {
		dst = append(dst, '[')
		for i, spell := range spellers {
			if i > 0 {
				dst = append(dst, ", "...)
			}
			dst = spell(dst, row)
		}
		return append(dst, ']')
	}
}

func appendTimestamp(dst []byte, t types.Type, ticks int64) []byte {
	seconds, nanos := t.SplitTicks(ticks)
	dst = trimClock(types.AppendTimestamp(dst, seconds, nanos, 'T', 9), 9, t.Kind == types.Timestamp)
	if t.Kind == types.TimestampLTZ {
		dst = append(dst, 'Z')
	}
	return dst
}

// trimClock takes the zeros off a fraction of so many digits, three at a time, and then perhaps
// seconds that are zero.
func trimClock(text []byte, digits int, dropSeconds bool) []byte {
	for ; digits > 0; digits -= 3 {
		if !bytes.HasSuffix(text, []byte("000")) {
			return text
		}
		text = text[:len(text)-3]
	}
	text = text[:len(text)-len(".")]
	if dropSeconds {
		return bytes.TrimSuffix(text, []byte(":00"))
	}
	return text
}

func appendPeriod(dst []byte, months int32) []byte {
	if months == 0 {
		return append(dst, "P0D"...)
	}
	return append(appendInt(append(dst, 'P'), months), 'M')
}

func appendDuration(dst []byte, millis int64) []byte {
	dst = append(dst, "PT"...)
	if hours := millis / 3_600_000; hours != 0 {
		dst = append(appendInt(dst, hours), 'H')
	}
	if minutes := millis / 60_000 % 60; minutes != 0 {
		dst = append(appendInt(dst, minutes), 'M')
	}
	if rest := millis % 60_000; rest != 0 || millis == 0 {
		dst = append(strconv.AppendFloat(dst, float64(rest)/1000, 'f', -1, 64), 'S')
	}
	return dst
}
