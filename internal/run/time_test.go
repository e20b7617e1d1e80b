package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/connectors/blackhole"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/state"
	"github.com/pawl-sql/pawl/internal/types"
)

const minute = 60_000

var timeFields = []connector.Field{{Name: "ts", Type: types.Sized(types.Timestamp, 3)}}

// spelledSource reads spans whose Spec lists minutes.
type spelledSource struct {
	connector.Source
	id      string
	bounded bool
}

func (s spelledSource) ID() string    { return s.id }
func (s spelledSource) Bounded() bool { return s.bounded }

func (spelledSource) Read(_ context.Context, span connector.Span, out connector.Output) ([]byte, error) {
	for word := range strings.FieldsSeq(string(span.Spec)) {
		at, err := strconv.Atoi(word)
		if err == nil {
			err = out.Emit(contract.Rows(timeFields, []any{at * minute * 1000}))
		}
		if err != nil {
			return nil, err
		}
	}
	return []byte{1}, nil
}

// minutes emits each minute that had a row, once the watermark has passed it.
type minutes struct{ fired *[]int }

func (minutes) Layout() operator.Layout { return operator.Layout{Kind: "minutes"} }

func (m minutes) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	return &minuteWindows{m, env, env.State.Timers("ends")}, nil
}

type minuteWindows struct {
	minutes
	env  operator.Env
	ends *state.Timers
}

func (w *minuteWindows) Process(_ context.Context, _ int, rows operator.Batch) error {
	var late []int32
	for row, micros := range column.Values[int64](rows.Columns[0]) {
		if end := micros/1000 + minute - 1; end <= w.env.Clock.Before {
			late = append(late, int32(row))
		} else {
			w.ends.Set(w.env.State.Shard(nil), end, nil)
		}
	}
	return w.env.Late(rows, timeFields, late)
}

func (w *minuteWindows) Flush(context.Context) error {
	clock, room := w.env.Clock, w.env.Clock.Room
	for timer := range w.ends.Fire(clock.After) {
		if clock.Closed(timer.At); w.fired != nil {
			*w.fired = append(*w.fired, int(timer.At-minute+1)/minute)
		}
		if err := w.env.Emit(contract.Rows(timeFields, []any{int(timer.At-minute+1) * 1000})); err != nil {
			return err
		}
		if room--; room == 0 {
			break
		}
	}
	if next, ok := w.ends.Next(); ok && next <= clock.After {
		clock.Pause(next)
	}
	return nil
}

// timedJob feeds sources through two steps of windows, the second of which shows what is late
// if the first lets the watermark run ahead of its rows.
type timedJob struct {
	t      *testing.T
	job    *plan.Job
	pool   *Pool
	blobs  map[string][]byte
	last   commit.Assignment
	result commit.Result
	now    time.Time
	fired  []int
	tries  int
	late   int64
}

func newTimedJob(t *testing.T, bounded []bool, given ...string) *timedJob {
	j := &timedJob{t: t, job: &plan.Job{Settings: settings.Defaults()}, blobs: map[string][]byte{}, now: time.Unix(1e9, 0)}
	for pair := range slices.Chunk(append(given, settings.Parallelism, "3"), 2) {
		var err error
		j.job.Settings, _, err = j.job.Settings.With(pair[0], pair[1])
		j.check(err)
	}
	first := &plan.Step{Fields: timeFields, Operator: minutes{}}
	for i, ends := range bounded {
		read := &plan.Step{Fields: timeFields, Read: &plan.Read{
			Source: spelledSource{id: fmt.Sprint(i), bounded: ends}, Watermark: expr.NewColumn(0, "ts", timeFields[0].Type),
		}}
		j.job.Steps, first.Inputs = append(j.job.Steps, read), append(first.Inputs, plan.Input{From: read, Exchange: &plan.Exchange{}})
	}
	second := &plan.Step{Fields: timeFields, Operator: minutes{&j.fired}, Inputs: []plan.Input{{From: first}}}
	sink, err := blackhole.Connector().NewSink(connector.Table{}, connector.Feed{})
	j.check(err)
	j.job.Steps = append(j.job.Steps, first, second, &plan.Step{Fields: timeFields, Inputs: []plan.Input{{From: second}}, Write: &plan.Write{Sink: sink}})
	j.restart()
	t.Cleanup(func() { j.check(j.pool.Close()) })
	return j
}

func (j *timedJob) check(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatal(err)
	}
}

