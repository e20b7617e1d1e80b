package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/refuse"
)

// sink's writers build record batches, and their receipts carry those to the one producer.
type sink struct {
	*table
	cluster    *cluster
	feed       connector.Feed
	compressor kgo.Compressor
	// turn spreads records with no key over the partitions.
	turn atomic.Uint32
	// idle holds encoders, which keep what they learnt from a schema registry.
	idle sync.Pool

	mu     sync.Mutex
	shapes map[string]shape
}

// shape is what a writer must know of a topic.
type shape struct {
	partitions int
	// limit is the most bytes in a batch.
	limit     int
	compacted bool
	expires   time.Time
}

const (
	// defaultLimit is Kafka's, for a user who may not see the topic's own.
	defaultLimit = 1<<20 + 12
	shapeLasts   = 10 * time.Second
)

func newSink(t *table, feed connector.Feed) (connector.Sink, error) {
	s := &sink{table: t, cluster: &cluster{clientConfig: t.client}, feed: feed, shapes: map[string]shape{}}
	if len(t.topics) != 1 && !slices.Contains(feed.Metadata, "topic") {
		return nil, refuse.Option(topicOption, "a table that is written needs a single topic, or a METADATA column 'topic' that chooses one")
	}
	if err := checkTopicName(t.Options.Text(ledgerOption)); err != nil {
		return nil, refuse.Option(ledgerOption, "%w", err)
	}
	if slices.Contains(t.topics, t.Options.Text(ledgerOption)) {
		return nil, refuse.Option(ledgerOption, "checkpoints need a topic of their own")
	}
	codec, compresses := map[string]kgo.CompressionCodec{
		"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}[t.Options.Text(compressionOption)]
	e, err := s.newEncoder()
	if err == nil && compresses {
		s.compressor, err = kgo.DefaultCompressor(codec)
	}
	if err != nil {
		return nil, err
	}
	s.idle.Put(e)
	return s, nil
}

func (s *sink) ID() string { return s.id() }

func (s *sink) Changes() connector.ChangeMode {
	if s.upsert {
		return connector.Upsert
	}
	return s.value.Writes
}

func (s *sink) Store() connector.Store {
	return store{s.client, s.Options.Text(ledgerOption), s.Options.Text(prefixOption)}
}

func (s *sink) Prepare(ctx context.Context) error {
	for _, topic := range s.topics {
		shape, err := s.shape(ctx, topic)
		if err != nil {
			return err
		}
		if shape.compacted && len(s.key.columns) == 0 {
			return fmt.Errorf("topic %s is compacted, so each record needs a key: set 'key.format' and '%s'", topic, keyFieldsOption)
		}
	}
	return nil
}

func (s *sink) shape(ctx context.Context, topic string) (shape, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.shapes[topic]; time.Now().Before(known.expires) {
		return known, nil
	}
	partitions, err := s.cluster.await(ctx, topic, true)
	if errors.Is(err, errNoTopic) {
		return shape{}, fmt.Errorf("%w, and the brokers do not create topics by themselves; create it", err)
	}
	if err != nil {
		return shape{}, err
	}
	settings, err := s.cluster.topicSettings(ctx, topic, "max.message.bytes", cleanupPolicy)
	if err != nil {
		return shape{}, err
	}
	found := shape{len(partitions), defaultLimit, slices.Contains(splitList(settings[cleanupPolicy], ","), "compact"), time.Now().Add(shapeLasts)}
	if limit, err := strconv.Atoi(settings["max.message.bytes"]); err == nil {
		found.limit = min(limit, requestBytes)
	}
	s.shapes[topic] = found
	return found, nil
}

func (s *sink) NewWriter(_ context.Context, attempt connector.Attempt) (_ connector.Writer, err error) {
	e, _ := s.idle.Get().(*encoder)
	if e == nil {
		if e, err = s.newEncoder(); err != nil {
			return nil, err
		}
	}
	return &writer{sink: s, encoder: e, worker: attempt.Worker, partitioner: s.Options.Text(partitionerOption), outlets: map[string]*outlet{}}, nil
}

func (s *sink) Close() error {
	s.cluster.close()
	return nil
}
