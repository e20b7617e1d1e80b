package plan

import (
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

const mostGroupingSets = 1024

// setsOf returns the sets of keys that a part of GROUP BY stands for, and adds its keys.
func (g *grouping) setsOf(e sql.Expr) ([][]int, error) {
	part, ok := e.(*sql.Grouping)
	if !ok {
		key, err := g.rows.bind(e)
		if err != nil {
			return nil, err
		}
		if g.keyOf(key) < 0 {
			g.keyExprs = append(g.keyExprs, key)
		}
		return [][]int{{g.keyOf(key)}}, nil
	}
	sets := [][]int{nil}
	if part.Kind == sql.GroupingSets {
		sets = nil
	}
	for _, item := range part.Items {
		own, err := g.setsOf(item)
		if err != nil {
			return nil, err
		}
		if (part.Kind == sql.Rollup || part.Kind == sql.Cube) && len(own) > 1 {
			return nil, item.At().Errorf("ROLLUP and CUBE take columns and lists of columns, and no further sets")
		}
		switch part.Kind {
		case sql.GroupingSets:
			sets = append(sets, own...)
		case sql.Rollup:
			sets = slices.Insert(sets, 0, merged(sets[0], own[0]))
		case sql.Cube:
			sets = crossed(sets, append(own, nil))
		default:
			sets = crossed(sets, own)
		}
		if len(sets) > mostGroupingSets {
			return nil, part.Errorf("GROUP BY makes more than %d grouping sets", mostGroupingSets)
		}
	}
	return sets, nil
}

func crossed(left, right [][]int) (sets [][]int) {
	for _, l := range left {
		for _, r := range right {
			sets = append(sets, merged(l, r))
		}
	}
	return sets
}

// bySet returns the BIGINT among values that the first of columns, the number of a set, picks.
// With one value that column need not exist.
func bySet(values []int64, columns []expr.Expr) (expr.Expr, error) {
	var branches []expr.Expr
	for i, value := range values {
		if i < len(values)-1 {
			test, err := expr.NewCall("=", columns[0], expr.Integer(int64(i)))
			if err != nil {
				return nil, err
			}
			branches = append(branches, test)
		}
		branches = append(branches, expr.Integer(value))
	}
	result := branches[0]
	if len(branches) > 1 {
		var err error
		if result, err = expr.NewCall("CASE", branches...); err != nil {
			return nil, err
		}
	}
	return expr.Cast(result, types.Of(types.BigInt).Required())
}

// expand repeats each row for each grouping set. Its first columns are the keys, which are NULL
// where the set leaves them out, and then the number of the set.
type expand struct {
	input node
	keys  int
	sets  [][]int
}

func (x *expand) inputs() []*node                         { return []*node{&x.input} }
func (*expand) filter(conditions []expr.Expr) []expr.Expr { return conditions }

func (x *expand) fields() []field {
	fields := slices.Clone(x.input.fields())
	copy(fields, nullable(fields[:x.keys]))
	fields[x.keys].Name = "$set"
	return fields
}

// prune relies on its parent, which needs all the keys.
func (x *expand) prune(needed []int) node {
	x.input = x.input.prune(needed)
	return x
}

func (x *expand) origin(column int) string {
	if column != x.keys {
		return originOf(x.input, column)
	}
	var sets []string
	for _, set := range x.sets {
		sets = append(sets, "("+strings.Join(originsOf(x.input, set), ", ")+")")
	}
	return "GROUPING SETS (" + strings.Join(sets, ", ") + ")"
}

func (x *expand) lower(l *lowering) (stream, error) {
	in, err := x.input.lower(l)
	if err != nil {
		return stream{}, err
	}
	fields := plainFields(x.fields())
	all := &Step{Fields: fields, Changes: in.Changes, Label: "Union"}
	for i, set := range x.sets {
		outputs := columnsOf(x.input.fields())
		for key := range x.keys {
			if !slices.Contains(set, key) {
				outputs[key] = expr.Null(fields[key].Type)
			}
		}
		outputs[x.keys] = expr.Integer(int64(i))
		label := "GroupingSet key=[" + strings.Join(pick(types.Names(fields), set), ", ") + "]"
		one := l.apply(in.local(), label, fields, &operator.Calc{Input: in.Fields, Outputs: outputs, Zone: l.settings.Zone()})
		all.Inputs = append(all.Inputs, one.local())
	}
	return l.add(all), nil
}
