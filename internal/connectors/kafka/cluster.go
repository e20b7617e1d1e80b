package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/pawl-sql/pawl/internal/clock"
)

// cluster is a set of connections, made when first needed.
type cluster struct {
	clientConfig
	mu     sync.Mutex
	client *kgo.Client
	// quota outlasts a producer, as the client's own pause does.
	quota throttle
}

func (c *cluster) connect() (*kgo.Client, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		return c.client, nil
	}
	options, err := c.security()
	if err != nil {
		return nil, err
	}
	// Later versions opt in to a second transaction protocol. Every broker speaks the first.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 11)
	versions.SetMaxKeyVersion(kmsg.AddPartitionsToTxn.Int16(), 3)
	versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
	// Later versions name topics by id alone.
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 9)
	versions.SetMaxKeyVersion(kmsg.OffsetFetch.Int16(), 9)
	c.client, err = kgo.NewClient(append(options,
		kgo.SeedBrokers(c.servers...), kgo.ClientID(c.options.Text(clientIDOption)), kgo.MaxVersions(versions), kgo.DisableClientMetrics(),
		kgo.DialTimeout(c.timeout), kgo.RequestTimeoutOverhead(c.timeout), kgo.ProduceRequestTimeout(c.timeout),
		kgo.RequestRetries(len(c.servers)+1), kgo.RetryBackoffFn(func(int) time.Duration { return 20 * time.Millisecond }),
		kgo.RetryTimeoutFn(func(key int16) time.Duration {
			if key == kmsg.EndTxn.Int16() {
				return time.Nanosecond // never: the first copy could arrive late, and end the next transaction
			}
			return c.timeout
		}),
	)...)
	return c.client, err
}

func (c *cluster) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.client != nil {
		c.client.Close()
		c.client = nil
	}
}

// routed lets the client choose the broker: the coordinator, the controller or any.
const routed = -1

func ask[Response kmsg.Response](ctx context.Context, c *cluster, broker int32, request kmsg.Request) (none Response, err error) {
	client, err := c.connect()
	if err != nil {
		return none, err
	}
	var to kmsg.Requestor = client
	if broker != routed {
		to = client.Broker(int(broker))
	}
	response, err := to.Request(ctx, request)
	if err != nil {
		return none, classify(fmt.Errorf("brokers %s: %w", strings.Join(c.servers, ","), err))
	}
	return response.(Response), nil
}

// place is a partition by name.
type place struct {
	topic string
	index int32
}

func (p place) String() string { return fmt.Sprintf("%s partition %d", p.topic, p.index) }

// partition is what the cluster last said of a place.
type partition struct {
	place
	// topicID is zero before Kafka 2.8.
	topicID [16]byte
	leader  int32
}

var errNoTopic = errors.New("it does not exist")

// describe returns the partitions of the topics, in order.
func (c *cluster) describe(ctx context.Context, topics ...string) ([]partition, error) {
	return c.metadata(ctx, topics, false, nil)
}

// subscribed returns the partitions of a table's topics.
func (c *cluster) subscribed(ctx context.Context, t *table) ([]partition, error) {
	return c.metadata(ctx, t.topics, false, func(name string) bool { return t.includes(name) && name != t.Options.Text(ledgerOption) })
}

