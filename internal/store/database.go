package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// database is the store as its holder has it open.
//
// Pebble shows a batch to readers while its sync is still under way, and a job that read such rows
// could commit them elsewhere just before a power cut takes them back. So nobody reads Pebble's
// newest state: readers use a view, which the one writer replaces after each sync.
type database struct {
	dir string
	db  *pebble.DB
	fs  *seal
	// lock is the holder's locked file, or nil if the store is not shared.
	lock *os.File

	// calls is read-locked by each call, so that close can wait for them.
	calls   sync.RWMutex
	closed  bool
	closing chan struct{}

	writing sync.Mutex
	// failed is set once the log could not be written. Pebble cannot go on from there.
	failed error
	// wedged is set if that happened under Pebble's own locks, so that it cannot even be closed.
	wedged bool
	// logged is how many bytes were committed since opening.
	logged int
	// shrunk holds the tables that were dropped or swept since opening.
	shrunk map[ID]bool

	viewing sync.RWMutex
	view    view

	trails trails
}

type view struct {
	snapshot *pebble.Snapshot
	tables   catalog
	replaced chan struct{}
}

func pebbleOptions(dir string, fs vfs.FS, favourWrites bool) *pebble.Options {
	var warn sync.Once
	o := &pebble.Options{
		FS:                 fs,
		FormatMajorVersion: pebble.FormatValueSeparation,
		Logger:             quiet{dir},
		// Memtables count against the cache.
		CacheSize:                   96 << 20,
		MemTableSize:                16 << 20,
		MemTableStopWritesThreshold: 3,
		L0CompactionThreshold:       4,
		L0StopWritesThreshold:       64,
		LBaseMaxBytes:               256 << 20,
		FlushDelayDeleteRange:       10 * time.Second,
		MaxOpenFiles:                512,
		EventListener: &pebble.EventListener{
			// The read that met the damage fails with it. The default ends the process.
			DataCorruption: func(pebble.DataCorruptionInfo) {},
			BackgroundError: func(err error) {
				warn.Do(func() {
					slog.Warn("the embedded store cannot tidy its files, and keeps trying", "store", dir, "error", err)
				})
				time.Sleep(100 * time.Millisecond) // Pebble tries again at once
			},
		},
	}
	o.TargetFileSizes[0] = 16 << 20
	o.Levels[0] = pebble.LevelOptions{BlockSize: 4 << 10, IndexBlockSize: 128 << 10, FilterPolicy: bloom.FilterPolicy(10)}
	// From this size a value is written once, apart from its key.
	separateBytes := 4 << 10
	if favourWrites {
		// Compactions leave wide rows where they are and come less often, each block is worth its
		// system call, and a large commit need not wait until the one before it is flushed.
		separateBytes, o.L0CompactionThreshold, o.Levels[0].BlockSize = 512, 12, 32<<10
		o.MemTableStopWritesThreshold, o.CacheSize = 8, 160<<20
	}
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	// A queue's blocks go to blob files once, and compactions then move only their keys. They are
	// read in the order in which they were written, so gathering them again would gain nothing.
	o.Experimental.ValueSeparationPolicy = func() pebble.ValueSeparationPolicy {
		return pebble.ValueSeparationPolicy{
			Enabled: true, MinimumSize: separateBytes, MaxBlobReferenceDepth: 1000,
			RewriteMinimumAge: time.Minute, TargetGarbageRatio: 0.3,
		}
	}
	// The default scheduler wakes ten times a second to see if its limit has changed. Ours is fixed.
	o.Experimental.CompactionScheduler = pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()
	return o
}

type quiet struct{ dir string }

func (quiet) Infof(string, ...any) {}

func (q quiet) Errorf(format string, args ...any) {
	slog.Debug(fmt.Sprintf(format, args...), "store", q.dir)
}

// Fatalf must not return, and is called on Pebble's own goroutines. To end here is as safe as a kill.
func (q quiet) Fatalf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "the embedded store in %s cannot go on: %s\n", q.dir, fmt.Sprintf(format, args...))
	os.Exit(1)
}

func openDatabase(dir string, fs vfs.FS, favourWrites, readOnly bool) (d *database, err error) {
	version, err := checkFormat(dir, fs)
	exists := version > 0
	if exists && version < formatVersion && !readOnly {
		err = upgrade(dir, fs)
	}
	if err != nil {
		return nil, err
	}
	sealed, err := openSeal(dir, fs)
	if err != nil {
		return nil, err
	}
	defer func() {
		if d == nil {
			sealed.close()
		}
	}()
	options := pebbleOptions(dir, sealed, favourWrites)
	options.ErrorIfNotExists, options.ReadOnly = exists, readOnly
	db, err := pebble.Open(fs.PathJoin(dir, dataFolder), options)
	if err != nil {
		return nil, blameFiles(err)
	}
	tables, err := loadCatalog(db)
	if err == nil && !exists {
		err = writeFormat(dir, fs)
	}
	if err != nil {
		return nil, errors.Join(blameFiles(err), db.Close())
	}
	return &database{
		dir: dir, db: db, fs: sealed, shrunk: map[ID]bool{}, closing: make(chan struct{}),
		view: view{db.NewSnapshot(), tables, make(chan struct{})},
	}, nil
}

