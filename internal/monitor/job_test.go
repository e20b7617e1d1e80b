package monitor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/settings"
)

func copying() *plan.Job {
	read := &plan.Step{Label: "Read a", Read: &plan.Read{Table: "a"}}
	write := &plan.Step{Label: "Write b", Write: &plan.Write{Table: "b"}, Inputs: []plan.Input{{From: read}}}
	return &plan.Job{Steps: []*plan.Step{read, write}, Settings: settings.Defaults()}
}

func TestAJobFailsUntilItCommitsOrIdles(t *testing.T) {
	now := time.Unix(100, 0)
	job := newJob("b", copying(), func() time.Time { return now })
	down := connector.Mark(errors.New("down"), connector.ErrTransient)
	backlog := []commit.Read{{Splits: []connector.Split{{Backlog: 3}, {Backlog: 4}}}}
	for _, recover := range []func(){func() { job.Committed(commit.Committed{}) }, func() { job.Planned(backlog, true) }} {
		began := now
		for range 3 {
			job.Aborted(7, down)
			job.Planned(backlog, false)
			now = now.Add(time.Second)
		}
		if s := job.Status(); s.State != Retrying || !s.FailingSince.Equal(began) || s.Sources[0].Lag != 7 {
			t.Errorf("while it fails: %+v", s)
		}
		recover()
		if s := job.Status(); s.State != Running || s.Problem != "" {
			t.Errorf("after it has recovered: %+v", s)
		}
	}
	if aborts := job.History().Aborts; len(aborts) != 1 || aborts[0].Times != 6 || job.Status().Aborts["transient"] != 6 {
		t.Errorf("six like aborts are kept as %+v", aborts)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	now := time.Unix(0, 0)
	job := newJob("b", copying(), func() time.Time { return now })
	letter := commit.Letter{Record: connector.Record{Raw: []byte(strings.Repeat("é", 10*longestText))}}
	for i := range 2 * keptSeconds {
		now = now.Add(time.Second)
		job.Committed(commit.Committed{Counts: commit.Counts{Steps: map[int]int64{0: 2}, SomeLetters: []commit.Letter{letter}}})
		job.Aborted(1, fmt.Errorf("failure %d", i))
	}
	h := job.History()
	if len(h.Seconds) != keptSeconds || len(h.Batches)+len(h.Aborts)+len(h.Letters) != 3*keptEvents || len(h.Letters[0].Record) > longestText+10 {
		t.Errorf("kept %d seconds, %d batches, %d aborts and %d letters", len(h.Seconds), len(h.Batches), len(h.Aborts), len(h.Letters))
	}
	if taken := job.Status().Steps[1].Rows; taken != 4*keptSeconds {
		t.Errorf("the sink took %d rows", taken)
	}
}

func TestNamesOnTheBoardAreUnique(t *testing.T) {
	var board Board
	board.Add("query", copying()).End(Done, nil)
	board.Add("query", copying())
	board.Add("query", copying())
	var names []string
	for _, job := range board.Jobs() {
		names = append(names, job.Status().Name)
	}
	if want := []string{"query", "query #2"}; !slices.Equal(names, want) {
		t.Errorf("the board holds %q, want %q", names, want)
	}
	for i := range 100 {
		board.Add(fmt.Sprint(i), copying()).End(Done, nil)
	}
	if jobs := board.Jobs(); len(jobs) != keptEnded || jobs[0].ended() {
		t.Errorf("the board holds %d jobs", len(jobs))
	}
}
