package mongodb_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/types"
)

func TestAScanResumesAcrossTypesOfID(t *testing.T) {
	f := create(t, contract.DDL(integer))
	var want []string
	for i, id := range []string{`null`, `-1.5`, `7`, `"$a"`, `"b"`, `{"x": 1}`, `{"$oid": "65e079f0aabbccddeeff0011"}`, `true`, `{"$date": "2024-01-01T00:00:00Z"}`} {
		f.put(fmt.Sprintf(`{"_id": %s, "a": %d}`, id, i))
		want = append(want, fmt.Sprint(i))
	}
	var got []string
	var at connector.Offsets
	for range len(want) + 1 {
		r := f.Reader(at)
		r.Request.MaxRecords = 1
		_, rows, err := r.Next()
		got, at = append(got, contract.Lines(must(rows, err)...)...), r.Request.At
	}
	contract.Same(t, got, want...)
}

func TestAResumedScanSeeksInTheIndex(t *testing.T) {
	f := create(t, keyed(contract.DDL(integer), 0))
	var rows [][]any
	for i := range 500 {
		rows = append(rows, []any{i})
	}
	f.Insert(f.Batch(rows...))
	r := f.Reader(nil)
	r.Request.MaxRecords = 490
	_, _, err := r.Next()
	must(0, err)
	f.do(`{"profile": 2}`)
	contract.Same(t, []int{len(contract.Lines(r.Drain()...))}, 10)
	f.do(`{"profile": 0}`)
	query := f.do(`{"find": "system.profile", "filter": {"command.find": "@"}}`).Lookup("cursor", "firstBatch", "0").Document()
	if n := query.Lookup("keysExamined").AsInt64() + query.Lookup("docsExamined").AsInt64(); n > 30 {
		t.Fatalf("the server examined %d keys and documents to find the last 10", n)
	}
}

func TestValuesAreExactOrRefused(t *testing.T) {
	big, money := types.Of(types.BigInt), types.DecimalOf(6, 2)
	f := create(t, contract.DDL(text))
	for i, c := range []struct {
		typ connector.Type
		// want is empty if the value is refused.
		stored, want string
	}{
		{integer, `{"$numberLong": "7"}`, "7"}, {integer, `7.0`, "7"}, {integer, `7.5`, ""}, {integer, `2147483648`, ""}, {integer, `"7"`, ""},
		{big, `{"$numberDecimal": "-9223372036854775808"}`, "-9223372036854775808"}, {big, `{"$numberDecimal": "9223372036854775808"}`, ""}, {big, `9.3e18`, ""},
		{types.DecimalOf(20, 0), `{"$numberDecimal": "18446744073709551615"}`, "18446744073709551615"},
		{money, `{"$numberDecimal": "-1.2300"}`, "-1.23"}, {money, `{"$numberDecimal": "1E+2"}`, "100.00"}, {money, `3`, "3.00"}, {money, `{"$numberDecimal": "0E-6000"}`, "0.00"},
		{money, `{"$numberDecimal": "1.234"}`, ""}, {money, `{"$numberDecimal": "1E-6000"}`, ""}, {money, `{"$numberDecimal": "NaN"}`, ""}, {money, `10000`, ""}, {money, `0.1`, ""},
		{types.Of(types.Double), `3`, "3"}, {types.Of(types.Double), `9007199254740993`, ""}, {types.Of(types.Float), `0.1`, ""},
		{types.Of(types.Date), `{"$date": "1969-12-31T00:00:00Z"}`, "1969-12-31"}, {types.Of(types.Date), `{"$date": "2024-01-01T00:00:01Z"}`, ""},
		{types.Sized(types.Timestamp, 0), `{"$date": "2024-01-01T00:00:00.5Z"}`, ""}, {types.Sized(types.Timestamp, 3), `{"$date": {"$numberLong": "9223372036854775807"}}`, ""},
		{text, `1`, `"{\"_value\": {\"$numberInt\": \"1\"}}"`}, {text, `null`, "NULL"}, {text.Required(), `null`, ""},
		{types.ArrayOf(integer), `[1, "x"]`, ""}, {types.MapOf(text, integer), `{"k": true}`, ""}, {types.Of(types.Boolean), `1`, ""},
	} {
		f.Table.Columns = []connector.Field{{Name: "n", Type: integer}, {Name: "v", Type: c.typ}}
		f.do(`{"delete": "@", "deletes": [{"q": {}, "limit": 0}]}`)
		f.put(fmt.Sprintf(`{"_id": %d, "n": 1, "v": %s}`, i, c.stored))
		r := f.Reader(nil)
		got := strings.TrimPrefix(strings.Join(contract.Lines(r.Drain()...), ""), "1 ")
		if got != c.want {
			t.Errorf("%s as %s is %q, want %q", c.stored, c.typ, got, c.want)
		} else if c.want == "" {
			contract.Fails(t, r.Rejected[0], fmt.Sprintf(`_id %d: column "v"`, i))
		}
	}
}

func TestALookupMatchesAsSQLDoes(t *testing.T) {
	f := create(t, contract.DDL(text, types.Of(types.BigInt)), `"collation": {"locale": "en", "strength": 2}`)
	f.put(`{"a": "x", "b": 1}`, `{"a": "X", "b": 2.0}`, `{"a": ["x"], "b": 3}`)
	contract.Same(t, must(f.Fetch([]int{0}, []any{"x"})), `"x" 1`)
	contract.Same(t, must(f.Fetch([]int{1}, []any{2})), `"X" 2`)

	keys := [][]any{{"x", 1}}
	for i := range 600 {
		keys = append(keys, []any{"y", i})
	}
	contract.Same(t, must(f.Fetch([]int{0, 1}, append(keys, []any{"X", 1}, []any{"X", 2})...)), `"X" 2`, `"x" 1`)

	f.put(`{"_id": "bad", "a": "z", "b": 1.5}`)
	_, err := f.Fetch([]int{0}, []any{"z"})
	contract.Fails(t, err, `_id "bad"`, `column "b"`, "1.5")

	misspelt := f.with("collection", f.name+"s")
	_, err = misspelt.Fetch([]int{0}, []any{"x"})
	contract.Fails(t, err, "has no collection", "did you mean")
	_, _, err = misspelt.Reader(nil).Next()
	contract.Fails(t, err, "has no collection")
}
