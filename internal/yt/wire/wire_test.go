package wire

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/types"
	"github.com/pawl-sql/pawl/internal/yt/vectors"
	"github.com/pawl-sql/pawl/internal/yt/yson"
)

func TestUpstreamRows(t *testing.T) {
	for _, c := range vectors.Load[struct {
		Hex    vectors.Hex
		Padded vectors.Hex `json:"hex_zero_padded"`
		Values []struct {
			ID    uint16
			Type  string
			Flags uint8
		}
	}](t, "wire_rows.json") {
		row, rest, err := ReadRow(nil, c.Hex)
		if err != nil || len(rest) > 0 || len(row) != len(c.Values) {
			t.Fatalf("got %v, %v", row, err)
		}
		again := AppendCount(nil, len(row))
		for i, v := range row {
			if want := c.Values[i]; v.ID != want.ID || v.Kind.String() != want.Type || v.Flags != want.Flags {
				t.Errorf("value %d is %+v, want %+v", i, v, want)
			}
			again = AppendValue(again, int(v.ID), v)
		}
		if !bytes.Equal(again, c.Padded) {
			t.Errorf("the row is written as %x", again)
		}
	}
}

func TestUpstreamDecimals(t *testing.T) {
	for _, c := range vectors.Load[struct {
		Precision, Scale int
		Text             string
		Hex              vectors.Hex
	}](t, "decimal.json") {
		if err := (Type{Name: "decimal", Precision: c.Precision, Scale: c.Scale}).Checker()(Value{Kind: String, Bytes: c.Hex}); err != nil {
			t.Errorf("%s: %v", c.Text, err)
		}
		got, err := readDecimal(c.Hex, c.Precision)
		if strings.Contains(c.Text, "n") {
			if err == nil {
				t.Errorf("%s reads as a number", c.Text)
			}
			continue
		}
		want, _ := decimal128.FromString(strings.ReplaceAll(c.Text, ".", ""), 38, 0)
		if err != nil || got != want || !bytes.Equal(putDecimal(new([maxDecimalBytes]byte), want, decimalWidth(c.Precision)), c.Hex) {
			t.Errorf("%s reads as %s, %v", c.Text, got.ToString(0), err)
		}
	}
}

func document(text string) Value { return Value{Kind: Composite, Bytes: []byte(text)} }

func field(name string, t types.Type) types.Field { return types.Field{Name: name, Type: t} }

var (
	integer, text = types.Of(types.Int), types.String()
	members       = []Member{{"n", Of("int8").Optional()}, {"s", Of("utf8").Optional()}}
	pair          = types.RowOf(field("s", text), field("n", integer))
)

