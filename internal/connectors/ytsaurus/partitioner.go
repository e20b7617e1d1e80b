package ytsaurus

import (
	"context"
	"slices"
	"sort"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/query"
	"github.com/pawl-sql/pawl/internal/yt/wire"
)

// Partitioner goes by the DDL alone, so that planning needs no cluster.
func (l lookup) Partitioner() (connector.Partitioner, error) {
	names := types.Names(l.keys)
	if len(l.PrimaryKey) == 0 || slices.ContainsFunc(l.PrimaryKey, func(c int) bool { return !slices.Contains(names, l.Columns[c].Name) }) {
		return nil, nil
	}
	return &tabletPartitioner{lookup: l}, nil
}

// tabletPartitioner sends the keys of a tablet to one worker, so that each request reaches few
// nodes. With more workers than tablets, a tablet's keys are hashed among workers of its own.
// It keeps to the tablets that it first saw: after a resharding, requests are only less compact.
type tabletPartitioner struct {
	lookup
	mu     sync.Mutex
	schema wire.Schema
	pivots [][]wire.Value
}

func (*tabletPartitioner) Deterministic() bool { return true }

func (p *tabletPartitioner) load(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.schema != nil {
		return nil
	}
	c := p.cluster.NewClient()
	defer c.Close()
	description, err := c.Describe(ctx, p.path)
	if err != nil {
		return err
	}
	if p.pivots, err = client.ReadPivots(description.Pivots); err == nil {
		p.schema = description.Schema
	}
	return err
}

func (p *tabletPartitioner) Partition(ctx context.Context, keys connector.Batch, workers int) ([]int32, error) {
	if err := p.load(ctx); err != nil {
		return nil, p.fail(err)
	}
	encoder, err := wire.NewEncoder(p.keys, keys.Columns, p.schema)
	if err != nil {
		return nil, p.fail(err)
	}
	tabletOf, tablets := p.locator(encoder)
	var encoded column.Strings
	if tablets < workers {
		encoded = column.EncodeRows(encoded, keys.Columns, keys.Rows)
	}
	targets := make([]int32, keys.Rows)
	for row := range targets {
		if tablet := tabletOf(row); tablets >= workers {
			targets[row] = int32(tablet % workers)
		} else {
			targets[row] = int32((tablet*workers + int(xxh3.Hash(encoded.At(row))%uint64(workers))) / tablets)
		}
	}
	return targets, nil
}

// locator returns the function that finds a key's tablet. If the real table's key cannot be made
// of the join's, the table counts as one tablet.
func (p *tabletPartitioner) locator(keys *wire.Encoder) (tabletOf func(row int) int, tablets int) {
	columns := p.schema.Keys()
	given, computed := make([]int, len(columns)), make([]query.Expression, len(columns))
	for i, c := range columns {
		var err error
		if given[i] = slices.Index(types.Names(p.keys), c.Name); c.Expression != "" {
			computed[i], err = query.Compile(c.Expression, columns)
		}
		if err != nil || c.Expression == "" && given[i] < 0 {
			return func(int) int { return 0 }, 1
		}
	}
	key, texts := make([]wire.Value, len(columns)), make([][]byte, len(columns))
	return func(row int) int {
		for i, field := range given {
			if field < 0 {
				continue
			}
			var err error
			if key[i], err = keys.Value(field, row); err != nil {
				return 0 // no tablet can hold it
			}
			texts[i] = append(texts[i][:0], key[i].Bytes...)
			key[i].Bytes = texts[i]
		}
		for i, e := range computed {
			if e.Eval != nil {
				key[i] = e.Eval(key)
			}
		}
		return max(sort.Search(len(p.pivots), func(i int) bool { return slices.CompareFunc(p.pivots[i], key, wire.Compare) > 0 })-1, 0)
	}, max(len(p.pivots), 1)
}
