package ytsaurus

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/rpc"
	"github.com/pawl-sql/pawl/internal/yt/wire"
	"github.com/pawl-sql/pawl/internal/yt/yson"
)

const (
	// advancesAtOnce bounds the calls under way, of which there is one for each partition.
	advancesAtOnce = 16
	// registrationDelay is how long a proxy's cache may take to learn of a new registration.
	registrationDelay = 30 * time.Second
)

// consumer is a table with a row for each partition of a queue, keyed by cluster and queue.
type consumer struct{ path, cluster, queue string }

func (c *consumer) rich(path string) string {
	return fmt.Sprintf("<cluster=%s>%s", yson.Marshal(c.cluster), path)
}

func (s *source) consumer(ctx context.Context) (*consumer, error) {
	s.consumerMu.Lock()
	defer s.consumerMu.Unlock()
	if s.known != nil {
		return s.known, nil
	}
	cluster, err := s.client.Get(ctx, "//sys/@cluster_name")
	if err != nil {
		return nil, err
	}
	// The rows name the queue with its links resolved.
	queue, err := s.client.Get(ctx, s.path+"/@path")
	if err != nil {
		return nil, err
	}
	s.known = &consumer{s.Options.Text(consumerOption), fmt.Sprint(cluster), fmt.Sprint(queue)}
	return s.known, nil
}

// consumed returns the consumer's offsets, or nil if there is no consumer. With create, it creates
// and registers the consumer if need be.
func (s *source) consumed(ctx context.Context, partitions int, create bool) (map[int]int64, error) {
	if !s.Options.Has(consumerOption) {
		return nil, nil
	}
	c, err := s.consumer(ctx)
	if err != nil {
		return nil, err
	}
	if !create {
		if exists, err := s.exists(ctx, c.path); err != nil || !exists {
			return nil, err
		}
	} else if err := s.register(ctx, c); err != nil {
		return nil, fmt.Errorf("consumer %s: %w", c.path, err)
	}
	all := make([]int, partitions)
	for i := range all {
		all[i] = i
	}
	return s.offsets(ctx, c, api.LastCommitted, all)
}

func (s *source) register(ctx context.Context, c *consumer) error {
	attributes := placement(s.Options)
	attributes["treat_as_queue_consumer"] = true
	if err := s.client.Ensure(ctx, c.path, wire.ConsumerSchema(), attributes); err != nil {
		return err
	}
	registration := api.Registration{Queue: c.rich(c.queue), Consumer: c.rich(c.path)}
	if known, err := client.Call(ctx, s.client, api.ListRegistrations, registration); err != nil || len(known.Body.Registrations) > 0 {
		return err
	}
	registration.Vital = new(true)
	if _, err := client.Call(ctx, s.client, api.RegisterQueueConsumer, registration); err != nil {
		return err
	}
	for start := time.Now(); ; time.Sleep(lastPoll) {
		_, err := s.pullOnce(ctx, position{}, api.PullOptions{MaxRows: 1, MaxBytes: 1})
		if !rpc.Has(err, rpc.AuthorizationError) || time.Since(start) > registrationDelay {
			return err
		}
	}
}

func (s *source) offsets(ctx context.Context, c *consumer, timestamp uint64, partitions []int) (map[int]int64, error) {
	keys := make([][]wire.Value, len(partitions))
	for i, partition := range partitions {
		keys[i] = []wire.Value{wire.Text(c.cluster), wire.Text(c.queue), wire.Uint(uint64(partition))}
	}
	rows, err := s.client.Lookup(ctx, c.path, timestamp, wire.ConsumerSchema().Keys().Names(), []string{"offset"}, keys...)
	if err != nil {
		return nil, fmt.Errorf("consumer %s: %w", c.path, err)
	}
	offsets := map[int]int64{}
	for i, row := range rows {
		if row != nil {
			offsets[partitions[i]] = int64(row[0].Bits)
		}
	}
	return offsets, nil
}

func (s *source) consumerAhead(partition int, consumed, checkpoint int64) error {
	return fmt.Errorf("partition %d: consumer %s is at offset %d, ahead of the job's checkpoint at %d, so something else has moved it; "+
		"give each job a consumer of its own, or put both in one place with pawl reset --to-offset %[1]d=%[3]d (skips) or %[1]d=%[4]d (skips nothing)",
		partition, s.Options.Text(consumerOption), consumed, checkpoint)
}

func (s *source) StoreID() string {
	if !s.Options.Has(consumerOption) {
		return ""
	}
	return s.home().ID()
}

func (s *source) Acknowledge(ctx context.Context, _ string, at connector.Offsets) error {
	if !s.Options.Has(consumerOption) || len(at) == 0 {
		return nil
	}
	return s.fail(s.client.Transact(ctx, func(t *client.Transaction) error { return s.advance(ctx, t, at, at) }))
}

// advance moves the consumer to the offsets in to. It fails if the consumer is past those in from.
func (s *source) advance(ctx context.Context, t *client.Transaction, from, to connector.Offsets) error {
	c, err := s.consumer(ctx)
	if err != nil || len(to) == 0 {
		return err
	}
	var partitions []int
	targets := map[int]position{}
	for _, offset := range to {
		p, err := parsePosition(offset)
		if err != nil {
			return err
		}
		partitions, targets[int(p.Partition)] = append(partitions, int(p.Partition)), p
	}
	stored, err := s.offsets(ctx, c, t.StartTimestamp, partitions)
	if err != nil {
		return err
	}
	for partition, target := range targets {
		// A split with no offset yet starts from the consumer, and one of an earlier table says nothing.
		last, err := parsePosition(from[splitOf(partition)])
		if err == nil && last.Table == target.Table && stored[partition] > last.Next {
			return fmt.Errorf("%s: %w", s.path, s.consumerAhead(partition, stored[partition], last.Next))
		}
	}
	var calls errgroup.Group
	calls.SetLimit(advancesAtOnce)
	for partition, target := range targets {
		if old := stored[partition]; old != target.Next {
			request := api.AdvanceRequest{Consumer: c.path, Queue: c.rich(c.queue), Partition: int32(partition), Old: &old, New: target.Next}
			calls.Go(func() error { return t.Advance(ctx, request) })
		}
	}
	return calls.Wait()
}
