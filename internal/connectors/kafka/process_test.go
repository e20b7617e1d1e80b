package kafka_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/contract/process"
	"github.com/pawl-sql/pawl/internal/connectors/kafka"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func TestProcess(t *testing.T) {
	broker := kafka.Broker(t)
	process.Sinks{
		Upserts: true, Relay: broker.Relay, Restart: broker.Restart,
		Commits: kafka.Commits,
		New: func(t *testing.T, table connector.Table) process.Table {
			topic := kafka.NewTopic(t, 2)
			with := fmt.Sprintf("'topic' = '%s', 'properties.bootstrap.servers' = '%s', 'properties.request.timeout.ms' = '3000', 'value.format' = 'csv', ", topic.Name, broker.Relay.Address())
			if len(table.PrimaryKey) == 0 {
				return process.Table{With: with + "'connector' = 'kafka'", Rows: topic.Values}
			}
			return process.Table{With: with + "'connector' = 'upsert-kafka', 'key.format' = 'raw'", Rows: func() (rows []string) {
				last := map[string]string{}
				for _, r := range topic.Records() {
					last[string(r.Key)] = string(r.Value)
				}
				for _, value := range last {
					rows = append(rows, value)
				}
				return rows
			}}
		},
	}.Test(t)
}

// script writes a job to a new folder. In it, KAFKA(x) stands for the options of the topic x.
func script(t *testing.T, text string, topics map[string]kafka.Topic) (folder string) {
	for name, topic := range topics {
		text = strings.ReplaceAll(text, "KAFKA("+name+")", fmt.Sprintf("'topic' = '%s', 'properties.bootstrap.servers' = '%s'", topic.Name, kafka.Broker(t).Address()))
	}
	folder = t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "job.sql"), []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return folder
}

func TestLookupAndDeadLettersUnderKills(t *testing.T) {
	in, names, out, rejects := kafka.NewTopic(t, 2), kafka.NewTopic(t, 1), kafka.NewTopic(t, 2), kafka.NewTopic(t, 1)
	folder := script(t, `
CREATE TABLE events (id INT, at_time AS PROCTIME()) WITH ('connector' = 'kafka', KAFKA(in), 'format' = 'json');
CREATE TABLE names (id INT PRIMARY KEY NOT ENFORCED, name STRING) WITH ('connector' = 'upsert-kafka', KAFKA(names), 'key.format' = 'json', 'value.format' = 'avro');
CREATE TABLE named (id INT, name STRING) WITH ('connector' = 'kafka', KAFKA(out), 'format' = 'csv');
CREATE TABLE rejects (source STRING, `+"`position` BIGINT, `raw`"+` BYTES) WITH ('connector' = 'kafka', KAFKA(rejects), 'format' = 'json');
INSERT INTO names VALUES (0, 'even'), (1, 'odd');
SET 'pawl.dead-letter.table' = 'rejects';
SET 'pawl.batch.max-rows' = '20';
INSERT INTO named SELECT e.id, n.name FROM events e JOIN names FOR SYSTEM_TIME AS OF e.at_time n ON n.id = MOD(e.id, 2);`,
		map[string]kafka.Topic{"in": in, "names": names, "out": out, "rejects": rejects})
	var rows, letters []string
	var offsets [2]int
	feed := func() {
		partition, values := len(letters)%2, []string{"\xff\x00{"}
		letters = append(letters, fmt.Sprintf(`{"source":"%s partition %d","position":%d,"raw":"/wB7"}`, in.Name, partition, offsets[partition]))
		for range 200 {
			values = append(values, fmt.Sprintf(`{"id":%d}`, len(rows)))
			rows = append(rows, fmt.Sprintf("%d,%s", len(rows), []string{"even", "odd"}[len(rows)%2]))
		}
		in.Send(int32(partition), values...)
		offsets[partition] += len(values)
	}
	command := []string{"run", "job.sql", "--until-drained"}
	feed()
	clitest.Run(t, folder, command...)
	clitest.KillRepeatedly(t, folder, 5, feed, command...)
	clitest.Run(t, folder, command...)
	contract.SameLines(t, "the output", out.Values(), rows)
	contract.SameLines(t, "the dead letters", rejects.Values(), letters)
}

func TestSecretsStayHidden(t *testing.T) {
	folder := script(t, `
CREATE TABLE t (id INT) WITH ('connector' = 'kafka', KAFKA(t), 'format' = 'json', 'properties.linger.ms' = '5',
  'properties.sasl.jaas.config' = 'x required username="me" password="hunter2";', 'properties.ssl.key.password' = 'hunter2');
SHOW CREATE TABLE t;
EXPLAIN SELECT * FROM t;`, map[string]kafka.Topic{"t": {Name: "t"}})
	p := clitest.Start(t, folder, "run", "job.sql")
	code, said := p.Wait(), p.Stdout()+p.Stderr()
	if code != 0 || strings.Contains(said, "hunter2") || !strings.Contains(said, "'properties.linger.ms' is ignored") {
		t.Fatalf("exit %d:\n%s", code, said)
	}
}
