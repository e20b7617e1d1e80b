package jdbc_test

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/contract/process"
	"github.com/pawl-sql/pawl/internal/connectors/jdbc"
	"github.com/pawl-sql/pawl/internal/connectors/jdbc/jdbctest"
	"github.com/pawl-sql/pawl/internal/testserver"
	"github.com/pawl-sql/pawl/internal/types"
)

// fixture is a real table, and the means to fill and read it.
type fixture struct {
	t     *testing.T
	name  string
	table connector.Table
}

func (s system) fixture(t *testing.T, table connector.Table) fixture {
	t.Helper()
	return s.existing(t, s.create(t, table), table, nil)
}

func (f fixture) sink(feed connector.Feed) connector.Sink {
	return must(jdbc.Connector().NewSink(f.table, feed))
}

func (f fixture) source(scan connector.Scan) connector.Source {
	return must(jdbc.Connector().NewSource(f.table, scan))
}

func (f fixture) lookup(probe connector.Probe) connector.Lookup {
	return must(jdbc.Connector().NewLookup(f.table, probe))
}

func (f fixture) run() *contract.Run {
	return contract.Open(f.t, f.sink(connector.Feed{}), f.name).Claim()
}

func (f fixture) insert(rows connector.Batch) { f.run().Write(rows) }

func (f fixture) reader(at connector.Offsets) *contract.Reader {
	var scan connector.Scan
	for i := range f.table.Columns {
		scan.Columns = append(scan.Columns, i)
	}
	return contract.Read(f.t, f.source(scan), at)
}

func (f fixture) rows() []connector.Batch { return f.reader(nil).Drain() }

func TestContract(t *testing.T) {
	onBoth(t, func(t *testing.T, s system) {
		holds := func(t connector.Type) bool { return s.column(t) != "" }
		sinks := contract.Sinks{Upserts: true, Holds: holds, New: func(t *testing.T, table connector.Table) contract.Destination {
			f := s.fixture(t, table)
			return contract.Destination{
				Open: f.sink, Visible: f.rows,
				Staged: func(job string) int { return len(s.staged(t, job)) },
				Lose:   func(job string) { s.run(t, "DELETE FROM pawl_staging WHERE writer = '"+s.staged(t, job)[0]+"'") },
			}
		}}
		// With no array among the columns, PostgreSQL's appends go by binary COPY.
		appends := sinks
		appends.Holds = func(t connector.Type) bool { return holds(t) && !t.IsNested() }
		t.Run("append", appends.Test)
		sinks.NeedsKey = true
		t.Run("upsert", sinks.Test)
		t.Run("source", contract.Sources{NeedsKey: true, Snapshot: true, Holds: holds, New: func(t *testing.T, table connector.Table) contract.Input {
			f := s.fixture(t, table)
			return contract.Input{Open: f.source, Append: f.insert}
		}}.Test)
		t.Run("lookup", contract.Lookups{AnyColumn: true, Holds: holds, New: func(t *testing.T, table connector.Table, rows connector.Batch) contract.Dimension {
			f := s.fixture(t, table)
			f.insert(rows)
			return contract.Dimension{Open: f.lookup, Break: func() { s.run(t, "DROP TABLE "+f.name) }}
		}}.Test)
	})
}

func TestProcesses(t *testing.T) {
	onBoth(t, func(t *testing.T, s system) {
		relay := must(testserver.NewRelay(testserver.Framing{}, s.server(t).Address()))
		defer relay.Close()
		process.Sinks{
			Upserts: true, Relay: relay, Restart: s.server(t).Restart,
			Commits: func(request []byte) bool { return len(request) > 5 && bytes.HasPrefix(request[5:], []byte("COMMIT")) },
			New: func(t *testing.T, table connector.Table) process.Table {
				name := s.create(t, table)
				return process.Table{
					With: fmt.Sprintf("'connector' = 'jdbc', 'url' = '%s?%s', 'table-name' = '%s', 'username' = '%s', 'password' = '%s'",
						s.url(relay.Address(), jdbctest.Database), s.plain, name, jdbctest.User, jdbctest.Password),
					Rows: func() []string { return s.run(t, "SELECT concat(id, ',', n) FROM "+name) },
				}
			},
		}.Test(t)
	})
}

func field(name string, t connector.Type) connector.Field {
	return connector.Field{Name: name, Type: t}
}

// The keys sort differently as text, as DOUBLE and in the table's collation.
func TestScanResumesAtEveryRowOfACompositeKey(t *testing.T) {
	onBoth(t, func(t *testing.T, s system) {
		fields := []connector.Field{
			field("a", types.Sized(types.VarChar, 9)), field("b", types.DecimalOf(25, 2)), field("c", types.Bytes()), field("d", types.Sized(types.TimestampLTZ, 6)),
		}
		var all [][]any
		for _, a := range []string{"", "a", "B"} {
			for _, b := range []string{"-1", "9.5", "10000000000000000000.01", "10000000000000000000.02"} {
				all = append(all, []any{a, b, "", 1_000_001}, []any{a, b, "\xff", 1_000_001}, []any{a, b, "\xff", 1_000_002})
			}
		}
		f := s.fixture(t, connector.Table{Columns: fields, PrimaryKey: []int{0, 1, 2, 3}})
		f.insert(contract.Rows(fields, all...))
		var got []connector.Batch
		var at connector.Offsets
		for range len(all) + 1 {
			r := f.reader(at)
			r.Request.MaxRecords = 1
			_, rows, err := r.Next()
			if err = errors.Join(err, r.Source.Close()); err != nil {
				t.Fatal(err)
			}
			got, at = append(got, rows...), r.Request.At
		}
		contract.SameRows(t, "the table", got, contract.Rows(fields, all...))
	})
}

