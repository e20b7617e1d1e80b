package ytsaurus_test

import (
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/ytsaurus"
	"github.com/pawl-sql/pawl/internal/types"
	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/server"
	"github.com/pawl-sql/pawl/internal/yt/wire"
	"github.com/pawl-sql/pawl/internal/yt/yttest"
)

var (
	id   = connector.Field{Name: "id", Type: types.Of(types.BigInt).Required()}
	name = connector.Field{Name: "name", Type: types.String()}
	city = connector.Field{Name: "city", Type: types.String()}
)

func declare(keys int, fields ...connector.Field) connector.Table {
	return connector.Table{Name: "t", Columns: fields, PrimaryKey: []int{0, 1}[:keys], Zone: time.UTC}
}

func (p place) as(table connector.Table) place {
	table.Options = p.Options
	p.Table = table
	return p
}

func refuses(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Errorf("got %v, want %s", err, says)
	}
}

func TestColumnsGoByName(t *testing.T) {
	stored := anySite(t).place(t, declare(1, id, city, name))
	stored.add(contract.Rows(stored.Columns, []any{1, "Oslo", "Ann"}))
	reordered, narrow := stored.as(declare(1, id, name, city)), stored.as(declare(1, id, name))
	reordered.add(contract.Rows(reordered.Columns, []any{2, "Bob", "Rome"}))
	narrow.add(contract.Rows(narrow.Columns, []any{1, "Anna"}, []any{3, "Cy"}))
	contract.SameRows(t, "the table", stored.rows(), contract.Rows(stored.Columns, []any{1, "Oslo", "Anna"}, []any{2, "Rome", "Bob"}, []any{3, nil, "Cy"}))
}

func TestOptionsOfTheFlinkConnector(t *testing.T) {
	s := localSite(t)
	p := s.place(t, declare(0, name, id), "format", "yson", "credentials-source", "env", "tablet-cell-bundle", "shop", "optimize-for", "SCAN",
		"schema", `[{name=id; type=uint64; sort_order=ascending}; {name=name; type=string}]`, "custom-attributes", "{note=hello}")
	p.add(contract.Rows(p.Columns, []any{"old", 1})).add(contract.Rows(p.Columns, []any{"new", 1}))
	contract.SameRows(t, "the table", p.rows(), contract.Rows(p.Columns, []any{"new", 1}))
	for path, want := range map[string]string{
		p.path + "/@note": "hello", p.path + "/@optimize_for": "scan", s.folder + "/pawl/state/@tablet_cell_bundle": "shop",
	} {
		if got := must(s.admin.Get(t.Context(), path)); got != want {
			t.Errorf("%s is %v, want %s", path, got, want)
		}
	}
}

// A real proxy would go on answering that the table is missing.
func TestNoTableIsReadBeforeItIsCreated(t *testing.T) {
	proxy := yttest.Serve(t, server.Config{})[0]
	relay := must(yttest.NewRelay(proxy))
	defer relay.Close()
	relay.Judge(func(r yttest.Request) yttest.Fate {
		if r.Method != string(api.ExistsNode) {
			t.Errorf("a call of %s", r.Method)
		}
		return yttest.Pass
	})
	p := newSite(t, client.Config{Proxy: proxy}).place(t, declare(0, id), "rpc-proxy", relay.Address())
	ledger := must(p.sink(connector.Feed{}).Store().Open(t.Context(), "job"))
	defer ledger.Close()
	if stored := must(ledger.Load(t.Context())); stored.Epoch != 0 {
		t.Errorf("a new cluster holds %v", stored)
	}
	check(t, ledger.Forget(t.Context()))
}

func TestACrashBeforeTheMountIsMadeGood(t *testing.T) {
	proxy := yttest.Serve(t, server.Config{})[0]
	relay := must(yttest.NewRelay(proxy))
	defer relay.Close()
	relay.Judge(func(r yttest.Request) yttest.Fate {
		if r.Method == string(api.MountTable) {
			return yttest.DropRequest
		}
		return yttest.Pass
	})
	p := newSite(t, client.Config{Proxy: proxy}).place(t, declare(0, id))
	sink := p.with("rpc-proxy", relay.Address()).sink(connector.Feed{})
	defer sink.Close()
	refuses(t, sink.Prepare(t.Context()), "MountTable")
	rows := contract.Rows(p.Columns, []any{1})
	contract.SameRows(t, "the table", p.add(rows).rows(), rows)

	must(client.Call(t.Context(), p.site.admin, api.UnmountTable, api.Path{Path: p.path}))
	refuses(t, contract.Open(t, p.sink(connector.Feed{}), "job").Claim().TryWrite(rows), "no mounted tablets")
}

func TestATableOfKeysAlone(t *testing.T) {
	p := anySite(t).place(t, declare(1, id))
	rows := contract.Rows(p.Columns, []any{1}, []any{2})
	contract.SameRows(t, "the table", p.add(rows).rows(), rows)
}

