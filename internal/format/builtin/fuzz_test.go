package builtin

import (
	"bytes"
	stdcsv "encoding/csv"
	stdjson "encoding/json"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/format"
)

func inputOf(t testing.TB, ddl string) *format.Input {
	tb := tableOf(t, ddl)
	input, err := tb.NewInput(tb.config, tb.scan)
	if err != nil {
		t.Fatal(err)
	}
	return input
}

func decodeOne(input *format.Input, message string) (connector.Batch, error) {
	decoder := input.NewDecoder()
	_, err := decoder.Add([]byte(message))
	return decoder.Finish(), err
}

// halfPairs finds the escapes on which the standard library is lenient and Pawl may not be.
var halfPairs = regexp.MustCompile(`(?i)\\ud[89a-f]`)

// members is the standard library's reading of an object, with names matched exactly.
func members(text string) (object map[string]stdjson.RawMessage, ok bool) {
	alike := utf8.ValidString(text) && !halfPairs.MatchString(text) && len(text) < 1000
	return object, alike && stdjson.Unmarshal([]byte(text), &object) == nil && object != nil
}

// typedRow is the standard library's reading of the columns typedColumns.
type typedRow struct {
	S *string           `json:"s"`
	N *int32            `json:"n"`
	B *bool             `json:"b"`
	L []*string         `json:"l"`
	M map[string]*int32 `json:"m"`
}

const typedColumns = "(s STRING, n INT, b BOOLEAN, l ARRAY<STRING>, m MAP<STRING, INT>)"

// asTypedRow fails for an object that the standard library would not read, or that repeats a name.
func asTypedRow(t *testing.T, text string) ([]byte, bool) {
	var row typedRow
	object, ok := members(text)
	for name, target := range map[string]any{"s": &row.S, "n": &row.N, "b": &row.B, "l": &row.L, "m": &row.M} {
		ok = ok && (object[name] == nil || stdjson.Unmarshal(object[name], target) == nil)
	}
	ok = ok && stdjson.Unmarshal([]byte(text), new(typedRow)) == nil // which sees the values that are overwritten too
	return marshal(t, row, ""), ok
}

func FuzzJSONAgainstTheStandardLibrary(f *testing.F) {
	f.Add(`{"s":"a\u00e9\n\"","n":-12,"b":true,"l":["x",null],"m":{"k":1,"":null},"other":[{"n":1e3}]}`)
	f.Add(` { "\u0073" : "0123456789abcdefghijklmnopqrstuvwxyz\\" , "s":null, "l":[] } `)
	input := inputOf(f, typedColumns+" WITH ('format' = 'json')")
	f.Fuzz(func(t *testing.T, message string) {
		// The second reading goes by the order of names that the first has taught.
		decoder := input.NewDecoder()
		_, _ = decoder.Add([]byte(message))
		_, err := decoder.Add([]byte(message))
		got := show(t, input.Fields, decoder.Finish())
		if want, ok := asTypedRow(t, message); ok && (len(got) != 2 || got[0] != got[1] || !sameJSON([]byte(got[0]), want)) {
			t.Fatalf("got %q and %v, want %s", got, err, want)
		}
	})
}

func FuzzDebeziumAgainstTheStandardLibrary(f *testing.F) {
	f.Add(`{"before":{"n":1,"s":"a"},"after":{"n":2,"l":["x"]},"op":"u","ts_ms":1}`, false)
	f.Add(`{"op":"d","before":{"b":true},"after":null}`, true)
	f.Add(`{"op":"\u0063","after":{"m":{"k":1}}}`, true)
	input := inputOf(f, typedColumns+" WITH ('format' = 'debezium-json')")
	f.Fuzz(func(t *testing.T, message string, wrapped bool) {
		event, ok := members(message)
		if wrapped {
			message = `{"schema":null,"payload":` + message + `}`
		}
		rows, err := decodeOne(input, message)
		var op string
		if !ok || event["payload"] != nil || event["schema"] != nil || stdjson.Unmarshal(event["op"], &op) != nil {
			return
		}
		parts := map[string][]string{"c": {"after"}, "r": {"after"}, "u": {"before", "after"}, "d": {"before"}}[op]
		if parts == nil && op != "m" && err == nil {
			t.Fatalf("the operation %q is accepted", op)
		}
		var want [][]byte
		for _, part := range parts {
			row, ok := asTypedRow(t, string(event[part]))
			if want = append(want, row); !ok || strings.Contains(message, "__debezium") {
				return
			}
		}
		got := show(t, input.Fields, rows)
		for i := range max(len(got), len(want)) {
			if len(got) != len(want) || !sameJSON([]byte(got[i][strings.Index(got[i], "{"):]), want[i]) || rows.Change(i).Retracts() != (parts[i] == "before") {
				t.Fatalf("got %q and %v, want %s", got, err, want)
			}
		}
	})
}

