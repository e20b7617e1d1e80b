package column_test

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"pgregory.net/rapid"

	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
)

var scalars = []types.Type{
	types.Of(types.Boolean), types.Of(types.TinyInt), types.Of(types.SmallInt), types.Of(types.Int), types.Of(types.BigInt),
	types.Of(types.Float), types.Of(types.Double), types.DecimalOf(38, 2), types.Bytes(), types.Sized(types.Timestamp, 3),
}

func drawType(t *rapid.T, depth int) types.Type {
	switch rapid.IntRange(0, 3*min(depth, 1)).Draw(t, "shape") {
	case 1:
		return types.ArrayOf(drawType(t, depth-1))
	case 2:
		return types.MapOf(drawType(t, 0), drawType(t, depth-1))
	case 3:
		return types.RowOf(types.Field{Name: "a", Type: drawType(t, depth-1)}, types.Field{Name: "b", Type: drawType(t, 0)})
	}
	return rapid.SampledFrom(scalars).Draw(t, "scalar")
}

func drawValue(t *rapid.T, b *column.Builder, of types.Type) {
	if rapid.IntRange(0, 4).Draw(t, "null") == 0 {
		b.AppendNull()
		return
	}
	switch of.Kind {
	case types.Boolean:
		b.AppendBool(rapid.Bool().Draw(t, "v"))
	case types.TinyInt:
		column.Append(b, rapid.Int8().Draw(t, "v"))
	case types.SmallInt:
		column.Append(b, rapid.Int16().Draw(t, "v"))
	case types.Int:
		column.Append(b, rapid.Int32().Draw(t, "v"))
	case types.Float:
		column.Append(b, rapid.Float32().Draw(t, "v"))
	case types.Double:
		column.Append(b, rapid.Float64().Draw(t, "v"))
	case types.Decimal:
		column.Append(b, decimal128.New(rapid.Int64Range(-9, 9).Draw(t, "high"), rapid.Uint64().Draw(t, "low")))
	case types.VarBinary:
		b.AppendBytes(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 'a', 0xff}), 0, 4).Draw(t, "v"))
	case types.Array, types.Map:
		element := of.Element()
		if of.Kind == types.Map {
			element = types.RowOf(of.Fields...)
		}
		for range rapid.IntRange(0, 3).Draw(t, "length") {
			drawValue(t, b.Child(0), element)
		}
		b.Close()
	case types.Row:
		for i, field := range of.Fields {
			drawValue(t, b.Child(i), field.Type)
		}
		b.Close()
	default:
		column.Append(b, rapid.Int64().Draw(t, "v"))
	}
}

// drawArray returns a slice of a longer array, from whose builder some values were taken back.
func drawArray(t *rapid.T) arrow.Array {
	of := drawType(t, 2)
	b, n := column.NewBuilder(of.Arrow()), rapid.IntRange(1, 12).Draw(t, "rows")
	for b.Len() < n {
		drawValue(t, b, of)
		kept := b.Len()
		drawValue(t, b, of)
		b.Truncate(kept)
	}
	return array.NewSlice(b.Finish(), int64(rapid.IntRange(0, n-1).Draw(t, "from")), int64(n))
}

func encode(a arrow.Array) column.Strings {
	return column.EncodeRows(column.Strings{}, []arrow.Array{a}, a.Len())
}

func TestEncodedRowsDecodeToThemselves(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := drawArray(t)
		rows, b := encode(a), column.NewBuilder(a.DataType())
		for i := range rows.Len() {
			if _, err := b.Decode(rows.At(i)[:len(rows.At(i))-1]); err == nil {
				t.Fatalf("row %d decoded without its last byte", i)
			}
			b.Truncate(i)
			if rest, err := b.Decode(rows.At(i)); err != nil || len(rest) > 0 {
				t.Fatalf("row %d: %v, %d bytes left", i, err, len(rest))
			}
		}
		if got := b.Finish(); !array.Equal(got, a) {
			t.Fatalf("got %v, want %v", got, a)
		}
	})
}

func TestTakeAgreesWithCopyingRowByRow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := drawArray(t)
		rows := rapid.SliceOf(rapid.Int32Range(-1, int32(a.Len()-1))).Draw(t, "picked")
		b := column.NewBuilder(a.DataType())
		for _, row := range rows {
			if row < 0 {
				b.AppendNull()
			} else {
				b.AppendFrom(a, int(row))
			}
		}
		if got, want := column.Take(a, rows), b.Finish(); !array.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

