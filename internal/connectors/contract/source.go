package contract

import (
	"context"
	"maps"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
)

// Sources is the harness of a connector's source.
type Sources struct {
	// New makes an empty place for a table. It fills in the table's options itself.
	New func(t *testing.T, table connector.Table) Input
	// Holds reports whether a column may have the type. Nil means any.
	Holds func(connector.Type) bool
	// NeedsKey is set if every table must have a primary key.
	NeedsKey bool
	// Snapshot is set for a scan that makes no promise about rows added after it began.
	Snapshot bool
}

// Input is one table.
type Input struct {
	// Open makes a new source for the table, as another process would. The suite closes it.
	Open func(connector.Scan) connector.Source
	// Append adds rows, with rising ids in their first column. It may spread them over splits.
	Append func(connector.Batch)
}

// Reader drives a source as one run of a job does.
type Reader struct {
	Source connector.Source
	// Request is what each plan asks for. Its At moves with every batch.
	Request connector.Request
	// Rejected collects the records that could not be decoded.
	Rejected []*connector.BadRecord

	t   testing.TB
	ctx context.Context
	// twins, if there are any, take turns to read in place of Source.
	twins []connector.Source
	turn  int
}

// Remotely has spans read as other processes do: by sources of their own, which plan nothing.
func (r *Reader) Remotely(open func() connector.Source) *Reader {
	for range 2 {
		twin := open()
		r.t.Cleanup(func() { twin.Close() })
		r.twins = append(r.twins, twin)
	}
	return r
}

// Read starts at the given offsets. The source is closed when the test ends.
func Read(t testing.TB, source connector.Source, at connector.Offsets) *Reader {
	t.Cleanup(func() { source.Close() })
	request := connector.Request{Job: "job", At: at, MaxBytes: 1 << 20, Workers: 3}
	return &Reader{Source: source, Request: request, t: t, ctx: testContext(t)}
}

// Next plans a batch and reads its spans at once.
func (r *Reader) Next() (connector.Plan, []connector.Batch, error) {
	plan, err := r.Source.Plan(r.ctx, r.Request)
	if err != nil {
		return plan, nil, err
	}
	outputs, ends := make([]output, len(plan.Spans)), make([][]byte, len(plan.Spans))
	var workers errgroup.Group
	workers.SetLimit(r.Request.Workers)
	for i, span := range plan.Spans {
		if !slices.ContainsFunc(plan.Splits, func(s connector.Split) bool { return s.Name == span.Split }) {
			r.t.Errorf("the plan has a span of %q, and does not list that split", span.Split)
		}
		reader := r.Source
		if r.turn++; r.twins != nil {
			reader, span.Spec = r.twins[r.turn%len(r.twins)], slices.Clone(span.Spec)
		}
		workers.Go(func() (err error) {
			ends[i], err = reader.Read(r.ctx, span, &outputs[i])
			return err
		})
	}
	if err := workers.Wait(); err != nil {
		return plan, nil, err
	}
	at := connector.Offsets{}
	maps.Copy(at, r.Request.At)
	maps.Copy(at, plan.Moved)
	maps.DeleteFunc(at, func(_ string, offset []byte) bool { return offset == nil })
	var rows []connector.Batch
	for i, span := range plan.Spans {
		at[span.Split] = ends[i]
		rows = append(rows, outputs[i].rows...)
		r.Rejected = append(r.Rejected, outputs[i].rejected...)
	}
	r.Request.At = at
	if plan.Done && len(plan.Spans) > 0 {
		r.t.Errorf("a plan with spans is marked as done")
	}
	return plan, rows, nil
}

// Drain reads until the source is done.
func (r *Reader) Drain() []connector.Batch {
	r.t.Helper()
	var all []connector.Batch
	for {
		plan, rows := r.step()
		if all = append(all, rows...); plan.Done {
			return all
		}
	}
}

