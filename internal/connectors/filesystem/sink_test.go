package filesystem

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/format/builtin"
	"github.com/pawl-sql/pawl/internal/types"
)

// writeAll commits each batch by itself, and ends the run.
func writeAll(t *testing.T, d vfs.FS, table connector.Table, batches ...connector.Batch) {
	t.Helper()
	r := contract.Open(t, sinkOn(d, table), "job").Claim()
	for _, b := range batches {
		r.Write(b)
	}
	check(t, r.Close())
}

func TestAFileThatOutlivesAHundredManifests(t *testing.T) {
	table := tableAt(t.TempDir(), with{rolloverOption: "1 h", inactivityOption: "1 h"})
	killed := contract.Open(t, sinkOn(vfs.Default, table), "job").Claim()
	var all []connector.Batch
	for id := range 100 {
		all = append(all, contract.Rows(fields, []any{id, "a"}))
		killed.Write(all[id])
	}
	contract.SameRows(t, "before the file rolls", readAll(t, table))
	last := contract.Rows(fields, []any{100, "b"})
	writeAll(t, vfs.Default, table, last)
	contract.SameRows(t, "after the restart", readAll(t, table), append(all, last)...)
}

func TestRollsBySize(t *testing.T) {
	d := vfs.NewMem()
	writeAll(t, d, tableAt(out, with{fileSizeOption: "1 kb"}), rows(0, 10), rows(10, 500), rows(500, 501), rows(501, 540))
	files := filesUnder(d, out)
	if inOrder(files) != jsonLines(0, 540) || len(files) > 14 {
		t.Fatalf("the output is %v", files)
	}
	for name, text := range files {
		if len(text) >= 1024+len(jsonLines(500, 501)) {
			t.Errorf("%s has %d bytes", name, len(text))
		}
	}
}

func TestOnlyLargeOutputGetsFilesOfItsOwn(t *testing.T) {
	d, table := vfs.NewMem(), tableAt(out, with{"format": "csv", "csv.header": "true"})
	const row = 1 << 16
	medium, large := 2*spillSize/row, ownFileSize/row
	batches := []connector.Batch{rows(0, 1), padded(0, medium, row), padded(0, medium, row), padded(0, large, row), rows(1, 2)}
	writeAll(t, d, table, batches...)
	files := filesUnder(d, out)
	var lines []int
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if lines = append(lines, strings.Count(files[name], "\n")-1); !strings.HasPrefix(files[name], "id,name\n") || path.Ext(name) != ".csv" {
			t.Errorf("%s begins %.20q", name, files[name])
		}
	}
	if want := []int{1 + 2*medium, large + 1}; !slices.Equal(lines, want) {
		t.Fatalf("the files have %v rows, want %v", lines, want)
	}
	if left := stagedFiles(d, "job"); len(left) > 0 {
		t.Fatalf("%v are left", left)
	}
}

func TestPartitions(t *testing.T) {
	columns := []connector.Field{{Name: "country", Type: types.String()}, fields[0], {Name: "_day", Type: types.Of(types.Date)}}
	dir := t.TempDir()
	table := at(connector.Table{Columns: columns, PartitionBy: []int{2, 0}}, dir, with{defaultNameOption: "none"})
	input := contract.Rows(columns, []any{"DE", 1, 0}, []any{"../a=b%41", 2, 0}, []any{nil, 3, nil}, []any{"DE", 4, 0}, []any{"Köln\n", 5, 1})
	writeAll(t, vfs.Default, table, input, input.Slice(0, 1))
	got := with{}
	for name, text := range filesUnder(vfs.Default, dir) {
		got[strings.TrimPrefix(path.Dir(name), dir+"/")] += "|" + strings.ReplaceAll(text, "\n", "")
	}
	want := with{
		"%5Fday=1970-01-01/country=DE":              `|{"id":1}{"id":4}{"id":1}`,
		"%5Fday=1970-01-01/country=..%2Fa%3Db%2541": `|{"id":2}`,
		"%5Fday=none/country=none":                  `|{"id":3}`,
		"%5Fday=1970-01-02/country=Köln%0A":         `|{"id":5}`,
	}
	if !maps.Equal(got, want) {
		t.Fatalf("the folders hold %v", got)
	}
	contract.SameRows(t, "read back", readAll(t, table), input, input.Slice(0, 1))

	add(t, dir+"/%5Fday=soon/country=DE/a", `{"id":6}`)
	_, _, err := reader(t, table, nil).Next()
	wantError(t, err, "%5Fday=soon", "DATE")
	add(t, dir+"/stray/a", `{"id":6}`)
	_, _, err = reader(t, at(table, dir+"/stray", nil), nil).Next()
	wantError(t, err, "stray/a", "no folder named country=")
}

