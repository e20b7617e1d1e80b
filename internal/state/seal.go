package state

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

const (
	// A sweep starts when the log weighs this many times the live entries.
	garbageFactor = 2
	leastSweep    = 4 << 10
	// Small pieces at the end of the log are joined, at least mergeCount at a time, up to mergeWeight.
	mergeCount  = 8
	mergeWeight = 8 << 20
)

// Seal ends the open attempt, and returns what must commit with it.
func (s *Store) Seal(ctx context.Context) (Change, error) {
	defer s.clearMarks()
	if s.options.Load == nil {
		if s.expires() && s.changed > 0 {
			s.local, _ = s.sweep(s.local, s.sweepBudget())
			s.body.reset()
		}
		return Change{}, s.err
	}
	var e edit
	pieces := s.attempt.Manifest.piecesOf(s.options.Owned)
	s.body.reset()
	start := s.compact(pieces, &e)
	for _, t := range s.sorted {
		// Once this piece holds everything, there is nothing left for it to delete from.
		if e.floor(s.options.Owned.From) != s.attempt.Batch {
			s.body.of(t, func() {
				s.body.data, s.body.weight = append(s.body.data, t.deleted.data...), s.body.weight+t.deleted.weight
			})
		}
		s.body.of(t, func() { s.addDirty(&t.tree) })
	}
	var change Change
	if len(s.body.data) > 0 && s.err == nil {
		p := piece{batch: s.attempt.Batch, shards: s.options.Owned, tag: uint32(xxh3.HashString(s.attempt.ID)), weight: s.body.weight}
		e.merged.pieces = s.toMerge(pieces, start, p.weight)
		body := s.merge(ctx, e.merged.pieces, &p)
		change.Name = p.name()
		change.Data = packPiece(change.Name, body)
		p.size = int64(len(change.Data))
		e.pieces = []piece{p}
		s.keepRecent(append(pieces[:len(pieces)-len(e.merged.pieces)], p), body)
	}
	change.Edit = e.merged.append(e.append(nil))
	return change, s.err
}

// addDirty adds the entries that the attempt wrote. Their order is free, but sorted ones share
// prefixes and restore faster, so the leaves are sorted by how their keys begin.
func (s *Store) addDirty(t *tree) {
	type sortable struct {
		start [3]uint64
		leaf  *node
	}
	leaves := make([]sortable, 0, len(t.touched))
	for _, leaf := range t.touched {
		if leaf.dirty != 0 {
			var b [24]byte
			copy(b[:], leaf.key(bits.TrailingZeros64(leaf.dirty)))
			word := binary.BigEndian.Uint64
			leaves = append(leaves, sortable{[3]uint64{word(b[:]), word(b[8:]), word(b[16:])}, leaf})
		}
	}
	slices.SortFunc(leaves, func(a, b sortable) int { return slices.Compare(a.start[:], b.start[:]) })
	for _, each := range leaves {
		for dirty := each.leaf.dirty; dirty != 0; dirty &= dirty - 1 {
			s.body.add(each.leaf.entry(bits.TrailingZeros64(dirty)))
		}
	}
}

func (s *Store) expires() bool {
	return slices.ContainsFunc(s.tables, func(t *Table) bool { return t.ttl > 0 })
}

// sweepBudget is more than the batch changed, or the sweep would trail rising keys for ever.
func (s *Store) sweepBudget() int64 {
	budget := max(s.changed+s.changed/2, leastSweep)
	if s.options.Spare > 0 {
		return min(budget, max(s.options.Spare, s.written+s.written/2))
	}
	return budget
}

