package kafka

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/clock"
)

// store is a cluster with its checkpoint topic.
type store struct {
	client        clientConfig
	topic, prefix string
}

func (s store) ID() string { return "kafka://" + strings.Join(s.client.servers, ",") + "/" + s.topic }

func (store) Limits() connector.Limits {
	return connector.Limits{Bytes: 64 << 20, BlobBytes: 900 << 10}
}

func (s store) Open(_ context.Context, job string) (connector.Ledger, error) {
	c := &cluster{clientConfig: s.client}
	return &ledger{journal: &journal{cluster: c, topic: s.topic, prefix: []byte(job + "\x00")}, name: s.transactionalID(job)}, nil
}

// transactionalID is readable in a broker's log, and its hash keeps jobs apart.
func (s store) transactionalID(job string) string {
	readable := strings.Map(func(r rune) rune {
		if checkTopicName("a"+string(r)) != nil {
			return '_'
		}
		return r
	}, job)
	hash := sha256.Sum256([]byte(s.topic + "\x00" + job))
	return fmt.Sprintf("%s-%.60s-%x", s.prefix, readable, hash[:8])
}

// ledger needs no read to check a commit's version: while its producer's epoch stands, nobody
// else has written since its claim. A transaction reaches Kafka only when it commits.
type ledger struct {
	journal *journal
	name    string
	created bool
	// producer is nil until a claim, and after a failure. Then abandoned may have a transaction open.
	producer, abandoned *producer
	version             connector.Version
	fenced              bool
}

func (l *ledger) Load(ctx context.Context) (connector.Checkpoint, error) {
	h, err := l.journal.load(ctx)
	return h.Checkpoint, err
}

func (l *ledger) Blob(ctx context.Context, name string) ([]byte, error) {
	return l.journal.blob(ctx, name)
}

func (l *ledger) Claim(ctx context.Context, next func(connector.Checkpoint) (connector.Checkpoint, error)) (c connector.Checkpoint, err error) {
	if err := l.deferToOwner(ctx, next); err != nil {
		return c, err
	}
	stored, err := l.fence(ctx)
	if err != nil {
		return c, err
	}
	if c, err = next(stored.Checkpoint); err != nil {
		l.producer = nil
		return connector.Checkpoint{}, err
	}
	err = l.write(ctx, load{}, connector.Commit{Checkpoint: c}, head{c, l.name}.encode())
	if errors.Is(err, connector.ErrFenced) {
		l.fenced = false // there is nobody to defer to: this run is the one that is taking over
	}
	return c, err
}

// deferToOwner fails if next refuses the stored checkpoint, so that a stale run exits without
// fencing the owner. A run that was just fenced gives the newcomer time to store its claim.
func (l *ledger) deferToOwner(ctx context.Context, next func(connector.Checkpoint) (connector.Checkpoint, error)) error {
	const grace, step = 2 * time.Second, 50 * time.Millisecond
	for began := time.Now(); ; {
		stored, err := l.Load(ctx)
		if err == nil && stored.Epoch > l.version.Epoch {
			l.abandoned = nil // the newer claim has ended its transaction
		}
		if err == nil {
			_, err = next(stored)
		}
		if err != nil || !l.fenced || stored.Epoch != l.version.Epoch || time.Since(began) > grace {
			return err
		}
		if err := clock.Sleep(ctx, step); err != nil {
			return err
		}
	}
}

// fence takes a new producer epoch, and returns what all earlier ones committed.
func (l *ledger) fence(ctx context.Context) (stored head, err error) {
	l.producer, l.fenced = nil, false
	if !l.created {
		if err := l.journal.create(ctx); err != nil {
			return stored, err
		}
		l.created = true
	}
	p, err := newProducer(ctx, l.journal.cluster, l.name)
	if err != nil {
		return stored, err
	}
	l.abandoned = nil
	if stored, err = l.journal.load(ctx); err == nil && stored.writer != "" && stored.writer != l.name {
		// The last run had another prefix, and so is not yet fenced.
		if _, err = newProducer(ctx, l.journal.cluster, stored.writer); err == nil {
			stored, err = l.journal.load(ctx)
		}
	}
	if err == nil {
		l.producer = p
	}
	return stored, err
}

// write commits the rows with c's blobs, and with value as the checkpoint's record.
func (l *ledger) write(ctx context.Context, rows load, c connector.Commit, value []byte) error {
	var b batchBuilder
	now := time.Now().UnixMilli()
	add := func(name string, value []byte) {
		r := record{millis: now, key: l.journal.key(name), value: value}
		if b.openSize()+len(r.key)+len(value)+recordOverhead > batchBytes/2 {
			b.seal(nil, nil)
		}
		b.add(&r)
	}
	for _, name := range c.Delete {
		add(name, nil)
	}
	for _, blob := range c.Put {
		add(blob.Name, append([]byte{}, blob.Data...)) // never nil, which deletes
	}
	add("", value)
	b.seal(nil, nil)
	var err error
	if rows[place{l.journal.topic, 0}], err = cutBatches(b.data); err != nil {
		return err
	}
	p := l.producer
	if err := p.commit(ctx, rows); err != nil {
		l.producer, l.abandoned, l.fenced = nil, p, errors.Is(err, connector.ErrFenced)
		return err
	}
	l.version = c.Checkpoint.Version
	return nil
}

func (l *ledger) Begin(context.Context, string) (connector.Txn, error) { return txn{l}, nil }

type txn struct{ *ledger }

func (txn) Handle() []byte        { return nil }
func (txn) Abort(context.Context) {}

func (t txn) Commit(ctx context.Context, c connector.Commit) error {
	if t.producer == nil || c.Expect != t.version {
		return connector.ErrFenced
	}
	rows := load{}
	for _, receipt := range c.Receipts {
		if err := rows.addReceipt(receipt.Data); err != nil {
			return err
		}
	}
	return t.write(ctx, rows, c, head{c.Checkpoint, t.name}.encode())
}

func (l *ledger) Forget(ctx context.Context) error {
	if _, err := l.fence(ctx); err != nil {
		return err
	}
	l.journal.mu.Lock()
	names := slices.Collect(maps.Keys(l.journal.blobs))
	l.journal.mu.Unlock()
	return l.write(ctx, load{}, connector.Commit{Delete: names}, nil)
}

func (l *ledger) Close() error {
	if l.abandoned != nil && !l.fenced {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		_ = l.abandoned.abort(ctx) // spares readers the wait for its time-out, which aborts it anyway
	}
	l.journal.cluster.close()
	return nil
}
