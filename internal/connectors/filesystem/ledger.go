package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/pawl-sql/pawl/connector"
)

// retryRoll is the pause after the timer has failed to roll a file.
const retryRoll = 5 * time.Second

// store is an output folder.
type store struct {
	disk disk
	location
}

func (s store) ID() string               { return s.id }
func (s store) Limits() connector.Limits { return connector.Limits{BlobBytes: 64 << 20} }

func (s store) Open(_ context.Context, job string) (connector.Ledger, error) {
	if err := s.refuseFile(); err != nil {
		return nil, err
	}
	j := newJournal(s.disk, s.root, job)
	j.unnamed = job == s.id
	return &ledger{journal: j, id: randomID()}, nil
}

// ledger commits a job's batches to a folder. Three rules keep a run that sleeps and wakes harmless:
//
//   - A file is appended to only by the run that opened it. Another run copies its committed prefix.
//   - A file is renamed only after a manifest says so, and is never appended to after that.
//   - A file is swept only if it was listed before the sweeper last proved that it owns the job,
//     and so it cannot be a later owner's.
type ledger struct {
	journal
	id string

	// mu lets the timer roll files between the engine's calls.
	mu sync.Mutex
	// written is the last manifest of ours. It is nil before a claim, and after a failure has
	// left it in doubt. Blob reads it without the lock.
	written atomic.Pointer[manifest]
	// claimed is set while this ledger may have committed rows to make visible.
	claimed bool
	timer   *time.Timer
	// restUntil keeps a roll that fails, as on a full disk, from being tried again at once.
	restUntil time.Time
}

func (l *ledger) Load(context.Context) (connector.Checkpoint, error) {
	m, err := l.latest()
	if err == nil && m.Number == 0 && m.Unnamed {
		err = l.refuseIfMoved()
	}
	if err != nil {
		return connector.Checkpoint{}, err
	}
	return m.checkpoint(), nil
}

func (l *ledger) Blob(_ context.Context, name string) ([]byte, error) {
	m := l.written.Load()
	if m == nil {
		var err error
		if m, err = l.latest(); err != nil {
			return nil, err
		}
	}
	blob, ok := m.Blobs[name]
	if !ok {
		return nil, fmt.Errorf("%s has no blob %s: %w", l.staging, name, fs.ErrNotExist)
	}
	data, err := l.read(l.staged(blob.File))
	if err == nil && checksum(data) != blob.Checksum {
		return nil, &damageError{l.staged(blob.File), errChanged}
	}
	return data, mustExist(l.staged(blob.File), err)
}

func (l *ledger) Claim(ctx context.Context, next func(connector.Checkpoint) (connector.Checkpoint, error)) (connector.Checkpoint, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.claim(ctx, func(m *manifest) error {
		c, err := next(m.checkpoint())
		m.setCheckpoint(c)
		return err
	})
	if err != nil {
		return connector.Checkpoint{}, err
	}
	return l.written.Load().checkpoint(), nil
}

// claim follows the latest manifest, whoever wrote it, with one that edit has changed. Edit sees
// the old author.
func (l *ledger) claim(ctx context.Context, edit func(*manifest) error) error {
	for ctx.Err() == nil {
		found, err := l.latest()
		if err != nil {
			return err
		}
		next := found.successor(found.Author)
		if err := edit(next); err != nil {
			return err
		}
		if err := l.takeOver(found, next); !errors.Is(err, connector.ErrFenced) {
			return err
		}
	}
	return ctx.Err()
}

func (l *ledger) takeOver(found, next *manifest) error {
	written := l.written.Load()
	if written != nil && written.Number == found.Number && found.Author == l.id {
		next.Open = slices.Clone(written.Open)
	} else {
		// Found may not be durable yet, so its renames wait until ours is.
		written, next.Renames = nil, found.Renames
		if err := errors.Join(l.checkUnpublished(found.Renames), l.makeDirs(l.manifests, l.staging)); err != nil {
			return err
		}
	}
	litter, err := l.names(l.staging)
	if err != nil {
		return err
	}
	next.Author, l.claimed = l.id, true
	if err := l.write(next, nil); err != nil {
		return err
	}
	if written == nil {
		if f, err := l.OpenReadWrite(l.begunPath(), vfs.WriteCategoryUnspecified); err == nil { // or the next claim makes it
			_ = f.Close()
		}
		if err := l.rollInherited(); err != nil {
			return err
		}
	}
	l.sweep(slices.DeleteFunc(litter, func(name string) bool { return strings.HasPrefix(name, epochPrefix(next.Epoch)) }))
	return nil
}

