package aggregate

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
)

// partialGroups bounds a Partial's table, so that it stays in the processor's cache.
const partialGroups = 32 << 10

// Partial aggregates a worker's rows before the exchange. It takes inserts, and calls that pass
// CanSplit. It emits the keys, and then one column of BYTES for Accumulators.Merge.
type Partial struct {
	Keys  []int
	Calls []Call
}

// Open makes one worker's operator.
func (p *Partial) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	return &combiner{Partial: p, emit: env.Emit, accumulators: NewAccumulators(p.Calls, Options{}), saved: column.NewBuilder(arrow.BinaryTypes.Binary)}, nil
}

type combiner struct {
	*Partial
	emit         func(operator.Batch) error
	index        operator.KeySet
	accumulators *Accumulators
	// firsts holds the keys of the groups, in order.
	firsts []operator.Batch
	saved  *column.Builder
	keys   operator.Keys
	slots  []int32
	// rows counts those in the table. futile is set, for the rest of a batch, once keys hardly repeat.
	rows   int
	futile bool
}

func (c *combiner) Process(_ context.Context, _ int, rows operator.Batch) error {
	keys := rows.Pick(c.Keys)
	if c.futile {
		for c.slots = c.slots[:0]; len(c.slots) < rows.Rows; {
			c.slots = append(c.slots, int32(len(c.slots)))
		}
		c.accumulators.Resize(rows.Rows)
		c.accumulators.Add(c.slots, rows)
		return c.emitSlots(keys, rows.Rows)
	}
	c.keys.Load(keys, rows.Rows)
	next := int32(c.index.Len())
	slots := c.index.Add(&c.keys)
	if fresh := c.index.Len() - int(next); fresh > 0 {
		firsts := make([]int32, 0, fresh)
		for row, slot := range slots {
			if slot == next {
				firsts, next = append(firsts, int32(row)), next+1
			}
		}
		c.firsts = append(c.firsts, operator.Batch{Columns: column.TakeAll(keys, firsts), Rows: fresh})
	}
	c.accumulators.Resize(c.index.Len())
	c.accumulators.Add(slots, rows)
	if c.rows += rows.Rows; c.index.Len() < partialGroups {
		return nil
	}
	c.futile = c.rows < 2*c.index.Len()
	return c.emitGroups()
}

func (c *combiner) Flush(context.Context) error {
	c.futile = false
	return c.emitGroups()
}

func (c *combiner) emitGroups() error {
	if len(c.firsts) == 0 {
		return nil
	}
	keys, err := operator.Concat(c.firsts)
	if err != nil {
		return err
	}
	c.index.Reset()
	c.firsts, c.rows = nil, 0
	return c.emitSlots(keys.Columns, keys.Rows)
}

func (c *combiner) emitSlots(keys []arrow.Array, slots int) error {
	for slot := range int32(slots) {
		c.saved.EndString(c.accumulators.Save(c.saved.BeginString(64), slot))
	}
	c.accumulators.Resize(0)
	return c.emit(operator.Batch{Columns: append(keys, c.saved.Finish()), Rows: slots})
}
