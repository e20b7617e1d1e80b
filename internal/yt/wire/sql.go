package wire

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/internal/types"
)

var storedNames = [...]string{
	types.Null: "null", types.Boolean: "bool", types.TinyInt: "int8", types.SmallInt: "int16", types.Int: "int32",
	types.BigInt: "int64", types.Decimal: "decimal", types.Float: "float", types.Double: "double",
	types.Char: "utf8", types.VarChar: "utf8", types.Binary: "string", types.VarBinary: "string",
	types.Date: "date32", types.Time: "int32", types.Timestamp: "timestamp64", types.TimestampLTZ: "timestamp64",
	types.IntervalMonths: "int32", types.IntervalMillis: "interval64",
	types.Array: "list", types.Map: "dict", types.Multiset: "dict", types.Row: "struct",
}

// Stored returns the type of a new column that holds every value of an SQL type.
func Stored(sql types.Type) Type {
	t := Type{Name: storedNames[sql.Kind]}
	switch {
	case sql.Kind == types.Decimal:
		t.Precision, t.Scale = sql.Precision, sql.Scale
	case inNanoseconds(sql):
		t.Name = "int64"
	}
	for _, field := range sql.Fields {
		if sql.Kind != types.Row {
			field.Name = ""
		}
		t.Members = append(t.Members, Member{field.Name, Stored(field.Type)})
	}
	if sql.NotNull || sql.Kind == types.Null {
		return t
	}
	return t.Optional()
}

func inNanoseconds(sql types.Type) bool { return sql.IsTimestamp() && sql.TicksPerSecond() == 1e9 }

func mismatch(sql types.Type, t Type) error {
	return fmt.Errorf("it is declared as %s, and the table holds %s", sql.Optional(), t)
}

func (t Type) isInteger() bool {
	return strings.HasPrefix(strings.TrimPrefix(t.Name, "u"), "int") && !strings.HasPrefix(t.Name, "interval")
}

// scaling converts between a stored integer and an SQL value that is held as one.
type scaling struct {
	// A stored n is n*up/down in SQL, cut to a multiple of step.
	up, down, step int64
	// The range and the bytes of the SQL value.
	least, most int64
	width       int
}

// The days of SQL's years 0000 to 9999, counted from 1970.
const firstDay, lastDay = -719528, 2932896

func scalingOf(sql types.Type, t Type) (s scaling, ok bool) {
	s = scaling{up: 1, down: 1, step: 1, least: math.MinInt64, most: math.MaxInt64, width: 8}
	base := strings.TrimRight(t.Name, "2346")
	switch {
	case sql.IsInteger():
		s.width = 1 << (sql.Kind - types.TinyInt)
		s.least >>= 64 - 8*s.width
		s.most = ^s.least
		return s, t.isInteger()
	case sql.Kind == types.IntervalMonths:
		s.least, s.most, s.width = math.MinInt32, math.MaxInt32, 4
		return s, t.isInteger()
	case sql.Kind == types.Time:
		s.least, s.most, s.width = 0, daySeconds*1000-1, 4
		return s, t.isInteger()
	case sql.Kind == types.Date:
		s.least, s.most, s.width = firstDay, lastDay, 4
		return s, base == "date"
	case sql.Kind == types.IntervalMillis:
		s.down = 1000
		return s, base == "interval"
	case !sql.IsTimestamp():
		return s, false
	}
	s.step = sql.TicksPerSecond() / int64(math.Pow10(sql.Precision))
	if !inNanoseconds(sql) {
		s.least, s.most = firstDay*dayMicros, (lastDay+1)*dayMicros-1
	}
	switch base {
	case "datetime":
		s.up = sql.TicksPerSecond()
	case "timestamp":
		s.up = sql.TicksPerSecond() / 1e6
	default:
		return s, t.Name == "int64" && inNanoseconds(sql)
	}
	return s, true
}

func multiply(n, factor int64) (int64, bool) {
	return n * factor, factor == 1 || math.MinInt64/factor <= n && n <= math.MaxInt64/factor
}

// matchFields returns the member of a struct, tuple or variant that each field of a ROW stands for.
func matchFields(sql types.Type, t Type) ([]int, error) {
	members := make([]int, len(sql.Fields))
	for i, field := range sql.Fields {
		members[i] = i
		if t.named() {
			members[i] = slices.IndexFunc(t.Members, func(m Member) bool { return m.Name == field.Name })
		} else if len(sql.Fields) != len(t.Members) {
			return nil, mismatch(sql, t)
		}
		if members[i] < 0 {
			return nil, fmt.Errorf("%s has no field %q", t, field.Name)
		}
	}
	return members, nil
}

func (t Type) holdsRow() bool {
	return t.Name == "struct" || t.Name == "tuple" || t.Name == "variant" && len(t.Members) > 0
}
