package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
)

func conditionalFunctions() []function {
	return []function{
		{name: "CASE", args: "BOOLEAN, ANY, ANY...", operator: true, coerce: coerceCase, returns: caseType, nulls: asReturned,
			lazy: evaluateCase, spell: spellCase,
			doc: "`CASE [x] WHEN … THEN … [ELSE …] END`: the value of the first branch that applies. No other is computed."},
		{name: "IF", args: "BOOLEAN, ANY, ANY", coerce: coerceCase, returns: likeArg(1), lazy: evaluateCase,
			doc: "The second if the first is TRUE, else the third."},
		{name: "COALESCE", args: "ANY, ANY...", coerce: unify, returns: coalesceType, nulls: asReturned, lazy: evaluateCoalesce,
			doc: "The first that is not NULL. Later ones are not computed."},
		{name: "IFNULL", args: "ANY, ANY", coerce: unify, returns: likeArg(1), nulls: asReturned, lazy: evaluateCoalesce,
			doc: "The first, or the second if that is NULL."},
		{name: "NULLIF", args: "ANY, ANY", doc: "NULL if they are equal, else the first.",
			expand: func(args []Expr) (Expr, error) {
				equal, err := NewCall("=", args...)
				if err != nil {
					return nil, err
				}
				return NewCall("CASE", equal, Null(args[0].Type()), args[0])
			}},
		{name: "GREATEST", args: "ANY, ANY...", coerce: unifyOrdered, returns: likeArg(0), kernel: bindExtreme(true),
			doc: "The greatest, or NULL if any is NULL."},
		{name: "LEAST", args: "ANY, ANY...", coerce: unifyOrdered, returns: likeArg(0), kernel: bindExtreme(false),
			doc: "The least, or NULL if any is NULL."},
	}
}

// unify casts all to their common type.
func unify(args []Expr) ([]Expr, error) {
	common, ok := types.Common(typesOf(args)...)
	if !ok {
		return nil, fmt.Errorf("(%s) have no common type; use CAST", spellTypes(args))
	}
	for i, arg := range args {
		args[i] = convert(arg, common)
	}
	return args, nil
}

func unifyOrdered(args []Expr) ([]Expr, error) {
	if t := args[0].Type(); holdsMap(t) {
		return nil, fmt.Errorf("values of %s have no order", t.Optional())
	}
	return unify(args)
}

// coerceCase leaves pairs of condition and value, and then the value for ELSE.
func coerceCase(args []Expr) ([]Expr, error) {
	if len(args)%2 == 0 {
		args = append(args, Null(types.Of(types.Null)))
	}
	var values []Expr
	for i := 0; i+1 < len(args); i += 2 {
		condition := fitOne("BOOLEAN", args[i])
		if condition == nil {
			return nil, fmt.Errorf("the condition %s is %s, not BOOLEAN", args[i], args[i].Type().Optional())
		}
		args[i], values = condition, append(values, args[i+1])
	}
	values, err := unify(append(values, args[len(args)-1]))
	for i, value := range values {
		args[min(2*i+1, len(args)-1)] = value
	}
	return args, err
}

func caseType(args []Expr) (types.Type, error) {
	t := args[len(args)-1].Type()
	for i := 1; i < len(args); i += 2 {
		t.NotNull = t.NotNull && args[i].Type().NotNull
	}
	return t, nil
}

func spellCase(_ *Call, args []string) string {
	var text strings.Builder
	for ; len(args) > 1; args = args[2:] {
		fmt.Fprintf(&text, " WHEN %s THEN %s", args[0], args[1])
	}
	return "CASE" + text.String() + " ELSE " + args[0] + " END"
}

func coalesceType(args []Expr) (types.Type, error) {
	t := args[0].Type()
	t.NotNull = slices.ContainsFunc(args, func(arg Expr) bool { return arg.Type().NotNull })
	return t, nil
}

// A branch supplies the values of some rows.
type branch struct {
	rows   bitmap
	values arrow.Array
}