func TestEveryTypeOfKeyFindsScansAndDeletesItsRow(t *testing.T) {
	onBoth(t, func(t *testing.T, s system) {
		for _, c := range []struct {
			key    connector.Type
			values [3]any
		}{
			{types.Of(types.BigInt), [3]any{-1, 1 << 62, 1<<62 + 1}},
			{types.DecimalOf(25, 2), [3]any{"-1", "10000000000000000000.01", "10000000000000000000.02"}},
			{types.Of(types.Float), [3]any{0.1, 0.2, 1e-30}},
			{types.Bytes(), [3]any{"", "\xfe", "\xff"}},
			{types.Sized(types.Char, 3), [3]any{"", "a", "é"}},
			{types.Of(types.Date), [3]any{-1, 0, 1}},
			{types.Sized(types.Time, 3), [3]any{0, 1, 45296000}},
			{types.Sized(types.Timestamp, 6), [3]any{-1, 0, 1}},
			{types.Sized(types.TimestampLTZ, 6), [3]any{1_000_000, 1_000_001, 2_000_000}},
		} {
			for _, key := range [][]int{{0}, {0, 1}} {
				t.Run(fmt.Sprint(c.key, key), func(t *testing.T) {
					t.Parallel()
					fields := []connector.Field{field("k", c.key), field("n", types.Of(types.Int))}
					rows := contract.Rows(fields, []any{c.values[0], 1}, []any{c.values[1], 1}, []any{c.values[2], 1})
					f := s.fixture(t, connector.Table{Columns: fields, PrimaryKey: key})
					run := f.run()
					run.Write(rows)
					run.Write(rows)
					reader := f.reader(nil)
					reader.Request.MaxRecords = 1
					contract.SameRows(t, "the scan", reader.Drain(), rows)
					fetcher := must(f.lookup(connector.Probe{Keys: key, Columns: []int{0, 1}}).Open(t.Context(), connector.Task{}))
					defer fetcher.Close()
					for _, some := range []connector.Batch{rows.Slice(0, 1), rows.Slice(1, 3)} {
						found := must(fetcher.Fetch(t.Context(), connector.Batch{Columns: some.Pick(key), Rows: some.Rows}))
						contract.SameRows(t, "the lookup", []connector.Batch{found.Rows}, some)
					}
					gone := rows.Slice(0, 2)
					gone.Changes = []connector.Change{connector.Delete, connector.Delete}
					run.Write(gone)
					contract.SameRows(t, "what is left", f.rows(), rows.Slice(2, 3))
				})
			}
		}
	})
}

func TestColumnsAlteredUnderARun(t *testing.T) {
	onBoth(t, func(t *testing.T, s system) {
		fields := []connector.Field{field("price", types.DecimalOf(6, 2))}
		f := s.fixture(t, connector.Table{Columns: fields})
		r := f.run()
		r.Write(contract.Rows(fields, []any{"1.10"}))
		s.run(t, "ALTER TABLE "+f.name+" ADD note text")
		if err := r.TryWrite(contract.Rows(fields, []any{"2.20"})); !errors.Is(err, connector.ErrTransient) {
			t.Fatalf("a write after a column was added gave %v, want a retry", err)
		}
		r.Claim().Write(contract.Rows(fields, []any{"2.20"}))

		s.run(t, "ALTER TABLE "+f.name+map[string]string{"mysql": " MODIFY price", "postgresql": " ALTER price TYPE"}[s.name]+" decimal(6, 1)")
		if err := r.TryWrite(contract.Rows(fields, []any{"3.33"})); !errors.Is(err, connector.ErrTransient) {
			t.Fatalf("a write that the server rounded gave %v, want a retry", err)
		}
		if err := r.Claim().TryWrite(contract.Rows(fields, []any{"3.33"})); err == nil || !strings.Contains(err.Error(), "column price") {
			t.Fatalf("the retry gave %v, want the column refused", err)
		}
		contract.SameRows(t, "the table", f.rows(), contract.Rows(fields, []any{"1.10"}, []any{"2.20"}))
	})
}

func TestForgottenRunStaysFencedWhenVersionsRepeat(t *testing.T) {
	onBoth(t, func(t *testing.T, s system) {
		f := s.fixture(t, connector.Table{Columns: []connector.Field{field("n", types.Of(types.Int))}})
		old := f.run()
		if err := f.run().Ledger.Forget(t.Context()); err != nil {
			t.Fatal(err)
		}
		if again := f.run(); again.At.Version != old.At.Version {
			t.Fatalf("the versions are %v and %v", old.At.Version, again.At.Version)
		}
		if err := old.TryWrite(); !errors.Is(err, connector.ErrFenced) {
			t.Fatalf("the old run's commit gave %v", err)
		}
	})
}
