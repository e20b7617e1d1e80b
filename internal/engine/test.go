package engine

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/pawl-sql/pawl/internal/clock"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/fixture"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/results"
	"github.com/pawl-sql/pawl/internal/run"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
)

// Test is one folder of fixtures.
type Test struct {
	Folder string
	// Now is the processing time at which each job starts.
	Now    time.Time
	Update bool
}

// Test runs a script's inserts over fixtures, touches nothing else, and prints how each sink
// differs from its expected rows. It reports whether none does.
func (e *Engine) Test(ctx context.Context, statements []sql.Statement, test Test) (passed bool, err error) {
	world, err := fixture.NewWorld(test.Folder)
	if err != nil {
		return false, WrongUse{err}
	}
	jobs, err := e.planTest(statements, world)
	if err != nil {
		return false, err
	}
	if err := world.Check(); err != nil {
		return false, WrongUse{err}
	}
	var letterTables []string
	for _, planned := range jobs {
		graph := run.NewGraph(planned, nil)
		memory, err := results.NewSink(io.Discard, results.JSONL, results.Query{})
		if err != nil {
			return false, err
		}
		job := graph.Job(memory.Store())
		job.Once = false // or its name, which dead letters show, would be random
		for _, sink := range job.Sinks {
			if sink.DeadLetters {
				letterTables = append(letterTables, sink.Table)
			}
		}
		workers := &testWorkers{Pool: run.NewPool(graph), world: world, now: test.Now}
		err = commit.Run(ctx, job, commit.Env{
			Workers: workers, Observer: workers, Sleep: clock.Sleep, ShowRow: run.ShowRow, Random: rand.New(rand.NewPCG(0, 0)),
		})
		if err := errors.Join(err, workers.Close(), ctx.Err()); err != nil {
			return false, err
		}
	}
	return world.Compare(e.console.stdout(), test.Update, letterTables)
}

// planTest returns the jobs of a script but for its queries, whose rows go to no table.
func (e *Engine) planTest(statements []sql.Statement, world *fixture.World) (jobs []*plan.Job, err error) {
	config := e.session.Config()
	config.Adapt, config.StoredTables, config.UntilDrained, config.SkipUnset = world.Connector, nil, true, true
	config.Getenv = func(name string) (string, bool) {
		value, set := os.LookupEnv(name)
		world.Lenient = world.Lenient || !set
		return value, set
	}
	// Results must not depend on the machine.
	for key, value := range map[string]string{settings.TimeZone: "UTC", settings.Parallelism: "1"} {
		if !config.Settings.Has(key) {
			if config.Settings, _, err = config.Settings.With(key, value); err != nil {
				return nil, err
			}
		}
	}
	session := plan.NewSession(config)
	for _, statement := range statements {
		switch statement.(type) {
		case *sql.QueryStatement, *sql.Explain:
			continue
		}
		actions, err := session.Prepare(statement)
		if err != nil {
			return nil, err
		}
		for _, action := range actions {
			if planned, isJob := action.(*plan.Job); isJob {
				jobs = append(jobs, planned)
			}
		}
	}
	if len(jobs) == 0 {
		return nil, wrongUse("the script has no INSERT, so there is nothing to test")
	}
	return jobs, nil
}

// testWorkers holds the clock still. Once the input is read, it leaps to whatever the job waits for.
type testWorkers struct {
	*run.Pool
	world     *fixture.World
	now, wake time.Time
}

func (w *testWorkers) Run(ctx context.Context, a commit.Assignment) (commit.Result, error) {
	if w.wake.After(w.now) && !slices.ContainsFunc(a.Reads, func(read commit.Read) bool { return !read.Done }) {
		w.now = w.wake
	}
	a.Now = w.now
	result, err := w.Pool.Run(ctx, a)
	w.world.Settle(err == nil)
	if w.wake = (time.Time{}); result.More {
		w.wake = result.Wake
	}
	result.Wake = time.Time{}
	return result, err
}

func (*testWorkers) Started(commit.Start)          {}
func (*testWorkers) Committed(commit.Committed)    {}
func (*testWorkers) Retrying(error, time.Duration) {}
