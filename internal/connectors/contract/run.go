package contract

import (
	"bytes"
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/connector"
)

// Run drives a sink and its ledger as one run of a job does. Its methods fail the test on an error,
// unless they return one.
type Run struct {
	Sink   connector.Sink
	Ledger connector.Ledger
	// At is the checkpoint that the run last claimed or committed.
	At connector.Checkpoint

	t      testing.TB
	ctx    context.Context
	job    string
	closed bool
	// twins holds, by ID, the sinks that write in place of one that commits.
	twins map[string][2]connector.Sink
}

// Remotely has the workers of a sink's table write as other processes do: through sinks of their
// own, which were never prepared. Only the bytes of handles and receipts pass between them.
func (r *Run) Remotely(open func() connector.Sink) *Run {
	twins := [2]connector.Sink{open(), open()}
	r.t.Cleanup(func() { twins[0].Close(); twins[1].Close() })
	r.twins[twins[0].ID()] = twins
	return r
}

// Open prepares the sink and opens the job's ledger. Both are closed when the test ends.
func Open(t testing.TB, sink connector.Sink, job string) *Run {
	t.Helper()
	r := &Run{Sink: sink, t: t, ctx: testContext(t), job: job, twins: map[string][2]connector.Sink{}}
	t.Cleanup(func() { sink.Close() })
	check(t, "prepare", sink.Prepare(r.ctx))
	var err error
	r.Ledger, err = sink.Store().Open(r.ctx, job)
	check(t, "open the ledger", err)
	t.Cleanup(func() { _ = r.Close() }) // a fenced or abandoned run may fail to close
	return r
}

// Claim raises the epoch.
func (r *Run) Claim() *Run {
	r.t.Helper()
	var err error
	r.At, err = r.Ledger.Claim(r.ctx, func(c connector.Checkpoint) (connector.Checkpoint, error) {
		c.Epoch++
		if len(c.Body) == 0 {
			c.Body = []byte("start")
		}
		return c, nil
	})
	check(r.t, "claim", err)
	return r
}

// Close closes the ledger, if it is open.
func (r *Run) Close() error {
	if r.closed {
		return nil
	}
	r.closed = true
	return r.Ledger.Close()
}

// Write commits one batch, with a writer for each of parts.
func (r *Run) Write(parts ...connector.Batch) {
	r.t.Helper()
	check(r.t, "write a batch", r.TryWrite(parts...))
}

// TryWrite is Write for a batch that may fail.
func (r *Run) TryWrite(parts ...connector.Batch) error {
	a := r.attempt()
	if err := a.begin(); err != nil {
		return err
	}
	var change connector.Commit
	for worker, rows := range parts {
		receipt, err := a.stage(r.Sink, worker, rows)
		if err != nil {
			a.txn.Abort(r.ctx)
			return err
		}
		change.Receipts = append(change.Receipts, receipt)
	}
	return a.commit(change)
}

func (r *Run) load() connector.Checkpoint {
	r.t.Helper()
	c, err := r.Ledger.Load(r.ctx)
	check(r.t, "load", err)
	return c
}

type attempt struct {
	run   *Run
	id    string
	epoch uint64
	txn   connector.Txn
	begun chan struct{}
	// refusal, if set, is what a writer gets in place of the handle.
	refusal error
}

func (r *Run) attempt() *attempt {
	return &attempt{run: r, id: strings.ToLower(rand.Text()[:16]), epoch: r.At.Epoch, begun: make(chan struct{})}
}

func (r *Run) begin() *attempt {
	r.t.Helper()
	a := r.attempt()
	check(r.t, "begin", a.begin())
	return a
}

func (a *attempt) begin() (err error) {
	if a.txn, err = a.run.Ledger.Begin(a.run.ctx, a.id); err == nil {
		close(a.begun)
	}
	return err
}

func (a *attempt) handle(ctx context.Context) ([]byte, error) {
	if a.refusal != nil {
		return nil, a.refusal
	}
	select {
	case <-a.begun:
		return bytes.Clone(a.txn.Handle()), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (a *attempt) writer(sink connector.Sink, worker int) (connector.Writer, error) {
	twins, remote := a.run.twins[sink.ID()]
	if remote {
		sink = twins[worker%len(twins)]
	}
	return sink.NewWriter(a.run.ctx, connector.Attempt{Job: a.run.job, ID: a.id, Epoch: a.epoch, Worker: worker, Remote: remote, Handle: a.handle})
}

func (a *attempt) stage(sink connector.Sink, worker int, rows connector.Batch) (connector.Receipt, error) {
	w, err := a.writer(sink, worker)
	if err != nil {
		return connector.Receipt{}, err
	}
	// Two calls, so that a writer meets sliced arrays and has to keep what it was given before.
	for _, half := range []connector.Batch{rows.Slice(0, rows.Rows/2), rows.Slice(rows.Rows/2, rows.Rows)} {
		if half.Rows == 0 {
			continue
		}
		faults, err := w.Write(a.run.ctx, half)
		if err == nil && len(faults) > 0 {
			err = faults[0].Err
		}
		if err != nil {
			w.Discard()
			return connector.Receipt{}, err
		}
	}
	data, err := w.Finish(a.run.ctx)
	if err != nil {
		w.Discard()
	}
	return connector.Receipt{Sink: sink, Data: bytes.Clone(data)}, err
}

func (a *attempt) staged(worker int, rows connector.Batch) connector.Receipt {
	a.run.t.Helper()
	receipt, err := a.stage(a.run.Sink, worker, rows)
	check(a.run.t, "stage", err)
	return receipt
}

// commit fills in the run's version and the next checkpoint.
func (a *attempt) commit(change connector.Commit) error {
	r := a.run
	change.Expect = r.At.Version
	change.Checkpoint = connector.Checkpoint{Version: r.At.Version, Body: []byte("after \x00\xff" + a.id)}
	change.Checkpoint.Batch++
	err := a.txn.Commit(r.ctx, change)
	if err == nil {
		r.At = change.Checkpoint
	}
	return err
}

func receipts(all ...connector.Receipt) connector.Commit { return connector.Commit{Receipts: all} }