// compact takes a step of the sweep, if one is due, and returns the batch where that began.
func (s *Store) compact(pieces []piece, e *edit) (start uint64) {
	owned := s.options.Owned
	stored, live := s.changed, int64(0)
	for _, p := range pieces {
		stored += p.weight * int64(p.shards.overlap(owned)) / int64(p.shards.To-p.shards.From)
	}
	for _, t := range s.tables {
		live += t.live
	}
	budget := s.sweepBudget()
	// Nobody knows how much of a spilled or expiring table is alive, so there the sweep never rests.
	due := stored > garbageFactor*live
	if s.disk != nil || s.expires() {
		due = s.changed > 0
	}
	at, running := s.attempt.Manifest.sweepOf(owned)
	if !running && !due {
		return 0
	}
	if !running || s.disk == nil && live <= budget {
		at = sweep{shards: owned, start: s.attempt.Batch}
	} else if s.changed == 0 {
		e.sweeps = []sweep{at}
		return at.start
	}
	if next, done := s.sweep(at, budget); done {
		e.floors = append(make([]uint64, owned.From), slices.Repeat([]uint64{at.start}, owned.To-owned.From)...)
	} else {
		e.sweeps = []sweep{next}
	}
	return at.start
}

// sweep copies unchanged entries into the body, and deletes the expired ones it meets.
func (s *Store) sweep(at sweep, budget int64) (next sweep, done bool) {
	first, _ := slices.BinarySearchFunc(s.sorted, at.table, compareName)
	for _, t := range s.sorted[first:] {
		if t.name != at.table {
			at.table, at.key = t.name, nil
		}
		stopped := false
		s.body.of(t, func() {
			t.walk(at.key, nil, false, func(key, record []byte, dirty bool) bool {
				if dirty || len(record) == 0 {
					return true
				}
				if stopped = budget <= 0; stopped {
					at.key = bytes.Clone(key)
					return false
				}
				switch value, alive := t.open(record); {
				case !alive:
					budget -= int64(len(key)/2 + 1) // cheap, so that expiry outruns growth
					t.Delete(key)
				case t.ttl > 0 && len(value)+shardBytes == len(record):
					budget -= weigh(key, record)
					t.Put(shardOf(record), key, value) // written before the table had a TTL
				default:
					budget -= weigh(key, record)
					s.body.add(key, record)
				}
				return true
			})
		})
		if stopped {
			return at, false
		}
	}
	return sweep{}, true
}

// toMerge picks the pieces at the end of the log that the new one takes in. The oldest of them at
// least doubles, so an entry is copied only a few times. None is from before a sweep's start.
func (s *Store) toMerge(pieces []piece, start uint64, weight int64) []piece {
	for shard := s.options.Owned.From; shard < s.options.Owned.To; shard++ {
		start = max(start, s.attempt.Manifest.floor(shard))
	}
	from := len(pieces)
	for i := len(pieces) - 1; i >= 0; i-- {
		p := pieces[i]
		if p.shards != s.options.Owned || p.batch < start || weight+p.weight > s.mergeLimit() {
			break
		}
		if p.weight <= weight && len(pieces)-i+1 >= mergeCount {
			from = i
		}
		weight += p.weight
	}
	return slices.Clone(pieces[from:])
}

func (s *Store) mergeLimit() int64 {
	limit := min(mergeWeight, max(s.options.Memory/8, 1<<20))
	if s.options.Spare > 0 {
		return min(limit, s.options.Spare)
	}
	return limit
}

// merge returns the bodies of the pieces followed by the new one.
func (s *Store) merge(ctx context.Context, pieces []piece, into *piece) []byte {
	if len(pieces) == 0 {
		return s.body.data
	}
	var bodies [][]byte
	for _, p := range pieces {
		body, ok := s.recent[p.name()]
		if !ok {
			var err error
			if body, err = s.load(ctx, p); err != nil {
				s.fail(err)
			}
		}
		bodies, into.weight = append(bodies, body), into.weight+p.weight
	}
	return bytes.Join(append(bodies, s.body.data), nil)
}

// keepRecent keeps the bodies that a later merge may want, and which may not be committed by then.
// body is that of the last piece.
func (s *Store) keepRecent(pieces []piece, body []byte) {
	wanted, weight := map[string]bool{}, int64(0)
	for _, p := range slices.Backward(pieces) {
		if weight += p.weight; weight > s.mergeLimit() {
			break
		}
		wanted[p.name()] = true
	}
	maps.DeleteFunc(s.recent, func(name string, _ []byte) bool { return !wanted[name] })
	if name := pieces[len(pieces)-1].name(); wanted[name] {
		s.recent[name] = bytes.Clone(body)
	}
}
