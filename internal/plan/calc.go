package plan

import (
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/types"
)

// calc filters its input and then computes columns. Conditions are tested in order.
type calc struct {
	input      node
	conditions []expr.Expr
	outputs    []expr.Expr
	out        []field
}

// filtered returns the rows of input that pass the conditions.
func filtered(input node, conditions []expr.Expr) node {
	if len(conditions) == 0 {
		return input
	}
	return &calc{input, slices.Clone(conditions), columnsOf(input.fields()), input.fields()}
}

// picked returns some columns of input.
func picked(input node, columns []int) node {
	fields := input.fields()
	if slices.Equal(columns, upTo(len(fields))) {
		return input
	}
	return &calc{input: input, outputs: pick(columnsOf(fields), columns), out: pick(fields, columns)}
}

// renamed returns input with other names for its columns.
func renamed(input node, names []string) node {
	out := slices.Clone(input.fields())
	for i := range out {
		out[i].Name = names[i]
	}
	return &calc{input: input, outputs: columnsOf(input.fields()), out: out}
}

// add appends an output, and returns its place.
func (c *calc) add(name string, e expr.Expr, time timeKind) int {
	c.out = slices.Clip(c.out) // it may be another node's too
	return c.extend(name, e, time)
}

// extend is add for a calc that began with no outputs, and so need not copy them.
func (c *calc) extend(name string, e expr.Expr, time timeKind) int {
	f := field{time: time}
	f.Name, f.Type = name, e.Type()
	c.outputs, c.out = append(c.outputs, e), append(c.out, f)
	return len(c.out) - 1
}

func (c *calc) fields() []field { return c.out }
func (c *calc) inputs() []*node { return []*node{&c.input} }

// filter takes no condition on a computed column, which would then be computed twice, and no
// condition that such a one may be guarding against a failure.
func (c *calc) filter(conditions []expr.Expr) (rest []expr.Expr) {
	for _, e := range conditions {
		if slices.ContainsFunc(pick(c.outputs, expr.Columns(e)), isCall) || len(rest) > 0 && mayFail(e) {
			rest = append(rest, e)
		} else {
			c.conditions = append(c.conditions, inlined([]expr.Expr{e}, c.outputs)...)
		}
	}
	return rest
}

// mayFail is false only for comparisons of columns and constants, and logic over those.
func mayFail(e expr.Expr) bool {
	call, ok := e.(*expr.Call)
	if !ok {
		return false
	}
	safe := slices.Contains([]string{"=", "<>", "<", "<=", ">", ">=", "AND", "OR", "NOT", "IN"}, call.Name) ||
		strings.HasPrefix(call.Name, "IS ") || call.Name == "CAST" && widens(call.Args[0].Type(), call.Type())
	return !safe || slices.ContainsFunc(call.Args, mayFail)
}

func isCall(e expr.Expr) bool {
	_, call := e.(*expr.Call)
	return call
}

func (c *calc) prune(needed []int) node {
	outputs := pick(c.outputs, needed)
	read := expr.Columns(slices.Concat(c.conditions, outputs)...)
	return &calc{c.input.prune(read), narrowed(c.conditions, read), narrowed(outputs, read), pick(c.out, needed)}
}

// absorbInput takes over the work of an input that is a calc, unless that would repeat any.
func (c *calc) absorbInput() bool {
	below, ok := c.input.(*calc)
	if !ok {
		return false
	}
	uses := make([]int, len(below.outputs))
	for _, e := range slices.Concat(c.conditions, c.outputs) {
		expr.Walk(e, func(e expr.Expr) bool {
			if column, ok := e.(*expr.Column); ok {
				uses[column.Index]++
			}
			return true
		})
	}
	for i, n := range uses {
		if n > 1 && isComputed(below.outputs[i]) {
			return false
		}
	}
	c.conditions = slices.Concat(below.conditions, inlined(c.conditions, below.outputs))
	c.input, c.outputs = below.input, inlined(c.outputs, below.outputs)
	return true
}

// sources returns, for each output, the input column that it repeats or -1.
func sources(outputs []expr.Expr) []int {
	from := make([]int, len(outputs))
	for i, e := range outputs {
		from[i] = repeatedColumn(e)
	}
	return from
}

// repeatedColumn returns the column that e is, or -1.
func repeatedColumn(e expr.Expr) int {
	if column, ok := e.(*expr.Column); ok {
		return column.Index
	}
	return -1
}

func (c *calc) lower(l *lowering) (stream, error) {
	in, err := c.input.lower(l)
	if err != nil {
		return stream{}, err
	}
	fields, from := plainFields(c.out), sources(c.outputs)
	if len(c.conditions) == 0 && slices.Equal(from, upTo(len(in.Fields))) {
		return in, nil
	}
	label := "Calc select=[" + spellOutputs(c.outputs, types.Names(fields)) + "]"
	if len(c.conditions) > 0 {
		label += " where=[" + expr.And(c.conditions...).String() + "]"
	}
	exprs := slices.Concat(c.conditions, c.outputs)
	if _, reads := c.input.(*scan); reads {
		exprs = refielded(exprs, in.Fields)
	}
	marked, exprs, err := l.withWatermark(in, exprs)
	if err != nil {
		return stream{}, err
	}
	conditions, outputs := exprs[:len(c.conditions)], exprs[len(c.conditions):]
	out := l.apply(marked.local(), label, fields, &operator.Calc{Input: marked.Fields, Conditions: conditions, Outputs: outputs, Zone: l.settings.Zone()})
	out.keys = carried(in.keys, sources(unwidened(c.outputs)))
	return out, nil
}

// unwidened strips the casts that keep every value, and so keep a key a key.
func unwidened(exprs []expr.Expr) []expr.Expr {
	exprs = slices.Clone(exprs)
	for i, e := range exprs {
		if cast, ok := expr.AsCall(e, "CAST"); ok && widens(cast.Args[0].Type(), cast.Type()) {
			exprs[i] = cast.Args[0]
		}
	}
	return exprs
}

func spellOutputs(outputs []expr.Expr, names []string) string {
	parts := make([]string, len(outputs))
	for i, e := range outputs {
		if parts[i] = e.String(); parts[i] != names[i] {
			parts[i] += " AS " + names[i]
		}
	}
	return strings.Join(parts, ", ")
}
