// Command state measures a GROUP BY whose state outgrows its memory, with the embedded store as home.
//
// It grows the state to a tenth of the keys and then to all of them. At both sizes it times batches
// that update a fixed number of keys. Then it restarts the job at another parallelism.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/pawl-sql/pawl/bench/internal/inprocess"
	"github.com/pawl-sql/pawl/bench/internal/rig"
	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/connectors/blackhole"
	"github.com/pawl-sql/pawl/internal/connectors/embedded"
	"github.com/pawl-sql/pawl/internal/run"
	"github.com/pawl-sql/pawl/internal/settings"
)

const script = `
CREATE TABLE events (id BIGINT) WITH ('connector' = 'rounds');
CREATE TABLE totals (id BIGINT, n BIGINT, total BIGINT) WITH ('connector' = 'blackhole');
INSERT INTO totals SELECT id, COUNT(*), SUM(id % 1000) FROM events GROUP BY id;`

var (
	keys    = flag.Int64("keys", 20_000_000, "how many keys the state grows to")
	updates = flag.Int64("updates", 10_000, "how many keys a timed batch updates")
	batches = flag.Int("batches", 100, "how many batches are timed at each size")
	memory  = flag.String("memory", "512 mb", "the setting pawl.memory")
	workers = flag.Int("parallelism", 2, "the workers of the first run; the second has one more")
)

func main() {
	if flag.Parse(); *updates < 1 || *batches < 1 || *keys < 10**updates {
		fmt.Fprintln(os.Stderr, "-updates and -batches must be positive, and -keys at least ten times -updates")
		os.Exit(2)
	}
	if err := measure(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func measure() error {
	folder, err := os.MkdirTemp("", "pawl-bench-state-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	var rounds []round
	var starts []int
	grown := int64(0)
	for _, size := range []int64{*keys / 10, *keys} {
		for ; grown < size; grown = min(grown+growth, size) {
			rounds = append(rounds, round{first: grown, count: min(growth, size-grown), step: 1, size: size, fresh: true})
		}
		starts = append(starts, len(rounds))
		for range *batches {
			rounds = append(rounds, updating(size))
		}
	}
	times, err := runJob(folder, rounds, *workers)
	if err != nil {
		return err
	}
	for _, start := range starts {
		timed := times[start:][:*batches]
		fmt.Printf("%d keys, after %.1f s: %d updates commit in %s, and take %s from one commit to the next\n",
			rounds[start].size, times[start-1].at.Seconds(), *updates,
			spread(timed, func(t timing) time.Duration { return t.commit }), spread(timed, func(t timing) time.Duration { return t.gap }))
	}
	if times, err = runJob(folder, append(rounds, updating(*keys)), *workers+1); err != nil {
		return err
	}
	fmt.Printf("restore and first batch at parallelism %d: %.1f s\n", *workers+1, times[0].at.Seconds())
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		return err
	}
	fmt.Printf("peak resident memory, if counted in KiB as on Linux: %d MiB, with a budget of %s\n", usage.Maxrss>>10, *memory)
	return nil
}

func spread(times []timing, of func(timing) time.Duration) string {
	var milliseconds []float64
	for _, t := range times {
		milliseconds = append(milliseconds, of(t).Seconds()*1000)
	}
	return fmt.Sprintf("%.1f ms (median; 95%% within %.1f)", rig.Median(milliseconds), rig.Quantile(milliseconds, 0.95))
}

func runJob(folder string, rounds []round, workers int) ([]timing, error) {
	job, err := inprocess.Plan(script, map[string]string{settings.Memory: *memory, settings.Parallelism: strconv.Itoa(workers)},
		blackhole.Connector(),
		connector.Connector{Name: "rounds", NewSource: func(connector.Table, connector.Scan) (connector.Source, error) { return source(rounds), nil }})
	if err != nil {
		return nil, err
	}
	store, graph := embedded.New(folder), run.NewGraph(job, nil)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	graph.LimitHeap(ctx)
	watch := &stopwatch{rounds: rounds, began: time.Now()}
	err = inprocess.Run(ctx, graph, graph.Job(store.Home()), watch)
	return watch.times, errors.Join(err, watch.err, store.Close())
}

type timing struct{ at, gap, commit time.Duration }

// stopwatch times the commits, and checks from their output that no key was lost.
type stopwatch struct {
	rounds []round
	began  time.Time
	last   time.Duration
	times  []timing
	// next is the round of the next batch with input.
	next int
	err  error
}

func (s *stopwatch) Started(start commit.Start) {
	if start.Batch > 0 {
		s.next = len(s.rounds) - 1
	}
}

func (s *stopwatch) Retrying(err error, _ time.Duration) { s.err = err }

func (s *stopwatch) Committed(c commit.Committed) {
	if c.Counts.Read == 0 {
		return
	}
	want := s.rounds[s.next].count
	if !s.rounds[s.next].fresh {
		want *= 2 // each key's old row is taken back
	}
	if c.Counts.Written != want {
		s.err = fmt.Errorf("batch %d wrote %d rows, and should have written %d", c.Batch, c.Counts.Written, want)
	}
	now := time.Since(s.began)
	s.times, s.last, s.next = append(s.times, timing{now, now - s.last, c.Took}), now, s.next+1
}
