package embedded

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/store"
)

// jobsTable is the sorted table that holds all ledgers. In its keys, a stored format, a job is
// its name's length as a varint, then the name.
//
//	'j' job 'b' name   a blob
//	'j' job 'c'        the checkpoint's body
//	'j' job 'v'        its epoch and batch, as big-endian 64-bit numbers
//	'w' job id         empty: the job has written to the table with this ID
const jobsTable = "$jobs"

const (
	jobSpace     = 'j'
	writtenSpace = 'w'

	blobPart    = 'b'
	bodyPart    = 'c'
	versionPart = 'v'
)

func jobKey(space byte, job string, parts ...byte) []byte {
	return append(append(binary.AppendUvarint([]byte{space}, uint64(len(job))), job...), parts...)
}

func encodeVersion(v connector.Version) []byte {
	return be.AppendUint64(be.AppendUint64(nil, v.Epoch), v.Batch)
}

type home struct{ db *store.Store }

func (home) ID() string { return connectorName }

// Limits keep memory in bounds: a transaction's rows are held twice while it commits, beside
// those of the next.
func (home) Limits() connector.Limits { return connector.Limits{Bytes: 16 << 20, BlobBytes: 4 << 20} }

func (h home) Open(_ context.Context, job string) (connector.Ledger, error) {
	return &ledger{db: h.db, job: job}, nil
}

// ledger is also its own transaction, because nothing reaches the store before the commit.
type ledger struct {
	db  *store.Store
	job string
	// jobs is the ID of jobsTable, once it is known.
	jobs atomic.Uint64
}

func (l *ledger) Begin(context.Context, string) (connector.Txn, error) { return l, nil }
func (l *ledger) Handle() []byte                                       { return nil }
func (l *ledger) Abort(context.Context)                                {}
func (l *ledger) Close() error                                         { return nil }

func (l *ledger) table(ctx context.Context) (store.ID, error) {
	if l.jobs.Load() == 0 {
		jobs, err := l.db.Table(ctx, jobsTable)
		if err != nil {
			return 0, err
		}
		l.jobs.Store(uint64(jobs.ID))
	}
	return store.ID(l.jobs.Load()), nil
}

func (l *ledger) createTable(ctx context.Context) (store.ID, error) {
	if l.jobs.Load() == 0 {
		jobs, err := l.db.Create(ctx, store.Table{Name: jobsTable, Kind: store.Sorted})
		if err != nil {
			return 0, err
		}
		l.jobs.Store(uint64(jobs.ID))
	}
	return store.ID(l.jobs.Load()), nil
}

// get returns the values of those keys that exist.
func (l *ledger) get(ctx context.Context, keys ...[]byte) (store.Rows, error) {
	jobs, err := l.table(ctx)
	if errors.Is(err, store.ErrNoTable) {
		return store.Rows{}, nil
	} else if err != nil {
		return store.Rows{}, err
	}
	found, err := l.db.Get(ctx, jobs, store.RowsOf(keys...))
	return found.Values, err
}

func (l *ledger) blobKey(name string) []byte {
	return append(jobKey(jobSpace, l.job, blobPart), name...)
}

func (l *ledger) Load(ctx context.Context) (connector.Checkpoint, error) {
	values, err := l.get(ctx, jobKey(jobSpace, l.job, versionPart), jobKey(jobSpace, l.job, bodyPart))
	if err != nil || values.Len() == 0 {
		return connector.Checkpoint{}, err
	}
	if values.Len() != 2 || len(values.At(0)) != len(encodeVersion(connector.Version{})) {
		return connector.Checkpoint{}, fmt.Errorf("the checkpoint of job %s is damaged", l.job)
	}
	version := connector.Version{Epoch: be.Uint64(values.At(0)), Batch: be.Uint64(values.At(0)[8:])}
	return connector.Checkpoint{Version: version, Body: values.At(1)}, nil
}

