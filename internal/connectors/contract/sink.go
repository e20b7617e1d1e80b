package contract

import (
	"bytes"
	"crypto/rand"
	"errors"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/pawl-sql/pawl/connector"
)

// Sinks is the harness of a connector's sink and store.
type Sinks struct {
	// New makes an empty place for a table. It fills in the table's options itself.
	New func(t *testing.T, table connector.Table) Destination
	// Holds reports whether a column may have the type. Nil means any.
	Holds func(connector.Type) bool
	// Upserts is set if a table with a primary key takes updates and deletes.
	Upserts bool
	// NeedsKey is set if every table must have a primary key.
	NeedsKey bool
	// Lags is set if committed rows may stay out of sight until the ledger is closed.
	Lags bool
}

// Destination is one table.
type Destination struct {
	// Open makes a new sink for the table, as another process would. The suite closes it.
	Open func(connector.Feed) connector.Sink
	// Visible returns all columns of the rows that a reader sees now, in any order.
	Visible func() []connector.Batch
	// Staged counts the pieces that remote writers have left in the store for a job, and Lose
	// deletes one of them. Both are nil if rows travel in receipts or go into the transaction.
	Staged func(job string) int
	Lose   func(job string)
}

// where says whose workers a case is for: those in the process that commits, or those in others.
type where uint8

const (
	local where = 1 << iota
	remote
	both = local | remote
)

// run runs a case for each kind of worker that it is for.
func (w where) run(t *testing.T, name string, test func(t *testing.T, remote bool)) {
	if w&local != 0 {
		t.Run(name, func(t *testing.T) { test(t, false) })
	}
	if w&remote != 0 {
		t.Run("remote: "+name, func(t *testing.T) { test(t, true) })
	}
}

// Test checks all that the engine assumes of a sink and its store.
func (h Sinks) Test(t *testing.T) {
	for _, c := range []struct {
		name string
		where
		test func(*sinkTest)
	}{
		{"a new job has no checkpoint", local, (*sinkTest).newJob},
		{"rows and checkpoint show only at the commit", both, (*sinkTest).commitIsAtomic},
		{"only listed receipts show", both, (*sinkTest).unlistedReceipts},
		{"an abort leaves nothing", both, (*sinkTest).abort},
		{"a commit checks the version", local, (*sinkTest).wrongVersion},
		{"a claim fences an open transaction and does not wait for it", both, (*sinkTest).fenceOpen},
		{"a claim fences later transactions", local, (*sinkTest).fenceLater},
		{"a refused claim stores nothing", local, (*sinkTest).refusedClaim},
		{"loading disturbs no run", local, (*sinkTest).loadBesideRun},
		{"blobs", local, (*sinkTest).blobs},
		{"two jobs side by side", both, (*sinkTest).twoJobs},
		{"two sinks in one transaction", both, (*sinkTest).twoSinks},
		{"the next attempt stages during a commit", both, (*sinkTest).overlap},
		{"a run takes over an abandoned ledger", both, (*sinkTest).abandoned},
		{"forget", local, (*sinkTest).forget},
		{"upserts and deletes", local, (*sinkTest).upserts},
		{"every type", local, (*sinkTest).everyType},
		{"every type in bulk", remote, (*sinkTest).everyTypeInBulk},
		{"upserts and deletes in bulk", remote, (*sinkTest).upsertsInBulk},
		{"a job moves between processes", remote, (*sinkTest).moves},
		{"a stage that is lost or listed twice aborts the batch", remote, (*sinkTest).damagedStage},
		{"staging stays flat", remote, (*sinkTest).flatStaging},
	} {
		c.run(t, c.name, func(t *testing.T, remote bool) {
			// Tests may share a server, and a job's name may be any text.
			c.test(&sinkTest{T: t, Sinks: h, remote: remote, job: "it's a/Job é " + rand.Text()[:8]})
		})
	}
}

type sinkTest struct {
	*testing.T
	Sinks
	remote bool
	job    string
	feed   connector.Feed
	place  Destination
}

func (s *sinkTest) create(fields []connector.Field) Destination {
	if s.NeedsKey || s.feed.Changes == connector.Upsert {
		return s.New(s.T, tableOf(fields, 0))
	}
	return s.New(s.T, tableOf(fields))
}

func (s *sinkTest) open(job string) *Run {
	s.Helper()
	if s.place.Open == nil {
		s.place = s.create(numberedFields)
	}
	return s.placeWorkers(Open(s.T, s.place.Open(s.feed), job), s.place)
}

func (s *sinkTest) placeWorkers(r *Run, place Destination) *Run {
	if !s.remote {
		return r
	}
	return r.Remotely(func() connector.Sink { return place.Open(s.feed) })
}

