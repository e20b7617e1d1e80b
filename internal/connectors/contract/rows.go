// Package contract is the test suite that every connector runs. It knows only the interfaces of
// package connector, and a harness that makes tables and reads them back.
package contract

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
)

// patience turns a call that hangs into a failure. No test depends on how long a call takes.
const patience = 2 * time.Minute

func testContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t testing.TB, step string, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%s: %v", step, err)
	}
}

// Rows makes a batch from Go values: nil, bool, int (for integers, dates, times and timestamps, in
// the units of their Arrow forms), float64, string (for text, bytes and decimals) and []any (for
// arrays and rows; a map is an array of rows).
func Rows(fields []connector.Field, rows ...[]any) connector.Batch {
	builders := column.NewBuilders(types.Forms(fields))
	for _, row := range rows {
		for i, value := range row {
			appendValue(builders[i], fields[i].Type, value)
		}
	}
	return connector.Batch{Columns: builders.Finish(), Rows: len(rows)}
}

func appendValue(b *column.Builder, t connector.Type, value any) {
	if value == nil {
		b.AppendNull()
		return
	}
	switch t.Kind {
	case types.Boolean:
		b.AppendBool(value.(bool))
	case types.TinyInt:
		column.Append(b, int8(value.(int)))
	case types.SmallInt:
		column.Append(b, int16(value.(int)))
	case types.Int, types.Date, types.Time:
		column.Append(b, int32(value.(int)))
	case types.BigInt, types.Timestamp, types.TimestampLTZ:
		column.Append(b, int64(value.(int)))
	case types.Float:
		column.Append(b, float32(value.(float64)))
	case types.Double:
		column.Append(b, value.(float64))
	case types.Decimal:
		n, err := decimal128.FromString(value.(string), int32(t.Precision), int32(t.Scale))
		if err != nil {
			panic(err)
		}
		column.Append(b, n)
	case types.Array, types.Map, types.Multiset:
		element := t.Element()
		if t.Kind != types.Array {
			element = types.RowOf(t.Fields...)
		}
		for _, v := range value.([]any) {
			appendValue(b.Child(0), element, v)
		}
		b.Close()
	case types.Row:
		for i, v := range value.([]any) {
			appendValue(b.Child(i), t.Fields[i].Type, v)
		}
		b.Close()
	default:
		b.AppendString(value.(string))
	}
}

// Lines spells each row, in order, so that equal rows and no others have equal lines.
func Lines(batches ...connector.Batch) []string {
	var lines []string
	for _, b := range batches {
		for row := range b.Rows {
			values := make([]string, len(b.Columns))
			for i, c := range b.Columns {
				values[i] = spell(c, row)
			}
			lines = append(lines, strings.Join(values, " "))
		}
	}
	return lines
}

func spell(c arrow.Array, row int) string {
	switch id := c.DataType().ID(); {
	case c.IsNull(row):
		return "NULL"
	case id == arrow.STRING || id == arrow.BINARY:
		return fmt.Sprintf("%q", column.StringsOf(c).At(row))
	case id == arrow.DECIMAL128:
		return column.Values[decimal128.Num](c)[row].ToString(c.DataType().(*arrow.Decimal128Type).Scale)
	}
	return strings.TrimSpace(c.ValueStr(row))
}

// SameRows fails unless both hold the same rows as often, in any order.
func SameRows(t testing.TB, what string, got []connector.Batch, want ...connector.Batch) {
	t.Helper()
	SameLines(t, what, Lines(got...), Lines(want...))
}

// SameLines fails unless each line comes as often as it should, in any order.
func SameLines(t testing.TB, what string, got, want []string) {
	t.Helper()
	extra, missing := difference(got, want)
	if len(extra)+len(missing) > 0 {
		t.Fatalf("%s: %d rows too many and %d missing\ntoo many:\n  %s\nmissing:\n  %s", what, len(extra), len(missing), sample(extra), sample(missing))
	}
}

func difference(got, want []string) (extra, missing []string) {
	owed := map[string]int{}
	for _, line := range want {
		owed[line]++
	}
	for _, line := range got {
		if owed[line]--; owed[line] < 0 {
			extra = append(extra, line)
		}
	}
	for _, line := range want {
		if owed[line]--; owed[line] >= 0 {
			missing = append(missing, line)
		}
	}
	return extra, missing
}

func sample(lines []string) string { return strings.Join(lines[:min(len(lines), 5)], "\n  ") }

var numberedFields = []connector.Field{
	{Name: "id", Type: types.Of(types.BigInt).Required()},
	{Name: "name", Type: types.String()},
}

// numbered returns the rows with ids from from up to to.
func numbered(from, to int) connector.Batch {
	var rows [][]any
	for id := from; id < to; id++ {
		rows = append(rows, []any{id, fmt.Sprint("row ", id)})
	}
	return Rows(numberedFields, rows...)
}

func tableOf(fields []connector.Field, key ...int) connector.Table {
	return connector.Table{Name: "t", Columns: slices.Clone(fields), PrimaryKey: key, Zone: time.UTC}
}

func allColumns(table connector.Table) []int {
	columns := make([]int, len(table.Columns))
	for i := range columns {
		columns[i] = i
	}
	return columns
}
