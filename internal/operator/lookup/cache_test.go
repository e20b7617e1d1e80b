package lookup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/clock"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
)

func keysOf(keys ...int) connector.Batch {
	var rows [][]any
	for _, key := range keys {
		rows = append(rows, []any{key})
	}
	return contract.Rows(fields[:1], rows...)
}

func open(t testing.TB, table Table) Finder {
	finder, err := table.Open(context.Background(), connector.Task{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := finder.Close(); err != nil {
			t.Error(err)
		}
	})
	return finder
}

// values spells the values of each key, in rising order, or the error.
func values(finder Finder, keys ...int) string {
	found, err := finder.Find(context.Background(), keysOf(keys...), FirstTry)
	if err != nil {
		return err.Error()
	}
	all := make([][]int32, len(keys))
	for key, row := range found.First {
		for ; row >= 0; row = found.Next[row] {
			if all[key] = append(all[key], column.Values[int32](found.Columns[1])[row]); found.Next == nil {
				break
			}
		}
		slices.Sort(all[key])
	}
	return fmt.Sprint(all)
}

func expectValues(t testing.TB, finder Finder, want string, keys ...int) {
	t.Helper()
	if got := values(finder, keys...); got != want {
		t.Errorf("keys %v: got %s, want %s", keys, got, want)
	}
}

func tableOf(pairs ...int) connector.Batch {
	var rows [][]any
	for pair := range slices.Chunk(pairs, 2) {
		rows = append(rows, []any{pair[0], pair[1]})
	}
	return contract.Rows(fields, rows...)
}

func TestPartialCacheFetchesWhatAModelOfItDoes(t *testing.T) {
	type cached struct{ key, written, used int }
	rapid.Check(t, func(rt *rapid.T) {
		m := &memoryTable{rows: tableOf(0, 10, 1, 11, 2, 12, 2, 13)}
		p, now := m.partial(int64(rapid.IntRange(1, 4).Draw(rt, "size"))), 0
		p.AfterWrite, p.AfterAccess = time.Duration(rapid.IntRange(0, 9).Draw(rt, "write")), time.Duration(rapid.IntRange(0, 5).Draw(rt, "access"))
		p.KeepsMisses, p.now = rapid.Bool().Draw(rt, "misses"), func() time.Duration { return time.Duration(now) }
		finder, fetches, keys := open(t, p), 0, rapid.SliceOfN(rapid.IntRange(0, 4), 0, 40).Draw(rt, "keys")
		expired := func(c cached) bool {
			return p.AfterWrite > 0 && now-c.written >= int(p.AfterWrite) || p.AfterAccess > 0 && now-c.used >= int(p.AfterAccess)
		}
		var model []cached
		for _, key := range keys {
			now++
			e, hit := cached{key, now, now}, false
			if i := slices.IndexFunc(model, func(c cached) bool { return c.key == key }); i >= 0 {
				if hit = !expired(model[i]); hit {
					e.written = model[i].written
				}
				model = slices.Delete(model, i, i+1)
			}
			if !hit {
				fetches++
			}
			if key <= 2 || p.KeepsMisses {
				model = append(model, e)
			}
			model = model[max(len(model)-int(p.MaxKeys), 0):]
			if got, want := values(finder, key), []string{"[[10]]", "[[11]]", "[[12 13]]", "[[]]", "[[]]"}[key]; got != want || int(m.calls.Load()) != fetches {
				rt.Fatalf("key %d at %d: got %s after %d fetches, want %s after %d", key, now, got, m.calls.Load(), want, fetches)
			}
		}
		if s := p.Stats(); s.Misses != int64(fetches) || s.Hits != int64(len(keys)-fetches) || s.Size > p.MaxKeys {
			rt.Fatalf("%+v after %d fetches", s, fetches)
		}
	})
}

func TestAbsentKeysAreFetchedOnceAndManyToARequest(t *testing.T) {
	m := &memoryTable{rows: tableOf(-1, 1)}
	p := m.partial(2000)
	finder, keys := open(t, p), make([]int, 5000)
	for i := range keys {
		keys[i] = i % 1000
	}
	for range 20 {
		values(finder, keys...)
	}
	if s := p.Stats(); m.calls.Load() != 1 || s.Misses != 1000 || s.Hits != 99_000 || s.Size != 1000 {
		t.Errorf("%d requests and %+v", m.calls.Load(), s)
	}
}

