package commit

import (
	"context"
	"fmt"
	"time"

	"github.com/pawl-sql/pawl/connector"
)

// Coordinator runs the protocol for one run of a job. It is a step function that does no I/O: it
// hands out effects, and is told when each has ended. [Run] drives it with goroutines and the real
// clock, and a simulation with a seed.
//
// A batch is planned, worked, and sealed into one transaction that also stores the position after
// it, on condition that the stored version is the one this run last saw. While one batch commits
// the next is planned and worked from the position ahead, and its transaction begins afterwards.
//
// Every failure takes one path: throw away the batch ahead, let all effects end, and claim again.
// A claim settles any transaction in doubt and reads what is really stored, so no outcome is
// guessed, and nothing is retried inside a transaction. Telling a refused commit from a lost reply
// would save a round trip on a rare path, at the price of trusting each store to tell them apart.
type Coordinator struct {
	*session
	// ctx is for transactions, which are left to end. aheadCtx is for all that can be thrown away.
	ctx, aheadCtx context.Context
	dropAhead     context.CancelFunc

	now     time.Time
	effects []Effect
	running int

	phase phase
	// durable is the committed position. ahead is the one after the sealed batch, if there is one.
	durable, ahead           position
	durableBatch, aheadBatch uint64
	epoch                    uint64
	// firstBatch is the number of this run's first batch.
	firstBatch uint64
	// reads is what the batch that made ahead knew of its sources.
	reads []Read
	// letters are rows that were rejected from the outbox of ahead, and that no batch has taken yet.
	letters []Letter

	open, sealed *batch
	delivering   bool
	sizer        sizer
	// pacedUntil keeps a trickle of input from costing a commit for each record.
	pacedUntil time.Time
	exhausted  bool
	stopping   bool
	// reached is set once a plan has succeeded, and so home and every source have answered.
	reached bool

	acknowledged  uint64
	acknowledging bool

	recovery
	outcome error
}

type phase uint8

const (
	unclaimed phase = iota
	claiming
	working
	failing
	closing
	ended
)

// leastGap is the least time between the starts of batches that leave no backlog.
const leastGap = 4 * time.Millisecond

// Effect is I/O that the coordinator wants done. Effects may run at once and end in any order.
type Effect struct {
	Name string
	// Run does it, and returns the event to pass to Step.
	Run func() Event
}

// Event is the end of an effect, or a request from outside. The zero Event starts the run.
type Event struct{ apply func(*Coordinator) }

// Stop asks the run to end once the batches under way have committed.
var Stop = Event{func(c *Coordinator) {
	c.stopping = true
	if c.open == nil || !c.open.planned {
		c.dropAhead()
	}
}}

// New returns the coordinator of a new run. Ending ctx fails every effect.
func New(ctx context.Context, job *Job, env Env) *Coordinator {
	s := &session{job: job, env: env, owner: fmt.Sprintf("%016x", env.Random.Uint64()), followers: map[string]*follower{}}
	return &Coordinator{session: s, ctx: ctx, dropAhead: func() {}, sizer: newSizer(job.Bounds)}
}

// Step takes an event and returns the effects to start.
func (c *Coordinator) Step(now time.Time, event Event) []Effect {
	c.now, c.effects = now, nil
	if event.apply != nil {
		event.apply(c)
	}
	if c.phase == failing && c.running == 0 {
		c.recover()
	}
	if c.phase == unclaimed {
		c.startClaim(0)
	}
	if c.phase == working {
		c.advance()
	}
	return c.effects
}

// Ended reports whether the run is over, and its outcome.
func (c *Coordinator) Ended() (bool, error) { return c.phase == ended, c.outcome }

// start hands out do as an effect, and calls then in the step that follows it.
func (c *Coordinator) start(name string, do func() error, then func(error)) {
	c.running++
	c.effects = append(c.effects, Effect{name, func() Event {
		err := Guard(do)
		return Event{func(c *Coordinator) {
			c.running--
			then(err)
		}}
	}})
}

