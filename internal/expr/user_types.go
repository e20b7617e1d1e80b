package expr

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
)

// goType carries values between a Go type and its SQL type.
type goType struct {
	sql       types.Type
	holdsNull bool
	// values reads only rows that are not NULL. What it reads shares no memory with the column.
	values func(arrow.Array) goReader
	write  func(out *column.Builder, v reflect.Value) error
}

type goReader func(into reflect.Value, row int) error

func (t goType) reader(a arrow.Array) goReader {
	nulls, read := column.NullsOf(a), t.values(a)
	return func(into reflect.Value, row int) error {
		if !nulls.At(row) {
			return read(into, row)
		}
		if !t.holdsNull {
			return fmt.Errorf("it holds a NULL, which a Go %s cannot; declare a pointer", into.Type())
		}
		into.SetZero()
		return nil
	}
}

// goTypeOf maps t. outer lists the types that it lies in.
func goTypeOf(t reflect.Type, outer []reflect.Type) (goType, error) {
	if slices.Contains(outer, t) {
		return goType{}, fmt.Errorf("the Go type %s contains itself, which no SQL type can", t)
	}
	switch t {
	case reflect.TypeFor[time.Time]():
		return goTime(), nil
	case reflect.TypeFor[*big.Rat]():
		return goDecimal(), nil
	}
	switch t.Kind() {
	case reflect.Bool:
		return goBool(), nil
	case reflect.Int8:
		return goNumber[int8](types.TinyInt, reflect.Value.Int, reflect.Value.SetInt), nil
	case reflect.Int16:
		return goNumber[int16](types.SmallInt, reflect.Value.Int, reflect.Value.SetInt), nil
	case reflect.Int32:
		return goNumber[int32](types.Int, reflect.Value.Int, reflect.Value.SetInt), nil
	case reflect.Int64, reflect.Int:
		return goNumber[int64](types.BigInt, reflect.Value.Int, reflect.Value.SetInt), nil
	case reflect.Float32:
		return goNumber[float32](types.Float, reflect.Value.Float, reflect.Value.SetFloat), nil
	case reflect.Float64:
		return goNumber[float64](types.Double, reflect.Value.Float, reflect.Value.SetFloat), nil
	case reflect.String:
		return goString(), nil
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return goBytes(), nil
		}
		element, err := goTypeOf(t.Elem(), append(outer, t))
		return goSlice(element), err
	case reflect.Pointer:
		target, err := goTypeOf(t.Elem(), append(outer, t))
		return goPointer(target), err
	case reflect.Struct:
		return goStruct(t, append(outer, t))
	}
	return goType{}, fmt.Errorf("the Go type %s has no SQL type; use bool, int8 to int64, float32, float64, string, []byte, "+
		"*big.Rat, time.Time, or pointers, slices and structs of those", t)
}

func goNumber[T number, W int64 | float64](kind types.Kind, get func(reflect.Value) W, set func(reflect.Value, W)) goType {
	return goType{
		sql: types.Of(kind),
		values: func(a arrow.Array) goReader {
			values := column.Values[T](a)
			return func(into reflect.Value, row int) error { set(into, W(values[row])); return nil }
		},
		write: func(out *column.Builder, v reflect.Value) error { column.Append(out, T(get(v))); return nil },
	}
}

func goBool() goType {
	return goType{
		sql: types.Of(types.Boolean),
		values: func(a arrow.Array) goReader {
			return func(into reflect.Value, row int) error { into.SetBool(a.(*array.Boolean).Value(row)); return nil }
		},
		write: func(out *column.Builder, v reflect.Value) error { out.AppendBool(v.Bool()); return nil },
	}
}

func goString() goType {
	return goType{
		sql: types.String(),
		values: func(a arrow.Array) goReader {
			values := column.StringsOf(a)
			return func(into reflect.Value, row int) error { into.SetString(string(values.At(row))); return nil }
		},
		write: func(out *column.Builder, v reflect.Value) error {
			if !utf8.ValidString(v.String()) {
				return errors.New("it returned a string that is not UTF-8; return []byte for binary data")
			}
			out.AppendString(v.String())
			return nil
		},
	}
}

func goBytes() goType {
	return goType{
		sql: types.Bytes(),
		values: func(a arrow.Array) goReader {
			values := column.StringsOf(a)
			return func(into reflect.Value, row int) error { into.SetBytes(bytes.Clone(values.At(row))); return nil }
		},
		write: func(out *column.Builder, v reflect.Value) error { out.AppendBytes(v.Bytes()); return nil },
	}
}

