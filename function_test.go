package pawl_test

import (
	"errors"
	"io"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/pawl-sql/pawl"
)

func query(t *testing.T, script string, functions ...pawl.Function) (string, error) {
	var printed strings.Builder
	err := pawl.Run(t.Context(), script, pawl.Config{Store: t.TempDir(), Format: "jsonl", Functions: functions, Stdout: &printed, Stderr: io.Discard})
	return strings.Join(strings.Fields(printed.String()), " "), err
}

func same[T any](v T) T { return v }

type item struct {
	Name string
	Tags []*int32
}

type chain struct{ Next *chain }

const numbers = " AS v FROM (VALUES (1, 1), (2, NULL), (3, 0), (4, 4)) AS t (id, n)"

func TestFunctionsCarryEveryType(t *testing.T) {
	for _, c := range []struct {
		code       any
		call, want string
	}{
		{same[bool], "f(TRUE)", "true"},
		{same[int8], "f(CAST(-128 AS TINYINT))", "-128"},
		{same[int16], "f(CAST(7 AS TINYINT))", "7"},
		{same[int], "f(9007199254740993)", "9007199254740993"},
		{same[float32], "f(CAST(1.5 AS FLOAT))", "1.5"},
		{same[float64], "f(2.25)", "2.25"},
		{same[string], "f('é')", `"é"`},
		{same[string], "f(NULL)", "null"},
		{same[[]byte], "f(x'00ff')", `"AP8="`},
		{func(r *big.Rat) *big.Rat { return r.Quo(r, big.NewRat(-3, 1)) }, "f(2.00)", "-0.666666666666666667"},
		{same[*big.Rat], "f(NULL)", "null"},
		{func(at time.Time) time.Time { return at.AddDate(0, 0, 1) }, "UNIX_TIMESTAMP(CAST(f(TO_TIMESTAMP_LTZ(-5, 0)) AS STRING))", "86395"},
		{same[[]item], "f(ARRAY[ROW('a', ARRAY[1, NULL])])", `[{"Name":"a","Tags":[1,null]}]`},
		{func() *string { return nil }, "f()", "null"},
	} {
		got, err := query(t, "SELECT "+c.call+" AS v", pawl.Function{Name: "F", Func: c.code})
		if want := `{"v":` + c.want + "}"; err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", c.call, got, err, want)
		}
	}
}

func TestFunctionsInQueries(t *testing.T) {
	calls := 0
	functions := []pawl.Function{
		{Name: "share", Func: func(n int32) int32 { return 12 / n }},
		{Name: "missing", Func: func(n *int32) bool { return n == nil }},
		{Name: "coalesce", Func: func(a, b int) int { return a + b }},
		{Name: "tick", Func: func() int { calls++; return calls }, Volatile: true},
	}
	for script, want := range map[string]string{
		"SELECT IF(n = 0, -1, share(n))" + numbers:  `{"v":12} {"v":null} {"v":-1} {"v":3}`,
		"SELECT id" + numbers + " WHERE missing(n)": `{"v":2}`,
		"SELECT COALESCE(id, 10)" + numbers:         `{"v":11} {"v":12} {"v":13} {"v":14}`,
		"SELECT tick()" + numbers:                   `{"v":1} {"v":2} {"v":3} {"v":4}`,
		"SHOW FUNCTIONS LIKE 'SHAR%'":               `{"function name":"SHARE"}`,
		"CREATE TEMPORARY SYSTEM FUNCTION IF NOT EXISTS share AS 'com.x.Share' LANGUAGE JAVA USING JAR 'a.jar', JAR 'b.jar'; SELECT share(6) AS v": `{"v":2}`,
	} {
		if got, err := query(t, script, functions...); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", script, got, err, want)
		}
	}
}

func TestFunctionFaultsAreNamed(t *testing.T) {
	for _, c := range []struct {
		code         any
		script, want string
	}{
		{nil, "SELECT 1", "it needs a Go function"},
		{func(...int) int { return 0 }, "SELECT 1", "cannot be variadic"},
		{func() {}, "SELECT 1", "must return a value"},
		{same[uint64], "SELECT 1", "uint64 has no SQL type"},
		{same[chain], "SELECT 1", "contains itself"},
		{same[strings.Builder], "SELECT 1", "unexported field"},
		{same[int32], "SELECT f(1, 2)", "it takes (INT)"},
		{same[int32], "SELECT f('1')", "argument 1: CHAR(1) does not convert to INT without a CAST"},
		{same[[]int32], "SELECT f(ARRAY[1, NULL])", "it holds a NULL, which a Go int32 cannot"},
		{func(n int) int { return 1 / n }, "SELECT f(n)" + numbers, "it panicked: runtime error: integer divide by zero"},
		{func() (int, error) { return 0, errors.New("no rate") }, "SELECT f()", "f(): no rate"},
		{func() []string { return []string{"a", "\xff"} }, "SELECT f()", "not UTF-8"},
		{func(r *big.Rat) *big.Rat { return r.Mul(r, r) }, "SELECT f(10000000000)", "does not fit DECIMAL(38, 18)"},
		{same[int], "CREATE FUNCTION g AS 'com.x.G'", `no Go function is named "g"`},
	} {
		if _, err := query(t, c.script, pawl.Function{Name: "f", Func: c.code}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v; want %s", c.script, err, c.want)
		}
	}
}
