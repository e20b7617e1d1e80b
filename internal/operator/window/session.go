package window

import (
	"context"
	"slices"
	"sort"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
)

// SessionRows takes what Assign emits, and emits each row with the bounds of its whole session
// when that closes.
type SessionRows struct {
	Input []connector.Field
	// Keys are the columns of PARTITION BY, and of the exchange before it.
	Keys  []int
	Due   Due
	Parts []string
}

// Layout describes the state: the open sessions and their rows.
func (r *SessionRows) Layout() operator.Layout {
	return operator.Layout{Kind: "SESSION", Parts: r.Parts}
}

// TimeColumn makes it an operator.Absorbing.
func (r *SessionRows) TimeColumn(int) int { return r.Due.Column }

// Open makes one worker's operator.
func (r *SessionRows) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	a := &Aggregate{Input: r.Input, Keys: r.Keys, Start: r.Due.Column - 1, Due: r.Due}
	own := make([]int, a.Start)
	for i := range own {
		own[i] = i
	}
	return &sessions{
		groups: a.newGroups(env, own), timers: env.State.Timers("timers"),
		rows: env.State.Table("rows", 0), arrivals: operator.NewArrivals(env.State),
	}, nil
}

// sessions merges the windows that touch. An entry's key is the keys and the session's start, and
// its value the end and the accumulators. A timer has the key of an entry.
type sessions struct {
	*groups
	timers *state.Timers
	// open holds, for each key in the index, its sessions in order.
	open [][]session
	// into leads from each slot to the one that it was merged into, or to itself.
	into []int32

	// rows, if they are kept, lie under the keys, their time and their arrival.
	rows     *state.Table
	arrivals *operator.Arrivals
	encoded  column.Strings
}

type session struct {
	start, end int64
	// slot is -1 while the session is only in the table.
	slot int32
}

func (s *sessions) entry(keys []byte, start int64) []byte {
	s.key = state.AppendTime(append(s.key[:0], keys...), start)
	return s.key
}

func (s *sessions) Process(_ context.Context, _ int, rows operator.Batch) error {
	if s.read(rows); s.rows != nil {
		s.encoded = column.EncodeRows(s.encoded, rows.Columns[:s.Start], rows.Rows)
	}
	var late []int32
	for row := range rows.Rows {
		key := s.load(s.keys.At(row))
		slot, err := s.extend(key, session{s.starts[row], s.ends[row], -1})
		if err != nil {
			return err
		}
		if s.slots = append(s.slots, slot); slot < 0 {
			late = append(late, int32(row))
		} else if shard := s.shards[key]; s.rows != nil {
			s.key = state.AppendTime(s.entry(s.keys.At(row), s.starts[row]), s.arrivals.Next(shard))
			s.rows.Put(shard, s.key, s.encoded.At(row))
		}
	}
	for row, slot := range s.slots {
		for slot >= 0 && s.into[slot] != slot {
			s.into[slot], slot = s.into[s.into[slot]], s.into[slot]
		}
		s.slots[row] = slot
	}
	if s.accumulators.Add(s.slots, rows); late == nil {
		return nil
	}
	return s.env.Late(rows, s.Input, late)
}

// load returns the number of a key.
func (s *sessions) load(keys []byte) int32 {
	key := s.index.AddBytes(keys)
	if int(key) < len(s.shards) {
		return key
	}
	s.shards, s.open = append(s.shards, s.env.State.Shard(keys)), slices.Grow(s.open, 1)[:key+1]
	s.open[key] = s.open[key][:0]
	for e := range s.table.Prefix(keys) {
		s.open[key] = append(s.open[key], session{state.TimeOf(e.Key[len(keys):]), state.TimeOf(e.Value), -1})
	}
	return key
}

