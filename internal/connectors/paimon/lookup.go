package paimon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
)

// leastPause keeps a watch with an interval of 0 from spinning.
const leastPause = 10 * time.Millisecond

// errOvertaken means that a bucket was not loaded, because its view has been replaced.
var errOvertaken = errors.New("there is a newer snapshot")

// Lookup holds a table's buckets in memory, each from when it is first needed. The workers of a
// process share them. A fetch is answered from one snapshot.
type Lookup struct {
	folder   folder
	table    connector.Table
	probe    connector.Probe
	interval time.Duration

	// moving is held to replace the view, and for reading to load a bucket into it. So a refresh sees
	// every bucket that has answered a fetch, and misses no change to one.
	moving  sync.RWMutex
	view    atomic.Pointer[view]
	checked atomic.Pointer[time.Time]
	// changes is nil unless they are watched. It is guarded by moving.
	changes chan connector.Changed
}

// Partitioner implements connector.Partitioned.
func (l *Lookup) Partitioner() (connector.Partitioner, error) {
	s, err := l.folder.latestSchema()
	if err != nil {
		return nil, err
	}
	at, err := l.layoutOf(s, nil)
	if err != nil || at.bucketKeys == nil {
		return nil, err
	}
	return partitioner{at}, nil
}

// layoutOf checks a schema that is not the old view's. Once a job runs, only the columns that it uses matter.
func (l *Lookup) layoutOf(s *schema, old *view) (*layout, error) {
	if old != nil && old.schema.text == s.text {
		return old.layout, nil
	}
	at, err := newLayout(s, l.table, l.probe)
	if err == nil && old == nil {
		err = s.checkDeclaration(l.table)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.folder, err)
	}
	return at, nil
}

