package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/types"
)

const (
	// requestKeys is the most keys in one request.
	requestKeys = 1024
	// DefaultCapacity is a Remote's Capacity if the user sets none.
	DefaultCapacity = 4 * requestKeys

	firstPause   = 50 * time.Millisecond
	longestPause = 5 * time.Second
)

// Remote is a Table that asks its connector for the distinct keys of each batch.
type Remote struct {
	Name   string
	Lookup connector.Lookup
	// Fields are the columns that the connector returns.
	Fields []connector.Field
	// MaxRetries is how often a request that failed is made again.
	MaxRetries int
	// Timeout covers a request with all its retries.
	Timeout time.Duration
	// Capacity is the most keys that one worker has in flight, and Serial allows it one request at a time.
	Capacity int
	Serial   bool
	// Held, which is set only if Lookup is Resident, pays for its memory.
	Held *Account
}

func (r *Remote) chargeHeld() {
	if r.Held != nil {
		r.Held.charge(r.Lookup.(Resident))
	}
}

// Open connects one worker.
func (r *Remote) Open(ctx context.Context, task connector.Task) (Finder, error) {
	finder, err := r.connect(ctx, task)
	if err != nil {
		return nil, err
	}
	return finder, nil
}

func (r *Remote) connect(ctx context.Context, task connector.Task) (*remoteFinder, error) {
	fetcher, err := r.Lookup.Open(ctx, task)
	if err != nil {
		return nil, blame(r.Name, err)
	}
	r.chargeHeld()
	return &remoteFinder{Remote: r, Fetcher: fetcher}, nil
}

type remoteFinder struct {
	*Remote
	connector.Fetcher
	distinct distinct
}

func (r *remoteFinder) Find(ctx context.Context, keys connector.Batch, _ Try) (Found, error) {
	firstRows, places := r.distinct.of(keys)
	matches, err := r.fetchAll(ctx, keys, firstRows)
	if err != nil {
		return Found{}, blame(r.Name, err)
	}
	first, next := link(matches.Keys, len(firstRows))
	return Found{matches.Rows.Columns, resolve(places, first), next}, nil
}

func (r *remoteFinder) fetchAll(ctx context.Context, keys connector.Batch, rows []int32) (all connector.Matches, err error) {
	size := min(requestKeys, r.Capacity)
	requests := slices.Collect(slices.Chunk(rows, size))
	answers := make([]connector.Matches, len(requests))
	group, ctx := errgroup.WithContext(ctx)
	if group.SetLimit(r.Capacity / size); r.Serial {
		group.SetLimit(1)
	}
	for i, request := range requests {
		group.Go(func() error {
			return guard(func() (err error) {
				answers[i], err = r.fetch(ctx, keys.Take(request))
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return all, err
	}
	r.chargeHeld()
	batches := make([]connector.Batch, len(answers))
	for i, answer := range answers {
		batches[i] = answer.Rows
		for _, key := range answer.Keys {
			all.Keys = append(all.Keys, key+int32(i*size))
		}
	}
	all.Rows, err = concat(batches, types.Forms(r.Fields))
	return all, err
}

func (r *remoteFinder) fetch(ctx context.Context, keys connector.Batch) (connector.Matches, error) {
	limited, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	for retries, pause := 0, firstPause; ; retries, pause = retries+1, min(2*pause, longestPause) {
		matches, err := r.Fetch(limited, keys)
		if err == nil {
			return matches, checkAnswer(matches, keys.Rows)
		}
		if retries == r.MaxRetries && limited.Err() == nil {
			return matches, err
		}
		select {
		case <-time.After(pause):
		case <-limited.Done():
			if ctx.Err() != nil {
				return matches, ctx.Err()
			}
			// The text alone is kept, so that the failure does not pass for the end of the job's own context.
			return matches, connector.Mark(fmt.Errorf("no answer in %v, the LOOKUP hint's 'timeout': %s", r.Timeout, err.Error()), connector.ErrTransient)
		}
	}
}

func checkAnswer(m connector.Matches, keys int) error {
	if len(m.Keys) != m.Rows.Rows || slices.ContainsFunc(m.Keys, func(key int32) bool { return key < 0 || int(key) >= keys }) {
		return errors.New("the connector returned rows that answer no key")
	}
	return nil
}
