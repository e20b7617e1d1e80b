package main

import (
	"context"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/pawl-sql/pawl/bench/internal/rig"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/store"
)

const (
	rate      = 10_000
	warmUp    = 3 * time.Second
	customers = 100_000

	latencyTables = `
	CREATE TABLE orders (id BIGINT, customer BIGINT, pt AS PROCTIME());
	CREATE TABLE customers (id BIGINT PRIMARY KEY NOT ENFORCED, name STRING);
	CREATE TABLE enriched (id BIGINT, name STRING);
	CREATE TABLE numbers (n BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '10000000',
	  'fields.n.kind' = 'sequence', 'fields.n.start' = '0', 'fields.n.end' = '%d');
	INSERT INTO customers SELECT n, 'customer ' || CAST(n AS STRING) FROM numbers`
	latencyJob = `INSERT INTO enriched SELECT o.id, c.name FROM orders o JOIN customers FOR SYSTEM_TIME AS OF o.pt c ON o.customer = c.id`
)

func customerOf(order int64) int64 { return order * 7919 % customers }

func due(order int64) time.Duration { return time.Duration(order) * time.Second / rate }

// measureLatency counts from when each order was due, so a producer that falls behind hides nothing.
// The job holds the store, and this process reaches it through its socket.
func measureLatency() {
	drain("latency", fmt.Sprintf(latencyTables, customers))
	job := startJob("latency", latencyJob)
	defer job.Kill()
	job.awaitBatches(0)
	db := store.New("latency", vfs.Default)
	defer db.Close()
	orders, enriched := rig.Must(db.Table(ctx, "orders")).ID, rig.Must(db.Table(ctx, "enriched")).ID

	total, began := rate*(int64(*seconds)+int64(warmUp.Seconds())), time.Now()
	go produce(db, orders, total, began)
	patience, cancel := context.WithTimeout(ctx, due(total)+time.Minute)
	defer cancel()
	var waits []time.Duration
	seen := make([]bool, total)
	for at := (store.Position{Queue: enriched}); at.Offset < total; {
		rig.Check(db.Wait(patience, enriched, []int64{at.Offset}))
		rows := rig.Must(db.Read(ctx, at, store.Limit{})).Rows
		now, decoded := time.Since(began), column.NewBuilders([]arrow.DataType{arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String})
		for i := range rows.Len() {
			rig.Must(decoded.Decode(rows.At(i)))
		}
		columns := decoded.Finish()
		for i, id := range column.Values[int64](columns[0]) {
			if name := column.StringsOf(columns[1]).Text(i); seen[id] || name != fmt.Sprint("customer ", customerOf(id)) {
				rig.Fatalf("order %d is repeated, or has the wrong name %q", id, name)
			}
			if seen[id] = true; due(id) > warmUp {
				waits = append(waits, now-due(id))
			}
		}
		at.Offset += int64(rows.Len())
	}
	p99 := rig.Quantile(waits, 0.99)
	report("Embedded queue → lookup → embedded queue at 10,000 rows a second, from append to visible",
		fmt.Sprintf("p99 %s, median %s", milliseconds(p99), milliseconds(rig.Median(waits))), "p99 under 20 ms", p99 < 20*time.Millisecond)
}

func produce(db *store.Store, orders store.ID, total int64, began time.Time) {
	for next := int64(0); next < total; {
		time.Sleep(max(due(next)-time.Since(began), time.Millisecond))
		var ids, keys []int64
		for now := time.Since(began); next < total && due(next) <= now; next++ {
			ids, keys = append(ids, next), append(keys, customerOf(next))
		}
		columns := []arrow.Array{column.Of(arrow.PrimitiveTypes.Int64, ids, nil), column.Of(arrow.PrimitiveTypes.Int64, keys, nil)}
		rig.Check(db.Commit(ctx, store.Commit{Appends: []store.Append{{Queue: orders, Rows: column.EncodeRows(column.Strings{}, columns, len(ids))}}}))
	}
}
