package filesystem

import (
	"math/rand/v2"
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