// conversions are of the types that Pawl never creates. Those that say so also hold when written.
var conversions = []struct {
	stored Type
	sql    types.Type
	value  Value
	want   any
	fails  string
	writes bool
}{
	{stored: Of("uint64"), sql: types.DecimalOf(20, 0), value: Uint(math.MaxUint64), want: "18446744073709551615", writes: true},
	{stored: Of("uint64"), sql: types.Of(types.BigInt), value: Uint(1 << 63), fails: "9223372036854775808u is out of the range of BIGINT"},
	{stored: Of("uint8"), sql: types.Of(types.SmallInt), value: Uint(255), want: 255, writes: true},
	{stored: Of("int64"), sql: types.Of(types.TinyInt), value: Int(-129), fails: "out of the range of TINYINT"},
	{stored: Of("int64").Optional(), sql: integer.Required(), value: Value{Kind: Null}, fails: "NULL"},
	{stored: Of("datetime"), sql: types.Sized(types.Timestamp, 0), value: Uint(86400), want: 86400_000_000, writes: true},
	{stored: Of("timestamp64"), sql: types.Sized(types.Timestamp, 3), value: Int(-1), want: -1000},
	{stored: Of("timestamp64"), sql: types.Sized(types.Timestamp, 9), value: Int(1 << 60), fails: "out of the range"},
	{stored: Of("date32"), sql: types.Of(types.Date), value: Int(3_000_000), fails: "out of the range of DATE"},
	{stored: Of("string"), sql: text, value: Text("\xff"), fails: "declare it as BYTES"},
	{stored: Of("uuid"), sql: types.Bytes(), value: Text("0123456789abcdef"), want: "0123456789abcdef", writes: true},
	{stored: Of("yson"), sql: text, value: Value{Kind: Any, Bytes: []byte(`{"a"=1}`)}, want: `{"a"=1}`, writes: true},
	{stored: Of("yson"), sql: text, value: Int(5), want: "5"},
	{stored: Of("tz_datetime"), sql: types.Sized(types.TimestampLTZ, 0), value: Text("\x00\x00\x00\x2aEurope/Moscow"), want: 42_000_000},
	{stored: Of("tz_timestamp64"), sql: types.Sized(types.TimestampLTZ, 6), value: Text("\x7f\xff\xff\xff\xff\xff\xff\xd6\x00\x01"), want: -42},
	{stored: Of("tz_timestamp"), sql: types.Sized(types.TimestampLTZ, 6), value: Text("short"), fails: "5 bytes are no tz_timestamp"},
	{stored: Of("tz_timestamp"), sql: types.Sized(types.Timestamp, 6), fails: "the table holds tz_timestamp"},
	{stored: Of("tz_date"), sql: types.Bytes(), value: Text("\x00\x2a\x00\x01"), want: "\x00\x2a\x00\x01", writes: true},
	{stored: Of("tz_date"), sql: text, fails: "the table holds tz_date"},
	{stored: Of("double"), sql: types.Of(types.Float), fails: "declared as FLOAT, and the table holds double"},
	{stored: Type{Name: "decimal", Precision: 76, Scale: 1}, sql: types.DecimalOf(5, 1), value: Text("\x7f" + strings.Repeat("\xff", 31)), want: "-0.1", writes: true},
	{stored: Type{Name: "decimal", Precision: 5, Scale: 1}, sql: types.DecimalOf(3, 2), value: Text("\x80\x00\x00\x64"), fails: "10.0 is out of the range"},
	{stored: Type{Name: "struct", Members: members}, sql: pair, value: document(`[-128;"x";]`), want: []any{"x", -128}, writes: true},
	{stored: Type{Name: "struct", Members: members}, sql: pair, value: document(`[127]`), want: []any{nil, 127}},
	{stored: Type{Name: "struct", Members: members}, sql: types.RowOf(field("s", text)), value: document(`[#;"x";]`), want: []any{"x"}, writes: true},
	{stored: Type{Name: "struct", Members: members}, sql: pair, value: document(`[1;"x";2]`), fails: "needs 2 items"},
	{stored: Type{Name: "struct", Members: members}, sql: pair, value: document(`["x"]`), fails: `field "n"`},
	{stored: Type{Name: "variant", Members: members}, sql: pair, value: document(`[1;"x"]`), want: []any{"x", nil}, writes: true},
	{stored: Type{Name: "variant", Members: members}, sql: pair, value: document(`[2;"x"]`), fails: "index of an alternative"},
	{stored: Of("tuple", Of("utf8"), Of("uint32")), sql: pair, value: document(`["x";7u;]`), want: []any{"x", 7}, writes: true},
	{stored: Of("int32").Optional().Optional(), sql: integer, value: document(`[7;]`), want: 7, writes: true},
	{stored: Of("int32").Optional().Optional(), sql: integer, value: document(`[#]`), want: nil},
	{stored: Of("list", Of("tagged", Of("date"))), sql: types.ArrayOf(types.Of(types.Date)), value: document(`[1u;2u;]`), want: []any{1, 2}, writes: true},
	{stored: Of("list", Of("yson")), sql: types.ArrayOf(text), value: document(`[[1];#;]`), want: []any{"[1]", "#"}, writes: true},
	{stored: Of("dict", Of("utf8"), Of("int16")), sql: types.MapOf(text, integer), value: document(`[["a";1;];]`), want: []any{[]any{"a", 1}}, writes: true},
}

func decode(fields []types.Field, schema Schema, v Value) (connector.Batch, error) {
	d, err := NewDecoder(fields, schema)
	if err != nil {
		return connector.Batch{}, err
	}
	if err = d.Expect(schema.Names()); err == nil {
		err = d.Append([]Value{v})
	}
	columns, rows := d.Finish()
	return connector.Batch{Columns: columns, Rows: rows}, err
}

func encode(fields []types.Field, columns []arrow.Array, schema Schema) (Value, error) {
	e, err := NewEncoder(fields, columns, schema)
	if err != nil {
		return Value{}, err
	}
	return e.Value(0, 0)
}

