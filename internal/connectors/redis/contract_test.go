package redis_test

import (
	"strconv"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/testserver"
)

func flat(t connector.Type) bool { return !t.IsNested() }

// hashes returns the rows of a table whose keys are numbers.
func (f fixture) hashes() []connector.Batch {
	var keys [][]any
	for _, key := range f.keys() {
		keys = append(keys, []any{must(strconv.Atoi(key))})
	}
	fetcher := must(f.Lookup(connector.Probe{Keys: []int{0}, Columns: f.Columns()}).Open(f.T.Context(), connector.Task{}))
	defer fetcher.Close()
	return []connector.Batch{must(fetcher.Fetch(f.T.Context(), contract.Rows(f.Table.Columns[:1], keys...))).Rows}
}

func TestContract(t *testing.T) {
	for mode, server := range map[string]func(testing.TB) *testserver.Server{"single": single, "cluster": cluster} {
		place := func(t *testing.T, table connector.Table, options ...string) fixture {
			return create(t, server(t), table, append(options, "redis-mode", mode)...)
		}
		t.Run(mode+"/stream sink", contract.Sinks{Holds: flat, New: func(t *testing.T, table connector.Table) contract.Destination {
			f := place(t, table, "command", "xadd")
			return contract.Destination{Open: f.Sink, Visible: f.Rows}
		}}.Test)
		t.Run(mode+"/hash sink", contract.Sinks{Holds: flat, Upserts: true, New: func(t *testing.T, table connector.Table) contract.Destination {
			f := place(t, table, "command", "hgetall")
			return contract.Destination{Open: f.Sink, Visible: f.hashes}
		}}.Test)
		t.Run(mode+"/stream source", contract.Sources{Holds: flat, New: func(t *testing.T, table connector.Table) contract.Input {
			f := place(t, table, "command", "xread")
			return contract.Input{Open: f.Source, Append: f.Insert}
		}}.Test)
		t.Run(mode+"/lookup", contract.Lookups{Holds: flat, New: func(t *testing.T, table connector.Table, rows connector.Batch) contract.Dimension {
			f := place(t, table, "command", "hgetall")
			if len(table.PrimaryKey) == 2 {
				f = f.with("command", "hget", "value.data.structure", "row")
			} else if len(table.Columns) == 2 {
				f = f.with("command", "get")
			}
			if f.Insert(rows); len(table.PrimaryKey) == 2 {
				f.do("HSET", "@us", "6", "us\x016") // only a row that ends early can hold a NULL string
			}
			return contract.Dimension{Open: f.Lookup, Break: func() {
				f.do("DEL", "@0")
				f.do("RPUSH", "@0", "another type")
			}}
		}}.Test)
	}
}
