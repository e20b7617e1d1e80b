package redis_test

import (
	"bytes"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/contract/process"
	"github.com/pawl-sql/pawl/internal/testserver"
)

func TestProcess(t *testing.T) {
	server := single(t)
	relay := must(testserver.NewRelay(testserver.Framing{}, server.Address()))
	defer relay.Close()
	_, port, _ := net.SplitHostPort(relay.Address())
	process.Sinks{
		Upserts: true, Relay: relay, Restart: server.Restart,
		Commits: func(request []byte) bool { return bytes.Contains(request, []byte("\r\nEVAL\r\n")) },
		New: func(t *testing.T, table connector.Table) process.Table {
			if table.PrimaryKey == nil {
				return process.Table{With: create(t, server, table, "command", "xadd", "port", port).WithClause()}
			}
			f := create(t, server, table, "command", "set", "port", port)
			return process.Table{With: f.WithClause(), Rows: func() (rows []string) {
				fresh := create(t, server, table) // the server may have restarted
				fresh.prefix = f.prefix
				for _, key := range fresh.keys() {
					rows = append(rows, key+","+must(fresh.do("GET", "@"+key).ToString()))
				}
				return rows
			}}
		},
	}.Test(t)
}

// The tables are declared as for Flink's connector, with no primary key.
func TestAJobInFlinksDDL(t *testing.T) {
	f := create(t, single(t), contract.DDL(text), "command", "hset", "redis-mode", "single", "maxIdle", "2", "timeout", "2000")
	f.do("HSET", "@tiers", "1", "gold", "2", "basic")
	f.do("SET", "@taken", "a string")
	script := fmt.Sprintf(`
CREATE TABLE tiers (name STRING, id INT, tier STRING) WITH (%s, 'lookup.cache.max-rows' = '10', 'lookup.cache.ttl' = '60');
CREATE TABLE counts (name STRING, field STRING, n BIGINT) WITH (%[1]s);
CREATE TABLE orders (id INT, pt AS PROCTIME()) WITH ('connector' = 'datagen', 'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '3');
SET 'pawl.dead-letter.table' = 'rejects';
INSERT INTO counts SELECT COALESCE(t.tier, 'taken'), 'orders', COUNT(*) FROM orders o
  LEFT JOIN tiers FOR SYSTEM_TIME AS OF o.pt t ON t.name = 'tiers' AND t.id = o.id GROUP BY COALESCE(t.tier, 'taken');
SELECT reason FROM rejects;`, f.WithClause())
	letters := clitest.Run(t, t.TempDir(), "sql", "--until-drained", "--format", "jsonl", "-e", script)
	if strings.Count(letters, "holds a string") != 1 {
		t.Errorf("the dead letters are:\n%s", letters)
	}
	contract.Same(t, []string{must(f.do("HGET", "@gold", "orders").ToString()), must(f.do("HGET", "@basic", "orders").ToString())}, "1", "1")
}

func TestAJobOverAnEmptyStreamEndsAndResumes(t *testing.T) {
	f, folder := create(t, single(t), contract.DDL(integer), "command", "xread", "scan.startup.mode", "latest-offset"), t.TempDir()
	run := func() string {
		return clitest.Run(t, folder, "sql", "--until-drained", "-e", "CREATE TABLE s (a INT) WITH ("+f.WithClause()+");"+
			"CREATE TABLE p (a INT) WITH ('connector' = 'print'); INSERT INTO p SELECT * FROM s")
	}
	contract.Same(t, []string{run()}, "")
	f.add(1, 1)
	if got := run(); !strings.Contains(got, "+I[1]") {
		t.Errorf("the second run printed %q", got)
	}
}
