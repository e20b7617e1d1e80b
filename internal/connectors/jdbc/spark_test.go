package jdbc_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/jdbc/jdbctest"
	"github.com/pawl-sql/pawl/internal/testserver"
)

// Each job scans a table, looks its rows up again, and writes rows so wide that a few fill a stage.
const stagedJob = `
CREATE TABLE @_given (id INT, at_time AS PROCTIME()) JDBC('given');
CREATE TABLE @_names (id INT, name STRING) JDBC('given');
CREATE TABLE @_copies (id INT, name STRING) JDBC('copies');
CREATE TABLE @_rejects (` + "`position`" + ` BIGINT) JDBC('rejects');
SET 'pipeline.name' = '@';
SET 'pawl.dead-letter.table' = '@_rejects';
INSERT INTO @_copies SELECT g.id, REPEAT(n.name, 40000) FROM @_given g JOIN @_names FOR SYSTEM_TIME AS OF g.at_time n ON n.id = g.id;`

func TestAStagedRowBecomesADeadLetterOnSpark(t *testing.T) {
	t.Setenv("SPARK_HOME", testserver.SparkHome(t))
	t.Setenv("SPARK_LOCAL_IP", "127.0.0.1")
	database, folder, systems := freshName(), t.TempDir(), []system{postgres, mysql}
	ask := func(s system, statements string) []string { return must(s.query(s.server(t), database, statements)) }
	var script string
	for _, s := range systems {
		s.run(t, "CREATE DATABASE "+database)
		ask(s, `CREATE TABLE given (id int PRIMARY KEY, name text); CREATE TABLE rejects (position bigint);
			CREATE TABLE copies (id int CHECK (id <> 3), name text); INSERT INTO given VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'), (5, 'e')`)
		script += withClause.ReplaceAllString(strings.ReplaceAll(stagedJob, "@", s.name), fmt.Sprintf(
			"WITH ('connector' = 'jdbc', 'url' = '%s', 'username' = '%s', 'password' = '%s', 'table-name' = $1)",
			s.url(s.server(t).Address(), database), jdbctest.User, jdbctest.Password))
	}
	if err := os.WriteFile(filepath.Join(folder, "job.sql"), []byte(script), 0o600); err != nil {
		t.Fatal(err)
	}
	clitest.Run(t, folder, "run", "job.sql", "--spark", "local[2]")
	for _, s := range systems {
		contract.Same(t, ask(s, "SELECT id, left(name, 1), length(name) FROM copies ORDER BY id"), "1|a|40000", "2|b|40000", "4|d|40000", "5|e|40000")
		contract.Same(t, ask(s, "SELECT position FROM rejects"), "3")
		contract.Same(t, ask(s, "SELECT count(*) FROM pawl_staging"), "0")
	}
}
