package filesystem

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
)

const out = "/data/out"

// filesUnder returns the text of each file, and leaves out hidden ones.
func filesUnder(d vfs.FS, dir string) map[string]string {
	files := map[string]string{}
	for _, name := range must(disk{d}.names(dir)) {
		switch p := path.Join(dir, name); {
		case hidden(name):
		case must(d.Stat(p)).IsDir():
			for name, text := range filesUnder(d, p) {
				files[name] = text
			}
		default:
			files[p] = textOf(p, must(disk{d}.read(p)))
		}
	}
	return files
}

// inOrder joins the files' text in the order of their names.
func inOrder(files map[string]string) string {
	var names []string
	for name := range files {
		names = append(names, name)
	}
	slices.Sort(names)
	var text strings.Builder
	for _, name := range names {
		text.WriteString(files[name])
	}
	return text.String()
}

func stagedFiles(d vfs.FS, job string) []string {
	return must(disk{d}.names(newJournal(disk{d}, out, job).staging))
}

// The story is a run that opens a part, appends to it from a receipt and from a writer's
// file, takes a writer's file as it is, and closes. Batch i holds one writer's rows, from storyIDs[i] up to the next.
var (
	storyIDs    = []int{0, 2, 4, 6, 8, 10}
	storyWidth  = []int{0, 0, 60, 600, 0}
	storyFormat = "json"
)

func storyTable() connector.Table {
	return tableAt(out, with{formatOption: storyFormat, fileSizeOption: "1 kb", rolloverOption: "1 h"})
}

func storyBatch(i int) connector.Batch { return padded(storyIDs[i], storyIDs[i+1], storyWidth[i]) }

func storyText(batches int) string {
	var text strings.Builder
	for i := range batches {
		text.WriteString(strings.ReplaceAll(jsonLines(storyIDs[i], storyIDs[i+1]), `"n"`, `"n`+strings.Repeat("x", storyWidth[i])+`"`))
	}
	return text.String()
}

// tell goes on with the story from the stored batch up to the given one, and reports each commit.
// Each batch replaces a blob.
func tell(d vfs.FS, until int, committed func(batch uint64)) (connector.Ledger, error) {
	ctx, s := context.Background(), sinkOn(d, storyTable())
	s.(*sink).spillAt = 100
	l := must(s.Store().Open(ctx, "job"))
	at, err := l.Claim(ctx, func(c connector.Checkpoint) (connector.Checkpoint, error) { c.Epoch++; return c, nil })
	if err != nil {
		return l, err
	}
	for committed(at.Batch); int(at.Batch) < until; committed(at.Batch) {
		change := connector.Commit{Expect: at.Version, Checkpoint: at, Put: []connector.Blob{{Name: fmt.Sprint(at.Batch + 1), Data: []byte("state")}}}
		if change.Checkpoint.Batch++; at.Batch > 0 {
			change.Delete = []string{fmt.Sprint(at.Batch)}
			if _, err := l.Blob(ctx, change.Delete[0]); err != nil {
				return l, err
			}
		}
		w := must(s.NewWriter(ctx, connector.Attempt{Job: "job", ID: "a", Epoch: at.Epoch}))
		if _, err := w.Write(ctx, storyBatch(int(at.Batch))); err != nil {
			return l, err
		}
		receipt, err := w.Finish(ctx)
		if err != nil {
			return l, err
		}
		change.Receipts = []connector.Receipt{{Sink: s, Data: receipt}}
		if err := must(l.Begin(ctx, "a")).Commit(ctx, change); err != nil {
			return l, err
		}
		at = change.Checkpoint
	}
	return l, nil
}

// abandon ends a ledger as a kill does.
func abandon(l connector.Ledger) {
	killed := l.(*ledger)
	killed.mu.Lock()
	defer killed.mu.Unlock()
	if killed.claimed = false; killed.timer != nil {
		killed.timer.Stop()
	}
}

