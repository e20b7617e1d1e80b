package plan

import (
	"slices"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/types"
)

// node is a step of a logical plan. Each kind lives in one file, with the code that binds it.
//
// A plan is a tree: a view or a common table expression is bound anew wherever it is named.
// So a node has one parent, and rules change it in place.
type node interface {
	fields() []field
	// inputs returns the places of the node's inputs, through which a rule can replace one.
	inputs() []*node
	// filter takes over those conditions on the node's output that it can apply itself or hand to
	// an input (with filtered), and returns the rest. They are all deterministic.
	filter(conditions []expr.Expr) (rest []expr.Expr)
	// prune returns a node that emits just the needed columns, which are in rising order, and
	// prunes its inputs in turn. One that cannot drop a column wraps itself in picked.
	prune(needed []int) node
	// lower adds the node's steps to the job, after those of its inputs. It derives the change
	// mode and keys of its output, and refuses an input whose changes it cannot take.
	lower(l *lowering) (stream, error)
}

// field is a column of a node.
type field struct {
	types.Field
	time timeKind
}

// timeKind tells whether a column is a time attribute.
type timeKind uint8

const (
	notTime timeKind = iota
	processingTime
	eventTime
)

func plainFields(fields []field) []types.Field {
	plain := make([]types.Field, len(fields))
	for i, f := range fields {
		plain[i] = f.Field
	}
	return plain
}

func timelessFields(plain []types.Field) []field {
	fields := make([]field, len(plain))
	for i, f := range plain {
		fields[i].Field = f
	}
	return fields
}

// nullable returns the fields as the padded side of an outer join has them.
func nullable(fields []field) []field {
	fields = slices.Clone(fields)
	for i := range fields {
		fields[i].Type.NotNull = false
	}
	return fields
}

// columnsOf returns an expression for each field.
func columnsOf(fields []field) []expr.Expr {
	columns := make([]expr.Expr, len(fields))
	for i, f := range fields {
		columns[i] = expr.NewColumn(i, f.Name, f.Type)
	}
	return columns
}

// upTo returns 0, 1, … n-1.
func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

func pick[T any](from []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for i, index := range indexes {
		picked[i] = from[index]
	}
	return picked
}

// merged returns the columns of all the lists, in rising order.
func merged(lists ...[]int) []int {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// placesIn returns where each column stands among the kept ones, or -1.
func placesIn(kept, columns []int) []int {
	places, placeOf := make([]int, len(columns)), placeAmong(kept)
	for i, c := range columns {
		places[i] = placeOf(c)
	}
	return places
}

// placeAmong returns a function that gives a column's first place among the kept ones, or -1.
func placeAmong(kept []int) func(column int) int {
	after := make(map[int]int, len(kept))
	for i, c := range slices.Backward(kept) {
		after[c] = i + 1
	}
	return func(column int) int { return after[column] - 1 }
}

// split cuts columns in rising order into those of a left side of the given width, and those of
// the right side, counted from its start.
func split(columns []int, width int) (left, right []int) {
	for _, c := range columns {
		if c < width {
			left = append(left, c)
		} else {
			right = append(right, c-width)
		}
	}
	return left, right
}

// narrowed moves expressions onto an input that has only the kept columns.
func narrowed(exprs []expr.Expr, kept []int) []expr.Expr {
	return remapped(exprs, placeAmong(kept))
}

func shifted(exprs []expr.Expr, by int) []expr.Expr {
	return remapped(exprs, func(c int) int { return c + by })
}

func remapped(exprs []expr.Expr, position func(int) int) []expr.Expr {
	out := make([]expr.Expr, len(exprs))
	for i, e := range exprs {
		out[i] = expr.Remap(e, position)
	}
	return out
}

// inlined replaces each column of the expressions by its definition.
func inlined(exprs, definitions []expr.Expr) []expr.Expr {
	out := make([]expr.Expr, len(exprs))
	for i, e := range exprs {
		out[i] = expr.Rewrite(e, func(e expr.Expr) expr.Expr {
			if c, ok := e.(*expr.Column); ok {
				return definitions[c.Index]
			}
			return nil
		})
	}
	return out
}

// partition returns the conditions that pass a test, and the others.
func partition(conditions []expr.Expr, test func(expr.Expr) bool) (yes, no []expr.Expr) {
	for _, c := range conditions {
		if test(c) {
			yes = append(yes, c)
		} else {
			no = append(no, c)
		}
	}
	return yes, no
}

// readsOnly reports whether all the columns that e reads are from from up to, but not including, to.
func readsOnly(e expr.Expr, from, to int) bool {
	read := expr.Columns(e)
	return len(read) == 0 || from <= read[0] && read[len(read)-1] < to
}

// walk visits a node and then its inputs. visit may replace the node.
func walk(place *node, visit func(*node)) {
	visit(place)
	for _, input := range (*place).inputs() {
		walk(input, visit)
	}
}
