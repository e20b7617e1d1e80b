package simulation

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
)

const lettersTable = "letters"

// row is a row of any sink. That of a dead letter holds only the id of its record.
type row struct {
	table  string
	values values
}

type values [3]int64

// change adds a row to its table, or with -1 takes it away.
type change struct {
	row
	by int
}

func changesOf(table string, batch connector.Batch) []change {
	changes := make([]change, batch.Rows)
	for i := range changes {
		c := &changes[i]
		if c.table, c.by = table, 1; batch.Change(i).Retracts() {
			c.by = -1
		}
		if table == lettersTable {
			raw := strings.TrimPrefix(column.StringsOf(batch.Columns[0]).Text(i), `{"a":`)
			if _, err := fmt.Sscan(raw, &c.values[0]); err != nil {
				c.table = "letter " + raw // which no model expects
			}
			continue
		}
		for j, values := range batch.Columns {
			c.values[j] = column.Values[int64](values)[i]
		}
	}
	return changes
}

// defectOf says why a store will not take a row.
func (w *world) defectOf(r row) defect {
	if r.table == copies.name {
		return w.defects[r.values[0]]
	}
	return sound
}

// sink keeps every change that it is given, so that none can be lost or repeated unnoticed.
type sink struct {
	output
	p *process
}

func (s sink) ID() string                  { return s.address() }
func (sink) Changes() connector.ChangeMode { return connector.Retract }
func (sink) Close() error                  { return nil }

func (s sink) Store() connector.Store {
	if s.p.unseen {
		return nil
	}
	return connection{s.p.world.store(s.store), s.p}
}

func (s sink) Prepare(ctx context.Context) error { return s.p.request(ctx, "prepare") }

func (s sink) NewWriter(_ context.Context, attempt connector.Attempt) (connector.Writer, error) {
	if s.p.unseen {
		return &writer{sink: s, staging: &s.p.world.auditor.staging}, nil
	}
	store, staged := s.p.world.store(s.store), &staging{job: attempt.Job, epoch: attempt.Epoch}
	store.staged = append(store.staged, staged)
	return &writer{s, attempt, staged, len(store.staged) - 1}, nil
}

// writer stages rows in the store, and its receipt says where.
type writer struct {
	sink
	attempt connector.Attempt
	staging *staging
	number  int
}

func (o *writer) Write(ctx context.Context, rows connector.Batch) (faults []connector.RowError, err error) {
	w := o.p.world
	err = o.p.call(ctx, "write", func() error {
		for i, c := range changesOf(o.table, rows) {
			if !o.p.unseen && i == rows.Rows/2 && w.strikes(fullDisk) {
				return errFullDisk
			}
			if w.defectOf(c.row) == refused {
				faults = append(faults, connector.RowError{Row: i, Err: errors.New("the value does not fit")})
			} else {
				o.staging.changes = append(o.staging.changes, c)
			}
		}
		return nil
	})
	return faults, err
}

func (o *writer) Finish(ctx context.Context) ([]byte, error) {
	w := o.p.world
	if !o.p.unseen && w.store(o.store).needsHandle {
		// The real Handle would block, so it is called once it has its answer. An outbox's always has.
		if !strings.HasSuffix(o.attempt.Job, outboxSuffix) {
			w.park(never, func() bool { return o.p.begun == o.attempt.ID || ctx.Err() != nil })
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if handle, err := o.attempt.Handle(ctx); w.must(err) && string(handle) != o.attempt.ID {
			w.violate("attempt %s got the transaction of %s", o.attempt.ID, handle)
		}
	}
	return strconv.AppendInt(nil, int64(o.number), 10), nil
}

// Discard leaves the rows staged, as a writer that has lost its connection must.
func (*writer) Discard() {}
