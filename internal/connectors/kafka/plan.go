package kafka

import (
	"math"

	"github.com/pawl-sql/pawl/connector"
)

// seek drops what lies before the offsets, and reports whether the prefetcher can serve them.
func (p *prefetcher) seek(at connector.Offsets) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, q := range p.queues {
		stored, err := decodePosition(at[q.split])
		if err != nil || stored.topicID != q.topicID || stored.offset < q.from || stored.offset > q.offset {
			return false
		}
		q.dropBefore(stored.offset)
	}
	return p.failure == nil
}

// claim is what a plan takes of a queue: its first batches, up to the offset to.
type claim struct {
	batches int
	to      int64
	// full is set if the next batch cannot be taken, or the last was taken in part.
	full bool
}

// deal fills a plan. Partitions give a batch each in turn, so that none falls behind. The lock is held.
func (p *prefetcher) deal(plan *connector.Plan, request connector.Request, turn int) {
	records, weight := request.MaxRecords, int64(0)
	if records == 0 {
		records = math.MaxInt64
	}
	claims := make([]claim, len(p.queues))
	for took := true; took; {
		took = false
		for n := range p.queues {
			i := (n + turn) % len(p.queues)
			q, c := p.queues[i], &claims[i]
			if c.full || c.batches == len(q.batches) || records == 0 || weight > 0 && weight >= request.MaxBytes {
				continue
			}
			b := q.batches[c.batches]
			from, end := max(b.first(), q.from), min(b.end(), q.stop)
			if c.full = from >= end; c.full {
				continue
			}
			// Compaction may have left fewer records than offsets, but never more.
			taken := min(end-from, records)
			c.batches, c.to, c.full = c.batches+1, from+taken, from+taken < b.end()
			records, weight, took = records-taken, weight+b.weight(), true
		}
	}
	const leastSpan = 256 << 10
	spanWeight := max(weight/int64(2*max(request.Workers, 1)), leastSpan)
	for i, q := range p.queues {
		q.give(plan, claims[i], spanWeight)
	}
	p.signal()
}

// give adds a claim to a plan, in spans of about the given weight.
func (q *queue) give(plan *connector.Plan, c claim, spanWeight int64) {
	// Markers, aborted records and gaps that follow are passed over too.
	switch {
	case c.full && c.batches > 0 && c.to < q.batches[c.batches-1].end():
	case c.batches < len(q.batches):
		c.to = max(min(q.batches[c.batches].first(), q.stop), q.from)
	default:
		c.to = max(q.reach(), q.from)
	}
	from, size, weight := q.from, int64(0), int64(0)
	q.unplanned = 0
	for i, b := range q.batches {
		if i >= c.batches {
			q.unplanned += b.weight()
			continue
		}
		to, last := b.end(), i == c.batches-1
		if last {
			to = c.to
		}
		if size, weight = size+int64(len(b)), weight+b.weight(); last || weight >= spanWeight {
			plan.Spans = append(plan.Spans, connector.Span{Split: q.split, Spec: spanSpec{position{from, q.topicID}, to, size}.encode(), Weight: weight})
			from, size, weight = to, 0, 0
		}
	}
	if c.batches == 0 && c.to > q.from {
		if plan.Moved == nil {
			plan.Moved = connector.Offsets{}
		}
		plan.Moved[q.split] = position{c.to, q.topicID}.encode()
	}
	if q.from < q.stop {
		plan.Splits = append(plan.Splits, connector.Split{Name: q.split, Backlog: q.backlog(c.to)})
	}
}