func evaluateCase(s *site, args []evaluator) evaluator {
	form := s.result.Arrow()
	return func(f *frame) arrow.Array {
		var branches []branch
		for open, rest := f.activeRows(), args; open.count() > 0; rest = rest[2:] {
			if len(rest) == 1 {
				branches = append(branches, branch{open, f.only(open, rest[0])})
				break
			}
			taken, _ := truthOf(f.only(open, rest[0]), f.rows)
			if taken.and(open); taken.count() > 0 {
				branches = append(branches, branch{taken, f.only(taken, rest[1])})
				open.andNot(taken)
			}
		}
		return merge(form, f.rows, branches)
	}
}

func evaluateCoalesce(s *site, args []evaluator) evaluator {
	form := s.result.Arrow()
	return func(f *frame) arrow.Array {
		var branches []branch
		open := f.activeRows()
		for _, arg := range args {
			values := f.only(open, arg)
			taken := validRows(values, f.rows)
			taken.and(open)
			branches = append(branches, branch{taken, values})
			if open.andNot(taken); open.count() == 0 {
				break
			}
		}
		return merge(form, f.rows, branches)
	}
}

// merge joins branches, which share no row. A row in none is NULL, unless there is just one branch.
func merge(form arrow.DataType, rows int, branches []branch) arrow.Array {
	switch {
	case len(branches) == 0 || form.ID() == arrow.NULL:
		return column.AllNull(form, 1)
	case len(branches) == 1:
		return branches[0].values
	}
	valid := newBitmap(rows)
	for _, b := range branches {
		b.rows.and(validOf(b.values, rows))
		valid.or(b.rows)
	}
	if fixed, ok := form.(arrow.FixedWidthDataType); ok && form.ID() != arrow.BOOL {
		return mergeFixed(fixed.BitWidth())(form, rows, branches, valid)
	}
	source := make([]int32, rows)
	for i, b := range branches {
		for row := range b.rows.all {
			source[row] = int32(i)
		}
	}
	if form.ID() == arrow.STRING || form.ID() == arrow.BINARY {
		return mergeStrings(form, source, branches, valid)
	}
	return buildRows(&frame{rows: rows}, form, valid, func(out *column.Builder, row int) error {
		values := branches[source[row]].values
		out.AppendFrom(values, row&maskOf(values))
		return nil
	})
}

func mergeFixed(width int) func(arrow.DataType, int, []branch, bitmap) arrow.Array {
	switch width {
	case 8:
		return mergeValues[int8]
	case 16:
		return mergeValues[int16]
	case 32:
		return mergeValues[int32]
	case 64:
		return mergeValues[int64]
	}
	return mergeValues[decimal128.Num]
}

func mergeValues[T column.Fixed](form arrow.DataType, rows int, branches []branch, valid bitmap) arrow.Array {
	out := make([]T, rows)
	for _, b := range branches {
		values, mask := column.Values[T](b.values), maskOf(b.values)
		for row := range b.rows.all {
			out[row] = values[row&mask]
		}
	}
	return column.Of(form, out, valid.bytes())
}

func mergeStrings(form arrow.DataType, source []int32, branches []branch, valid bitmap) arrow.Array {
	values, masks := make([]column.Strings, len(branches)), make([]int, len(branches))
	for i, b := range branches {
		values[i], masks[i] = column.StringsOf(b.values), maskOf(b.values)
	}
	return textRows(&frame{rows: len(source)}, form, valid, func(dst []byte, row int) ([]byte, error) {
		return append(dst, values[source[row]].At(row&masks[source[row]])...), nil
	})
}

func bindExtreme(greatest bool) binder {
	return func(s *site) (kernel, error) {
		form, less, equal := s.result.Arrow(), matcherOf("<", s.result, s.result), matcherOf("=", s.result, s.result)
		return func(f *frame, args []arrow.Array) arrow.Array {
			best := args[0]
			for _, arg := range args[1:] {
				low, high := arg, best
				if greatest {
					low, high = best, arg
				}
				wins := less(low, high, f.rows)
				if s.result.IsFloating() { // NaN is the greatest
					wins.or(negatedIf(true, equal(high, high, f.rows), f.rows))
				}
				loses := f.activeRows()
				loses.and(f.present(best, arg))
				wins.and(loses)
				loses.andNot(wins)
				best = merge(form, f.rows, []branch{{loses, best}, {wins, arg}})
			}
			return best
		}, nil
	}
}
