package plan

import (
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/suggest"
)

// relation is a node with the names by which a query knows its columns.
type relation struct {
	node  node
	scope *scope
}

// scope resolves the names of expressions.
type scope struct {
	binder  *binder
	columns []scopeColumn
	// intercept, if set, sees each expression before it is bound, from the top down. It returns
	// nil to let binding go on. That is how GROUP BY and OVER put their columns in place of calls.
	intercept func(sql.Expr) (expr.Expr, error)
	// byName holds the places of the columns, as of when there were indexed of them.
	byName  map[string][]int
	indexed int
}

type scopeColumn struct {
	// table is the alias or name that qualifies the column, and is empty if none does.
	table, name string
	value       expr.Expr
	// shadowed is set for a column that USING has merged. Only a qualified name finds it.
	shadowed bool
}

// starColumn is one column of an expanded *, as an expression that bind and intercept take.
type starColumn struct {
	*sql.Star
	column scopeColumn
}

func (b *binder) newScope() *scope { return &scope{binder: b} }

// relation names all the columns of a node after one table.
func (b *binder) relation(n node, table string) relation {
	s := b.newScope()
	for i, f := range n.fields() {
		s.columns = append(s.columns, scopeColumn{table: table, name: f.Name, value: expr.NewColumn(i, f.Name, f.Type)})
	}
	return relation{n, s}
}

// over returns the columns as they are in a wider row of fields, where they begin at offset.
func (s *scope) over(fields []field, offset int) []scopeColumn {
	columns, all := slices.Clone(s.columns), columnsOf(fields)[offset:]
	for i, c := range columns {
		columns[i].value = inlined([]expr.Expr{c.value}, all)[0]
	}
	return columns
}

func (s *scope) tables() []string {
	var tables []string
	seen := map[string]bool{"": true}
	for _, c := range s.columns {
		if !seen[c.table] {
			tables, seen[c.table] = append(tables, c.table), true
		}
	}
	return tables
}

// visible returns the columns of a table, or with "" those that need no qualifier.
func (s *scope) visible(table string) []scopeColumn {
	return slices.DeleteFunc(slices.Clone(s.columns), func(c scopeColumn) bool { return !c.visibleIn(table) })
}

func (c scopeColumn) visibleIn(table string) bool {
	return table == "" && !c.shadowed || table != "" && c.table == table
}

// qualifier splits off the table that a path begins with, if it does.
func (s *scope) qualifier(path sql.Path) (table string, rest sql.Path) {
	for _, prefix := range [][]string{nil, {database}, {catalog, database}} {
		if n := len(prefix); n < len(path) && slices.Equal(sql.Names(path[:n]), prefix) && s.hasTable(path[n].Name) {
			return path[n].Name, path[n+1:]
		}
	}
	return "", path
}

func (s *scope) hasTable(table string) bool {
	for i := range s.columns {
		if s.columns[i].table == table {
			return true
		}
	}
	return false
}

// named returns the columns of a name that are visible in a table.
func (s *scope) named(table, name string) (found []scopeColumn) {
	if s.indexed != len(s.columns) {
		s.byName, s.indexed = make(map[string][]int, len(s.columns)), len(s.columns)
		for i, c := range s.columns {
			s.byName[c.name] = append(s.byName[c.name], i)
		}
	}
	for _, i := range s.byName[name] {
		if s.columns[i].visibleIn(table) {
			found = append(found, s.columns[i])
		}
	}
	return found
}

func (s *scope) has(table, name string) bool { return len(s.named(table, name)) > 0 }

func (s *scope) knows(path sql.Path) bool {
	table, rest := s.qualifier(path)
	return len(rest) > 0 && s.has(table, rest[0].Name)
}

// resolve returns the column that a path names, and the fields of a row that follow it.
func (s *scope) resolve(path sql.Path) (scopeColumn, sql.Path, error) {
	table, rest := "", path
	if len(path) > 1 {
		table, rest = s.qualifier(path)
	}
	if len(rest) == 0 || !s.has(table, rest[0].Name) && s.has("", path[0].Name) {
		table, rest = "", path
	}
	found := s.named(table, rest[0].Name)
	switch {
	case len(found) == 0:
		return scopeColumn{}, nil, s.missing(table, rest)
	case len(found) > 1 && found[0].table != found[1].table && found[0].table != "" && found[1].table != "":
		return scopeColumn{}, nil, rest.At().Errorf("column %q is ambiguous; write %s.%[1]s or %[3]s.%[1]s", rest[0].Name, found[0].table, found[1].table)
	case len(found) > 1:
		return scopeColumn{}, nil, rest.At().Errorf("column %q is ambiguous; give each of that name its own with AS", rest[0].Name)
	}
	return found[0], rest[1:], nil
}

func (s *scope) missing(table string, path sql.Path) error {
	var names []string
	for _, c := range s.visible(table) {
		names = append(names, c.name)
	}
	name := path[0]
	switch {
	case table != "":
		return name.Errorf("%s has no column %q%s", table, name.Name, advise(name.Name, names, "its columns"))
	case slices.ContainsFunc(s.binder.around, func(outer *scope) bool { return outer != s && outer.knows(path) }):
		return name.Errorf("%s belongs to an outer query, which cannot be read here: a subquery reads only the query just around it, "+
			"and not from FROM, GROUP BY or a set operation; move the condition to that subquery's own WHERE, or write a join", path)
	case len(path) > 1:
		if advice := suggest.DidYouMean(name.Name, names); advice != "" {
			return name.Errorf("no table or column %q%s", name.Name, advice)
		}
		return name.Errorf("no table %q in the query%s", name.Name, advise(name.Name, s.tables(), "its tables"))
	}
	return name.Errorf("no column %q%s", name.Name, advise(name.Name, names, "the columns"))
}

// advise suggests the nearest of the known names, or else lists some of them.
func advise(given string, known []string, what string) string {
	const mostListed = 12
	if advice := suggest.DidYouMean(given, known); advice != "" || len(known) == 0 {
		return advice
	}
	if len(known) > mostListed {
		known = append(known[:mostListed:mostListed], "…")
	}
	return "; " + what + " are " + strings.Join(known, ", ")
}

// expand returns an item for each column of a *, or for each field of row.*.
func (s *scope) expand(star *sql.Star) ([]item, error) {
	var items []item
	if table, rest := s.qualifier(star.Qualifier); len(rest) == 0 {
		for _, c := range s.visible(table) {
			items = append(items, item{&starColumn{star, c}, c.name})
		}
		if len(items) == 0 {
			return nil, star.Errorf("* needs a FROM clause")
		}
		return items, nil
	}
	name := &sql.Name{Path: star.Qualifier}
	if len(name.Path) == 1 && !s.has("", name.Last().Name) {
		return nil, star.Errorf("no table %q in the query%s", name.Path, advise(name.Last().Name, s.tables(), "its tables"))
	}
	row, err := s.bind(name)
	if err != nil {
		return nil, err
	}
	if !isRow(row) {
		return nil, star.Errorf("%s is %s; only a table or a ROW takes .*", name.Path, row.Type().Optional())
	}
	for _, f := range row.Type().Fields {
		items = append(items, item{&sql.Field{Ident: sql.Ident{Pos: star.Pos, Name: f.Name}, Row: name}, f.Name})
	}
	return items, nil
}
