package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// Config is what a session needs of the world. Its functions may be nil.
type Config struct {
	Connectors []connector.Connector
	Functions  Functions
	// Stored names the connector of a table that has no 'connector' option: the embedded store.
	Stored string
	// StoredTables returns the CREATE TABLE text of each table in the embedded store, by name. It is
	// called only when a name is not found, for SHOW TABLES, and when a stored table is created.
	StoredTables func() (map[string]string, error)
	Settings     settings.Settings
	UntilDrained bool
	Getenv       func(string) (string, bool)
	// SkipUnset leaves out the options that name a variable which is not set, and requires none.
	SkipUnset bool
	// Adapt sees each table that a statement uses, and returns the connector to use for it.
	Adapt func(TableUse) connector.Connector
	// Notice hears, once each, of what is accepted but has no effect.
	Notice func(string)
}

// Action is what a statement asks for: a *Job, *Rows, *Text, *CreateStored or *DropStored.
type Action interface{ isAction() }

type (
	// Rows is an answer to print as a table.
	Rows struct {
		Fields []types.Field
		Batch  connector.Batch
	}

	// Text is an answer to print as it is. It ends in a newline.
	Text struct{ Text string }

	// CreateStored creates a table in the embedded store, which keeps its DDL.
	CreateStored struct {
		Table connector.Table
		DDL   string
	}

	// DropStored removes a table, with its rows, from the embedded store.
	DropStored struct{ Name string }
)

func (*Job) isAction()          {}
func (*Rows) isAction()         {}
func (*Text) isAction()         {}
func (*CreateStored) isAction() {}
func (*DropStored) isAction()   {}

// Session holds the tables, views and settings that statements leave for later ones.
type Session struct {
	config   Config
	settings settings.Settings
	names    namespace
	noticed  map[string]bool
}

// NewSession returns a session that knows only the stored tables.
func NewSession(config Config) *Session {
	if config.Settings.Zone() == nil {
		config.Settings = settings.Defaults()
	}
	if config.Getenv == nil {
		config.Getenv = func(string) (string, bool) { return "", false }
	}
	return &Session{config, config.Settings, namespace{}, map[string]bool{}}
}

// Prepare checks and plans a statement, and returns what is to be done, in order. It changes only
// the session, and that only if it succeeds. A fault of the script is an [*sql.Error].
func (s *Session) Prepare(statement sql.Statement) ([]Action, error) {
	before := s.names
	if mayFailAfterNaming(statement) {
		before = maps.Clone(s.names)
	}
	actions, err := s.prepare(statement)
	if err != nil {
		s.names = before
		return nil, statement.At().Wrap(err)
	}
	return actions, nil
}

// mayFailAfterNaming is false for plain declarations, of which a script may have thousands.
func mayFailAfterNaming(statement sql.Statement) bool {
	switch statement := statement.(type) {
	case *sql.CreateTable:
		return statement.As != nil
	case *sql.CreateView:
		return false
	}
	return true
}

func (s *Session) prepare(statement sql.Statement) ([]Action, error) {
	switch statement := statement.(type) {
	case *sql.CreateTable:
		return s.newBinder().createTable(statement)
	case *sql.CreateView:
		return nil, s.newBinder().createView(statement)
	case *sql.CreateFunction:
		return nil, s.createFunction(statement)
	case *sql.Drop:
		return s.drop(statement)
	case *sql.Set:
		return s.set(statement)
	case *sql.Reset:
		return nil, s.reset(statement)
	case *sql.Use:
		return nil, use(statement)
	case *sql.Show:
		return one(s.show(statement))
	case *sql.ShowCreate:
		return one(s.showCreate(statement))
	case *sql.Describe:
		return one(s.describe(statement.Name, func(string) bool { return true }))
	case *sql.Explain:
		return one(s.explain(statement))
	}
	return s.job(statement)
}

func one(action Action, err error) ([]Action, error) { return []Action{action}, err }

func (s *Session) notice(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); s.config.Notice != nil && !s.noticed[text] {
		s.noticed[text] = true
		s.config.Notice(text)
	}
}

func (s *Session) set(statement *sql.Set) ([]Action, error) {
	option := statement.Option
	if option == nil {
		return []Action{s.showSettings()}, nil
	}
	next, notice, err := s.settings.With(option.Name, option.Value)
	if err != nil {
		return nil, option.Wrap(err)
	}
	if s.settings = next; notice != "" {
		s.notice("%s", notice)
	}
	return nil, nil
}

// reset goes back to what the session began with, which includes the command line's settings.
func (s *Session) reset(statement *sql.Reset) (err error) {
	key, first := statement.Key, s.config.Settings
	switch _, known := first.Declaration(key); {
	case key == "":
		s.settings = first
	case !known:
		_, _, err = first.With(key, "")
	case slices.Contains(first.Names(), key):
		s.settings, _, err = s.settings.With(key, first.Text(key))
	default:
		s.settings = s.settings.Without(key)
	}
	return statement.Wrap(err)
}
