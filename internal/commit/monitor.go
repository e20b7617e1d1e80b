package commit

import (
	"context"
	"errors"
	"time"

	"github.com/pawl-sql/pawl/connector"
)

// Monitor is an Observer that also follows a job's plans and failures.
type Monitor interface {
	// Planned gives what each source has left after a plan. With idle, all input so far is committed.
	Planned(reads []Read, idle bool)
	// Aborted reports a try that failed, whatever comes of it. batch is 0 if no batch was at work.
	Aborted(batch uint64, err error)
	// Stalled gives how much of a source is not committed, during a pause between tries.
	Stalled(source int, behind int64)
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

// sleeper returns the way to pause before a claim. A job whose home is down makes no plans, so it
// spends a long pause asking its sources how far behind it has fallen.
func (c *Coordinator) sleeper() func(context.Context, time.Duration) error {
	const longPause = 250 * time.Millisecond
	monitor, ok := c.env.Observer.(Monitor)
	if !ok || c.epoch == 0 {
		return c.env.Sleep
	}
	at := c.durable
	return func(ctx context.Context, pause time.Duration) error {
		if pause < longPause {
			return c.env.Sleep(ctx, pause)
		}
		paused, cancel := context.WithTimeout(ctx, pause)
		defer cancel()
		for i, source := range c.job.Sources {
			if behind, known := behindOf(paused, source, at); known {
				monitor.Stalled(i, behind)
			}
		}
		<-paused.Done()
		return ctx.Err()
	}
}

func behindOf(ctx context.Context, source Source, at position) (behind int64, known bool) {
	seeker, ok := source.Source.(connector.Seeker)
	if !ok {
		return 0, false
	}
	standings, err := seeker.Standings(ctx, at.offsets(source))
	for _, split := range standings {
		behind += split.Behind
	}
	return behind, err == nil // the source may be what is down
}
