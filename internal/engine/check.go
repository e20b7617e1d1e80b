package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/wording"
)

// checker plans a script statement by statement, and goes on after a fault.
type checker struct {
	engine  *Engine
	session *plan.Session
	faults  []error
	// broken are the tables and views that a fault left uncreated. Missing them is no further fault.
	broken  []string
	creates []*plan.CreateStored
	dropped []string
	jobs    []checkedJob
	trials  []*trial
	// used are the tables of the statement being planned.
	used []plan.TableUse
}

type checkedJob struct {
	*job
	at sql.Pos
	// trials are those of its statement.
	trials []*trial
	// afresh is set if the script first drops all that the job writes, and its checkpoint with that.
	afresh bool
}

// Check prints all the problems of a script, and tries its tables and checkpoints. It creates and
// changes nothing, and disturbs no run. Its error is a WrongUse if the script itself has a fault.
func (e *Engine) Check(ctx context.Context, pieces []sql.Piece) error {
	c := &checker{engine: e}
	config := e.session.Config()
	config.Adapt = c.watch
	c.session = plan.NewSession(config)
	for _, piece := range pieces {
		if c.note(piece.Fault); piece.Statement == nil {
			c.broken = append(c.broken, piece.Names...)
		} else {
			c.plan(piece.Statement, piece.Stray)
		}
	}
	ofScript := len(c.faults)
	c.try(ctx)
	for _, fault := range c.faults {
		fmt.Fprintln(e.console.stderr(), "error:", fault)
	}
	found := fmt.Errorf("found %s", wording.Plural(len(c.faults), "problem", "problems"))
	switch {
	case ofScript > 0:
		return WrongUse{found}
	case len(c.faults) > 0:
		return found
	}
	fmt.Fprintln(e.console.stdout(), "No problems found.")
	return nil
}

// note keeps a fault, unless it is known already or follows from another.
func (c *checker) note(fault error) {
	var missing plan.NoTable
	if fault == nil || errors.As(fault, &missing) && slices.Contains(c.broken, string(missing)) {
		return
	}
	if !slices.ContainsFunc(c.faults, func(known error) bool { return known.Error() == fault.Error() }) {
		c.faults = append(c.faults, fault)
	}
}

// plan takes a statement. A stray insert is only a part of a job, and so has no checkpoint.
func (c *checker) plan(statement sql.Statement, stray bool) {
	first := len(c.trials)
	c.used = nil
	actions, err := c.session.Prepare(statement)
	if err != nil {
		c.trials = c.trials[:first]
		c.failed(statement, err)
	}
	for _, action := range actions {
		switch action := action.(type) {
		case *plan.CreateStored:
			c.creates = append(c.creates, action)
		case *plan.DropStored:
			c.dropped = append(c.dropped, action.Name)
		case *plan.Job:
			j, err := c.engine.newJob(action)
			if err == nil && !stray && !j.protocol.Once {
				var earlier []*commit.Job
				for _, other := range c.jobs {
					earlier = append(earlier, other.protocol)
				}
				if err = refuseSharedName(earlier, j.protocol); err == nil {
					c.jobs = append(c.jobs, checkedJob{j, statement.At(), slices.Clone(c.trials[first:]), c.dropsOutput(j)})
				}
			}
			c.note(statement.At().Wrap(err))
			for _, t := range c.trials[first:] {
				t.forgives = action.DeadLetters != nil && t.source != nil &&
					slices.ContainsFunc(action.Steps, func(s *plan.Step) bool { return s.Read != nil && s.Read.Source == t.source })
			}
		}
	}
}

func (c *checker) dropsOutput(j *job) bool {
	return !slices.ContainsFunc(j.protocol.Sinks, func(sink commit.Sink) bool {
		return !slices.Contains(c.dropped, sink.Table) || !willCreate(c.creates, sink.Table)
	})
}

// failed finds what else there is to say of a statement that cannot be planned.
func (c *checker) failed(statement sql.Statement, fault error) {
	c.note(fault)
	var target string
	switch statement := statement.(type) {
	case *sql.CreateTable:
		c.broken = append(c.broken, statement.Name.Last().Name)
		return
	case *sql.CreateView:
		c.broken = append(c.broken, statement.Name.Last().Name)
		return
	case *sql.StatementSet:
		for _, insert := range statement.Inserts {
			c.plan(insert, true)
		}
		return
	case *sql.Insert:
		target = statement.Table.Last().Name
	}
	// Its tables can still be tried, whole. One that refuses that may be meant only for lookups.
	for _, use := range c.used {
		watched := c.watched(use)
		if use.Table.Name == target && watched.NewSink != nil {
			_, _ = watched.NewSink(use.Table, connector.Feed{})
		} else if use.Table.Name != target && watched.NewSource != nil && !mayHoldLetters(use.Table) {
			var all connector.Scan
			for i := range use.Table.Columns {
				all.Columns = append(all.Columns, i)
			}
			if _, err := watched.NewSource(use.Table, all); err == nil {
				c.trials[len(c.trials)-1].forgives = true
			}
		}
	}
}

// mayHoldLetters reports whether a table may be the one for dead letters, which a run would create.
func mayHoldLetters(table connector.Table) bool {
	return !slices.ContainsFunc(table.Columns, func(c connector.Field) bool {
		return !slices.ContainsFunc(plan.DeadLetterFields, func(f connector.Field) bool { return f.Name == c.Name })
	})
}

func (c *checker) watch(use plan.TableUse) connector.Connector {
	c.used = append(c.used, use)
	return c.watched(use)
}

// watched returns a table's connector, which now makes a trial of whatever it is asked for.
func (c *checker) watched(use plan.TableUse) connector.Connector {
	actual, watched := use.Connector, use.Connector
	add := func(t trial, err error) {
		if t.TableUse = use; err == nil {
			c.trials = append(c.trials, &t)
		}
	}
	if actual.NewSource != nil {
		watched.NewSource = func(table connector.Table, scan connector.Scan) (connector.Source, error) {
			source, err := actual.NewSource(table, scan)
			add(trial{source: source, scan: scan}, err)
			return source, err
		}
	}
	if actual.NewLookup != nil {
		watched.NewLookup = func(table connector.Table, probe connector.Probe) (connector.Lookup, error) {
			lookup, err := actual.NewLookup(table, probe)
			add(trial{lookup: lookup}, err)
			return lookup, err
		}
	}
	if actual.NewSink != nil {
		watched.NewSink = func(table connector.Table, feed connector.Feed) (connector.Sink, error) {
			sink, err := actual.NewSink(table, feed)
			add(trial{sink: sink}, err)
			return sink, err
		}
	}
	return watched
}

func willCreate(creates []*plan.CreateStored, table string) bool {
	return slices.ContainsFunc(creates, func(create *plan.CreateStored) bool { return create.Table.Name == table })
}
