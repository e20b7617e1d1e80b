package jdbc

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/pawl-sql/pawl/connector"
)

// store is a database. Its bookkeeping tables are in the connection's default schema.
type store struct{ db *pool }

func (s store) ID() string { return s.db.String() }

// Limits bounds what the receipts hold in memory, and keeps a blob within MySQL's least packet.
func (s store) Limits() connector.Limits {
	return connector.Limits{Bytes: 32 << 20, BlobBytes: 1 << 20}
}

func (s store) Open(_ context.Context, job string) (connector.Ledger, error) {
	return &ledger{db: s.db, job: job, lock: xxh3.HashString(s.db.database + "\x00" + s.db.params["currentschema"] + "\x00" + job)}, nil
}

// lockPatience is how long the holder of a job's lock gets to finish before it is taken for frozen.
const lockPatience = time.Second

// ledger is a job's row of pawl_checkpoints and its rows of pawl_blobs.
//
// The row is the fence: a commit first updates it, on condition that it is as the run last saw it.
// Every transaction also holds an advisory lock. That adds no safety, but unlike a row's lock its
// holder can be found with no special grant, and so a claim can end the connection of a frozen run.
type ledger struct {
	db   *pool
	job  string
	lock uint64
	// claim is random, because versions repeat once a job is forgotten.
	claim string
}

func (l *ledger) statement(sql string, args ...any) statement {
	return statement{l.db.dialect.numbered(sql), args}
}

// blobValue undoes the text form of a binary column.
func (l *ledger) blobValue(text string) ([]byte, error) {
	if l.db.dialect == (postgres{}) {
		return hex.DecodeString(strings.TrimPrefix(text, `\x`))
	}
	return []byte(text), nil
}

func (l *ledger) read(ctx context.Context, c *conn, locking string) (at connector.Checkpoint, found bool, err error) {
	rows, err := c.all(ctx, l.statement("SELECT epoch, batch, body FROM pawl_checkpoints WHERE job = ?"+locking, l.job))
	if err != nil || len(rows) == 0 {
		return at, false, err
	}
	var errs [3]error
	at.Epoch, errs[0] = strconv.ParseUint(rows[0][0], 10, 64)
	at.Batch, errs[1] = strconv.ParseUint(rows[0][1], 10, 64)
	at.Body, errs[2] = l.blobValue(rows[0][2])
	return at, true, errors.Join(errs[:]...)
}

func (l *ledger) Load(ctx context.Context) (connector.Checkpoint, error) {
	at, _, err := l.load(ctx)
	return at, err
}

func (l *ledger) load(ctx context.Context) (at connector.Checkpoint, hasTables bool, err error) {
	err = l.db.with(ctx, func(c *conn) (err error) {
		at, _, err = l.read(ctx, c, "")
		if hasTables = !l.db.dialect.lacksTable(err); !hasTables {
			return nil
		}
		return err
	})
	return at, hasTables, err
}

// createTables may race with another job's doing so, which PostgreSQL reports as an error.
func (l *ledger) createTables(ctx context.Context) error {
	err := l.db.with(ctx, func(c *conn) error {
		for _, sql := range l.db.dialect.bookkeeping() {
			if _, err := c.exec(ctx, statementOf(sql)); err != nil {
				return err
			}
		}
		return nil
	})
	if _, hasTables, _ := l.load(ctx); err != nil && !hasTables {
		return fmt.Errorf("create the tables pawl_checkpoints and pawl_blobs: %w", err)
	}
	return nil
}

// transact runs do in a transaction that holds the job's lock.
func (l *ledger) transact(ctx context.Context, do func(*conn) error) error {
	return l.db.with(ctx, func(c *conn) error {
		if err := l.db.dialect.begin(ctx, c, l.lock); err != nil {
			return err
		}
		if err := do(c); err != nil {
			return err
		}
		return blameRows(c, l.db.dialect.commit(ctx, c, l.lock)) // deferred constraints are checked now
	})
}

// seize is transact for one that outranks the holder of the lock, so long as entitled says so.
func (l *ledger) seize(ctx context.Context, entitled func() error, do func(*conn) error) error {
	const mostEvictions = 3
	for evictions := 0; ; evictions++ {
		err := l.transact(ctx, do)
		if !errors.Is(err, errLocked) || evictions == mostEvictions {
			return err
		}
		if err := entitled(); err != nil {
			return err
		}
		if err := l.db.with(ctx, func(c *conn) error { return l.db.dialect.evict(ctx, c, l.lock) }); err != nil {
			// Another user's connection ends by its own time-out.
			return connector.Mark(fmt.Errorf("end the connection of an earlier run: %w", err), connector.ErrTransient)
		}
	}
}