func (j *timedJob) restart() {
	if j.pool != nil {
		j.check(j.pool.Close())
	}
	j.pool = NewPool(NewGraph(j.job, nil))
	j.check(j.pool.Check(j.result.Progress))
	j.check(j.pool.Open(j.t.Context(), commit.Home{Blob: func(_ context.Context, name string) ([]byte, error) { return j.blobs[name], nil }}))
}

// readOf reads a plan such as "a: 1 2; b: backlog; c:", or "done".
func readOf(text string) (read commit.Read) {
	for part := range strings.SplitSeq(text, ";") {
		name, records, ok := strings.Cut(strings.TrimSpace(part), ":")
		if read.Done = name == "done"; !ok {
			continue
		}
		split := connector.Split{Name: name}
		if records, ok = strings.CutSuffix(records, " backlog"); ok {
			split.Backlog = 1
		}
		for record := range strings.FieldsSeq(records) {
			read.Spans = append(read.Spans, connector.Span{Split: name, Spec: []byte(record)})
		}
		read.Splits = append(read.Splits, split)
	}
	return read
}

func (j *timedJob) try(plans ...string) error {
	j.tries++
	a := commit.Assignment{
		Attempt: strconv.Itoa(j.tries), Parent: j.last.Attempt, Batch: j.last.Batch + 1, Durable: j.last.Batch,
		Now: j.now, Progress: j.result.Progress, Outbox: []bool{false},
	}
	for _, text := range plans {
		a.Reads = append(a.Reads, readOf(text))
	}
	j.fired = nil
	result, err := j.pool.Run(j.t.Context(), a)
	if err != nil {
		return err
	}
	j.last, j.result, j.late = a, result, j.late+result.Counts.Late
	for _, blob := range result.Put {
		j.blobs[blob.Name] = blob.Data
	}
	maps.DeleteFunc(j.blobs, func(name string, _ []byte) bool { return slices.Contains(result.Delete, name) })
	return nil
}

// expect commits a batch with a plan for each source, and checks the minutes fired and the rows late so far.
func (j *timedJob) expect(fired string, late int64, plans ...string) {
	j.t.Helper()
	j.check(j.try(plans...))
	if got := strings.Trim(fmt.Sprint(j.fired), "[]"); got != fired || j.late != late {
		j.t.Fatalf("after %q: fired %q with %d rows late, want %q and %d", plans, got, j.late, fired, late)
	}
}

var endless, bounded = []bool{false}, []bool{true}

func TestEmptyPartitionGoesIdle(t *testing.T) {
	for _, restart := range []bool{false, true} {
		j := newTimedJob(t, endless, settings.IdleTimeout, "1 s")
		j.expect("", 0, "p0: 600 605; p1:")
		due := j.now.Add(time.Second)
		if restart {
			if j.expect("", 0, "p0:; p1:; done"); !j.result.Wake.Equal(due) {
				t.Fatal("a drained run leaves the next one no time to wake at")
			}
			j.restart()
		}
		j.now = due.Add(-time.Millisecond)
		if j.expect("", 0, "p0:; p1:"); !j.result.Wake.Equal(due) {
			t.Fatalf("the next batch is due at %v, want %v", j.result.Wake, due)
		}
		j.now = due
		if j.expect("600", 0, "p0:; p1:"); !j.result.Wake.IsZero() {
			t.Fatal("an idle job asks for more batches")
		}
		j.expect("", 1, "p0:; p1: 601")
	}
}

func TestPartitionWithBacklogIsNeverIdle(t *testing.T) {
	j := newTimedJob(t, endless, settings.IdleTimeout, "1 s")
	j.expect("", 0, "p0: 660; p1: backlog")
	j.now = j.now.Add(5 * time.Second)
	j.expect("", 0, "p0:; p1: backlog")
	j.now = j.now.Add(5 * time.Second)
	j.expect("600", 0, "p0:; p1: 600 601 backlog")
}

func TestSlowestPartitionRulesAcrossRuns(t *testing.T) {
	j := newTimedJob(t, endless)
	j.expect("-3", 0, "p0: -3 9; p1: -2")
	j.expect("", 0, "p0:; p1:; done")
	j.restart()
	j.now = j.now.Add(time.Hour)
	j.expect("-2 3", 0, "p0: 20; p1: 3 4")
}

func TestUnreadFileHoldsTimeBack(t *testing.T) {
	j := newTimedJob(t, bounded)
	j.expect("", 0, "a: 50 60; b: backlog")
	j.expect("1", 0, "b: 1 2 backlog")
	j.expect("2 50 60", 0, "done")
	j.restart()
	j.expect("61", 1, "c: 60 61 62")
	j.expect("62", 1, "done")
}

