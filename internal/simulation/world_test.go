package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
)

// world is all that one seed decides: a job, its input and stores, its runs and their faults.
type world struct {
	scheduler
	random *rand.Rand
	odds   [events]float64
	seen   counts

	job    job
	topics map[string]topic
	// defects are by the id of a record.
	defects map[int64]defect
	// partitionOf has an entry for each record, by its id.
	partitionOf []*partition
	// reachable, if set, says whether a source answers a plan.
	reachable func() bool

	stores map[string]*store
	// pebble is the disk of one of the stores, or nil.
	pebble *pebbleDisk

	processes []*process
	launched  int
	// owner is the last run whose claim landed, and committer the last whose batch did.
	owner, committer *process
	// auditor is nil in a world whose job is edited.
	auditor *auditor

	violation error
	tracing   bool
	trace     []string
}

// mostSteps is far more than any job here needs once its faults have stopped.
const mostSteps = 20_000

func newWorld(seed uint64) *world {
	return &world{random: rand.New(rand.NewPCG(seed, 0)), topics: map[string]topic{}, defects: map[int64]defect{}, stores: map[string]*store{}}
}

func (w *world) note(format string, args ...any) {
	if !w.tracing {
		return
	}
	who := ""
	if t := w.current; t != nil && t.process != nil {
		who = fmt.Sprintf("run %d %s: ", t.process.number, t.name)
	}
	w.trace = append(w.trace, fmt.Sprintf("%10.6f %s", w.now.Seconds(), who)+fmt.Sprintf(format, args...))
}

// violate keeps the first broken promise, and so ends the simulation.
func (w *world) violate(format string, args ...any) {
	if w.violation == nil {
		w.violation = fmt.Errorf(format, args...)
		w.note("VIOLATION: %v", w.violation)
	}
}

// must is for the errors that nothing injected can explain.
func (w *world) must(err error) bool {
	if err != nil {
		w.violate("%w", err)
	}
	return err == nil
}

func (w *world) live() []*process {
	w.processes = slices.DeleteFunc(w.processes, func(p *process) bool { return p.ended })
	return w.processes
}

// suffer keeps the job running under faults for some steps, or until it has finished.
func (w *world) suffer(steps int) {
	for w.steps < steps && w.violation == nil && !w.auditor.finished {
		if len(w.live()) == 0 {
			w.launch()
		}
		w.disturb()
		w.step()
	}
}

// settle lets all that is under way come to its end.
func (w *world) settle() {
	for limit := w.steps + mostSteps; w.violation == nil && w.step(); {
		if w.steps > limit {
			w.violate("the job does not finish")
		}
	}
	if len(w.live()) > 0 {
		w.violate("run %d waits for what will never happen", w.live()[0].number)
	}
}

// heal stops the faults. Runs that are frozen wake in their time, and one more must finish the job.
// If it is finished already, that one must change nothing.
func (w *world) heal() {
	w.odds = [events]float64{}
	w.restoreSources()
	if w.settle(); w.violation != nil {
		return
	}
	if !w.auditor.finished || w.random.IntN(4) == 0 {
		last := w.launch()
		if w.settle(); last.outcome != nil {
			w.violate("with no faults, the job fails: %w", last.outcome)
		}
	}
	w.auditor.checkLitter()
}

// close frees the goroutines and files of a world, however it ended.
func (w *world) close() {
	w.tracing, w.odds = false, [events]float64{}
	w.killAll()
	w.drain()
	if w.auditor != nil {
		w.must(w.auditor.pool.Close())
	}
	if w.pebble != nil {
		w.must(w.pebble.store.Close())
	}
}

func (w *world) killAll() {
	for _, p := range w.live() {
		p.kill()
	}
}
