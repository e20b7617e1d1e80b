package avro

import (
	"encoding/hex"
	"strings"
	"testing"
)

// The bytes are worked out from the specification, with no implementation between.
func TestScalarsAsSpecified(t *testing.T) {
	const uuid = `{"type":"fixed","name":"f","size":16,"logicalType":"uuid"}`
	logical := func(base, name string) string { return `{"type":"` + base + `","logicalType":"` + name + `"}` }
	decimal := func(base, rest string) string {
		return `{"type":"` + base + `","name":"f","logicalType":"decimal",` + rest + `}`
	}
	for _, c := range []struct {
		// A value that begins with ! is an error. With writes, the value must also give the bytes.
		schema, column, bytes, value string
		writes                       bool
	}{
		{`"int"`, "INT", "7f", "-64", true},
		{`"int"`, "INT", "8001", "64", true},
		{`"int"`, "INT", "ffffffff0f", "-2147483648", true},
		{`"long"`, "BIGINT", "ffffffffffffffffff01", "-9223372036854775808", true},
		{`"long"`, "BIGINT", "ffffffffffffffffff02", "!does not fit its Avro schema", false},
		{`"long"`, "INT", "8080808010", "!2147483648 does not fit", false},
		{`"long"`, "FLOAT", "828080808084808020", "1.1529216E18", false}, // 2^60 + 2^36 + 1 rounds up
		{`"boolean"`, "BOOLEAN", "01", "true", true},
		{`"boolean"`, "BOOLEAN", "02", "!does not fit its Avro schema", false},
		{`"float"`, "FLOAT", "0000c0bf", "-1.5", true},
		{`"double"`, "DOUBLE", "000000000000f83f", "1.5", true},
		{`"string"`, "STRING", "04c3a9", `"é"`, true},
		{`"string"`, "STRING", "02ff", "!UTF-8", false},
		{`{"type":"array","items":"long"}`, "ARRAY<BIGINT>", "04063600", "[3,27]", true},
		{`{"type":"array","items":"long"}`, "ARRAY<BIGINT>", "010206023600", "[3,27]", false},
		{logical("int", "date"), "DATE", "01", `"1969-12-31"`, true},
		{logical("long", "time-micros"), "TIME(3)", "d00f", `"00:00:00.001"`, true},
		{logical("long", "timestamp-micros"), "TIMESTAMP_LTZ(6)", "01", `"1969-12-31 23:59:59.999999Z"`, true},
		{logical("long", "local-timestamp-nanos"), "TIMESTAMP(9)", "02", `"1970-01-01 00:00:00.000000001"`, true},
		{decimal("fixed", `"size":3,"precision":6,"scale":2`), "DECIMAL(6, 2)", "ffff7f", "-1.29", true},
		{decimal("bytes", `"precision":4`), "DECIMAL(6, 2)", "0207", "7", true},
		{decimal("bytes", `"precision":4`), "DECIMAL(6, 2)", "00", "!does not fit its Avro schema", false},
		{decimal("bytes", `"precision":90,"scale":80`), "DECIMAL(6, 2)", "027f", "0", false},
		{logical("bytes", "big-decimal"), "DECIMAL(6, 2)", "080404d204", "12.34", false},
		{logical("bytes", "big-decimal"), "DECIMAL(6, 2)", "06020701", "7E+1", false},
		{logical("bytes", "big-decimal"), "DECIMAL(6, 2)", "080207c701", "!7E100 does not fit", false},
		{logical("bytes", "big-decimal"), "STRING", "06020700", "!cannot be read as STRING", false},
		{uuid, "STRING", "00000000000040008000000000000001", `"00000000-0000-4000-8000-000000000001"`, true},

		// A logical type that is unknown or misplaced counts for nothing.
		{logical("long", "money"), "DECIMAL(6, 2)", "0e", "7", false},
		{logical("long", "my-timestamp-micros"), "TIMESTAMP(3)", "02", `"1970-01-01 00:00:00.001"`, false},
		{decimal("string", `"precision":4`), "STRING", "0237", `"7"`, true},
		{decimal("string", `"precision":4`), "DECIMAL(6, 2)", "0237", "!cannot be read as DECIMAL", false},
	} {
		schema := recordOf(`{"name":"v","type":` + c.schema + `}`)
		m, message := newMock(t, schema), must(hex.DecodeString("0000000001"+c.bytes))
		got, err := m.table("v " + c.column).read(message)
		if says, fails := strings.CutPrefix(c.value, "!"); fails {
			failsWith(t, err, says)
		} else if got != `{"v":`+c.value+`}` || err != nil {
			t.Errorf("%s of %s reads as %s, %v; want %s", c.bytes, c.schema, got, err, c.value)
		}
		if !c.writes {
			continue
		}
		if written, err := m.table("v "+c.column, "schema", schema).write(`{"v":` + c.value + `}`); err != nil || string(written) != string(message) {
			t.Errorf("%s as %s is written %x, %v; want %x", c.value, c.schema, written, err, message)
		}
	}
}

func TestAValueIsNeverWrittenInAnotherTypesForm(t *testing.T) {
	for schema, c := range map[string]struct{ column, value string }{
		`{"type":"string","logicalType":"date"}`:                                     {"DATE", `"2025-01-02"`},
		`{"type":"long","logicalType":"decimal","precision":4}`:                      {"DECIMAL(4, 0)", "1"},
		`{"type":"int","logicalType":"timestamp-millis"}`:                            {"TIMESTAMP(3)", `"2025-01-02 03:04:05"`},
		`{"type":"int","logicalType":"time-micros"}`:                                 {"TIME(3)", `"03:04:05"`},
		`{"type":"fixed","name":"f","size":16,"logicalType":"uuid"}`:                 {"STRING", `"sixteen letters."`},
		`{"type":"fixed","name":"f","size":1,"logicalType":"decimal","precision":4}`: {"DECIMAL(4, 0)", "1000"},
	} {
		if written, err := newMock(t).table("v "+c.column, "schema", recordOf(`{"name":"v","type":`+schema+`}`)).write(`{"v":` + c.value + `}`); err == nil {
			t.Errorf("%s as %s was written %x", c.value, schema, written)
		}
	}
}