// Open loads the worker's own buckets, if the partitioner routes its keys.
func (l *Lookup) Open(ctx context.Context, task connector.Task) (connector.Fetcher, error) {
	err := l.within(ctx, func(v *view) error {
		for id := range v.slots {
			if task.Partitioned && id.of == v.buckets && owns(task, id) {
				if _, err := l.bucket(ctx, v, id); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return fetcher{l}, nil
}

type fetcher struct{ *Lookup }

func (fetcher) Close() error { return nil }

func (f fetcher) Fetch(ctx context.Context, keys connector.Batch) (all connector.Matches, err error) {
	encoded := column.EncodeRows(column.Strings{}, keys.Columns, keys.Rows)
	err = f.within(ctx, func(v *view) (err error) {
		var found []connector.Batch
		all.Keys = make([]int32, 0, keys.Rows)
		for _, r := range v.route(keys) {
			b, err := f.bucket(ctx, v, r.id)
			if err != nil {
				return err
			}
			m := b.match(encoded, r.keys)
			found, all.Keys = append(found, m.Rows), append(all.Keys, m.Keys...)
		}
		if all.Rows, err = concat(found); all.Rows.Rows == 0 {
			all.Rows.Columns = column.NewBuilders(types.Forms(f.table.Fields(f.probe.Columns))).Finish()
		}
		return err
	})
	return all, err
}

// within calls do with a view that is fresh enough, and again if that one is replaced or its files expire.
func (l *Lookup) within(ctx context.Context, do func(*view) error) error {
	v, err := l.fresh(ctx, l.interval)
	for err == nil {
		failure := do(v)
		switch tried := v; {
		case errors.Is(failure, errOvertaken):
			v = l.view.Load()
		case errors.Is(failure, fs.ErrNotExist):
			if v, err = l.fresh(ctx, 0); err == nil && v == tried {
				return failure
			}
		default:
			return failure
		}
	}
	return err
}

func (l *Lookup) bucket(ctx context.Context, v *view, id bucketID) (*bucket, error) {
	if b := v.slots[id].bucket.Load(); b != nil {
		return b, nil
	}
	l.moving.RLock()
	defer l.moving.RUnlock()
	if l.view.Load() != v {
		return nil, errOvertaken
	}
	return v.fill(ctx, id)
}

// fresh returns the view, after looking for a new snapshot unless that was done within age.
// If one cannot be applied in full, nothing moves, and the next call tries again.
func (l *Lookup) fresh(ctx context.Context, age time.Duration) (*view, error) {
	since := time.Now().Add(-age)
	recent := func() bool { at := l.checked.Load(); return age > 0 && at != nil && at.After(since) }
	if recent() {
		return l.view.Load(), nil
	}
	l.moving.Lock()
	defer l.moving.Unlock()
	if recent() {
		return l.view.Load(), nil
	}
	if err := l.refresh(ctx); err != nil {
		l.checked.Store(nil)
		return nil, err
	}
	now := time.Now()
	l.checked.Store(&now)
	return l.view.Load(), nil
}

func (l *Lookup) refresh(ctx context.Context) error {
	// In this order, the schema is no older than the snapshot's files.
	latest, err := l.folder.latestSnapshot()
	if err != nil {
		return err
	}
	s, err := l.folder.latestSchema()
	if err != nil {
		return err
	}
	old := l.view.Load()
	at, err := l.layoutOf(s, old)
	if err != nil {
		return err
	}
	var known map[string][]entry
	if old != nil {
		if at == old.layout && latest == old.snapshot {
			return nil
		}
		if latest == (snapshot{}) && latest != old.snapshot {
			return fmt.Errorf("the snapshots of %s are gone", l.folder)
		}
		known = old.manifests
	}
	files, err := l.folder.list(latest, known)
	if err != nil {
		return err
	}
	next := newView(l.folder, at, files)
	var changed connector.Changed
	if old != nil {
		if changed, err = next.inherit(ctx, old, l.changes != nil); err != nil {
			return err
		}
	}
	l.view.Store(next)
	l.announce(changed)
	return nil
}

// announce never waits: a watcher that has yet to take the last change gets one for all keys in its place.
func (l *Lookup) announce(changed connector.Changed) {
	if l.changes == nil || !changed.All && changed.Keys.Rows == 0 {
		return
	}
	select {
	case <-l.changes:
		changed = connector.Changed{All: true}
	default:
	}
	l.changes <- changed
}

// Watch implements connector.Watcher.
func (l *Lookup) Watch(ctx context.Context, report func(connector.Changed)) error {
	changes := make(chan connector.Changed, 1)
	l.sendChangesTo(changes)
	defer l.sendChangesTo(nil)
	if _, err := l.fresh(ctx, l.interval); err != nil {
		return err
	}
	report(connector.Changed{All: true})
	ticks := time.NewTicker(max(l.interval, leastPause))
	defer ticks.Stop()
	for {
		select {
		case changed := <-changes:
			report(changed)
		case <-ticks.C:
			if _, err := l.fresh(ctx, 0); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (l *Lookup) sendChangesTo(changes chan connector.Changed) {
	l.moving.Lock()
	defer l.moving.Unlock()
	l.changes = changes
}

// loaded yields the buckets that are in memory.
func (l *Lookup) loaded(yield func(*bucket) bool) {
	v := l.view.Load()
	if v == nil {
		return
	}
	for _, s := range v.slots {
		if b := s.bucket.Load(); b != nil && !yield(b) {
			return
		}
	}
}

// Held returns the rows that are in memory, and the size of the files that they were read from.
func (l *Lookup) Held() (rows, fileBytes int64) {
	for b := range l.loaded {
		rows, fileBytes = rows+int64(b.keys.Rows), fileBytes+b.fileBytes
	}
	return rows, fileBytes
}

// ResidentBytes returns the memory of those rows, which the engine counts with that of its caches.
func (l *Lookup) ResidentBytes() (bytes int64) {
	for b := range l.loaded {
		bytes += b.memoryBytes
	}
	return bytes
}