func (l *ledger) Blob(ctx context.Context, name string) ([]byte, error) {
	values, err := l.get(ctx, l.blobKey(name))
	if err != nil {
		return nil, err
	}
	if values.Len() == 0 {
		return nil, fmt.Errorf("the embedded store has no blob %s of job %s", name, l.job)
	}
	return values.At(0), nil
}

// Claim needs no lock: it changes the version, on which every older transaction is conditional.
func (l *ledger) Claim(ctx context.Context, next func(connector.Checkpoint) (connector.Checkpoint, error)) (connector.Checkpoint, error) {
	for {
		old, err := l.Load(ctx)
		if err != nil {
			return connector.Checkpoint{}, err
		}
		claimed, err := next(old)
		if err != nil {
			return connector.Checkpoint{}, err
		}
		if err := l.Commit(ctx, connector.Commit{Expect: old.Version, Checkpoint: claimed}); !errors.Is(err, connector.ErrFenced) {
			return claimed, err
		}
	}
}

func (l *ledger) Commit(ctx context.Context, c connector.Commit) error {
	jobs, err := l.createTable(ctx)
	if err != nil {
		return err
	}
	versionKey := jobKey(jobSpace, l.job, versionPart)
	change := store.Commit{Conditions: []store.Condition{
		{Table: jobs, Key: versionKey, Value: encodeVersion(c.Expect), Absent: c.Expect == connector.Version{}},
	}}
	put := func(key, value []byte, deleted bool) {
		values := store.Rows{Offsets: []int32{0, int32(len(value))}, Data: value}
		change.Writes = append(change.Writes, store.Write{Table: jobs, Keys: store.RowsOf(key), Values: values, Deletes: []bool{deleted}})
	}
	put(versionKey, encodeVersion(c.Checkpoint.Version), false)
	put(jobKey(jobSpace, l.job, bodyPart), c.Checkpoint.Body, false)
	for _, blob := range c.Put {
		put(l.blobKey(blob.Name), blob.Data, false)
	}
	for _, name := range c.Delete {
		put(l.blobKey(name), nil, true)
	}

	var touched []*table
	for _, receipt := range c.Receipts {
		s, ok := receipt.Sink.(*sink)
		if !ok {
			return fmt.Errorf("the embedded store cannot commit the rows of %s", receipt.Sink.ID())
		}
		stored, err := s.stored(ctx)
		if err != nil {
			return err
		}
		if err := s.apply(stored.ID, receipt.Data, &change); err != nil {
			return err
		}
		if !slices.Contains(touched, s.table) {
			touched = append(touched, s.table)
			put(be.AppendUint64(jobKey(writtenSpace, l.job), uint64(stored.ID)), nil, false)
		}
	}
	for _, advance := range c.Advances {
		q, ok := advance.Source.(*queueSource)
		if !ok {
			return fmt.Errorf("the embedded store cannot move the position in %s", advance.Source.ID())
		}
		advances, err := q.advances(l.job, advance.From, advance.To)
		if err != nil {
			return err
		}
		change.Advances, touched = append(change.Advances, advances...), append(touched, q.table)
	}
	return l.explain(ctx, l.db.Commit(ctx, change), touched)
}

func (l *ledger) explain(ctx context.Context, err error, touched []*table) error {
	if errors.Is(err, store.ErrConsumerAhead) {
		return fmt.Errorf("%w, where the job's checkpoint is; give each job a '%s' of its own, or put both in one place with pawl reset --to-offset", err, consumerOption)
	}
	if !errors.Is(err, store.ErrConflict) && !errors.Is(err, store.ErrNoTable) {
		return err
	}
	for _, t := range touched { // dropping a table may also have forgotten the job
		now, err := l.db.Table(ctx, t.Name)
		if found := t.found.Load(); errors.Is(err, store.ErrNoTable) || err == nil && found != nil && now.ID != found.ID {
			return t.explain(store.ErrNoTable)
		}
	}
	if errors.Is(err, store.ErrConflict) {
		return connector.ErrFenced
	}
	return err
}
