package window

import (
	"context"
	"slices"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/types"
)

// Bounds returns the columns that a window function adds. With a zone, its time is an instant.
func Bounds(zone *time.Location) []connector.Field {
	wall := types.Sized(types.Timestamp, 3).Required()
	last := wall
	if zone != nil {
		last.Kind = types.TimestampLTZ
	}
	return []connector.Field{{Name: "window_start", Type: wall}, {Name: "window_end", Type: wall}, {Name: "window_time", Type: last}}
}

// bounds builds the columns of Bounds.
type bounds struct{ column.Builders }

func newBounds(zone *time.Location) bounds {
	return bounds{column.NewBuilders(types.Forms(Bounds(zone)))}
}

func (b bounds) add(start, end, due int64) {
	column.Append(b.Builders[0], start*1000)
	column.Append(b.Builders[1], end*1000)
	column.Append(b.Builders[2], due*1000)
}

func (b bounds) len() int { return b.Builders[0].Len() }

// Assign repeats each row for each window that holds it, followed by the Bounds. For sessions,
// each row gets the window that it would have alone.
type Assign struct {
	Input []connector.Field
	Shape Shape
	// Time is the column of event time, or -1 for processing time.
	Time int
	Zone *time.Location
}

// Open makes one worker's operator.
func (a *Assign) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	return &assigner{Assign: a, env: env, calendar: calendar{zone: a.Zone}, bounds: newBounds(a.Zone)}, nil
}

type assigner struct {
	*Assign
	calendar
	env    operator.Env
	bounds bounds
	times  []int64
}

func (*assigner) Flush(context.Context) error { return nil }

func (a *assigner) Process(_ context.Context, _ int, rows operator.Batch) (err error) {
	if a.times = a.times[:0]; a.Time < 0 {
		for range rows.Rows {
			a.times = append(a.times, a.env.Clock.Now.UnixMilli())
		}
	} else if rows, err = Timed(a.env, rows, a.Input, a.Time); err != nil {
		return err
	} else {
		a.times = Millis(a.times, rows.Columns[a.Time])
	}
	if a.Shape.Step != a.Shape.Size {
		return a.repeat(rows)
	}
	var start, end, due int64
	for _, t := range a.times {
		if t = a.wall(t); t < start || t >= end || a.Shape.Kind == Session {
			end = a.Shape.firstEnd(t)
			start, due = end-a.Shape.Size, a.due(end)
		}
		a.bounds.add(start, end, due)
	}
	return a.emit(rows)
}

func (a *assigner) repeat(rows operator.Batch) error {
	var picked []int32
	for row, t := range a.times {
		t = a.wall(t)
		for end, last := a.Shape.firstEnd(t), a.Shape.lastEnd(t); end <= last; end += a.Shape.Step {
			a.bounds.add(a.Shape.startOf(end), end, a.due(end))
			if picked = append(picked, int32(row)); len(picked) < operator.ChunkRows {
				continue
			}
			if err := a.emitPicked(rows, picked); err != nil {
				return err
			}
			picked = make([]int32, 0, operator.ChunkRows)
		}
	}
	return a.emitPicked(rows, picked)
}

func (a *assigner) emitPicked(rows operator.Batch, picked []int32) error {
	bounds := operator.Batch{Columns: a.bounds.Finish(), Rows: len(picked)}
	size := func(from, to int) int { return column.TakeSize(rows.Columns, picked[from:to]) }
	return operator.InParts(len(picked), size, func(from, to int) error {
		out := rows.Take(picked[from:to])
		out.Columns = append(out.Columns, bounds.Slice(from, to).Columns...)
		return a.env.Emit(out)
	})
}

func (a *assigner) emit(rows operator.Batch) error {
	rows.Columns = slices.Concat(rows.Columns, a.bounds.Finish())
	return a.env.Emit(rows)
}

// Stamp drops the rows whose windows have closed, and gives the others a last column with the time
// when theirs is due.
type Stamp struct {
	Input []connector.Field
	Due   Due
}

// Open makes one worker's operator.
func (s *Stamp) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	return stamper{s.Due.Open(env, s.Input)}, nil
}

type stamper struct{ gate *Gate }

func (stamper) Flush(context.Context) error { return nil }

func (s stamper) Process(_ context.Context, _ int, rows operator.Batch) error {
	rows, dues, err := s.gate.Admit(rows)
	if err != nil {
		return err
	}
	ticks := make([]int64, len(dues))
	for i, due := range dues {
		ticks[i] = due * 1000
	}
	rows.Columns = append(slices.Clip(rows.Columns), column.Of(Bounds(s.gate.Zone)[2].Type.Arrow(), ticks, nil))
	return s.gate.env.Emit(rows)
}
