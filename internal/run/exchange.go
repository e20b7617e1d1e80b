package run

import (
	"context"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/state"
)

// send keeps rows for a later stage, on the workers that the edge leads to.
func (w *Worker) send(edge int, rows connector.Batch) error {
	if !w.graph.needsOrigin(edge, rows) {
		rows.Origin = connector.Origin{}
	} else if rows.Origin.Records != nil {
		rows.Origin.Records = rows.Origin.Records.Keep()
	}
	exchange := w.graph.edges[edge].exchange
	if exchange == nil || w.graph.workers == 1 {
		w.report.Blocks = append(w.report.Blocks, Block{Edge: edge, Worker: w.index, Rows: rows})
		return w.hold(rows.Size())
	}
	shares, err := w.router.split(w.ctx, rows, exchange, w.index)
	if err != nil {
		return err
	}
	for worker, picked := range shares {
		if len(picked) == rows.Rows {
			w.report.Blocks = append(w.report.Blocks, Block{Edge: edge, Worker: worker, Rows: rows})
		} else if len(picked) > 0 {
			w.report.Blocks = append(w.report.Blocks, Block{Edge: edge, Worker: worker, Rows: rows.Take(picked)})
		}
	}
	return w.hold(rows.Size())
}

// needsOrigin reports whether the records of some rows may be asked for beyond an edge. Keeping
// them takes a copy of the input.
func (g *Graph) needsOrigin(edge int, rows connector.Batch) bool {
	e := g.edges[edge]
	to, ok := g.nodes[e.to].Operator.(operator.Absorbing)
	if !ok {
		return true
	}
	time := to.TimeColumn(e.input)
	return time != operator.NoTime && (rows.Columns[time].NullN() > 0 || g.job.Settings.Bool(settings.LateRows))
}

// router finds the worker that owns each row's key.
type router struct {
	workers, shards int
	keys            column.Strings
	targets         []int32
	// turn is the worker that took the last row of a hot key.
	turn int32
}

// split returns the rows of each worker.
func (r *router) split(ctx context.Context, rows connector.Batch, exchange *plan.Exchange, self int) ([][]int32, error) {
	keys := connector.Batch{Columns: rows.Pick(exchange.Keys), Rows: rows.Rows}
	r.targets = slices.Grow(r.targets[:0], rows.Rows)[:rows.Rows]
	if exchange.Partitioner == nil || exchange.Spread {
		r.keys = column.EncodeRows(r.keys, keys.Columns, keys.Rows)
	}
	if exchange.Partitioner == nil {
		for row := range r.targets {
			r.targets[row] = int32(int(state.ShardOf(r.keys.At(row), r.shards)) * r.workers / r.shards)
		}
	} else if err := r.partition(ctx, keys, exchange.Partitioner, self); err != nil {
		return nil, fmt.Errorf("the partitioner of a lookup table: %w", err)
	}
	if exchange.Spread {
		r.spread()
	}
	picked := make([][]int32, r.workers)
	for row, worker := range r.targets {
		if picked[worker] == nil {
			picked[worker] = make([]int32, 0, rows.Rows/r.workers*9/8+1)
		}
		picked[worker] = append(picked[worker], int32(row))
	}
	return picked, nil
}

// partition asks a connector. A key with a NULL is looked up nowhere, so its row stays where it is.
func (r *router) partition(ctx context.Context, keys connector.Batch, partitioner connector.Partitioner, self int) error {
	clear(r.targets)
	for _, c := range keys.Columns {
		for row, nulls := 0, column.NullsOf(c); nulls.Any() && row < keys.Rows; row++ {
			if nulls.At(row) {
				r.targets[row] = -1
			}
		}
	}
	asked := make([]int32, 0, keys.Rows)
	for row, target := range r.targets {
		if r.targets[row] = int32(self); target == 0 {
			asked = append(asked, int32(row))
		}
	}
	if len(asked) == 0 {
		return nil
	}
	if len(asked) < keys.Rows {
		keys = keys.Take(asked)
	}
	workers, err := partitioner.Partition(ctx, keys, r.workers)
	if err != nil {
		return err
	}
	if len(workers) != keys.Rows {
		return fmt.Errorf("it gave %d workers for %d keys", len(workers), keys.Rows)
	}
	for i, worker := range workers {
		if worker < 0 || int(worker) >= r.workers {
			return fmt.Errorf("it chose worker %d, and the workers are 0 to %d", worker, r.workers-1)
		}
		r.targets[asked[i]] = worker
	}
	return nil
}

// spread deals in turn the rows of each hot key: one that alone makes half of a worker's share.
// Keys are counted by their hashes, so a few cold ones are spread with it, at the price of a fetch.
func (r *router) spread() {
	const buckets, leastHot = 4096, 16
	var counts [buckets]int32
	bucket := func(row int) uint64 { return xxh3.Hash(r.keys.At(row)) >> 32 % buckets }
	for row := range r.targets {
		counts[bucket(row)]++
	}
	hot := int32(max(len(r.targets)/r.workers/2, leastHot))
	for row := range r.targets {
		if counts[bucket(row)] >= hot {
			r.turn = (r.turn + 1) % int32(r.workers)
			r.targets[row] = r.turn
		}
	}
}
