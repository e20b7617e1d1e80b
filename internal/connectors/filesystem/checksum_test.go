package filesystem

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestJoinedChecksumsAreThoseOfTheWhole(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for range 200 {
		data := make([]byte, random.IntN(1<<random.IntN(20)))
		must(source.Read(data))
		cut := random.IntN(len(data) + 1)
		if got := joinChecksums(checksum(data[:cut]), checksum(data[cut:]), int64(len(data)-cut)); got != checksum(data) {
			t.Fatalf("%d bytes cut at %d give %08x, want %08x", len(data), cut, got, checksum(data))
		}
	}
}

// The run is killed at each step, and then a bit changes in a hidden file of committed rows.
func TestDamagedRowsNeverBecomeVisible(t *testing.T) {
	everything := vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))}
	var left *vfs.MemFS
	damaged := map[string]int{}
	damage := func(kind string, hidden content) {
		d := disk{left.CrashClone(everything)}
		path := newJournal(d, out, "job").staged(hidden.File)
		data, err := d.read(path)
		if err != nil {
			return // it has been renamed
		}
		f := must(d.OpenReadWrite(path, vfs.WriteCategoryUnspecified))
		must(f.WriteAt([]byte{data[hidden.Size/2] ^ 1}, hidden.Size/2))
		check(t, f.Close())
		l, err := tell(d, len(storyWidth), func(uint64) {})
		abandon(l)
		wantError(t, err, hidden.File, "damaged")
		if visible := inOrder(filesUnder(d, out)); !strings.HasPrefix(storyText(len(storyWidth)), visible) {
			t.Fatalf("with %s damaged, readers see:\n%s", hidden.File, visible)
		}
		damaged[kind]++
	}
	everyStep(t, func(_ *testing.T, d *vfs.MemFS, _ uint64) error {
		left = d.CrashClone(everything)
		return nil
	}, func(t *testing.T, _ *vfs.MemFS, _ uint64, _ error) {
		m := must(newJournal(disk{left}, out, "job").latest())
		for _, p := range m.Open {
			damage("open", p.content)
		}
		for _, r := range m.Renames {
			damage("rolled", r.content)
		}
	})
	if damaged["open"] == 0 || damaged["rolled"] == 0 {
		t.Fatalf("files that were damaged: %v", damaged)
	}
}

func TestARunChecksItsOwnPartBeforeItRolls(t *testing.T) {
	writeAt := func(at func(size int64) int64) func(disk, string, int64) error {
		return func(d disk, path string, size int64) error {
			f := must(d.OpenReadWrite(path, vfs.WriteCategoryUnspecified))
			must(f.WriteAt([]byte("?"), at(size)))
			return f.Close()
		}
	}
	for want, damage := range map[string]func(d disk, path string, size int64) error{
		"other bytes":    writeAt(func(int64) int64 { return 0 }),
		"bytes, not the": writeAt(func(size int64) int64 { return size }),
		"does not exist": func(d disk, path string, _ int64) error { return d.Remove(path) },
	} {
		d := disk{vfs.NewMem()}
		l := must(tell(d, 1, func(uint64) {})).(*ledger)
		hidden := l.written.Load().Open[0]
		check(t, damage(d, l.staged(hidden.File), hidden.Size))
		wantError(t, l.Close(), hidden.File, want)
		if files := filesUnder(d, out); len(files) > 0 {
			t.Errorf("readers see %v", files)
		}
	}
}

func TestStoredChecksums(t *testing.T) {
	m := must(decodeManifest(must(os.ReadFile("testdata/manifest-v1-checksums"))))
	if open, rolled := m.Open[0], m.Renames[0]; open.Checksum != checksum([]byte("open\n")) || rolled.Size != 7 || rolled.Checksum != checksum([]byte("rolled\n")) {
		t.Fatalf("the manifest reads as %+v", m)
	}
}
