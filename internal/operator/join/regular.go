package join

import (
	"bytes"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
)

// Regular is a join with no bound in time: it keeps both sides, and emits +I and -D.
//
// It nets the changes of a micro-batch, and applies all that go before all that come. So it does
// not matter in which order the workers upstream are heard, and a key of the output never has two
// rows at once. A side whose unmatched rows are emitted comes last, so that no row is padded only
// to be taken back in the same batch. In an inner join the side with more rows comes last, so that
// it is the few that are read back from state.
type Regular struct {
	Spec
	// AtEnd emits the rows that stand by themselves only when the input ends, as inserts.
	AtEnd bool
	// Single fails the job if a left row has several matches.
	Single bool
}

// Layout describes the state: the rows of both sides, with their counts of matches.
func (r *Regular) Layout() operator.Layout {
	if r.AtEnd {
		return r.layout("join", "in batch mode")
	}
	return r.layout("join")
}

// TimeColumn makes it an operator.Absorbing.
func (*Regular) TimeColumn(int) int { return operator.NoTime }

// Open makes one worker's join.
func (r *Regular) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	o := &regular{matcher: matcher{deferred: r.AtEnd, single: r.Single}}
	return o, o.open(&r.Spec, env)
}

type regular struct {
	matcher
	// The micro-batch so far: inserts of a side that only has those, and else the net changes.
	inserts [2][]operator.Batch
	nets    [2]net
	order   operator.KeyOrder
	end     []byte
}

// net is what a micro-batch does to the entries of a side.
type net struct {
	names   operator.KeySet
	changes []netChange
	// rows holds the rows of a Keyed side.
	rows []byte
}

type netChange struct {
	keyBytes    int
	unmatchable bool
	// delta is the change in the row's count. For a Keyed side it is the sign of the last change.
	delta int64
	// from and to bound the last row in net.rows.
	from, to int
}

func (o *regular) Process(_ context.Context, input int, rows operator.Batch) error {
	s, n := &o.sides[input], &o.nets[input]
	rows.Origin = connector.Origin{} // it would not last until Flush
	if !s.Updating {
		rows, err := o.matchable(s, rows)
		o.inserts[input] = append(o.inserts[input], rows)
		return err
	}
	nulls := s.nullKeys(rows, o.NullSafe)
	for i, a := range s.encode(rows, nil) {
		// A row that is emitted is stored even if it can never match, for its retraction to find.
		unmatchable := nulls.at(i)
		if unmatchable && !o.Kind.Preserves(input) {
			continue
		}
		slot := n.names.AddBytes(a.name)
		if int(slot) == len(n.changes) {
			n.changes = append(n.changes, netChange{keyBytes: len(a.key), unmatchable: unmatchable})
		}
		c := &n.changes[slot]
		if c.delta += signOf(rows, i); s.Keyed {
			c.delta, c.from = signOf(rows, i), len(n.rows)
			n.rows = append(n.rows, a.row...)
			c.to = len(n.rows)
		}
	}
	return nil
}

func (o *regular) Flush(context.Context) error {
	order := []int{left, right}
	if o.Kind == Right || o.Kind == Inner && o.incoming(left) < o.incoming(right) {
		order = []int{right, left}
	}
	var coming [2][]arrival
	for _, i := range order {
		var going []arrival
		going, coming[i] = o.settle(&o.sides[i], &o.nets[i])
		if err := o.applyEncoded(&o.sides[i], going, -1); err != nil {
			return err
		}
	}
	for _, i := range slices.Backward(order) {
		s, n := &o.sides[i], &o.nets[i]
		if err := o.applyEncoded(s, coming[i], 1); err != nil {
			return err
		}
		err := o.order.Chunks(o.inserts[i], s.Keys, func(rows operator.Batch) error {
			return o.apply(s, s.encode(rows, nil), rows.Pick(s.Stored), 1)
		})
		if err != nil {
			return err
		}
		n.names.Reset()
		o.inserts[i], n.changes, n.rows = nil, n.changes[:0], n.rows[:0]
	}
	if o.deferred && o.env.Clock.After == operator.EndOfTime {
		return o.drain()
	}
	return nil
}

