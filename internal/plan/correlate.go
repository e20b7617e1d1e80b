package plan

import (
	"slices"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// subplan is a query that may read the row of an outer one, taken apart so that a join computes
// it for all outer rows at once. Its expressions read the outer columns and then those of node.
type subplan struct {
	node       node
	conditions []expr.Expr
	values     []expr.Expr
	names      []string
	// total is set for aggregates with no GROUP BY, which give one row even where node has no match.
	total bool
	// present holds what must be true, after a LEFT join, for the query to have a row.
	present []expr.Expr
}

// correlation binds one SELECT within an outer relation.
type correlation struct {
	*binder
	blk          *block
	inner, outer relation
	// correlated are the parts of WHERE that read the outer row. blk has only the others.
	correlated []sql.Expr
}

// correlate binds a subquery. counted says whether it matters how often it gives a row.
func (b *binder) correlate(q sql.Query, outer relation, counted bool) (_ *subplan, err error) {
	b.around = append(b.around, outer.scope)
	defer func() { b.around = b.around[:len(b.around)-1] }()
	body := q
	ordered, _ := q.(*sql.Ordered)
	if ordered != nil {
		body = ordered.Query
	}
	whole, ok := body.(*sql.Select)
	if !ok {
		return b.uncorrelated(q, outer)
	}
	if err := b.spend(q.At(), queryCost); err != nil {
		return nil, err
	}
	local := *whole
	c := &correlation{binder: b, blk: &block{Select: &local}, outer: outer}
	if c.inner, err = b.from(c.blk); err != nil {
		return nil, err
	}
	if c.blk.items, err = selectItems(whole, c.inner.scope); err != nil {
		return nil, err
	}
	c.splitWhere()
	local.Distinct = local.Distinct && (counted || ordered != nil)
	aggregates := local.Having != nil || c.blk.mentions(isAggregate) != nil
	results := append(c.blk.itemSyntax(), local.Having)
	simple := local.Qualify == nil && c.blk.mentions(func(c *sql.Call) bool { return c.Over != nil }) == nil && !slices.ContainsFunc(results, holdsSubquery)
	switch {
	case aggregates && local.GroupBy == nil && simple && ordered == nil:
		return c.totals()
	case len(c.correlated) == 0 && !slices.ContainsFunc(results, c.readsOuter):
		return b.uncorrelated(q, outer)
	case !simple:
		return nil, q.At().Errorf("a correlated subquery can have no OVER, and subqueries of its own only in WHERE")
	case ordered != nil && (local.Distinct || aggregates && local.GroupBy == nil):
		return nil, q.At().Errorf("a correlated subquery with DISTINCT, or with aggregates and no GROUP BY, can have no ORDER BY or LIMIT")
	case ordered != nil && (ordered.Limit >= 0 || ordered.Offset > 0):
		return c.keyed(local, local.GroupBy != nil, ordered)
	case local.GroupBy != nil || local.Distinct:
		return c.keyed(local, local.GroupBy != nil, nil)
	}
	return c.rows()
}

func (b *binder) uncorrelated(q sql.Query, outer relation) (*subplan, error) {
	n, err := b.query(q)
	if err != nil {
		return nil, err
	}
	return &subplan{node: n, values: shifted(columnsOf(n.fields()), len(outer.node.fields())), names: types.Names(plainFields(n.fields()))}, nil
}

func (blk *block) itemSyntax() (exprs []sql.Expr) {
	for _, it := range blk.items {
		exprs = append(exprs, it.syntax)
	}
	return exprs
}

func holds(e sql.Expr, test func(sql.Expr) bool) (found bool) {
	sql.Walk(e, func(e sql.Expr) bool { found = found || test(e); return !found })
	return found
}

func holdsSubquery(e sql.Expr) bool {
	return holds(e, func(e sql.Expr) bool { _, ok := e.(*sql.Subquery); return ok })
}

// isOuter reports whether e is a name that the inner query lacks and the outer one has.
func (c *correlation) isOuter(e sql.Expr) bool {
	name, ok := e.(*sql.Name)
	if !ok {
		return false
	}
	if table, _ := c.inner.scope.qualifier(name.Path); table != "" || c.inner.scope.has("", name.Path[0].Name) {
		return false
	}
	_, err := c.outer.scope.bind(name)
	return err == nil
}

func (c *correlation) readsOuter(e sql.Expr) bool { return holds(e, c.isOuter) }

func (c *correlation) readsInner(e sql.Expr) bool {
	return holds(e, func(e sql.Expr) bool { _, name := e.(*sql.Name); return name && !c.isOuter(e) })
}

func conjunctsOf(e sql.Expr) (all []sql.Expr) {
	sql.Walk(e, func(e sql.Expr) bool {
		if and, ok := e.(*sql.Call); ok && and.Name == "AND" {
			return true
		}
		all = append(all, e)
		return false
	})
	return all
}

func (c *correlation) splitWhere() {
	parts := conjunctsOf(c.blk.Where)
	c.blk.Where = nil
	for _, part := range parts {
		switch {
		case c.readsOuter(part):
			c.correlated = append(c.correlated, part)
		case c.blk.Where == nil:
			c.blk.Where = part
		default:
			c.blk.Where = &sql.Call{Pos: part.At(), Name: "AND", Args: []sql.Expr{c.blk.Where, part}}
		}
	}
}

// joinedScope returns a scope in which the inner query's parts are what inner makes of them,
// unless that is nil, and the outer names are in sight.
func (c *correlation) joinedScope(inner func(sql.Expr) (expr.Expr, error)) *scope {
	return &scope{binder: c.binder, intercept: func(e sql.Expr) (expr.Expr, error) {
		if c.isOuter(e) {
			return c.outer.scope.bind(e)
		}
		return inner(e)
	}}
}

// bindParts binds the correlated conditions, and the given items, into sub.
func (c *correlation) bindParts(sub *subplan, s *scope, items []item) error {
	for _, part := range c.correlated {
		conditions, err := s.conditions("WHERE", part)
		if err != nil {
			return err
		}
		sub.conditions = append(sub.conditions, conditions...)
	}
	return sub.bindItems(s, items)
}

func (sub *subplan) bindItems(s *scope, items []item) error {
	for _, it := range items {
		value, err := s.bind(it.syntax)
		if err != nil {
			return err
		}
		sub.values, sub.names = append(sub.values, value), append(sub.names, it.name)
	}
	return nil
}

// rows binds a query that only filters and computes.
func (c *correlation) rows() (*subplan, error) {
	inner, err := c.where(c.blk, c.inner)
	if err != nil {
		return nil, err
	}
	sub := &subplan{node: inner.node}
	return sub, c.bindParts(sub, c.joinedScope(func(e sql.Expr) (expr.Expr, error) {
		switch e.(type) {
		case *sql.Name, *starColumn:
			value, err := inner.scope.bind(e)
			if err != nil {
				return nil, err
			}
			return shifted([]expr.Expr{value}, len(c.outer.node.fields()))[0], nil
		}
		return nil, nil
	}), c.blk.items)
}

// notePresence prepares for a LEFT join with width outer columns, after which all values must be
// NULL where there is no match. Columns of node are so by themselves.
func (sub *subplan) notePresence(width int) {
	fields := sub.node.fields()
	if from := sources(sub.values); slices.Min(from) >= width {
		sub.values = pick(shifted(columnsOf(nullable(fields)), width), placesIn(upTo(width + len(fields))[width:], from))
		return
	}
	marked := widened(sub.node)
	mark := marked.add("present", expr.Bool(true), notTime)
	sub.node, sub.present = marked, []expr.Expr{expr.NewColumn(width+mark, "present", marked.out[mark].Type.Optional())}
}

// ifPresent returns value where the query has a row, and otherwise the other.
func (sub *subplan) ifPresent(value, otherwise expr.Expr) (expr.Expr, error) {
	if len(sub.present) == 0 {
		return value, nil
	}
	return expr.NewCall("CASE", expr.And(sub.present...), value, otherwise)
}
