package store

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// everything is what a kill leaves.
func everything() vfs.CrashCloneCfg {
	return vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))}
}

// leftStore returns a disk with rows in each kind of file: a log, tables and blob files.
func leftStore(t *testing.T, killed bool) (left *vfs.MemFS, q ID, rows []string) {
	disk := vfs.NewCrashableMem()
	for run := range 3 {
		s := open(t, "store", disk)
		q = newQueue(s, 1)
		for _, size := range []int{10, 5 << 10, 10} {
			rows = append(rows, strings.Repeat(fmt.Sprint(run), size))
			check(t, s.Commit(ctx, appending(q, rows[len(rows)-1])))
		}
		left = disk.CrashClone(everything())
		if check(t, s.Close()); !killed {
			left = disk.CrashClone(everything())
		}
	}
	return left, q, rows
}

func TestADamagedFileIsNamedAndNeverRead(t *testing.T) {
	t.Run("after a close", func(t *testing.T) { damageEachFile(t, false) })
	t.Run("after a kill", func(t *testing.T) { damageEachFile(t, true) })
}

func damageEachFile(t *testing.T, killed bool) {
	const places = 24
	whole, q, want := leftStore(t, killed)
	paths := []string{"store/" + formatFile, "store/" + sealFile}
	for _, name := range must(whole.List("store/data")) {
		paths = append(paths, "store/data/"+name)
	}
	noticed := map[string]bool{}
	try := func(path, how string, damage func(disk vfs.FS) error) {
		disk := whole.CrashClone(vfs.CrashCloneCfg{})
		check(t, damage(disk))
		s := New("store", disk)
		run, err := s.Read(ctx, Position{Queue: q}, Limit{})
		_ = s.Close() // it may fail for the same damage
		switch {
		case err == nil && !slices.Equal(texts(run.Rows), want):
			t.Errorf("%s, %s, reads as %d rows that are not the %d written", path, how, run.Rows.Len(), len(want))
		case err != nil && !strings.Contains(err.Error(), restore) && !strings.Contains(err.Error(), "newer Pawl"):
			t.Errorf("%s, %s: %v", path, how, err)
		case err != nil:
			noticed[strings.Trim(whole.PathBase(path), "0123456789.-")] = true
		}
	}
	for _, path := range paths {
		try(path, "deleted", func(disk vfs.FS) error { return disk.Remove(path) })
		file := must(whole.Open(path))
		stored := must(io.ReadAll(file))
		check(t, file.Close())
		for i := range min(places, len(stored)) {
			// Footers and the last records are at the end, so the places are denser there.
			at := len(stored) - 1 - max(i, i*i*(len(stored)-1)/((places-1)*(places-1)))
			flipped := slices.Clone(stored)
			flipped[at] ^= 1 << (i % 8)
			for _, damaged := range [][]byte{flipped, stored[:at]} {
				try(path, fmt.Sprintf("damaged at byte %d of %d", at, len(stored)), func(disk vfs.FS) error { return replaceFile(path, string(damaged), disk) })
			}
		}
	}
	for _, kind := range []string{formatFile, sealFile, "MANIFEST", "log", "sst", "blob"} {
		if !noticed[kind] {
			t.Errorf("no damage to a %s file was reported", kind)
		}
	}
}

func TestADamagedLogIsRefusedUntilItsSealIsRemoved(t *testing.T) {
	disk, q, want := leftStore(t, true)
	synced := must(openSeal("store", disk)).synced
	log := synced[len(synced)-1].name
	check(t, replaceFile("store/data/"+log, "", disk))
	for range 2 {
		_, err := open(t, "store", disk).Read(ctx, Position{Queue: q}, Limit{})
		fails(t, err, log+`" in store/data is damaged`)
	}
	check(t, disk.Remove("store/"+sealFile))
	holds(t, open(t, "store", disk), q, want[:6]...)
}

// Pebble begins new logs well before it flushes the first.
func TestAnEarlierLogIsMissed(t *testing.T) {
	disk := vfs.NewCrashableMem()
	s := open(t, "store", disk)
	q := newQueue(s, 1)
	for range 8 {
		check(t, s.Commit(ctx, appending(q, strings.Repeat("x", 100<<10))))
	}
	logs := slices.DeleteFunc(must(disk.List("store/data")), func(name string) bool { return kindOf(name) != logFiles })
	if len(logs) < 2 {
		t.Fatalf("the logs are %v", logs)
	}
	for _, log := range logs {
		emptied, deleted := disk.CrashClone(everything()), disk.CrashClone(everything())
		check(t, errors.Join(replaceFile("store/data/"+log, "", emptied), deleted.Remove("store/data/"+log)))
		for _, left := range []vfs.FS{emptied, deleted} {
			_, err := open(t, "store", left).Queue(ctx, q)
			fails(t, err, log+`" in store/data is damaged`)
		}
	}
}

// A power cut leaves a seal that is behind the files, while logs are begun, used again and deleted.
func TestAPowerCutIsNotTakenForDamage(t *testing.T) {
	disk, random, cuts := vfs.NewCrashableMem(), rand.New(rand.NewPCG(1, 2)), 0
	var mu sync.Mutex
	cutting := errorfs.Wrap(disk, errorfs.InjectorFunc(func(errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		cuts++
		left := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * random.IntN(3), RNG: random})
		_, formatErr := checkFormat("store", left)
		if _, err := openSeal("store", left); err != nil || formatErr != nil {
			t.Errorf("at step %d: %v", cuts, errors.Join(err, formatErr))
		}
		return nil
	}))
	for range 4 {
		s := open(t, "store", cutting)
		q := newQueue(s, 1)
		for range 4 {
			check(t, s.Commit(ctx, appending(q, "row")))
			check(t, s.held.database.db.Flush())
		}
		check(t, s.Close())
	}
	if cuts < 200 {
		t.Fatalf("there were only %d steps", cuts)
	}
}

func TestAStoreCanBeMadeAfterTwoTriesFailed(t *testing.T) {
	disk := vfs.NewMem()
	sealed := must(openSeal("store", disk))
	check(t, disk.MkdirAll("store/data", 0o700))
	first := must(sealed.Create("store/data/MANIFEST-000001", vfs.WriteCategoryUnspecified))
	must(first.Write([]byte("synced, but never marked as current")))
	check(t, errors.Join(first.Sync(), first.Close()))
	check(t, must(must(openSeal("store", disk)).Create("store/data/MANIFEST-000001", vfs.WriteCategoryUnspecified)).Close())

	s := open(t, "store", disk)
	holds(t, s, newQueue(s, 1))
}

func TestOtherLogsAreNoStore(t *testing.T) {
	disk := vfs.NewMem()
	check(t, errors.Join(disk.MkdirAll("project/data", 0o700), replaceFile("project/data/app.log", strings.Repeat("line\n", 100), disk)))
	if version, err := checkFormat("project", disk); version != 0 || err != nil {
		t.Fatal(version, err)
	}
}

func TestFormatOneIsUpgraded(t *testing.T) {
	disk, q, want := leftStore(t, false)
	check(t, errors.Join(disk.Remove("store/"+sealFile), replaceFile("store/CLOSED", "", disk), replaceFile("store/"+formatFile, "pawl store 1\n", disk)))
	holds(t, open(t, "store", disk), q, want...)
	if names := must(disk.List("store")); must(checkFormat("store", disk)) != 2 || slices.Contains(names, "CLOSED") || !slices.Contains(names, sealFile) {
		t.Fatalf("the folder holds %v", names)
	}
}
