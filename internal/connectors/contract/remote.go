package contract

import (
	"errors"
	"fmt"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
)

// A store may forward a few rows and stage many, so these cases write in bulk.

func (s *sinkTest) everyTypeInBulk() {
	fields, samples := everyType(s.Holds)
	picks := make([]int32, 600)
	for i := range picks {
		picks[i] = int32(i % samples.Rows)
	}
	rows := samples.Take(picks)
	rows.Columns[0] = numbered(0, rows.Rows).Columns[0]
	s.place = s.create(fields)
	r := s.start()
	r.Write(rows)
	s.ends(r, rows)
}

func (s *sinkTest) upsertsInBulk() {
	if !s.Upserts {
		s.Skip("the sink takes no upserts")
	}
	s.feed.Changes = connector.Upsert
	r := s.start()
	r.Write(numbered(0, 2000))
	// Each key changes again in the next batch, and on another worker.
	var all [][]any
	var changes []connector.Change
	var kept []int32
	for id := 1000; id < 4000; id++ {
		if id%5 == 0 {
			all, changes = append(all, []any{id, nil}), append(changes, connector.Delete)
			continue
		}
		kept = append(kept, int32(len(all)))
		all, changes = append(all, []any{id, fmt.Sprintf("%q of row %d", "a change", id)}), append(changes, connector.UpdateAfter)
	}
	rows := Rows(numberedFields, all...)
	rows.Changes = changes
	r.Write(rows.Slice(1500, 3000), rows.Slice(0, 1500))
	s.ends(r, numbered(0, 1000), connector.Batch{Columns: column.TakeAll(rows.Columns, kept), Rows: len(kept)})
}

func (s *sinkTest) moves() {
	var r *Run
	for i, remote := range []bool{false, true, false} {
		s.remote = remote
		r = s.start()
		r.Write(numbered(i*2000, (i+1)*2000))
		check(s, "close", r.Close())
	}
	s.ends(r, numbered(0, 6000))
}

func (s *sinkTest) startStaging() *Run {
	r := s.start()
	if s.place.Staged == nil {
		s.Skip("the store keeps no stages")
	}
	return r
}

func (s *sinkTest) stages(when string, want int) {
	s.Helper()
	if got := s.place.Staged(s.job); got != want {
		s.Fatalf("%s: %d pieces are staged, want %d", when, got, want)
	}
}

func (s *sinkTest) damagedStage() {
	r := s.startStaging()
	for what, damage := range map[string]func(connector.Commit) connector.Commit{
		"lost":         func(c connector.Commit) connector.Commit { s.place.Lose(s.job); return c },
		"listed twice": func(c connector.Commit) connector.Commit { return receipts(append(c.Receipts, c.Receipts[1])...) },
	} {
		a := r.begin()
		err := a.commit(damage(receipts(a.staged(0, numbered(100, 3000)), a.staged(1, numbered(3000, 6000)))))
		if !errors.Is(err, connector.ErrTransient) || errors.Is(err, connector.ErrRejected) {
			s.Fatalf("a commit of a stage that is %s gave %v, want a retry", what, err)
		}
		if s.shows("after a stage was " + what); r.Claim().At.Batch != 0 {
			s.Fatalf("the checkpoint has moved past a stage that is %s", what)
		}
	}
	r.Write(numbered(0, 3000))
	s.ends(r, numbered(0, 3000))
}

func (s *sinkTest) flatStaging() {
	dead := s.startStaging()
	dead.attempt().staged(0, numbered(10_000, 13_000))
	s.stages("after a run has died", 1)
	r := s.start()
	s.stages("after the next run's claim", 0)

	a := r.begin()
	a.staged(0, numbered(10_000, 13_000))
	a.txn.Abort(r.ctx)
	r.Claim()
	s.stages("after an abort and its claim", 0)

	// The dead run's worker lags behind, and one of this run's is run twice.
	dead.attempt().staged(0, numbered(10_000, 13_000))
	a = r.begin()
	a.staged(0, numbered(0, 3000))
	change := receipts(a.staged(0, numbered(0, 3000)))
	next := r.attempt()
	ahead := receipts(next.staged(0, numbered(3000, 6000)))
	check(s, "commit", a.commit(change))
	s.stages("with only the next batch under way", 1)
	check(s, "begin", next.begin())
	check(s, "commit", next.commit(ahead))
	s.stages("after the last commit", 0)
	s.shows("after the last commit", numbered(0, 6000))

	r.attempt().staged(0, numbered(10_000, 13_000))
	check(s, "forget", r.Ledger.Forget(r.ctx))
	s.stages("after the job is forgotten", 0)
}