func (l *ledger) Claim(ctx context.Context, next func(connector.Checkpoint) (connector.Checkpoint, error)) (claimed connector.Checkpoint, err error) {
	// A run that has been replaced learns so here, and disturbs nobody.
	entitled := func() error {
		at, hasTables, err := l.load(ctx)
		if err == nil {
			_, err = next(at)
		}
		if err == nil && !hasTables {
			err = l.createTables(ctx)
		}
		return err
	}
	if err := entitled(); err != nil {
		return claimed, err
	}
	claim := rand.Text()
	err = l.seize(ctx, entitled, func(c *conn) error {
		at, found, err := l.read(ctx, c, " FOR UPDATE")
		if err != nil {
			return err
		}
		if claimed, err = next(at); err != nil {
			return err
		}
		sql := "INSERT INTO pawl_checkpoints (claim, epoch, batch, body, job) VALUES (?, ?, ?, ?, ?)"
		if found {
			sql = "UPDATE pawl_checkpoints SET claim = ?, epoch = ?, batch = ?, body = ? WHERE job = ?"
		}
		_, err = c.exec(ctx, l.statement(sql, claim, int64(claimed.Epoch), int64(claimed.Batch), notNil(claimed.Body), l.job))
		return err
	})
	if l.claim = claim; err != nil {
		return claimed, err
	}
	return claimed, l.clearStages(ctx, int64(claimed.Epoch))
}

// notNil keeps empty bytes from being taken for NULL.
func notNil(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

func (l *ledger) Blob(ctx context.Context, name string) (data []byte, err error) {
	var rows [][]string
	err = l.db.with(ctx, func(c *conn) (err error) {
		rows, err = c.all(ctx, l.statement("SELECT data FROM pawl_blobs WHERE job = ? AND name = ?", l.job, name))
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("pawl_blobs has no row %s for job %q", name, l.job)
	}
	return l.blobValue(rows[0][0])
}

func (l *ledger) Forget(ctx context.Context) error {
	if _, hasTables, err := l.load(ctx); err != nil || !hasTables {
		return err
	}
	if err := l.clearStages(ctx, math.MaxInt64); err != nil {
		return err
	}
	return l.seize(ctx, func() error { return nil }, func(c *conn) (err error) {
		if _, err = c.exec(ctx, l.statement("DELETE FROM pawl_checkpoints WHERE job = ?", l.job)); err == nil {
			_, err = c.exec(ctx, l.statement("DELETE FROM pawl_blobs WHERE job = ?", l.job))
		}
		return err
	})
}

// Close leaves the connections to the sink, whose they are.
func (l *ledger) Close() error { return nil }

func (l *ledger) Begin(context.Context, string) (connector.Txn, error) { return txn{l, l.claim}, nil }

// txn reaches the server only when it commits.
type txn struct {
	*ledger
	begunUnder string
}

func (txn) Handle() []byte        { return nil }
func (txn) Abort(context.Context) {}

func (t txn) Commit(ctx context.Context, change connector.Commit) error {
	layouts, receipts := make([]*layout, len(change.Receipts)), make([]receipt, len(change.Receipts))
	for i, given := range change.Receipts {
		var err error
		if layouts[i], err = given.Sink.(*sink).layoutAt(ctx, change.Expect.Epoch); err != nil {
			return err
		}
		if receipts[i], err = decodeReceipt(given.Data); err != nil {
			return err
		}
	}
	return t.transact(ctx, func(c *conn) error {
		to, from := change.Checkpoint, change.Expect
		matched, err := c.exec(ctx, t.statement("UPDATE pawl_checkpoints SET epoch = ?, batch = ?, body = ? WHERE job = ? AND claim = ? AND epoch = ? AND batch = ?",
			int64(to.Epoch), int64(to.Batch), notNil(to.Body), t.job, t.begunUnder, int64(from.Epoch), int64(from.Batch)))
		if err != nil {
			return err
		}
		if matched != 1 {
			return connector.ErrFenced
		}
		for i, l := range layouts {
			err := receipts[i].apply(ctx, c, *l)
			if err == nil && !slices.Contains(layouts[i+1:], l) {
				err = l.verify(ctx, c)
			}
			if err != nil {
				return fmt.Errorf("write to %s: %w", l.table.quoted, err)
			}
		}
		if i := slices.IndexFunc(receipts, func(r receipt) bool { return r.Stage != nil }); i >= 0 {
			if err := receipts[i].Stage.clearStrays(ctx, c); err != nil {
				return err
			}
		}
		return t.changeBlobs(ctx, c, change.Put, change.Delete)
	})
}

func (t txn) changeBlobs(ctx context.Context, c *conn, put []connector.Blob, remove []string) error {
	for _, blob := range put {
		if _, err := c.exec(ctx, t.statement("INSERT INTO pawl_blobs (job, name, data) VALUES (?, ?, ?)", t.job, blob.Name, notNil(blob.Data))); err != nil {
			return err
		}
	}
	for names := range slices.Chunk(remove, 100) {
		args := append([]any{t.job}, each(names, func(_ int, name string) any { return name })...)
		if _, err := c.exec(ctx, t.statement("DELETE FROM pawl_blobs WHERE job = ? AND name IN (?"+strings.Repeat(", ?", len(names)-1)+")", args...)); err != nil {
			return err
		}
	}
	return nil
}
