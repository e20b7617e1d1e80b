package rank

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/operator/window"
	"github.com/pawl-sql/pawl/internal/state"
)

// Unlimited is the last rank of a Top that takes all rows.
const Unlimited = math.MaxInt64

// Top emits the rows of each partition whose ranks are from From to To.
type Top struct {
	Ranking
	From, To int64
	// Retracts is set if the input takes rows back. Those are known by the columns of Match.
	Retracts bool
	Match    []int
	// Due, if set, holds the rows back and emits them once, in order, with each time ranked on
	// its own. Otherwise each batch emits what it changed.
	Due *window.Due
	// WholePeers keeps rows that tie in one emitted batch.
	WholePeers bool
	// Replays takes back the whole of each partition that changed and gives it anew, in order and in one batch.
	Replays bool
}

// TimeColumn makes it an operator.Absorbing.
func (t *Top) TimeColumn(int) int {
	if t.Due == nil || t.Due.At >= window.InputEnd {
		return operator.NoTime
	}
	return t.Due.Column
}

// Open makes one worker's operator.
func (t *Top) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	o := &top{
		Top: t, env: env, out: t.newOutput(env), arrivals: operator.NewArrivals(env.State),
		rows: env.State.Table("rows", t.TTL), matches: env.State.Table("matches", t.TTL), paused: env.State.Table("paused", 0),
	}
	if t.Due != nil {
		o.gate = t.Due.Open(env, t.Input)
	}
	return o, nil
}

// top keeps a row under its group and its place. The group is the time when it is due, if it
// waits, and the partition. The place is the sort key and the arrival. The value is the group's
// length and the row. Over inserts alone it keeps only the best rows.
type top struct {
	*Top
	env  operator.Env
	gate *window.Gate
	out  *output
	// matches holds the place of a row under its group, its Match and its arrival. paused holds
	// the last rank emitted of a group that a batch had no room to finish.
	rows, matches, paused *state.Table
	arrivals              *operator.Arrivals

	// The groups that this batch has touched.
	index  operator.KeySet
	groups []group
	memory arena
	// passing holds the rows of this batch that are to be sorted with no limit. Those that leave in it never touch the state.
	passing []state.Entry
	order   operator.KeyOrder

	keys, encoded, matched column.Strings
	sort                   sortKeys
	dues                   []int64
	group, key, value      []byte
}

type group struct {
	shard state.Shard
	// old holds the best rows before this batch, and best those and the rows that may beat them.
	old, best []entry
	// bar, if set, is the sort key that a row must beat.
	bar []byte
}

type entry struct {
	place, row []byte
	fresh      bool
}

func byPlace(a, b entry) int { return bytes.Compare(a.place, b.place) }

func (o *top) Process(_ context.Context, _ int, rows operator.Batch) (err error) {
	if o.gate != nil {
		if rows, o.dues, err = o.gate.Admit(rows); err != nil {
			return err
		}
	}
	o.keys = column.EncodeRows(o.keys, rows.Pick(o.Partition), rows.Rows)
	o.sort.load(o.Order, rows)
	if o.Retracts || o.gate != nil && o.To == Unlimited {
		o.keepAll(rows)
	} else {
		o.keepBest(rows)
	}
	return nil
}

func (o *top) groupOf(row int) []byte {
	if o.gate == nil {
		return o.keys.At(row)
	}
	o.group = append(state.AppendTime(o.group[:0], o.dues[row]), o.keys.At(row)...)
	return o.group
}

func (o *top) appendPlace(dst []byte, row int, arrival int64) []byte {
	if o.NewestFirst {
		arrival = -arrival
	}
	return state.AppendTime(append(dst, o.sort.At(row)...), arrival)
}

func (o *top) valueOf(group, row []byte) []byte {
	o.value = append(binary.AppendUvarint(o.value[:0], uint64(len(group))), row...)
	return o.value
}

func parse(e state.Entry) (group, place, row []byte) {
	n, width := binary.Uvarint(e.Value)
	return e.Key[:n], e.Key[n:], e.Value[width:]
}

// leaders appends a group's best stored rows to dst.
func (o *top) leaders(dst []entry, group []byte) []entry {
	for e := range o.rows.Prefix(group) {
		_, place, row := parse(e)
		if dst = append(dst, entry{place: place, row: o.memory.keep(row)}); int64(len(dst)) >= o.To {
			break
		}
	}
	return dst
}

// touch returns the number of a row's group, and notes that one's best rows the first time.
func (o *top) touch(row int) int32 {
	key := o.groupOf(row)
	n := o.index.AddBytes(key)
	if int(n) == len(o.groups) {
		o.groups = slices.Grow(o.groups, 1)[:n+1]
		g := &o.groups[n]
		*g = group{shard: o.env.State.Shard(o.keys.At(row)), old: o.leaders(g.old[:0], key), best: g.best[:0]}
		if !o.Retracts {
			g.best = append(g.best, g.old...)
			o.raiseBar(g)
		}
	}
	return n
}

func (o *top) raiseBar(g *group) {
	if int64(len(g.best)) >= o.To {
		g.best = g.best[:o.To]
		last := g.best[o.To-1].place
		g.bar = last[:len(last)-state.TimeBytes]
	}
}

