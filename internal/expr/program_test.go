package expr_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/expr"
)

func (c *caseTable) compile(texts ...string) *expr.Program {
	var exprs []expr.Expr
	for _, text := range texts {
		exprs = append(exprs, must(c.bind(parse(text))))
	}
	return must(expr.Compile(exprs, c.zone))
}

func TestEachRowReportsItsFirstFault(t *testing.T) {
	table := tableOf("s STRING, n INT, a ARRAY<STRING>",
		`{"s":"1","n":0}`, `{"s":"x","n":0}`, `{"s":"2","n":1,"a":["1"]}`, `{"n":1,"a":["1","y"]}`)
	_, faults := table.compile("CAST(s AS INT)", "6 / n", "CAST(a AS ARRAY<INT>)").Eval(table.batch(), time.Time{})
	want := `[{0 6 / n: division by zero} {1 CAST(s AS INT): "x" is not a valid INT} {3 CAST(a AS ARRAY<INT>): "y" is not a valid INT}]`
	if got := fmt.Sprint(faults); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestSelectSkipsNullsAndFaults(t *testing.T) {
	table := tableOf("s STRING, n INT", `{"s":"5","n":1}`, `{"s":"x","n":0}`, `{"s":"x","n":1}`, `{"n":1}`, `{"s":"0","n":1}`)
	rows, faults := table.compile("n = 1", "COALESCE(CAST(s AS INT), 9) > 1").Select(table.batch(), time.Time{})
	if !slices.Equal(rows, []int32{0, 3}) || len(faults) != 1 || faults[0].Row != 2 {
		t.Errorf("selected %v with faults %v", rows, faults)
	}
}

func TestProjectionAgreesWithSelectingFirst(t *testing.T) {
	table := tableOf("s STRING, n INT, r ROW<x INT, y STRING>")
	for i := range 200 {
		table.rows = append(table.rows, fmt.Sprintf(`{"s":"%s","n":%d,"r":%s}`,
			[]string{"1", "22", "x", "0", "-3"}[i%5], i, []string{`{"x":4,"y":"a"}`, "null", `{"y":"bc"}`}[i%3]))
	}
	batch := table.batch()
	batch.Changes = slices.Repeat([]connector.Change{connector.Insert, connector.Delete}, 100)
	bind := func(texts []string) (exprs []expr.Expr) {
		for _, text := range texts {
			exprs = append(exprs, must(table.bind(parse(text))))
		}
		return exprs
	}
	conditions := []string{"n < 4", "n > 20", "n < 0", "CAST(s AS INT) > 0", "s <> 'x' AND 6 / CAST(s AS INT) < 9", "r.x = 4", "TRUE", "n IN (2, 3, 7)"}
	outputs := []string{"n", "r", "r.y", "CAST(s AS INT)", "IF(s = '0', 0, 6 / CAST(s AS INT))", "'k'", "1 / 0", "UPPER(s) || r.y", "ARRAY[n, r.x]"}
	rapid.Check(t, func(t *rapid.T) {
		where := bind(rapid.SliceOfN(rapid.SampledFrom(conditions), 0, 2).Draw(t, "conditions"))
		shown := bind(rapid.SliceOfN(rapid.SampledFrom(outputs), 0, 3).Draw(t, "outputs"))
		rows := batch.Slice(0, rapid.SampledFrom([]int{0, 1, 3, 200}).Draw(t, "rows"))
		selected, wantFaults := must(expr.Compile(where, time.UTC)).Select(rows, time.Time{})
		var want []string
		for _, row := range selected {
			one := rows.Take([]int32{row})
			columns, faults := must(expr.Compile(shown, time.UTC)).Eval(one, time.Time{})
			if one.Columns = columns; len(faults) > 0 {
				wantFaults = append(wantFaults, connector.RowError{Row: int(row), Err: faults[0].Err})
			} else {
				want = append(want, contract.Lines(one)...)
			}
		}
		slices.SortFunc(wantFaults, func(a, b connector.RowError) int { return a.Row - b.Row })
		got, faults, fits := must(expr.CompileProjection(where, shown, time.UTC, 1<<20)).Apply(rows, time.Time{})
		if !fits || !slices.Equal(contract.Lines(got), want) || fmt.Sprint(faults) != fmt.Sprint(wantFaults) {
			t.Fatalf("got %q with %v, want %q with %v", contract.Lines(got), faults, want, wantFaults)
		}
	})
}

func TestRepeatedCallIsComputedForEachBranchThatNeedsIt(t *testing.T) {
	table := tableOf("s STRING, n INT", `{"s":"5","n":1}`, `{"s":"6","n":2}`, `{"s":"x","n":3}`)
	for text, want := range map[string]string{
		"CASE n WHEN 1 THEN CAST(s AS INT) WHEN 2 THEN -CAST(s AS INT) END": "INT => [5,-6,null]",
		"IF(n = 1, CAST(s AS INT), 0) + CAST(s AS INT)":                     "INT => [10,6,FAULT]",
		"RAND() = RAND()": "BOOLEAN NOT NULL => [false,false,false]",
	} {
		if got := table.answer(t, text); got != want {
			t.Errorf("%s gives %s, want %s", text, got, want)
		}
	}
}

func TestFoldAndString(t *testing.T) {
	table := tableOf("n INT, d DECIMAL(5, 2), r ROW<x INT>, day0 DATE")
	for text, want := range map[string]string{
		"n + (1 + 2) * 3":                   "n + 9",
		"d * n":                             "d * CAST(n AS DECIMAL(10, 0))",
		"NOT (r.x IS NULL OR n IN (1,2,3))": "NOT ((r.x IS NULL) OR (n IN (1, 2, 3)))",
		"day0 > '2024-02-29'":               "day0 > DATE '2024-02-29'",
		"IF(n > 0, 'it''s', 'b')":           "IF(n > 0, 'it''s', 'b')",
		"1 / 0":                             "1 / 0",
		"RAND(1 + 1)":                       "RAND(2)",
	} {
		if got := expr.Fold(must(table.bind(parse(text))), time.UTC).String(); got != want {
			t.Errorf("%s folds to %s, want %s", text, got, want)
		}
	}
}

func TestTreesCanBeTakenApart(t *testing.T) {
	table := tableOf("a INT, b INT, c INT")
	bind := func(text string) expr.Expr { return must(table.bind(parse(text))) }
	parts := expr.Conjuncts(bind("c = 1 AND (TRUE AND a BETWEEN 1 AND c)"))
	if want := bind("c = 1 AND a >= 1 AND a <= c"); !expr.Equal(expr.And(parts...), want) {
		t.Errorf("the conjuncts are %v, want those of %s", parts, want)
	}
	if got := expr.Columns(parts...); !slices.Equal(got, []int{0, 2}) {
		t.Errorf("the columns are %v", got)
	}
	moved := expr.Remap(parts[0], func(i int) int { return i - 1 })
	if !expr.Equal(moved, bind("b = 1")) || expr.Equal(moved, bind("b = 2")) || expr.Equal(moved, parts[0]) {
		t.Errorf("%s was not moved to column 1", moved)
	}
}

func TestAnExpressionThatDoublesAtEachLevelIsRefused(t *testing.T) {
	_, err := tableOf("n INT").bind(parse(strings.Repeat("NULLIF(", 60) + "n" + strings.Repeat(", 1)", 60)))
	if err == nil || !strings.Contains(err.Error(), "more than 250000 parts") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkEval(b *testing.B) {
	table := tableOf("n INT, d DECIMAL(10, 2), s STRING, x DOUBLE")
	for i := range 4096 {
		table.rows = append(table.rows, fmt.Sprintf(`{"n":%d,"d":%d.25,"s":"name%d","x":%d.5}`, i, i, i%7, i))
	}
	batch := table.batch()
	for _, text := range []string{
		"n + 1", "n > 5 AND s = 'name3'", "d * n", "d + 1.5", "d / 3", "d > 10", "CAST(d * 0.9 AS DECIMAL(10, 2))", "ROUND(x * 1.1, 2)",
		"CASE WHEN n > 100 THEN s ELSE 'none' END", "s IN ('a', 'b', 'name1')", "CAST(n AS STRING)", "GREATEST(n, 5)",
	} {
		program := table.compile(text)
		b.Run(text, func(b *testing.B) {
			for b.Loop() {
				program.Eval(batch, time.Time{})
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch.Rows), "ns/row")
		})
	}
}
