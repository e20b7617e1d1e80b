package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/seek"
)

// Check implements connector.Checker.
func (s *sink) Check(ctx context.Context) (bool, error) {
	_, err := s.cluster.describe(ctx, s.topics...)
	switch {
	case err == nil:
		return true, s.Prepare(ctx)
	case !errors.Is(err, errNoTopic):
		return false, err
	case s.cluster.createsNoTopics(ctx):
		return false, fmt.Errorf("%w, and the brokers do not create topics by themselves; create it", err)
	}
	return false, nil
}

// createsNoTopics is false also if this user may not see the brokers' settings.
func (c *cluster) createsNoTopics(ctx context.Context) bool {
	metadata := kmsg.NewPtrMetadataRequest()
	metadata.Topics = []kmsg.MetadataRequestTopic{}
	known, err := ask[*kmsg.MetadataResponse](ctx, c, routed, metadata)
	if err != nil || len(known.Brokers) == 0 {
		return false
	}
	broker, request := known.Brokers[0].NodeID, kmsg.NewPtrDescribeConfigsRequest()
	request.Resources = []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: strconv.Itoa(int(broker)), ConfigNames: []string{"auto.create.topics.enable"}},
	}
	response, err := ask[*kmsg.DescribeConfigsResponse](ctx, c, broker, request)
	return err == nil && len(response.Resources) == 1 && slices.ContainsFunc(response.Resources[0].Configs,
		func(setting kmsg.DescribeConfigsResponseResourceConfig) bool {
			return setting.Value != nil && *setting.Value == "false"
		})
}

// survey is the partitions, what they hold, and where a job stands in each, even where a run would stop.
type survey struct {
	partitions []partition
	extent
	next map[place]position
}

func (s *source) survey(ctx context.Context, at connector.Offsets) (v survey, err error) {
	if v.partitions, err = s.cluster.subscribed(ctx, s.table); err != nil {
		return v, err
	}
	if v.extent, err = s.cluster.extent(ctx, v.partitions, s.view); err != nil {
		return v, err
	}
	starts := v.first
	if len(at) == 0 {
		if starts, err = s.resolveStart(ctx, v.partitions, v.extent); err != nil {
			return v, err
		}
	}
	v.next = map[place]position{}
	for _, p := range v.partitions {
		v.next[p.place] = position{starts[p.place], p.topicID}
		if stored := at[p.String()]; stored != nil {
			if v.next[p.place], err = decodePosition(stored); err != nil {
				return v, err
			}
		}
	}
	return v, nil
}

// Standings implements connector.Seeker. Markers of transactions take offsets, and so count as records.
func (s *source) Standings(ctx context.Context, at connector.Offsets) (all []connector.Standing, err error) {
	v, err := s.survey(ctx, at)
	if err != nil {
		return nil, err
	}
	for _, p := range v.partitions {
		all = append(all, seek.Standing(p.String(), v.next[p.place].offset, v.first[p.place], v.readable[p.place]))
	}
	return all, nil
}

// Seek implements connector.Seeker.
func (s *source) Seek(ctx context.Context, at connector.Offsets, to connector.Target) (connector.Offsets, error) {
	v, err := s.survey(ctx, at)
	if err != nil {
		return nil, err
	}
	var timed map[place]int64
	if !to.Time.IsZero() {
		if timed, err = s.resolve(ctx, boundary{mode: byTimestamp, millis: max(to.Time.UnixMilli(), 0)}, v.partitions, v.extent, nil); err != nil {
			return nil, err
		}
	}
	moved := connector.Offsets{}
	maps.Copy(moved, at)
	for _, p := range v.partitions {
		next := position{timed[p.place], p.topicID}
		if to.Split != "" && to.Split != p.String() {
			next = v.next[p.place]
		} else if timed == nil {
			if next.offset, err = seek.Offset(to, v.first[p.place], v.readable[p.place]); err != nil {
				return nil, fmt.Errorf("%s: %w", p.place, err)
			}
		}
		moved[p.String()] = next.encode()
	}
	return moved, nil
}

// Reread implements connector.Rereader. A letter holds the value, which is enough for a table that
// takes nothing else from a record. Any other reads the record from its topic.
func (s *source) Reread(ctx context.Context, letter connector.Record, out connector.Output) error {
	gone := &connector.BadRecord{Record: letter, Err: errors.New("the topic no longer holds the record, and the dead letter has only its value")}
	at, named := parsePlace(letter.Split)
	if !named {
		return out.Reject(gone)
	}
	if letter.Raw != nil && len(s.key.columns)+len(s.decoders.metadata) == 0 && !s.decoders.value.ReadsNull {
		return s.decoders.decode(at, out, func(add func(*record) error) error {
			return add(&record{offset: letter.Position, value: letter.Raw})
		})
	}
	partitions, err := s.cluster.describe(ctx, at.topic)
	if errors.Is(err, errNoTopic) || err == nil && (at.index < 0 || int(at.index) >= len(partitions)) {
		return out.Reject(gone)
	} else if err != nil {
		return err
	}
	from := cursor{partitions[at.index], letter.Position}
	e, err := s.cluster.extent(ctx, []partition{from.partition}, s.view)
	if err != nil {
		return err
	}
	found := false
	if e.first[at] <= from.offset && from.offset < e.readable[at] {
		err = s.decoders.decode(at, out, func(add func(*record) error) error {
			_, err := s.cluster.scan(ctx, from, from.offset+1, s.view, 1, func(b batch) error {
				return b.each(from.offset, from.offset+1, func(r *record) error { found = true; return add(r) })
			})
			return err
		})
	}
	if err == nil && !found {
		return out.Reject(gone)
	}
	return err
}
