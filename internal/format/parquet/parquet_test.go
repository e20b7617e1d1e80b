package parquet

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/testserver"
	"github.com/pawl-sql/pawl/internal/types"
)

type (
	with = map[string]string
	list = []any
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func named(name string, t connector.Type) connector.Field {
	return connector.Field{Name: name, Type: t}
}

func stage(fields []connector.Field, options with, zone *time.Location, rows connector.Batch) ([]byte, []connector.RowError) {
	f := Format()
	table := connector.Table{Columns: fields, Options: must(connector.ParseOptions(f.Declare(""), options)), Zone: zone}
	e := must(f.NewEncoder(f.Config(table, "")))
	return format.AppendLines(slices.Clone(e.Header()), e, rows)
}

func fileOf(t testing.TB, fields []connector.Field, options with, zone *time.Location, rows connector.Batch) []byte {
	t.Helper()
	staged, faults := stage(fields, options, zone, rows)
	var data bytes.Buffer
	if err := Convert(&data, bytes.NewReader(staged)); err != nil || len(faults) > 0 {
		t.Fatal(err, faults)
	}
	return data.Bytes()
}

// readFrom returns a file's rows from the given one on, and fails at the first fault.
func readFrom(data []byte, fields []connector.Field, zone *time.Location, row int64) (all []connector.Batch, err error) {
	f, err := Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, err
	}
	if err := f.Check(fields); err != nil {
		return nil, err
	}
	for r := must(f.NewReader(fields, zone)); row < min(f.Rows(), 1e5); {
		rows, faults, err := r.Read(row, f.Rows())
		if err != nil {
			return nil, err
		} else if len(faults) > 0 {
			return nil, faults[0].Err
		}
		all, row = append(all, rows), row+int64(rows.Rows)
	}
	return all, nil
}

// peerTable is the table of testdata/peer.py.
func peerTable(times int) ([]connector.Field, connector.Batch) {
	fields := []connector.Field{
		named("flag", types.Of(types.Boolean)), named("tiny", types.Of(types.TinyInt)), named("unsigned", types.Of(types.BigInt)),
		named("small", types.DecimalOf(6, 2)), named("large", types.DecimalOf(38, 0)), named("ratio", types.Of(types.Double)),
		named("text", types.String()), named("day", types.Of(types.Date)), named("clock", types.Sized(types.Time, 3)),
		named("at", types.Sized(types.Timestamp, 6)), named("grid", types.ArrayOf(types.ArrayOf(types.Of(types.Int)))),
		named("pairs", types.MapOf(types.String(), types.RowOf(named("n", types.Of(types.BigInt)), named("tags", types.ArrayOf(types.String()))))),
	}
	return fields, contract.Rows(fields, slices.Repeat([][]any{
		{true, -128, 1<<32 - 1, "-9999.99", "-" + strings.Repeat("9", 38), 0.1, "日本", -1, 1, -1,
			list{list{1, nil}, list{}, nil}, list{list{"a", list{1, list{"x"}}}, list{"b", nil}}},
		make(list, len(fields)),
		{false, 127, 0, "0.10", "128", -1e300, "", 2, 86399999, 86400_000_000, list{}, list{list{"c", list{nil, list{}}}}},
	}, times)...)
}

