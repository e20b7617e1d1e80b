package jdbc_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/jdbc"
	"github.com/pawl-sql/pawl/internal/connectors/jdbc/jdbctest"
	"github.com/pawl-sql/pawl/internal/types"
)

// staged returns the writer of each part that a job has in pawl_staging.
func (s system) staged(t *testing.T, job string) []string {
	return s.run(t, "SELECT writer FROM pawl_staging WHERE job = '"+strings.ReplaceAll(job, "'", "''")+"'")
}

// existing declares a table that the test has made.
func (s system) existing(t *testing.T, name string, table connector.Table, more map[string]string) fixture {
	given := map[string]string{
		"url": s.url(s.server(t).Address(), jdbctest.Database), "table-name": name, "username": jdbctest.User, "password": jdbctest.Password,
	}
	maps.Copy(given, more)
	table.Options = must(connector.ParseOptions(jdbc.Connector().Options, given))
	return fixture{t, name, table}
}

func (f fixture) remoteRun() *contract.Run {
	return f.run().Remotely(func() connector.Sink { return f.sink(connector.Feed{}) })
}

// The columns have the names of those in pawl_staging.
var stagedFields = []connector.Field{field("part", types.Of(types.Int)), field("data", types.String())}

func numberedText(count int, text func(n int) any) connector.Batch {
	rows := make([][]any, count)
	for n := range rows {
		rows[n] = []any{n, text(n)}
	}
	return contract.Rows(stagedFields, rows...)
}

