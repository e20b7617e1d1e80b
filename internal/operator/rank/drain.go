package rank

import (
	"bytes"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/state"
)

// drain emits the rows that are due, from the state and from this batch, and stores the rest of this batch.
func (o *top) drain() error {
	o.sortPassing()
	defer clear(o.passing)
	due := len(o.passing)
	for due > 0 && !o.gate.IsDue(state.TimeOf(o.passing[due-1].Key)) {
		due--
	}
	o.putAll(o.passing[due:])
	d := drainer{top: o, fresh: o.passing[:due]}
	o.passing = o.passing[:0]
	for _, e := range o.gate.Passed(o.rows) {
		if !d.freshBefore(e.Key) || !d.next(e) {
			o.putAll(d.fresh)
			return d.err
		}
		o.rows.Delete(e.Key)
		d.stored++
	}
	d.freshBefore(nil)
	o.putAll(d.fresh)
	return d.err
}

func (o *top) sortPassing() {
	o.keys.Offsets, o.keys.Data = append(o.keys.Offsets[:0], 0), o.keys.Data[:0]
	for _, e := range o.passing {
		o.keys.Data = append(o.keys.Data, e.Key...)
		o.keys.Offsets = append(o.keys.Offsets, int32(len(o.keys.Data)))
	}
	sorted := make([]state.Entry, len(o.passing))
	for i, each := range o.order.Sort(o.keys) {
		sorted[i] = o.passing[each.Row]
	}
	o.passing = sorted
}

func (o *top) putAll(entries []state.Entry) {
	for _, e := range entries {
		o.rows.Put(e.Shard, e.Key, e.Value)
	}
}

// drainer ranks rows as they come in the order of their keys.
type drainer struct {
	*top
	// fresh holds the due rows of this batch that have not left. They need no room, since the
	// size of the batch bounds them: stored counts the others.
	fresh          []state.Entry
	stored         int
	current, peers []byte
	rank           int64
	err            error
}

// freshBefore emits the fresh rows before a key, or with nil all, and reports whether it may go on.
func (d *drainer) freshBefore(key []byte) bool {
	for ; len(d.fresh) > 0 && (key == nil || bytes.Compare(d.fresh[0].Key, key) < 0); d.fresh = d.fresh[1:] {
		if !d.next(d.fresh[0]) {
			return false
		}
	}
	return true
}

// next takes a row, unless there is no room for it or emitting has failed.
func (d *drainer) next(e state.Entry) bool {
	group, _, row := parse(e)
	if !bytes.Equal(group, d.current) {
		d.current, d.rank = group, d.resume(group)
	}
	if tie := e.Key[:len(e.Key)-state.TimeBytes]; !d.WholePeers || !bytes.Equal(tie, d.peers) {
		if d.peers = tie; !d.gate.Enter(state.TimeOf(e.Key), d.stored) {
			d.paused.Put(e.Shard, group, state.AppendTime(nil, d.rank))
			return false
		}
		if d.err = d.out.emitIfFull(); d.err != nil {
			return false
		}
	}
	if d.rank++; d.From <= d.rank && d.rank <= d.To {
		d.out.add(connector.Insert, row, d.rank)
	}
	return true
}

// resume returns how many rows of a group earlier batches drained.
func (o *top) resume(group []byte) (rank int64) {
	if saved, ok := o.paused.Get(group); ok {
		rank = state.TimeOf(saved)
		o.paused.Delete(group)
	}
	if o.Retracts {
		for e := range o.matches.Prefix(group) {
			o.matches.Delete(e.Key)
		}
	}
	return rank
}
