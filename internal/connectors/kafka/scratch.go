package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/scratch"
)

// Scratch implements scratch.Sink. The checkpoint topic must be a scratch one too, and goes with the table.
func (s *sink) Scratch(ctx context.Context) (scratch.Remover, error) {
	topic, checkpoints := s.Options.Text(topicOption), s.Options.Text(ledgerOption)
	if err := scratch.Check(topic, checkpoints); err != nil {
		return nil, err
	}
	if _, err := ask[*kmsg.ApiVersionsResponse](ctx, s.cluster, routed, kmsg.NewPtrApiVersionsRequest()); err != nil {
		return nil, err
	}
	remove := func(ctx context.Context) error { return s.cluster.deleteTopics(ctx, topic, checkpoints) }
	// Several partitions show whether a transaction is atomic across them.
	const partitions, brokersDefault = 3, -1
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: partitions, ReplicationFactor: brokersDefault}}
	response, err := ask[*kmsg.CreateTopicsResponse](ctx, s.cluster, routed, request)
	if err != nil {
		return remove, err
	}
	for _, t := range response.Topics {
		if err := answer(t.ErrorCode, t.ErrorMessage); err != nil {
			if !errors.Is(err, connector.ErrTransient) {
				remove = nil
			}
			return remove, fmt.Errorf("create the topic %s: %w", topic, err)
		}
	}
	_, err = s.cluster.await(ctx, topic, false)
	return remove, err
}

func (c *cluster) deleteTopics(ctx context.Context, names ...string) error {
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.TopicNames = names
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	response, err := ask[*kmsg.DeleteTopicsResponse](ctx, c, routed, request)
	if err != nil {
		return err
	}
	for _, t := range response.Topics {
		if t.ErrorCode != 0 && t.ErrorCode != kerr.UnknownTopicOrPartition.Code {
			return fmt.Errorf("delete the topics %q: %w", names, answer(t.ErrorCode, t.ErrorMessage))
		}
	}
	return nil
}
