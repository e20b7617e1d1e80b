package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}

func open(t testing.TB, dir string, fs vfs.FS) *Store {
	s := New(dir, fs)
	t.Cleanup(func() { _ = s.Close() }) // some tests break the disk
	return s
}

func newQueue(s *Store, partitions int) ID {
	return must(s.Create(ctx, Table{Name: "q", Kind: Queue, Partitions: partitions})).ID
}

func texts(rows Rows) []string {
	var all []string
	for i := range rows.Len() {
		all = append(all, string(rows.At(i)))
	}
	return all
}

func rowsOf(texts ...string) Rows {
	var rows Rows
	for _, text := range texts {
		rows = appendRow(rows, []byte(text))
	}
	return rows
}

func appending(queue ID, rows ...string) Commit {
	return Commit{Appends: []Append{{Queue: queue, Rows: rowsOf(rows...)}}}
}

func holds(t *testing.T, s *Store, queue ID, want ...string) {
	t.Helper()
	if got := texts(must(s.Read(ctx, Position{Queue: queue}, Limit{})).Rows); !slices.Equal(got, want) {
		t.Fatalf("the queue holds %q, want %q", got, want)
	}
}

func TestReadingCreatesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	s := open(t, dir, vfs.Default)
	if tables := must(s.Tables(ctx)); len(tables) > 0 {
		t.Fatalf("a missing store has the tables %v", tables)
	}
	if _, err := s.Table(ctx, "q"); !errors.Is(err, ErrNoTable) {
		t.Fatalf("got %v, want ErrNoTable", err)
	}
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("the folder was made: %v", err)
	}
}

func TestCatalog(t *testing.T) {
	s := open(t, "store", vfs.NewMem())
	q := newQueue(s, 2)
	if again := must(s.Create(ctx, Table{Name: "q", Kind: Sorted})); again.ID != q || again.Kind != Queue {
		t.Fatalf("creating a table again gave %+v", again)
	}
	_, err := s.Create(ctx, Table{Name: "wide", Kind: Queue, Partitions: MaxPartitions + 1})
	fails(t, err, "1 to 1024")
	fails(t, s.Alter(ctx, Table{ID: q, Partitions: 1}), "cannot be taken away")
	_, err = s.Get(ctx, q, rowsOf("k"))
	fails(t, err, "q is a queue, not a sorted table")
	fails(t, s.Commit(ctx, Commit{Appends: []Append{{Queue: q, Partition: 2}}}), "no partition 2")

	check(t, s.Commit(ctx, appending(q, "old")))
	check(t, s.Commit(ctx, Commit{Drops: []ID{q}}))
	holds(t, s, newQueue(s, 1))
	if err := s.Commit(ctx, appending(q, "late")); !errors.Is(err, ErrNoTable) {
		t.Fatalf("a commit to a dropped table gave %v", err)
	}
}

func TestAnotherFormatIsRefused(t *testing.T) {
	for text, want := range map[string]string{"pawl store 3\n": "it has format 3", "hello": "damaged"} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, formatFile), []byte(text), 0o600))
		_, err := open(t, dir, vfs.Default).Tables(ctx)
		fails(t, err, want)
	}
}

func TestWaitEndsWithRowsPartitionsOrTheTable(t *testing.T) {
	s := open(t, "store", vfs.NewMem())
	q := newQueue(s, 1)
	wait := func(change func() error, offsets ...int64) error {
		given, cancel := context.WithCancel(ctx)
		cancel()
		if _, err := s.held.database.wait(given, waitRequest{q, offsets}); !errors.Is(err, context.Canceled) {
			t.Fatalf("a wait with nothing new gave %v", err)
		}
		woken := make(chan error)
		go func() { woken <- s.Wait(ctx, q, offsets) }()
		check(t, change())
		return <-woken
	}
	check(t, wait(func() error { return s.Commit(ctx, appending(q, "a")) }, 0))
	check(t, wait(func() error { return s.Alter(ctx, Table{ID: q, Partitions: 2}) }, 1))
	fails(t, wait(func() error { return s.Commit(ctx, Commit{Drops: []ID{q}}) }, 1, 0), "dropped")
	q = newQueue(s, 1)
	fails(t, wait(s.Close, 0), "closed")
}

// onLogSync returns a disk that calls hook, if it is set, in place of each sync of Pebble's log.
func onLogSync(hook *atomic.Pointer[func() error]) vfs.FS {
	return errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		syncs := op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
		if call := hook.Load(); call != nil && syncs && strings.HasSuffix(op.Path, ".log") {
			return (*call)()
		}
		return nil
	}))
}

func TestNoReaderSeesACommitBeforeItsSync(t *testing.T) {
	var hook atomic.Pointer[func() error]
	s := open(t, "store", onLogSync(&hook))
	q := newQueue(s, 1)
	syncing, proceed, committed := make(chan bool), make(chan error), make(chan error)
	stall := func() error { hook.Store(nil); syncing <- true; return <-proceed }
	hook.Store(&stall)
	go func() { committed <- s.Commit(ctx, appending(q, "a")) }()
	<-syncing
	for { // until Pebble itself shows the row
		_, closer, err := s.held.database.db.Get(blockKey(q, 0, 1, rowsOf("a")))
		if err == nil {
			check(t, closer.Close())
			break
		}
	}
	holds(t, s, q)
	proceed <- nil
	check(t, <-committed)
	holds(t, s, q, "a")
}