// metadata describes the topics, or with none all that are wanted. With create, it lets the
// brokers make a missing topic, if they are set up to.
func (c *cluster) metadata(ctx context.Context, topics []string, create bool, wanted func(string) bool) (found []partition, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.AllowAutoTopicCreation = create
	for _, name := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	err = whileBusy(ctx, c.timeout, func() error {
		response, err := ask[*kmsg.MetadataResponse](ctx, c, routed, request)
		if err != nil {
			return err
		}
		found = found[:0]
		for _, t := range response.Topics {
			if t.Topic == nil || topics == nil && (t.IsInternal || !wanted(*t.Topic)) {
				continue
			}
			if t.ErrorCode == kerr.UnknownTopicOrPartition.Code {
				return fmt.Errorf("topic %s: %w", *t.Topic, errNoTopic)
			}
			if err := answer(t.ErrorCode, nil); err != nil {
				return fmt.Errorf("topic %s: %w", *t.Topic, err)
			}
			for _, p := range t.Partitions {
				at := place{*t.Topic, p.Partition}
				if p.Leader < 0 {
					return fmt.Errorf("%s: %w", at, classify(kerr.LeaderNotAvailable))
				}
				found = append(found, partition{at, t.TopicID, p.Leader})
			}
		}
		return nil
	})
	slices.SortFunc(found, func(a, b partition) int { return cmp.Or(cmp.Compare(a.topic, b.topic), cmp.Compare(a.index, b.index)) })
	return found, err
}

// await describes a topic that was just created, or that the brokers may create on being asked.
func (c *cluster) await(ctx context.Context, topic string, create bool) (found []partition, err error) {
	const patience = 5 * time.Second
	for began := time.Now(); ; {
		found, err = c.metadata(ctx, []string{topic}, create, nil)
		if !errors.Is(err, errNoTopic) || time.Since(began) > patience || clock.Sleep(ctx, 20*time.Millisecond) != nil {
			return found, err
		}
	}
}

// Times with a special meaning to listOffsets.
const (
	atEnd   = -1
	atStart = -2
)

// listOffsets returns each partition's first offset at or after a time, or -1 if it has none.
// With committed, the end is where the first open transaction begins.
func (c *cluster) listOffsets(ctx context.Context, partitions []partition, millis int64, committed bool) (map[place]int64, error) {
	offsets := make(map[place]int64, len(partitions))
	for leader, led := range byLeader(partitions) {
		request := kmsg.NewPtrListOffsetsRequest()
		request.IsolationLevel, request.TimeoutMillis = isolation(committed), int32(c.timeout.Milliseconds())
		for _, p := range led {
			if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.topic {
				request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.topic})
			}
			t := &request.Topics[len(request.Topics)-1]
			t.Partitions = append(t.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p.index, CurrentLeaderEpoch: -1, Timestamp: millis})
		}
		// A leader of a new partition soon learns that it is one. One that has lost it never will.
		err := whileBusy(ctx, time.Second, func() error {
			response, err := ask[*kmsg.ListOffsetsResponse](ctx, c, leader, request)
			if err != nil {
				return err
			}
			for _, t := range response.Topics {
				for _, p := range t.Partitions {
					if err := answer(p.ErrorCode, nil); err != nil {
						return fmt.Errorf("%s: %w", place{t.Topic, p.Partition}, err)
					}
					offsets[place{t.Topic, p.Partition}] = p.Offset
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return offsets, nil
}

func isolation(committed bool) int8 {
	if committed {
		return 1
	}
	return 0
}

func byLeader(partitions []partition) map[int32][]partition {
	led := map[int32][]partition{}
	for _, p := range partitions {
		led[p.leader] = append(led[p.leader], p)
	}
	return led
}

// topicSettings returns some of a topic's configuration, or none if this user may not see it.
func (c *cluster) topicSettings(ctx context.Context, topic string, names ...string) (settings map[string]string, err error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic, ConfigNames: names}}
	settings = map[string]string{}
	return settings, whileBusy(ctx, c.timeout, func() error {
		response, err := ask[*kmsg.DescribeConfigsResponse](ctx, c, routed, request)
		if err != nil {
			return err
		}
		for _, r := range response.Resources {
			if err := answer(r.ErrorCode, r.ErrorMessage); err != nil && !errors.Is(err, kerr.TopicAuthorizationFailed) {
				return fmt.Errorf("topic %s: %w", topic, err)
			}
			for _, setting := range r.Configs {
				if setting.Value != nil {
					settings[setting.Name] = *setting.Value
				}
			}
		}
		return nil
	})
}
