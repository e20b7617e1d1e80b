package state

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// cacheShare is the part of a store's memory that caches the disk, once it has one.
	cacheShare    = 2
	spillPrefix   = "pawl-state-"
	leastMemTable = 256 << 10
	arenaBytes    = 32 << 10
	// A spill is cut into files this large, so that a read loads only small filters.
	fileBytes = 4 << 20
)

// disk holds spilled entries, under their table's index. It changes only between attempts, so its
// iterators can be kept.
type disk struct {
	folder  string
	lock    io.Closer
	options *pebble.Options
	db      *pebble.DB
	fail    func(error)
	// getter serves single keys, and idle holds the cursors that no scan is using.
	getter *pebble.Iterator
	idle   []*diskCursor
	key    []byte
	arena  []byte
}

// unsynced is a file system that never waits for the device: nothing in it outlives the process.
type unsynced struct{ vfs.FS }

type unsyncedFile struct{ vfs.File }

func (fs unsynced) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	f, err := fs.FS.Create(name, category)
	if err != nil {
		return nil, err
	}
	return unsyncedFile{f}, nil
}

func (unsyncedFile) Sync() error                { return nil }
func (unsyncedFile) SyncData() error            { return nil }
func (unsyncedFile) SyncTo(int64) (bool, error) { return false, nil }

type quiet struct{ pebble.Logger }

func (quiet) Infof(string, ...any) {}

func openDisk(parent string, cache int64, memTable uint64, fail func(error)) (*disk, error) {
	folder, err := os.MkdirTemp(parent, spillPrefix)
	if err != nil {
		return nil, err
	}
	var once sync.Once
	warn := func(err error) {
		once.Do(func() { slog.Warn("spilled state cannot be compacted", "folder", folder, "error", err) })
	}
	d := &disk{folder: folder, fail: fail, options: &pebble.Options{
		FS: unsynced{vfs.Default}, Logger: quiet{pebble.DefaultLogger}, DisableWAL: true,
		CacheSize: cache, MemTableSize: memTable, L0CompactionThreshold: 2,
		EventListener: &pebble.EventListener{
			// The read that met the damage fails with it. The default ends the process.
			DataCorruption:  func(pebble.DataCorruptionInfo) {},
			BackgroundError: func(err error) { warn(err); time.Sleep(100 * time.Millisecond) }, // Pebble tries again at once
		},
	}}
	for i := range d.options.Levels {
		level := &d.options.Levels[i]
		level.FilterPolicy, level.BlockSize = bloom.FilterPolicy(10), 2<<10
		level.Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
		d.options.TargetFileSizes[i] = fileBytes
	}
	d.options.EnsureDefaults()
	if d.lock, err = vfs.Default.Lock(filepath.Join(folder, "lock")); err == nil {
		d.db, err = pebble.Open(filepath.Join(folder, "db"), d.options)
	}
	if err != nil {
		return nil, errors.Join(err, d.close())
	}
	return d, nil
}

// removeAbandoned removes the spill folders whose owners are gone. An owner takes its lock before
// it makes the database.
func removeAbandoned(parent string) {
	if parent == "" {
		parent = os.TempDir()
	}
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), spillPrefix) {
			continue
		}
		folder := filepath.Join(parent, entry.Name())
		if _, err := os.Stat(filepath.Join(folder, "db")); err != nil {
			continue
		}
		if info, err := os.Lstat(filepath.Join(folder, "lock")); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if lock, err := vfs.Default.Lock(filepath.Join(folder, "lock")); err == nil {
			_ = os.RemoveAll(folder) // the next run tries again
			_ = lock.Close()
		}
	}
}

func (d *disk) closeIterators() {
	if d.getter != nil {
		_ = d.getter.Close() // its error was seen when it happened
	}
	for _, c := range d.idle {
		_ = c.iterator.Close()
	}
	d.getter, d.idle = nil, nil
}

func (d *disk) close() (err error) {
	d.closeIterators()
	if d.db != nil {
		err = d.db.Close()
	}
	err = errors.Join(err, os.RemoveAll(d.folder))
	if d.lock != nil {
		err = errors.Join(err, d.lock.Close())
	}
	return err
}

