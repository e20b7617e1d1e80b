package plan

import (
	"errors"
	"slices"
	"time"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator/join"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// subqueries joins a relation with the subqueries of its expressions, one after another. Each adds
// columns at the end, so the scope stays true. A test becomes a join that marks the rows with a
// match, which a filter on the mark turns into a semi or an anti join.
type subqueries struct {
	relation
	values map[sql.Expr]expr.Expr
}

// withSubqueries returns rel with a scope that binds the subqueries of a condition and of other
// expressions. Those within aggregates are left to the rows that are aggregated.
func withSubqueries(rel relation, condition sql.Expr, others ...sql.Expr) (_ relation, err error) {
	if !holdsSubquery(condition) && !slices.ContainsFunc(others, holdsSubquery) {
		return rel, nil
	}
	s := &subqueries{relation{rel.node, &scope{binder: rel.scope.binder, columns: rel.scope.columns}}, map[sql.Expr]expr.Expr{}}
	s.scope.intercept = func(e sql.Expr) (expr.Expr, error) {
		if value, ok := s.values[e]; ok || rel.scope.intercept == nil {
			return value, nil
		}
		return rel.scope.intercept(e)
	}
	err = s.add(condition, true)
	for _, e := range others {
		if err == nil {
			err = s.add(e, false)
		}
	}
	return s.relation, err
}

// itemSubqueries joins the subqueries of the select list and of QUALIFY.
func itemSubqueries(blk *block, rel relation) (relation, error) {
	return withSubqueries(rel, blk.Qualify, blk.itemSyntax()...)
}

// aggregatedArguments returns what the aggregates of a block read.
func (blk *block) aggregatedArguments() (args []sql.Expr) {
	blk.mentions(func(c *sql.Call) bool {
		if isAggregate(c) {
			args = append(append(args, c.Args...), c.Filter)
		}
		return false
	})
	return args
}

// add joins the subqueries of e. filters is set if only TRUE counts, so that FALSE can stand for NULL.
func (s *subqueries) add(e sql.Expr, filters bool) (err error) {
	if q, ok := e.(*sql.Subquery); ok {
		return s.addValue(e, q, false, filters)
	}
	call, isCall := e.(*sql.Call)
	if isCall && isAggregate(call) {
		return nil
	}
	if isCall && call.Name == "NOT" {
		if q, ok := call.Args[0].(*sql.Subquery); ok && q.Kind != sql.ScalarSubquery {
			return s.addValue(e, q, true, filters)
		}
	}
	filters = filters && isCall && (call.Name == "AND" || call.Name == "OR")
	sql.Walk(e, func(part sql.Expr) bool {
		if part != e && err == nil {
			err = s.add(part, filters)
		}
		return part == e
	})
	return err
}

// addValue binds e, which is q or if negated NOT q.
func (s *subqueries) addValue(e sql.Expr, q *sql.Subquery, negated, filters bool) error {
	if err := s.add(q.Left, false); err != nil {
		return err
	}
	if err := s.scope.binder.spendOnJoin(q.Pos, len(s.node.fields())); err != nil {
		return err
	}
	var value expr.Expr
	var err error
	if q.Kind == sql.ScalarSubquery {
		value, err = s.scalar(q)
	} else {
		// "x < ALL" is "NOT (x >= SOME)".
		value, err = s.test(q, negated != (q.Kind == sql.AllSubquery), filters)
	}
	if err != nil {
		return q.Wrap(err)
	}
	s.values[e] = value
	return nil
}

// joinSubquery joins outer with the plan of a subquery.
func (b *binder) joinSubquery(at sql.Pos, kind join.Kind, outer node, sub *subplan) *streamJoin {
	ttl := b.settings.Duration(settings.StateTTL)
	j := &streamJoin{at: at, kind: kind, sides: [2]node{outer, sub.node}, conditions: sub.conditions, ttl: [2]time.Duration{ttl, ttl}}
	return j.arranged()
}

func (s *subqueries) scalar(q *sql.Subquery) (expr.Expr, error) {
	b := s.scope.binder
	sub, err := b.correlate(q.Query, s.relation, true)
	if err != nil {
		return nil, err
	}
	if len(sub.values) != 1 {
		return nil, q.Errorf("a subquery that stands for a value must give one column, and this one gives %d", len(sub.values))
	}
	if !sub.total {
		sub.notePresence(len(s.node.fields()))
	}
	j := b.joinSubquery(q.Pos, join.Left, s.node, sub)
	j.single = !sub.total
	s.node = j.arranged()
	return sub.ifPresent(sub.values[0], expr.Null(sub.values[0].Type()))
}

// test binds whether some row of a subquery passes its comparison, or with none set whether none does.
func (s *subqueries) test(q *sql.Subquery, none, filters bool) (expr.Expr, error) {
	sub, passes, err := s.compared(q)
	if err != nil {
		return nil, err
	}
	if sub.total {
		s.node = s.scope.binder.joinSubquery(q.Pos, join.Left, s.node, sub)
		value, err := sub.ifPresent(passes, expr.Bool(false))
		if err != nil {
			return nil, err
		}
		return negatedIf(none, value)
	}
	found := s.mark(q, sub, passes)
	if passes.Type().NotNull || filters && !none {
		return negatedIf(none, found)
	}
	// With no row that passes, the answer is NULL if the comparison is NULL for any.
	if sub, passes, err = s.compared(q); err != nil {
		return nil, err
	}
	if passes, err = unknownFor(sub, passes, len(s.node.fields())); err != nil {
		return nil, err
	}
	unknown := s.mark(q, sub, passes)
	if filters {
		notFound, err := negatedIf(true, found)
		known, err2 := negatedIf(true, unknown)
		if err := errors.Join(err, err2); err != nil {
			return nil, err
		}
		return expr.And(notFound, known), nil
	}
	return expr.NewCall("CASE", found, expr.Bool(!none), unknown, expr.Null(types.Of(types.Boolean)), expr.Bool(none))
}

// compared binds a subquery, and the comparison that is sought among its rows.
func (s *subqueries) compared(q *sql.Subquery) (*subplan, expr.Expr, error) {
	sub, err := s.scope.binder.correlate(q.Query, s.relation, false)
	if err != nil || q.Kind == sql.ExistsSubquery {
		return sub, expr.Bool(true), err
	}
	sought, operator := []sql.Expr{q.Left}, q.Operator
	if q.Kind == sql.InSubquery {
		operator = "="
	}
	if row, ok := q.Left.(*sql.Call); ok && row.Name == "ROW" && operator == "=" && (len(sub.values) > 1 || !isRow(sub.values[0])) {
		sought = row.Args
	}
	if len(sought) != len(sub.values) {
		return nil, nil, q.Errorf("the comparison has %s on the left, and the subquery gives %s", count(len(sought), "value"), count(len(sub.values), "column"))
	}
	tests, err := s.scope.bindAll(sought)
	for i := 0; i < len(tests) && err == nil; i++ {
		tests[i], err = expr.NewCall(operator, tests[i], sub.values[i])
	}
	if err != nil {
		return nil, nil, err
	}
	passes, err := negatedIf(q.Kind == sql.AllSubquery, expr.And(tests...))
	return sub, passes, err
}

// mark joins a subquery, and returns the column that says whether some row of it passes a test.
func (s *subqueries) mark(q *sql.Subquery, sub *subplan, test expr.Expr) expr.Expr {
	sub.conditions = append(sub.conditions, expr.Conjuncts(test)...)
	s.node = s.scope.binder.joinSubquery(q.Pos, join.Mark, s.node, sub)
	columns := columnsOf(s.node.fields())
	return columns[len(columns)-1]
}

// unknownFor returns whether a comparison is NULL. Where that depends only on which of its sides
// are NULL, the subquery computes its own part: the join, which has no key, then sees two rows at most.
func unknownFor(sub *subplan, comparison expr.Expr, width int) (expr.Expr, error) {
	c, ok := comparison.(*expr.Call)
	if ok && c.Name == "NOT" {
		c, ok = c.Args[0].(*expr.Call)
	}
	fields := sub.node.fields()
	if !ok || !slices.Contains(strictFunctions, c.Name) || len(c.Args) != 2 || !readsOnly(c.Args[1], width, width+len(fields)) {
		return expr.NewCall("IS NULL", comparison)
	}
	marked := widened(sub.node)
	missing, err := expr.NewCall("IS NULL", shifted(c.Args[1:], -width)...)
	if err != nil {
		return nil, err
	}
	unsought, err := expr.NewCall("IS NULL", c.Args[0])
	if err != nil {
		return nil, err
	}
	place := marked.add(missing.String(), missing, notTime)
	sub.node = marked
	return expr.NewCall("OR", unsought, expr.NewColumn(width+place, missing.String(), missing.Type()))
}

func negatedIf(negate bool, condition expr.Expr) (expr.Expr, error) {
	if !negate {
		return condition, nil
	}
	return expr.NewCall("NOT", condition)
}
