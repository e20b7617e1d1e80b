package store

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// closedStore returns a disk with rows in each kind of file: a log, tables and blob files.
func closedStore(t *testing.T) (disk *vfs.MemFS, q ID, rows []string) {
	disk = vfs.NewCrashableMem()
	for run := range 3 {
		s := open(t, "store", disk)
		q = newQueue(s, 1)
		for _, size := range []int{10, 5 << 10, 10} {
			rows = append(rows, strings.Repeat(fmt.Sprint(run), size))
			check(t, s.Commit(ctx, appending(q, rows[len(rows)-1])))
		}
		check(t, s.Close())
	}
	return disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))}), q, rows
}

func TestADamagedFileIsNamedAndNeverRead(t *testing.T) {
	const places = 24
	whole, q, want := closedStore(t)
	paths := []string{"store/" + formatFile, "store/" + sealFile}
	for _, name := range must(whole.List("store/data")) {
		paths = append(paths, "store/data/"+name)
	}
	noticed := map[string]bool{}
	for _, path := range paths {
		file := must(whole.Open(path))
		stored := must(io.ReadAll(file))
		check(t, file.Close())
		for i := range min(places, len(stored)) {
			// Footers and the last records are at the end, so the places are denser there.
			at := len(stored) - 1 - max(i, i*i*(len(stored)-1)/((places-1)*(places-1)))
			flipped := slices.Clone(stored)
			flipped[at] ^= 1 << (i % 8)
			for _, damaged := range [][]byte{flipped, stored[:at]} {
				disk := whole.CrashClone(vfs.CrashCloneCfg{})
				check(t, replaceFile(path, string(damaged), disk))
				s := New("store", disk)
				run, err := s.Read(ctx, Position{Queue: q}, Limit{})
				_ = s.Close() // it may fail for the same damage
				switch {
				case err == nil && !slices.Equal(texts(run.Rows), want):
					t.Errorf("%s, damaged at byte %d of %d, reads as %d rows that are not the %d written", path, at, len(stored), run.Rows.Len(), len(want))
				case err != nil && !strings.Contains(err.Error(), "store"):
					t.Errorf("%s, damaged at byte %d of %d: %v", path, at, len(stored), err)
				case err != nil:
					noticed[strings.Trim(whole.PathBase(path), "0123456789.-")] = true
				}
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
	disk, q, want := closedStore(t)
	log, _, _ := strings.Cut(must(sealOf("store", disk)), " ")
	check(t, replaceFile("store/data/"+log, "", disk))
	for range 2 {
		_, err := open(t, "store", disk).Read(ctx, Position{Queue: q}, Limit{})
		fails(t, err, log+`" in store/data is damaged`)
	}
	check(t, disk.Remove("store/"+sealFile))
	holds(t, open(t, "store", disk), q, want[:6]...)
}
