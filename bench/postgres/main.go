// Command postgres measures writing to PostgreSQL, on servers that it starts with durable commits.
//
//	go run ./bench/postgres copy      a file into a table, against a bare COPY of the same rows
//	go run ./bench/postgres latency   from producing to Kafka until a reader sees the enriched row
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pawl-sql/pawl/bench/internal/rig"
	"github.com/pawl-sql/pawl/internal/cli"
	"github.com/pawl-sql/pawl/internal/connectors/jdbc/jdbctest"
	"github.com/pawl-sql/pawl/internal/testserver"
)

var (
	rows    = flag.Int("rows", 4_000_000, "copy: how many rows are written")
	rounds  = flag.Int("rounds", 3, "copy: how often each way is timed")
	rate    = flag.Int("rate", 10_000, "latency: rows a second")
	seconds = flag.Int("seconds", 30, "latency: how long to measure, after 10 s of warming up")
)

var ctx = context.Background()

func main() {
	flag.Parse()
	switch flag.Arg(0) {
	case "pawl":
		os.Exit(cli.Main(flag.Args()[1:]))
	case "copy":
		measureCopy(start())
	case "latency":
		measureLatency(start())
	default:
		log.Fatal("usage: postgres [flags] copy|latency")
	}
}

type database struct {
	*testserver.Server
	conn *pgconn.PgConn
}

func start() database {
	server := rig.Must(testserver.Launch(jdbctest.Postgres()))
	db := database{server, rig.Must(pgconn.Connect(ctx, jdbctest.PostgresURL(server)))}
	fmt.Println("PostgreSQL", db.conn.ParameterStatus("server_version"))
	return db
}

// query returns the rows of the last statement.
func (db database) query(sql string) [][][]byte {
	results := rig.Must(db.conn.Exec(ctx, sql).ReadAll())
	return results[len(results)-1].Rows
}

func (db database) with(table string) string {
	return fmt.Sprintf("WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://%s/%s', 'table-name' = '%s', 'username' = '%s', 'password' = '%s')",
		db.Address(), jdbctest.Database, table, jdbctest.User, jdbctest.Password)
}

// pawl runs a script in a process of its own.
func (db database) pawl(script string) *exec.Cmd {
	command := exec.Command(rig.Must(os.Executable()), "pawl", "sql", "-e", script)
	command.Dir = db.Folder
	return command
}