func TestFinishedFilesStopHoldingTime(t *testing.T) {
	j := newTimedJob(t, endless)
	if j.expect("", 0, "a: 1; b: 5"); j.result.Wake.IsZero() {
		t.Fatal("no batch is due")
	}
	j.expect("1", 0, "")
}

func TestEndedAndIdleSourcesDoNotEndTime(t *testing.T) {
	j := newTimedJob(t, []bool{true, false}, settings.IdleTimeout, "1 s")
	j.expect("", 0, "a: 1 5", "p0:")
	j.expect("", 0, "done", "p0:")
	j.now = j.now.Add(time.Second)
	j.expect("1", 0, "done", "p0:")
	j.expect("5", 0, "done", "p0: 6")
}

// trailing holds the watermark ten minutes back, as an interval join does. It emits nothing.
type trailing struct {
	awaits bool
	clock  *operator.Clock
}

func (trailing) Layout() operator.Layout                            { return operator.Layout{Kind: "trailing"} }
func (trailing) Process(context.Context, int, operator.Batch) error { return nil }

func (h trailing) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	return trailing{h.awaits, env.Clock}, nil
}

func (h trailing) Flush(context.Context) error {
	if h.clock.Hold(max(h.clock.After, 0) - 10*minute); h.awaits {
		h.clock.Await(h.clock.Now.Add(time.Hour))
	}
	return nil
}

// withTrailing puts an operator on the first source, and feeds the windows with it and the last source.
func withTrailing(t *testing.T, op trailing, sources int) *timedJob {
	j := newTimedJob(t, make([]bool, sources), settings.IdleTimeout, "1 s")
	windows := j.job.Steps[sources]
	held := &plan.Step{Fields: timeFields, Operator: op, Inputs: []plan.Input{windows.Inputs[0]}}
	windows.Inputs = []plan.Input{windows.Inputs[sources-1], {From: held, Exchange: &plan.Exchange{}}}
	j.job.Steps = slices.Insert(j.job.Steps, sources, held)
	j.restart()
	return j
}

func TestIdleOperatorThatHoldsTimeDoesNotHoldAUnion(t *testing.T) {
	for awaits, fired := range map[bool]string{false: "30 40", true: ""} {
		j := withTrailing(t, trailing{awaits: awaits}, 2)
		j.expect("", 0, "a: 20", "b: 30")
		j.now = j.now.Add(time.Second)
		j.expect(fired, 0, "a:", "b: 40 50")
	}
}

func TestWhenAllIsIdleTheFurthestSourceDecides(t *testing.T) {
	j := withTrailing(t, trailing{}, 2)
	j.expect("", 0, "a: 20", "b: 30 40")
	j.now = j.now.Add(time.Second)
	j.expect("30", 0, "a:", "b:")

	j = withTrailing(t, trailing{}, 1)
	j.expect("1", 0, "a: 1 15 20")
	j.now = j.now.Add(time.Second)
	j.expect("", 0, "a:")
}

func TestDrainingHoldsTheWatermarkAndSurvivesRestarts(t *testing.T) {
	j := newTimedJob(t, bounded, settings.BatchMaxRows, "1")
	j.expect("", 0, "a: 1 2 3 4; b: backlog")
	for _, fired := range []string{"1", "2", "3", "4"} {
		j.restart()
		if j.expect(fired, 0, "done"); j.result.More != (fired != "4") {
			t.Fatalf("after minute %s, More is %v", fired, j.result.More)
		}
	}
	if len(j.blobs) > 0 {
		t.Fatalf("%d blobs are left", len(j.blobs))
	}
}

func TestLateRowsStopAJobThatWantsThemAndHasNoTable(t *testing.T) {
	j := newTimedJob(t, endless, settings.LateRows, "true")
	j.expect("1", 0, "p0: 1 5")
	if err := j.try("p0: 9 2"); !errors.Is(err, commit.ErrBadRecord) || !strings.Contains(err.Error(), "late") {
		t.Fatalf("got %v", err)
	}
	j.expect("5", 0, "p0: 10")
}

func TestNewerProgressIsRefused(t *testing.T) {
	err := newTimedJob(t, endless).pool.Check([]byte(`{"version": 2, "operators": "changed"}`))
	if err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Fatalf("got %v", err)
	}
}