// blameFiles words an error of opening. Pebble marks only some damage as such, so whatever is not
// the system's refusal is taken for it.
func blameFiles(err error) error {
	if errors.As(err, new(syscall.Errno)) && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return fmt.Errorf("a file is damaged or missing; %s: %w", restore, err)
}

// sync writes a batch durably. It goes by ApplyNoSyncWait because Apply ends the process when
// the log cannot be written; and Pebble panics when it cannot begin a new log.
func (d *database) sync(batch *pebble.Batch) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			d.wedged, err = true, fmt.Errorf("%v", cause)
		}
	}()
	if d.displaced() {
		return errors.New("its folder was removed or moved while in use")
	}
	d.logged += batch.Len()
	if err := d.db.ApplyNoSyncWait(batch, pebble.Sync); err != nil {
		return err
	}
	return errors.Join(batch.SyncWait(), batch.Close())
}

// reportDamage is deferred by each call. It says where the damage is that Pebble found, and what to do.
func (d *database) reportDamage(err *error) {
	where := "a file"
	if cause := recover(); cause != nil {
		// This is how Pebble 2.1 fails to report a blob file that it cannot open.
		if cause != "unknown metadata type: <nil>" {
			panic(cause)
		}
		*err = errors.New("the end of a .blob file cannot be read")
	} else if info := pebble.ExtractDataCorruptionInfo(*err); info != nil {
		where = "the file " + d.fs.PathBase(info.Path)
	} else if !pebble.IsCorruptionError(*err) {
		return
	}
	*err = fmt.Errorf("%s of the embedded store in %s is damaged; %s: %w", where, d.dir, restore, *err)
}

// displaced reports whether the folder's path no longer leads to this store. Writes to a removed
// log still succeed, and the path may be another store's by now.
func (d *database) displaced() bool {
	if d.lock == nil {
		return false
	}
	named, err := os.Stat(d.lock.Name())
	if err != nil {
		return errors.Is(err, os.ErrNotExist)
	}
	locked, err := d.lock.Stat()
	return err == nil && !os.SameFile(named, locked)
}

func (d *database) publish(tables catalog) {
	next := view{d.db.NewSnapshot(), tables, make(chan struct{})}
	d.viewing.Lock()
	old := d.view
	d.view = next
	d.viewing.Unlock()
	close(old.replaced)
	_ = old.snapshot.Close() // its iterators stay good
}

// current returns the view. Only the writer may use its snapshot; readers call iterate.
func (d *database) current() view {
	d.viewing.RLock()
	defer d.viewing.RUnlock()
	return d.view
}

// iterate returns a table and its rows as of one moment.
func (d *database) iterate(id ID, kind Kind) (*entry, *pebble.Iterator, error) {
	d.viewing.RLock()
	defer d.viewing.RUnlock()
	e, err := d.view.tables.find(id, kind)
	if err != nil {
		return nil, nil, err
	}
	rows := Range{}.in(id)
	iter, err := d.view.snapshot.NewIter(&pebble.IterOptions{LowerBound: rows.From, UpperBound: rows.To, UseL6Filters: true})
	return e, iter, err
}

// close waits for the calls under way. Close d.closing first, to end those that wait for rows.
func (d *database) close() error {
	d.calls.Lock()
	defer d.calls.Unlock()
	d.closed = true
	if d.wedged {
		return nil // the commit has reported why
	}
	err := d.view.snapshot.Close()
	if d.failed == nil && !d.displaced() {
		d.tidy()
	}
	defer d.fs.close()
	return errors.Join(err, d.db.Close())
}

// tidy does what Pebble would do later in a process that stayed: it spares the next holder the
// replay of a long log, and gives back the space of dropped and trimmed rows. It may give up,
// because on a full disk neither ever ends.
func (d *database) tidy() {
	const longLog, patience = 1 << 20, 3 * time.Second
	if d.logged < longLog && len(d.shrunk) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	flushed, err := d.db.AsyncFlush()
	if err != nil {
		return
	}
	select {
	case <-flushed:
	case <-ctx.Done():
		return
	}
	for id := range d.shrunk {
		if rows := (Range{}).in(id); d.db.Compact(ctx, rows.From, rows.To, false) != nil {
			return
		}
	}
}
