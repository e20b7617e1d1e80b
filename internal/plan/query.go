package plan

import (
	"fmt"
	"strconv"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// binder turns the queries of one statement into nodes.
type binder struct {
	*Session
	// tables holds each table with its hints once, so that equal ones share a read or a write.
	tables map[string]*table
	// common is the innermost common table expression in sight.
	common *commonTable
	// expanding lists the views whose queries are being bound.
	expanding []*entry
	// around lists the scopes of the queries whose subqueries are being bound.
	around []*scope
	// spent and joinedColumns count toward the limits below.
	spent, joinedColumns int
}

type commonTable struct {
	sql.CommonTable
	outer *commonTable
	bound bool
}

func (s *Session) newBinder() *binder { return &binder{Session: s, tables: map[string]*table{}} }

// Views that each name the one before twice double the plan at every level. So binding has a
// budget, counted in parts of expressions.
const (
	bindingBudget = 2_000_000
	queryCost     = 160
	// mostColumns bounds what stars expand to, which can double too.
	mostColumns = 50_000
	// mostJoinedColumns bounds a cost that grows with the square of a chain of joins.
	mostJoinedColumns = 2_000_000
)

func (b *binder) spend(at sql.Pos, cost int) error {
	if b.spent += cost; b.spent > bindingBudget {
		return at.Errorf("the statement is too large: with its views expanded it passes %d queries or %d values and operators",
			bindingBudget/queryCost, bindingBudget)
	}
	return nil
}

// spendOnJoin counts the columns that one more join lists.
func (b *binder) spendOnJoin(at sql.Pos, columns int) error {
	if b.joinedColumns += columns; b.joinedColumns > mostJoinedColumns {
		return at.Errorf("the query is too large: each join or subquery sees all the columns before it, and with its views expanded they see more than %d; "+
			"select only the columns that are needed, in views, and join those", mostJoinedColumns)
	}
	return nil
}

func (b *binder) query(q sql.Query) (node, error) {
	if err := b.spend(q.At(), queryCost); err != nil {
		return nil, err
	}
	switch q := q.(type) {
	case *sql.Select:
		return b.selectBlock(q)
	case *sql.Values:
		return b.values(q, nil)
	case *sql.SetOperation:
		return b.setOperation(q)
	case *sql.With:
		return b.with(q)
	}
	return b.ordered(q.(*sql.Ordered))
}

func (b *binder) with(q *sql.With) (node, error) {
	outer, taken := b.common, map[string]bool{}
	defer func() { b.common = outer }()
	for _, t := range q.Tables {
		if taken[t.Name.Name] {
			return nil, t.Name.Errorf("WITH names %q twice", t.Name.Name)
		}
		b.common, taken[t.Name.Name] = &commonTable{CommonTable: t, outer: b.common}, true
	}
	n, err := b.query(q.Body)
	// One that nothing names is checked too. Checking all would bind a chain once for each of its links.
	for t := b.common; t != outer && err == nil; t = t.outer {
		if !t.bound {
			_, err = b.named(t.Query, t.Columns, t.outer)
		}
	}
	return n, err
}

// named binds the query of a view or a common table expression, with what is in sight from there.
func (b *binder) named(q sql.Query, columns []sql.Ident, inSight *commonTable) (node, error) {
	defer func(inner *commonTable) { b.common = inner }(b.common)
	b.common = inSight
	n, err := b.query(q)
	if err != nil {
		return nil, err
	}
	return withColumnNames(n, columns)
}

func withColumnNames(n node, columns []sql.Ident) (node, error) {
	if columns == nil {
		return n, nil
	}
	if len(columns) != len(n.fields()) {
		return nil, columns[0].Errorf("the list has %s for %s", count(len(columns), "name"), count(len(n.fields()), "column"))
	}
	return renamed(n, sql.Names(columns)), refuseRepeats(columns)
}

// count spells a number with its noun.
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func refuseRepeats(columns []sql.Ident) error {
	seen := make(map[string]bool, len(columns))
	for _, c := range columns {
		if seen[c.Name] {
			return c.Errorf("column %q is named twice", c.Name)
		}
		seen[c.Name] = true
	}
	return nil
}

// block is a SELECT while it is bound.
type block struct {
	*sql.Select
	// items is the select list with its stars expanded.
	items []item
	// lookupHints are the checked LOOKUP hints, which the joins claim.
	lookupHints []lookupHint
}

type item struct {
	syntax sql.Expr
	name   string
}

// selectBlock binds the clauses in the order in which they apply.
func (b *binder) selectBlock(q *sql.Select) (_ node, err error) {
	blk := &block{Select: q}
	rel, err := b.from(blk)
	if err != nil {
		return nil, err
	}
	if blk.items, err = selectItems(q, rel.scope); err != nil {
		return nil, err
	}
	for _, clause := range []func(*block, relation) (relation, error){b.where, b.groupBy, itemSubqueries, b.overWindows} {
		if rel, err = clause(blk, rel); err != nil {
			return nil, err
		}
	}
	n, err := project(rel, blk.items)
	if err != nil || !q.Distinct {
		return n, err
	}
	return b.distinct(q.Pos, n)
}

func (b *binder) where(blk *block, rel relation) (relation, error) {
	rel, err := withSubqueries(rel, blk.Where, blk.aggregatedArguments()...)
	if err != nil {
		return rel, err
	}
	conditions, err := rel.scope.conditions("WHERE", blk.Where)
	return relation{filteredEarly(rel.node, conditions), rel.scope}, err
}

func project(rel relation, items []item) (node, error) {
	c, fields := &calc{input: rel.node}, rel.node.fields()
	for _, it := range items {
		e, err := rel.scope.bind(it.syntax)
		if err != nil {
			return nil, err
		}
		c.extend(it.name, expr.Fold(e, rel.scope.binder.settings.Zone()), timeOf(it.syntax, e, fields))
	}
	return c, nil
}

// selectItems expands the stars and names the items as Flink does.
func selectItems(q *sql.Select, s *scope) ([]item, error) {
	var items []item
	taken := map[string]bool{}
	for _, it := range q.Items {
		if star, ok := it.Expr.(*sql.Star); ok {
			columns, err := s.expand(star)
			if err != nil {
				return nil, err
			}
			for _, c := range columns {
				items = append(items, item{c.syntax, freshName(c.name, taken)})
			}
			if len(items) > mostColumns {
				return nil, star.Errorf("the query has more than %d columns; name those that are needed", mostColumns)
			}
			continue
		}
		name := it.Alias.Name
		if column, ok := it.Expr.(*sql.Name); ok && name == "" {
			name = column.Last().Name
		} else if name == "" {
			name = unnamed(len(items))
		}
		items, taken[name] = append(items, item{it.Expr, name}), true
	}
	return items, nil
}

func unnamed(column int) string { return fmt.Sprintf("EXPR$%d", column) }

// freshName takes name, or if that is taken the first free one of name0, name1 and so on.
func freshName(name string, taken map[string]bool) string {
	fresh := name
	for i := 0; taken[fresh]; i++ {
		fresh = name + strconv.Itoa(i)
	}
	taken[fresh] = true
	return fresh
}

// withDistinctNames makes the columns of a finished query fit for a table.
func withDistinctNames(n node) node {
	names, taken := types.Names(plainFields(n.fields())), map[string]bool{}
	for i, name := range names {
		names[i] = freshName(name, taken)
	}
	return renamed(n, names)
}

// mentions returns the first call that passes a test in the select list, HAVING or QUALIFY, or nil.
func (blk *block) mentions(test func(*sql.Call) bool) (found *sql.Call) {
	for _, e := range append([]sql.Expr{blk.Having, blk.Qualify}, blk.itemSyntax()...) {
		sql.Walk(e, func(e sql.Expr) bool {
			if c, ok := e.(*sql.Call); ok && found == nil && test(c) {
				found = c
			}
			return found == nil
		})
	}
	return found
}
