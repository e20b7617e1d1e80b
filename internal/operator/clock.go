package operator

import (
	"math"
	"time"
)

// Event time is in milliseconds since 1970: a timestamp column's ticks, rounded down.
const (
	// NoWatermark is the watermark before any row.
	NoWatermark int64 = math.MinInt64
	// EndOfTime is the watermark at the end of bounded input. It is never stored.
	EndOfTime int64 = math.MaxInt64
)

// Clock is the time of one micro-batch, as one operator sees it. A watermark of t says that no
// more rows with a time up to and including t are to come.
type Clock struct {
	// Now is processing time. It is the same on all workers, and never goes back.
	Now time.Time
	// Before is the watermark that the last batch left: rows are late by this one. An operator with
	// no state that feeds only one with state sees that one's.
	Before int64
	// After is the watermark once this batch's rows are in: Flush fires what it has passed.
	// It is never below Before, and is known only in Flush. With several inputs, both are the
	// least of theirs.
	After int64
	// Room is about how many rows Flush should emit for time that has passed, and at least 1. If
	// more are due it leaves them in state and calls Pause, so that they drain over several
	// transactions.
	Room int
	// Overfull is set once the operator has emitted as many bytes as one batch should carry.
	Overfull bool
	// Behind is set if an operator of an earlier stage has paused in this batch. Drained is set if
	// none has, and this run will read nothing more.
	Behind, Drained bool

	// Asked is what the operator has asked for in this batch. Use the methods.
	Asked Requests
}

// Requests is what an operator asks of the engine. It lasts for one batch: ask again in each Flush.
type Requests struct {
	Hold, Closed int64
	More, Awaits bool
	Wake         time.Time
}

// NoRequests is Requests at the start of a batch.
func NoRequests() Requests { return Requests{Hold: EndOfTime, Closed: NoWatermark} }

// Add joins another worker's requests to r.
func (r *Requests) Add(other Requests) {
	r.Hold, r.Closed, r.More = min(r.Hold, other.Hold), max(r.Closed, other.Closed), r.More || other.More
	r.Awaits = r.Awaits || other.Awaits
	if r.Wake.IsZero() || !other.Wake.IsZero() && other.Wake.Before(r.Wake) {
		r.Wake = other.Wake
	}
}

// Full reports whether an operator that has taken so many rows from its state should leave the rest
// for another batch.
func (c *Clock) Full(taken int) bool { return taken >= c.Room || taken > 0 && c.Overfull }

// Hold keeps the watermark downstream at or below t, because rows with later times may yet be
// emitted. Otherwise it is After. Hold(EndOfTime) does nothing; nor does the watermark go back.
func (c *Clock) Hold(t int64) { c.Asked.Hold = min(c.Asked.Hold, t) }

// Pause says that what is due at t and later has not all been emitted. It holds the watermark
// below t, and has another batch run at once, even with no input. That one's After is no lower.
func (c *Clock) Pause(t int64) {
	c.Hold(max(t, NoWatermark+1) - 1)
	c.Asked.More = true
}

// Closed says that what was due at t has been emitted for good. Call it for whatever fires. At the
// end of bounded input the greatest t is stored in place of EndOfTime, and is Before in the next run.
func (c *Clock) Closed(t int64) {
	if t < EndOfTime {
		c.Asked.Closed = max(c.Asked.Closed, t)
	}
}

// WakeAt has a batch run at processing time t, even with no input.
func (c *Clock) WakeAt(t time.Time) {
	asked := NoRequests()
	asked.Wake = t
	c.Asked.Add(asked)
}

// Await is WakeAt for rows that are still to be emitted: the job does not end before that batch.
func (c *Clock) Await(t time.Time) {
	c.WakeAt(t)
	c.Asked.Awaits = true
}