func (s *sinkTest) start() *Run { s.Helper(); return s.open(s.job).Claim() }

// shows checks the table while a run is open.
func (s *sinkTest) shows(when string, want ...connector.Batch) {
	s.Helper()
	if !s.Lags {
		SameRows(s, when, s.place.Visible(), want...)
	} else if extra, _ := difference(Lines(s.place.Visible()...), Lines(want...)); len(extra) > 0 {
		s.Fatalf("%s: rows that were not committed are visible:\n  %s", when, sample(extra))
	}
}

// ends closes the run, and checks the table and the checkpoint that the next run would find.
func (s *sinkTest) ends(r *Run, want ...connector.Batch) {
	s.Helper()
	check(s, "close", r.Close())
	SameRows(s, "after the run", s.place.Visible(), want...)
	s.same("the stored checkpoint", s.open(r.job).load(), r.At)
}

func (s *sinkTest) same(what string, got, want connector.Checkpoint) {
	s.Helper()
	if got.Version != want.Version || !bytes.Equal(got.Body, want.Body) {
		s.Fatalf("%s is %+v %q, want %+v %q", what, got.Version, got.Body, want.Version, want.Body)
	}
}

func (s *sinkTest) newJob() {
	s.job += strings.Repeat("x", 200-len(s.job))
	r := s.open(s.job)
	s.same("the first checkpoint", r.load(), connector.Checkpoint{})
	if other := s.open(s.job).Sink; r.Sink.ID() == "" || other.ID() != r.Sink.ID() || other.Store().ID() != r.Sink.Store().ID() {
		s.Fatalf("one table has the IDs %q and %q", r.Sink.ID(), other.ID())
	}
	s.same("the claim", r.Claim().At, connector.Checkpoint{Version: connector.Version{Epoch: 1}, Body: []byte("start")})
	r.Write()
	r.Write(numbered(0, 0))
	s.ends(r)
}

func (s *sinkTest) commitIsAtomic() {
	r := s.start()
	a := r.begin()
	change := receipts(a.staged(0, numbered(0, 5)), a.staged(1, numbered(5, 3000)))
	s.shows("before the commit")
	s.same("the checkpoint before the commit", s.open(s.job).load(), r.At)
	check(s, "commit", a.commit(change))
	s.shows("after the commit", numbered(0, 3000))
	s.same("the checkpoint after the commit", r.load(), r.At)
	r.Write(numbered(3000, 3001))
	s.ends(r, numbered(0, 3001))
}

// A writer that has asked for the handle may have written into the transaction, and the engine
// aborts when such a writer fails. So the strays here belong to an attempt that never begins.
func (s *sinkTest) unlistedReceipts() {
	r := s.start()
	a := r.begin()
	listed := a.staged(0, numbered(0, 5))
	stray, late := r.attempt(), errors.New("the attempt was thrown away")
	stray.refusal = late
	if _, err := stray.stage(r.Sink, 1, numbered(100, 3000)); err != nil && !errors.Is(err, late) {
		s.Fatalf("stage: %v", err)
	}
	// The same attempt can also have run twice on one worker, if the store has no handle to share.
	if a.txn.Handle() == nil {
		a.staged(0, numbered(5000, 8000))
	}
	check(s, "commit", a.commit(receipts(listed)))
	s.shows("after the commit", numbered(0, 5))
	r.Write(numbered(5, 6))
	s.ends(r.Claim(), numbered(0, 6))
}

func (s *sinkTest) abort() {
	r := s.start()
	r.Write(numbered(0, 5))
	a := r.begin()
	a.staged(0, numbered(100, 3000))
	w, err := a.writer(r.Sink, 1)
	check(s, "new writer", err)
	_, err = w.Write(r.ctx, numbered(5000, 5005))
	check(s, "write", err)
	w.Discard()
	a.txn.Abort(r.ctx)
	s.shows("after the abort", numbered(0, 5))
	s.same("the checkpoint after the abort", r.load(), r.At)
	r.Claim().Write(numbered(5, 10))
	s.ends(r, numbered(0, 10))
}

func (s *sinkTest) wrongVersion() {
	r := s.start()
	r.Write(numbered(0, 5))
	r.At.Batch--
	if err := r.TryWrite(numbered(100, 105)); !errors.Is(err, connector.ErrFenced) {
		s.Fatalf("a commit that expects an old batch gave %v, want ErrFenced", err)
	}
	r.Claim().Write(numbered(5, 10))
	s.ends(r, numbered(0, 10))
}

