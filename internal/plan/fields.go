package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/types"
)

// byName is a source that finds the fields of a ROW by name, and so skips those that a table's type leaves out.
type byName interface{ ReadsFieldsByName() bool }

// isComputed is false for a column, a field of one, and a constant, which cost nothing to repeat.
func isComputed(e expr.Expr) bool {
	_, _, field := expr.FieldPath(e)
	return isCall(e) && !field
}

// rewritePaths replaces each column, or field of one, that the expressions read. replace may return nil to keep it.
func rewritePaths(exprs []expr.Expr, replace func(e expr.Expr, root *expr.Column, names []string) expr.Expr) []expr.Expr {
	out := make([]expr.Expr, len(exprs))
	for i, e := range exprs {
		out[i] = expr.Rewrite(e, func(e expr.Expr) expr.Expr {
			root, names, ok := expr.FieldPath(e)
			if !ok {
				return nil
			}
			return cmp.Or(replace(e, root, names), e)
		})
	}
	return out
}

// pushFields has the calc below pick the fields that a calc reads, so that pruning can drop their rows.
func pushFields(plans []node) error {
	return each(plans, func(c *calc, _ *node) error {
		input := c.input
		if w, ok := input.(*watermark); ok {
			input = w.input
		}
		below, ok := input.(*calc)
		if !ok {
			return nil
		}
		push := func(e expr.Expr, root *expr.Column, names []string) expr.Expr {
			if _, _, passed := expr.FieldPath(below.outputs[root.Index]); !passed || names == nil {
				return nil
			}
			below.outputs = slices.Clip(below.outputs) // they may be the table's own
			return expr.NewColumn(below.columnFor(inlined([]expr.Expr{e}, below.outputs)[0]), e.String(), e.Type())
		}
		c.conditions, c.outputs = rewritePaths(c.conditions, push), rewritePaths(c.outputs, push)
		return nil
	})
}

// pruneFields tells the scans of each table which fields of its columns the job reads.
func pruneFields(plans []node) error {
	used := map[*table]*usage{}
	for i := range plans {
		walk(&plans[i], func(place *node) {
			for _, input := range (*place).inputs() {
				s, ok := (*input).(*scan)
				if !ok {
					continue
				}
				if used[s.table] == nil {
					used[s.table] = &usage{}
				}
				s.used = used[s.table]
				if c, ok := (*place).(*calc); ok {
					s.used.add(slices.Concat(c.conditions, c.outputs), pick(s.table.stored, s.columns))
				} else {
					s.used.whole = true
				}
				if s.timed {
					s.used.add([]expr.Expr{s.table.watermark}, s.table.stored)
				}
			}
		})
	}
	return nil
}

// usage says which fields of a row are read.
type usage struct {
	whole  bool
	fields map[string]*usage
}

func (u *usage) add(exprs []expr.Expr, columns []types.Field) {
	rewritePaths(exprs, func(_ expr.Expr, root *expr.Column, names []string) expr.Expr {
		part := u.of(columns[root.Index].Name)
		for _, name := range names {
			part = part.of(name)
		}
		part.whole = true
		return nil
	})
}

func (u *usage) of(name string) *usage {
	if u.fields == nil {
		u.fields = map[string]*usage{}
	}
	if u.fields[name] == nil {
		u.fields[name] = &usage{}
	}
	return u.fields[name]
}

// narrow returns the fields with each ROW among them cut down to what is read of it. A field that
// is NOT NULL stays, since it can make its row a bad one.
func (u *usage) narrow(fields []types.Field) []types.Field {
	if u == nil || u.whole {
		return fields
	}
	fields = slices.Clone(fields)
	for i, f := range fields {
		if part := u.fields[f.Name]; part != nil && !part.whole {
			fields[i].Type.Fields = slices.DeleteFunc(part.narrow(f.Type.Fields), func(inner types.Field) bool {
				return part.fields[inner.Name] == nil && !inner.Type.NotNull
			})
		}
	}
	return fields
}

// refielded moves expressions onto an input whose rows may have only the fields that they read.
func refielded(exprs []expr.Expr, input []types.Field) []expr.Expr {
	return rewritePaths(exprs, func(_ expr.Expr, root *expr.Column, names []string) expr.Expr {
		if names == nil {
			return nil
		}
		t := root.Type()
		t.Fields = input[root.Index].Type.Fields
		var e expr.Expr = expr.NewColumn(root.Index, root.Name, t)
		for _, name := range names {
			if e, _ = expr.NewField(e, name); e == nil {
				return nil
			}
		}
		return e
	})
}

// spellRead spells some columns, and of each ROW that was cut down the fields that are left.
func spellRead(read, declared []types.Field) string {
	names, all := types.Names(read), types.Names(declared)
	for i, f := range read {
		if f.Type.Kind != types.Row {
			continue
		}
		if whole := declared[slices.Index(all, f.Name)].Type; !f.Type.Equal(whole) {
			names[i] += "(" + spellRead(f.Type.Fields, whole.Fields) + ")"
		}
	}
	return strings.Join(names, ", ")
}
