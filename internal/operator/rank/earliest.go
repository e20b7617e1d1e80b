package rank

import (
	"context"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/operator/window"
	"github.com/pawl-sql/pawl/internal/state"
)

// Earliest emits the row of each partition with the least event time, which is its one sort key,
// once the watermark has passed that. Only a row that would have replaced an emitted one is late.
type Earliest struct{ Ranking }

// TimeColumn makes it an operator.Absorbing.
func (e *Earliest) TimeColumn(int) int { return e.Order[0].Column }

// Open makes one worker's operator.
func (e *Earliest) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	return &earliest{
		Earliest: e, env: env, out: e.newOutput(env), gate: window.Due{At: window.RowTime}.Open(env, e.Input),
		times: env.State.Table("times", 0), waiting: env.State.Table("waiting", 0), emitted: env.State.Table("emitted", e.TTL),
	}, nil
}

type earliest struct {
	*Earliest
	env  operator.Env
	gate *window.Gate
	out  *output
	// waiting holds rows under their time and key, and times that time under the key until it moves to emitted.
	times, waiting, emitted *state.Table

	keys, encoded column.Strings
	millis        []int64
	key           []byte
}

func (o *earliest) Process(_ context.Context, _ int, rows operator.Batch) error {
	rows, err := window.Timed(o.env, rows, o.Input, o.Order[0].Column)
	if err != nil {
		return err
	}
	o.keys = column.EncodeRows(o.keys, rows.Pick(o.Partition), rows.Rows)
	o.encoded = column.EncodeRows(o.encoded, rows.Columns, rows.Rows)
	o.millis = window.Millis(o.millis[:0], rows.Columns[o.Order[0].Column])
	var late []int32
	for row, t := range o.millis {
		key := o.keys.At(row)
		if known, ok := o.emitted.Get(key); ok {
			if t < state.TimeOf(known) {
				late = append(late, int32(row))
			}
			continue
		}
		if known, ok := o.times.Get(key); ok {
			if t >= state.TimeOf(known) {
				continue
			}
			o.key = append(append(o.key[:0], known...), key...)
			o.waiting.Delete(o.key)
		}
		shard := o.env.State.Shard(key)
		o.key = append(state.AppendTime(o.key[:0], t), key...)
		o.waiting.Put(shard, o.key, o.encoded.At(row))
		o.times.Put(shard, key, o.key[:state.TimeBytes])
	}
	if late == nil {
		return nil
	}
	return o.env.Late(rows, o.Input, late)
}

func (o *earliest) Flush(context.Context) error {
	done := 0
	for due, e := range o.gate.Passed(o.waiting) {
		if !o.gate.Enter(due, done) {
			break
		}
		o.out.add(connector.Insert, e.Value, 1)
		o.emitted.Put(e.Shard, e.Key[state.TimeBytes:], e.Key[:state.TimeBytes])
		o.times.Delete(e.Key[state.TimeBytes:])
		o.waiting.Delete(e.Key)
		if err := o.out.emitIfFull(); err != nil {
			return err
		}
		done++
	}
	return o.out.emit()
}