// step is Next, with a wait if there was nothing to read.
func (r *Reader) step() (connector.Plan, []connector.Batch) {
	r.t.Helper()
	plan, rows, err := r.Next()
	check(r.t, "read", err)
	if !plan.Done && len(plan.Spans)+len(plan.Moved) == 0 {
		_ = r.Source.Wait(r.ctx, r.Request.At) // the next plan reports a failure
	}
	check(r.t, "wait for input", r.ctx.Err())
	return plan, rows
}

type output struct {
	rows     []connector.Batch
	rejected []*connector.BadRecord
}

func (o *output) Emit(b connector.Batch) error {
	if b.Origin.Records != nil {
		b.Origin.Records = b.Origin.Records.Keep()
	}
	o.rows = append(o.rows, b)
	return nil
}

func (o *output) Reject(b *connector.BadRecord) error {
	o.rejected = append(o.rejected, b)
	return nil
}

func count(batches []connector.Batch) int {
	n := 0
	for _, b := range batches {
		n += b.Rows
	}
	return n
}

// Test checks all that the engine assumes of a source.
func (h Sources) Test(t *testing.T) {
	for _, c := range []struct {
		name string
		where
		test func(*sourceTest)
	}{
		{"an empty table", local, (*sourceTest).empty},
		{"resumes from any offset, within MaxRecords", both, (*sourceTest).resume},
		{"a plan has a record however small MaxBytes is", both, (*sourceTest).tinyPlans},
		{"plans that are thrown away are read again", both, (*sourceTest).replay},
		{"spans come in order", both, (*sourceTest).spans},
		{"reads only the columns asked for", local, (*sourceTest).projection},
		{"drains what it held at the start", both, (*sourceTest).untilDrained},
		{"waits for input", both, (*sourceTest).wait},
		{"every type", both, (*sourceTest).everyType},
	} {
		c.run(t, c.name, func(t *testing.T, remote bool) { c.test(&sourceTest{T: t, Sources: h, remote: remote}) })
	}
}

type sourceTest struct {
	*testing.T
	Sources
	remote bool
	input  Input
	scan   connector.Scan
}

func (s *sourceTest) create(fields []connector.Field, parts ...connector.Batch) {
	table := tableOf(fields)
	if s.NeedsKey {
		table.PrimaryKey = []int{0}
	}
	s.input = s.New(s.T, table)
	s.scan = connector.Scan{Columns: allColumns(table), UntilDrained: true}
	for _, rows := range parts {
		s.input.Append(rows)
	}
}

func (s *sourceTest) open(at connector.Offsets) *Reader {
	r := Read(s.T, s.input.Open(s.scan), at)
	if s.remote {
		r.Remotely(func() connector.Source { return s.input.Open(s.scan) })
	}
	return r
}

func (s *sourceTest) empty() {
	s.create(numberedFields)
	r := s.open(nil)
	SameRows(s, "an empty table", r.Drain())
	if id := r.Source.ID(); id == "" || id != s.open(nil).Source.ID() {
		s.Fatalf("the ID %q is not that of another source of the table", id)
	}
}

func (s *sourceTest) resume() {
	s.create(numberedFields, numbered(0, 5), numbered(5, 6), numbered(6, 12))
	for _, most := range []int{1, 5} {
		r := s.open(nil)
		r.Request.MaxRecords = int64(most)
		var before []connector.Batch
		for done := false; !done; {
			plan, rows := r.step()
			if count(rows) > most {
				s.Fatalf("a plan for at most %d records gave %d", most, count(rows))
			}
			before, done = append(before, rows...), plan.Done
			SameRows(s, "a run that stopped and one that resumed", slices.Concat(before, Read(s.T, s.input.Open(s.scan), r.Request.At).Drain()), numbered(0, 12))
		}
	}
}

func (s *sourceTest) tinyPlans() {
	s.create(numberedFields, numbered(0, 3), numbered(3, 6))
	r := s.open(nil)
	r.Request.MaxBytes = 1
	SameRows(s, "the table", r.Drain(), numbered(0, 6))
}

