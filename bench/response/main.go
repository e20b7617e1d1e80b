// Command response measures how quickly and how quietly a job answers, and prints a table.
// It reads /proc, and so needs Linux.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/bench/internal/rig"
	"github.com/pawl-sql/pawl/internal/child"
	"github.com/pawl-sql/pawl/internal/testserver"
)

var (
	binary  = flag.String("pawl", "pawl", "the binary")
	seconds = flag.Int("seconds", 20, "how long latency and idleness are measured")
	kills   = flag.Int("kills", 21, "how often the job is killed")

	ctx    = context.Background()
	missed []string
)

func main() {
	flag.Parse()
	folder := rig.Must(os.MkdirTemp("", "pawl-response"))
	rig.Check(os.Chdir(folder))
	rig.PrintHeader("Measure", "Result", "Target")
	measureLatency()
	measureRestart()
	measureIdle()
	rig.Check(os.RemoveAll(folder))
	if len(missed) > 0 {
		fmt.Printf("\n**Missed:** %s.\n", strings.Join(missed, "; "))
	}
}

func report(measure, result, target string, met bool) {
	rig.PrintRow(measure, result, target)
	if !met {
		missed = append(missed, measure)
	}
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

// drain runs a script to its end, and returns its results as CSV.
func drain(store, script string) string {
	command := exec.Command(*binary, "sql", "--store", store, "--until-drained", "--format", "csv", "-e", script)
	var said strings.Builder
	command.Stderr = &said
	results, err := command.Output()
	if err != nil {
		rig.Fatalf("%v: %s", err, &said)
	}
	return string(results)
}

// process is a running pawl.
type process struct {
	child.Process
	// metrics is the address of its --http.
	metrics string
}

func start(args ...string) process {
	p := process{Process: rig.Must(child.Start(exec.Command(*binary, args...), nil))}
	rig.OnFailure(p.Kill)
	return p
}

func startJob(store, script string) process {
	address := rig.Must(testserver.FreeAddress())
	p := start("sql", "--store", store, "--http", address, "-e", script)
	p.metrics = address
	return p
}

// batches returns how many batches the job has committed, or -1 before it has started.
func (p process) batches() float64 {
	samples, _ := rig.Metrics(ctx, p.metrics) // it may not listen yet
	if batches, started := samples["pawl_batches_total"]; started {
		return batches
	}
	return -1
}

func (p process) awaitBatches(least float64) {
	for deadline := time.Now().Add(time.Minute); p.batches() < least; time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			rig.Fatalf("%s did not reach %v batches in a minute", p, least)
		}
	}
}
