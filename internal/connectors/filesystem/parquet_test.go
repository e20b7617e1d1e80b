package filesystem

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/format/json"
	"github.com/pawl-sql/pawl/internal/format/parquet"
	"github.com/pawl-sql/pawl/internal/types"
)

var asParquet = with{formatOption: "parquet"}

func parquetOf(table connector.Table, rows connector.Batch) []byte {
	f := parquet.Format()
	encoder := must(f.NewEncoder(f.Config(table, "")))
	staged := slices.Clone(encoder.Header())
	encoder.Bind(rows)
	for row := range rows.Rows {
		staged = append(must(encoder.AppendRow(staged, row)), '\n')
	}
	var file bytes.Buffer
	return must(&file, parquet.Convert(&file, bytes.NewReader(staged))).Bytes()
}

// textOf returns a file's text, or the rows of a Parquet file as JSON.
func textOf(path string, data []byte) string {
	if filepath.Ext(path) != ".parquet" {
		return string(data)
	}
	f := must(parquet.Open(bytes.NewReader(data), int64(len(data))))
	rows, _, err := must(f.NewReader(fields, time.UTC)).Read(0, f.Rows())
	text, _ := format.AppendLines(nil, must(json.Format().NewEncoder(json.Format().Defaults(fields))), must(rows, err))
	return string(text)
}

func TestParquetSinkAtEveryStep(t *testing.T) {
	defer func(usual string) { storyFormat = usual }(storyFormat)
	storyFormat = "parquet"
	t.Run("power cut", TestPowerCutAtEveryStep)
	t.Run("disk error", TestDiskErrorAtEveryStep)
	t.Run("frozen run", TestFrozenRunWakesAtEveryStep)
	t.Run("damage", TestDamagedRowsNeverBecomeVisible)
}

func TestSmallBatchesShareAParquetFile(t *testing.T) {
	d := vfs.NewMem()
	old := contract.Open(t, sinkOn(d, tableAt(out, with{formatOption: "parquet", rolloverOption: "1 h"})), "job").Claim()
	for id := range 20 {
		old.Write(rows(id, id+1))
	}
	contract.Open(t, sinkOn(d, tableAt(out, nil)), "job").Claim() // its DDL has changed
	if files := filesUnder(d, out); len(files) != 1 || inOrder(files) != jsonLines(0, 20) || len(stagedFiles(d, "job")) > 0 {
		t.Fatalf("the output is %v, and %v are staged", files, stagedFiles(d, "job"))
	}
}

func TestParquetSourceContract(t *testing.T) {
	for name, options := range map[string]with{"bounded": asParquet, "monitored": {formatOption: "parquet", monitorOption: "5 ms"}} {
		t.Run(name, contract.Sources{New: func(t *testing.T, table connector.Table) contract.Input {
			dir, appends := t.TempDir(), 0
			table = at(table, dir, options)
			return contract.Input{
				Open: func(scan connector.Scan) connector.Source { return sourceOf(table, scan) },
				Append: func(rows connector.Batch) {
					appends++
					appendBytes(t, filepath.Join(dir, fmt.Sprint(appends, ".parquet")), parquetOf(table, rows))
				},
			}
		}}.Test)
	}
}

func TestParquetRowGroupsAreSpans(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.parquet")
	table := tableAt(path, asParquet)
	const width, count = 1 << 16, 600
	var all [][]any
	for id := range count {
		all = append(all, []any{id, fmt.Sprintf("%0*d", width, id)})
	}
	appendBytes(t, path, parquetOf(table, contract.Rows(fields, all...)))
	r := reader(t, table, nil)
	r.Request.MaxBytes = 0
	plan, batches, err := r.Next()
	check(t, err)
	if len(plan.Spans) != 2 {
		t.Errorf("two row groups make %d spans", len(plan.Spans))
	}
	if largest := slices.MaxFunc(batches, func(a, b connector.Batch) int { return a.Size() - b.Size() }).Size(); largest > 4<<20 {
		t.Errorf("a batch has %d bytes", largest)
	}
	contract.SameRows(t, "the rows", append(batches, r.Drain()...), contract.Rows(fields, all...))
}

func TestParquetFileThatChanges(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.parquet")
	table, monitored := tableAt(path, asParquet), tableAt(path, with{formatOption: "parquet", monitorOption: "1 h"})
	whole := parquetOf(table, rows(0, 10))

	appendBytes(t, path, whole[:len(whole)/2])
	_, _, err := reader(t, table, nil).Next()
	wantError(t, err, path, "no footer")
	if plan, _, err := reader(t, monitored, nil).Next(); err != nil || len(plan.Spans) > 0 {
		t.Fatalf("half a monitored file gives %d spans and the error %v", len(plan.Spans), err)
	}

	appendBytes(t, path, whole[len(whole)/2:])
	r := reader(t, table, nil)
	r.Request.MaxRecords = 4
	_, first, err := r.Next()
	check(t, err)
	contract.SameRows(t, "the first batch", first, rows(0, 4))

	check(t, os.WriteFile(path, parquetOf(table, rows(20, 30)), 0o666))
	_, _, err = reader(t, table, r.Request.At).Next()
	wantError(t, err, "rewritten after its first 4 rows")
	again := tableAt(path, with{formatOption: "parquet", changedOption: "reread"})
	contract.SameRows(t, "the new file", reader(t, again, r.Request.At).Drain(), rows(20, 30))
}

func TestParquetValueThatDoesNotFit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.parquet")
	appendBytes(t, path, parquetOf(tableAt(path, asParquet), rows(126, 130)))
	narrow := []connector.Field{{Name: "ID", Type: types.Of(types.TinyInt)}, {Name: "added", Type: types.String()}}
	r := reader(t, at(connector.Table{Columns: narrow}, path, asParquet), nil)
	contract.SameRows(t, "the rows", r.Drain(), contract.Rows(narrow, []any{126, nil}, []any{127, nil}))
	if len(r.Rejected) != 2 {
		t.Fatalf("%d rows were rejected", len(r.Rejected))
	}
	wantError(t, r.Rejected[1], path+", row 4: column ID is declared TINYINT: 129 does not fit")
}
