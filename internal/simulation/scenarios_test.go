package simulation

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/internal/commit"
)

// scene is a world with no faults and no auditor, in which a test edits the job and its stores.
type scene struct {
	*world
	t *testing.T
}

func newScene(t *testing.T, orders int, outputs ...output) scene {
	s := scene{newWorld(1), t}
	s.job = job{outputs: outputs, maxRows: 7, mostWorkers: 1}
	s.produce("orders", 1, orders)
	t.Cleanup(s.close)
	return s
}

func (s scene) run() *process {
	s.t.Helper()
	p := s.launch()
	if s.settle(); s.violation != nil {
		s.t.Fatal(s.violation)
	}
	return p
}

func (s scene) mustRun() *process {
	s.t.Helper()
	p := s.run()
	if p.outcome != nil {
		s.t.Fatal(p.outcome)
	}
	return p
}

func (s scene) mustFail(want string) {
	s.t.Helper()
	if err := s.run().outcome; err == nil || !strings.Contains(err.Error(), want) {
		s.t.Fatalf("got %v, want %q", err, want)
	}
}

func (s scene) memory(store string) *memoryDisk { return s.store(store).disk.(*memoryDisk) }

// ids returns the first column of a table.
func (s scene) ids(o output) (ids []int64) {
	for _, c := range s.memory(o.store).changes {
		if c.table == o.table {
			ids = append(ids, c.values[0])
		}
	}
	return ids
}

func (s scene) expect(o output, want []int64) {
	s.t.Helper()
	if got := s.ids(o); !slices.Equal(got, want) {
		s.t.Fatalf("%s holds %v, want %v", o.table, got, want)
	}
}

func upTo(n int64) (all []int64) {
	for i := range n {
		all = append(all, i)
	}
	return all
}

var (
	atHome    = into("home", copies)
	elsewhere = output{query: copies, table: "mirror", store: "other"}
)

func TestReplacedRunSaysSo(t *testing.T) {
	for frozenAt := range 60 {
		s := newScene(t, 60, atHome)
		old := s.launch()
		for old.started.Job == "" {
			s.step()
		}
		for range frozenAt {
			s.step()
		}
		old.frozenUntil = s.now + time.Minute
		if s.mustRun(); !errors.Is(old.outcome, commit.ErrReplaced) {
			t.Fatalf("frozen at step %d: got %v", frozenAt, old.outcome)
		}
		s.expect(atHome, upTo(60))
	}
}

// A run looks for its checkpoint before it claims, and so beside a run that commits.
func TestRunThatLooksWhileAnotherCommits(t *testing.T) {
	for _, resumed := range []bool{false, true} {
		for frozenAt := range 16 {
			for lostAt := range frozenAt + 1 {
				s := newScene(t, 2, atHome, elsewhere)
				if s.store("home").limits.BlobBytes = 400; resumed {
					s.mustRun()
				}
				s.produce("orders", 1, 2)
				slow := s.launch()
				for step := range frozenAt {
					if step == lostAt {
						s.odds[lostReply] = 1
					}
					s.step()
					s.odds[lostReply] = 0
				}
				slow.frozenUntil = s.now + time.Second
				if s.mustRun(); slow.outcome != nil && !slow.replaced() {
					t.Fatalf("frozen at step %d, with a reply lost at %d: %v", frozenAt, lostAt, slow.outcome)
				}
				s.expect(elsewhere, upTo(4))
			}
		}
	}
}

// A worker that is lost unnoticed leaves its next task to one that has just started.
func TestLostWorkersAndRepeatedTasks(t *testing.T) {
	for _, fault := range []event{lostWorker, repeatedTask} {
		for seed := range uint64(60) {
			story := func(w *world) {
				w.odds[fault] = 0.05
				w.suffer(500)
				w.heal()
			}
			if violation := play(seed, false, story).violation; violation != nil {
				report(t, seed, violation, story)
			}
		}
	}
}

func TestNewWorkerWhileTheBatchBeforeCommits(t *testing.T) {
	s := newScene(t, 3, into("home", totals))
	s.job.maxRows = 1
	p := s.launch()
	commits := func(t *task) bool { return t.name == "commit" }
	for !slices.ContainsFunc(s.tasks, commits) && s.step() {
	}
	s.tasks[slices.IndexFunc(s.tasks, commits)].wake += time.Second
	workers := p.pool.Crew.(*crew)
	workers.drop(workers.workers, 0)
	if s.settle(); p.outcome != nil {
		t.Fatal(p.outcome)
	}
	if wrong := difference(s.visible(), s.model(nil)); wrong != "" {
		t.Fatal(wrong)
	}
}