func TestDeclarationsThatDoNotFit(t *testing.T) {
	s := anySite(t)
	sorted, queue := s.place(t, declare(1, id, name)).add(), s.place(t, declare(0, id, name)).add()
	for says, p := range map[string]place{
		`no column "nane"; did you mean "name"`:               sorted.as(declare(1, id, connector.Field{Name: "nane", Type: name.Type})),
		`column "name": it is declared as INT, and the table`: sorted.as(declare(1, id, connector.Field{Name: "name", Type: types.Of(types.Int)})),
		`the table's key is ["id"]`:                           sorted.as(declare(2, id, name)),
		"cannot write keys alone":                             sorted.as(declare(1, id)),
		`requires the column "id"`:                            queue.as(declare(0, name)),
		"it is an ordered table":                              queue.as(declare(1, id, name)),
	} {
		sink := p.sink(connector.Feed{})
		refuses(t, sink.Prepare(t.Context()), says)
		check(t, sink.Close())
	}
	for says, options := range map[string][]string{
		"not a plain path": {"path", "//a] where 1 = 1 or [b"},
		"is not HOST:PORT": {"rpc-proxy", "localhost"},
		"it is required":   {"proxy", ""},
		"takes no user":    {"proxy", "me:hunter2@localhost"},
	} {
		_, err := ytsaurus.Connector().NewSink(queue.with(options...).Table, connector.Feed{})
		refuses(t, err, says)
	}
}

func TestUnsignedNumbers(t *testing.T) {
	s := anySite(t)
	exact := connector.Field{Name: "n", Type: types.DecimalOf(20, 0)}
	queue, sorted := s.place(t, declare(0, exact, name)), s.place(t, declare(1, exact, name))
	rows := contract.Rows(queue.Columns, []any{"1", "a"}, []any{"9223372036854775808", "b"}, []any{"2", "c"}, []any{"18446744073709551615", "d"})
	for _, p := range []place{queue, sorted} {
		schema := wire.Schema{{Name: "n", Type: wire.Of("uint64"), Key: len(p.PrimaryKey) > 0}, {Name: "name", Type: wire.Of("string")}}
		check(t, s.admin.Ensure(t.Context(), p.path, schema, nil))
		contract.SameRows(t, "the table", p.add(rows).rows(), rows)
	}

	fetcher := must(sorted.lookup(connector.Probe{Keys: []int{0}, Columns: []int{0, 1}}).Open(t.Context(), connector.Task{}))
	defer fetcher.Close()
	found := must(fetcher.Fetch(t.Context(), contract.Rows(queue.Columns[:1], []any{"-1"}, []any{"18446744073709551615"})))
	if contract.SameRows(t, "the lookup", []connector.Batch{found.Rows}, rows.Slice(3, 4)); found.Keys[0] != 1 {
		t.Errorf("the row answers key %d", found.Keys[0])
	}

	signed := queue.as(declare(0, connector.Field{Name: "n", Type: types.Of(types.BigInt)}))
	r := signed.reader(nil)
	if contract.SameRows(t, "the rows that fit", r.Drain(), contract.Rows(signed.Columns, []any{1}, []any{2})); len(r.Rejected) != 2 {
		t.Fatalf("rejected: %v", r.Rejected)
	}
	refuses(t, r.Rejected[1], `partition 0, offset 3: column "n": 18446744073709551615u is out of the range of BIGINT`)
	if raw := string(r.Rejected[0].Raw); raw != `{"n"=9223372036854775808u;"name"="b";}` {
		t.Errorf("the raw record is %s", raw)
	}
}

func TestRowsChooseTheirPartition(t *testing.T) {
	p := anySite(t).place(t, declare(0, id), "partitions", "3")
	fields := []connector.Field{id, {Name: "partition", Type: types.Of(types.Int)}, {Name: "offset", Type: id.Type}}
	run := contract.Open(t, p.sink(connector.Feed{Metadata: []string{"partition"}}), "job").Claim()
	refuses(t, run.TryWrite(contract.Rows(fields[:2], []any{9, 3})), "has no partition 3")
	run.Claim().Write(contract.Rows(fields[:2], []any{1, 2}, []any{2, nil}, []any{3, 2}))
	source := p.source(connector.Scan{Columns: []int{0}, Metadata: []string{"partition", "offset"}, UntilDrained: true})
	contract.SameRows(t, "the queue", contract.Read(t, source, nil).Drain(), contract.Rows(fields, []any{1, 2, 0}, []any{2, 0, 0}, []any{3, 2, 1}))
}

