package join

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
)

// output gathers the rows of a join from columns of its two sides, and emits them in chunks.
type output struct {
	spec  *Spec
	sides *[2]side
	emit  func(operator.Batch) error

	// columns are the stored columns of each side, or nil for a side that is only padding.
	columns [2][]arrow.Array
	// rows index columns, with -1 for padding.
	rows    [2][]int32
	changes []connector.Change
	marks   []bool
	// repeated is the size of the rows among those that are copies.
	repeated int
	err      error
}

// changeOf returns the change that adds a row, or with a negative sign takes it away.
func changeOf(sign int64) connector.Change {
	if sign < 0 {
		return connector.Delete
	}
	return connector.Insert
}

// add appends a row of one side next to a row of the other, as many times as n says. A negative n retracts.
func (o *output) add(side int, own, other int32, n int64, matched bool) {
	width := 0 // rows that come once were bounded as they were matched
	if max(n, -n) > 1 {
		width = column.TakeSize(o.columns[side], []int32{own}) + column.TakeSize(o.columns[1-side], []int32{other})
	}
	for range max(n, -n) {
		o.rows[side], o.rows[1-side] = append(o.rows[side], own), append(o.rows[1-side], other)
		o.changes, o.marks = append(o.changes, changeOf(n)), append(o.marks, matched)
		if o.repeated += width; operator.ChunkFull(len(o.changes), o.repeated) {
			o.send()
		}
	}
}

// addAlone appends a row by itself, if the kind of join shows it so.
func (o *output) addAlone(side int, row int32, n int64, matched bool) {
	if o.spec.Kind.shows(side, matched) {
		o.add(side, row, -1, n, matched)
	}
}

// finish emits what is left, and forgets the columns.
func (o *output) finish() error {
	o.send()
	o.columns = [2][]arrow.Array{}
	return o.err
}

func (o *output) send() {
	if len(o.changes) > 0 && o.err == nil {
		out := operator.Batch{Rows: len(o.changes), Columns: make([]arrow.Array, len(o.spec.Outputs))}
		whole := [2]bool{isRun(o.rows[left]), isRun(o.rows[right])}
		for i, c := range o.spec.Outputs {
			out.Columns[i] = o.gather(c, whole)
		}
		if slices.Contains(o.changes, connector.Delete) {
			out.Changes = slices.Clone(o.changes)
		}
		o.err = o.emit(out)
	}
	o.rows, o.changes, o.marks = [2][]int32{o.rows[left][:0], o.rows[right][:0]}, o.changes[:0], o.marks[:0]
	o.repeated = 0
}

func (o *output) gather(c int, whole [2]bool) arrow.Array {
	for side := range o.sides {
		stored := o.sides[side].stored
		switch {
		case c >= len(stored):
			c -= len(stored)
		case o.columns[side] == nil:
			return column.AllNull(stored[c].Type.Arrow(), len(o.changes))
		case whole[side] && o.columns[side][c].Len() == len(o.changes):
			return o.columns[side][c]
		default:
			return column.Take(o.columns[side][c], o.rows[side])
		}
	}
	marks := column.NewBuilder(arrow.FixedWidthTypes.Boolean)
	for _, matched := range o.marks {
		marks.AppendBool(matched)
	}
	return marks.Finish()
}

// isRun reports whether rows is 0, 1, 2 and so on.
func isRun(rows []int32) bool {
	for i, row := range rows {
		if int(row) != i {
			return false
		}
	}
	return true
}
