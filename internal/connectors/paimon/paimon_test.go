package paimon

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/paimon/paimontest"
	"github.com/pawl-sql/pawl/internal/operator/lookup"
	"github.com/pawl-sql/pawl/internal/testserver"
	"github.com/pawl-sql/pawl/internal/types"
)

type (
	with = map[string]string
	row  = []any
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one that says %q", err, part)
	}
}

var (
	startWriter sync.Once
	writer      *paimontest.Writer
)

// stored is a table that Paimon has written, with its DDL.
type stored struct {
	paimontest.Table
	t   testing.TB
	ddl connector.Table
}

func create(t testing.TB, ddl connector.Table, more with) *stored {
	t.Helper()
	python := testserver.Paimon(t)
	startWriter.Do(func() { writer = must(paimontest.Start(python)) })
	given := with{"bucket": "4"}
	maps.Copy(given, more)
	table, err := writer.Create(t.TempDir(), ddl, given)
	check(t, err)
	ddl.Options = must(connector.ParseOptions(options(), with{pathOption: table.Path(), intervalOption: "0 s"}))
	return &stored{table, t, ddl}
}

func (s *stored) write(rows ...row) {
	s.t.Helper()
	check(s.t, s.Write(s.ddl.Columns, contract.Rows(s.ddl.Columns, rows...)))
}

func (s *stored) lookup(keys ...int) *Lookup {
	probe := connector.Probe{Keys: keys}
	for i := range s.ddl.Columns {
		probe.Columns = append(probe.Columns, i)
	}
	return must(newLookup(s.ddl, probe)).(*Lookup)
}

// ask looks up the ids from 0 to 9, in a join on one BIGINT.
func ask(t *testing.T, l *Lookup) (connector.Batch, error) {
	f, err := l.Open(t.Context(), connector.Task{Parallelism: 1})
	if err != nil {
		return connector.Batch{}, err
	}
	m, err := f.Fetch(t.Context(), contract.Rows([]connector.Field{id}, numbers(10)...))
	return m.Rows, err
}

func expect(t *testing.T, l *Lookup, rows ...row) {
	t.Helper()
	got, err := ask(t, l)
	check(t, err)
	contract.SameRows(t, "the rows", []connector.Batch{got}, contract.Rows(l.table.Columns, rows...))
}

func numbers(n int, more ...any) (rows []row) {
	for i := range n {
		rows = append(rows, append(row{i}, more...))
	}
	return rows
}

func text(name string) connector.Field { return connector.Field{Name: name, Type: types.String()} }

func keyed(more ...connector.Field) connector.Table {
	return connector.Table{Columns: append([]connector.Field{id}, more...), PrimaryKey: []int{0}}
}

var id = required("id", types.Of(types.BigInt))

// Loading a bucket checks each row's bucket number, so this also compares them with Paimon's for every type of key.
func TestContract(t *testing.T) {
	contract.Lookups{
		AnyColumn: true,
		Holds:     func(t connector.Type) bool { return t.Kind != types.Multiset }, // which pypaimon cannot write
		// pypaimon hashes only the microseconds, and Paimon's Java all digits.
		Keys: func(t connector.Type) bool { return !t.IsTimestamp() || t.Precision <= 6 },
		New: func(t *testing.T, table connector.Table, rows connector.Batch) contract.Dimension {
			buckets := "97"
			if rows.Rows > 100 {
				buckets = "3"
			}
			s := create(t, table, with{"bucket": buckets})
			check(t, s.Write(table.Columns, rows))
			return contract.Dimension{
				Open:  func(probe connector.Probe) connector.Lookup { return must(newLookup(s.ddl, probe)) },
				Break: func() { check(t, os.RemoveAll(filepath.Join(s.Path(), "snapshot"))) },
			}
		},
	}.Test(t)
}

// The hashes are those of Flink's BinaryRowData, whose layout and hash Paimon's Java has too.
func TestHashes(t *testing.T) {
	type key = []connector.Type
	integer, stamp := types.Of(types.Int), 1704067200_000_000
	for hash, c := range map[int32]struct {
		key    key
		values row
	}{
		1133687267:  {key{integer}, row{-1}},
		-821098432:  {key{id.Type}, row{-1}},
		557672611:   {key{types.Of(types.SmallInt)}, row{-2}},
		302122119:   {key{types.String()}, row{""}},
		-1431907323: {key{types.String()}, row{"abcdefg"}},
		-843760178:  {key{types.String()}, row{"abcdefgh"}},
		767607022:   {key{types.DecimalOf(10, 2)}, row{"123.45"}},
		-605613085:  {key{types.DecimalOf(20, 2)}, row{"-123.45"}},
		985649424:   {key{types.Sized(types.Timestamp, 3)}, row{stamp + 123000}},
		941252157:   {key{types.Sized(types.Timestamp, 6)}, row{stamp + 123456}},
		1018195093:  {key{integer, types.String()}, row{7, "customer-42"}},
	} {
		var fields []connector.Field
		for _, t := range c.key {
			fields = append(fields, connector.Field{Type: t})
		}
		if got := hashRows(c.key, contract.Rows(fields, c.values).Columns, 1)[0]; got != hash {
			t.Errorf("%v hashes to %d, want %d", c.values, got, hash)
		}
	}
}