func (c *Coordinator) startClaim(pause time.Duration) {
	c.phase = claiming
	c.aheadCtx, c.dropAhead = context.WithCancel(c.ctx)
	ctx, sleep := c.aheadCtx, c.sleeper()
	var at position
	var letters []Letter
	c.start("claim", func() (err error) {
		if err = sleep(ctx, pause); err == nil {
			at, letters, err = c.claim(ctx)
		}
		return err
	}, func(err error) {
		if err != nil {
			c.fail(nil, err)
			return
		}
		if c.epoch == 0 {
			c.firstBatch = c.home.version.Batch + 1
			changed := at.TextHash != "" && at.TextHash != hash(c.job.Text)
			c.env.Observer.Started(Start{c.home.name, c.home.version.Batch, changed, at.newSources(c.job.Sources)})
		}
		c.phase, c.epoch, c.letters, c.exhausted = working, c.home.version.Epoch, letters, false
		c.durable, c.durableBatch = at, c.home.version.Batch
		c.ahead, c.aheadBatch, c.reads = at, c.home.version.Batch, make([]Read, len(c.job.Sources))
		if doubtful := c.sealed; doubtful != nil && doubtful.Attempt == at.Attempt {
			c.committed(doubtful)
		}
		c.sealed = nil
	})
}

func (c *Coordinator) advance() {
	if b := c.open; b != nil && b.planned && c.sealed == nil && !c.delivering {
		if !b.beginning {
			c.startBegin(b)
		} else if b.worked && b.txn != nil {
			c.startCommit(b)
		}
	}
	if c.open == nil && !c.exhausted && !c.stopping {
		c.startPlan()
	}
	if c.acknowledged != c.durableBatch && !c.acknowledging && len(c.outsideConsumers()) > 0 {
		c.startAcknowledge()
	}
	if c.running == 0 {
		c.startClose(nil)
	}
}

func (c *Coordinator) startPlan() {
	b := &batch{budget: c.sizer.next(c.home.store.Limits())}
	b.Batch = c.aheadBatch + 1
	for _, read := range c.reads {
		// A source that is done is not planned again, and its splits still hold its watermark.
		b.Reads = append(b.Reads, Read{Splits: read.Splits, Done: read.Done})
	}
	c.open = b
	ctx, from, pause := c.aheadCtx, c.ahead, c.pacedUntil.Sub(c.now)
	c.start("plan", func() error {
		if err := c.env.Sleep(ctx, pause); err != nil {
			return err
		}
		return c.plan(ctx, from, b)
	}, c.whileOpen(b, func() {
		c.reached = true
		defer c.reportPlan(b)
		allDone := countDone(b.Reads) == len(b.Reads)
		switch {
		case b.hasInput(), b.movesOffsets(), countDone(b.Reads) > countDone(c.reads), len(c.letters) > 0,
			from.More && from.Wake.IsZero(), !from.Wake.IsZero() && !from.Wake.After(c.now),
			// An edit, such as a new idle timeout, may have made something due in the state.
			b.Batch == c.firstBatch && len(from.Progress) > 0,
			allDone && from.hasParcels():
			c.startWork(b)
		case allDone && !from.More:
			c.open, c.exhausted = nil, true
		default:
			c.startWait(b)
		}
	}))
}

// whileOpen makes the continuation of an effect of the open batch.
func (c *Coordinator) whileOpen(b *batch, then func()) func(error) {
	return func(err error) {
		switch {
		case c.phase != working:
		case c.stopping && !b.planned:
			c.open = nil
		case err != nil:
			c.fail(b, err)
		default:
			then()
		}
	}
}

func (c *Coordinator) startWait(b *batch) {
	ctx, at, timeout := c.aheadCtx, c.ahead, c.ahead.Wake.Sub(c.now)
	began, then := c.now, c.whileOpen(b, func() { c.open = nil })
	c.start("wait", func() error { return c.wait(ctx, at, b.Reads, timeout) }, func(err error) {
		// An idle job commits nothing, so a quiet spell must count as having recovered.
		if c.phase == working && c.now.Sub(began) > longestPause {
			c.recovery = recovery{}
		}
		then(err)
	})
}

