package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/bench/internal/rig"
)

const (
	restartKeys = 10_000
	restartJob  = `
	CREATE TABLE orders (id BIGINT) WITH ('connector' = 'datagen', 'rows-per-second' = '50000',
	  'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '1000000000');
	CREATE TABLE totals (customer BIGINT PRIMARY KEY NOT ENFORCED, orders BIGINT, newest BIGINT);
	INSERT INTO totals SELECT MOD(id, %d), COUNT(*), MAX(id) FROM orders GROUP BY MOD(id, %[1]d)`
)

// measureRestart counts from the signal until the next process reports a commit.
func measureRestart() {
	script := fmt.Sprintf(restartJob, restartKeys)
	job := startJob("restart", script)
	job.awaitBatches(1)
	var gaps []time.Duration
	for range *kills {
		time.Sleep(500 * time.Millisecond)
		killed := time.Now()
		job.Kill()
		job = startJob("restart", script)
		job.awaitBatches(1)
		gaps = append(gaps, time.Since(killed))
	}
	job.Kill()
	if got := strings.Fields(drain("restart", "SELECT SUM(orders) - MAX(newest) - 1 AS miscounted FROM totals")); got[1] != "0" {
		rig.Fatalf("after the kills, the totals are off by %s orders", got[1])
	}
	median := rig.Median(gaps)
	report("From `kill -9` to the first new commit, with a `GROUP BY` of 10,000 keys",
		fmt.Sprintf("median %s, slowest of %d %s", milliseconds(median), len(gaps), milliseconds(slices.Max(gaps))), "under 200 ms", median < 200*time.Millisecond)
}