func (s *sinkTest) fenceOpen() {
	old := s.start()
	old.Write(numbered(0, 5))
	a := old.begin()
	change := receipts(a.staged(0, numbered(100, 3000)))
	change.Put = []connector.Blob{{Name: "stale", Data: []byte("x")}}
	r := s.start()
	if r.At.Batch != 1 || r.At.Epoch != 2 {
		s.Fatalf("the claim gave %+v, want epoch 2 and batch 1", r.At.Version)
	}
	if a.commit(change) == nil {
		s.Fatal("a transaction that began before another run's claim has committed")
	}
	_ = old.Close() // it may report the fence
	r.Write(numbered(5, 10))
	if _, err := r.Ledger.Blob(r.ctx, "stale"); err == nil {
		s.Fatal("the fenced run's blob was stored")
	}
	s.ends(r, numbered(0, 10))
}

func (s *sinkTest) fenceLater() {
	old := s.start()
	old.Write(numbered(0, 5))
	r := s.start()
	for id := 5; id < 15; id++ { // enough for a store to clear away what the old run knew
		r.Write(numbered(id, id+1))
	}
	if old.TryWrite(numbered(100, 105)) == nil {
		s.Fatal("a run has committed after another's claim")
	}
	notOurs := errors.New("another run owns the job")
	_, err := old.Ledger.Claim(old.ctx, func(c connector.Checkpoint) (connector.Checkpoint, error) {
		s.same("the checkpoint that the old run finds", c, r.At)
		return c, notOurs
	})
	if !errors.Is(err, notOurs) {
		s.Fatalf("the old run's claim gave %v", err)
	}
	_ = old.Close() // it may report the fence
	r.Claim().Write(numbered(15, 20))
	s.ends(r, numbered(0, 20))
}

func (s *sinkTest) refusedClaim() {
	r, refusal := s.open(s.job), errors.New("no")
	for range 2 {
		_, err := r.Ledger.Claim(r.ctx, func(c connector.Checkpoint) (connector.Checkpoint, error) {
			return connector.Checkpoint{Version: connector.Version{Epoch: 99}, Body: []byte("refused")}, refusal
		})
		if !errors.Is(err, refusal) {
			s.Fatalf("the claim gave %v, want the error of next", err)
		}
		s.same("the checkpoint", r.load(), r.At)
		r.Claim()
	}
	s.ends(r)
}

func (s *sinkTest) loadBesideRun() {
	r := s.start()
	r.Write(numbered(0, 5))
	a := r.begin()
	change := receipts(a.staged(0, numbered(5, 3000)))
	reader := s.open(s.job)
	s.same("the checkpoint", reader.load(), r.At)
	check(s, "close the reader", reader.Close())
	check(s, "commit", a.commit(change))
	s.ends(r, numbered(0, 3000))
}

func (s *sinkTest) blobs() {
	r := s.start()
	size := 300_000
	if limit := r.Sink.Store().Limits().BlobBytes; limit > 0 {
		size = min(size, limit)
	}
	large := make([]byte, size)
	rand.Read(large)
	long := strings.Repeat("a.0-", 25)
	has := func(r *Run, want map[string][]byte) {
		s.Helper()
		for _, name := range []string{"a", long, "c", "aborted"} {
			got, err := r.Ledger.Blob(r.ctx, name)
			if data, stored := want[name]; stored != (err == nil) || !bytes.Equal(got, data) {
				s.Fatalf("blob %s has %d bytes and error %v; want it stored: %v, with %d bytes", name, len(got), err, stored, len(data))
			}
		}
	}
	put := []connector.Blob{{Name: "a", Data: []byte("\x00one")}, {Name: long, Data: large}}
	check(s, "commit", r.begin().commit(connector.Commit{Put: put}))
	has(r, map[string][]byte{"a": put[0].Data, long: large})
	check(s, "commit", r.begin().commit(connector.Commit{Put: []connector.Blob{{Name: "c", Data: []byte("three")}}, Delete: []string{"a"}}))
	want := map[string][]byte{long: large, "c": []byte("three")}
	has(r, want)
	has(s.open(s.job), want)
	has(s.open(s.job+" too"), nil)

	r.At.Batch--
	if r.begin().commit(connector.Commit{Put: []connector.Blob{{Name: "aborted", Data: []byte("x")}}, Delete: []string{"c"}}) == nil {
		s.Fatal("a commit that expects an old batch has succeeded")
	}
	has(s.start(), want)
}

func (s *sinkTest) twoJobs() {
	one := s.start()
	a := one.begin()
	change := receipts(a.staged(0, numbered(0, 3000)))
	two := s.open(strings.ToUpper(s.job)).Claim()
	two.Write(numbered(5000, 5005))
	two.Write(numbered(5005, 5010))
	s.shows("with one job's transaction open", numbered(5000, 5010))
	check(s, "commit", a.commit(change))
	check(s, "close", two.Close())
	s.ends(one, numbered(0, 3000), numbered(5000, 5010))
	s.same("the other job's checkpoint", s.open(two.job).load(), two.At)
}