func TestEveryTypeOfPartition(t *testing.T) {
	columns, row := []connector.Field{fields[0]}, []any{1}
	table := connector.Table{}
	for i, c := range []struct {
		typ   connector.Type
		value any
	}{
		{types.Of(types.Boolean), true}, {types.Of(types.TinyInt), -128}, {types.Of(types.SmallInt), 300}, {types.Of(types.Int), 70000},
		{types.Of(types.BigInt), 1 << 40}, {types.Of(types.Float), 0.1}, {types.Of(types.Double), -1e300}, {types.DecimalOf(6, 2), "12.30"},
		{types.Sized(types.Time, 3), 1234}, {types.Sized(types.Timestamp, 9), -1}, {types.Sized(types.TimestampLTZ, 3), 1000},
	} {
		columns, row = append(columns, connector.Field{Name: c.typ.Kind.String(), Type: c.typ}), append(row, c.value)
		table.PartitionBy = append(table.PartitionBy, i+1)
	}
	table.Columns = columns
	table = at(table, t.TempDir(), nil)
	writeAll(t, vfs.Default, table, contract.Rows(columns, row))
	contract.SameRows(t, "read back", readAll(t, table), contract.Rows(columns, row))
}

func TestWriterHoldsLittleHoweverManyPartitions(t *testing.T) {
	d, table := vfs.NewMem(), at(connector.Table{Columns: fields, PartitionBy: []int{0}}, out, nil)
	const partitions, width = 100, heldLimit / 80
	r := contract.Open(t, sinkOn(d, table), "job").Claim()
	w := must(r.Sink.NewWriter(t.Context(), connector.Attempt{Job: "job"}))
	must(w.Write(t.Context(), padded(0, partitions, width)))
	if receipt := must(w.Finish(t.Context())); len(receipt) > heldLimit/2 {
		t.Fatalf("the receipt has %d bytes", len(receipt))
	}
	r.Write(padded(0, partitions, width))
	check(t, r.Close())
	files := filesUnder(d, out)
	if len(files) != partitions || len(inOrder(files)) != partitions*(width+len(`{"name":"n"}`+"\n")) {
		t.Fatalf("%d files hold %d bytes", len(files), len(inOrder(files)))
	}
}

func TestRowsThatCannotBeWritten(t *testing.T) {
	tags := types.MapOf(types.String(), types.String())
	columns := []connector.Field{fields[1], {Name: "tags", Type: tags}}
	d, table := vfs.NewMem(), at(connector.Table{Columns: columns, PartitionBy: []int{0}}, out, nil)
	w := must(sinkOn(d, table).NewWriter(t.Context(), connector.Attempt{}))
	faults := must(w.Write(t.Context(), contract.Rows(columns,
		[]any{"a", nil}, []any{"b", []any{[]any{nil, "x"}}}, []any{strings.Repeat("/", 100), nil}, []any{"a", nil})))
	if len(faults) != 2 || faults[0].Row != 1 || faults[1].Row != 2 {
		t.Fatalf("the faults are %v", faults)
	}
	wantError(t, faults[1].Err, "column name", "limit is 255")
	r := must(decodeReceipt(must(w.Finish(t.Context()))))
	if len(r.Pieces) != 1 || string(r.Pieces[0].data) != strings.Repeat(`{"tags":null}`+"\n", 2) {
		t.Fatalf("the receipt is %+v", r)
	}
}

func TestChangelogReadsBackInCommitOrder(t *testing.T) {
	table := tableAt(t.TempDir(), with{"format": "debezium-json", fileSizeOption: "200 b"})
	if mode := sinkOn(vfs.Default, table).Changes(); mode != connector.Retract {
		t.Fatalf("the sink takes change mode %d", mode)
	}
	var written []connector.Batch
	for run := range 3 {
		b := rows(run*12, run*12+12)
		b.Changes = slices.Repeat([]connector.Change{connector.Insert, connector.Delete}, 6)
		written = append(written, b)
		writeAll(t, vfs.Default, table, b.Slice(0, 1), b.Slice(1, 12))
	}
	read := readAll(t, table)
	if got, want := contract.Lines(read...), contract.Lines(written...); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
	if last := read[len(read)-1]; last.Change(last.Rows-1) != connector.Delete {
		t.Fatal("the last change is not a delete")
	}
}

func TestSinkRefusals(t *testing.T) {
	file := t.TempDir() + "/a.json"
	add(t, file, "")
	wantError(t, sinkOn(vfs.Default, tableAt(file, nil)).Prepare(t.Context()), file, "needs a folder")
	for want, table := range map[string]connector.Table{
		"more than 0":  tableAt(out, with{fileSizeOption: "0"}),
		"every column": at(connector.Table{Columns: fields, PartitionBy: []int{0, 1}}, out, nil),
		"cannot name":  at(connector.Table{Columns: []connector.Field{fields[0], {Name: "b", Type: types.Bytes()}}, PartitionBy: []int{1}}, out, nil),
	} {
		_, err := Connector(builtin.Formats()).NewSink(table, connector.Feed{})
		wantError(t, err, want)
	}
}