func (c *Coordinator) startWork(b *batch) {
	b.planned = true
	b.Attempt, b.Parent, b.Progress = c.newAttempt(), c.ahead.Attempt, c.ahead.Progress
	b.Epoch, b.Durable = c.epoch, c.durableBatch
	b.Letters, c.letters = c.letters, nil
	b.OneRecord, b.LastResort = c.sizer.squeezed == 1, c.lastResortFor == b.Batch
	b.Outbox = c.routes(b.LastResort)
	if b.Now = c.now.Round(0); b.Now.Before(c.ahead.Now) {
		b.Now = c.ahead.Now
	}
	if !b.hasBacklog() && b.budget.records == 0 {
		c.pacedUntil = c.now.Add(leastGap)
	}
	ctx, began := c.aheadCtx, c.now
	c.start("work", func() (err error) {
		b.result, err = c.env.Workers.Run(ctx, b.Assignment)
		return err
	}, c.whileOpen(b, func() {
		b.worked = true
		c.sizer.worked(b, c.now.Sub(began), c.home.store.Limits())
	}))
}

func (c *Coordinator) startBegin(b *batch) {
	b.beginning = true
	var txn connector.Txn
	c.start("begin", func() (err error) {
		if txn, err = c.home.ledger.Begin(c.ctx, b.Attempt); err == nil {
			c.env.Workers.Begun(b.Attempt, txn.Handle())
		}
		return err
	}, func(err error) {
		if err != nil {
			c.fail(b, fmt.Errorf("begin batch %d: %w", b.Batch, err))
			return
		}
		b.txn = txn
	})
}

func (c *Coordinator) startCommit(b *batch) {
	changes, to := c.seal(c.ahead, b)
	b.sealedAt = c.now
	c.open, c.sealed = nil, b
	c.ahead, c.aheadBatch, c.reads = to, b.Batch, b.Reads
	c.start("commit", func() error { return c.home.commit(c.ctx, b.txn, b.Attempt, changes, to) }, func(err error) {
		if err != nil {
			c.fail(b, fmt.Errorf("commit batch %d: %w", b.Batch, err))
			return
		}
		c.durable, c.durableBatch = to, b.Batch
		c.committed(b)
		if c.sealed = nil; to.hasParcels() {
			c.startDelivery(changes.Put)
		}
	})
}

func (c *Coordinator) committed(b *batch) {
	c.sizer.committed(b)
	if c.phase == working {
		c.recovery = recovery{}
	}
	c.env.Observer.Committed(Committed{b.Batch, b.result.Counts, c.now.Sub(b.sealedAt), b.result.Gauges})
}

// startDelivery holds the next batch's transaction back until the outboxes are delivered.
func (c *Coordinator) startDelivery(blobs []connector.Blob) {
	c.delivering = true
	at := c.durable
	var rejected []Letter
	c.start("deliver", func() (err error) {
		rejected, err = c.deliver(c.ctx, at, blobs)
		return err
	}, func(err error) {
		if c.delivering = false; err == nil && len(rejected) > 0 {
			err = errReplan
		}
		if err != nil {
			c.fail(nil, err)
		}
	})
}

func (c *Coordinator) startAcknowledge() {
	c.acknowledged, c.acknowledging = c.durableBatch, true
	at := c.durable
	c.start("acknowledge", func() error { return c.acknowledge(c.ctx, at) }, func(err error) {
		if c.acknowledging = false; err != nil {
			c.env.Observer.Retrying(err, 0)
		}
	})
}

func (c *Coordinator) startClose(failure error) {
	c.phase = closing
	c.dropAhead()
	c.start("close", func() error { return c.close(c.ctx, failure) }, func(err error) { c.phase, c.outcome = ended, err })
}
