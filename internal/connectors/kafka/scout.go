package kafka

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/clock"
)

// scout plans for workers in other processes, which fetch their own records. It asks only where
// the partitions end, and guesses the size of the records from a batch that it fetches now and then.
type scout struct {
	cluster    *cluster
	view       view
	partitions []partition
	// queues hold no batches. Each one's cursor is where the last plan ended.
	queues []*queue
	// densities is by topic, and outlasts the scout.
	densities map[string]density
}

// density is how many bytes a topic has for each offset, as it is fetched and once decompressed.
type density struct {
	fetched, weight float64
	sampled         time.Time
}

const (
	sampleLasts = 2 * time.Second
	// An idle source asks for the ends of its partitions ever less often.
	firstPoll, longestPoll = 5 * time.Millisecond, 100 * time.Millisecond
)

// continues reports whether the offsets are those after the last plan. Any others must be checked
// against what the partitions hold, since a worker may have failed to read them.
func (sc *scout) continues(at connector.Offsets) bool {
	return !slices.ContainsFunc(sc.queues, func(q *queue) bool {
		stored, err := decodePosition(at[q.split])
		return err != nil || stored != position{q.offset, q.topicID}
	})
}

// look finds the ends of the partitions, and reports whether there is input.
func (sc *scout) look(ctx context.Context) (found bool, err error) {
	ends, err := sc.cluster.listOffsets(ctx, sc.partitions, atEnd, sc.view == committedData)
	if err != nil {
		return false, err
	}
	for _, q := range sc.queues {
		q.end = ends[q.place]
		found = found || q.backlog(q.offset) > 0
	}
	return found, nil
}

// wait returns when there is input or a failure, which the next plan then meets.
func (sc *scout) wait(ctx context.Context) {
	for pause := firstPoll; ; pause = min(2*pause, longestPoll) {
		if found, err := sc.look(ctx); found || err != nil || clock.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// sample measures the next batch of a queue, unless its topic was measured lately.
func (sc *scout) sample(ctx context.Context, q *queue) error {
	known := sc.densities[q.topic]
	if time.Since(known.sampled) < sampleLasts {
		return nil
	}
	all, err := sc.cluster.fetch(ctx, []cursor{q.cursor}, allData, 1, 0)
	if err != nil {
		return err
	}
	if len(all) == 1 && len(all[0].batches) > 0 {
		b := all[0].batches[0]
		// Gaps count, but only so far: the records after a compacted stretch have none.
		offsets := float64(min(b.end()-min(b.first(), q.offset), 16*int64(b.count())))
		sc.densities[q.topic] = density{float64(len(b)) / offsets, float64(b.weight()) / offsets, time.Now()}
	} else if known.weight == 0 {
		const guess = 1 << 10 // it met a marker, and the next plan looks again
		sc.densities[q.topic] = density{fetched: guess, weight: guess}
	}
	return nil
}

// plan gives each partition an equal share, and what one leaves goes to the others.
func (sc *scout) plan(ctx context.Context, plan *connector.Plan, request connector.Request, turn int) error {
	if _, err := sc.look(ctx); err != nil {
		return err
	}
	var waiting []*queue
	for n := range sc.queues {
		if q := sc.queues[(n+turn)%len(sc.queues)]; q.backlog(q.offset) > 0 {
			if err := sc.sample(ctx, q); err != nil {
				return err
			}
			waiting = append(waiting, q)
		}
	}
	records, weight, taken := request.MaxRecords, 0.0, map[*queue]int64{}
	if records == 0 {
		records = math.MaxInt64
	}
	hasRoom := func() bool { return records > 0 && (weight == 0 || weight < float64(request.MaxBytes)) }
	for len(waiting) > 0 && hasRoom() {
		share, recordShare := (float64(request.MaxBytes)-weight)/float64(len(waiting)), max(records/int64(len(waiting)), 1)
		waiting = slices.DeleteFunc(waiting, func(q *queue) bool {
			left, each := q.backlog(q.offset+taken[q]), sc.densities[q.topic].weight
			if !hasRoom() {
				return true
			}
			n := min(int64(min(max(share/each, 1), float64(left))), recordShare)
			taken[q], records, weight = taken[q]+n, records-n, weight+float64(n)*each
			return n == left
		})
	}
	// A batch at the edge of a span is fetched for both sides, so a worker gets no more spans than it needs.
	const leastSpan = 1 << 20
	spanWeight := max(weight/float64(max(request.Workers, 1)), leastSpan)
	for _, q := range sc.queues {
		sc.give(plan, q, taken[q], spanWeight)
	}
	return nil
}

// give adds a queue's next offsets to a plan, in spans of about the given weight.
func (sc *scout) give(plan *connector.Plan, q *queue, offsets int64, spanWeight float64) {
	if q.offset >= q.stop {
		return
	}
	d := sc.densities[q.topic]
	for spans := max(int64(math.Round(float64(offsets)*d.weight/spanWeight)), 1); offsets > 0; spans-- {
		n := (offsets + spans - 1) / spans
		spec := spanSpec{position{q.offset, q.topicID}, q.offset + n, int64(float64(n) * d.fetched)}
		plan.Spans = append(plan.Spans, connector.Span{Split: q.split, Spec: spec.encode(), Weight: int64(float64(n)*d.weight) + 1})
		q.offset, offsets = spec.to, offsets-n
	}
	plan.Splits = append(plan.Splits, connector.Split{Name: q.split, Backlog: q.backlog(q.offset)})
}