func TestBucketKeysThatTheContractLeavesOut(t *testing.T) {
	ddl := keyed(required("f", types.Of(types.Float)), required("d", types.Of(types.Double)), required("at", types.Sized(types.Timestamp, 9)))
	ddl.PrimaryKey = []int{0, 1, 2, 3}
	s := create(t, ddl, with{"bucket": "97", "bucket-key": "d,at,f"})
	s.write(row{0, -1.5, 0.1, -1000}, row{1, 0.25, -1e300, 1_234_567_000})
	keys := contract.Rows(ddl.Columns[1:], row{-1.5, 0.1, -1000}, row{0.25, -1e300, 1_234_567_000})
	if m := must(must(s.lookup(1, 2, 3).Open(t.Context(), connector.Task{})).Fetch(t.Context(), keys)); m.Rows.Rows != 2 {
		t.Errorf("%d of 2 rows were found", m.Rows.Rows)
	}
}

func TestMerging(t *testing.T) {
	for name, c := range map[string]struct {
		options with
		want    []row
	}{
		"the last write wins": {nil, []row{{0, "+U", "a"}, {3, "+I", "m"}, {4, "+I", nil}}},
		"by a sequence field": {with{"sequence.field": "v"}, []row{{0, "+I", "m"}, {2, "+I", "m"}, {3, "+I", "m"}, {4, "+I", "m"}}},
		"deletes are ignored": {with{"ignore-delete": "true"}, []row{{0, "+U", "a"}, {1, "+I", "m"}, {2, "+I", "m"}, {3, "+I", "m"}, {4, "+I", nil}}},
	} {
		t.Run(name, func(t *testing.T) {
			s := create(t, keyed(text("op"), text("v")), with{"rowkind.field": "op", "sequence.field": c.options["sequence.field"]})
			l := s.lookup(0)
			expect(t, l)
			s.write(numbers(5, "+I", "m")...)
			expect(t, l, numbers(5, "+I", "m")...)
			s.write(row{0, "+U", "a"}, row{1, "-D", "z"}, row{2, "-U", "a"}, row{4, "+I", nil}, row{5, "-D", "a"})
			if c.options["ignore-delete"] != "" {
				s.editSchema(`"bucket":`, `"ignore-delete": "true", "bucket":`)
			}
			expect(t, l, c.want...)
		})
	}
}

// editSchema makes a change to the first schema that pypaimon would refuse.
func (s *stored) editSchema(old, edited string) {
	path := filepath.Join(s.Path(), "schema", "schema-0")
	before := string(must(os.ReadFile(path)))
	if !strings.Contains(before, old) {
		s.t.Fatalf("there is no %s in\n%s", old, before)
	}
	check(s.t, os.WriteFile(path, []byte(strings.Replace(before, old, edited, 1)), 0o666))
}

func TestPartitionsAndRescaling(t *testing.T) {
	ddl := keyed(required("region", types.String()), required("day", types.Of(types.Date)), text("v"))
	ddl.PrimaryKey, ddl.PartitionBy = []int{0, 1, 2}, []int{1, 2}
	s := create(t, ddl, nil)
	s.write(slices.Concat(numbers(8, "e:u", 1, "old"), numbers(8, "", 2, "old"))...)
	l := s.lookup(0)
	expect(t, l, slices.Concat(numbers(8, "e:u", 1, "old"), numbers(8, "", 2, "old"))...)
	check(t, s.Alter("set_option", "bucket", "3"))
	check(t, s.Overwrite(ddl.Columns, contract.Rows(ddl.Columns, numbers(6, "e:u", 1, "new")...)))
	s.write(numbers(7, "us", 3, "new")...)
	expect(t, l, slices.Concat(numbers(6, "e:u", 1, "new"), numbers(8, "", 2, "old"), numbers(7, "us", 3, "new"))...)
	if counts := l.view.Load().counts; !slices.Equal(counts, []int32{3, 4}) {
		t.Errorf("the partitions have %v buckets", counts)
	}
}

