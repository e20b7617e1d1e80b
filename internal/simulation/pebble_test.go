package simulation

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/connectors/embedded"
	"github.com/pawl-sql/pawl/internal/types"
)

// pebbleDisk is the real embedded store, with its ledger, on a file system that forgets what was
// not synced. Each change is a line in one queue.
type pebbleDisk struct {
	world *world
	files *vfs.MemFS
	store *embedded.Store
	table connector.Table
	sink  connector.Sink
	// acknowledged is what was visible after the last commit that succeeded.
	acknowledged []change
	// beforeSync, if set, is called once, when Pebble has written its log and is about to sync it.
	beforeSync atomic.Pointer[func() error]
}

var background = context.Background()

func newPebbleDisk(w *world) *pebbleDisk {
	d := &pebbleDisk{world: w, table: connector.Table{Name: "changes", Columns: []connector.Field{{Name: "line", Type: types.String()}}}}
	d.open(vfs.NewCrashableMem())
	return d
}

func (d *pebbleDisk) open(files *vfs.MemFS) {
	if d.store != nil {
		_ = d.store.Close() // its log may have failed
	}
	d.files = files
	d.store = embedded.NewOn("store", errorfs.Wrap(files, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) && strings.HasSuffix(op.Path, ".log") {
			if call := d.beforeSync.Swap(nil); call != nil {
				return (*call)()
			}
		}
		return nil
	})))
	var err error
	if d.sink, err = d.store.Connector().NewSink(d.table, connector.Feed{}); d.world.must(err) {
		d.world.must(d.sink.Prepare(background))
	}
}

// survivors returns what a power cut now would leave. That is none of the unsynced data or all of
// it, because the file system would choose a part in the order of a Go map.
func (d *pebbleDisk) survivors(percent int) *vfs.MemFS {
	return d.files.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rand.New(rand.NewPCG(0, 0))})
}

// losePower kills every run, since they share a machine with the store.
func (d *pebbleDisk) losePower(left *vfs.MemFS) {
	d.world.killAll()
	d.reopen(left)
}

func (d *pebbleDisk) reopen(files *vfs.MemFS) {
	d.open(files)
	if now := d.visible(); len(now) < len(d.acknowledged) || !slices.Equal(now[:len(d.acknowledged)], d.acknowledged) {
		d.world.violate("the embedded store had committed %d rows, and now holds %d", len(d.acknowledged), len(now))
	}
}

func (d *pebbleDisk) ledger(job string) connector.Ledger {
	ledger, err := d.store.Home().Open(background, job)
	d.world.must(err)
	return ledger
}

func (d *pebbleDisk) load(job string) connector.Checkpoint {
	stored, err := d.ledger(job).Load(background)
	d.world.must(err)
	return stored
}

func (d *pebbleDisk) blob(job, name string) ([]byte, error) {
	return d.ledger(job).Blob(background, name)
}
func (d *pebbleDisk) forget(job string) error { return d.ledger(job).Forget(background) }

func (d *pebbleDisk) commit(job string, c connector.Commit, changes []change) error {
	w := d.world
	txn, err := d.ledger(job).Begin(background, "")
	if !w.must(err) {
		return err
	}
	c.Receipts = []connector.Receipt{{Sink: d.sink, Data: d.stage(changes)}}
	var left *vfs.MemFS
	var full bool
	var fault func() error
	kept := 100 * w.random.IntN(2)
	if w.rolls(lostWrite) {
		fault = func() error { left = d.survivors(kept); return nil }
	} else if w.rolls(pebbleFullDisk) {
		fault = func() error { full = true; return errFullDisk }
	}
	if fault != nil {
		d.beforeSync.Store(&fault)
	}
	err = txn.Commit(background, c)
	d.beforeSync.Store(nil)
	switch {
	case left != nil:
		w.count(powerCut)
		if d.losePower(left); d.load(job).Version == c.Expect {
			w.count(lostWrite)
		}
		return errKilled
	case full:
		w.count(pebbleFullDisk)
		if d.reopen(d.files); err == nil {
			w.violate("a commit succeeded though its log was not synced")
		}
		return errFullDisk
	case !errors.Is(err, connector.ErrFenced) && w.must(err):
		w.count(pebbleCommit)
		d.acknowledged = d.visible()
	}
	return err
}

func (d *pebbleDisk) stage(changes []change) []byte {
	lines := column.NewBuilders(types.Forms(d.table.Columns))
	for _, c := range changes {
		lines[0].AppendString(fmt.Sprint(c.table, " ", c.by, c.values[0], c.values[1], c.values[2]))
	}
	writer, err := d.sink.NewWriter(background, connector.Attempt{})
	if !d.world.must(err) {
		return nil
	}
	_, err = writer.Write(background, connector.Batch{Columns: lines.Finish(), Rows: len(changes)})
	d.world.must(err)
	receipt, err := writer.Finish(background)
	d.world.must(err)
	return receipt
}

func (d *pebbleDisk) visible() []change {
	var read lineReader
	source, err := d.store.Connector().NewSource(d.table, connector.Scan{Columns: []int{0}})
	if !d.world.must(err) {
		return nil
	}
	plan, err := source.Plan(background, connector.Request{Workers: 1})
	d.world.must(err)
	for _, span := range plan.Spans {
		_, err := source.Read(background, span, &read)
		d.world.must(err)
	}
	return read
}

type lineReader []change

func (r *lineReader) Reject(bad *connector.BadRecord) error { return bad }

func (r *lineReader) Emit(batch connector.Batch) error {
	for i := range batch.Rows {
		var c change
		if _, err := fmt.Sscan(column.StringsOf(batch.Columns[0]).Text(i), &c.table, &c.by, &c.values[0], &c.values[1], &c.values[2]); err != nil {
			return err
		}
		*r = append(*r, c)
	}
	return nil
}
