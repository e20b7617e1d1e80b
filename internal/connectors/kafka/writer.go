package kafka

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
)

type writer struct {
	sink        *sink
	encoder     *encoder
	worker      int
	partitioner string
	outlets     map[string]*outlet
	// last saves a look in outlets for each row.
	last *outlet
	// keyed holds the key that is being hashed.
	keyed kgo.Record
}

// outlet is a writer's batches for one topic.
type outlet struct {
	shape
	topic    string
	builders []batchBuilder
	// hasher places a key as Java's producer does.
	hasher kgo.TopicPartitioner
	// next is where the next record with no key goes, and run how much has gone there.
	next, run int
}

const (
	batchBytes = 1 << 20
	// stickyBytes of records with no key go to one partition before the next has its turn.
	stickyBytes = 128 << 10
)

func (w *writer) Write(ctx context.Context, rows connector.Batch) (faults []connector.RowError, _ error) {
	w.encoder.bind(rows)
	var r record
	for row := range rows.Rows {
		topic, fault := w.encoder.topic(row)
		if fault == nil && (w.last == nil || topic != w.last.topic) {
			if fault = w.admit(topic); fault == nil {
				if err := w.open(ctx, topic); err != nil {
					return nil, err
				}
			}
		}
		if fault == nil {
			fault = w.encoder.encode(row, &r)
		}
		if fault == nil {
			fault = w.add(w.last, &r)
		}
		if fault == nil {
			continue
		}
		if errors.Is(fault, format.ErrService) {
			return nil, fault
		}
		faults = append(faults, connector.RowError{Row: row, Err: fault})
	}
	return faults, nil
}

func (w *writer) admit(topic string) error {
	if w.outlets[topic] != nil {
		return nil
	}
	if !w.sink.includes(topic) || topic == w.sink.Options.Text(ledgerOption) {
		return fmt.Errorf("its topic %q is not one of the table's", topic)
	}
	return checkTopicName(topic)
}

// open makes a topic's outlet the last.
func (w *writer) open(ctx context.Context, topic string) error {
	if w.last = w.outlets[topic]; w.last != nil {
		return nil
	}
	topic = strings.Clone(topic)
	shape, err := w.sink.shape(ctx, topic)
	if err != nil {
		return err
	}
	w.last = &outlet{shape: shape, topic: topic, builders: make([]batchBuilder, shape.partitions), hasher: kgo.StickyKeyPartitioner(nil).ForTopic(topic)}
	w.last.next = int(w.sink.turn.Add(1) % uint32(shape.partitions))
	w.outlets[topic] = w.last
	return nil
}

func (w *writer) partition(o *outlet, r *record) int {
	// A key's worker changes with the parallelism, so it cannot choose where changes go.
	changes := w.sink.upsert || w.sink.feed.Changes != connector.InsertOnly
	switch {
	case w.partitioner == "fixed" && !changes:
		return w.worker % o.partitions
	case r.key != nil:
		w.keyed.Key = r.key
		return o.hasher.Partition(&w.keyed, o.partitions)
	case changes:
		return 0 // changes must stay in order
	}
	if o.run += len(r.value) + recordOverhead; o.run >= stickyBytes || w.partitioner == "round-robin" {
		o.next, o.run = (o.next+1)%o.partitions, 0
	}
	return o.next
}

func (w *writer) add(o *outlet, r *record) error {
	if r.key == nil && o.compacted {
		return fmt.Errorf("its key is null, and topic %s is compacted", o.topic)
	}
	e, b := w.encoder, &o.builders[w.partition(o, r)]
	if n := len(e.spare); b.data == nil && n > 0 {
		b.data, e.spare = e.spare[n-1], e.spare[:n-1]
	}
	size := len(r.key) + len(r.value) + len(r.headers) + recordOverhead
	if max(b.openSize(), headerSize)+size > min(o.limit, batchBytes) {
		b.seal(w.sink.compressor, &e.scratch)
	}
	if b.add(r); headerSize+size <= o.limit {
		return nil
	}
	// The record is alone in its batch, and the limit is on what that compresses to.
	b.seal(w.sink.compressor, &e.scratch)
	if size = len(b.data) - b.start; size > o.limit {
		b.data = b.data[:b.start]
		return fmt.Errorf("its record takes %d bytes, and topic %s takes up to %d (max.message.bytes)", size, o.topic, o.limit)
	}
	return nil
}

// Finish returns, for each partition written, its topic, its index and its batches.
func (w *writer) Finish(context.Context) ([]byte, error) {
	size := 0
	for _, o := range w.outlets {
		for i := range o.builders {
			o.builders[i].seal(w.sink.compressor, &w.encoder.scratch)
			size += 2 + len(o.topic) + 4 + 4 + len(o.builders[i].data)
		}
	}
	receipt := make([]byte, 0, size)
	for _, o := range w.outlets {
		for i, b := range o.builders {
			if len(b.data) > 0 {
				receipt = kbin.AppendBytes(kbin.AppendInt32(kbin.AppendString(receipt, o.topic), int32(i)), b.data)
				w.encoder.spare = append(w.encoder.spare, b.data[:0])
			}
		}
	}
	w.sink.idle.Put(w.encoder)
	return receipt, nil
}

func (*writer) Discard() {}

// addReceipt queues a receipt's batches behind those already there.
func (l load) addReceipt(receipt []byte) error {
	for in := (kbin.Reader{Src: receipt}); len(in.Src) > 0; {
		at := place{in.String(), in.Int32()}
		batches, err := cutBatches(in.Bytes())
		if err != nil || !in.Ok() {
			return errors.New("a Kafka writer's receipt is damaged")
		}
		l[at] = append(l[at], batches...)
	}
	return nil
}