func TestAProxyThatFailsIsAvoided(t *testing.T) {
	proxies := yttest.Serve(t, server.Config{})
	bad := must(yttest.NewRelay(proxies[0]))
	defer bad.Close()
	var begun atomic.Int32
	bad.Judge(func(r yttest.Request) yttest.Fate {
		if r.Method == string(api.StartTransaction) {
			begun.Add(1)
			return yttest.DropRequest
		}
		return yttest.Pass
	})
	p := newSite(t, client.Config{Proxy: proxies[1]}).place(t, declare(0, id), "rpc-proxy", bad.Address()+","+proxies[1])
	run := contract.Open(t, p.sink(connector.Feed{}), "job").Claim()
	for range 40 {
		run.Write(contract.Rows(p.Columns, []any{1}))
	}
	if n := begun.Load(); n != 1 {
		t.Errorf("the failing proxy was tried %d times", n)
	}
}

func TestASlowProxyIsAvoidedAndShrinksTheLimits(t *testing.T) {
	for _, delivery := range []connector.Delivery{"", connector.AtLeastOnce} {
		t.Run(string(delivery), func(t *testing.T) {
			t.Parallel()
			proxies := yttest.Serve(t, server.Config{})
			p := newSite(t, client.Config{Proxy: proxies[1]}).place(t, declare(0, id))
			slow := must(yttest.NewRelay(proxies[0]))
			defer slow.Close()
			var held atomic.Int32
			slow.Judge(func(r yttest.Request) yttest.Fate {
				if r.Table == p.path {
					held.Add(1)
					time.Sleep(2100 * time.Millisecond)
				}
				return yttest.Pass
			})
			run := contract.Open(t, p.with("rpc-proxy", slow.Address()+","+proxies[1]).sink(connector.Feed{Delivery: delivery}), "job").Claim()
			before := run.Sink.Store().Limits().Bytes
			for tries := 0; held.Load() == 0 && tries < 100; tries++ {
				run.Write(contract.Rows(p.Columns, []any{1}))
			}
			if after := run.Sink.Store().Limits().Bytes; after > before/2 {
				t.Errorf("the limit went from %d to %d", before, after)
			}
			for range 20 {
				run.Write(contract.Rows(p.Columns, []any{1}))
			}
			if n := held.Load(); n != 1 {
				t.Errorf("the slow proxy got %d writes", n)
			}
		})
	}
}

func TestARefusalShrinksTheLimits(t *testing.T) {
	p := newSite(t, client.Config{Proxy: yttest.Serve(t, server.Config{ProxyMemory: 1000})[0]}).place(t, declare(0, name))
	run := contract.Open(t, p.sink(connector.Feed{}), "job").Claim()
	before := run.Sink.Store().Limits().Bytes
	if err := run.TryWrite(contract.Rows(p.Columns, []any{strings.Repeat("x", 2000)})); !errors.Is(err, connector.ErrTransient) {
		t.Fatalf("got %v", err)
	}
	strained := run.Sink.Store().Limits().Bytes
	run.Claim().Write(contract.Rows(p.Columns, []any{"x"}))
	if eased := run.Sink.Store().Limits().Bytes; strained > before/2 || eased <= strained {
		t.Errorf("the limit went from %d to %d, and then to %d", before, strained, eased)
	}
}

func TestARemoteWorkersRefusalShrinksTheBatch(t *testing.T) {
	p := newSite(t, client.Config{Proxy: yttest.Serve(t, server.Config{ProxyMemory: 1000})[0]}).place(t, declare(0, name))
	run := contract.Open(t, p.sink(connector.Feed{}), "job").Remotely(func() connector.Sink { return p.sink(connector.Feed{}) })
	row := contract.Rows(p.Columns, []any{strings.Repeat("x", 2000)})
	for rows, tooLarge := range map[int]bool{1: false, 400: true} {
		err := run.Claim().TryWrite(row.Take(make([]int32, rows)))
		if !errors.Is(err, connector.ErrTransient) || errors.Is(err, connector.ErrTooLarge) != tooLarge {
			t.Errorf("%d rows gave %v, in the wrong class", rows, err)
		}
	}
}

// The job's rows pass both the proxy's memory and the rows that a transaction may write.
func TestBatchesKeepWithinTheLimits(t *testing.T) {
	for _, memory := range []int64{1 << 20, server.DefaultProxyMemory} {
		proxies := yttest.Serve(t, server.Config{ProxyMemory: memory})
		got := clitest.Run(t, t.TempDir(), "sql", "--until-drained", "--format", "csv", "-e", `
			CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1',
				'fields.n.end' = '150000', 'rows-per-second' = '1000000000');
			CREATE TABLE queue (n BIGINT) WITH ('connector' = 'ytsaurus', 'proxy' = '`+proxies[0]+`', 'path' = '//tmp/queue');
			INSERT INTO queue SELECT n FROM numbers UNION ALL SELECT -n FROM numbers;
			SELECT COUNT(*), SUM(n), COUNT(DISTINCT n) FROM queue`)
		if !strings.Contains(got, "300000,0,300000") {
			t.Errorf("with %d bytes of memory the queue holds %s", memory, got)
		}
	}
}
