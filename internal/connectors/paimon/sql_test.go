package paimon_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/paimon/paimontest"
	"github.com/pawl-sql/pawl/internal/testserver"
	"github.com/pawl-sql/pawl/internal/types"
)

func TestMain(m *testing.M) { clitest.Main(m) }

const script = `
CREATE TABLE orders (id INT, customer BIGINT, pt AS PROCTIME())
WITH ('connector' = 'filesystem', 'path' = 'orders', 'format' = 'csv', 'source.monitor-interval' = '10 ms');
CREATE TABLE customers (id BIGINT PRIMARY KEY NOT ENFORCED, name STRING)
WITH ('connector' = 'paimon', 'path' = 'file://%s', 'bucket' = '4', 'continuous.discovery-interval' = '10 ms', %s);
%s SELECT /*+ LOOKUP('table' = 'c', 'shuffle' = 'true') */ o.id, c.name
FROM orders o LEFT JOIN customers FOR SYSTEM_TIME AS OF o.pt c ON %s`

func TestLookupJoin(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	writer, err := paimontest.Start(testserver.Paimon(t))
	check(err)
	folder, fields := t.TempDir(), []connector.Field{{Name: "id", Type: types.Of(types.BigInt).Required()}, {Name: "name", Type: types.String()}}
	table, err := writer.Create(t.TempDir(), connector.Table{Columns: fields, PrimaryKey: []int{0}}, map[string]string{"bucket": "4"})
	check(err)
	check(table.Write(fields, contract.Rows(fields, []any{1, "Ann"}, []any{2, "Bo"})))
	orders, err := os.Create(filepath.Join(folder, "orders"))
	check(err)
	defer orders.Close()
	fmt.Fprint(orders, "1,1\n2,2\n3,3\n")

	const byID, follows = "o.customer = c.id", "'lookup.cache.follow-changes' = 'true'"
	for on, want := range map[string]string{byID: "shuffle=custom", "CAST(o.id AS STRING) = c.name": "shuffle=hash"} {
		if plan := clitest.Run(t, folder, "sql", "-e", fmt.Sprintf(script, table.Path(), follows, "EXPLAIN", on)); !strings.Contains(plan, want) {
			t.Errorf("the plan lacks %s:\n%s", want, plan)
		}
	}
	for _, cache := range []string{"'lookup.cache' = 'FULL'", "'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '10'"} {
		got := clitest.Run(t, folder, "sql", "--parallelism", "6", "--until-drained", "--format", "jsonl", "-e", fmt.Sprintf(script, table.Path(), cache, "", byID))
		for _, want := range []string{`"id":1,"name":"Ann"`, `"id":2,"name":"Bo"`, `"id":3,"name":null`} {
			if strings.Count(got, want) != 1 {
				t.Errorf("with %s, %s is not once in:\n%s", cache, want, got)
			}
		}
	}

	changes := strings.Replace(script, "'csv'", "'debezium-json'", 1)
	plan := clitest.Run(t, folder, "sql", "-e", fmt.Sprintf(changes, table.Path(), follows, "EXPLAIN", byID))
	if !strings.Contains(plan, "shuffle=custom") || !strings.Contains(plan, "RememberMatches") {
		t.Errorf("a changelog should get both Paimon's shuffle and state:\n%s", plan)
	}

	p := clitest.Start(t, folder, "sql", "--format", "jsonl", "-e", fmt.Sprintf(script, table.Path(), follows, "", byID))
	p.Await("the first rows", func() bool { return strings.Count(p.Stdout(), "\n") == 3 })
	check(table.Write(fields, contract.Rows(fields, []any{1, "Anna"}, []any{3, "Cy"})))
	p.Await("the changes to pass the cache", func() bool {
		fmt.Fprint(orders, "4,1\n5,3\n")
		return strings.Contains(p.Stdout(), "Anna") && strings.Contains(p.Stdout(), "Cy")
	})
	p.Kill()
}