func (d *disk) size() int64 { return int64(d.db.Metrics().DiskSpaceUsage()) }

func diskKey(dst []byte, table uint32, key []byte) []byte {
	return append(binary.BigEndian.AppendUint32(dst[:0], table), key...)
}

// ingest lays the entries of a tree over what the disk holds.
func (d *disk) ingest(ctx context.Context, table uint32, t *tree) error {
	d.closeIterators()
	var paths []string
	for at := t.seek(nil, false); at.leaf != nil; {
		path := filepath.Join(d.folder, fmt.Sprintf("%d.sst", len(paths)))
		if err := d.writeFile(path, table, &at); err != nil {
			return err
		}
		paths = append(paths, path)
	}
	if len(paths) == 0 {
		return nil
	}
	return d.db.Ingest(ctx, paths)
}

func (d *disk) writeFile(path string, table uint32, at *place) error {
	file, err := d.options.FS.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	w := sstable.NewWriter(objstorageprovider.NewFileWritable(file), d.options.MakeWriterOptions(0, d.db.TableFormat()))
	for size := int64(0); at.leaf != nil && size < fileBytes && err == nil; at.step(false) {
		key, record := at.leaf.entry(at.i)
		size += weigh(key, record)
		if d.key = diskKey(d.key, table, key); len(record) == 0 {
			err = w.Delete(d.key)
		} else {
			err = w.Set(d.key, record)
		}
	}
	return errors.Join(err, w.Close())
}

func (d *disk) ok(err error) bool {
	if err != nil {
		d.fail(fmt.Errorf("read spilled state in %s: %w", d.folder, err))
	}
	return err == nil
}

// keep copies b out of an iterator, so that it lasts as long as an entry of a tree.
func (d *disk) keep(b []byte) []byte {
	if d.arena == nil || len(d.arena)+len(b) > cap(d.arena) {
		d.arena = make([]byte, 0, max(arenaBytes, len(b)))
	}
	at := len(d.arena)
	d.arena = append(d.arena, b...)
	return d.arena[at:len(d.arena):len(d.arena)]
}

func (d *disk) get(table uint32, key []byte) (record []byte) {
	if d.getter == nil {
		getter, err := d.db.NewIter(&pebble.IterOptions{UseL6Filters: true})
		if !d.ok(err) {
			return nil
		}
		d.getter = getter
	}
	if d.key = diskKey(d.key, table, key); !d.getter.SeekPrefixGE(d.key) {
		d.ok(d.getter.Error())
		return nil
	}
	return d.keep(d.getter.Value())
}

type diskCursor struct {
	disk     *disk
	iterator *pebble.Iterator
	from, to []byte
	valid    bool
}

func (d *disk) seek(table uint32, from, to []byte, back bool) *diskCursor {
	var c *diskCursor
	if n := len(d.idle); n > 0 {
		c, d.idle = d.idle[n-1], d.idle[:n-1]
	} else {
		iterator, err := d.db.NewIter(nil)
		if c = (&diskCursor{disk: d, iterator: iterator}); !d.ok(err) {
			return c
		}
	}
	c.from, c.to = diskKey(c.from, table, from), diskKey(c.to, table, to)
	if to == nil {
		c.to = diskKey(c.to, table+1, nil)
	}
	if c.valid = string(c.from) < string(c.to); !c.valid {
		return c
	}
	c.iterator.SetBounds(c.from, c.to)
	if back {
		c.moved(c.iterator.SeekLT(c.to))
	} else {
		c.moved(c.iterator.SeekGE(c.from))
	}
	return c
}

func (c *diskCursor) moved(valid bool) {
	if c.valid = valid; !valid {
		c.disk.ok(c.iterator.Error())
	}
}

func (c *diskCursor) step(back bool) {
	if back {
		c.moved(c.iterator.Prev())
	} else {
		c.moved(c.iterator.Next())
	}
}

func (c *diskCursor) key() []byte { return c.iterator.Key()[4:] }

func (c *diskCursor) entry() (key, record []byte) {
	return c.disk.keep(c.key()), c.disk.keep(c.iterator.Value())
}

func (c *diskCursor) release() {
	if c.iterator != nil {
		c.disk.idle = append(c.disk.idle, c)
	}
}
