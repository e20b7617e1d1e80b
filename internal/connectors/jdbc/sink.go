package jdbc

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/pawl-sql/pawl/connector"
)

// sink has its workers encode rows, and the receipt is the rows. The commit streams them to the
// server while the workers encode the next batch, so the transaction is open only while it is busy.
// Workers in other processes load most of theirs into a [stage] instead.
type sink struct {
	*table
	mu sync.Mutex
	// known is the layout as of an epoch. Every failure brings a new epoch, and so a fresh look.
	known *layout
	epoch uint64
	// lastSize is how many bytes the last writer put, which is about what the next will.
	lastSize atomic.Int64
}

// layout is how rows are written to the real table.
type layout struct {
	table        *storedTable
	columns, key []binding
	form         wireForm
	// shape changes when the table's columns do.
	shape uint64
}

// target names the table and the written columns.
func (l *layout) target() string {
	return fmt.Sprintf("%s (%s)", l.table.quoted, commas(columnsOf(l.columns), quotedName))
}

func newSink(declared connector.Table, _ connector.Feed) (connector.Sink, error) {
	t, err := newTable(declared)
	if err != nil {
		return nil, err
	}
	return &sink{table: t}, nil
}

// ID leaves out the server. The checkpoint lies beside the table, and a job must still find it
// there after a failover or a restore gives the database another address.
func (s *sink) ID() string             { return "jdbc:" + s.storedName() }
func (s *sink) Store() connector.Store { return store{s.db} }

func (s *sink) Changes() connector.ChangeMode {
	if len(s.PrimaryKey) > 0 {
		return connector.Upsert
	}
	return connector.InsertOnly
}

// Check implements connector.Checker. The table must exist, so Prepare creates nothing.
func (s *sink) Check(ctx context.Context) (bool, error) { return true, s.Prepare(ctx) }

func (s *sink) Prepare(ctx context.Context) error {
	_, err := s.layoutAt(ctx, 0)
	return err
}

func (s *sink) layoutAt(ctx context.Context, epoch uint64) (*layout, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known != nil && s.epoch == epoch {
		return s.known, nil
	}
	l := &layout{}
	err := s.db.with(ctx, func(c *conn) (err error) {
		if l.table, err = s.describe(ctx, c); err != nil {
			return err
		}
		if l.shape, err = shapeOf(ctx, c, l.table); err != nil {
			return err
		}
		// Read again, so that the columns are no older than the shape that vouches for them.
		l.table, err = s.describe(ctx, c)
		return err
	})
	if err == nil {
		err = s.arrange(l)
	}
	if err != nil {
		return nil, err
	}
	s.known, s.epoch = l, epoch
	return l, nil
}

func shapeOf(ctx context.Context, c *conn, t *storedTable) (uint64, error) {
	rows, err := c.all(ctx, c.to.dialect.shape(t))
	return xxh3.HashString(fmt.Sprint(rows)), err
}

// arrange checks the declared table against the real one.
func (s *sink) arrange(l *layout) (err error) {
	t := l.table
	if t.unsafe != "" {
		return fmt.Errorf("%s cannot be written exactly once: %s", t.quoted, t.unsafe)
	}
	if l.columns, err = s.bind(t, each(s.Columns, func(i int, _ connector.Field) int { return i }), writing); err != nil {
		return err
	}
	written, copies := columnsOf(l.columns), t.copies && len(s.PrimaryKey) == 0
	for _, c := range t.columns {
		switch declared := slices.Contains(written, c); {
		case declared && c.generated:
			return fmt.Errorf("column %s of %s is generated: leave it out of the declaration", c.name, t.quoted)
		case declared:
			copies = copies && c.copies
		case c.required:
			return fmt.Errorf("column %s of %s is NOT NULL and has no default: declare it, or give it one", c.name, t.quoted)
		}
	}
	l.form, l.key = wireForm(copies), each(s.PrimaryKey, func(_, c int) binding { return l.columns[c] })
	key := columnsOf(l.key)
	isKey := func(unique []*storedColumn) bool {
		return len(unique) == len(key) && !slices.ContainsFunc(unique, func(c *storedColumn) bool { return !slices.Contains(key, c) })
	}
	if len(key) > 0 && !slices.ContainsFunc(t.uniqueKeys, isKey) {
		return fmt.Errorf("%s has no primary key or unique index on just (%s): create one, or declare no PRIMARY KEY to append rows", t.quoted, commas(key, quotedName))
	}
	return nil
}

// verify fails if the table is no longer the one that rows were encoded for. It follows the writes,
// whose lock keeps the table as it is until the commit.
func (l *layout) verify(ctx context.Context, c *conn) error {
	shape, err := shapeOf(ctx, c, l.table)
	if err == nil && shape != l.shape {
		return errAltered
	}
	return err
}