func goTime() goType {
	t := types.Sized(types.TimestampLTZ, 6)
	return goType{
		sql: t,
		values: func(a arrow.Array) goReader {
			ticks := column.Values[int64](a)
			return func(into reflect.Value, row int) error {
				into.Set(reflect.ValueOf(time.Unix(t.SplitTicks(ticks[row])).UTC()))
				return nil
			}
		},
		write: func(out *column.Builder, v reflect.Value) error {
			at := v.Interface().(time.Time)
			ticks, err := t.JoinTicks(at.Unix(), int64(at.Nanosecond()))
			column.Append(out, ticks)
			return err
		},
	}
}

func goDecimal() goType {
	t, unit := types.DecimalOf(types.MaxPrecision, 18), big.NewInt(1e18)
	return goType{
		sql: t, holdsNull: true,
		values: func(a arrow.Array) goReader {
			values := column.Values[decimal128.Num](a)
			return func(into reflect.Value, row int) error {
				into.Set(reflect.ValueOf(new(big.Rat).SetFrac(values[row].BigInt(), unit)))
				return nil
			}
		},
		write: func(out *column.Builder, v reflect.Value) error {
			if v.IsNil() {
				out.AppendNull()
				return nil
			}
			// FloatString rounds halves away from zero, as SQL does.
			text := v.Interface().(*big.Rat).FloatString(t.Scale)
			digits, _ := new(big.Int).SetString(strings.Replace(text, ".", "", 1), 10)
			if digits.BitLen() > 127 || !decimal128.FromBigInt(digits).FitsInPrecision(types.MaxPrecision) {
				return fmt.Errorf("its result does not fit %s", t)
			}
			column.Append(out, decimal128.FromBigInt(digits))
			return nil
		},
	}
}

func goPointer(target goType) goType {
	return goType{
		sql: target.sql, holdsNull: true,
		values: func(a arrow.Array) goReader {
			read := target.values(a)
			return func(into reflect.Value, row int) error {
				into.Set(reflect.New(into.Type().Elem()))
				return read(into.Elem(), row)
			}
		},
		write: func(out *column.Builder, v reflect.Value) error {
			if v.IsNil() {
				out.AppendNull()
				return nil
			}
			return target.write(out, v.Elem())
		},
	}
}

func goSlice(element goType) goType {
	return goType{
		sql: types.ArrayOf(element.sql),
		values: func(a arrow.Array) goReader {
			offsets, elements := column.ListOf(a)
			read := element.reader(elements)
			return func(into reflect.Value, row int) error {
				first, n := int(offsets[row]), int(offsets[row+1]-offsets[row])
				into.Set(reflect.MakeSlice(into.Type(), n, n))
				for i := range n {
					if err := read(into.Index(i), first+i); err != nil {
						return err
					}
				}
				return nil
			}
		},
		write: func(out *column.Builder, v reflect.Value) error {
			defer out.Close()
			for i := range v.Len() {
				if err := element.write(out.Child(0), v.Index(i)); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func goStruct(t reflect.Type, outer []reflect.Type) (goType, error) {
	if t.NumField() == 0 {
		return goType{}, fmt.Errorf("the Go type %s has no fields, and a ROW needs one", t)
	}
	var parts []goType
	var fields []types.Field
	for field := range t.Fields() {
		if !field.IsExported() {
			return goType{}, fmt.Errorf("the Go type %s has the unexported field %s, so it cannot be a ROW", t, field.Name)
		}
		part, err := goTypeOf(field.Type, outer)
		if err != nil {
			return goType{}, err
		}
		parts, fields = append(parts, part), append(fields, types.Field{Name: field.Name, Type: part.sql})
	}
	return goType{
		sql: types.RowOf(fields...),
		values: func(a arrow.Array) goReader {
			readers := make([]goReader, len(parts))
			for i, field := range column.FieldsOf(a) {
				readers[i] = parts[i].reader(field)
			}
			return func(into reflect.Value, row int) error {
				for i, read := range readers {
					if err := read(into.Field(i), row); err != nil {
						return err
					}
				}
				return nil
			}
		},
		write: func(out *column.Builder, v reflect.Value) error {
			for i, part := range parts {
				if err := part.write(out.Child(i), v.Field(i)); err != nil {
					return err
				}
			}
			out.Close()
			return nil
		},
	}, nil
}