// finishStory runs the story to its end on a disk where at least the given batch was committed.
func finishStory(t *testing.T, d vfs.FS, promised uint64) {
	t.Helper()
	before, first := filesUnder(d, out), true
	l, err := tell(d, len(storyWidth), func(batch uint64) {
		if first && batch < promised {
			t.Fatalf("batch %d was committed, and the checkpoint is at %d", promised, batch)
		}
		if first && inOrder(filesUnder(d, out)) != storyText(int(batch)) {
			t.Fatalf("after a claim, the visible rows are not those of the %d committed batches", batch)
		}
		first = false
	})
	check(t, errors.Join(err, l.Close()))
	after := filesUnder(d, out)
	for name, text := range before {
		if after[name] != text {
			t.Fatalf("the visible file %s has changed", name)
		}
	}
	if got := inOrder(after); got != storyText(len(storyWidth)) {
		t.Fatalf("the output is not each row once, in order:\n%s", strings.ReplaceAll(got, "x", ""))
	}
}

// atStep calls do before the disk's step n, with other steps held up, and fails the step with its error.
func atStep(d vfs.FS, n int, do func() error) (vfs.FS, *bool) {
	var mu sync.Mutex
	reached := new(bool)
	return errorfs.Wrap(d, errorfs.InjectorFunc(func(errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if n--; n != -1 {
			return nil
		}
		*reached = true
		return do()
	})), reached
}

// everyStep tells the story over two runs, the first of which is killed with a part open, once for
// each step that the disk takes.
func everyStep(t *testing.T, interrupt func(t *testing.T, d *vfs.MemFS, promised uint64) error, after func(t *testing.T, d *vfs.MemFS, promised uint64, err error)) {
	for step := 0; ; step++ {
		mem := vfs.NewCrashableMem()
		var promised atomic.Uint64
		d, reached := atStep(mem, step, func() error { return interrupt(t, mem, promised.Load()) })
		l, err := tell(d, 1, promised.Store)
		if abandon(l); err == nil {
			l, err = tell(d, len(storyWidth), promised.Store)
		}
		err = errors.Join(err, l.Close())
		if !*reached {
			check(t, err)
			if step < 100 {
				t.Fatalf("the story has only %d steps", step)
			}
			return
		}
		after(t, mem, promised.Load(), err)
	}
}

func TestPowerCutAtEveryStep(t *testing.T) {
	type cut struct {
		disk     vfs.FS
		promised uint64
	}
	var cuts []cut
	random := rand.New(rand.NewPCG(1, 2))
	everyStep(t, func(_ *testing.T, d *vfs.MemFS, promised uint64) error {
		for _, kept := range []int{0, 50} {
			cuts = append(cuts, cut{d.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: kept, RNG: random}), promised})
		}
		return nil
	}, func(t *testing.T, _ *vfs.MemFS, _ uint64, err error) {
		check(t, err)
		for _, c := range cuts {
			finishStory(t, c.disk, c.promised)
			for _, name := range stagedFiles(c.disk, "job") {
				if !strings.Contains(name, "-5-") && !strings.HasSuffix(name, draftSuffix) {
					t.Fatalf("%s is left beside the last blob", name)
				}
			}
		}
		cuts = nil
	})
}

func TestDiskErrorAtEveryStep(t *testing.T) {
	everyStep(t, func(*testing.T, *vfs.MemFS, uint64) error { return errorfs.ErrInjected },
		func(t *testing.T, d *vfs.MemFS, promised uint64, err error) {
			if err == nil && inOrder(filesUnder(d, out)) != storyText(len(storyWidth)) {
				t.Fatal("a run that reported no error has left rows out")
			}
			finishStory(t, d, promised)
		})
}

// The run freezes, another takes over and gets some way, and the first wakes and goes on.
func TestFrozenRunWakesAtEveryStep(t *testing.T) {
	for _, ahead := range []int{0, 4} {
		var owner connector.Ledger
		var ownerErr error
		everyStep(t, func(_ *testing.T, d *vfs.MemFS, _ uint64) error {
			owner, ownerErr = tell(d, ahead, func(uint64) {})
			return nil
		}, func(t *testing.T, d *vfs.MemFS, promised uint64, _ error) {
			check(t, errors.Join(ownerErr, owner.Close()))
			finishStory(t, d, promised)
		})
	}
}

