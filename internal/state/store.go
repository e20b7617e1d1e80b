// Package state holds what operators remember between batches.
//
// Each worker has a Store of ordered tables, in memory and, past its budget, in a local Pebble
// that is only a cache. The truth is a log of pieces: blobs that commit with the batch's output.
// A worker's piece holds what the batch changed and, while the log is being compacted, a little
// more than that of the entries that did not change, taken in key order from where the last batch
// stopped. When that sweep has passed every key, the pieces from before its start are garbage.
// So no commit is much larger than its changes, and compaction reads no blob. Levels of sorted
// blobs were turned down because merging them costs transactions as large as the state.
//
// The Manifest, which the checkpoint holds, lists the pieces.
package state

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
)

// Shard is one of a job's key groups.
type Shard uint16

// ShardOf returns the shard of the encoded keys of an exchange.
func ShardOf(keys []byte, shards int) Shard { return Shard(xxh3.Hash(keys) % uint64(shards)) }

// Shards is the shards from From up to, and without, To.
type Shards struct{ From, To int }

func (r Shards) has(s Shard) bool { return r.From <= int(s) && int(s) < r.To }

func (r Shards) overlap(o Shards) int { return max(min(r.To, o.To)-max(r.From, o.From), 0) }

// Options describe one worker's store.
type Options struct {
	// Shards is how many the job has, and Owned those of this worker.
	Shards int
	Owned  Shards
	// Memory is about how many bytes the store may hold between batches.
	Memory int64
	// Folder is where it spills; by default the system's folder for temporary files.
	Folder string
	// Spare bounds the bytes that compaction adds to one piece, beyond keeping pace with what
	// the batch wrote. Zero means no bound.
	Spare int64
	// Load returns a committed blob. It is nil for a job with no checkpoint, which makes no pieces.
	Load func(ctx context.Context, name string) ([]byte, error)
}

// Attempt is one try at a batch.
type Attempt struct {
	// Parent is the attempt whose state this one starts from, and Manifest is what that one left.
	ID, Parent string
	Manifest   Manifest
	// Spaces holds the id under which each space is stored. What is stored under others is dropped.
	Spaces []string
	// Batch rises from parent to child. Batches up to Durable are never taken back.
	Batch, Durable uint64
	Now            time.Time
}

// Store is the state of one worker. Its calls, and those of its tables, must not overlap.
type Store struct {
	options Options
	// tables are in the order of opening, and sorted in the order of a sweep.
	tables, sorted []*Table
	disk           *disk
	err            error
	cleanUp        sync.Once

	// at is the attempt whose changes the tables hold, if loaded is set.
	at     string
	loaded bool
	// history leads from the oldest attempt that can be taken back to at.
	history []undo
	spare   []byte
	// recent holds the bodies of the small pieces at the end of the log.
	recent map[string][]byte
	// local is the sweep of a store with no pieces, which only expires entries.
	local sweep

	attempt Attempt
	now     int64
	// changed is the weight of what the open attempt wrote and deleted, and written of the first alone.
	changed, written int64
	scratch          []byte
	body             section
}

// undo takes one attempt back. Its log holds each key with the record it had, then their lengths
// and the table, so that it can be read from the end.
type undo struct {
	parent string
	batch  uint64
	log    []byte
}

const undoTrailer = 12

// Open returns an empty store.
func Open(options Options) *Store { return &Store{options: options, recent: map[string][]byte{}} }

// Space returns the state of the numbered operator. Attempt.Spaces gives it its stored id.
func (s *Store) Space(index int) Space { return Space{s, index} }

func compareName(t *Table, name string) int { return strings.Compare(t.name, name) }

// Err returns the failure that the open attempt has met, if any. Reads since then may be wrong.
func (s *Store) Err() error { return s.err }

