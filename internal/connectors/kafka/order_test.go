package kafka_test

import (
	"strconv"
	"testing"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/kafka"
)

// A key's worker changes with the parallelism. If its partition did too, readers would take an old change for the last.
func TestAFixedPartitionerKeepsAKeysChangesInOnePartition(t *testing.T) {
	in, upserts, changes := kafka.NewTopic(t, 1), kafka.NewTopic(t, 3), kafka.NewTopic(t, 3)
	folder := script(t, `
CREATE TABLE events (id INT) WITH ('connector' = 'kafka', KAFKA(in), 'format' = 'csv');
CREATE TABLE upserts (id INT PRIMARY KEY NOT ENFORCED, n BIGINT)
  WITH ('connector' = 'upsert-kafka', KAFKA(upserts), 'key.format' = 'csv', 'value.format' = 'csv', 'sink.partitioner' = 'fixed');
CREATE TABLE changes (id INT, n BIGINT) WITH ('connector' = 'kafka', KAFKA(changes), 'format' = 'debezium-json', 'sink.partitioner' = 'fixed');
EXECUTE STATEMENT SET BEGIN
INSERT INTO upserts SELECT id, COUNT(*) FROM events GROUP BY id;
INSERT INTO changes SELECT id, COUNT(*) FROM events GROUP BY id;
END;`, map[string]kafka.Topic{"in": in, "upserts": upserts, "changes": changes})
	var ids []string
	for id := range 30 {
		ids = append(ids, strconv.Itoa(id))
	}
	for _, workers := range []string{"3", "1"} {
		in.Send(0, ids...)
		clitest.Run(t, folder, "run", "job.sql", "--until-drained", "--parallelism", workers)
	}
	for _, topic := range []kafka.Topic{upserts, changes} {
		records, partitions := topic.Records(), map[string]int32{}
		if len(records) < 2*len(ids) {
			t.Fatalf("there are only %d records", len(records))
		}
		for _, r := range records {
			if before, seen := partitions[string(r.Key)]; seen && before != r.Partition {
				t.Errorf("the key %q is in partitions %d and %d", r.Key, before, r.Partition)
				break
			}
			partitions[string(r.Key)] = r.Partition
		}
	}
}
