package ytsaurus

import (
	"context"
	"fmt"
	"strings"

	"github.com/pawl-sql/pawl/internal/connectors/scratch"
	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
)

// Scratch implements scratch.Sink for a table in the folder of its bookkeeping tables. That folder
// is what is made and removed, with those above it that were missing and are still empty.
func (s *sink) Scratch(ctx context.Context) (scratch.Remover, error) {
	folder := s.Options.Text(checkpointOption)
	if err := scratch.Check(folder[len(parentOf(folder)):]); err != nil {
		return nil, err
	}
	var missing []string
	for above := parentOf(folder); above != "/"; above = parentOf(above) {
		exists, err := client.Call(ctx, s.client, api.ExistsNode, api.Path{Path: above})
		if err != nil {
			return nil, s.fail(err)
		}
		if exists.Body.Exists {
			break
		}
		missing = append(missing, above)
	}
	remove := func(ctx context.Context) error {
		if _, err := client.Call(ctx, s.client, api.RemoveNode, api.RemoveRequest{Path: folder, Recursive: new(true), Force: true}); err != nil {
			return classify(fmt.Errorf("remove %s: %w", folder, err))
		}
		for _, above := range missing {
			// It fails if somebody has put something there since.
			_, _ = client.Call(ctx, s.client, api.RemoveNode, api.RemoveRequest{Path: above, Recursive: new(false)})
		}
		return nil
	}
	_, err := client.Call(ctx, s.client, api.CreateNode, api.CreateRequest{Path: folder, Type: api.MapNode, Recursive: true, IgnoreExisting: true})
	return remove, s.fail(err)
}

func parentOf(path string) string { return path[:strings.LastIndexByte(path, '/')] }
