package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/sql"
)

// WrongUse is the error of a command that was asked for something that cannot be.
type WrongUse struct{ error }

func (w WrongUse) Unwrap() error { return w.error }

func wrongUse(format string, args ...any) error { return WrongUse{fmt.Errorf(format, args...)} }

// survey is a script that is planned for a command which looks after its jobs, and does not run it.
type survey struct {
	// jobs are those that keep a checkpoint.
	jobs    []*job
	creates []*plan.CreateStored
	// tables has the tables of each job, by name.
	tables map[*job]map[string]plan.TableUse
}

// survey plans a script. If only is not empty it keeps just the job of that name, or with that sink.
func (e *Engine) survey(statements []sql.Statement, only string) (*survey, error) {
	s, used := &survey{tables: map[*job]map[string]plan.TableUse{}}, []plan.TableUse(nil)
	config := e.session.Config()
	config.Adapt = func(use plan.TableUse) connector.Connector {
		used = append(used, use)
		return use.Connector
	}
	session := plan.NewSession(config)
	var names []string
	for _, statement := range statements {
		used = nil
		actions, err := session.Prepare(statement)
		if err != nil {
			return nil, err
		}
		for _, action := range actions {
			switch action := action.(type) {
			case *plan.CreateStored:
				s.creates = append(s.creates, action)
			case *plan.Job:
				j, err := e.newJob(action)
				if err != nil {
					return nil, statement.At().Wrap(err)
				}
				if j.protocol.Once {
					continue
				}
				if names = append(names, j.sinkNames()...); only == "" || only == j.protocol.Name || slices.Contains(j.sinkNames(), only) {
					s.jobs, s.tables[j] = append(s.jobs, j), byTableName(used)
				}
			}
		}
	}
	switch {
	case len(names) == 0:
		return nil, wrongUse("the script has no job: only an INSERT that reads a table keeps a position")
	case len(s.jobs) == 0:
		return nil, wrongUse("no job is named %q or writes to such a table; the jobs write to %s", only, strings.Join(names, ", "))
	}
	return s, nil
}

func byTableName(uses []plan.TableUse) map[string]plan.TableUse {
	tables := map[string]plan.TableUse{}
	for _, use := range uses {
		tables[use.Table.Name] = use
	}
	return tables
}

func (s *survey) close() (err error) {
	for _, j := range s.jobs {
		err = errors.Join(err, closeTables(j.protocol))
	}
	return err
}

// sinkNames leaves out the dead-letter table.
func (j *job) sinkNames() (tables []string) {
	for _, sink := range j.protocol.Sinks {
		if !sink.DeadLetters {
			tables = append(tables, sink.Table)
		}
	}
	return tables
}