func (s *sourceTest) replay() {
	s.create(numberedFields, numbered(0, 20), numbered(20, 40))
	r := s.open(nil)
	var kept []connector.Batch
	for done := false; !done; {
		committed := r.Request.At
		r.Request.MaxRecords = 12
		r.step()
		r.step()
		_, err := r.Source.Plan(r.ctx, r.Request)
		check(s, "plan", err)
		r.Request.At, r.Request.MaxRecords = committed, 7
		plan, rows := r.step()
		kept, done = append(kept, rows...), plan.Done
	}
	SameRows(s, "the batches that were kept", kept, numbered(0, 40))
}

func (s *sourceTest) spans() {
	s.create(numberedFields, numbered(0, 3000), numbered(3000, 5000))
	r := s.open(nil)
	r.Request.MaxBytes = 50_000
	rows := r.Drain()
	SameRows(s, "the table", rows, numbered(0, 5000))
	if s.Snapshot {
		return
	}
	type place struct{ id, position int64 }
	last := map[string]place{}
	for _, b := range rows {
		for row, id := range column.Values[int64](b.Columns[0]) {
			record, ok := b.Origin.Of(row)
			if !ok || record.Split == "" || record.Unit == "" {
				s.Fatalf("row %d has the origin %+v", id, record)
			}
			if before, seen := last[record.Split]; seen && (before.id >= id || before.position >= record.Position) {
				s.Fatalf("%s: row %d at %d follows row %d at %d", record.Split, id, record.Position, before.id, before.position)
			}
			last[record.Split] = place{id, record.Position}
		}
	}
}

func (s *sourceTest) projection() {
	rows := numbered(0, 10)
	s.create(numberedFields, rows)
	for _, s.scan.Columns = range [][]int{{0}, {1}, nil} {
		SameRows(s, "some columns", s.open(nil).Drain(), connector.Batch{Columns: rows.Pick(s.scan.Columns), Rows: rows.Rows})
	}
}

func (s *sourceTest) untilDrained() {
	if s.Snapshot {
		s.Skip("the source is a snapshot")
	}
	s.create(numberedFields, numbered(0, 10))
	r := s.open(nil)
	r.Request.MaxRecords = 3
	_, first := r.step()
	s.input.Append(numbered(10, 20))
	SameRows(s, "the first run", append(first, r.Drain()...), numbered(0, 10))
	r = s.open(r.Request.At)
	SameRows(s, "the second run", r.Drain(), numbered(10, 20))
	SameRows(s, "the third run", s.open(r.Request.At).Drain())
}

func (s *sourceTest) wait() {
	s.create(numberedFields, numbered(0, 5))
	s.scan.UntilDrained = false
	r := s.open(nil)
	if r.Source.Bounded() {
		SameRows(s, "a bounded table", r.Drain(), numbered(0, 5))
		return
	}
	var all []connector.Batch
	readUpTo := func(n int) {
		for count(all) < n {
			plan, rows := r.step()
			if all = append(all, rows...); plan.Done {
				s.Fatal("a source with no end is done")
			}
		}
	}
	readUpTo(5)
	brief, cancel := context.WithTimeout(r.ctx, 20*time.Millisecond)
	defer cancel()
	_ = r.Source.Wait(brief, r.Request.At) // it need only return
	woken := make(chan error, 1)
	go func() { woken <- r.Source.Wait(r.ctx, r.Request.At) }()
	s.input.Append(numbered(5, 10))
	check(s, "wait", <-woken)
	readUpTo(10)
	SameRows(s, "the table", all, numbered(0, 10))
}

func (s *sourceTest) everyType() {
	fields, rows := everyType(s.Holds)
	s.create(fields, rows)
	SameRows(s, "the table", s.open(nil).Drain(), rows)
}