func TestEditedJobKeepsItsPosition(t *testing.T) {
	s := newScene(t, 10, atHome)
	s.mustRun()
	s.produce("orders", 1, 5)
	s.job.outputs, s.job.edits = []output{elsewhere, atHome}, []string{" orders", " renamed"}
	if start := s.mustRun().started; start.Job != atHome.table || start.Batch == 0 || !start.TextChanged {
		t.Fatalf("resumed as %+v", start)
	}
	s.expect(atHome, upTo(15))
	s.expect(elsewhere, upTo(15)[10:])
}

func TestRefusals(t *testing.T) {
	restore := func(store string) func(scene) {
		return func(s scene) {
			backup := s.memory(store).backup()
			s.produce("orders", 1, 20)
			s.mustRun()
			s.store(store).disk = backup
		}
	}
	for name, c := range map[string]struct {
		change func(scene)
		want   string
	}{
		"no shared source":     {func(s scene) { s.job.edits = []string{"east", "west"} }, "reads none of that"},
		"home left the script": {func(s scene) { s.job.outputs = []output{elsewhere} }, "checkpoint was in home"},
		"other store restored": {restore("other"), "restored or cleared"},
		"home restored":        {restore("home"), "restored or cleared"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 10, atHome, elsewhere)
			s.mustRun()
			c.change(s)
			home, other := s.ids(atHome), s.ids(elsewhere)
			s.mustFail(c.want)
			s.expect(atHome, home)
			s.expect(elsewhere, other)
		})
	}
}

func TestRestoredBackupRewindsTheJob(t *testing.T) {
	s := newScene(t, 10, atHome)
	s.mustRun()
	backup := s.memory("home").backup()
	s.produce("orders", 1, 15)
	s.mustRun()
	s.store("home").disk = backup
	s.mustRun()
	s.expect(atHome, upTo(25))
}

func TestRejectedRowStopsAJobWithNoDeadLetters(t *testing.T) {
	s := newScene(t, 30, atHome)
	s.defects[17] = rejected
	if err := s.run().outcome; !errors.Is(err, commit.ErrBadRecord) {
		t.Fatalf("got %v", err)
	}
	s.expect(atHome, upTo(17))
	s.defects[17] = sound
	s.mustRun()
	s.expect(atHome, upTo(30))
}

func TestGivesUpOnAStoreThatStaysDown(t *testing.T) {
	s := newScene(t, 30, atHome)
	s.odds[lostRequest] = 1
	s.mustFail("gave up")
}

func TestGivesUpSoonOnlyOnASourceThatNeverAnswered(t *testing.T) {
	for plans, soon := range []bool{true, false} {
		s := newScene(t, 30, atHome)
		s.reachable = func() bool { plans--; return plans >= 0 }
		if s.mustFail("gave up"); soon != (s.now < time.Minute) {
			t.Errorf("it gave up after %v", s.now)
		}
	}
}

func TestOneOffJobLeavesNoCheckpoint(t *testing.T) {
	s := newScene(t, 3, atHome)
	s.job.once = true
	s.mustRun()
	s.mustRun()
	s.expect(atHome, []int64{0, 1, 2, 0, 1, 2})
	if left := s.memory("home"); len(left.checkpoints)+len(left.blobs) > 0 {
		t.Fatalf("left %v", left)
	}
}

func TestDeadLetterOfAKilledRunIsNotDroppedWithItsTable(t *testing.T) {
	for steps, killed := 0, true; killed; steps++ {
		s := newScene(t, 5, into("home", filter), into("other", copies))
		s.job.letters, s.defects[3] = "home", rejected
		first := s.launch()
		for s.steps < steps && s.step() {
		}
		if killed = !first.ended; killed {
			first.kill()
		}
		s.job.letters = ""
		err := s.run().outcome
		if kept := s.ids(output{table: lettersTable, store: "home"}); len(kept) == 0 && !errors.Is(err, commit.ErrBadRecord) {
			t.Fatalf("killed after %d steps, the rejected row is nowhere, and the next run returned %v", steps, err)
		}
	}
}

func TestOutboxGivesEachTableOverOneTopicItsOwnRows(t *testing.T) {
	alias := output{query: copies, table: "alias", store: elsewhere.store, shares: elsewhere.table}
	s := newScene(t, 3, atHome, elsewhere, alias)
	s.mustRun()
	s.expect(elsewhere, upTo(3))
	s.expect(alias, upTo(3))
}
