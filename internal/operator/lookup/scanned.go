package lookup

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/clock"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/types"
)

const (
	scanStepBytes   = 64 << 20
	followStepBytes = 4 << 20
	// maxIndexBytes keeps the offsets of a column, and of keys that double as they are encoded, within 32 bits.
	maxIndexBytes = math.MaxInt32 / 2
)

// Scanned is a full cache: a Table that is read whole from its source, once in each process. It
// is held in memory if its Account allows, and else on disk. Later loads run in the background,
// while the last one answers.
type Scanned struct {
	Name string
	// NewSource returns a source of Fields, which ends unless Follows is set. Each load takes a new one.
	NewSource func() (connector.Source, error)
	Fields    []connector.Field
	// Keys and PrimaryKey index Fields. A changelog is applied by the primary key, if there is one.
	Keys, PrimaryKey []int
	Account          *Account
	// Reload is nil for a table that is loaded once.
	Reload Schedule
	// Follows goes on reading the source after the first load, and applies what comes.
	Follows bool
	// MaxRetries is how often a later load may fail before lookups do.
	MaxRetries int

	upkeep upkeep
	// followed is how far the changes in disk go.
	followed connector.Offsets

	// mu guards the choice of index or disk, of which one is set.
	mu    sync.RWMutex
	index *index
	disk  *diskTable
}

// Stats implements Cache.
func (s *Scanned) Stats() Stats {
	stats := s.Account.stats()
	stats.Full = true
	return stats
}

// Open loads the table, unless another worker has.
func (s *Scanned) Open(ctx context.Context, _ connector.Task) (Finder, error) {
	work := s.reload
	if s.Follows {
		work = s.follow
	}
	if err := s.upkeep.join(ctx, work, s.MaxRetries, s.Account); err != nil {
		return nil, blame(s.Name, err)
	}
	return &scannedFinder{Scanned: s, found: gathering{builders: column.NewBuilders(types.Forms(s.Fields))}}, nil
}

func (s *Scanned) swap(x *index, disk *diskTable) error {
	s.mu.Lock()
	old := s.disk
	s.index, s.disk = x, disk
	s.mu.Unlock()
	return old.close()
}

func (s *Scanned) reload(ctx context.Context, healthy func()) error {
	for {
		began := time.Now()
		if err := s.load(ctx); err != nil {
			return err
		}
		first := s.Account.loads.Add(1) == 1
		if healthy(); s.Reload == nil || !sleepUntil(ctx, s.Reload.Next(began, time.Now(), first)) {
			return nil
		}
	}
}

// sleepUntil does not return early if the wall clock is slewed, which would repeat a timed load.
func sleepUntil(ctx context.Context, t time.Time) bool {
	for clock.Sleep(ctx, time.Until(t)) == nil {
		if !time.Now().Before(t) {
			return ctx.Err() == nil
		}
	}
	return false
}

func (s *Scanned) load(ctx context.Context) error {
	source, err := s.NewSource()
	if err != nil {
		return err
	}
	out := &collector{Scanned: s, changes: source.Changes()}
	at := connector.Offsets{}
	for done := false; !done && err == nil; {
		done, _, err = step(ctx, source, at, scanStepBytes, true, func(span connector.Span) ([]byte, error) { return source.Read(ctx, span, out) })
	}
	if err = errors.Join(err, source.Close()); err != nil {
		return errors.Join(err, out.spill.close())
	}
	if s.Account.spilled.Store(out.spill != nil); out.spill != nil {
		s.Account.hold(out.spill.rows, out.spill.memory)
		return s.swap(nil, out.spill)
	}
	rows, err := concat(out.batches, types.Forms(s.Fields))
	if err != nil {
		return err
	}
	if out.changes != connector.InsertOnly {
		rows = rows.Take(survivors(rows, out.batches, s.PrimaryKey))
	}
	s.Account.hold(int64(rows.Rows), weigh(rows))
	return s.swap(newIndex(rows, s.Keys), nil)
}

func weigh(rows connector.Batch) int64 { return int64(rows.Size() + rows.Rows*indexRowBytes) }

