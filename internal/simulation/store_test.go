package simulation

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/pawl-sql/pawl/connector"
)

const outboxSuffix = "#outbox"

// store is a server with transactions, which can fail in every way that connector.Store allows.
type store struct {
	world  *world
	id     string
	limits connector.Limits
	// needsHandle has writers wait for the transaction, as those of YTsaurus do.
	needsHandle bool
	disk        disk
	staged      []*staging
}

// staging is the rows of one writer.
type staging struct {
	job     string
	epoch   uint64
	changes []change
}

func (w *world) store(id string) *store {
	if w.stores[id] == nil {
		w.stores[id] = &store{world: w, id: id, disk: newMemoryDisk()}
	}
	return w.stores[id]
}

// apply carries out a claim or a commit of process p.
func (s *store) apply(p *process, job string, c connector.Commit) error {
	w := s.world
	var changes []change
	for _, receipt := range c.Receipts {
		number, err := strconv.Atoi(string(receipt.Data))
		if !w.must(err) {
			return err
		}
		changes = append(changes, s.staged[number].changes...)
	}
	if err := s.admit(c, changes); err != nil {
		return err
	}
	before := s.disk.load(job).Version
	err := s.disk.commit(job, c, changes)
	if s.disk.load(job).Version != before {
		s.landed(p, job, c, changes)
	}
	return err
}

func (s *store) admit(c connector.Commit, changes []change) error {
	w := s.world
	for _, blob := range c.Put {
		if s.limits.BlobBytes > 0 && len(blob.Data) > s.limits.BlobBytes {
			w.violate("blob %s is over the store's limit", blob.Name)
		}
	}
	switch {
	case s.limits.Rows > 0 && len(changes) > int(s.limits.Rows):
		w.count(tooLarge)
		return connector.ErrTooLarge
	case slices.ContainsFunc(changes, func(c change) bool { return w.defectOf(c.row) == rejected }):
		w.count(rejectedRow)
		return connector.ErrRejected
	case s.disk != disk(w.pebble) && w.strikes(fullDisk):
		return errFullDisk
	}
	return nil
}

func (s *store) landed(p *process, job string, c connector.Commit, changes []change) {
	w, home := s.world, !strings.HasSuffix(job, outboxSuffix)
	if w.tracing {
		var blobs uint64
		for _, blob := range c.Put {
			blobs = xxh3.HashSeed(blob.Data, blobs)
		}
		w.note("%s stores %s %+v with %v and blobs %x", s.id, job, c.Checkpoint.Version, changes, blobs)
	}
	switch {
	case c.Checkpoint.Epoch != c.Expect.Epoch:
		for _, staged := range s.staged {
			if staged.job == job && staged.epoch < c.Checkpoint.Epoch {
				staged.changes = nil
			}
		}
		if home {
			w.owner, p.claimed = p, true
		}
		return
	case !home:
		w.count(outboxCommit)
	case w.committer != nil && w.committer.workers != p.workers:
		w.count(newParallelism)
	}
	if home {
		w.committer = p
	}
	if w.auditor != nil {
		w.auditor.committed(s, job, home)
	}
}

// connection is a store as one process reaches it.
type connection struct {
	store *store
	p     *process
}

func (c connection) ID() string               { return c.store.id }
func (c connection) Limits() connector.Limits { return c.store.limits }

func (c connection) Open(_ context.Context, job string) (connector.Ledger, error) {
	return ledger{c, job}, nil
}

type ledger struct {
	connection
	job string
}

func (l ledger) Load(ctx context.Context) (stored connector.Checkpoint, err error) {
	err = l.p.call(ctx, "load", func() error {
		stored = l.store.disk.load(l.job)
		return nil
	})
	return stored, err
}

func (l ledger) Blob(ctx context.Context, name string) (data []byte, err error) {
	err = l.p.call(ctx, "get a blob", func() (err error) {
		data, err = l.store.disk.blob(l.job, name)
		return err
	})
	return data, err
}

func (l ledger) Claim(ctx context.Context, next func(connector.Checkpoint) (connector.Checkpoint, error)) (connector.Checkpoint, error) {
	for {
		stored, err := l.Load(ctx)
		if err != nil {
			return stored, err
		}
		claimed, err := next(stored)
		if err == nil {
			err = l.send(ctx, "claim", connector.Commit{Expect: stored.Version, Checkpoint: claimed})
		}
		if !errors.Is(err, connector.ErrFenced) {
			return claimed, err
		}
	}
}

// send may leave the request in flight, to land after its sender has given up on it or died.
func (l ledger) send(ctx context.Context, what string, c connector.Commit) error {
	w := l.p.world
	if l.p.dead {
		return errKilled
	}
	if !w.rolls(lateCommit) {
		return l.p.call(ctx, what, func() error { return l.store.apply(l.p, l.job, c) })
	}
	w.note("the %s times out", what)
	w.start(nil, "in flight", w.upTo(longDelay), func() {
		if err := l.store.apply(l.p, l.job, c); err == nil {
			w.count(lateCommit)
		} else if errors.Is(err, connector.ErrFenced) {
			w.count(fencedLateCommit)
		}
	})
	return errLost
}

func (l ledger) Begin(ctx context.Context, attempt string) (connector.Txn, error) {
	return txn{l, attempt}, l.p.request(ctx, "begin")
}

func (l ledger) Forget(ctx context.Context) error {
	return l.p.call(ctx, "forget", func() error { return l.store.disk.forget(l.job) })
}

func (ledger) Close() error { return nil }

type txn struct {
	ledger
	attempt string
}

func (t txn) Handle() []byte      { return []byte(t.attempt) }
func (txn) Abort(context.Context) {}

func (t txn) Commit(ctx context.Context, c connector.Commit) error {
	if t.p.replaced() && !t.p.dead {
		t.p.world.count(oldRunWakes)
	}
	return t.send(ctx, "commit", c)
}