func TestHitsAllocateNothingOfTheirOwn(t *testing.T) {
	var pairs, keys []int
	for i := range 1000 {
		pairs, keys = append(pairs, i, i), append(keys, i)
	}
	finder, batch := open(t, (&memoryTable{rows: tableOf(pairs...)}).partial(1000)), keysOf(keys...)
	if n := testing.AllocsPerRun(5, func() { _, _ = finder.Find(context.Background(), batch, FirstTry) }); n > 100 {
		t.Errorf("%v allocations for 1,000 hits", n)
	}
}

func TestPartialCacheKeepsToItsMemory(t *testing.T) {
	p := (&memoryTable{rows: tableOf(1, 1)}).partial(0)
	p.Account = account(10 * entryOverhead)
	finder := open(t, p)
	for key := range 100 {
		values(finder, key)
	}
	if s := p.Stats(); s.Size != 9 || s.Bytes > 10*entryOverhead {
		t.Errorf("%+v", s)
	}
}

func TestCachedRowsShareNoMemoryWithTheConnector(t *testing.T) {
	for _, kind := range []func(*memoryTable) Table{func(m *memoryTable) Table { return m.partial(9) }, func(m *memoryTable) Table { return m.scanned() }} {
		m := &memoryTable{rows: tableOf(1, 10, 2, 20)}
		finder := open(t, kind(m))
		for range 2 {
			expectValues(t, finder, "[[10]]", 1)
			expectValues(t, finder, "[[20]]", 2)
			clear(column.Values[int32](m.rows.Columns[1]))
		}
	}
}

func TestFailureIsNeverCachedAsAMiss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &memoryTable{rows: tableOf(1, 10), fail: func(_ context.Context, call int32) error {
			return map[bool]error{true: errors.New("down")}[call <= 5]
		}}
		p := m.partial(9)
		p.MaxRetries = 2
		finder := open(t, p)
		expectValues(t, finder, "lookup table t: down", 1)
		expectValues(t, finder, "[[10]]", 1)
	})
}

func TestConcurrentMissesFetchOnce(t *testing.T) {
	for failing, wantCalls := range []int32{1, 2} {
		synctest.Test(t, func(t *testing.T) {
			m := &memoryTable{rows: tableOf(1, 10), fail: func(_ context.Context, call int32) error {
				time.Sleep(time.Second)
				return map[bool]error{true: errors.New("down")}[int(call) == failing]
			}}
			p := m.partial(9)
			var workers sync.WaitGroup
			var answered atomic.Int32
			for range 4 {
				finder := open(t, p)
				workers.Go(func() {
					if values(finder, 1, 2) == "[[10] []]" {
						answered.Add(1)
					}
				})
			}
			if workers.Wait(); m.calls.Load() != wantCalls || int(answered.Load()) != 4-failing {
				t.Errorf("%d requests answered %d workers", m.calls.Load(), answered.Load())
			}
		})
	}
}

func TestCapacityBoundsTheKeysInFlight(t *testing.T) {
	for _, c := range []struct {
		capacity int
		serial   bool
		rounds   time.Duration
	}{{DefaultCapacity, false, 1}, {DefaultCapacity, true, 2}, {100, false, 20}} {
		synctest.Test(t, func(t *testing.T) {
			r := (&memoryTable{rows: tableOf(), fail: func(context.Context, int32) error { time.Sleep(time.Second); return nil }}).remote()
			r.Capacity, r.Serial = c.capacity, c.serial
			keys, began := make([]int, 2000), time.Now()
			for i := range keys {
				keys[i] = i
			}
			if values(open(t, r), keys...); time.Since(began) != c.rounds*time.Second {
				t.Errorf("%+v took %v", c, time.Since(began))
			}
		})
	}
}

// announcer is a Watcher that reports what it is sent, and fails when that is nothing.
type announcer struct {
	changes chan connector.Changed
	down    atomic.Bool
}

