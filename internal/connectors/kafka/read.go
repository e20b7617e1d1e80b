package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl-sql/pawl/connector"
)

// spanSpec is the records from a position up to the offset to.
type spanSpec struct {
	from position
	to   int64
	// size is about how many bytes a broker sends for them.
	size int64
}

func (s spanSpec) encode() []byte {
	return bigEndian.AppendUint64(bigEndian.AppendUint64(s.from.encode(), uint64(s.to)), uint64(s.size))
}

func decodeSpanSpec(data []byte) (s spanSpec, err error) {
	if len(data) != positionSize+16 {
		return s, errors.New("it has the wrong length")
	}
	s.to, s.size = int64(bigEndian.Uint64(data[positionSize:])), int64(bigEndian.Uint64(data[positionSize+8:]))
	s.from, err = decodePosition(data[:positionSize])
	return s, err
}

func (s *source) Read(ctx context.Context, span connector.Span, out connector.Output) ([]byte, error) {
	s.readHere.Store(true)
	at, named := parsePlace(span.Split)
	spec, err := decodeSpanSpec(span.Spec)
	if err != nil || !named {
		return nil, errors.Join(fmt.Errorf("a span of %s is damaged", span.Split), err)
	}
	err = s.decoders.read(at, spec.from.offset, spec.to, out, func(visit func(batch) error) error {
		return s.batches(ctx, at, spec, visit)
	})
	return position{spec.to, spec.from.topicID}.encode(), err
}

// batches visits what the prefetcher holds of a span, or else fetches it.
func (s *source) batches(ctx context.Context, in place, spec spanSpec, visit func(batch) error) error {
	at := cursor{partition{place: in, topicID: spec.from.topicID}, spec.from.offset}
	if p := s.prefetcher.Load(); p != nil {
		if batches, ok := p.held(at, spec.to); ok {
			for _, b := range batches {
				if err := visit(b); err != nil {
					return err
				}
			}
			return nil
		}
	}
	partitions, err := s.cluster.describe(ctx, at.topic)
	if err != nil {
		return err
	}
	if int(at.index) >= len(partitions) {
		return connector.Mark(fmt.Errorf("%s: %w", at.place, errNoTopic), connector.ErrTransient)
	}
	at.leader = partitions[at.index].leader
	_, err = s.cluster.scan(ctx, at, spec.to, s.view, fetchSize(float64(spec.size)), visit)
	return err
}
