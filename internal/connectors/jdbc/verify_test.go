package jdbc_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract/process"
	"github.com/pawl-sql/pawl/internal/connectors/jdbc/jdbctest"
)

func TestVerify(t *testing.T) {
	t.Setenv("DATABASE_PASSWORD", jdbctest.Password)
	onBoth(t, func(t *testing.T, s system) {
		database, schema := freshName(), "public"
		if s.run(t, "CREATE DATABASE "+database); s.name == "mysql" {
			schema = database
		}
		run := func(statements string) []string { return must(s.query(s.server(t), database, statements)) }
		tables := func() []string {
			return run("SELECT table_name FROM information_schema.tables WHERE table_schema = '" + schema + "'")
		}
		run("CREATE TABLE orders (id BIGINT)")
		with := fmt.Sprintf("'connector' = 'jdbc', 'url' = '%s', 'table-name' = '%s.orders', 'username' = '%s', 'password' = '${DATABASE_PASSWORD}'",
			s.url(s.server(t).Address(), database), schema, jdbctest.User)

		process.Verify(t, with, tables)
		if left := tables(); !slices.Equal(left, []string{"orders"}) {
			t.Errorf("a database that had no job is left with %q", left)
		}

		clitest.Run(t, t.TempDir(), "sql", "-e", "CREATE TABLE orders (id BIGINT) WITH ("+with+");"+
			"CREATE TABLE one (id BIGINT) WITH ('connector' = 'datagen', 'number-of-rows' = '1'); INSERT INTO orders SELECT * FROM one")
		process.Verify(t, with, func() []string {
			return append(tables(), run("SELECT job FROM pawl_checkpoints UNION SELECT job FROM pawl_blobs")...)
		})
		if rows := run("SELECT id FROM orders"); len(rows) != 1 {
			t.Errorf("the user's table holds %q", rows)
		}
	})
}