func (a *announcer) Watch(ctx context.Context, report func(connector.Changed)) error {
	for changed := (connector.Changed{All: true}); !a.down.Load(); {
		report(changed)
		select {
		case changed = <-a.changes:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return errors.New("deaf")
}

func TestPartialCacheFollowsChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, a := &memoryTable{rows: tableOf(1, 10, 2, 20, 4, 40)}, &announcer{changes: make(chan connector.Changed)}
		p := m.partial(0)
		p.Watcher, p.MaxRetries = a, 2
		finder := open(t, p)
		change := func(rows connector.Batch, keys ...int) {
			m.rows = rows
			a.changes <- connector.Changed{Keys: keysOf(keys...)}
			synctest.Wait()
		}
		expectValues(t, finder, "[[10] [20] [] [40]]", 1, 2, 3, 4)
		change(tableOf(1, 11, 3, 30, 4, 40), 1, 2, 3)
		if expectValues(t, finder, "[[11] [] [30] [40]]", 1, 2, 3, 4); p.Stats().Misses != 7 {
			t.Errorf("a key that did not change was fetched again: %+v", p.Stats())
		}

		// A fetch that a change overtakes is not kept.
		m.fail = func(context.Context, int32) error { change(m.rows, 5); return nil }
		expectValues(t, finder, "[[]]", 5)
		m.fail, m.rows = nil, tableOf(1, 11, 5, 50)
		expectValues(t, finder, "[[50]]", 5)

		// While changes may be missed nothing is cached, and then it is an error.
		a.down.Store(true)
		change(tableOf(1, 12))
		expectValues(t, finder, "[[12]]", 1)
		m.rows = tableOf(1, 13)
		expectValues(t, finder, "[[13]]", 1)
		time.Sleep(time.Minute)
		expectValues(t, finder, "lookup table t: its cache cannot be kept fresh: deaf", 1)
		a.down.Store(false)
		time.Sleep(time.Minute)
		expectValues(t, finder, "[[13]]", 1)
	})
}

func TestFullCacheAnswersWhileItIsLoadedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var next atomic.Pointer[memoryTable]
		next.Store(&memoryTable{rows: tableOf(1, 10)})
		s := next.Load().scanned()
		s.Reload, s.MaxRetries, s.NewSource = Periodic{Interval: time.Hour}, 1, func() (connector.Source, error) {
			time.Sleep(time.Minute)
			return next.Load(), nil
		}
		finder := open(t, s)
		next.Store(&memoryTable{rows: tableOf(1, 11)})
		time.Sleep(time.Hour + time.Second)
		expectValues(t, finder, "[[10]]", 1)
		time.Sleep(time.Minute)
		expectValues(t, finder, "[[11]]", 1)

		next.Store(&memoryTable{bad: &connector.BadRecord{Err: errors.New("torn")}})
		time.Sleep(time.Hour + time.Minute)
		expectValues(t, finder, "[[11]]", 1)
		time.Sleep(2 * time.Minute)
		expectValues(t, finder, "lookup table t: its cache cannot be kept fresh: torn", 1)
		next.Store(&memoryTable{rows: tableOf(1, 12)})
		time.Sleep(2 * time.Minute)
		expectValues(t, finder, "[[12]]", 1)
	})
}

func TestSchedules(t *testing.T) {
	east := time.FixedZone("", 7*3600)
	at := func(day, hour int) time.Time { return time.Date(2030, 1, day, hour, 0, 0, 0, east) }
	timed := Timed{At: at(9, 10), Days: 3}
	for i, c := range []struct{ got, want time.Time }{
		{Periodic{Interval: 5 * time.Hour}.Next(at(1, 0), at(1, 2), false), at(1, 7)},
		{Periodic{Interval: 5 * time.Hour, FixedRate: true}.Next(at(1, 0), at(1, 2), false), at(1, 5)},
		{timed.Next(at(1, 3).UTC(), at(1, 4), true), at(1, 10)},
		{timed.Next(at(1, 11), at(1, 12), true), at(2, 10)},
		{timed.Next(at(2, 10), at(2, 11), false), at(5, 10)},
	} {
		if !c.got.Equal(c.want) {
			t.Errorf("case %d: got %v, want %v", i, c.got, c.want)
		}
	}
}