func TestSchemaEvolution(t *testing.T) {
	s := create(t, keyed(text("a"), text("b"), connector.Field{Name: "n", Type: types.Of(types.Int)}), nil)
	s.write(row{0, "was a", "was b", 7})
	old := s.lookup(0)
	expect(t, old, row{0, "was a", "was b", 7})
	for _, change := range [][]string{{"drop_column", "b"}, {"rename_column", "a", "b"}, {"add_column", "a", "STRING"}, {"update_column_type", "n", "BIGINT"}} {
		check(t, s.Alter(change...))
	}
	_, err := ask(t, old)
	wantError(t, err, "column n is declared INT, and is BIGINT in the table")
	s.ddl.Columns = []connector.Field{id, text("a"), text("b"), {Name: "n", Type: types.Of(types.BigInt)}}
	s.write(row{1, "new a", "new b", 1 << 40})
	expect(t, s.lookup(0), row{0, nil, "was a", 7}, row{1, "new a", "new b", 1 << 40})

	check(t, s.Alter("update_column_type", "n", "STRING"))
	s.ddl.Columns[3] = text("n")
	_, err = ask(t, s.lookup(0))
	wantError(t, err, "INT to STRING")
}

func TestWorkersLoadTheirOwnBuckets(t *testing.T) {
	s, all := create(t, keyed(text("v")), nil), numbers(400, "v")
	s.write(all...)
	if p := must(s.lookup(1).Partitioner()); p != nil {
		t.Error("there is a partitioner for keys that lack the bucket key")
	}
	keys := contract.Rows(s.ddl.Columns[:1], numbers(len(all))...)
	for _, workers := range []int{1, 3, 4, 7} {
		places := must(must(s.lookup(0).Partitioner()).Partition(t.Context(), keys, workers))
		answered := 0
		for worker := range workers {
			l := s.lookup(0)
			f := must(l.Open(t.Context(), connector.Task{Index: worker, Parallelism: workers, Partitioned: true}))
			preloaded, _ := l.Held()
			if bytes := lookup.Resident(l).ResidentBytes(); bytes < 40*preloaded || bytes > 200*preloaded {
				t.Errorf("%d short rows count as %d bytes", preloaded, bytes)
			}
			var own []int32
			for i, place := range places {
				if int(place) == worker {
					own = append(own, int32(i))
				}
			}
			answered += must(f.Fetch(t.Context(), keys.Take(own))).Rows.Rows
			if held, _ := l.Held(); len(own) == 0 || held != preloaded || workers <= 4 && held != int64(len(own)) || workers > 4 && held > 130 {
				t.Errorf("worker %d of %d has %d keys, and holds %d rows and then %d", worker, workers, len(own), preloaded, held)
			}
		}
		if answered != len(all) {
			t.Errorf("%d workers found %d rows", workers, answered)
		}
	}
}

func TestChangesAreReported(t *testing.T) {
	s := create(t, keyed(text("op"), text("v")), with{"rowkind.field": "op"})
	s.write(numbers(3, "+I", "old")...)
	l, reports := s.lookup(0), make(chan connector.Changed, 10)
	var watching sync.WaitGroup
	t.Cleanup(watching.Wait)
	watching.Go(func() {
		defer close(reports)
		_ = l.Watch(t.Context(), func(c connector.Changed) { reports <- c })
	})
	if first := <-reports; !first.All {
		t.Fatal("the first report is not for all keys")
	}
	expect(t, l, numbers(3, "+I", "old")...)
	s.write(row{0, "+I", "old"}, row{1, "+I", "new"}, row{2, "-D", "old"}, row{9, "+I", "new"})
	changed := <-reports
	if keys := slices.Compact(slices.Sorted(slices.Values(contract.Lines(changed.Keys)))); changed.All || fmt.Sprint(keys) != "[1 2 9]" {
		t.Errorf("the changed keys are %v, or all: %v", keys, changed.All)
	}
	expect(t, l, row{0, "+I", "old"}, row{1, "+I", "new"}, row{9, "+I", "new"})
}

func TestSnapshotThatCannotBeAppliedIsTriedAgain(t *testing.T) {
	s := create(t, keyed(text("v")), with{"bucket": "1"})
	s.write(row{0, "old"})
	l := s.lookup(0)
	expect(t, l, row{0, "old"})
	s.write(row{0, "new"})
	folder := filepath.Join(s.Path(), "bucket-0")
	check(t, os.Rename(folder, folder+"-away"))
	if _, err := ask(t, l); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing file gives the error %v", err)
	}
	check(t, os.Rename(folder+"-away", folder))
	expect(t, l, row{0, "new"})
}