// rollInherited publishes copies of the parts that an earlier run left open, and may yet append to.
func (l *ledger) rollInherited() error {
	next := l.written.Load().successor(l.id)
	if len(next.Open) == 0 {
		return nil
	}
	var copies []extension
	var originals []string
	for _, p := range next.Open {
		prefix := l.segmentOf(p.content)
		originals = append(originals, p.File)
		p.File = stagedName(next.Epoch, "copy")
		copies = append(copies, extension{file: p.File, segments: []segment{prefix}, fresh: true})
		next.roll(p, time.Now())
	}
	next.Open = nil
	if err := l.write(next, copies); err != nil {
		return err
	}
	l.discard(originals...)
	return nil
}

// sweep removes those of the listed files that the last manifest does not need.
func (l *ledger) sweep(listed []string) {
	needed := l.written.Load().files()
	l.discard(slices.DeleteFunc(listed, func(name string) bool { return needed[name] })...)
}

// write commits a manifest and does its renames.
func (l *ledger) write(m *manifest, extensions []extension) error {
	err := l.append(m, extensions)
	if err == nil {
		err = l.publish(m)
	}
	if err != nil {
		l.written.Store(nil)
		return err
	}
	l.written.Store(m)
	for _, c := range m.conversions {
		l.discard(c.from.File)
	}
	if len(m.Open) > 0 {
		first := slices.MinFunc(m.Open, func(a, b part) int { return a.due.Compare(b.due) })
		l.wakeIn(time.Until(first.due))
	}
	return nil
}

// current returns our last manifest. If a failure has left that in doubt it claims again, on
// condition that no other run has.
func (l *ledger) current(ctx context.Context) (*manifest, error) {
	if m := l.written.Load(); m != nil {
		return m, nil
	}
	err := l.claim(ctx, func(m *manifest) error {
		if m.Author != l.id {
			return connector.ErrFenced
		}
		return nil
	})
	return l.written.Load(), err
}

func (l *ledger) wakeIn(d time.Duration) {
	if l.timer == nil {
		l.timer = time.AfterFunc(d, l.rollDue)
	} else {
		l.timer.Reset(d)
	}
}

func (l *ledger) rollDue() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.claimed {
		return
	}
	now := time.Now()
	if now.Before(l.restUntil) {
		l.wakeIn(l.restUntil.Sub(now))
		return
	}
	err := l.roll(func(p part) bool { return !p.due.After(now) })
	if err != nil && !errors.Is(err, connector.ErrFenced) {
		slog.Warn("committed rows stay hidden for now", "folder", l.root, "error", err)
		l.restUntil = now.Add(retryRoll)
		l.wakeIn(retryRoll)
	}
}

// roll publishes the open parts that are ready, and writes nothing if none is.
func (l *ledger) roll(ready func(part) bool) error {
	m, err := l.current(context.Background())
	if err != nil || !slices.ContainsFunc(m.Open, ready) {
		return err
	}
	next := m.successor(l.id)
	next.rollIf(ready, time.Now())
	return l.write(next, nil)
}

// Forget leaves a manifest with no checkpoint, so that the numbers go on and old runs stay fenced.
func (l *ledger) Forget(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, highest, err := l.numbers(); err != nil || highest == 0 {
		return err
	}
	l.written.Store(nil) // so that the claim rolls our own parts too
	return l.claim(ctx, func(m *manifest) error {
		m.setCheckpoint(connector.Checkpoint{})
		m.Blobs = nil
		return nil
	})
}

func (l *ledger) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.claimed {
		return nil
	}
	err := l.finish()
	l.claimed = false
	if l.timer != nil {
		l.timer.Stop()
	}
	if errors.Is(err, connector.ErrFenced) {
		return nil
	}
	return err
}

func (l *ledger) finish() error {
	if err := l.roll(func(part) bool { return true }); err != nil {
		return err
	}
	litter, err := l.names(l.staging)
	if err != nil {
		return err
	}
	_, highest, err := l.numbers()
	if err == nil && highest == l.written.Load().Number {
		// A draft may be that of a run which is about to claim.
		l.sweep(slices.DeleteFunc(litter, func(name string) bool { return strings.HasSuffix(name, draftSuffix) }))
	}
	return err
}
