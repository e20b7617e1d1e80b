package mongodb_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/contract/process"
	"github.com/pawl-sql/pawl/internal/testserver"
)

func TestProcess(t *testing.T) {
	server := replicaSet(t)
	relay := must(testserver.NewRelay(testserver.Framing{}, server.Address()))
	defer relay.Close()
	process.Sinks{
		Upserts: true, Relay: relay, Restart: server.Restart,
		Commits: func(request []byte) bool { return bytes.Contains(request, []byte("commitTransaction")) },
		New: func(t *testing.T, table connector.Table) process.Table {
			f := declare(t, table)
			return process.Table{
				With: f.with("uri", uri(testserver.MongoDBLogin, relay.Address())+"&timeoutMS=4000").WithClause(),
				Rows: func() (rows []string) {
					for _, line := range contract.Lines(f.Rows()...) {
						rows = append(rows, strings.Replace(line, " ", ",", 1))
					}
					return rows
				},
			}
		},
	}.Test(t)
}

func TestARejectedRowBecomesADeadLetter(t *testing.T) {
	f := create(t, contract.DDL(integer), `"validator": {"a": {"$ne": 2}}`)
	script := fmt.Sprintf(`
CREATE TABLE numbers (a INT) WITH ('connector' = 'datagen', 'fields.a.kind' = 'sequence', 'fields.a.start' = '1', 'fields.a.end' = '3');
CREATE TABLE copies (a INT) WITH (%s, 'sink.buffer-flush.max-rows' = '100', 'sink.delivery-guarantee' = 'at-least-once');
SET 'pawl.dead-letter.table' = 'rejects';
INSERT INTO copies SELECT * FROM numbers;
SELECT reason FROM rejects;`, f.WithClause())
	letters := clitest.Run(t, t.TempDir(), "sql", "--until-drained", "--format", "jsonl", "-e", script)
	if strings.Count(letters, "failed validation") != 1 {
		t.Errorf("the dead letters are:\n%s", letters)
	}
	contract.Same(t, contract.Lines(f.Rows()...), "1", "3")
}
