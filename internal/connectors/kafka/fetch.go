package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pawl-sql/pawl/connector"
)

// cursor is a place to fetch from.
type cursor struct {
	partition
	offset int64
}

// view says which batches a fetch returns.
type view uint8

const (
	committedData view = iota
	allData
	// wholeLog has the markers too, and leaves it to the reader to settle transactions.
	wholeLog
)

func viewOf(o connector.Options) view {
	if o.Text(isolationOption) == "read_uncommitted" {
		return allData
	}
	return committedData
}

// fetched is the batches of one partition from a cursor up to next. The first may begin before the cursor.
type fetched struct {
	place
	batches []batch
	next    int64
	// end is how far the partition could be read.
	end int64
	// size is how many bytes were sent.
	size int
}

const (
	scanBytes = 4 << 20
	// leastPartitionBytes holds a batch of the usual greatest size.
	leastPartitionBytes = defaultLimit
)

// fetch reads up to about size bytes from some cursors that have one leader, the first of them
// first. A broker sends one batch whole, however large. With nothing to read, it waits for at most wait.
func (c *cluster) fetch(ctx context.Context, cursors []cursor, v view, size int32, wait time.Duration) ([]fetched, error) {
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis, request.MinBytes, request.MaxBytes = int32(wait.Milliseconds()), 1, size
	request.IsolationLevel, request.SessionEpoch = isolation(v == committedData), -1
	// Newer brokers answer with a topic's id, and older ones with its name.
	from, names := make(map[place]int64, len(cursors)), map[[16]byte]string{}
	for _, at := range cursors {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != at.topic {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: at.topic, TopicID: at.topicID})
		}
		p, t := kmsg.NewFetchRequestTopicPartition(), &request.Topics[len(request.Topics)-1]
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = at.index, at.offset, max(size/int32(len(cursors)), min(size, leastPartitionBytes))
		t.Partitions, from[at.place], names[at.topicID] = append(t.Partitions, p), at.offset, at.topic
	}
	response, err := ask[*kmsg.FetchResponse](ctx, c, cursors[0].leader, request)
	// Over a quota, a broker sends no partitions and a time to pause, which the client keeps.
	for err == nil && response.ErrorCode == 0 && response.ThrottleMillis > 0 && len(response.Topics) == 0 {
		response, err = ask[*kmsg.FetchResponse](ctx, c, cursors[0].leader, request)
	}
	if err == nil {
		err = answer(response.ErrorCode, nil)
	}
	if err != nil {
		return nil, err
	}
	var all []fetched
	for _, t := range response.Topics {
		for i, p := range t.Partitions {
			f := fetched{place: place{cmp.Or(t.Topic, names[t.TopicID]), p.Partition}}
			f.next = from[f.place]
			if err := f.take(&t.Partitions[i], v); err != nil {
				return nil, fmt.Errorf("%s: %w", f.place, err)
			}
			all = append(all, f)
		}
	}
	return all, nil
}

func (f *fetched) take(p *kmsg.FetchResponseTopicPartition, v view) error {
	if err := answer(p.ErrorCode, nil); err != nil {
		return err
	}
	batches, err := cutBatches(p.RecordBatches)
	if err != nil {
		return err
	}
	if f.end, f.size = p.HighWatermark, len(p.RecordBatches); v == committedData {
		f.end = p.LastStableOffset
	}
	upcoming, aborting := p.AbortedTransactions, map[int64]bool{}
	slices.SortFunc(upcoming, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	for _, b := range batches {
		for ; len(upcoming) > 0 && upcoming[0].FirstOffset < b.end(); upcoming = upcoming[1:] {
			aborting[upcoming[0].ProducerID] = v == committedData
		}
		switch {
		case b.has(controlBit) && v != wholeLog:
			ends, commits, err := b.outcome()
			if err != nil {
				return err
			}
			if ends && !commits {
				delete(aborting, b.producer())
			}
		case b.count() > 0 && b.end() > f.next && (!b.has(transactionalBit) || !aborting[b.producer()]):
			f.batches = append(f.batches, b)
		}
		f.next = max(f.next, b.end())
	}
	return nil
}

// scan visits the batches from a cursor on, until it has passed the offset to. It returns where it got to.
// The first fetch asks for size bytes, and each later one for about what is left.
func (c *cluster) scan(ctx context.Context, at cursor, to int64, v view, size int32, visit func(batch) error) (next int64, err error) {
	for at.offset < to {
		all, err := c.fetch(ctx, []cursor{at}, v, size, time.Second)
		if err != nil {
			return at.offset, err
		}
		if len(all) != 1 || all[0].next == at.offset {
			return at.offset, connector.Mark(fmt.Errorf("%s: %w %d", at.place, errNoProgress, at.offset), connector.ErrTransient)
		}
		for _, b := range all[0].batches {
			if err := visit(b); err != nil {
				return at.offset, err
			}
		}
		next := all[0].next
		at.offset, size = next, fetchSize(float64(all[0].size)*float64(to-next)/float64(next-at.offset))
	}
	return at.offset, nil
}

// fetchSize is what to ask for when about so many bytes are wanted. Whatever comes past them is wasted.
func fetchSize(wanted float64) int32 { return int32(min(max(wanted, 0)+1<<10, scanBytes)) }

var errNoProgress = errors.New("the broker sends nothing at offset")