func TestPrunedNumberDoesNotCount(t *testing.T) {
	d := vfs.NewMem()
	old := contract.Open(t, sinkOn(d, tableAt(out, with{rolloverOption: "0 s"})), "job").Claim()
	owner := contract.Open(t, sinkOn(d, tableAt(out, nil)), "job").Claim()
	owner.Write(rows(0, 1))
	j := newJournal(disk{d}, out, "job")
	if all, _, _ := j.numbers(); !slices.Equal(all, []uint64{3}) {
		t.Fatalf("the manifests are %v, want the last alone", all)
	}
	if err := old.TryWrite(rows(100, 101)); !errors.Is(err, connector.ErrFenced) {
		t.Fatalf("a commit to a pruned number gave %v", err)
	}
	check(t, old.Close())
	if files := filesUnder(d, out); len(files) > 0 {
		t.Fatalf("the fenced run has published %v", files)
	}
	owner.Write(rows(1, 2))
	check(t, owner.Close())
	if got := inOrder(filesUnder(d, out)); got != jsonLines(0, 2) {
		t.Fatalf("the output is %q", got)
	}
}

func TestOldRunCannotChangeWhatTheNewOnePublished(t *testing.T) {
	d := vfs.NewMem()
	old := contract.Open(t, sinkOn(d, tableAt(out, nil)), "job").Claim()
	for id := range 100 {
		old.Write(rows(id, id+1))
	}
	part := must(d.OpenReadWrite(newJournal(disk{d}, out, "job").staged(stagedFiles(d, "job")[0]), vfs.WriteCategoryUnspecified))
	defer part.Close()
	size := must(part.Stat()).Size()
	must(part.WriteAt([]byte("not committed\n"), size))
	contract.Open(t, sinkOn(d, tableAt(out, nil)), "job").Claim()
	must(part.WriteAt([]byte("written on waking\n"), size))
	if files := filesUnder(d, out); len(files) != 1 || inOrder(files) != jsonLines(0, 100) {
		t.Fatalf("the output is %v", files)
	}
}

func TestIdleLedgerRollsByItselfAndThenRests(t *testing.T) {
	for _, c := range []struct {
		options       with
		hidden, shown time.Duration
	}{
		{nil, 8 * time.Second, 10 * time.Second},
		{with{inactivityOption: "2 s"}, 2500 * time.Millisecond, 3 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			mem := vfs.NewMem()
			var steps atomic.Int64
			d := errorfs.Wrap(mem, errorfs.InjectorFunc(func(errorfs.Op) error { steps.Add(1); return nil }))
			r := contract.Open(t, sinkOn(d, tableAt(out, c.options)), "job").Claim()
			start := time.Now()
			until := func(d time.Duration) { time.Sleep(time.Until(start.Add(d))); synctest.Wait() }
			r.Write(rows(0, 1))
			until(time.Second)
			r.Write(rows(1, 2))
			if until(c.hidden); len(filesUnder(mem, out)) != 0 {
				t.Fatal("the part has rolled early")
			}
			until(c.shown)
			if files := filesUnder(mem, out); len(files) != 1 || inOrder(files) != jsonLines(0, 2) {
				t.Fatalf("the output is %v", files)
			}
			steps.Store(0)
			if until(time.Minute); steps.Load() != 0 {
				t.Fatalf("with nothing open, the disk took %d steps", steps.Load())
			}
			r.Write(rows(2, 3))
		})
	}
}

func TestTimerTriesAgainAndAFencedOneDoesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mem := vfs.NewMem()
		failing := &errorfs.Toggle{Injector: errorfs.ErrInjected}
		r := contract.Open(t, sinkOn(errorfs.Wrap(mem, failing), tableAt(out, nil)), "job").Claim()
		r.Write(rows(0, 1))
		failing.On()
		time.Sleep(12 * time.Second)
		failing.Off()
		time.Sleep(retryRoll)
		if got := inOrder(filesUnder(mem, out)); got != jsonLines(0, 1) {
			t.Fatalf("after the disk has recovered, the output is %q", got)
		}
		r.Write(rows(1, 2))
		owner := contract.Open(t, sinkOn(mem, tableAt(out, nil)), "job").Claim()
		time.Sleep(20 * time.Second)
		owner.Write(rows(2, 3))
		check(t, owner.Close())
		if got := inOrder(filesUnder(mem, out)); got != jsonLines(0, 3) {
			t.Fatalf("the output is %q", got)
		}
	})
}