func TestAFullDiskFailsTheCommit(t *testing.T) {
	var hook atomic.Pointer[func() error]
	s := open(t, "store", onLogSync(&hook))
	q := newQueue(s, 1)
	check(t, s.Commit(ctx, appending(q, "a")))
	full := func() error { return errors.New("no space left on device") }
	hook.Store(&full)
	for range 2 {
		fails(t, s.Commit(ctx, appending(q, "b")), "cannot be written: no space left")
	}
	holds(t, s, q, "a")
}

func TestTrimmingBehindConsumersFreesBlocks(t *testing.T) {
	s := open(t, "store", vfs.NewMem())
	q := must(s.Create(ctx, Table{Name: "q", Kind: Queue, Partitions: 1, TrimConsumed: true})).ID
	check(t, s.Commit(ctx, appending(q, slices.Repeat([]string{strings.Repeat("x", blockBytes)}, 20)...)))
	move := func(consumer string, to int64) Advance {
		return Advance{consumer, Anywhere, Position{Queue: q, Offset: to}}
	}
	for _, step := range []struct {
		advances      []Advance
		first, blocks int64
	}{
		{[]Advance{move("fast", 20), move("slow", 0)}, 0, 20},
		{[]Advance{move("slow", 1)}, 1, 20},
		{[]Advance{move("slow", 15)}, 15, 5},
	} {
		check(t, s.Commit(ctx, Commit{Advances: step.advances}))
		_, iter, err := s.held.database.iterate(q, Queue)
		check(t, err)
		var blocks int64
		for iter.First(); iter.Valid(); iter.Next() {
			blocks++
		}
		check(t, iter.Close())
		if first := must(s.Read(ctx, Position{Queue: q}, Limit{Rows: 1})).First; first != step.first || blocks != step.blocks {
			t.Fatalf("after %v the queue starts at %d and has %d blocks", step.advances, first, blocks)
		}
	}
}

func TestAShortRunGivesBackTheSpaceOfADroppedTable(t *testing.T) {
	disk := vfs.NewMem()
	s := open(t, "store", disk)
	q := newQueue(s, 1)
	check(t, s.Commit(ctx, appending(q, slices.Repeat([]string{strings.Repeat("x", blockBytes)}, 20)...)))
	for _, drops := range [][]ID{nil, {q}} {
		check(t, s.Commit(ctx, Commit{Drops: drops}))
		check(t, s.Close())
		kept := slices.ContainsFunc(must(disk.List("store/data")), func(name string) bool { return strings.HasSuffix(name, ".blob") })
		if kept != (drops == nil) {
			t.Fatalf("after dropping %v, that blocks are kept is %v", drops, kept)
		}
		s = open(t, "store", disk)
	}
}

func BenchmarkQueue(b *testing.B) {
	s := open(b, b.TempDir(), vfs.Default)
	q := newQueue(s, 1)
	change := appending(q, slices.Repeat([]string{strings.Repeat("x", 1<<10)}, 16<<10)...)
	b.Run("append", func(b *testing.B) {
		b.SetBytes(16 << 20)
		for b.Loop() {
			check(b, s.Commit(ctx, change))
		}
	})
	b.Run("read", func(b *testing.B) {
		b.SetBytes(16 << 20)
		end := must(s.Queue(ctx, q)).Partitions[0].End
		for at := (Position{Queue: q}); b.Loop(); {
			for range 16 {
				at.Offset = (at.Offset + int64(must(s.Read(ctx, at, Limit{Bytes: 1 << 20})).Rows.Len())) % end
			}
		}
	})
	b.Run("commit one row", func(b *testing.B) {
		for b.Loop() {
			check(b, s.Commit(ctx, appending(q, "row")))
		}
	})
}

func BenchmarkSorted(b *testing.B) {
	s := open(b, b.TempDir(), vfs.Default)
	table := must(s.Create(ctx, Table{Name: "t", Kind: Sorted})).ID
	const batch = 10_000
	keys := func(n int) Rows {
		all := make([]string, batch)
		for i := range all {
			all[i] = fmt.Sprintf("%016x", uint64(n*batch+i)*0x9e3779b97f4a7c15)
		}
		slices.Sort(all)
		return rowsOf(all...)
	}
	values, written := rowsOf(slices.Repeat([]string{strings.Repeat("x", 100)}, batch)...), 0
	b.Run("write 10000", func(b *testing.B) {
		for ; b.Loop(); written++ {
			check(b, s.Commit(ctx, Commit{Writes: []Write{{Table: table, Keys: keys(written), Values: values}}}))
		}
	})
	b.Run("get 10000", func(b *testing.B) {
		for n := 0; b.Loop(); n++ {
			if found := must(s.Get(ctx, table, keys(n%written))); len(found.Keys) != batch {
				b.Fatalf("found %d keys", len(found.Keys))
			}
		}
	})
}
