package main

import (
	"fmt"
	"os"
	"time"

	"github.com/pawl-sql/pawl/bench/internal/rig"
	"github.com/pawl-sql/pawl/internal/testserver"
)

const (
	idleTables = `
	CREATE TABLE orders (id BIGINT) WITH (%s);
	CREATE TABLE copied (id BIGINT) WITH (%s);`
	// settling lets start-up pass, and the one row's file roll.
	settling = 12 * time.Second
)

// measureIdle runs a job in each system at once. Each copies one row, and then has no more.
func measureIdle() {
	broker, proxy := rig.Must(testserver.LaunchKafka()), rig.Must(testserver.FreeAddress())
	defer broker.Stop()
	defer start("serve", "--listen", proxy, "--store", "cluster").Kill()
	systems := []struct{ name, options string }{
		{"the embedded store", "'consumer' = '%s'"},
		{"files", "'connector' = 'filesystem', 'path' = '%s', 'format' = 'json', 'source.monitor-interval' = '1 s'"},
		{"Kafka", "'connector' = 'kafka', 'topic' = '%s', 'format' = 'json', 'scan.startup.mode' = 'earliest-offset', " +
			"'properties.bootstrap.servers' = '" + broker.Address() + "'"},
		{"YTsaurus", "'connector' = 'ytsaurus', 'path' = '//tmp/%s', 'rpc-proxy' = '" + proxy + "'"},
	}
	var jobs []process
	for i, system := range systems {
		store, tables := fmt.Sprint("idle", i), fmt.Sprintf(idleTables, fmt.Sprintf(system.options, "orders"), fmt.Sprintf(system.options, "copied"))
		drain(store, tables+"INSERT INTO orders VALUES (1)")
		job := startJob(store, tables+"INSERT INTO copied SELECT id FROM orders")
		defer job.Kill()
		job.awaitBatches(1)
		jobs = append(jobs, job)
	}
	time.Sleep(settling)
	var batches []float64
	var before []usage
	for _, job := range jobs {
		batches, before = append(batches, job.batches()), append(before, usageOf(job))
	}
	length := time.Duration(*seconds) * time.Second
	time.Sleep(length)
	for i, job := range jobs {
		after := usageOf(job)
		share, written, commits := 100*(after.cpuSeconds-before[i].cpuSeconds)/length.Seconds(), after.written-before[i].written, job.batches()-batches[i]
		report("An idle job on "+systems[i].name, fmt.Sprintf("%.2f%% of a core, %.0f commits, %.0f bytes to disk", share, commits, written),
			"under 1%, and no writes", share < 1 && commits == 0 && written == 0)
	}
}

type usage struct{ cpuSeconds, written float64 }

func usageOf(p process) usage {
	pid := p.Cmd.Process.Pid
	u := usage{written: rig.ProcField(pid, "io", "\nwrite_bytes:", 0)}
	for _, thread := range rig.Must(os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))) {
		u.cpuSeconds += rig.ProcField(pid, "task/"+thread.Name()+"/schedstat", "", 0) / 1e9
	}
	return u
}