func (s *sinkTest) twoSinks() {
	r := s.start()
	place := s.create(numberedFields)
	other := place.Open(s.feed)
	defer other.Close()
	if other.ID() == r.Sink.ID() {
		s.Fatalf("two tables have the ID %q", other.ID())
	}
	if other.Store().ID() != r.Sink.Store().ID() {
		s.Skip("each table is a store of its own")
	}
	check(s, "prepare", other.Prepare(r.ctx))
	a := s.placeWorkers(r, place).begin()
	second, err := a.stage(other, 0, numbered(5, 3000))
	check(s, "stage", err)
	check(s, "commit", a.commit(receipts(a.staged(0, numbered(0, 5)), second)))
	s.ends(r, numbered(0, 5))
	SameRows(s, "the second table", place.Visible(), numbered(5, 3000))
}

func (s *sinkTest) overlap() {
	const batches, workers, rows = 4, 2, 1500
	r := s.start()
	var open *attempt
	var change connector.Commit
	for batch := range batches {
		a := r.attempt()
		staged := make([]connector.Receipt, workers)
		var writers errgroup.Group
		for worker := range workers {
			writers.Go(func() (err error) {
				from := (batch*workers + worker) * rows
				staged[worker], err = a.stage(r.Sink, worker, numbered(from, from+rows))
				return err
			})
		}
		if open != nil {
			check(s, "commit", open.commit(change))
		}
		check(s, "begin", a.begin())
		check(s, "stage", writers.Wait())
		s.shows("with a batch staged", numbered(0, batch*workers*rows))
		open, change = a, receipts(staged...)
	}
	check(s, "commit", open.commit(change))
	s.ends(r, numbered(0, batches*workers*rows))
}

func (s *sinkTest) abandoned() {
	old := s.start()
	old.Write(numbered(0, 3000))
	old.Write(numbered(3000, 3005))
	a := old.begin()
	a.staged(0, numbered(5000, 8000))
	defer a.txn.Abort(old.ctx)
	r := s.start()
	old.At.Epoch++
	s.same("the claim", r.At, old.At)
	r.Write(numbered(3005, 3010))
	s.ends(r, numbered(0, 3010))
}

func (s *sinkTest) forget() {
	old := s.start()
	a := old.begin()
	change := receipts(a.staged(0, numbered(0, 5)))
	change.Put = []connector.Blob{{Name: "state", Data: []byte("old")}}
	check(s, "commit", a.commit(change))
	r := s.start()
	check(s, "forget", r.Ledger.Forget(r.ctx))
	SameRows(s, "after forgetting", s.place.Visible(), numbered(0, 5))
	check(s, "close", r.Close())
	if old.TryWrite(numbered(100, 105)) == nil {
		s.Fatal("a run has committed after its checkpoint was forgotten")
	}

	r = s.open(s.job)
	s.same("the forgotten checkpoint", r.load(), connector.Checkpoint{})
	if _, err := r.Ledger.Blob(r.ctx, "state"); err == nil {
		s.Fatal("a forgotten blob is still there")
	}
	r.Claim().Write(numbered(5, 10))
	s.ends(r, numbered(0, 10))
}

func (s *sinkTest) upserts() {
	if !s.Upserts {
		s.Skip("the sink takes no upserts")
	}
	s.feed.Changes = connector.Upsert
	r := s.start()
	if r.Sink.Changes() != connector.Upsert {
		s.Fatalf("a table with a key takes change mode %d, want Upsert", r.Sink.Changes())
	}
	r.Write(numbered(0, 4))
	rows := Rows(numberedFields, []any{0, "changed"}, []any{1, nil}, []any{2, nil}, []any{3, "inserted again"}, []any{7, "updated, but new"}, []any{8, nil})
	rows.Changes = []connector.Change{connector.UpdateAfter, connector.Delete, connector.UpdateAfter, connector.Insert, connector.UpdateAfter, connector.Delete}
	r.Write(rows.Slice(0, 3), rows.Slice(3, 6))
	want := rows.Take([]int32{0, 2, 3, 4})
	s.shows("after the changes", want)
	r.Write(numbered(1, 2))
	s.ends(r, want, numbered(1, 2))
}

func (s *sinkTest) everyType() {
	fields, rows := everyType(s.Holds)
	s.place = s.create(fields)
	r := s.start()
	r.Write(rows)
	s.ends(r, rows)
}