func TestFilesAreExchangedWithPyarrow(t *testing.T) {
	python, folder := testserver.Paimon(t), t.TempDir()
	peer := func(args ...string) {
		if output, err := exec.CommandContext(t.Context(), python, append([]string{"testdata/peer.py"}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	fields, want := peerTable(2000)
	lines := contract.Lines(want)
	peer("write", folder)
	for _, style := range []string{"default", "plain", "int96", "v2", "delta", "delta_v2", "delta_nested"} {
		for _, from := range []int{0, 4001} {
			got, err := readFrom(must(os.ReadFile(filepath.Join(folder, style))), fields, time.UTC, int64(from))
			if err != nil || !slices.Equal(contract.Lines(got...), lines[from:]) {
				t.Errorf("%s, from row %d: other rows, or the error %v", style, from, err)
			}
		}
	}
	_, err := readFrom(must(os.ReadFile(filepath.Join(folder, "delta_fixed"))), fields, time.UTC, 0)
	if err == nil || !strings.Contains(err.Error(), "column large: DELTA_BYTE_ARRAY is not supported") {
		t.Errorf("delta-encoded decimals give the error %v", err)
	}
	codecs := []string{"uncompressed", "snappy", "gzip", "zstd", "brotli", "lz4_raw"}
	for i, codec := range codecs {
		options := with{"parquet.compression": codec, "parquet.write.int64.timestamp": []string{"true", "false"}[i%2]}
		if err := os.WriteFile(filepath.Join(folder, codec), fileOf(t, fields, options, time.UTC, want), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	peer(append([]string{"check", folder}, codecs...)...)
}

func TestOlderListLayouts(t *testing.T) {
	repeated, integer := pq.Repetitions.Repeated, types.Of(types.Int)
	inList := func(n schema.Node) schema.Node {
		return must(schema.NewGroupNodeConverted("c", pq.Repetitions.Required, schema.FieldList{n}, schema.ConvertedTypes.List, -1))
	}
	record := must(schema.NewGroupNode("array", repeated, schema.FieldList{schema.NewInt32Node("n", pq.Repetitions.Required, -1)}, -1))
	for _, c := range []struct {
		stored      schema.Node
		element     connector.Type
		first, last list
	}{
		{schema.NewInt32Node("c", repeated, -1), integer, list{1, 2}, list{3}},
		{inList(schema.NewInt32Node("element", repeated, -1)), integer, list{1, 2}, list{3}},
		{inList(record), types.RowOf(named("n", integer)), list{list{1}, list{2}}, list{list{3}}},
	} {
		var data bytes.Buffer
		w := file.NewParquetWriter(&data, must(schema.NewGroupNode("schema", pq.Repetitions.Required, schema.FieldList{c.stored}, -1)))
		chunk := must(must(w.AppendBufferedRowGroupChecked()).Column(0)).(*file.Int32ColumnChunkWriter)
		must(chunk.WriteBatch([]int32{1, 2, 3}, []int16{1, 1, 0, 1}, []int16{0, 1, 0, 0}))
		fields := []connector.Field{named("c", types.ArrayOf(c.element))}
		got := must(readFrom(must(&data, w.Close()).Bytes(), fields, time.UTC, 0))
		contract.SameRows(t, "the lists", got, contract.Rows(fields, list{c.first}, list{list{}}, list{c.last}))
	}
}

func TestValuesAreExactOrRefused(t *testing.T) {
	integer, stamp := types.Of(types.Int), func(digits int) connector.Type { return types.Sized(types.Timestamp, digits) }
	for _, c := range []struct {
		stored, declared connector.Type
		value, want      any
		refusal          string
	}{
		{integer, types.Of(types.BigInt), -1, -1, ""},
		{integer, types.DecimalOf(5, 2), -999, "-999", ""},
		{integer, types.DecimalOf(5, 2), 1000, nil, "1000 does not fit"},
		{integer, types.String(), 1, nil, "column c is declared STRING, and the file has INT32"},
		{integer, integer.Required(), nil, nil, "column c is NOT NULL"},
		{types.DecimalOf(9, 3), types.DecimalOf(4, 1), "-1.200", "-1.2", ""},
		{types.DecimalOf(9, 3), types.DecimalOf(4, 1), "1.25", nil, "1.250 does not fit"},
		{types.Of(types.Double), types.Of(types.Float), 0.1, nil, "the file has DOUBLE"},
		{types.Of(types.Date), integer, 1, nil, "the file has INT32 as Date"},
		{types.Bytes(), types.String(), "\xff", nil, "not UTF-8"},
		{stamp(6), stamp(9), -1, -1000, ""},
		{stamp(6), stamp(3), -1, nil, "1969-12-31 23:59:59.999999 does not fit"},
		{types.ArrayOf(integer), types.ArrayOf(types.Of(types.TinyInt)), list{1, nil, 300}, nil, "column c[] is declared TINYINT: 300"},
		{types.ArrayOf(integer), types.ArrayOf(integer.Required()), list{1, nil}, nil, "column c[] is NOT NULL"},
		{types.ArrayOf(integer), types.ArrayOf(integer.Required()), list{}, list{}, ""},
		{types.ArrayOf(integer), integer, list{}, nil, "the file has ARRAY"},
		{types.RowOf(named("a", integer), named("b", integer)), types.RowOf(named("new", integer), named("B", integer)), list{1, 2}, list{nil, 2}, ""},
	} {
		stored, declared := []connector.Field{named("c", c.stored)}, []connector.Field{named("c", c.declared)}
		got, err := readFrom(fileOf(t, stored, nil, time.UTC, contract.Rows(stored, list{c.value})), declared, time.UTC, 0)
		if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s as %s gives the error %v, want %q", c.stored, c.declared, err, c.refusal)
		} else if err == nil {
			contract.SameRows(t, c.declared.String(), got, contract.Rows(declared, list{c.want}))
		}
	}
}

func TestZoneAppliesBetweenClocksAndInstants(t *testing.T) {
	const hour = 3600_000_000
	fields := []connector.Field{named("clock", types.Sized(types.Timestamp, 6)), named("instant", types.Sized(types.TimestampLTZ, 6))}
	zone, rows := must(types.ParseZone("GMT+02:00")), contract.Rows(fields, list{0, 0})
	for _, c := range []struct {
		options with
		readIn  *time.Location
		clock   int
	}{
		{nil, zone, 0},
		{nil, time.UTC, -2 * hour},
		{with{"parquet.utc-timezone": "true"}, time.UTC, 0},
		{with{"parquet.write.int64.timestamp": "true"}, time.UTC, 0},
		{with{"parquet.write.int64.timestamp": "true"}, zone, 0},
	} {
		contract.SameRows(t, "the row", must(readFrom(fileOf(t, fields, c.options, zone, rows), fields, c.readIn, 0)), contract.Rows(fields, list{c.clock, 0}))
	}
}

func TestRowsThatCannotBeWrittenAreRefusedWhenStaged(t *testing.T) {
	stamp, skipped := types.Sized(types.Timestamp, 6), int(time.Date(2024, 3, 31, 2, 30, 0, 0, time.UTC).UnixMicro())
	for refusal, c := range map[string]struct {
		typ     connector.Type
		value   any
		options with
	}{
		"NULL key":                    {types.ArrayOf(types.MapOf(types.String(), stamp)), list{list{list{nil, 0}}}, nil},
		"skip 2024-03-31 02:30:00":    {stamp, skipped, nil},
		"parquet.timestamp.time.unit": {stamp, 1, with{"parquet.write.int64.timestamp": "true", "parquet.timestamp.time.unit": "millis"}},
	} {
		fields := []connector.Field{named("c", c.typ)}
		_, faults := stage(fields, c.options, must(types.ParseZone("Europe/Berlin")), contract.Rows(fields, list{nil}, list{c.value}))
		if len(faults) != 1 || faults[0].Row != 1 || !strings.Contains(faults[0].Err.Error(), refusal) {
			t.Errorf("the faults are %v, want %q for row 1", faults, refusal)
		}
	}
}

func TestDamageToStagedRowsIsNoticed(t *testing.T) {
	fields, rows := peerTable(1)
	staged, _ := stage(fields, nil, time.UTC, rows)
	flipped := slices.Clone(staged)
	flipped[len(flipped)-5]++
	newer := append(appendFrame(nil, []byte(`{"version":2}`)), '\n')
	for data, want := range (with{string(staged[:len(staged)-3]): "damaged", string(flipped): "damaged", string(newer): "version 2"}) {
		if err := Convert(io.Discard, strings.NewReader(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	fields, rows := peerTable(1)
	whole := fileOf(f, fields, with{"parquet.compression": "uncompressed"}, time.UTC, rows)
	for i := 0; i < len(whole); i += 13 {
		damaged := slices.Clone(whole)
		damaged[i] ^= byte(1 + i%7)
		f.Add(damaged)
	}
	for _, option := range []pq.WriterProperty{
		pq.WithEncoding(pq.Encodings.DeltaByteArray), pq.WithEncoding(pq.Encodings.DeltaLengthByteArray),
		pq.WithCompression(compress.Codecs.Snappy), pq.WithCompression(compress.Codecs.Zstd),
	} {
		f.Add(textFile(option))
		f.Add(textFile(option, pq.WithDataPageVersion(pq.DataPageV2)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		batches, _ := readFrom(data, fields, time.UTC, 0)
		for _, b := range batches {
			if lines := contract.Lines(b); len(lines) != b.Rows || b.Columns[len(fields)-1].Len() != b.Rows {
				t.Fatal("the columns of a batch differ in length")
			}
		}
	})
}
