package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract/process"
	"github.com/pawl-sql/pawl/internal/connectors/kafka"
)

func TestOperating(t *testing.T) {
	options := func(topic kafka.Topic) string {
		return fmt.Sprintf("'connector' = 'kafka', 'topic' = '%s', 'properties.bootstrap.servers' = '%s', 'format' = 'json'", topic.Name, kafka.Broker(t).Address())
	}
	events := kafka.NewTopic(t, 1)
	process.Queue{
		Write: options(events), Read: options(events) + ", 'properties.group.id' = '" + events.Name + "'", Timed: true,
		Letters: options(kafka.NewTopic(t, 1)) + ", 'scan.startup.mode' = 'latest-offset'",
	}.Test(t)
}

func TestAReplayHasTheRecordsMetadata(t *testing.T) {
	in := kafka.NewTopic(t, 2)
	in.Send(1, `{"n":"1"}`, `{"n":"two"}`, `{"n":"3"}`)
	text := `
CREATE TABLE events (n %s, o BIGINT METADATA FROM 'offset' VIRTUAL) WITH ('connector' = 'kafka', KAFKA(in), 'format' = 'json');
CREATE TABLE printed (n STRING, o BIGINT) WITH ('connector' = 'print');
SET 'pawl.dead-letter.table' = 'rejects'; SET 'parallelism.default' = '1';
INSERT INTO printed SELECT CAST(n AS STRING), o FROM events;`
	topics, store := map[string]kafka.Topic{"in": in}, t.TempDir()
	clitest.Run(t, script(t, fmt.Sprintf(text, "INT"), topics), "run", "job.sql", "--until-drained", "--store", store)
	if got := clitest.Run(t, script(t, fmt.Sprintf(text, "STRING"), topics), "replay", "job.sql", "--store", store); got != "+I[two, 1]\n" {
		t.Errorf("the replay printed %q", got)
	}
}

func TestACheckCreatesNoTopic(t *testing.T) {
	in := kafka.NewTopic(t, 1)
	folder := script(t, `
CREATE TABLE events (n INT) WITH ('connector' = 'kafka', KAFKA(in), 'format' = 'json');
CREATE TABLE copies (n INT) WITH ('connector' = 'kafka', KAFKA(out), 'format' = 'json');
INSERT INTO copies SELECT * FROM events;`, map[string]kafka.Topic{"in": in, "out": {Name: in.Name + "-missing"}})
	for range 2 {
		p := clitest.Start(t, folder, "check", "job.sql")
		p.Wait()
		if said := p.Stdout() + p.Stderr(); !strings.Contains(said, "a run creates it") && !strings.Contains(said, "do not create topics by themselves") {
			t.Fatalf("the check said:\n%s", said)
		}
	}
}

func TestResettingMovesTheGroup(t *testing.T) {
	in := kafka.NewTopic(t, 2)
	in.Send(0, "1", "2", "3")
	in.Send(1, "4")
	folder := script(t, `
CREATE TABLE events (n INT) WITH ('connector' = 'kafka', KAFKA(in), 'format' = 'csv', 'properties.group.id' = '`+in.Name+`');
CREATE TABLE copies (n INT);
INSERT INTO copies SELECT * FROM events;`, map[string]kafka.Topic{"in": in})
	clitest.Run(t, folder, "run", "job.sql", "--until-drained")
	clitest.Run(t, folder, "reset", "job.sql", "--to-offset", "0=1", "--yes")
	// A new job starts where the group is.
	said := clitest.Run(t, folder, "status", "job.sql", "--set", "pipeline.name=new", "--format", "csv")
	if !strings.Contains(said, "partition 0,1,2,records") || !strings.Contains(said, "partition 1,1,0,records") {
		t.Errorf("the group stands at:\n%s", said)
	}
}