func TestSpilledCacheAnswersAsOneInMemory(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	rapid.Check(t, func(rt *rapid.T) {
		m := &memoryTable{rows: tableOf(rapid.SliceOfN(rapid.IntRange(0, 2), 40, 40).Draw(rt, "rows")...)}
		var primaryKey []int
		if rapid.Bool().Draw(rt, "changelog") {
			m.rows.Changes = rapid.SliceOfN(rapid.SampledFrom([]connector.Change{0, 1, 2, 2, 3}), 20, 20).Draw(rt, "changes")
			primaryKey = rapid.SampledFrom([][]int{nil, {0}, {1}, {0, 1}}).Draw(rt, "key")
		}
		held, spilled := m.scanned(primaryKey...), m.scanned(primaryKey...)
		spilled.Account = account(rapid.SampledFrom([]int64{1, 600}).Draw(rt, "memory"))
		finder, err := spilled.Open(context.Background(), connector.Task{})
		if err != nil {
			rt.Fatal(err)
		}
		defer finder.Close()
		got, want := values(finder, 2, 0, 7, 1, 2), values(open(t, held), 2, 0, 7, 1, 2)
		if s := spilled.Stats(); got != want || !s.Spilled || s.Size != held.Stats().Size {
			rt.Fatalf("got %s, want %s; %+v", got, want, s)
		}
	})
}

// topic is an endless source of upserts, a batch to a span.
type topic struct {
	connector.Source
	mu      sync.Mutex
	batches []connector.Batch
	// failures is how many more reads fail, after they have emitted their rows.
	failures int
}

func (*topic) Changes() connector.ChangeMode { return connector.Upsert }
func (*topic) Close() error                  { return nil }

func (*topic) Wait(ctx context.Context, _ connector.Offsets) error {
	_ = clock.Sleep(ctx, time.Millisecond)
	return nil
}

func (q *topic) Plan(_ context.Context, r connector.Request) (plan connector.Plan, _ error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if next := len(r.At["0"]); next < len(q.batches) {
		plan.Spans = []connector.Span{{Split: "0", Spec: make([]byte, next+1)}}
		plan.Splits = []connector.Split{{Name: "0", Backlog: int64(len(q.batches) - next - 1)}}
	}
	return plan, nil
}

func (q *topic) Read(_ context.Context, span connector.Span, out connector.Output) ([]byte, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	err := out.Emit(q.batches[len(span.Spec)-1])
	if q.failures > 0 {
		q.failures--
		return nil, errors.New("cut off")
	}
	return span.Spec, err
}

func (q *topic) add(failures int, change connector.Change, key, value int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	rows := tableOf(key, value)
	rows.Changes = []connector.Change{change}
	q.batches, q.failures = append(q.batches, rows), q.failures+failures
}

func TestFullCacheFollowsItsSource(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	q := &topic{}
	q.add(0, connector.Insert, 1, 10)
	q.add(0, connector.Insert, 2, 20)
	s := (&memoryTable{}).scanned(0)
	s.Follows, s.MaxRetries, s.NewSource = true, 1, func() (connector.Source, error) { return q, nil }
	finder := open(t, s)
	eventually := func(want string) {
		t.Helper()
		for patience := time.Now().Add(time.Minute); !strings.Contains(values(finder, 1, 2, 3), want); time.Sleep(time.Millisecond) {
			if time.Now().After(patience) {
				t.Fatalf("got %s, want %s", values(finder, 1, 2, 3), want)
			}
		}
	}
	expectValues(t, finder, "[[10] [20] []]", 1, 2, 3)
	q.add(1, connector.UpdateAfter, 1, 11)
	q.add(0, connector.Delete, 2, 0)
	q.add(0, connector.Insert, 3, 30)
	if eventually("[[11] [] [30]]"); s.Stats().Loads != 1 || s.Stats().Failures != 1 || s.Stats().Size > 2 {
		t.Errorf("%+v", s.Stats())
	}
	q.add(1000, connector.UpdateAfter, 1, 12)
	eventually("cannot be kept fresh: cut off")
}
