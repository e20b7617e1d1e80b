package expr

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
)

// frame is one evaluation over one batch.
type frame struct {
	columns []arrow.Array
	rows    int
	now     time.Time
	// active holds the rows that take the branch being evaluated, or is nil for all.
	active bitmap
	faults []connector.RowError
	// known holds the results of the calls that a program makes more than once.
	known map[*node]branch
	// room, unless it is 0, bounds the bytes of a column. Past that full is set, and all results are arbitrary.
	room int
	full bool
}

// fail records a row's fault, unless the row does not take this branch.
func (f *frame) fail(row int, err error) {
	if f.active.has(row) {
		f.faults = append(f.faults, connector.RowError{Row: row, Err: err})
	}
}

// only evaluates for some of the active rows.
func (f *frame) only(rows bitmap, evaluate evaluator) arrow.Array {
	outer := f.active
	f.active = rows
	if rows.count() == f.rows {
		f.active = nil
	}
	result := evaluate(f)
	f.active = outer
	return result
}

// once runs a kernel on arguments that are the same for all rows.
func (f *frame) once(run kernel, args []arrow.Array) arrow.Array {
	one := &frame{rows: 1, now: f.now}
	result := run(one, args)
	if len(one.faults) > 0 {
		for row := range f.rows {
			f.fail(row, one.faults[0].Err)
		}
	}
	return result
}

// activeRows returns a bitmap of the active rows, which the caller may change.
func (f *frame) activeRows() bitmap {
	if f.active == nil {
		return fullBitmap(f.rows)
	}
	return slices.Clone(f.active)
}

// present returns the active rows in which no argument is NULL, or nil if that is all rows.
// The caller may change it.
func (f *frame) present(args ...arrow.Array) bitmap {
	rows := slices.Clone(f.active)
	for _, arg := range args {
		if valid := validOf(arg, f.rows); rows == nil {
			rows = valid
		} else if valid != nil {
			rows.and(valid)
		}
	}
	return rows
}

// dropFaults takes the rows that have a fault out of a set.
func (f *frame) dropFaults(rows bitmap) {
	for _, fault := range f.faults {
		rows.clear(fault.Row)
	}
}

func (f *frame) firstFaults() []connector.RowError {
	slices.SortStableFunc(f.faults, func(a, b connector.RowError) int { return a.Row - b.Row })
	return slices.CompactFunc(f.faults, func(a, b connector.RowError) bool { return a.Row == b.Row })
}
