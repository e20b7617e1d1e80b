package kafka_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/jdbc/jdbctest"
	"github.com/pawl-sql/pawl/internal/connectors/kafka"
	"github.com/pawl-sql/pawl/internal/testserver"
)

var postgres = testserver.Lazy(jdbctest.Postgres())

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// database runs some statements, and returns a function that runs a query of one text column.
func database(t *testing.T, statements string) func(query string) []string {
	conn := must(pgx.Connect(t.Context(), jdbctest.PostgresURL(postgres(t))))
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	must(conn.Exec(t.Context(), statements))
	return func(query string) []string {
		return must(pgx.CollectRows(must(conn.Query(t.Context(), query)), pgx.RowTo[string]))
	}
}

func TestOneJobWritesToBoth(t *testing.T) {
	for home, inserts := range map[string]string{
		"postgres": "INSERT INTO in_postgres SELECT id FROM events; INSERT INTO in_kafka SELECT id FROM events;",
		"kafka":    "INSERT INTO in_kafka SELECT id FROM events; INSERT INTO in_postgres SELECT id FROM events;",
	} {
		t.Run("the checkpoint is in "+home, func(t *testing.T) {
			in, out := kafka.NewTopic(t, 2), kafka.NewTopic(t, 2)
			query := database(t, fmt.Sprintf("CREATE TABLE %q (id int)", out.Name))
			folder := script(t, fmt.Sprintf(`
CREATE TABLE events (id INT) WITH ('connector' = 'kafka', KAFKA(in), 'format' = 'csv');
CREATE TABLE in_kafka (id INT) WITH ('connector' = 'kafka', KAFKA(out), 'format' = 'csv');
CREATE TABLE in_postgres (id INT) WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://%s/%s', 'username' = '%s', 'password' = '%s', 'table-name' = '%s');
SET 'pawl.batch.max-rows' = '20';
EXECUTE STATEMENT SET BEGIN %s END;`, postgres(t).Address(), jdbctest.Database, jdbctest.User, jdbctest.Password, out.Name, inserts),
				map[string]kafka.Topic{"in": in, "out": out})
			var ids []string
			feed := func() {
				const count = 100
				for range count {
					ids = append(ids, fmt.Sprint(len(ids)))
				}
				in.Send(int32(len(ids)/count%2), ids[len(ids)-count:]...)
			}
			command := []string{"run", "job.sql", "--until-drained"}
			feed()
			clitest.Run(t, folder, command...)
			clitest.KillRepeatedly(t, folder, 8, feed, command...)
			clitest.Run(t, folder, command...)
			contract.SameLines(t, "Kafka", out.Values(), ids)
			contract.SameLines(t, "PostgreSQL", query(fmt.Sprintf("SELECT id::text FROM %q", out.Name)), ids)
		})
	}
}

func TestExample(t *testing.T) {
	example := must(filepath.Abs("../../../examples/kafka"))
	text := func(name string) string { return string(must(os.ReadFile(filepath.Join(example, name)))) }
	query, orders := database(t, text("tables.sql")), kafka.NamedTopic(t, "orders", 1)
	for name, value := range map[string]string{
		"BROKERS": kafka.Broker(t).Address(), "PGHOST": "127.0.0.1", "PGPORT": fmt.Sprint(postgres(t).Ports[0]),
		"PGDATABASE": jdbctest.Database, "PGUSER": jdbctest.User, "PGPASSWORD": jdbctest.Password,
	} {
		t.Setenv(name, value)
	}
	rows := func() []string { return query("SELECT e::text FROM enriched_orders e") }
	job := filepath.Join(example, "job.sql")
	p := clitest.Start(t, t.TempDir(), "run", job)
	orders.Send(0, strings.Split(strings.TrimSpace(text("orders.jsonl")), "\n")...)
	p.Await("the orders", func() bool { return len(rows()) >= 3 })
	p.Kill()
	orders.Send(0, `{"order_id": 4, "customer_id": 1, "total": 1}`)
	clitest.Run(t, t.TempDir(), "run", job, "--until-drained")
	contract.SameLines(t, "enriched_orders", rows(), []string{"(1,19.99,Ada,GB)", "(2,5.00,Boris,RS)", "(3,120.50,,)", "(4,1.00,Ada,GB)"})
}
