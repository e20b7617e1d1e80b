package engine

import (
	"errors"

	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/sql"
)

// LastJob plans a script that ends in a job, and runs none of it. The job's sources and sinks are
// open until release is called.
func (e *Engine) LastJob(statements []sql.Statement) (_ *commit.Job, release func() error, err error) {
	var actions []plan.Action
	for _, statement := range statements {
		if actions, err = e.session.Prepare(statement); err != nil {
			return nil, nil, err
		}
	}
	for _, action := range actions {
		if planned, isJob := action.(*plan.Job); isJob {
			j, err := e.newJob(planned)
			if err != nil {
				return nil, nil, err
			}
			return j.protocol, func() error { return closeTables(j.protocol) }, nil
		}
	}
	return nil, nil, errors.New("the script does not end in a job")
}

func closeTables(job *commit.Job) (err error) {
	for _, source := range job.Sources {
		err = errors.Join(err, source.Close())
	}
	for _, sink := range job.Sinks {
		err = errors.Join(err, sink.Close())
	}
	return err
}
