package plan

import (
	"slices"
	"strconv"
	"time"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator/join"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// streamJoin joins two streams. Its conditions decide between a regular, an interval and a window join.
type streamJoin struct {
	at    sql.Pos
	kind  join.Kind
	sides [2]node
	ttl   [2]time.Duration
	// conditions read the left columns and then the right ones.
	conditions []expr.Expr
	// keep lists the columns that it emits, of the left ones, the right ones and the mark.
	keep []int
	out  []field
	// single is set for a scalar subquery, which may have only one row for each left row.
	single bool
	// asOf is set for a temporal join. It holds the column of event time of each side.
	asOf []int
	// windowed is set once it is known to join by window, and windowParts holds the columns known
	// to be of that window. Each join of a chain asks those below it.
	windowed    *windowing
	windowParts map[int]windowPart
}

var joinKinds = [...]join.Kind{sql.InnerJoin: join.Inner, sql.LeftJoin: join.Left, sql.RightJoin: join.Right, sql.FullJoin: join.Full}

func (b *binder) regularJoin(blk *block, j *sql.Join, left, right relation) (relation, error) {
	clause, err := b.joinClause(j, left, right)
	if err != nil {
		return relation{}, err
	}
	n := &streamJoin{at: j.Pos, kind: joinKinds[j.Kind], sides: [2]node{left.node, right.node}, conditions: clause.conditions}
	for i, side := range []relation{left, right} {
		tables := side.scope.tables()
		if len(tables) > 1 { // as in Flink, a hint is for the join that reads the table itself
			tables = nil
		}
		if n.ttl[i], err = b.stateTTL(blk, tables); err != nil {
			return relation{}, err
		}
	}
	return relation{n.arranged(), clause.scope}, nil
}

func (j *streamJoin) fields() []field { return j.out }
func (j *streamJoin) inputs() []*node { return []*node{&j.sides[0], &j.sides[1]} }

// width returns the number of left columns.
func (j *streamJoin) width() int { return len(j.sides[0].fields()) }

func (j *streamJoin) inputFields() []field {
	return slices.Concat(j.sides[0].fields(), j.sides[1].fields())
}

// arranged hands the sides the conditions that they can test alone, and derives the output. It
// is called before pruning, whenever the kind or the conditions have changed.
func (j *streamJoin) arranged() *streamJoin {
	for side := range j.sides {
		if !j.kind.Preserves(side) {
			j.conditions = j.push(side, j.conditions)
		}
	}
	left, right := j.sides[0].fields(), j.sides[1].fields()
	if j.kind.Preserves(1) {
		left = nullable(left)
	}
	if j.kind.Preserves(0) {
		right = nullable(right)
	}
	j.keep, j.out = upTo(len(left)+len(right)), slices.Concat(left, right)
	if !j.kind.Pairs() {
		j.keep = append(upTo(len(left)), len(left)+len(right))
		j.out = append(j.out[:len(left)], field{Field: types.Field{Name: "matched", Type: types.Of(types.Boolean).Required()}})
	}
	_, _, bounded := j.timeBounds()
	for i, f := range j.out {
		if f.time != eventTime || bounded == eventTime || j.asOf != nil && i < len(left) {
			continue
		}
		if j.windowOf(i).part != windowTime {
			j.out[i].time = notTime // rows come out whenever their match arrives
		}
	}
	return j
}

// push filters a side by the conditions that read it alone, and returns the rest.
func (j *streamJoin) push(side int, conditions []expr.Expr) []expr.Expr {
	if side == 1 && j.asOf != nil { // a version that fails a condition still replaces the one before
		return conditions
	}
	from, fields := side*j.width(), j.sides[side].fields()
	own, rest := partition(conditions, func(e expr.Expr) bool { return !isVolatile(e) && readsOnly(e, from, from+len(fields)) })
	j.sides[side] = filteredEarly(j.sides[side], inlined(shifted(own, -from), columnsOf(fields)))
	return rest
}

// filteredEarly is filtered, but hands conditions to a join at once: they may make it an interval
// join, and the rest of the query is bound knowing whether it has event time.
func filteredEarly(input node, conditions []expr.Expr) node {
	j, ok := input.(*streamJoin)
	if !ok || len(conditions) == 0 {
		return filtered(input, conditions)
	}
	volatile, steady := partition(conditions, isVolatile)
	return filtered(j, append(j.filter(steady), volatile...))
}

func (j *streamJoin) filter(conditions []expr.Expr) []expr.Expr {
	conditions = j.narrowKind(conditions)
	if !j.kind.Preserves(1) {
		conditions = j.push(0, conditions)
	}
	switch j.kind {
	case join.Right:
		conditions = j.push(1, conditions)
	case join.Inner:
		j.conditions, conditions = append(j.conditions, conditions...), nil
	}
	j.arranged()
	return conditions
}

// narrowKind stops the join from emitting rows that the conditions would drop, and returns the
// conditions that are still needed.
func (j *streamJoin) narrowKind(conditions []expr.Expr) (rest []expr.Expr) {
	width := j.width()
	isMark := func(e expr.Expr) bool {
		c, ok := e.(*expr.Column)
		return ok && c.Index == width && j.kind == join.Mark
	}
	for _, c := range conditions {
		if isMark(c) {
			j.kind = join.Semi
			continue
		}
		if not, ok := expr.AsCall(c, "NOT"); ok && isMark(not.Args[0]) {
			j.kind = join.Anti
			continue
		}
		if rest = append(rest, c); j.kind.Pairs() && !j.single {
			j.kind = preserving(j.kind.Preserves(0) && !rejectsNulls(c, width, len(j.out)), j.kind.Preserves(1) && !rejectsNulls(c, 0, width))
		}
	}
	return rest
}

func preserving(left, right bool) join.Kind {
	switch {
	case left && right:
		return join.Full
	case left:
		return join.Left
	case right:
		return join.Right
	}
	return join.Inner
}

// rejectsNulls reports whether a condition is surely not TRUE when the columns from from up to to are NULL.
func rejectsNulls(condition expr.Expr, from, to int) bool {
	rejects := func(e expr.Expr) bool { return rejectsNulls(e, from, to) }
	if c, ok := condition.(*expr.Call); ok {
		switch c.Name {
		case "AND":
			return slices.ContainsFunc(c.Args, rejects)
		case "OR":
			_, others := partition(c.Args, rejects)
			return len(others) == 0
		case "IS TRUE":
			return rejects(c.Args[0])
		case "IS NOT NULL", "IS FALSE", "IN":
			return becomesNull(c.Args[0], from, to)
		}
	}
	return becomesNull(condition, from, to)
}

// strictFunctions are some of those that give NULL if any argument is NULL.
var strictFunctions = []string{"=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "NOT", "CAST", "LIKE", "UPPER", "LOWER"}

func becomesNull(e expr.Expr, from, to int) bool {
	switch e := e.(type) {
	case *expr.Column:
		return from <= e.Index && e.Index < to
	case *expr.Call:
		return slices.Contains(strictFunctions, e.Name) && slices.ContainsFunc(e.Args, func(arg expr.Expr) bool { return becomesNull(arg, from, to) })
	}
	return false
}

func (j *streamJoin) prune(needed []int) node {
	width, all, keep := j.width(), len(j.inputFields()), pick(j.keep, needed)
	if j.kind == join.Mark && !slices.Contains(keep, all) {
		return j.sides[0].prune(keep)
	}
	read, _ := split(merged(keep, expr.Columns(j.conditions...)), all)
	if j.asOf != nil {
		read = merged(read, j.asOf)
		j.asOf = placesIn(read, j.asOf)
	}
	left, right := split(read, width)
	j.sides = [2]node{j.sides[0].prune(left), j.sides[1].prune(right)}
	j.conditions, j.keep, j.out = narrowed(j.conditions, read), placesIn(append(read, all), keep), pick(j.out, needed)
	clear(j.windowParts)
	return j
}

func (j *streamJoin) origin(column int) string { return j.inputOrigin(j.keep[column]) }

func (j *streamJoin) inputOrigin(column int) string {
	switch width := j.width(); {
	case column < width:
		return originOf(j.sides[0], column)
	case column < len(j.sides[1].fields())+width:
		return j.rightName() + "." + originOf(j.sides[1], column-width)
	}
	return "matched"
}

// rightName tells the right side's columns from others of their names, whatever its table is called.
func (j *streamJoin) rightName() string {
	place := 1
	for n := j.sides[0]; len(n.inputs()) > 0; n = *n.inputs()[0] {
		if earlier, ok := n.(*streamJoin); ok && earlier.kind.Pairs() {
			place++
		}
	}
	if place == 1 {
		return "right"
	}
	return "right" + strconv.Itoa(place)
}

// spell spells an expression over the inputs in terms of the tables' own columns.
func (j *streamJoin) spell(e expr.Expr) string {
	return expr.Rewrite(e, func(e expr.Expr) expr.Expr {
		if c, ok := e.(*expr.Column); ok {
			return expr.NewColumn(c.Index, j.inputOrigin(c.Index), c.Type())
		}
		return nil
	}).String()
}
