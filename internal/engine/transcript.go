package engine

import (
	"os"
	"slices"

	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/sql"
)

// transcript is all that has shaped a session, by which another process can make the same one.
type transcript struct {
	Statements []spoken
	// Variables holds the ${NAME}s that were read, which are often secret.
	Variables map[string]string

	// stored is what the embedded store last said it holds.
	stored map[string]string
	// replaying is set in the other process, which asks its own world nothing.
	replaying bool
}

type spoken struct {
	Text   string
	Stored map[string]string
}

func (t *transcript) getenv(name string) (string, bool) {
	if value, known := t.Variables[name]; known || t.replaying {
		return value, known
	}
	value, set := os.LookupEnv(name)
	if set {
		t.Variables[name] = value
	}
	return value, set
}

func (t *transcript) storedTables(read func() (map[string]string, error)) func() (map[string]string, error) {
	return func() (_ map[string]string, err error) {
		if !t.replaying {
			t.stored, err = read()
		}
		return t.stored, err
	}
}

// add takes a statement that was prepared, and returns the statements that lead to its actions.
func (t *transcript) add(statement sql.Statement, actions []plan.Action) []spoken {
	said := spoken{statement.Text(), t.stored}
	_, creates := statement.(*sql.CreateTable)
	if creates || !slices.ContainsFunc(actions, func(a plan.Action) bool { _, isJob := a.(*plan.Job); return isJob }) {
		t.Statements = append(t.Statements, said)
		return slices.Clip(t.Statements)
	}
	return append(slices.Clip(t.Statements), said) // other jobs leave the session as it was
}

// replay prepares the statements, and returns the job of the last.
func (t *transcript) replay(session *plan.Session, statements []spoken) (job *plan.Job, err error) {
	for _, s := range statements {
		t.stored = s.Stored
		parsed, err := sql.Parse("script", s.Text)
		if err != nil {
			return nil, err
		}
		actions, err := session.Prepare(parsed[0])
		if err != nil {
			return nil, err
		}
		for _, action := range actions {
			if planned, isJob := action.(*plan.Job); isJob {
				job = planned
			}
		}
	}
	return job, nil
}