func TestConversions(t *testing.T) {
	for _, c := range conversions {
		t.Run(c.stored.String()+" as "+c.sql.String(), func(t *testing.T) {
			fields, schema := []types.Field{field("c", c.sql)}, Schema{{Name: "c", Type: c.stored}}
			got, err := decode(fields, schema, c.value)
			if c.fails != "" {
				if err == nil || !strings.Contains(err.Error(), c.fails) || got.Rows > 0 {
					t.Fatalf("got %d rows and %v, want %s", got.Rows, err, c.fails)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			contract.SameRows(t, "the value", []connector.Batch{got}, contract.Rows(fields, []any{c.want}))
			if v, err := encode(fields, got.Columns, schema); c.writes && (err != nil || !bytes.Equal(v.AppendText(nil), c.value.AppendText(nil))) {
				t.Fatalf("it is written as %s, %v", v.AppendText(nil), err)
			}
		})
	}
}

func TestWritesThatTheServerWouldRefuse(t *testing.T) {
	for _, c := range []struct {
		stored Type
		sql    types.Type
		value  any
		says   string
	}{
		{Of("uint64"), types.Of(types.BigInt), -1, "-1 is out of the range of uint64"},
		{Of("uint64"), types.DecimalOf(20, 0), "18446744073709551616", "out of the range of uint64"},
		{Of("int8"), integer, nil, "NULL"},
		{Of("datetime"), types.Sized(types.Timestamp, 3), 1000, "fraction of a second"},
		{Of("timestamp"), types.Sized(types.Timestamp, 6), -1, "out of the range of timestamp"},
		{Of("json"), text, "{", "not valid JSON"},
		{Of("yson"), text, "{", "bad YSON"},
		{Of("double"), types.Of(types.Double), math.NaN(), "a key cannot be NaN"},
		{Of("string"), text, strings.Repeat("x", MaxValueBytes+1), "takes at most"},
		{Of("list", Of("int8")), types.ArrayOf(integer), []any{1, 128}, "128 is out of the range of int8"},
		{Type{Name: "variant", Members: members}, pair, []any{"x", 1}, "exactly one field"},
	} {
		fields := []types.Field{field("c", c.sql)}
		_, err := encode(fields, contract.Rows(fields, []any{c.value}).Columns, Schema{{Name: "c", Type: c.stored, Key: true}})
		if err == nil || !strings.Contains(err.Error(), c.says) || !strings.Contains(err.Error(), `column "c"`) {
			t.Errorf("%s into %s: got %v, want %s", c.sql, c.stored, err, c.says)
		}
	}
}

func TestRowsCostNoAllocation(t *testing.T) {
	const rows = 10_000
	fields := []types.Field{field("i", integer), field("s", text), field("d", types.DecimalOf(20, 2)), field("l", types.ArrayOf(pair))}
	var schema Schema
	for _, f := range fields {
		schema = append(schema, Column{Name: f.Name, Type: Stored(f.Type)})
	}
	batch := contract.Rows(fields, []any{1, "text", "1.25", []any{[]any{"x", 2}, nil}}).Take(make([]int32, rows))
	var data []byte
	var row []Value
	allocations := testing.AllocsPerRun(1, func() {
		e, _ := NewEncoder(fields, batch.Columns, schema)
		d, _ := NewDecoder(fields, schema)
		_ = d.Expect(schema.Names())
		for i := range rows {
			data, _ = e.AppendRow(data[:0], i, len(fields))
			row, _, _ = ReadRow(row, data)
			if err := d.Append(row); err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocations > rows/10 {
		t.Fatalf("%v allocations for %d rows", allocations, rows)
	}
}

func FuzzDecode(f *testing.F) {
	for i, c := range conversions {
		f.Add(uint(i), Rowset([]Value{c.value}))
	}
	f.Fuzz(func(t *testing.T, i uint, data []byte) {
		c := conversions[i%uint(len(conversions))]
		rows, err := ReadRows([][]byte{data})
		if written := Rowset(rows...); err == nil {
			if again, err := ReadRows([][]byte{written}); err != nil || !bytes.Equal(Rowset(again...), written) {
				t.Fatalf("%v comes back as %v, %v", rows, again, err)
			}
		}
		for _, row := range rows {
			_ = c.stored.Checker()(At(row, 0))
			got, err := decode([]types.Field{field("c", c.sql)}, Schema{{Name: "c", Type: c.stored}}, At(row, 0))
			if (err == nil) != (got.Rows == 1) || len(got.Columns) > 0 && got.Columns[0].Len() != got.Rows {
				t.Fatalf("%d rows, and %v", got.Rows, err)
			}
		}
	})
}

func FuzzSchema(f *testing.F) {
	for _, c := range conversions {
		f.Add(yson.Marshal(Schema{{Name: "c", Type: c.stored}}.Node()))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		node, _ := yson.Parse(data)
		schema, err := ParseSchema(node)
		if err != nil {
			return
		}
		for _, c := range schema {
			_ = c.Type.Checker()(document("[1;2]"))
		}
		if again, err := SchemaOf(schema.Message()); err != nil || !bytes.Equal(yson.Marshal(again.Node()), yson.Marshal(schema.Node())) {
			t.Fatalf("%v comes back as %v, %v", schema, again, err)
		}
	})
}
