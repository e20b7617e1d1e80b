package main

import (
	"bytes"
	"fmt"
	"log"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pawl-sql/pawl/bench/internal/rig"
	"github.com/pawl-sql/pawl/internal/connectors/jdbc/jdbctest"
	"github.com/pawl-sql/pawl/internal/testserver"
)

const fillCustomers = `CREATE TABLE customers AS SELECT n::bigint AS id, 'customer ' || n AS name FROM generate_series(0, %d) n;
	ALTER TABLE customers ADD PRIMARY KEY (id)`

func measurePostgres() {
	// There are so many that a batch repeats few of its keys.
	const customers = 500_000
	server := rig.Must(testserver.Launch(jdbctest.Postgres()))
	url := jdbctest.PostgresURL(server)
	conn := rig.Must(pgconn.Connect(ctx, url))
	for _, statement := range []string{fmt.Sprintf(fillCustomers, customers-1), "VACUUM ANALYZE customers", "CHECKPOINT"} {
		rig.Must(conn.Exec(ctx, statement).ReadAll())
	}
	rig.Check(conn.Close(ctx))

	relay := rig.Must(testserver.NewRelay(testserver.Framing{}, server.Address()))
	defer relay.Close()
	relay.Judge(func([]byte) testserver.Fate {
		time.Sleep(2 * time.Millisecond)
		return testserver.Pass
	})

	customerOf := uniform(customers)
	rig.PrintHeader("Network", "One query a row: rows/s", "Pawl, no cache: rows/s", "Times")
	for _, network := range []struct{ name, address string }{{"Loopback", server.Address()}, {"2 ms added", relay.Address()}} {
		baseline := queryEachRow(strings.Replace(url, server.Address(), network.address, 1), customerOf)
		table := fmt.Sprintf("'connector' = 'jdbc', 'url' = 'jdbc:postgresql://%s/%s', 'table-name' = 'customers', 'username' = '%s', 'password' = '%s'",
			network.address, jdbctest.Database, jdbctest.User, jdbctest.Password)
		rate := job{length: *length, customerOf: customerOf, table: table}.run().rate()
		rig.PrintRow(network.name, rounded(baseline), rounded(rate), fmt.Sprintf("%.1f", rate/baseline))
	}
}

// queryEachRow returns the rate of a bare loop over a prepared statement, with a connection for each worker.
func queryEachRow(url string, customerOf func(order int64) int64) float64 {
	conns := make([]*pgconn.PgConn, *workers)
	for i := range conns {
		conns[i] = rig.Must(pgconn.Connect(ctx, url))
		rig.Must(conns[i].Prepare(ctx, "find", "SELECT name FROM customers WHERE id = $1", nil))
	}
	var rows atomic.Int64
	var group sync.WaitGroup
	began := time.Now()
	for _, conn := range conns {
		group.Go(func() {
			var key, name []byte
			for time.Since(began) < *length {
				customer := customerOf(rows.Add(1))
				key, name = strconv.AppendInt(key[:0], customer, 10), appendName(name[:0], customer)
				result := conn.ExecPrepared(ctx, "find", [][]byte{key}, nil, nil)
				right := result.NextRow() && bytes.Equal(result.Values()[0], name)
				if rig.Must(result.Close()); !right {
					log.Fatalf("the query did not find customer %d", customer)
				}
			}
			rig.Check(conn.Close(ctx))
		})
	}
	group.Wait()
	return float64(rows.Load()) / time.Since(began).Seconds()
}
