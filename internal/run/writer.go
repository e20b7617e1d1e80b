package run

import (
	"context"
	"fmt"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
)

// writer is a sink's step. It stages rows in the sink, or packs them for the outbox.
type writer struct {
	worker *Worker
	sink   int
	reject func(connector.Batch, []connector.Field, []connector.RowError) error
	// At most one is set, from an attempt's first row to its Flush.
	staging connector.Writer
	packer  *commit.Packer
	// staged is the size of the rows given to staging.
	staged int64
}

func (o *writer) Process(ctx context.Context, _ int, rows connector.Batch) error {
	w, sink := o.worker, o.worker.graph.sinks[o.sink]
	size := rows.Size()
	w.report.Counts.WrittenBytes += int64(size)
	if w.task.Outbox[o.sink] {
		if o.packer == nil {
			o.packer = commit.NewPacker(sink.Fields)
		}
		o.count(rows.Rows)
		if err := o.packer.Add(rows); err != nil {
			return o.failed(err)
		}
		return w.hold(size)
	}
	if o.staging == nil {
		id := w.task.Attempt
		staging, err := sink.NewWriter(ctx, connector.Attempt{
			Job: w.home.Job, ID: id, Epoch: w.task.Epoch, Worker: w.index, Workers: w.graph.workers, Remote: w.graph.remote,
			Handle: func(ctx context.Context) ([]byte, error) { return w.awaitHandle(ctx, id) },
		})
		if err != nil {
			return o.failed(err)
		}
		o.staging, o.staged = staging, 0
	}
	if o.staged += int64(size); o.overflows() {
		return connector.Mark(fmt.Errorf("a worker has %d bytes of one batch for %s", o.staged, sink.ID()), connector.ErrTooLarge)
	}
	faults, err := o.staging.Write(ctx, rows)
	if err != nil {
		return o.failed(err)
	}
	o.count(rows.Rows - len(faults))
	for i := range faults {
		faults[i].Err = o.failed(faults[i].Err)
	}
	return o.reject(rows, sink.Fields, faults)
}

// overflows reports whether the batch is far past its store's limit, as when a join multiplies its
// rows. Such a store may keep them in memory until the commit, so the batch must not run to its end.
func (o *writer) overflows() bool {
	g := o.worker.graph
	store := g.sinks[o.sink].Store()
	return store != nil && store.Limits().Bytes > 0 && o.staged > max(2*store.Limits().Bytes, g.heldBytes/int64(2*g.workers))
}

func (o *writer) count(rows int) {
	if !o.worker.graph.sinks[o.sink].DeadLetters {
		o.worker.report.Counts.Written += int64(rows)
	}
}

func (o *writer) Flush(ctx context.Context) error {
	report := &o.worker.report
	switch {
	case o.packer != nil:
		data, err := o.packer.Finish()
		if err != nil {
			return o.failed(err)
		}
		report.Parcels = append(report.Parcels, commit.Parcel{Sink: o.sink, Data: data})
	case o.staging != nil:
		receipt, err := o.staging.Finish(ctx)
		if err != nil {
			return o.failed(err)
		}
		report.Receipts = append(report.Receipts, commit.Receipt{Sink: o.sink, Data: receipt})
	}
	o.staging, o.packer = nil, nil
	return nil
}

// discard drops what a task that failed had staged.
func (o *writer) discard() {
	if o.staging != nil {
		o.staging.Discard()
	}
	o.staging, o.packer = nil, nil
}

func (o *writer) failed(err error) error {
	if table := o.worker.graph.sinks[o.sink].Table; table != "" {
		return fmt.Errorf("write to %s: %w", table, err)
	}
	return err
}
