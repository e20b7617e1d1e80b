package simulation

import (
	"errors"
	"time"

	"github.com/pawl-sql/pawl/connector"
)

// event is a fault, or a rare path that faults should lead to. Each is counted when it really happens.
type event int

const (
	crash event = iota
	stop
	freeze
	rival
	powerCut
	lostRequest
	lostReply
	lateRequest
	lateReply
	lateCommit
	lostWorker
	repeatedTask
	twinTask
	fullDisk
	pebbleFullDisk
	lostWrite
	trimBehind
	trimAhead

	oldRunWakes
	fencedLateCommit
	newParallelism
	tooLarge
	rejectedRow
	outboxCommit
	lastResort
	pebbleCommit
	audit
	events
)

var eventNames = [events]string{
	crash:          "a run is killed",
	stop:           "a run is asked to stop",
	freeze:         "a run freezes",
	rival:          "a second run starts",
	powerCut:       "the power fails",
	lostRequest:    "a request is lost",
	lostReply:      "a reply is lost",
	lateRequest:    "a request is late",
	lateReply:      "a reply is late",
	lateCommit:     "a commit lands after its time-out",
	lostWorker:     "a worker is lost",
	repeatedTask:   "a worker is sent a task twice",
	twinTask:       "two workers run one task",
	fullDisk:       "a disk is full",
	pebbleFullDisk: "the embedded store cannot write its log",
	lostWrite:      "an unsynced write is lost",
	trimBehind:     "a source is trimmed behind its consumer",
	trimAhead:      "a source has lost unread records",

	oldRunWakes:      "a replaced run tries to commit",
	fencedLateCommit: "a late commit is fenced",
	newParallelism:   "a job resumes at another parallelism",
	tooLarge:         "a transaction is too large",
	rejectedRow:      "a commit is rejected for one row",
	outboxCommit:     "an outbox is delivered",
	lastResort:       "home's own rows go by outbox",
	pebbleCommit:     "the embedded store commits",
	audit:            "a commit is audited",
}

// usualOdds are those of a fault at each step, or at each call that it can strike.
var usualOdds = [events]float64{
	crash: 0.004, stop: 0.002, freeze: 0.004, rival: 0.002, powerCut: 0.004, trimBehind: 0.01, trimAhead: 0.002,
	lostRequest: 0.01, lostReply: 0.015, lateRequest: 0.03, lateReply: 0.02, lateCommit: 0.08,
	fullDisk: 0.015, pebbleFullDisk: 0.08, lostWrite: 0.1,
	lostWorker: 0.01, repeatedTask: 0.015, twinTask: 0.05,
}

type counts [events]int64

func (c *counts) add(other counts) {
	for e, n := range other {
		c[e] += n
	}
}

var (
	errLost   = connector.Mark(errors.New("the connection was lost"), connector.ErrTransient)
	errKilled = errors.New("the process was killed")
	// errFatal marks the faults that are meant to end a run.
	errFatal    = errors.New("a fault that needs an operator")
	errFullDisk = connector.Mark(errors.New("no space left on device"), errFatal)
)

// chooseFaults leaves out some faults and makes others frequent, so that none always masks another.
func (w *world) chooseFaults() {
	for e, odds := range usualOdds {
		w.odds[e] = odds * []float64{0, 0, 1, 3}[w.random.IntN(4)]
	}
}

func (w *world) rolls(e event) bool { return w.odds[e] > 0 && w.random.Float64() < w.odds[e] }

// strikes rolls for a fault that cannot miss.
func (w *world) strikes(e event) bool {
	if !w.rolls(e) {
		return false
	}
	w.count(e)
	return true
}

func (w *world) count(e event) {
	w.seen[e]++
	w.note("%s", eventNames[e])
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.random.Int64N(int64(d))) }

// disturb rolls for the faults that come between steps.
func (w *world) disturb() {
	live := w.live()
	if len(live) == 0 {
		return
	}
	switch p := live[w.random.IntN(len(live))]; {
	case w.strikes(crash):
		p.kill()
	case !p.stopping && p.frozenUntil <= w.now && w.strikes(stop):
		p.stop()
	case w.strikes(freeze):
		p.frozenUntil = w.now + w.upTo(200*time.Millisecond)
		w.launch()
	case w.strikes(rival):
		w.launch()
	case w.pebble != nil && w.strikes(powerCut):
		w.pebble.losePower(w.pebble.survivors(0))
	case w.rolls(trimBehind):
		w.pickPartition().trimConsumed(w)
	case w.rolls(trimAhead):
		part := w.pickPartition()
		part.missingUpTo = part.arrived(w.now)
	}
}
