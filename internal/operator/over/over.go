// Package over computes the functions of OVER. Each partition's rows must come in order, with
// those that tie next to each other in one batch, as a rank.Top with WholePeers emits them.
package over

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/operator/aggregate"
	"github.com/pawl-sql/pawl/internal/operator/window"
	"github.com/pawl-sql/pawl/internal/state"
)

// Function is the name of a function that is not an aggregate.
type Function string

// The functions. Lag is NULL before the start of the partition.
const (
	RowNumber Function = "ROW_NUMBER"
	Rank      Function = "RANK"
	DenseRank Function = "DENSE_RANK"
	Lag       Function = "LAG"
)

// Call is an aggregate if it has no Name. Args serves Lag too.
type Call struct {
	aggregate.Call
	Name   Function
	Offset int64
}

// Unbounded is Frame.Preceding for a frame that begins with its partition.
const Unbounded = -1

// Frame is the rows that an aggregate sees. It ends with the current row, or for RANGE with its last peer.
type Frame struct {
	Rows bool
	// Preceding counts rows, or for RANGE milliseconds of the first column of the order.
	Preceding int64
}

// Over emits each row followed by the results of the calls.
type Over struct {
	Input []connector.Field
	// Partition holds the keys of the exchange before it. Rows that are equal in Order are peers.
	Partition, Order []int
	// Processing is set if the order is processing time, in which no rows are peers.
	Processing bool
	// Forgets is set if the order starts anew in each run.
	Forgets bool
	// Replays is set if the input is that of a rank.Top with Replays. The operator then remembers nothing.
	Replays bool
	Frame   Frame
	Calls   []Call
	TTL     time.Duration
	Parts   []string
}

// Layout describes the state: for each partition its counts, its accumulators and its last rows.
func (s *Over) Layout() operator.Layout { return operator.Layout{Kind: "OVER", Parts: s.Parts} }

// Open makes one worker's operator.
func (s *Over) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	o := &runner{Over: s, env: env, tables: openTables(env.State)}
	var calls []aggregate.Call
	for _, c := range s.Calls {
		if c.Name == "" {
			calls, o.args = append(calls, c.Call), append(o.args, c.Args...)
		}
	}
	o.args = unique(o.args)
	o.slides = len(calls) > 0 && s.Frame.Preceding != Unbounded
	o.lapses = o.slides && !s.Frame.Rows && len(calls) == len(s.Calls)
	options := aggregate.Options{Retracts: o.slides}
	if short := o.slides && s.Frame.Rows && s.Frame.Preceding <= shortFrame; !short && !s.Replays {
		options.Sets = o.sets
		options.Owner = func(slot int32) (state.Shard, []byte) { return o.partitions[slot].shard, o.index.Key(slot) }
	}
	o.accumulators = aggregate.NewAccumulators(calls, options)
	return o, nil
}

// shortFrame is the most rows whose values are cheaper to save together than one by one.
const shortFrame = 64

func unique(columns []int) (kept []int) {
	for _, c := range columns {
		if !slices.Contains(kept, c) {
			kept = append(kept, c)
		}
	}
	return kept
}

type runner struct {
	*Over
	tables
	env          operator.Env
	accumulators *aggregate.Accumulators
	// args are the columns that the aggregates read.
	args []int
	// slides is set if rows leave the frame, and lapses if nothing of a partition outlasts them.
	slides, lapses bool

	// For the rows at hand: their partitions by slot, and the rows in the order of those.
	index      operator.KeySet
	partitions []partition
	grouped    []int32
	// For each row: its slot, its number in its partition from 0, and its time.
	slots          []int32
	numbers, times []int64

	keys, peers, encoded column.Strings
	key, value           []byte
}

type partition struct {
	header
	shard state.Shard
	// before is the header as it was stored.
	before header
	// The partition's rows are grouped[first:end], and those from head on are still in the frame.
	first, head, end int32
	// The stored rows that are yet to leave the frame are those from oldHead up to oldEnd.
	oldHead, oldEnd int32
}

func (o *runner) Process(_ context.Context, _ int, rows operator.Batch) error {
	if o.Replays {
		return o.replay(rows)
	}
	out, err := o.compute(rows)
	if err != nil {
		return err
	}
	o.store(rows)
	return o.env.Emit(out)
}