// step reads one plan of a source, and moves at past each span that was read. It reports whether
// the source has ended, and whether it had more to give. With wait, an empty plan waits for input.
func step(ctx context.Context, source connector.Source, at connector.Offsets, bytes int64, wait bool, read func(connector.Span) ([]byte, error)) (done, behind bool, err error) {
	if err := ctx.Err(); err != nil {
		return false, false, err
	}
	plan, err := source.Plan(ctx, connector.Request{At: maps.Clone(at), MaxBytes: bytes, Workers: 1})
	if err != nil || plan.Done {
		return plan.Done, false, err
	}
	maps.Copy(at, plan.Moved)
	maps.DeleteFunc(at, func(_ string, offset []byte) bool { return offset == nil })
	for _, span := range plan.Spans {
		offset, err := read(span)
		if err != nil {
			return false, false, err
		}
		at[span.Split] = offset
	}
	if wait && len(plan.Spans)+len(plan.Moved) == 0 {
		err = source.Wait(ctx, at)
	}
	return false, slices.ContainsFunc(plan.Splits, func(split connector.Split) bool { return split.Backlog > 0 }), err
}

// follow applies each span whole or not at all, so that after a failure it can go on from its offsets.
func (s *Scanned) follow(ctx context.Context, healthy func()) (err error) {
	source, err := s.NewSource()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	table := s.disk
	if table == nil {
		if table, err = s.newDiskTable(source.Changes()); err != nil {
			return err
		}
		s.followed = connector.Offsets{}
		s.Account.spilled.Store(true)
	}
	read := func(span connector.Span) (offset []byte, err error) {
		err = table.write(func(apply func(connector.Batch) error) error {
			offset, err = source.Read(ctx, span, output(apply))
			return err
		})
		return offset, err
	}
	for caughtUp := false; ; {
		done, behind, err := step(ctx, source, s.followed, followStepBytes, caughtUp, read)
		if err != nil && s.disk == nil {
			err = errors.Join(err, table.close())
		}
		if err != nil {
			return err
		}
		s.Account.hold(table.rows, table.memory)
		if caughtUp = caughtUp || !behind; !caughtUp {
			continue
		}
		if s.disk == nil {
			s.Account.loads.Add(1)
			_ = s.swap(nil, table) // there is none to close
		}
		if healthy(); done {
			return nil
		}
	}
}

// output hands a source's rows to a function.
type output func(connector.Batch) error

func (o output) Emit(rows connector.Batch) error { return o(rows) }

// Reject fails, because a row missing from the table would silently change the joins of others.
func (output) Reject(bad *connector.BadRecord) error { return errors.New(bad.Error()) }

// collector takes the rows of one load: in memory while they fit, and then all of them on disk.
type collector struct {
	*Scanned
	output
	changes connector.ChangeMode
	batches []connector.Batch
	bytes   int64
	spill   *diskTable
}

func (c *collector) Emit(rows connector.Batch) (err error) {
	rows.Origin = connector.Origin{}
	c.batches, c.bytes = append(c.batches, rows), c.bytes+weigh(rows)
	if c.spill == nil {
		if c.bytes <= maxIndexBytes && c.Account.fits(c.bytes) {
			return nil
		}
		if c.spill, err = c.newDiskTable(c.changes); err != nil {
			return err
		}
	}
	for i, held := range c.batches {
		c.batches[i] = connector.Batch{}
		if err := c.spill.write(func(apply func(connector.Batch) error) error { return apply(held) }); err != nil {
			return err
		}
	}
	c.batches = c.batches[:0]
	return nil
}

type scannedFinder struct {
	*Scanned
	keys     operator.Keys
	distinct distinct
	found    gathering
}

func (f *scannedFinder) Find(_ context.Context, keys connector.Batch, _ Try) (Found, error) {
	if err := f.upkeep.err(); err != nil {
		return Found{}, blame(f.Name, err)
	}
	f.Account.hits.Add(int64(keys.Rows))
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.index != nil {
		f.keys.Load(keys.Columns, keys.Rows)
		return f.index.find(&f.keys), nil
	}
	firstRows, places := f.distinct.of(keys)
	if err := f.disk.find(keys.Take(firstRows), &f.found); err != nil {
		f.found.reset()
		return Found{}, blame(f.Name, err)
	}
	return f.found.finish(places, len(firstRows)), nil
}

func (f *scannedFinder) Close() error {
	return f.upkeep.leave(func() error { return f.swap(nil, nil) })
}
