package expr

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/rowfault"
)

// sparse is the share of rows, one in so many, below which those that pass are gathered before
// their outputs are computed.
const sparse = 32

// Projection computes outputs for the rows that pass some conditions. Each worker needs its own.
//
// It computes them where the rows lie, as a branch of CASE does, and gathers only the results. So
// what the conditions have computed is used again, and of a ROW only the fields in use are copied.
type Projection struct {
	conditions, outputs Program
	read                []int
}

// CompileProjection is Compile for a Projection. room is as Program.Room.
func CompileProjection(conditions, outputs []Expr, zone *time.Location, room int) (*Projection, error) {
	all, err := Compile(slices.Concat(conditions, outputs), zone)
	if err != nil {
		return nil, err
	}
	all.Room = room
	p := &Projection{*all, *all, Columns(outputs...)}
	p.conditions.exprs, p.conditions.evaluators = conditions, all.evaluators[:len(conditions)]
	p.outputs.exprs, p.outputs.evaluators = outputs, all.evaluators[len(conditions):]
	return p, nil
}

// Apply returns the outputs of the rows that pass and have no fault, and the faults as Eval does.
// Unless the batch fits its room, there are neither, and it must be applied in parts.
func (p *Projection) Apply(batch connector.Batch, now time.Time) (_ connector.Batch, _ []connector.RowError, fits bool) {
	f := p.conditions.newFrame(batch, now)
	if f.full {
		return connector.Batch{}, nil, false
	}
	var passed bitmap
	if f.rows > 0 {
		passed = p.conditions.passing(f)
	}
	if passed.count()*sparse <= f.rows && !f.full {
		return p.gatherFirst(batch, passed.rows(), f)
	}
	columns := make([]arrow.Array, len(p.outputs.evaluators))
	for i := 0; i < len(columns) && !f.full; i++ {
		columns[i] = spread(f.only(passed, p.outputs.evaluators[i]), f.rows)
	}
	if f.full {
		return connector.Batch{}, nil, false
	}
	batch.Columns = columns
	if f.dropFaults(passed); passed.count() < f.rows {
		batch = batch.Take(passed.rows())
	}
	return batch, f.firstFaults(), true
}

func (p *Projection) gatherFirst(batch connector.Batch, rows []int32, f *frame) (_ connector.Batch, _ []connector.RowError, fits bool) {
	few := batch.Derive(column.TakeSome(batch.Columns, p.read, rows), rows)
	columns, faults := p.outputs.Eval(few, f.now)
	if few.Columns = columns; p.outputs.Overflowed() {
		return connector.Batch{}, nil, false
	}
	for _, fault := range faults {
		f.fail(int(rows[fault.Row]), fault.Err)
	}
	return rowfault.Without(few, faults), f.firstFaults(), true
}