// extend merges a row's window with the sessions that it touches. It returns their slot, or -1 for a late row.
func (s *sessions) extend(key int32, merged session) (int32, error) {
	open := s.open[key]
	from := sort.Search(len(open), func(i int) bool { return open[i].end >= merged.start })
	to := from
	for end := merged.end; to < len(open) && open[to].start <= end; to++ {
		if err := s.absorb(&merged, s.index.Key(key), open[to]); err != nil {
			return -1, err
		}
	}
	if from == to {
		if s.gate.late(s.gate.due(merged.end)) {
			return -1, nil
		}
		merged.slot = s.newSlot()
	}
	s.open[key] = slices.Replace(open, from, to, merged)
	return merged.slot, nil
}

func (s *sessions) newSlot() int32 {
	slot := int32(len(s.into))
	s.into = append(s.into, slot)
	s.accumulators.Resize(len(s.into))
	return slot
}

func (s *sessions) absorb(merged *session, keys []byte, other session) error {
	merged.start, merged.end = min(merged.start, other.start), max(merged.end, other.end)
	switch {
	case other.slot >= 0 && merged.slot < 0:
		merged.slot = other.slot
		return nil
	case other.slot >= 0:
		s.into[other.slot], s.saved = merged.slot, s.accumulators.Save(s.saved[:0], other.slot)
		return s.accumulators.Merge(merged.slot, s.saved)
	case merged.slot < 0:
		merged.slot = s.newSlot()
	}
	entry := s.entry(keys, other.start)
	value, ok := s.table.Get(entry)
	if !ok {
		return column.ErrDamagedRow
	}
	err := s.accumulators.Merge(merged.slot, value[state.TimeBytes:])
	s.table.Delete(entry)
	s.timers.Cancel(s.gate.due(other.end), entry)
	return err
}

func (s *sessions) Flush(context.Context) error {
	for key, shard := range s.shards {
		for _, each := range s.open[key] {
			if each.slot >= 0 {
				s.saved = s.accumulators.Save(state.AppendTime(s.saved[:0], each.end), each.slot)
				s.table.Put(shard, s.entry(s.index.Key(int32(key)), each.start), s.saved)
				s.timers.Set(shard, s.gate.due(each.end), s.key)
			}
		}
	}
	if s.open, s.into = s.open[:0], s.into[:0]; s.rows != nil {
		s.arrivals.Save()
	}
	s.reset()
	defer s.reset()
	// A row at the very end of a session still joins it, so it closes a millisecond later than other windows.
	until, done := s.gate.until(), 0
	if until != operator.EndOfTime && until != operator.NoWatermark {
		until--
		s.env.Clock.Hold(until)
	}
	for timer := range s.timers.Fire(until) {
		if closed, err := s.fire(timer, &done); err != nil {
			return err
		} else if !closed {
			s.timers.Set(timer.Shard, timer.At, timer.Key)
			break
		}
		s.table.Delete(timer.Key)
	}
	if next, ok := s.timers.Next(); ok {
		s.gate.await(next + 1)
	}
	return s.emit()
}

func (s *sessions) fire(timer state.Timer, done *int) (closed bool, err error) {
	value, ok := s.table.Get(timer.Key)
	if !ok {
		return false, column.ErrDamagedRow
	}
	keys := timer.Key[:len(timer.Key)-state.TimeBytes]
	start, end := state.TimeOf(timer.Key[len(keys):]), state.TimeOf(value)
	if s.rows != nil {
		for e := range s.rows.Range(timer.Key, s.entry(keys, end)) {
			if !s.gate.Enter(timer.At, *done) {
				return false, nil
			}
			if err := s.add(e.Value, start, end, timer.At); err != nil {
				return false, err
			}
			s.rows.Delete(e.Key)
			*done++
		}
		return true, nil
	}
	if !s.gate.Enter(timer.At, *done) {
		return false, nil
	}
	*done++
	s.accumulators.Resize(0)
	s.accumulators.Resize(1)
	if err := s.accumulators.Merge(0, value[state.TimeBytes:]); err != nil {
		return false, err
	}
	return true, s.result(0, keys, start, end, timer.At)
}
