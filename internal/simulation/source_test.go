package simulation

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
)

// record is an order or a payment.
type record struct {
	id, key, value, second int64
	arrival                time.Duration
}

// defect is what makes a dead letter of an order.
type defect int

const (
	sound defect = iota
	undecodable
	// uncomputable has a value of 0, by which the query of copies divides.
	uncomputable
	// The writer of copies names a refused row. A rejected one fails its whole commit, unnamed.
	refused
	rejected
	defectKinds
)

const (
	keys       = 3
	arrivalGap = 10 * time.Millisecond
)

var topicNames = []string{"orders", "payments"}

type topic []*partition

type partition struct {
	records []record
	// Records before first are gone for good. Those before missingUpTo are, until an operator puts them back.
	first, missingUpTo int
	consumed           int
}

// produce adds records, in bursts. Their times rise in each partition, so that none is ever late.
func (w *world) produce(name string, partitions, count int) {
	for len(w.topics[name]) < partitions {
		w.topics[name] = append(w.topics[name], &partition{})
	}
	arrival := w.now
	for range count {
		if w.random.IntN(4) == 0 {
			arrival += w.upTo(4 * arrivalGap)
		}
		part := w.topics[name][w.random.IntN(partitions)]
		r := record{int64(len(w.partitionOf)), w.random.Int64N(keys), 1 + w.random.Int64N(9), w.random.Int64N(6), arrival}
		if n := len(part.records); n > 0 {
			r.second += part.records[n-1].second
		}
		if w.defects[r.id] == uncomputable {
			r.value = 0
		}
		part.records = append(part.records, r)
		w.partitionOf = append(w.partitionOf, part)
	}
}

func (p *partition) arrived(now time.Duration) int {
	if i := slices.IndexFunc(p.records, func(r record) bool { return r.arrival > now }); i >= 0 {
		return i
	}
	return len(p.records)
}

func (w *world) pickPartition() *partition {
	all := slices.Concat(w.topics["orders"], w.topics["payments"])
	return all[w.random.IntN(len(all))]
}

func (p *partition) trimConsumed(w *world) {
	if p.consumed > p.first {
		p.first = p.consumed
		w.count(trimBehind)
	}
}

func (w *world) restoreSources() {
	for _, topic := range w.topics {
		for _, part := range topic {
			part.missingUpTo = 0
		}
	}
}

// source reads a topic. A split is a partition's number, and an offset counts its records.
type source struct {
	cluster, topic string
	columns        []int
	p              *process
}

func splitOf(partition int) string { return strconv.Itoa(partition) + "\xff" } // names need not be UTF-8

func offsetOf(at connector.Offsets, partition int) int {
	n, _ := strconv.Atoi(string(at[splitOf(partition)])) // none is 0
	return n
}

func spanOf(partition, from, to int) connector.Span {
	return connector.Span{Split: splitOf(partition), Spec: []byte{byte(partition), byte(from), byte(to)}, Weight: int64(to-from) * 32}
}

func (s source) ID() string                                  { return s.cluster + "/" + s.topic }
func (source) Bounded() bool                                 { return true }
func (source) Changes() connector.ChangeMode                 { return connector.InsertOnly }
func (source) Wait(context.Context, connector.Offsets) error { return nil }
func (source) Close() error                                  { return nil }
func (source) StoreID() string                               { return "" }

func (s source) holds(partition, offset int) error {
	part := s.p.world.topics[s.topic][partition]
	switch {
	case offset < part.first:
		return fmt.Errorf("%s partition %d: offsets %d to %d were trimmed", s.topic, partition, offset, part.first-1)
	case offset < part.missingUpTo && !s.p.unseen:
		s.p.world.count(trimAhead)
		return connector.Mark(fmt.Errorf("%s partition %d: offset %d is missing", s.topic, partition, offset), errFatal)
	}
	return nil
}

func (s source) Plan(ctx context.Context, r connector.Request) (plan connector.Plan, err error) {
	w := s.p.world
	err = s.p.call(ctx, "plan", func() error {
		if w.reachable != nil && !w.reachable() {
			return errLost
		}
		room, topic := int(r.MaxRecords), w.topics[s.topic]
		if room == 0 {
			room = len(w.partitionOf)
		}
		plan.Done = true
		for _, i := range w.random.Perm(len(topic)) {
			from, end := offsetOf(r.At, i), topic[i].arrived(w.now)
			if err := s.holds(i, from); err != nil {
				return err
			}
			plan.Done = plan.Done && from >= len(topic[i].records)
			for room > 0 && from < end {
				n := 1 + w.random.IntN(min(room, end-from))
				plan.Spans = append(plan.Spans, spanOf(i, from, from+n))
				from, room = from+n, room-n
			}
			plan.Splits = append(plan.Splits, connector.Split{Name: splitOf(i), Backlog: int64(max(end-from, 0))})
		}
		return nil
	})
	return plan, err
}

func (s source) Read(ctx context.Context, span connector.Span, out connector.Output) ([]byte, error) {
	partition, from, to := int(span.Spec[0]), int(span.Spec[1]), int(span.Spec[2])
	var records []record
	if partition == probePartition {
		records = probes(s.topic)
	} else {
		records = s.p.world.topics[s.topic][partition].records[from:to]
		if err := s.p.call(ctx, "read", func() error { return s.holds(partition, from) }); err != nil {
			return nil, err
		}
	}
	for len(records) > 0 {
		bad := slices.IndexFunc(records, func(r record) bool { return s.p.world.defects[r.id] == undecodable })
		if bad < 0 {
			bad = len(records)
		}
		if err := out.Emit(s.decode(records[:bad])); err != nil {
			return nil, err
		}
		if bad < len(records) {
			if err := out.Reject(&connector.BadRecord{Record: origin(records).Record(bad), Err: strconv.ErrSyntax}); err != nil {
				return nil, err
			}
			bad++
		}
		records = records[bad:]
	}
	return strconv.AppendInt(nil, int64(to), 10), nil
}

var (
	numberForm = types.Of(types.BigInt).Arrow()
	timeForm   = types.Sized(types.Timestamp, 3).Arrow()
)

func (s source) decode(records []record) connector.Batch {
	batch := connector.Batch{Rows: len(records), Origin: connector.Origin{Records: origin(records)}}
	for _, c := range s.columns {
		values, form := make([]int64, len(records)), numberForm
		for i, r := range records {
			values[i] = [...]int64{r.id, r.key, r.value, r.second * 1e6}[c]
		}
		if c == 3 {
			form = timeForm
		}
		batch.Columns = append(batch.Columns, column.Of(form, values, nil))
	}
	return batch
}

func (s source) Acknowledge(ctx context.Context, _ string, at connector.Offsets) error {
	// No batch waits for this, so it takes about as long as one, and ends at any point of another.
	defer s.p.world.park(s.p.world.upTo(30*latency), nil)
	return s.p.call(ctx, "acknowledge", func() error {
		for i, part := range s.p.world.topics[s.topic] {
			part.consumed = max(part.consumed, offsetOf(at, i))
			if a := s.p.world.auditor; a != nil && part.consumed > a.last.offset(s, i) {
				s.p.world.violate("the consumer of %s is ahead of the checkpoint", s.topic)
			}
		}
		return nil
	})
}

type origin []record

func (o origin) Keep() connector.Records { return o }

// Record spells a record as run.ShowRow does its copy, so a dead letter gives its id either way.
func (o origin) Record(i int) connector.Record {
	return connector.Record{Split: "orders", Unit: "offset", Position: o[i].id, Raw: fmt.Appendf(nil, `{"a":%d}`, o[i].id)}
}
