package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/pawl-sql/pawl/bench/internal/rig"
)

const (
	createOrders = `CREATE TABLE orders (id bigint, customer int, total numeric(10, 2), created timestamp(3), name text, note text)`
	fillOrders   = `INSERT INTO orders SELECT n, n %% 100003, n %% 99991 / 100.0, timestamp '2025-01-01' + n * interval '7 ms',
		'customer ' || n %% 100003, md5(n::text) FROM generate_series(1, %d) n`
	sumOrders      = `SELECT concat(count(*), ' ', sum(hashtext(orders::text))) FROM orders`
	declaredOrders = `(id BIGINT, customer INT, total DECIMAL(10, 2), created TIMESTAMP(3), name STRING, note STRING)`
)

// measureCopy times Pawl's whole process, which also parses the rows, against COPY on an open connection.
func measureCopy(db database) {
	want := string(db.query(createOrders + ";" + fmt.Sprintf(fillOrders, *rows) + ";" + sumOrders)[0][0])
	bare := func(format string) func() {
		path := filepath.Join(db.Folder, "orders."+format)
		file := rig.Must(os.Create(path))
		rig.Must(db.conn.CopyTo(ctx, file, "COPY orders TO STDOUT (FORMAT "+format+")"))
		rig.Check(file.Sync())
		rig.Check(file.Close())
		return func() {
			file := rig.Must(os.Open(path))
			defer file.Close()
			rig.Must(db.conn.CopyFrom(ctx, file, "COPY orders FROM STDIN (FORMAT "+format+")"))
		}
	}
	ways := []struct {
		name    string
		run     func()
		seconds []float64
	}{
		{name: "bare COPY, binary", run: bare("binary")},
		{name: "bare COPY, CSV", run: bare("csv")},
		{name: "Pawl, from that CSV", run: func() {
			output, err := db.pawl(fmt.Sprintf(`
				CREATE TABLE given %s WITH ('connector' = 'filesystem', 'path' = 'orders.csv', 'format' = 'csv');
				CREATE TABLE orders %[1]s %s;
				INSERT INTO orders SELECT * FROM given`, declaredOrders, db.with("orders"))).CombinedOutput()
			if err != nil {
				log.Fatalf("%v\n%s", err, output)
			}
		}},
	}
	for range *rounds {
		for i := range ways {
			db.query("TRUNCATE orders; DROP TABLE IF EXISTS pawl_checkpoints, pawl_blobs")
			db.query("CHECKPOINT")
			began := time.Now()
			ways[i].run()
			ways[i].seconds = append(ways[i].seconds, time.Since(began).Seconds())
			if got := string(db.query(sumOrders)[0][0]); got != want {
				log.Fatalf("%s: the rows sum to %s, want %s", ways[i].name, got, want)
			}
		}
	}
	for _, way := range ways {
		took := rig.Median(way.seconds)
		fmt.Printf("%-20s %9.0f rows/s  %3.0f%% of binary COPY  seconds %.2f\n", way.name, float64(*rows)/took, 100*rig.Median(ways[0].seconds)/took, way.seconds)
	}
}