// A column that is encoded by row takes all the others with it.
func TestEncodingByColumnAgreesWithThatByRow(t *testing.T) {
	regular := []types.Type{types.Of(types.Int), types.Of(types.BigInt), types.Bytes(), types.Sized(types.Timestamp, 3)}
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 3).Draw(t, "rows")
		var columns []arrow.Array
		for _, of := range rapid.SliceOfN(rapid.SampledFrom(regular), 0, 4).Draw(t, "types") {
			b := column.NewBuilder(of.Arrow())
			for range n + 1 {
				drawValue(t, b, of)
			}
			columns = append(columns, array.NewSlice(b.Finish(), 1, int64(n+1)))
		}
		used := column.Strings{Offsets: []int32{7, 7, 7, 7}, Data: bytes.Repeat([]byte{7}, 200)}
		got := column.EncodeRows(used, columns, n)
		want := column.EncodeRows(column.Strings{}, append(columns, array.NewNull(n)), n)
		for row := range n {
			if got.Len() != n || got.Text(row)+"\x00" != want.Text(row) {
				t.Fatalf("row %d of %v is %q, want %q less its last byte", row, columns, got.At(row), want.At(row))
			}
		}
	})
}

func TestTakeSharesValuesThatLieTogether(t *testing.T) {
	s := column.Strings{Offsets: []int32{0, 1, 4, 4, 8}, Data: []byte("abcdefgh")}
	for _, rows := range [][]int32{{1, 3}, {1, -1, 2, 3}, {3, 1}, {1, 1, 3}, {0, 3}, {-1, 1, 3}} {
		got := s.Take(rows)
		for i, row := range rows {
			if row >= 0 && got.Text(i) != s.Text(int(row)) || row < 0 && got.Text(i) != "" {
				t.Errorf("value %d of rows %v is %q", i, rows, got.At(i))
			}
		}
	}
	if got := s.Take([]int32{1, 3}); &got.Data[0] != &s.Data[1] {
		t.Error("the values were copied")
	}
}

func TestFieldsOfNullRowsAreNull(t *testing.T) {
	var check func(t *rapid.T, a arrow.Array)
	check = func(t *rapid.T, a arrow.Array) {
		if a.DataType().ID() != arrow.STRUCT {
			return
		}
		for _, field := range column.FieldsOf(a) {
			for row := range a.Len() {
				if a.IsNull(row) && !field.IsNull(row) {
					t.Fatalf("row %d of %v", row, a)
				}
			}
			check(t, field)
		}
	}
	rapid.Check(t, func(t *rapid.T) { check(t, drawArray(t)) })
}

func TestEncodingKeepsOrder(t *testing.T) {
	ordered := func(a arrow.Array) {
		t.Helper()
		rows := encode(column.Take(a, []int32{-1, 0, 1, 2, 3, 4}))
		for i := 1; i < rows.Len(); i++ {
			if bytes.Compare(rows.At(i-1), rows.At(i)) >= 0 {
				t.Errorf("%v: value %d does not sort after the one before it", a, i-1)
			}
		}
	}
	ordered(column.Of(arrow.PrimitiveTypes.Int16, []int16{math.MinInt16, -1, 0, 255, 256}, nil))
	ordered(column.Of(arrow.PrimitiveTypes.Float64, []float64{math.Inf(-1), -1.5, 0, math.Inf(1), math.NaN()}, nil))
	ordered(column.Of(arrow.PrimitiveTypes.Float32, []float32{-2, -1, 0, 1e-40, 3}, nil))
	ordered(column.Of(types.DecimalOf(38, 0).Arrow(), []decimal128.Num{
		decimal128.New(-2, 0), decimal128.FromI64(-1), {}, decimal128.New(0, math.MaxUint64), decimal128.New(1, 0),
	}, nil))
	texts := column.NewBuilder(arrow.BinaryTypes.Binary)
	for _, text := range slices.SortedFunc(slices.Values([]string{"a\x00", "", "a", "a\x00\x00", "a\x01"}), cmp.Compare) {
		texts.AppendString(text)
	}
	ordered(texts.Finish())
}

// The encoding is stored, so these bytes must never change.
func TestEncodingIsStable(t *testing.T) {
	list := column.NewBuilder(types.ArrayOf(types.String()).Arrow())
	list.Child(0).AppendString("a\x00")
	list.Child(0).AppendNull()
	list.Close()
	got := column.EncodeRows(column.Strings{}, []arrow.Array{column.Of(arrow.PrimitiveTypes.Int32, []int32{-2}, nil), list.Finish()}, 1).At(0)
	if want := "\x01\x7f\xff\xff\xfe" + "\x01" + "\x01\x01a\x00\xff\x00\x01" + "\x01\x00" + "\x00"; string(got) != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}