// Each try begins with a claim, which succeeds and asks for the roll at once.
func TestARollThatKeepsFailingRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries atomic.Int64
		d := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind == errorfs.OpOpen && strings.Contains(op.Path, "-parquet-") && tries.Add(1) < 100 {
				return errorfs.ErrInjected
			}
			return nil
		}))
		contract.Open(t, sinkOn(d, tableAt(out, with{formatOption: "parquet"})), "job").Claim().Write(rows(0, 1))
		if time.Sleep(10*time.Second + 2*retryRoll); tries.Swap(100) != 3 {
			t.Fatal("the roll was not tried once in each pause")
		}
	})
}

func TestSmallCommitTakesThreeSyncs(t *testing.T) {
	var syncs atomic.Int64
	d := errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData {
			syncs.Add(1)
		}
		return nil
	}))
	r := contract.Open(t, sinkOn(d, tableAt(out, with{rolloverOption: "1 h"})), "job").Claim()
	r.Write(rows(0, 1))
	syncs.Store(0)
	if r.Write(rows(1, 2), rows(2, 3)); syncs.Load() != 3 {
		t.Fatalf("%d syncs, want one each for the part, the manifest and its link", syncs.Load())
	}
}

func TestStoredManifest(t *testing.T) {
	stored := must(os.ReadFile("testdata/manifest-v1"))
	m := must(decodeManifest(stored))
	if c := m.checkpoint(); c.Epoch != 2 || c.Batch != 5 || string(c.Body) != "body" || len(m.files()) != 3 || m.Open[0].Size != 40 {
		t.Fatalf("the manifest reads as %+v", m)
	}
	for i := range stored {
		damaged := slices.Clone(stored)
		damaged[i] ^= 0x10
		if _, err := decodeManifest(damaged); err == nil {
			t.Fatalf("a change to byte %d went unnoticed", i)
		}
		if _, err := decodeManifest(stored[:i]); err == nil {
			t.Fatalf("a cut at byte %d went unnoticed", i)
		}
	}
	_, err := decodeManifest([]byte("pawl-manifest 2 another layout"))
	wantError(t, err, "format version 2")
}

func TestDamageIsNamed(t *testing.T) {
	d, ctx := vfs.NewMem(), t.Context()
	l := must(tell(d, 1, func(uint64) {}))
	abandon(l)
	j := l.(*ledger).journal
	m := must(j.latest())
	overwrite := func(path string) { must(d.Create(path, vfs.WriteCategoryUnspecified)).Close() }

	overwrite(j.staged(m.Blobs["1"].File))
	_, err := l.Blob(ctx, "1")
	wantError(t, err, m.Blobs["1"].File, "damaged")
	overwrite(j.staged(m.Open[0].File))
	_, err = tell(d, 1, func(uint64) {})
	wantError(t, err, m.Open[0].File, "holds 0 bytes")
	overwrite(j.manifestPath(must(j.latest()).Number))
	_, err = l.Load(ctx)
	wantError(t, err, j.manifests, "damaged")
	_, highest, _ := j.numbers()
	check(t, errors.Join(d.Remove(j.manifestPath(highest)), d.Remove(j.staged(m.Blobs["1"].File))))
	_, err = l.Load(ctx)
	wantError(t, err, j.manifests, "lost its manifest", "delete "+filepath.Dir(j.manifests)+" to")
	_, err = l.Blob(ctx, "1")
	wantError(t, err, m.Blobs["1"].File, "damaged", "does not exist")

	check(t, d.RemoveAll(filepath.Dir(j.manifests)))
	finishStory(t, d, 0)
}

func TestMovedFolderIsNotANewJob(t *testing.T) {
	before, after := filepath.Join(t.TempDir(), "out"), filepath.Join(t.TempDir(), "out")
	r := contract.Open(t, sinkOn(vfs.Default, tableAt(before, nil)), pathID(before)).Claim()
	r.Write(rows(0, 1))
	check(t, errors.Join(r.Close(), os.Rename(before, after)))
	_, err := contract.Open(t, sinkOn(vfs.Default, tableAt(after, nil)), pathID(after)).Ledger.Load(t.Context())
	wantError(t, err, "'moved-from' = '"+before+"'")
	if at := contract.Open(t, sinkOn(vfs.Default, tableAt(after, nil)), pathID(before)).Claim().At; at.Batch != 1 {
		t.Fatalf("under its old name the job is at batch %d", at.Batch)
	}
}
