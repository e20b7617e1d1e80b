package commit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pawl-sql/pawl/connector"
)

// follower applies an outbox to a store, exactly once, under that store's own checkpoint.
type follower struct {
	session *session
	book    *book
	sinks   []Sink
	// claimedUnder is the home epoch of the last claim, and 0 after a failure.
	claimedUnder uint64
	done         delivered
}

// load is rows of an entry for one sink.
type load struct {
	sink *Sink
	rows connector.Batch
}

func (f *follower) deliver(ctx context.Context, box outbox, blobs []connector.Blob) error {
	var loads []load
	var total, step int
	for {
		if err := f.claim(ctx, box); err != nil {
			return err
		}
		next := delivered{Home: f.session.home.store.ID(), Entry: box.Entry}
		if f.done.Entry == box.Entry {
			next = f.done
		}
		if next.Whole || len(box.Parcels) == 0 {
			return nil
		}
		if loads == nil {
			var err error
			if loads, total, err = f.unpack(ctx, box, blobs); err != nil {
				return err
			}
			step = total
		}
		step = min(step, total-next.Rows)
		if limit := int(f.book.store.Limits().Rows); limit > 0 {
			step = min(step, max(limit*3/4, 1))
		}
		part := window(loads, next.Rows, step)
		next.Rows += step
		next.Whole = next.Rows == total
		err := f.apply(ctx, box, part, next)
		switch {
		case err == nil:
			step *= 2
		case !errors.Is(err, connector.ErrRejected) && !errors.Is(err, connector.ErrTooLarge):
			return err
		case step > 1:
			step /= 2
		default:
			if err := f.skip(ctx, box, part[0], err, next); err != nil {
				return err
			}
		}
	}
}

// claim fences the store if that is due, and checks that it stands just where box continues.
func (f *follower) claim(ctx context.Context, box outbox) error {
	s := f.session
	epoch := s.home.version.Epoch
	// Dead letters may outlive their job, and their table may be emptied.
	lenient := !slices.ContainsFunc(f.sinks, func(sink Sink) bool { return !sink.DeadLetters })
	if f.claimedUnder != epoch {
		// A run that wakes must not fence its successor here. The check at home leaves a small
		// window for that, and the stored epoch closes it.
		if err := s.stillOwner(ctx); err != nil {
			return err
		}
		f.done = delivered{}
		err := f.book.claim(ctx, func(e *envelope) error {
			if e.HomeEpoch > epoch && !lenient {
				return errOutOfStep
			}
			e.Owner, e.HomeEpoch = s.owner, epoch
			return nil
		}, &f.done)
		if err != nil {
			return err
		}
		f.claimedUnder = epoch
	}
	switch {
	case f.done.Entry == box.Entry && (f.done.Whole || len(box.Parcels) > 0):
	case f.done.Entry == box.Follows && len(box.Parcels) > 0 && (f.done.Whole || box.Follows == ""):
	case lenient:
		return s.stillOwner(ctx)
	default:
		return errOutOfStep
	}
	return nil
}

var errOutOfStep = errors.New("it does not hold the rows that the job's checkpoint says it does, so one of the two stores was " +
	"restored or cleared: restore both to the same batch, or start from the beginning with pawl reset --forget")

func (f *follower) unpack(ctx context.Context, box outbox, blobs []connector.Blob) (loads []load, rows int, err error) {
	for _, parcel := range box.Parcels {
		at := slices.IndexFunc(f.sinks, func(sink Sink) bool { return sink.ID() == parcel.Sink && sink.Table == parcel.Table })
		if at < 0 { // the table may have been renamed
			at = slices.IndexFunc(f.sinks, func(sink Sink) bool { return sink.ID() == parcel.Sink })
		}
		if at < 0 {
			return nil, 0, owed(parcel.Sink, errors.New("the script no longer writes there"))
		}
		var data []byte
		if i := slices.IndexFunc(blobs, func(b connector.Blob) bool { return b.Name == parcel.Blob }); i >= 0 {
			data = blobs[i].Data
		} else if data, err = f.session.home.blob(ctx, parcel.Blob); err != nil {
			return nil, 0, err
		}
		batches, err := Unpack(f.sinks[at].Fields, data)
		if err != nil {
			return nil, 0, owed(parcel.Sink, err)
		}
		for _, batch := range batches {
			loads, rows = append(loads, load{&f.sinks[at], batch}), rows+batch.Rows
		}
	}
	return loads, rows, nil
}

// window returns n rows of loads, after the first skip.
func window(loads []load, skip, n int) (part []load) {
	for _, l := range loads {
		if from, to := max(skip, 0), min(skip+n, l.rows.Rows); from < to {
			part = append(part, load{l.sink, l.rows.Slice(from, to)})
		}
		skip -= l.rows.Rows
	}
	return part
}

// skip passes over the one row of l, which the store will not take, and keeps it as a dead letter.
func (f *follower) skip(ctx context.Context, box outbox, l load, cause error, next delivered) error {
	if err := f.reject(box, l, connector.RowError{Err: cause}, &next); err != nil {
		return err
	}
	before := f.done
	if err := f.claim(ctx, box); err != nil || f.done.Entry != before.Entry || f.done.Rows != before.Rows {
		return err
	}
	return f.apply(ctx, box, nil, next)
}

func (f *follower) reject(box outbox, l load, fault connector.RowError, next *delivered) error {
	s := f.session
	letter := Letter{Reason: fmt.Sprintf("write to %s: %v", l.sink.Table, fault.Err), Sink: l.sink.Table}
	if box.Origin != nil {
		letter.Record = *box.Origin
	} else {
		letter.Record.Raw = s.env.ShowRow(l.sink.Fields, l.rows, fault.Row)
	}
	if l.sink.DeadLetters || !s.job.Bounds.KeepsDeadLetters {
		return letter.Stop()
	}
	next.Rejected = append(slices.Clip(next.Rejected), letter)
	return nil
}

// apply writes part and stores next in one transaction.
func (f *follower) apply(ctx context.Context, box outbox, part []load, next delivered) (err error) {
	defer func() {
		if err != nil {
			f.claimedUnder = 0
		}
	}()
	id := f.session.newAttempt()
	txn, err := f.book.ledger.Begin(ctx, id)
	if err != nil {
		return err
	}
	attempt := connector.Attempt{
		Job: f.book.name, ID: id, Epoch: f.book.version.Epoch, Workers: 1,
		Handle: func(context.Context) ([]byte, error) { return txn.Handle(), nil },
	}
	var c connector.Commit
	for i, sink := range f.sinks {
		own := slices.DeleteFunc(slices.Clone(part), func(l load) bool { return l.sink != &f.sinks[i] })
		if len(own) == 0 {
			continue
		}
		receipt, err := f.write(ctx, box, attempt, own, &next)
		if err != nil {
			txn.Abort(ctx)
			return err
		}
		c.Receipts = append(c.Receipts, connector.Receipt{Sink: sink.Sink, Data: receipt})
	}
	if err := f.book.commit(ctx, txn, id, c, next); err != nil {
		return err
	}
	f.done = next
	return nil
}

func (f *follower) write(ctx context.Context, box outbox, attempt connector.Attempt, loads []load, next *delivered) (receipt []byte, err error) {
	writer, err := loads[0].sink.NewWriter(ctx, attempt)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			writer.Discard()
		}
	}()
	for _, l := range loads {
		faults, err := writer.Write(ctx, l.rows)
		if err != nil {
			return nil, err
		}
		for _, fault := range faults {
			if err := f.reject(box, l, fault, next); err != nil {
				return nil, err
			}
		}
	}
	return writer.Finish(ctx)
}
