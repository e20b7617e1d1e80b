package expr_test

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/format/json"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// TestCases runs testdata/cases. A line there is one of:
//
//	table COLUMNS                      starts a table
//	row JSON                           adds a row to it
//	zone NAME                          sets its time zone
//	EXPRESSION => TYPE => [VALUE,…]    the value in each row as JSON, or FAULT
//	EXPRESSION => refused: MESSAGE
func TestCases(t *testing.T) {
	files, err := filepath.Glob("testdata/cases/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d files: %v", len(files), err)
	}
	for _, file := range files {
		var table *caseTable
		for i, line := range strings.Split(string(must(os.ReadFile(file))), "\n") {
			switch word, rest, _ := strings.Cut(line, " "); word {
			case "", "#":
			case "table":
				table = tableOf(rest)
			case "row":
				table.rows = append(table.rows, rest)
			case "zone":
				table.zone = must(time.LoadLocation(rest))
			default:
				text, want, _ := strings.Cut(line, " => ")
				if got := table.answer(t, text); got != want {
					t.Errorf("%s:%d: %s\n got %s\nwant %s", file, i+1, text, got, want)
				}
			}
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type caseTable struct {
	fields []types.Field
	rows   []string
	zone   *time.Location
}

func tableOf(columns string, rows ...string) *caseTable {
	cast := parse("CAST(NULL AS ROW<" + columns + ">)").(*sql.Cast)
	return &caseTable{cast.Type.Fields, rows, time.UTC}
}

func parse(text string) sql.Expr {
	return must(sql.Parse("case", "SELECT "+text))[0].(*sql.QueryStatement).Query.(*sql.Select).Items[0].Expr
}

func (c *caseTable) batch() connector.Batch {
	scan := connector.Scan{}
	for i := range c.fields {
		scan.Columns = append(scan.Columns, i)
	}
	decoder := must(json.Format().NewInput(json.Format().Defaults(c.fields), scan)).NewDecoder()
	for _, row := range c.rows {
		must(decoder.Add([]byte(row)))
	}
	return decoder.Finish()
}

// answer also checks that the values do not depend on how the rows arrive.
func (c *caseTable) answer(t *testing.T, text string) string {
	e, err := c.bind(parse(text))
	if err != nil {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		return "refused: " + firstLine
	}
	batch := c.batch()
	values := c.evaluate(t, e, batch)
	check := func(how string, got, want []string) {
		if expr.Deterministic(e) && !slices.Equal(got, want) {
			t.Errorf("%s gives %v %s, but otherwise %v", text, got, how, want)
		}
	}
	check("for no rows", c.evaluate(t, e, batch.Slice(0, 0)), nil)
	var repeated []int32
	for row := range batch.Rows {
		one := batch.Slice(row, row+1)
		check("for one row", c.evaluate(t, e, one), values[row:row+1])
		for _, fixed := range expr.Columns(e) {
			constant := expr.Rewrite(e, func(e expr.Expr) expr.Expr {
				if col, ok := e.(*expr.Column); ok && col.Index == fixed {
					return expr.NewLiteral(col.Type(), one.Columns[fixed])
				}
				return nil
			})
			check("with a constant", c.evaluate(t, constant, batch)[row:row+1], values[row:row+1])
		}
		repeated = append(repeated, int32(row))
	}
	repeated = slices.Repeat(repeated, 70)
	check("in a long slice", c.evaluate(t, e, batch.Take(repeated).Slice(3, len(repeated))), column.Gather(values, repeated[3:]))
	return fmt.Sprintf("%s => [%s]", e.Type(), strings.Join(values, ","))
}

func (c *caseTable) evaluate(t *testing.T, e expr.Expr, batch connector.Batch) []string {
	columns, faults := must(expr.Compile([]expr.Expr{e}, c.zone)).Eval(batch, time.Time{})
	if got := columns[0]; got.Len() != batch.Rows || !arrow.TypeEqual(got.DataType(), e.Type().Arrow()) {
		t.Fatalf("%s gives %d values of %s for %d rows of %s", e, got.Len(), got.DataType(), batch.Rows, e.Type())
	}
	config := json.Format().Config(connector.Table{
		Columns: []types.Field{{Name: "v", Type: e.Type()}},
		Options: must(connector.ParseOptions(json.Format().Declare(""), map[string]string{
			"json.encode.decimal-as-plain-number": "true", "json.map-null-key.mode": "LITERAL",
		})),
	}, "")
	encoder := must(json.NewEncoder(config))
	encoder.Bind(connector.Batch{Columns: columns, Rows: batch.Rows})
	values := make([]string, batch.Rows)
	for _, fault := range faults {
		values[fault.Row] = "FAULT"
	}
	for row := range values {
		if values[row] == "" {
			object := must(encoder.AppendRow(nil, row))
			values[row] = string(object[len(`{"v":`) : len(object)-1])
		}
	}
	return values
}

func (c *caseTable) bind(e sql.Expr) (expr.Expr, error) {
	switch e := e.(type) {
	case *sql.Name:
		i := slices.IndexFunc(c.fields, func(f types.Field) bool { return f.Name == e.Path[0].Name })
		if i < 0 {
			return expr.NewCall(e.Path[0].Name)
		}
		col := expr.NewColumn(i, c.fields[i].Name, c.fields[i].Type)
		if len(e.Path) > 1 {
			return expr.NewField(col, e.Path[1].Name)
		}
		return col, nil
	case *sql.Literal:
		return plan.Literal(e)
	case *sql.Symbol:
		return expr.Symbol(e.Name), nil
	case *sql.Interval:
		return expr.Interval(e.Text, expr.Symbol(e.From), expr.Symbol(e.To))
	case *sql.Cast:
		if e.Try {
			return expr.TryCast(must(c.bind(e.Value)), e.Type)
		}
		return expr.Cast(must(c.bind(e.Value)), e.Type)
	}
	call := e.(*sql.Call)
	args := make([]expr.Expr, len(call.Args))
	for i, arg := range call.Args {
		var err error
		if args[i], err = c.bind(arg); err != nil {
			return nil, err
		}
	}
	if onNull := map[string]string{"JSON_OBJECT": "NULL", "JSON_ARRAY": "ABSENT"}[call.Name]; onNull != "" {
		args = slices.Insert(args, 0, expr.Expr(expr.Symbol(cmp.Or(call.Clause("ON NULL").Choice, onNull))))
	}
	return expr.NewCall(call.Name, args...)
}