func (o *top) clears(g *group, row int) bool {
	if g.bar == nil {
		return true
	}
	order := bytes.Compare(o.sort.At(row), g.bar)
	return order < 0 || order == 0 && o.NewestFirst
}

func (o *top) keepBest(rows operator.Batch) {
	var picked, groups []int32
	for row := range rows.Rows {
		if n := o.touch(row); o.clears(&o.groups[n], row) {
			picked, groups = append(picked, int32(row)), append(groups, n)
		}
	}
	o.encoded = column.EncodeRows(o.encoded, column.TakeAll(rows.Columns, picked), len(picked))
	for i, row := range picked {
		g := &o.groups[groups[i]]
		if !o.clears(g, int(row)) {
			continue
		}
		o.key = o.appendPlace(o.key[:0], int(row), o.arrivals.Next(g.shard))
		if g.best = append(g.best, entry{o.memory.keep(o.key), o.memory.keep(o.encoded.At(i)), true}); int64(len(g.best)/2) >= o.To {
			slices.SortFunc(g.best, byPlace)
			o.raiseBar(g)
		}
	}
}

func (o *top) keepAll(rows operator.Batch) {
	if o.encoded = column.EncodeRows(o.encoded, rows.Columns, rows.Rows); o.Retracts {
		o.matched = column.EncodeRows(o.matched, rows.Pick(o.Match), rows.Rows)
	}
	for row := range rows.Rows {
		if o.gate == nil {
			o.touch(row)
		}
		group := o.groupOf(row)
		if rows.Change(row).Retracts() {
			o.retract(group, o.matched.At(row))
			continue
		}
		shard := o.env.State.Shard(o.keys.At(row))
		arrival := o.arrivals.Next(shard)
		o.key = o.appendPlace(append(o.key[:0], group...), row, arrival)
		value := o.valueOf(group, o.encoded.At(row))
		if !o.Retracts {
			o.passing = append(o.passing, state.Entry{Shard: shard, Key: o.memory.keep(o.key), Value: o.memory.keep(value)})
			continue
		}
		o.rows.Put(shard, o.key, value)
		o.value = state.AppendTime(append(append(o.value[:0], group...), o.matched.At(row)...), arrival)
		o.matches.Put(shard, o.value, o.key[len(group):])
	}
}

// retract removes the oldest equal row. There is none if its time to live has passed.
func (o *top) retract(group, match []byte) {
	o.value = append(append(o.value[:0], group...), match...)
	for e := range o.matches.Prefix(o.value) {
		o.key = append(append(o.key[:0], group...), e.Value...)
		o.rows.Delete(o.key)
		o.matches.Delete(e.Key)
		return
	}
}

func (o *top) Flush(context.Context) error {
	o.arrivals.Save()
	for n := range o.groups {
		g, key := &o.groups[n], o.index.Key(int32(n))
		if o.Retracts {
			g.best = o.leaders(g.best[:0], key)
		} else {
			o.settle(g, key)
		}
		if o.gate == nil {
			if err := o.emitChanges(g.old, g.best); err != nil {
				return err
			}
		}
		clear(g.old[:cap(g.old)])
		clear(g.best[:cap(g.best)])
		g.bar = nil
	}
	o.index.Reset()
	if o.groups = o.groups[:0]; o.gate != nil {
		if err := o.drain(); err != nil {
			return err
		}
	}
	return o.out.emit()
}

// settle stores the new rows that are among the best, and deletes those that they displace.
func (o *top) settle(g *group, group []byte) {
	slices.SortFunc(g.best, byPlace)
	o.raiseBar(g)
	stay := 0
	for _, e := range g.best {
		if !e.fresh {
			stay++
			continue
		}
		o.key = append(append(o.key[:0], group...), e.place...)
		o.rows.Put(g.shard, o.key, o.valueOf(group, e.row))
	}
	for _, e := range g.old[stay:] {
		o.key = append(append(o.key[:0], group...), e.place...)
		o.rows.Delete(o.key)
	}
}

// emitChanges takes rows back before it adds any, so that the changes are in order by any key.
func (o *top) emitChanges(old, now []entry) error {
	if o.Replays {
		for _, e := range old {
			o.out.add(connector.Delete, e.row, 0)
		}
		for _, e := range now {
			o.out.add(connector.Insert, e.row, 0)
		}
		return o.out.emitIfFull()
	}
	old, now = old[min(o.From-1, int64(len(old))):], now[min(o.From-1, int64(len(now))):]
	if err := o.emitMissing(old, now, connector.UpdateBefore, connector.Delete); err != nil {
		return err
	}
	return o.emitMissing(now, old, connector.UpdateAfter, connector.Insert)
}

// emitMissing emits the rows that others lacks: as an update if one of those has the rank.
func (o *top) emitMissing(rows, others []entry, update, otherwise connector.Change) error {
	byRank, at := o.Numbered || o.From == o.To, 0
	for i, e := range rows {
		change := otherwise
		if byRank && i < len(others) {
			if change = update; bytes.Equal(e.row, others[i].row) {
				continue
			}
		} else if !byRank {
			for at < len(others) && byPlace(others[at], e) < 0 {
				at++
			}
			if at < len(others) && byPlace(others[at], e) == 0 {
				continue
			}
		}
		o.out.add(change, e.row, o.From+int64(i))
		if err := o.out.emitIfFull(); err != nil {
			return err
		}
	}
	return nil
}