// incoming counts the rows that the micro-batch has for a side.
func (o *regular) incoming(side int) int {
	n := len(o.nets[side].changes)
	for _, rows := range o.inserts[side] {
		n += rows.Rows
	}
	return n
}

// settle turns net changes into the rows that leave a side and those that enter it. The retraction
// of a row that the side does not hold is dropped, unless the row may have expired.
func (o *regular) settle(s *side, n *net) (going, coming []arrival) {
	for _, slot := range o.order.Numbers(&n.names) {
		c, name := n.changes[slot], n.names.Key(slot)
		a := arrival{key: name[:c.keyBytes], name: name, row: name[c.keyBytes:], unmatchable: c.unmatchable}
		held := s.get(name)
		gone, come := max(-c.delta, 0), max(c.delta, 0)
		if s.TTL == 0 {
			gone = min(gone, held.count)
		}
		old := a
		if s.Keyed {
			a.row = n.rows[c.from:c.to]
			if old = a; held.count > 0 {
				old.row, gone = bytes.Clone(held.row), 1
			}
			if gone == come && bytes.Equal(old.row, a.row) {
				gone, come = 0, 0
			}
		}
		if gone == 0 && come == 0 && held.count > 0 && s.TTL > 0 {
			s.put(o.env.State.Shard(a.key), name, held)
		}
		for range gone {
			going = append(going, old)
		}
		for range come {
			coming = append(coming, a)
		}
	}
	return going, coming
}

func (o *regular) applyEncoded(s *side, arrivals []arrival, sign int64) error {
	for chunk := range slices.Chunk(arrivals, operator.ChunkRows) {
		columns, err := s.columnsOf(chunk)
		if err != nil {
			return err
		}
		if err := o.apply(s, chunk, columns, sign); err != nil {
			return err
		}
	}
	return nil
}

// apply adds rows to a side or takes them from it, and emits what that changes.
func (o *regular) apply(s *side, arrivals []arrival, columns []arrow.Array, sign int64) error {
	if o.isSet(s) {
		var changed []int32
		for i := range arrivals {
			if before := o.store(s, &arrivals[i], sign); before.count == max(-sign, 0) {
				changed = append(changed, int32(i))
			}
		}
		return o.probe(s, column.Gather(arrivals, changed), column.TakeAll(columns, changed), sign, o.sameKey)
	}
	if err := o.probe(s, arrivals, columns, sign, o.sameKey); err != nil {
		return err
	}
	o.out.columns[s.index] = columns
	for i := range arrivals {
		a := &arrivals[i]
		if o.single && s.index == left && a.matches > 1 {
			return errSeveralRows
		}
		if before := o.store(s, a, sign); sign < 0 && before.count > 0 {
			a.matches = before.matches // as it was emitted, though its matches may have expired since
		}
		if !o.deferred {
			o.out.addAlone(s.index, int32(i), sign, a.matches > 0)
		}
	}
	return o.out.finish()
}

func (o *regular) sameKey(a *arrival) (from, to []byte) {
	if a.unmatchable {
		return a.key, a.key
	}
	o.end = state.PrefixEnd(o.end[:0], a.key)
	return a.key, o.end
}

// store counts a row in or out, and returns its record as it was.
func (o *regular) store(s *side, a *arrival, sign int64) record {
	before := s.get(a.name)
	after := record{count: max(before.count+sign, 0), row: a.row}
	if o.counts(s) {
		after.matches = a.matches
	}
	s.put(o.env.State.Shard(a.key), a.name, after)
	return before
}

// drain empties the state, as far as there is room, now that no more matches can come.
func (o *regular) drain() error {
	taken := 0
	for i := range o.sides {
		s := &o.sides[i]
		err := o.release(s, func(yield func(state.Entry) bool) {
			for e := range s.table.Range(nil, nil) {
				if o.env.Clock.Full(taken) {
					o.env.Clock.Pause(operator.NoWatermark)
					return
				}
				if taken++; !yield(e) {
					return
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
