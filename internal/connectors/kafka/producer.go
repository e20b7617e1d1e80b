package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/clock"
)

// producer is one epoch of a transactional id. After any failure it is dropped, and a new epoch
// is taken: that aborts what was left open, and has brokers refuse a request that arrives late.
type producer struct {
	cluster *cluster
	name    string
	id      int64
	epoch   int16
	// leaders is filled as topics are first written.
	leaders   map[place]int32
	sequences map[place]int32
	// began is when the last transaction did.
	began time.Time
}

// load is the batches of one transaction, in order for each partition.
type load map[place][]batch

const (
	// transactionTimeout is how long a killed run can hold back read-committed readers.
	transactionTimeout = time.Minute
	// requestBytes keeps a request well within a broker's default limit of 100 MiB.
	requestBytes = 48 << 20
)

// newProducer fences every earlier producer of the name. When it returns, their transactions have ended.
func newProducer(ctx context.Context, c *cluster, name string) (*producer, error) {
	p := &producer{cluster: c, name: name, leaders: map[place]int32{}, sequences: map[place]int32{}}
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &name, int32(transactionTimeout.Milliseconds())
	return p, p.coordinate(ctx, func() error {
		response, err := ask[*kmsg.InitProducerIDResponse](ctx, c, routed, request)
		if err != nil {
			return err
		}
		p.id, p.epoch = response.ProducerID, response.ProducerEpoch
		return answer(response.ErrorCode, nil)
	})
}

func (p *producer) coordinate(ctx context.Context, request func() error) error {
	if err := whileBusy(ctx, 3*p.cluster.timeout, request); err != nil {
		return fmt.Errorf("transactional id %s: %w", p.name, err)
	}
	return nil
}

// commit writes a load in one transaction, and returns when readers can see it.
func (p *producer) commit(ctx context.Context, l load) error {
	if err := p.findLeaders(ctx, l); err != nil {
		return err
	}
	// A pause that a quota has imposed must not count against this transaction's time.
	if err := clock.Sleep(ctx, p.cluster.quota.left()); err != nil {
		return err
	}
	if err := p.begin(ctx, l); err != nil {
		return err
	}
	led := map[int32]load{}
	for at, batches := range l {
		for _, b := range batches {
			b.stamp(p.id, p.epoch, p.sequences[at])
			p.sequences[at] = (p.sequences[at] + b.count()) & math.MaxInt32
		}
		if led[p.leaders[at]] == nil {
			led[p.leaders[at]] = load{}
		}
		led[p.leaders[at]][at] = batches
	}
	var senders errgroup.Group
	for leader, share := range led {
		senders.Go(func() error { return p.send(ctx, leader, share) })
	}
	if err := senders.Wait(); err != nil {
		return err
	}
	if err := p.end(ctx); err != nil {
		return err
	}
	// The coordinator answers once it has decided, and writes the markers afterwards. Asked again,
	// it is busy until they are written. The next transaction could not begin sooner anyway.
	return p.end(ctx)
}

func (p *producer) findLeaders(ctx context.Context, l load) error {
	for at := range l {
		if _, known := p.leaders[at]; known {
			continue
		}
		partitions, err := p.cluster.describe(ctx, at.topic)
		if err != nil {
			return err
		}
		for _, found := range partitions {
			p.leaders[found.place] = found.leader
		}
		if _, known := p.leaders[at]; !known {
			return fmt.Errorf("%s: %w", at, classify(kerr.UnknownTopicOrPartition))
		}
	}
	return nil
}

func (p *producer) begin(ctx context.Context, l load) error {
	p.began = time.Now()
	byTopic := map[string][]int32{}
	for at := range l {
		byTopic[at.topic] = append(byTopic[at.topic], at.index)
	}
	request := kmsg.NewPtrAddPartitionsToTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = p.name, p.id, p.epoch
	for topic, partitions := range byTopic {
		request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: partitions})
	}
	return p.coordinate(ctx, func() (failure error) {
		response, err := ask[*kmsg.AddPartitionsToTxnResponse](ctx, p.cluster, routed, request)
		if err != nil {
			return err
		}
		for _, t := range response.Topics {
			for _, r := range t.Partitions {
				// One partition's fault leaves the others "not attempted".
				if r.ErrorCode != 0 && (failure == nil || errors.Is(failure, kerr.OperationNotAttempted)) {
					failure = fmt.Errorf("%s: %w", place{t.Topic, r.Partition}, answer(r.ErrorCode, nil))
				}
			}
		}
		return failure
	})
}

// send empties a leader's share. A request may hold only one batch for each partition.
func (p *producer) send(ctx context.Context, leader int32, share load) error {
	for len(share) > 0 {
		byTopic, size := map[string][]kmsg.ProduceRequestTopicPartition{}, 0
		for at, batches := range share {
			if size += len(batches[0]); size > requestBytes && len(byTopic) > 0 {
				break
			}
			byTopic[at.topic] = append(byTopic[at.topic], kmsg.ProduceRequestTopicPartition{Partition: at.index, Records: batches[0]})
			if share[at] = batches[1:]; len(batches) == 1 {
				delete(share, at)
			}
		}
		request := kmsg.NewPtrProduceRequest()
		request.TransactionID, request.Acks, request.TimeoutMillis = &p.name, -1, int32(p.cluster.timeout.Milliseconds())
		for _, topic := range slices.Sorted(maps.Keys(byTopic)) {
			request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: topic, Partitions: byTopic[topic]})
		}
		response, err := ask[*kmsg.ProduceResponse](ctx, p.cluster, leader, request)
		if err != nil {
			return err
		}
		for _, t := range response.Topics {
			for _, r := range t.Partitions {
				if err := answer(r.ErrorCode, r.ErrorMessage); err != nil {
					return fmt.Errorf("%s: %w", place{t.Topic, r.Partition}, err)
				}
			}
		}
		pause := time.Duration(response.ThrottleMillis) * time.Millisecond
		if p.cluster.quota.extend(pause); len(share) > 0 && time.Since(p.began)+pause > transactionTimeout*3/4 {
			return connector.Mark(fmt.Errorf("at the rate that broker %d and its quota allow, the batch would outlast its transaction", leader), connector.ErrTooLarge)
		}
	}
	return nil
}

// throttle is how long brokers want no records for. One that is past its quota takes a request,
// and names a pause after it that has no upper bound.
type throttle struct {
	mu    sync.Mutex
	until time.Time
}

func (t *throttle) extend(pause time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if until := time.Now().Add(pause); until.After(t.until) {
		t.until = until
	}
}

func (t *throttle) left() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Until(t.until)
}

// abort raises the epoch. Unlike ending the transaction, that also shuts out a batch that is still
// on its way. It may cost a newer run its open transaction, which that run then repeats.
func (p *producer) abort(ctx context.Context) error {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = &p.name, int32(transactionTimeout.Milliseconds())
	request.ProducerID, request.ProducerEpoch = p.id, p.epoch
	_, err := ask[*kmsg.InitProducerIDResponse](ctx, p.cluster, routed, request)
	return err
}

func (p *producer) end(ctx context.Context) error {
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Commit = p.name, p.id, p.epoch, true
	return p.coordinate(ctx, func() error {
		response, err := ask[*kmsg.EndTxnResponse](ctx, p.cluster, routed, request)
		if err != nil {
			return err
		}
		return answer(response.ErrorCode, nil)
	})
}
