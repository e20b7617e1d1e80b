// Package types defines Flink's SQL types, their values and their Arrow forms.
package types

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Kind is a type without its parameters. The numbers are never stored; Type.String is.
type Kind uint8

// The kinds. Null is the type of a bare NULL before its context gives it one.
const (
	Null Kind = iota
	Boolean
	TinyInt
	SmallInt
	Int
	BigInt
	Decimal
	Float
	Double
	Char
	VarChar
	Binary
	VarBinary
	Date
	Time
	Timestamp
	TimestampLTZ
	IntervalMonths
	IntervalMillis
	Array
	Map
	Multiset
	Row
)

const (
	// MaxLength is the length of STRING and BYTES.
	MaxLength = math.MaxInt32
	// MaxPrecision is the most digits a DECIMAL holds.
	MaxPrecision = 38
)

// Type is an SQL type. Treat it as a value: Fields is shared and never changed.
type Type struct {
	Kind    Kind
	NotNull bool
	// Precision is the digits of a DECIMAL, the fractional digits of a TIME or TIMESTAMP,
	// or the length of a string.
	Precision int
	Scale     int
	// Fields holds a ROW's fields, an ARRAY's element, a MAP's key and value, or a MULTISET's
	// element and count.
	Fields []Field
}

// Field is a named part of a row.
type Field struct {
	Name string
	Type Type
}

// Of returns the nullable type of a kind that has no parameters.
func Of(kind Kind) Type { return Type{Kind: kind} }

// String returns STRING.
func String() Type { return Type{Kind: VarChar, Precision: MaxLength} }

// Bytes returns BYTES.
func Bytes() Type { return Type{Kind: VarBinary, Precision: MaxLength} }

// Sized returns a string, time or timestamp type of the given length or precision.
func Sized(kind Kind, precision int) Type { return Type{Kind: kind, Precision: precision} }

// DecimalOf returns DECIMAL(precision, scale).
func DecimalOf(precision, scale int) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// ArrayOf returns ARRAY<element>.
func ArrayOf(element Type) Type { return Type{Kind: Array, Fields: []Field{{"element", element}}} }

// MapOf returns MAP<key, value>.
func MapOf(key, value Type) Type {
	return Type{Kind: Map, Fields: []Field{{"key", key}, {"value", value}}}
}

// MultisetOf returns MULTISET<element>, which is held as a map from element to count.
func MultisetOf(element Type) Type {
	t := MapOf(element, Of(Int).Required())
	t.Kind = Multiset
	return t
}

// RowOf returns ROW<fields>.
func RowOf(fields ...Field) Type { return Type{Kind: Row, Fields: fields} }

// Required returns t NOT NULL.
func (t Type) Required() Type { t.NotNull = true; return t }

// Optional returns t without NOT NULL.
func (t Type) Optional() Type { t.NotNull = false; return t }

// Element returns the element of an ARRAY or MULTISET, or the key of a MAP.
func (t Type) Element() Type { return t.Fields[0].Type }

// Value returns the value of a MAP, or the count of a MULTISET.
func (t Type) Value() Type { return t.Fields[1].Type }

// IsInteger reports whether t is TINYINT, SMALLINT, INT or BIGINT.
func (t Type) IsInteger() bool { return TinyInt <= t.Kind && t.Kind <= BigInt }

// IsFloating reports whether t is FLOAT or DOUBLE.
func (t Type) IsFloating() bool { return t.Kind == Float || t.Kind == Double }

// IsNumeric reports whether t is an integer, a decimal or floating.
func (t Type) IsNumeric() bool { return TinyInt <= t.Kind && t.Kind <= Double }

// IsText reports whether t is CHAR or VARCHAR.
func (t Type) IsText() bool { return t.Kind == Char || t.Kind == VarChar }

// IsBinary reports whether t is BINARY or VARBINARY.
func (t Type) IsBinary() bool { return t.Kind == Binary || t.Kind == VarBinary }

// IsTimestamp reports whether t is TIMESTAMP or TIMESTAMP_LTZ.
func (t Type) IsTimestamp() bool { return t.Kind == Timestamp || t.Kind == TimestampLTZ }

// IsInterval reports whether t is an interval of either kind.
func (t Type) IsInterval() bool { return t.Kind == IntervalMonths || t.Kind == IntervalMillis }

// IsNested reports whether t holds other types.
func (t Type) IsNested() bool { return t.Kind >= Array }

// Equal reports whether the types are the same in every respect.
func (t Type) Equal(u Type) bool {
	return t.Kind == u.Kind && t.NotNull == u.NotNull && t.Precision == u.Precision && t.Scale == u.Scale &&
		slices.EqualFunc(t.Fields, u.Fields, func(a, b Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

var kindNames = [...]string{
	Null: "NULL", Boolean: "BOOLEAN", TinyInt: "TINYINT", SmallInt: "SMALLINT", Int: "INT", BigInt: "BIGINT",
	Decimal: "DECIMAL", Float: "FLOAT", Double: "DOUBLE", Char: "CHAR", VarChar: "VARCHAR", Binary: "BINARY",
	VarBinary: "VARBINARY", Date: "DATE", Time: "TIME", Timestamp: "TIMESTAMP", TimestampLTZ: "TIMESTAMP_LTZ",
	IntervalMonths: "INTERVAL YEAR TO MONTH", IntervalMillis: "INTERVAL DAY TO SECOND",
	Array: "ARRAY", Map: "MAP", Multiset: "MULTISET", Row: "ROW",
}

func (k Kind) String() string { return kindNames[k] }

// String spells the type as DDL does.
func (t Type) String() string {
	if t.NotNull {
		return t.Optional().String() + " NOT NULL"
	}
	switch {
	case t.Kind == VarChar && t.Precision == MaxLength:
		return "STRING"
	case t.Kind == VarBinary && t.Precision == MaxLength:
		return "BYTES"
	case t.IsText(), t.IsBinary(), t.IsTimestamp(), t.Kind == Time:
		return fmt.Sprintf("%s(%d)", t.Kind, t.Precision)
	case t.Kind == Decimal:
		return fmt.Sprintf("DECIMAL(%d, %d)", t.Precision, t.Scale)
	case t.Kind == Array, t.Kind == Multiset:
		return fmt.Sprintf("%s<%s>", t.Kind, t.Element())
	case t.Kind == Map:
		return fmt.Sprintf("MAP<%s, %s>", t.Element(), t.Value())
	case t.Kind == Row:
		parts := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			parts[i] = "`" + strings.ReplaceAll(f.Name, "`", "``") + "` " + f.Type.String()
		}
		return "ROW<" + strings.Join(parts, ", ") + ">"
	}
	return t.Kind.String()
}

// Names returns the name of each field.
func Names(fields []Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}
