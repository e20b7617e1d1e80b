package window

import (
	"context"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/operator/aggregate"
	"github.com/pawl-sql/pawl/internal/state"
	"github.com/pawl-sql/pawl/internal/types"
)

// Aggregate is GROUP BY a window. When one closes it emits, once for each key, the keys, the
// Bounds and the results of the calls.
type Aggregate struct {
	Input []connector.Field
	// Keys are the columns of the key besides the window, and of the exchange before it.
	Keys []int
	// Start is the column of the window's start. That of its end is Due's.
	Start int
	Due   Due
	Calls []aggregate.Call
	// Builds is set if each row bears only a slice of these windows, or its own part of a session.
	Builds *Shape
	// Retracts is set if the input takes rows back, and Merges if it comes from a Partial.
	Retracts, Merges bool
	// Parts spells the keys and the calls, for Layout.
	Parts []string
}

// Layout describes the state: the saved accumulators of each window, slice or session.
func (a *Aggregate) Layout() operator.Layout {
	layout := operator.Layout{Kind: "window aggregate", Parts: slices.Clone(a.Parts)}
	if a.Retracts {
		layout.Parts = append(layout.Parts, "over updating input")
	}
	if a.Builds != nil {
		layout.Parts = append(layout.Parts, "built from parts")
	}
	return layout
}

// TimeColumn makes it an operator.Absorbing.
func (a *Aggregate) TimeColumn(int) int { return a.Due.Column }

// Open makes one worker's operator.
func (a *Aggregate) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	g := a.newGroups(env, a.Keys)
	switch {
	case a.Builds == nil:
		g.accumulators = aggregate.NewAccumulators(a.Calls, aggregate.Options{
			Retracts: a.Retracts, Sets: env.State.Table("sets", 0),
			Owner: func(slot int32) (state.Shard, []byte) { return g.shards[slot], g.index.Key(slot) },
		})
		return whole{g}, nil
	case a.Builds.Kind == Session:
		return &sessions{groups: g, timers: env.State.Timers("timers")}, nil
	}
	g.gate.slicesOf = a.Builds
	return &sliced{g, env.State.Timers("timers")}, nil
}

// groups is what the window aggregates share.
type groups struct {
	*Aggregate
	env   operator.Env
	gate  *Gate
	table *state.Table

	// The entries of the table that this batch has touched, by slot.
	index        operator.KeySet
	shards       []state.Shard
	accumulators *aggregate.Accumulators

	// The output: leading holds the columns before the bounds.
	leading, results column.Builders
	bounds           bounds

	keys         column.Strings
	starts, ends []int64
	slots        []int32
	key, saved   []byte
}

func (a *Aggregate) newGroups(env operator.Env, leading []int) *groups {
	g := &groups{
		Aggregate: a, env: env, gate: a.Due.Open(env, a.Input), table: env.State.Table("windows", 0), bounds: newBounds(a.Due.Zone),
		accumulators: aggregate.NewAccumulators(a.Calls, aggregate.Options{Retracts: a.Retracts}),
	}
	for _, c := range leading {
		g.leading = append(g.leading, column.NewBuilder(types.Forms(a.Input)[c]))
	}
	g.results = g.accumulators.NewResults()
	return g
}

// read takes the keys and the windows of rows.
func (g *groups) read(rows operator.Batch) {
	g.keys = column.EncodeRows(g.keys, rows.Pick(g.Keys), rows.Rows)
	g.starts, g.ends = Millis(g.starts[:0], rows.Columns[g.Start]), Millis(g.ends[:0], rows.Columns[g.Due.Column])
	g.slots = g.slots[:0]
}

// place gives a row the slot of the entry g.key, and loads that if it is the first.
func (g *groups) place(row int) error {
	slot := g.index.AddBytes(g.key)
	if g.slots = append(g.slots, slot); int(slot) < len(g.shards) {
		return nil
	}
	g.shards = append(g.shards, g.env.State.Shard(g.keys.At(row)))
	g.accumulators.Resize(len(g.shards))
	if saved, ok := g.table.Get(g.key); ok {
		return g.accumulators.Merge(slot, saved)
	}
	return nil
}

