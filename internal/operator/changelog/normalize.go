package changelog

import (
	"bytes"
	"context"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
	"github.com/pawl-sql/pawl/internal/types"
)

// Normalize turns upserts into a Retract stream. It keeps the last row of each key.
type Normalize struct {
	// Key are the input columns of the primary key, and of the exchange before it.
	Key []int
	// Keep are the input columns that it emits, and Fields describes those.
	Keep   []int
	Fields []types.Field
	TTL    time.Duration
	Parts  []string
}

// Layout describes the state: each key with its row.
func (n *Normalize) Layout() operator.Layout {
	return operator.Layout{Kind: "upsert source", Parts: n.Parts}
}

// TimeColumn makes it an operator.Absorbing.
func (*Normalize) TimeColumn(int) int { return operator.NoTime }

// Open makes one worker's operator.
func (n *Normalize) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	return &normalizer{Normalize: n, space: env.State, table: env.State.Table("rows", n.TTL), out: NewWriter(n.Fields, env.Emit)}, nil
}

type normalizer struct {
	*Normalize
	space      state.Space
	table      *state.Table
	out        *Writer
	keys, rows column.Strings
}

func (o *normalizer) Process(_ context.Context, _ int, rows operator.Batch) error {
	o.keys = column.EncodeRows(o.keys, rows.Pick(o.Key), rows.Rows)
	o.rows = column.EncodeRows(o.rows, rows.Pick(o.Keep), rows.Rows)
	for i := range rows.Rows {
		key, row := o.keys.At(i), o.rows.At(i)
		old, known := o.table.Get(key)
		switch {
		case rows.Change(i).Retracts():
			if known {
				o.out.Add(connector.Delete, old)
				o.table.Delete(key)
			}
			continue
		case !known:
			o.out.Add(connector.Insert, row)
		case o.TTL == 0 && bytes.Equal(old, row): // with a TTL a repeat keeps the state downstream alive
			continue
		default:
			o.out.Add(connector.UpdateBefore, old)
			o.out.Add(connector.UpdateAfter, row)
		}
		o.table.Put(o.space.Shard(key), key, row)
	}
	return nil
}

func (o *normalizer) Flush(context.Context) error { return o.out.Flush() }
