package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/sql"
)

// There is one catalog with one database, under Flink's default names.
const (
	catalog  = "default_catalog"
	database = expr.Database
)

// namespace holds the session's tables and views. A temporary one hides a permanent one of its
// name. A nil entry stands for a stored table that was dropped, and hides the embedded store's.
type namespace map[objectName]*entry

type objectName struct {
	name      string
	temporary bool
}

// entry is a table or a view.
type entry struct {
	// table has LIKE and AS resolved.
	table *sql.CreateTable
	view  *sql.CreateView
	// text creates it again. It holds the options as they were written.
	text   string
	stored bool
}

func (e *entry) kind() string {
	if e.view != nil {
		return "VIEW"
	}
	return "TABLE"
}

// checkDatabase refuses qualifiers other than default_database and default_catalog.default_database.
func checkDatabase(path sql.Path) error {
	if names := sql.Names(path); len(path) > 0 && !slices.Equal(names, []string{database}) && !slices.Equal(names, []string{catalog, database}) {
		return path.At().Errorf("no database %s; the only one is %s.%s", path, catalog, database)
	}
	return nil
}

func use(s *sql.Use) error {
	if !s.Catalog {
		return checkDatabase(s.Name)
	}
	if s.Name.String() != catalog {
		return s.Name.At().Errorf("no catalog %s; the only one is %s", s.Name, catalog)
	}
	return nil
}

func (s *Session) storedTables() (map[string]string, error) {
	if s.config.StoredTables == nil {
		return nil, nil
	}
	tables, err := s.config.StoredTables()
	if err != nil {
		return nil, fmt.Errorf("list the tables of the embedded store: %w", err)
	}
	return tables, nil
}

// lookUp returns the table or view of a name, or nil.
func (s *Session) lookUp(path sql.Path) (*entry, error) {
	if err := checkDatabase(path[:len(path)-1]); err != nil {
		return nil, err
	}
	if e := s.names[objectName{path.Last().Name, true}]; e != nil {
		return e, nil
	}
	return s.permanent(path.Last().Name)
}

func (s *Session) permanent(name string) (*entry, error) {
	if e, known := s.names[objectName{name, false}]; known {
		return e, nil
	}
	stored, err := s.storedTables()
	text, ok := stored[name]
	if !ok {
		return nil, err
	}
	statements, err := sql.Parse("stored table "+name, text)
	if err != nil {
		return nil, err
	}
	if len(statements) == 1 {
		if ddl, ok := statements[0].(*sql.CreateTable); ok {
			e := &entry{table: ddl, text: spellTable(ddl, asWritten), stored: true}
			s.names[objectName{name, false}] = e
			return e, nil
		}
	}
	return nil, fmt.Errorf("the embedded store's definition of table %s is not one CREATE TABLE", name)
}

// find is lookUp for a name that must exist.
func (s *Session) find(path sql.Path) (*entry, error) {
	if e, err := s.lookUp(path); e != nil || err != nil {
		return e, err
	}
	names, err := s.list()
	if err != nil {
		return nil, err
	}
	name := path.Last()
	return nil, name.Wrap(connector.Mark(fmt.Errorf("no table %q%s", name.Name, advise(name.Name, names, "the tables")), NoTable(name.Name)))
}

// list returns the names of all tables and views, in order.
func (s *Session) list() ([]string, error) {
	stored, err := s.storedTables()
	names := slices.DeleteFunc(slices.Collect(maps.Keys(stored)), func(name string) bool {
		_, known := s.names[objectName{name, false}]
		return known
	})
	for key, e := range s.names {
		if e != nil {
			names = append(names, key.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// existing returns what a CREATE would collide with. Only a stored table asks the embedded store.
func (s *Session) existing(path sql.Path, temporary, stored bool) (*entry, error) {
	if err := checkDatabase(path[:len(path)-1]); err != nil || !stored {
		return s.names[objectName{path.Last().Name, temporary}], err
	}
	return s.permanent(path.Last().Name)
}

// refuseChange allows a CREATE to be repeated, so that a script can run again.
func refuseChange(name sql.Path, old, e *entry, temporary bool) error {
	if sql.Same(old.text, e.text) {
		return nil
	}
	drop, loss := "DROP "+old.kind(), ""
	if temporary {
		drop = "DROP TEMPORARY " + old.kind()
	}
	if old.stored {
		loss = ", which deletes its rows"
	}
	return name.At().Errorf("%s already exists with another definition, which SHOW CREATE %s %[1]s prints; "+
		"choose another name, or first run %[3]s %[1]s%[4]s", name, old.kind(), drop, loss)
}

func (b *binder) createView(s *sql.CreateView) error {
	old, err := b.existing(s.Name, s.Temporary, false)
	if err != nil || old != nil && s.IfNotExists {
		return err
	}
	e := &entry{view: s, text: s.Text()}
	if old != nil {
		return refuseChange(s.Name, old, e, s.Temporary)
	}
	if _, err := b.view(s.Pos, e); err != nil {
		return err
	}
	b.names[objectName{s.Name.Last().Name, s.Temporary}] = e
	return nil
}

func (s *Session) drop(d *sql.Drop) ([]Action, error) {
	key, kind := objectName{d.Name.Last().Name, d.Temporary}, "TABLE"
	if d.View {
		kind = "VIEW"
	}
	e, err := s.lookUp(d.Name)
	if err != nil {
		return nil, err
	}
	switch temporary := s.names[objectName{key.name, true}] != nil; {
	case d.IfExists && (e == nil || d.Temporary && !temporary):
		return nil, nil
	case e == nil:
		_, err := s.find(d.Name)
		return nil, err
	case temporary && (!d.Temporary || e.kind() != kind):
		return nil, d.Errorf("%s is dropped with DROP TEMPORARY %s", d.Name, e.kind())
	case !temporary && (d.Temporary || e.kind() != kind):
		return nil, d.Errorf("%s is dropped with DROP %s", d.Name, e.kind())
	case e.stored:
		s.names[key] = nil
		return []Action{&DropStored{key.name}}, nil
	}
	delete(s.names, key)
	return nil, nil
}