// accumulate gives the rows to their slots.
func (g *groups) accumulate(rows operator.Batch) error {
	if !g.Merges {
		g.accumulators.Add(g.slots, rows)
		return nil
	}
	partials := column.StringsOf(rows.Columns[len(rows.Columns)-1])
	for row, slot := range g.slots {
		if err := g.accumulators.Merge(slot, partials.At(row)); err != nil {
			return err
		}
	}
	return nil
}

func (g *groups) store() {
	for slot, shard := range g.shards {
		g.saved = g.accumulators.Save(g.saved[:0], int32(slot))
		g.table.Put(shard, g.index.Key(int32(slot)), g.saved)
	}
	g.reset()
}

func (g *groups) reset() {
	g.index.Reset()
	g.shards = g.shards[:0]
	g.accumulators.Resize(0)
}

// result adds the row of a window, unless all its rows were taken back.
func (g *groups) result(slot int32, keys []byte, start, end, due int64) error {
	if g.accumulators.Empty(slot) {
		return nil
	}
	if err := g.accumulators.AppendResult(g.results, slot); err != nil {
		return err
	}
	return g.add(keys, start, end, due)
}

func (g *groups) add(leading []byte, start, end, due int64) error {
	if _, err := g.leading.Decode(leading); err != nil {
		return err
	}
	if g.bounds.add(start, end, due); !operator.ChunkFull(g.bounds.len(), g.leading.Size()+g.results.Size()) {
		return nil
	}
	return g.emit()
}

func (g *groups) emit() error {
	n := g.bounds.len()
	if n == 0 {
		return nil
	}
	return g.env.Emit(operator.Batch{Columns: slices.Concat(g.leading.Finish(), g.bounds.Finish(), g.results.Finish()), Rows: n})
}

// whole aggregates rows that bear their windows. An entry's key is when it is due, the start, the
// end and the keys.
type whole struct{ *groups }

func (w whole) Process(_ context.Context, _ int, rows operator.Batch) error {
	rows, dues, err := w.gate.Admit(rows)
	if err != nil {
		return err
	}
	w.read(rows)
	for row, due := range dues {
		w.key = state.AppendTime(state.AppendTime(state.AppendTime(w.key[:0], due), w.starts[row]), w.ends[row])
		w.key = append(w.key, w.keys.At(row)...)
		if err := w.place(row); err != nil {
			return err
		}
	}
	return w.accumulate(rows)
}

func (w whole) Flush(context.Context) error {
	w.store()
	defer w.reset()
	for due, e := range w.gate.Passed(w.table) {
		if !w.gate.Enter(due, len(w.shards)) {
			break
		}
		slot := w.index.AddBytes(e.Key)
		w.shards = append(w.shards, e.Shard)
		w.accumulators.Resize(len(w.shards))
		if err := w.accumulators.Merge(slot, e.Value); err != nil {
			return err
		}
		const t = state.TimeBytes
		if err := w.result(slot, e.Key[3*t:], state.TimeOf(e.Key[t:]), state.TimeOf(e.Key[2*t:]), due); err != nil {
			return err
		}
		w.accumulators.Drop(slot)
		w.table.Delete(e.Key)
	}
	return w.emit()
}

// Partial aggregates a worker's rows before the exchange to an Aggregate, whose input they are.
// It drops the late rows itself, while they can still be told apart.
type Partial struct {
	aggregate.Partial
	Of Aggregate
}

// Open makes one worker's operator.
func (p *Partial) Open(ctx context.Context, env operator.Env) (operator.Operator, error) {
	inner, err := p.Partial.Open(ctx, env)
	gate := p.Of.Due.Open(env, p.Of.Input)
	gate.slicesOf = p.Of.Builds
	return punctual{inner, gate}, err
}

type punctual struct {
	operator.Operator
	gate *Gate
}

func (p punctual) Process(ctx context.Context, input int, rows operator.Batch) error {
	rows, _, err := p.gate.Admit(rows)
	if err != nil {
		return err
	}
	return p.Operator.Process(ctx, input, rows)
}
