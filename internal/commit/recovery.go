package commit

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/pawl-sql/pawl/connector"
)

// recovery is what the coordinator knows of its failures since it last made progress.
type recovery struct {
	failure error
	// failed is the batch to blame, if any is.
	failed *batch
	since  time.Time
	tries  int
	// lastResortFor is the number of a batch that must send all its rows by outbox.
	lastResortFor uint64
}

// errReplan throws away a batch that was planned before the dead letters it must carry were known.
var errReplan = errors.New("a store rejected rows from the outbox")

const (
	firstPause   = 50 * time.Millisecond
	longestPause = 10 * time.Second
	// startTimeout is how long to try until the first plan has succeeded, when someone is likely to be watching.
	startTimeout = 5 * time.Second
)

// fail throws away the open batch. A failure of what came before it outranks one of its own.
func (c *Coordinator) fail(b *batch, err error) {
	if c.phase != failing || b != c.open {
		c.failure, c.failed = err, b
	}
	c.phase = failing
	c.dropAhead()
}

// recover runs once all effects have ended after a failure.
func (c *Coordinator) recover() {
	if b := c.open; b != nil {
		if c.open = nil; b.txn != nil {
			c.start("abort", func() error { b.txn.Abort(c.ctx); return nil }, func(error) {})
			return
		}
	}
	c.reportFailure()
	pause, err := c.judge(c.failure, c.failed)
	switch {
	case c.stopping && (err == nil || errors.Is(err, context.Canceled)):
		c.startClose(nil)
	case err != nil:
		c.startClose(err)
	default:
		c.startClaim(pause)
	}
}

// judge returns the pause before the next try, or the error that ends the run.
func (c *Coordinator) judge(err error, b *batch) (time.Duration, error) {
	rejected := errors.Is(err, connector.ErrRejected)
	switch {
	case errors.Is(err, ErrReplaced), c.ctx.Err() != nil:
		return 0, err
	case errors.Is(err, errReplan):
		return 0, nil
	case b != nil && b.planned && (rejected || errors.Is(err, connector.ErrTooLarge)):
		return 0, c.shrink(b, err, rejected)
	case !errors.Is(err, connector.ErrTransient) && !errors.Is(err, connector.ErrFenced):
		return 0, err
	}
	if c.tries++; c.tries == 1 {
		c.since = c.now
	}
	timeout := c.job.Bounds.RetryTimeout
	if !c.reached {
		timeout = min(timeout, startTimeout)
	}
	// A fenced commit says nothing yet: the claim that follows tells whether the job is still ours.
	if c.now.Sub(c.since) >= timeout && c.tries > 1 {
		if !c.reached {
			err = fmt.Errorf("%w\nStart the server, or correct its address in the table's options, and run again", err)
		}
		return 0, fmt.Errorf("gave up after %d tries in %v: %w", c.tries, c.now.Sub(c.since).Round(time.Millisecond), err)
	}
	if errors.Is(err, connector.ErrFenced) && c.tries == 1 {
		return 0, nil
	}
	pause := min(firstPause<<min(c.tries-1, 16), longestPause)
	pause -= time.Duration(c.env.Random.Int64N(int64(pause / 2)))
	c.env.Observer.Retrying(err, pause)
	return pause, nil
}

// shrink answers a batch that a store refused as a whole: by halving it, and at one record by
// sending its rows through the outbox, where they can be applied a few at a time.
func (c *Coordinator) shrink(b *batch, err error, rejected bool) error {
	switch {
	case c.sizer.halve(b, rejected):
		return nil
	case rejected && !c.job.Bounds.KeepsDeadLetters:
		letter := Letter{Reason: err.Error()}
		if b.result.Sole != nil {
			letter.Record = *b.result.Sole
		}
		return letter.Stop()
	case b.LastResort:
		return fmt.Errorf("the batch cannot be made smaller: %w", err)
	}
	c.lastResortFor = b.Batch
	return nil
}

// Guard calls do, and turns a panic into an error, so that the run still ends in order.
func Guard(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error, please report it; nothing is lost: %v\n%s", cause, debug.Stack())
		}
	}()
	return do()
}
