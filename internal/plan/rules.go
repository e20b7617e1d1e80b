package plan

import (
	"slices"

	"github.com/pawl-sql/pawl/internal/expr"
)

// A rule rewrites a job's plans, of which there is one for each sink.
type rule func(plans []node) error

// rules run once each, in this order.
func rules() []rule {
	return []rule{
		pushFilters,
		chooseLookupKeys,
		keepRowKeys,
		pushFields,
		pruneColumns,
		shareScans,
		mergeCalcs,
		pruneFields,
		findLookupSinks,
		markFinalSorts,
	}
}

// each visits the nodes of one kind from the top down, and stops at the first error.
func each[N node](plans []node, visit func(n N, place *node) error) (err error) {
	for i := range plans {
		walk(&plans[i], func(place *node) {
			if n, ok := (*place).(N); ok && err == nil {
				err = visit(n, place)
			}
		})
	}
	return err
}

// pushFilters moves each condition as near to its sources as it can go.
func pushFilters(plans []node) error {
	return each(plans, func(c *calc, _ *node) error {
		left := map[expr.Expr]bool{}
		for _, e := range c.input.filter(slices.DeleteFunc(slices.Clone(c.conditions), isVolatile)) {
			left[e] = true
		}
		c.conditions = slices.DeleteFunc(c.conditions, func(e expr.Expr) bool { return !isVolatile(e) && !left[e] })
		return nil
	})
}

func isVolatile(e expr.Expr) bool { return !expr.Deterministic(e) }

// pruneColumns leaves each node, and so each source and lookup, only the columns that are used.
func pruneColumns(plans []node) error {
	for i, plan := range plans {
		plans[i] = plan.prune(upTo(len(plan.fields())))
	}
	return nil
}

// shareScans widens all scans of a table to the same columns, so that it is read once.
func shareScans(plans []node) error {
	read, timed := map[*table][]int{}, map[*table]bool{}
	var places []*node
	err := each(plans, func(s *scan, place *node) error {
		read[s.table], places = merged(read[s.table], s.columns), append(places, place)
		if s.timed {
			read[s.table], timed[s.table] = merged(read[s.table], expr.Columns(s.table.watermark)), true
		}
		return nil
	})
	for _, place := range places {
		s := (*place).(*scan)
		wanted := placesIn(read[s.table], s.columns)
		s.columns, s.timed = read[s.table], timed[s.table]
		*place = picked(s, wanted)
	}
	return err
}

// mergeCalcs makes one calc of neighbouring ones.
func mergeCalcs(plans []node) error {
	return each(plans, func(c *calc, _ *node) error {
		for c.absorbInput() {
		}
		return nil
	})
}