func TestExpiredFilesForceARefresh(t *testing.T) {
	s := create(t, keyed(text("v")), with{"bucket": "1"})
	s.write(row{0, "old"})
	l, expired := s.lookup(0), must(filepath.Glob(filepath.Join(s.Path(), "bucket-0", "*")))
	l.interval = 1 << 50
	must(l.Open(t.Context(), connector.Task{}))
	check(t, s.Overwrite(s.ddl.Columns, contract.Rows(s.ddl.Columns, row{1, "new"})))
	check(t, os.Remove(expired[0]))
	expect(t, l, row{1, "new"})
}

func TestRefusals(t *testing.T) {
	for want, options := range map[string]with{
		"dynamic buckets":                     {"bucket": "-1"},
		"postponed buckets":                   {"bucket": "-2"},
		"'merge-engine' = 'partial-update'":   {"merge-engine": "partial-update"},
		"'deletion-vectors.enabled' = 'true'": {"deletion-vectors.enabled": "true"},
		"'bucket-function.type' = 'hive'":     {"bucket-function.type": "hive"},
		"ORC files are not supported":         {"file.format": "orc", "file.compression": "zstd"},
	} {
		s := create(t, keyed(text("v")), options)
		if options["file.format"] != "" {
			s.write(row{0, "v"})
		}
		_, err := ask(t, s.lookup(0))
		wantError(t, err, want)
	}
	_, err := ask(t, create(t, connector.Table{Columns: []connector.Field{id}}, with{"bucket": "-1"}).lookup(0))
	wantError(t, err, "no primary key")

	ddl := keyed(required("name", types.String()))
	ddl.PrimaryKey = []int{0, 1}
	s := create(t, ddl, with{"bucket-key": "name"})
	s.write(numbers(10, "n")...)
	s.editSchema(`"bucket-key": "name"`, `"bucket-key": "id"`)
	_, err = ask(t, s.lookup(0))
	wantError(t, err, "bucket function puts in another")
	s.ddl.PrimaryKey = []int{0}
	_, err = ask(t, s.lookup(0))
	wantError(t, err, "PRIMARY KEY lacks name")
	s.ddl.Columns[1].Name = "nam"
	_, err = ask(t, s.lookup(0))
	wantError(t, err, `no column nam; did you mean`)

	for want, given := range map[string]with{
		"s3:// is not supported":   {pathOption: "s3://bucket/t"},
		"option 'scan.partitions'": {pathOption: "t", "scan.partitions": "max_pt()"},
		"there is no Paimon table": {pathOption: t.TempDir()},
	} {
		ddl.Options = must(connector.ParseOptions(options(), given))
		l, err := newLookup(ddl, connector.Probe{Keys: []int{0}})
		if err == nil {
			_, err = ask(t, l.(*Lookup))
		}
		wantError(t, err, want)
	}
}

func FuzzMetadata(f *testing.F) {
	ddl := keyed(connector.Field{Name: "v", Type: types.MapOf(types.String(), types.RowOf(text("a")))})
	s := create(f, ddl, with{"manifest.compression": "null"})
	s.write(row{0, nil})
	for _, path := range must(filepath.Glob(filepath.Join(s.Path(), "[sm]*", "*"))) {
		whole := must(os.ReadFile(path))
		f.Add(whole)
		for i := 0; i < len(whole); i += 37 {
			f.Add(whole[:i])
			f.Add(slices.Concat(whole[:i], []byte{whole[i] + 1}, whole[i+1:]))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := parseSchema(data); err == nil {
			if l, err := newLayout(s, ddl, connector.Probe{Keys: []int{0}, Columns: []int{1}}); err == nil && l.buckets < 1 {
				t.Fatalf("a table of %d buckets is accepted", l.buckets)
			}
		}
		if s, err := parseSnapshot(data); err == nil && s == (snapshot{}) {
			t.Fatal("a snapshot passes for none")
		}
		_, _ = parseManifestList(data)
		entries, _ := parseManifest(data)
		for _, e := range entries {
			l := &listing{files: map[bucketID][]dataFile{}}
			if l.sort([]dataFile{e.dataFile}) == nil && newView("", nil, l).slots[e.bucket] == nil {
				t.Fatalf("%v is accepted, and no lookup would read it", e)
			}
		}
	})
}