// compute returns the rows with their results.
func (o *runner) compute(rows operator.Batch) (operator.Batch, error) {
	if err := o.group(rows); err != nil {
		return rows, err
	}
	results, ranks, dense, err := o.aggregate(rows)
	if err != nil {
		return rows, err
	}
	columns := slices.Clone(rows.Columns)
	for i, c := range o.Calls {
		var result arrow.Array
		switch c.Name {
		case RowNumber:
			numbers := make([]int64, rows.Rows)
			for row, n := range o.numbers {
				numbers[row] = n + 1
			}
			result = column.Of(arrow.PrimitiveTypes.Int64, numbers, nil)
		case Rank:
			result = column.Of(arrow.PrimitiveTypes.Int64, ranks, nil)
		case DenseRank:
			result = column.Of(arrow.PrimitiveTypes.Int64, dense, nil)
		case Lag:
			if result, err = o.lag(i, rows.Columns[c.Args[0]], c.Offset); err != nil {
				return rows, err
			}
		default:
			result, results = results[0], results[1:]
		}
		columns = append(columns, result)
	}
	rows.Columns = columns
	return rows, nil
}

// group loads the partitions of the rows, and numbers each row in its own.
func (o *runner) group(rows operator.Batch) error {
	o.expire()
	o.index.Reset()
	o.accumulators.Resize(0)
	o.keys = column.EncodeRows(o.keys, rows.Pick(o.Partition), rows.Rows)
	o.slots = o.index.AddAll(o.slots[:0], o.keys)
	if err := o.load(); err != nil {
		return err
	}
	o.numbers, o.times = o.numbers[:0], o.times[:0]
	if o.slides && !o.Frame.Rows && !o.Processing {
		o.times = window.Millis(o.times, rows.Columns[o.Order[0]])
	}
	now := o.env.Clock.Now.UnixMilli()
	for row, slot := range o.slots {
		p := &o.partitions[slot]
		if o.numbers = append(o.numbers, p.rows); o.Frame.Rows || !o.slides {
			o.times = append(o.times, p.rows)
		} else if o.Processing {
			o.times = append(o.times, now)
		}
		p.rows, p.last, p.touched = p.rows+1, o.times[row], now
	}
	var at int32
	for slot := range o.partitions {
		p := &o.partitions[slot]
		p.first, p.head, p.end = at, at, at
		at += int32(p.rows - p.before.rows)
	}
	o.grouped = slices.Grow(o.grouped[:0], rows.Rows)[:rows.Rows]
	for row, slot := range o.slots {
		o.grouped[o.partitions[slot].end] = int32(row)
		o.partitions[slot].end++
	}
	return nil
}

// aggregate returns the results of the aggregates, and each row's RANK and DENSE_RANK.
func (o *runner) aggregate(rows operator.Batch) (_ []arrow.Array, ranks, dense []int64, err error) {
	old, oldTimes, err := o.takeLeaving()
	if err != nil {
		return nil, nil, nil, err
	}
	o.peers = column.EncodeRows(o.peers, rows.Pick(o.Order), rows.Rows)
	fresh, results := o.accumulators.Prepare(rows), o.accumulators.NewResults()
	ranks, dense = make([]int64, rows.Rows), make([]int64, rows.Rows)
	for from, to := 0, 0; from < rows.Rows; from = to {
		slot := o.slots[from]
		for to++; !o.Processing && to < rows.Rows && o.slots[to] == slot && bytes.Equal(o.peers.At(to), o.peers.At(from)); {
			to++
		}
		p := &o.partitions[slot]
		p.peers++
		for row, added := from, from; row < to; row++ {
			if ranks[row], dense[row] = o.numbers[from]+1, p.peers; len(results) == 0 {
				continue
			}
			start := o.times[row] - o.Frame.Preceding
			for ; p.oldHead < p.oldEnd && oldTimes[p.oldHead] < start; p.oldHead++ {
				o.accumulators.RetractRow(slot, old, int(p.oldHead))
			}
			for ; o.slides && o.times[o.grouped[p.head]] < start; p.head++ {
				o.accumulators.RetractRow(slot, fresh, int(o.grouped[p.head]))
			}
			for ; added <= row || !o.Frame.Rows && added < to; added++ {
				o.accumulators.AddRow(slot, fresh, added)
			}
			if err := o.accumulators.AppendResult(results, slot); err != nil {
				return nil, nil, nil, err
			}
		}
	}
	return results.Finish(), ranks, dense, nil
}
