package simulation

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
)

var (
	seeds     = flag.Uint64("seeds", enoughSeeds, "how many seeds to simulate")
	firstSeed = flag.Uint64("first-seed", 0, "the first of them")
	showTrace = flag.Bool("show-trace", false, "print all that happens under a seed that fails")
)

// enoughSeeds must meet every event.
const enoughSeeds = 600

func TestMain(m *testing.M) {
	// Worlds are small and leave much garbage.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(int64(1+runtime.GOMAXPROCS(0)) * 48 << 20)
	// Each new worker looks through this folder for abandoned spills.
	empty, err := os.MkdirTemp("", "pawl-simulation-")
	if err == nil {
		err = os.Setenv("TMPDIR", empty)
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(empty)
	m.Run()
}

// worldOf chooses a job, its stores and its input.
func worldOf(seed uint64) *world {
	w := newWorld(seed)
	pick := func(from ...int) int { return from[w.random.IntN(len(from))] }
	ids := []string{"home", "other", "third"}
	outputs := []output{into("home", copies), into(ids[pick(0, 1)], queries[w.random.IntN(len(queries))])}
	if pick(0, 1) == 1 {
		outputs[0].store, outputs[1].store = outputs[1].store, outputs[0].store
		slices.Reverse(outputs)
	}
	w.job = job{outputs: outputs, letters: ids[pick(0, 0, 1, 2)], maxRows: pick(0, 3, 6), mostWorkers: pick(2, 3)}
	for _, id := range ids {
		s := w.store(id)
		s.limits, s.needsHandle = connector.Limits{Rows: int64(pick(0, 0, 0, 4, 8)), BlobBytes: pick(0, 0, 0, 300)}, pick(0, 1) == 1
	}
	if w.random.IntN(25) == 0 {
		w.pebble = newPebbleDisk(w)
		w.store(outputs[pick(0, 0, 1)].store).disk = w.pebble
	}
	// Most faults show on a few records. Joining and compacting pieces of state takes more.
	orders := 4 + w.random.IntN(6)
	if w.random.IntN(25) == 0 {
		orders = 40
	}
	for range pick(0, 1, 3) {
		w.defects[w.random.Int64N(int64(orders))] = defect(1 + w.random.IntN(int(defectKinds)-1))
	}
	w.produce("orders", pick(1, 2, 3), orders)
	w.produce("payments", pick(1, 2), 4)
	w.auditor = newAuditor(w)
	return w
}

// play runs a story in a seed's world. It turns a panic into a violation, so that the seed is named.
func play(seed uint64, tracing bool, story func(*world)) *world {
	w := worldOf(seed)
	w.tracing = tracing
	w.must(commit.Guard(func() error { story(w); return nil }))
	w.must(commit.Guard(func() error { w.close(); return nil }))
	return w
}

func underFaults(w *world) {
	w.chooseFaults()
	w.suffer(50 + w.random.IntN(35*len(w.partitionOf)))
	w.heal()
}

// report replays a seed that failed, for its trace.
func report(t *testing.T, seed uint64, violation error, story func(*world)) {
	t.Helper()
	trace := play(seed, true, story).trace
	if !*showTrace {
		trace = trace[max(len(trace)-30, 0):]
	}
	t.Fatalf("seed %d: %v\n%s", seed, violation, strings.Join(trace, "\n"))
}

func TestSimulation(t *testing.T) {
	var (
		mu        sync.Mutex
		seen      counts
		violation error
		next      atomic.Uint64
		// end comes down to the first seed that fails, so the report does not depend on the cores.
		end     atomic.Uint64
		players sync.WaitGroup
	)
	next.Store(*firstSeed)
	end.Store(*firstSeed + *seeds)
	for range runtime.GOMAXPROCS(0) {
		players.Go(func() {
			for seed := next.Add(1) - 1; seed < end.Load(); seed = next.Add(1) - 1 {
				w := play(seed, false, underFaults)
				mu.Lock()
				if seen.add(w.seen); w.violation != nil && seed < end.Load() {
					end.Store(seed)
					violation = w.violation
				}
				mu.Unlock()
			}
		})
	}
	if players.Wait(); violation != nil {
		t.Logf("to replay it: go test ./internal/simulation -run TestSimulation -seeds 1 -first-seed %d -show-trace", end.Load())
		report(t, end.Load(), violation, underFaults)
	}
	table := "| Event | Times |\n|---|--:|\n"
	for e, n := range seen {
		if table += fmt.Sprintf("| %s | %d |\n", eventNames[e], n); n == 0 && *seeds >= enoughSeeds {
			t.Errorf("it never happened that %s", eventNames[e])
		}
	}
	t.Logf("%d seeds from %d, and no violation\n%s", *seeds, *firstSeed, table)
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(100) {
		first, second := play(seed, true, underFaults).trace, play(seed, true, underFaults).trace
		if len(first) < 20 || len(first) != len(second) {
			t.Errorf("seed %d: the traces have %d and %d lines", seed, len(first), len(second))
		}
		for i := range min(len(first), len(second)) {
			if first[i] != second[i] {
				t.Fatalf("seed %d: line %d is first\n%s\nand then\n%s", seed, i, first[i], second[i])
			}
		}
	}
}

// atEveryStep strikes a run that has no other fault, at each of its steps in turn. It takes the first
// short jobs that have state and an outbox.
func atEveryStep(t *testing.T, strike func(*process)) {
	t.Parallel()
	const jobs, longest = 2, 200
	for seed, tried := uint64(0), 0; tried < jobs; seed++ {
		calm := play(seed, false, func(w *world) { w.launch(); w.settle() })
		if calm.steps > longest || calm.pebble != nil || calm.seen[outboxCommit] < 2 || calm.auditor.last.Progress == nil {
			continue
		}
		tried++
		for steps, struck := 0, true; struck; steps++ {
			story := func(w *world) {
				p := w.launch()
				for w.steps < steps && w.step() {
				}
				if struck = !p.ended; struck {
					strike(p)
				}
				w.heal()
			}
			if violation := play(seed, false, story).violation; violation != nil {
				report(t, seed, fmt.Errorf("struck at step %d: %w", steps, violation), story)
			}
		}
	}
}

func TestCrashAtEveryStep(t *testing.T) { atEveryStep(t, (*process).kill) }

func TestFreezeAtEveryStep(t *testing.T) {
	atEveryStep(t, func(p *process) {
		p.frozenUntil = p.world.now + p.world.upTo(2*longDelay)
		p.world.launch()
	})
}