func TestStagedRowsKeepTheirOrderAndText(t *testing.T) {
	onBoth(t, func(t *testing.T, s system) {
		name := freshName()
		s.run(t, "CREATE TABLE "+name+map[string]string{
			"postgresql": " (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, part int, data text)",
			"mysql":      " (id int AUTO_INCREMENT PRIMARY KEY, part int, data longtext)",
		}[s.name])
		f := s.existing(t, name, connector.Table{Columns: stagedFields}, nil)
		// Each worker fills several parts. One of the first's is too large as JSON, and stays in its receipt.
		rows := numberedText(6000, func(n int) any {
			if n == 1500 {
				return strings.Repeat("\x01", 600_000)
			}
			return []any{nil, "null", "", `"\u0041\`, "\t\n\x7f é😀", strings.Repeat("x", 5000)}[n%6]
		})
		f.remoteRun().Write(rows.Slice(0, 4000), rows.Slice(4000, 6000))
		if !slices.Equal(contract.Lines(f.rows()...), contract.Lines(rows)) {
			t.Fatal("the rows differ from those written, or their ids are in another order")
		}
	})
}

func TestAStagedRowIsRejectedLikeAnyOther(t *testing.T) {
	onBoth(t, func(t *testing.T, s system) {
		for _, key := range [][]int{nil, {0}} {
			name := freshName()
			s.run(t, "CREATE TABLE "+name+" (part int PRIMARY KEY, data varchar(50) UNIQUE CHECK (data <> 'bad'))")
			f := s.existing(t, name, connector.Table{Columns: stagedFields, PrimaryKey: key}, nil)
			r := f.remoteRun()
			with := func(odd string) connector.Batch {
				return numberedText(3000, func(n int) any {
					if n == 2000 {
						return odd
					}
					return fmt.Sprint("row ", n)
				})
			}
			for _, odd := range []string{"bad", "row 7", "not UTF-8: \xff"} {
				if err := r.TryWrite(with(odd)); !errors.Is(err, connector.ErrRejected) {
					t.Fatalf("a batch with %q gave %v, want it rejected", odd, err)
				}
				r.Claim()
			}
			r.Write(with("good"))
			contract.SameRows(t, "the table", f.rows(), with("good"))
			if left := s.staged(t, name); len(left) > 0 {
				t.Fatalf("%d parts are left", len(left))
			}
		}
	})
}

// What a writer's own form of a value would store is the measure of its staged form.
func TestStagingStoresWhatAReceiptDoes(t *testing.T) {
	type column struct {
		stored   string
		declared connector.Type
		value    any
	}
	text, big := types.String(), types.DecimalOf(20, 0)
	onBoth(t, func(t *testing.T, s system) {
		columns := map[string][]column{
			"postgresql": {
				{"bigint GENERATED ALWAYS AS IDENTITY", big, "5"}, {"jsonb", text, `{"a": [1, "\\"]}`}, {"json", text, "null"},
				{"uuid", text, "00000000-0000-4000-8000-000000000001"}, {"inet", text, "10.0.0.1"}, {"char(5)", text, "a"}, {"numeric(9, 3)", types.Of(types.Double), 0.125},
			},
			"mysql": {
				{"bigint unsigned", big, "18446744073709551615"}, {"bit(64)", big, "18446744073709551615"}, {"bit(1)", types.Of(types.Boolean), true},
				{"year", types.Of(types.Int), 1999}, {"json", text, `{"a": [1, "\\"]}`}, {"json", text, "null"}, {"enum('2', '1')", text, "1"}, {"set('a', 'b')", text, "a,b"},
				{"varchar(5) CHARACTER SET latin1", text, "é"}, {"binary(2)", types.Bytes(), "\xff\x00"}, {"float", types.Of(types.Float), 3.4028234e38},
				{"decimal(38, 2)", types.DecimalOf(38, 2), "123456789012345678901234567890123456.78"},
			},
		}[s.name]
		fields, definitions, row := []connector.Field{field("pad", text)}, []string{"pad text"}, []any{strings.Repeat("x", 40_000)}
		for i, c := range columns {
			name := fmt.Sprint("c", i)
			fields, definitions, row = append(fields, field(name, c.declared)), append(definitions, name+" "+c.stored), append(row, c.value)
		}
		name := freshName()
		s.run(t, "CREATE TABLE "+name+" ("+strings.Join(definitions, ", ")+")")
		f := s.existing(t, name, connector.Table{Columns: fields}, nil)
		f.run().Write(contract.Rows(fields, row))
		f.remoteRun().Write(contract.Rows(fields, row))
		if got := s.run(t, "SELECT * FROM "+name); len(got) != 2 || got[0] != got[1] {
			t.Fatalf("the table holds %q", strings.ReplaceAll(strings.Join(got, "\n"), "x", ""))
		}
	})
}

func TestOnlyRemoteWorkersNeedAGrantOnStaging(t *testing.T) {
	onBoth(t, func(t *testing.T, s system) {
		rows, user := numberedText(3000, func(int) any { return "some text" }), freshName()
		owned := s.fixture(t, connector.Table{Columns: stagedFields})
		owned.remoteRun().Write(rows)
		s.run(t, "CREATE USER "+user+map[string]string{"postgresql": " PASSWORD", "mysql": " IDENTIFIED BY"}[s.name]+" 's3cret'")
		grant := func(what, table string) { s.run(t, "GRANT "+what+" ON "+table+" TO "+user) }
		const all = "SELECT, INSERT, UPDATE, DELETE"
		grant("INSERT", owned.name)
		grant(all, "pawl_checkpoints")
		grant(all, "pawl_blobs")
		f := s.existing(t, owned.name, owned.table, map[string]string{"username": user, "password": "s3cret"})
		f.run().Write(rows)
		if err := f.remoteRun().TryWrite(rows); err == nil || !strings.Contains(err.Error(), "pawl_staging") || !strings.Contains(err.Error(), "grants") {
			t.Fatalf("staging with no grant gave %v", err)
		}
		grant(all, "pawl_staging")
		f.remoteRun().Write(rows)
		contract.SameRows(t, "the table", owned.rows(), rows, rows, rows)
	})
}

func TestARemoteWorkerDoesNotScanByAnotherKey(t *testing.T) {
	name := freshName()
	postgres.run(t, fmt.Sprintf("CREATE TABLE %s (part int PRIMARY KEY, data text); INSERT INTO %[1]s VALUES (1, '2'), (2, '1')", name))
	f := postgres.existing(t, name, connector.Table{Columns: stagedFields}, nil)
	r := f.reader(nil).Remotely(func() connector.Source { return f.source(connector.Scan{}) })
	must(r.Source.Plan(t.Context(), r.Request))
	postgres.run(t, fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT %[1]s_pkey, ADD PRIMARY KEY (data)", name))
	_, _, err := r.Next()
	contract.Fails(t, err, `was being read by "part"`)
}