func FuzzCSVAgainstTheStandardLibrary(f *testing.F) {
	f.Add("a,b,c\n\"x,\"\"y\"\"\n\",, z \n\n\"\",é,\"0123456789abcdef\"", uint8(5))
	tb := tableOf(f, "(a STRING, b STRING, c STRING) WITH ('format' = 'csv', 'csv.header' = 'false')")
	f.Fuzz(func(t *testing.T, file string, step uint8) {
		file = "first,line,here\n" + file // so that it is not taken for another kind of file
		reader := stdcsv.NewReader(strings.NewReader(file))
		records, err := reader.ReadAll()
		if err != nil || !utf8.ValidString(file) || strings.ContainsAny(file, "\r"+format.BOM) { // there CR ends no line
			return
		}
		got := tb.read(t, []byte(file), int(step)+1)
		if !slices.EqualFunc(got, records, func(row string, r []string) bool {
			return sameJSON([]byte(row), marshal(t, map[string]string{"a": r[0], "b": r[1], "c": r[2]}, ""))
		}) {
			t.Fatalf("got %q, want %q", got, records)
		}
	})
}

var plainNumber = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d{1,3})?$`)

// FuzzValues reads one text as each kind of number and as a time, and compares exact arithmetic.
func FuzzValues(f *testing.F) {
	for _, seed := range []string{"-12.0", "1.25e1", "9223372036854775807", "0.00005", "1e308", "0e0", "1e-38", "1.00000000000000000001", "1500e-2", "1550e-2", "0.0e-9", "007", "2024-02-29T23:59:59.123456+02:00"} {
		f.Add(seed)
	}
	of := func(declared string) *format.Input {
		return inputOf(f, "(v "+declared+") WITH ('format' = 'json')")
	}
	integers, doubles, decimals, instants := of("BIGINT"), of("DOUBLE"), of("DECIMAL(38, 4)"), of("TIMESTAMP_LTZ(6)")
	f.Fuzz(func(t *testing.T, text string) {
		message := `{"v":` + string(bytes.TrimSpace(marshal(t, text, ""))) + `}`
		bare := plainNumber.MatchString(text) && stdjson.Valid([]byte(text))
		if bare {
			message = `{"v":` + text + `}`
		}
		instant, instantErr := decodeOne(instants, message)
		if want, err := time.Parse(time.RFC3339Nano, text); err == nil && instantErr == nil && column.Values[int64](instant.Columns[0])[0] != want.UnixMicro() {
			t.Fatalf("got %s, want %v", show(t, instants.Fields, instant), want)
		}
		integer, integerErr := decodeOne(integers, message)
		double, doubleErr := decodeOne(doubles, message)
		decimal, decimalErr := decodeOne(decimals, message)
		if !plainNumber.MatchString(text) {
			return
		}
		exact, _ := new(big.Rat).SetString(text)
		// In quotes, 1.000 may mean a thousand, and is refused.
		if fits, read := exact.IsInt() && exact.Num().IsInt64(), integerErr == nil; read && !fits || bare && fits && !read || read && column.Values[int64](integer.Columns[0])[0] != exact.Num().Int64() {
			t.Fatalf("as BIGINT got %s and %v", show(t, integers.Fields, integer), integerErr)
		}
		if want, err := strconv.ParseFloat(text, 64); (err == nil) != (doubleErr == nil) || err == nil && column.Values[float64](double.Columns[0])[0] != want {
			t.Fatalf("as DOUBLE got %s and %v", show(t, doubles.Fields, double), doubleErr)
		}
		rounded := exact.FloatString(4)
		if fits := len(strings.TrimPrefix(rounded, "-")) <= 39; fits != (decimalErr == nil) {
			t.Fatalf("as DECIMAL got %v", decimalErr)
		} else if fits {
			line := show(t, decimals.Fields, decimal)[0]
			got, _ := new(big.Rat).SetString(strings.Trim(line, `{"v:}`))
			if want, _ := new(big.Rat).SetString(rounded); got.Cmp(want) != 0 {
				t.Fatalf("as DECIMAL got %s, want %s", line, rounded)
			}
		}
	})
}