func (s *Store) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// Begin opens an attempt. It takes back the attempts since its parent or, failing that, restores
// the parent's state from the pieces.
func (s *Store) Begin(ctx context.Context, a Attempt) error {
	for s.at != a.Parent && len(s.history) > 0 {
		s.rollBack()
	}
	renamed := !slices.Equal(a.Spaces, s.attempt.Spaces)
	s.attempt, s.now = a, a.Now.UnixMilli()
	if !s.loaded || renamed || s.at != a.Parent || s.err != nil {
		if a.Parent != "" && s.options.Load == nil {
			return errors.New("a query with no checkpoint cannot go back to its state of an earlier batch; run it again")
		}
		if err := s.restore(ctx); err != nil {
			return fmt.Errorf("restore state: %w", err)
		}
	}
	for len(s.history) > 0 && s.history[0].batch <= a.Durable {
		s.spare = s.history[0].log
		s.history = slices.Delete(s.history, 0, 1)
	}
	if err := s.fit(ctx); err != nil {
		s.fail(err)
		return err
	}
	s.history = append(s.history, undo{a.Parent, a.Batch, s.spare[:0]})
	s.at, s.changed, s.written, s.spare = a.ID, 0, 0, nil
	return nil
}

// remember logs what the tree held for a key before the open attempt first wrote it.
func (s *Store) remember(t *Table, key, record []byte, present bool) {
	u := &s.history[len(s.history)-1]
	size := uint32(len(record)) << 1
	if present {
		size |= 1
	}
	log := append(append(roomFor(u.log, key, record), key...), record...)
	log = binary.LittleEndian.AppendUint64(log, uint64(len(key))|uint64(size)<<32)
	u.log = binary.LittleEndian.AppendUint32(log, t.index)
}

func (s *Store) rollBack() {
	s.clearMarks()
	last := len(s.history) - 1
	u := s.history[last]
	for log := u.log; len(log) > 0; {
		end := len(log) - undoTrailer
		keyLen, size := int(binary.LittleEndian.Uint32(log[end:])), int(binary.LittleEndian.Uint32(log[end+4:]))
		start := end - size>>1 - keyLen
		s.tables[binary.LittleEndian.Uint32(log[end+8:])].set(log[start:start+keyLen], log[start+keyLen:end], size&1 != 0)
		log = log[:start]
	}
	s.at, s.history = u.parent, slices.Delete(s.history, last, last+1)
}

func (s *Store) clearMarks() {
	for _, t := range s.tables {
		t.tree.clearMarks()
		t.deleted.reset()
	}
}

// Size returns the bytes that the store holds in memory and on the local disk.
func (s *Store) Size() (memory, disk int64) {
	for _, t := range s.tables {
		memory += int64(t.tree.size)
	}
	if s.disk != nil {
		disk = s.disk.size()
	}
	return memory, disk
}

// fit spills the largest tables until the rest are within the budget. That cannot be taken back,
// so it happens only between attempts.
func (s *Store) fit(ctx context.Context) error {
	for {
		budget, used := s.options.Memory, int64(0)
		if s.disk != nil {
			budget -= budget / cacheShare
		}
		var largest *Table
		for _, t := range s.tables {
			used += int64(t.tree.size)
			if largest == nil || t.tree.size > largest.tree.size {
				largest = t
			}
		}
		if used <= budget {
			return nil
		}
		s.history = nil
		if err := s.spill(ctx, largest); err != nil {
			return fmt.Errorf("spill state to disk (TMPDIR says where, and 'pawl.memory' when): %w", err)
		}
	}
}

func (s *Store) spill(ctx context.Context, t *Table) (err error) {
	if s.disk == nil {
		if s.disk, err = openDisk(s.options.Folder, s.options.Memory/cacheShare, leastMemTable, s.fail); err != nil {
			return err
		}
	}
	if err := s.disk.ingest(ctx, t.index, &t.tree); err != nil {
		return err
	}
	t.tree.reset()
	t.spilled, t.live = true, 0
	return nil
}

// Close removes what the store spilled.
func (s *Store) Close() error {
	d := s.disk
	if s.disk = nil; d == nil {
		return nil
	}
	return d.close()
}
