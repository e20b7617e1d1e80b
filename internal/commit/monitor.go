package commit

import (
	"context"
	"errors"
	"time"
)

// Monitor is an Observer that also follows a job's plans and failures.
type Monitor interface {
	// Planned gives what each source has left after a plan. With idle, all input so far is committed.
	Planned(reads []Read, idle bool)
	// Aborted reports a try that failed, whatever comes of it. batch is 0 if no batch was at work.
	Aborted(batch uint64, err error)
}

// Gauges say where a job stands after a batch.
type Gauges struct {
	StateBytes int64
	// Watermarks is empty, or has an entry for each source, which is zero if the source has none.
	Watermarks []time.Time
}

// mostSomeLetters bounds Counts.SomeLetters.
const mostSomeLetters = 5

// Sample keeps the first few of a batch's dead letters.
func (c *Counts) Sample(letters []Letter) {
	c.SomeLetters = append(c.SomeLetters, letters[:min(len(letters), mostSomeLetters-len(c.SomeLetters))]...)
}

func (c *Coordinator) reportPlan(b *batch) {
	if monitor, ok := c.env.Observer.(Monitor); ok {
		monitor.Planned(b.Reads, !b.planned && c.sealed == nil && !c.delivering)
	}
}

func (c *Coordinator) reportFailure() {
	monitor, ok := c.env.Observer.(Monitor)
	if !ok || errors.Is(c.failure, errReplan) || c.stopping && errors.Is(c.failure, context.Canceled) {
		return
	}
	var number uint64
	if c.failed != nil && c.failed.planned {
		number = c.failed.Batch
	}
	monitor.Aborted(number, c.failure)
}
