package plan

import (
	"slices"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// union passes on the rows of all its inputs, whose columns have its forms.
type union struct {
	parts []node
	out   []field
}

func (b *binder) setOperation(q *sql.SetOperation) (node, error) {
	first := q.Left
	if !q.All && unionsIn(q) > longChain {
		first = keepingRepeats(first)
	}
	left, err := b.query(first)
	if err != nil {
		return nil, err
	}
	right, err := b.query(q.Right)
	if err != nil {
		return nil, err
	}
	out, err := commonFields(q, left.fields(), right.fields())
	if err != nil {
		return nil, err
	}
	if left, err = convertedTo(left, out); err != nil {
		return nil, q.Wrap(err)
	}
	if right, err = convertedTo(right, out); err != nil {
		return nil, q.Wrap(err)
	}
	if q.Operator != "UNION" {
		return &intersection{union{[]node{left, right}, timelessFields(plainFields(out))}, q.Operator == "EXCEPT", q.All}, nil
	}
	u := &union{[]node{left, right}, out}
	if chain, ok := left.(*union); ok {
		u.parts = append(chain.parts, right)
	}
	if !q.All {
		return b.distinct(q.Pos, u)
	}
	return u, nil
}

// longChain is how many UNIONs in a row each drop their own repeats, which stored jobs have state for.
// That costs the square of their number, so a longer chain does it once.
const longChain = 32

// unionsIn counts the chain of UNIONs that ends with q.
func unionsIn(q sql.Query) (n int) {
	for last, ok := q.(*sql.SetOperation); ok && last.Operator == "UNION"; last, ok = last.Left.(*sql.SetOperation) {
		n++
	}
	return n
}

// keepingRepeats turns a chain of UNION into one of UNION ALL, for a last UNION that drops the repeats of all.
func keepingRepeats(q sql.Query) sql.Query {
	inner, ok := q.(*sql.SetOperation)
	if !ok || inner.Operator != "UNION" {
		return q
	}
	all := *inner
	all.All, all.Left = true, keepingRepeats(inner.Left)
	return &all
}

func commonFields(q *sql.SetOperation, left, right []field) ([]field, error) {
	if len(left) != len(right) {
		return nil, q.Errorf("the sides of %s have %d and %d columns; they need the same number", q.Operator, len(left), len(right))
	}
	out := slices.Clone(left)
	for i, r := range right {
		var ok bool
		if out[i].Type, ok = types.Common(left[i].Type, r.Type); !ok {
			return nil, q.Errorf("column %d of %s, %q, is %s on the left and %s on the right; CAST one of them",
				i+1, q.Operator, left[i].Name, left[i].Type.Optional(), r.Type.Optional())
		}
		if r.time != left[i].time || r.Type.Kind != left[i].Type.Kind {
			out[i].time = notTime
		}
	}
	return out, nil
}

// convertedTo casts the columns of input to the types of out, if they differ in more than NOT NULL.
func convertedTo(input node, out []field) (node, error) {
	outputs := columnsOf(input.fields())
	for i, f := range out {
		var err error
		if outputs[i], err = expr.Cast(outputs[i], f.Type); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(outputs, isCall) {
		return input, nil
	}
	return &calc{input: input, outputs: outputs, out: out}, nil
}

func (u *union) fields() []field { return u.out }

func (u *union) inputs() []*node {
	places := make([]*node, len(u.parts))
	for i := range u.parts {
		places[i] = &u.parts[i]
	}
	return places
}

func (u *union) filter(conditions []expr.Expr) []expr.Expr {
	for i, part := range u.parts {
		u.parts[i] = filtered(part, inlined(conditions, columnsOf(part.fields())))
	}
	return nil
}

func (u *union) prune(needed []int) node {
	for i, part := range u.parts {
		u.parts[i] = part.prune(needed)
	}
	u.out = pick(u.out, needed)
	return u
}

func (u *union) lower(l *lowering) (stream, error) {
	step := &Step{Fields: plainFields(u.out), Label: "Union"}
	for _, part := range u.parts {
		in, err := part.lower(l)
		if err != nil {
			return stream{}, err
		}
		step.Inputs, step.Changes = append(step.Inputs, in.local()), max(step.Changes, in.Changes)
	}
	return l.add(step), nil
}
