package state

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
)

// restore makes the tables what the open attempt's manifest says.
func (s *Store) restore(ctx context.Context) error {
	s.loaded, s.history, s.err = false, nil, nil
	if err := s.Close(); err != nil {
		return err
	}
	s.cleanUp.Do(func() { removeAbandoned(s.options.Folder) })
	for _, t := range s.tables {
		t.name = s.attempt.Spaces[t.space] + "/" + t.local
		t.tree.reset()
		t.deleted.reset()
		t.spilled, t.live, t.front = false, 0, nil
	}
	s.sorted = slices.SortedFunc(slices.Values(s.tables), func(a, b *Table) int { return compareName(a, b.name) })
	pieces := s.attempt.Manifest.piecesOf(s.options.Owned)
	bodies := make(chan []byte)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(bodies)
		for _, p := range pieces {
			body, err := s.load(ctx, p)
			if err != nil {
				return err
			}
			select {
			case bodies <- body:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	group.Go(func() error {
		rest := pieces
		for body := range bodies {
			if err := s.replay(ctx, rest[0], body); err != nil {
				return err
			}
			rest = rest[1:]
		}
		return nil
	})
	if err := group.Wait(); err != nil {
		return err
	}
	s.loaded, s.at = true, s.attempt.Parent
	return nil
}

// LoadError is a failure of Options.Load.
type LoadError struct{ error }

func (e LoadError) Unwrap() error { return e.error }

func (s *Store) load(ctx context.Context, p piece) (body []byte, err error) {
	data, err := s.options.Load(ctx, p.name())
	if err != nil {
		err = LoadError{err}
	} else {
		body, err = unpackPiece(p.name(), data)
	}
	if err != nil {
		return nil, fmt.Errorf("piece %s: %w", p.name(), err)
	}
	return body, nil
}

func (s *Store) replay(ctx context.Context, p piece, body []byte) error {
	const fitEvery = 1024
	m, r := s.attempt.Manifest, reader{rest: body}
	swept, sweeping := m.sweepOf(s.options.Owned)
	sweeping = sweeping && p.batch < swept.start
	var key, record []byte
	for count := 0; len(r.rest) > 0; {
		name := string(r.take(r.number()))
		i, wanted := slices.BinarySearchFunc(s.sorted, name, compareName)
		// Later pieces hold all that the sweep has passed.
		wanted = wanted && (!sweeping || name >= swept.table)
		var from []byte
		if sweeping && name == swept.table {
			from = swept.key
		}
		for {
			var ok bool
			if key, record, ok = r.entry(key); !ok {
				break
			}
			if !wanted || bytes.Compare(key, from) < 0 {
				continue
			}
			if t := s.sorted[i]; len(record) == 0 {
				t.set(key, nil, t.spilled)
			} else if shard := shardOf(record); s.options.Owned.has(shard) && p.batch >= m.floor(int(shard)) {
				t.set(key, record, true)
			}
			if count++; count%fitEvery == 0 {
				if err := s.fit(ctx); err != nil {
					return err
				}
			}
		}
	}
	if r.bad {
		return fmt.Errorf("piece %s: %w", p.name(), errDamaged)
	}
	return nil
}
