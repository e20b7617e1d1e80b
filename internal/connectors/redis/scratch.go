package redis

import (
	"context"

	"github.com/pawl-sql/pawl/internal/connectors/scratch"
)

// Scratch implements scratch.Sink for a table that is one key: a stream, or a hash with an empty name.
func (s *sink) Scratch(ctx context.Context) (scratch.Remover, error) {
	if err := scratch.Check(s.prefix); err != nil {
		return nil, err
	}
	remove := func(ctx context.Context) error {
		client, err := s.server.connect()
		if err != nil {
			return err
		}
		defer client.Close()
		return s.server.explain(client.Do(ctx, client.B().Del().Key(s.prefix).Build()).Error())
	}
	// The first write makes the key. This shows beforehand that the user may remove it.
	if err := remove(ctx); err != nil {
		return nil, err
	}
	return remove, nil
}
