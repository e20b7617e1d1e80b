package window

import (
	"errors"
	"iter"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
	"github.com/pawl-sql/pawl/internal/types"
)

var errNoTime = errors.New("the row's event time is NULL; give it one with COALESCE, or leave such rows out with WHERE")

// Moment is what held rows wait for.
type Moment uint8

const (
	// WindowEnd is the end of the row's window, and RowTime its own event time.
	WindowEnd Moment = iota
	RowTime
	// InputEnd is the end of bounded input, and RunEnd also that of a run that stops when it is drained.
	InputEnd
	RunEnd
)

// Due says until when an operator holds a row.
type Due struct {
	At Moment
	// Column holds the end of the window, or the row's time.
	Column int
	// Zone is set for windows over instants, and Processing if those are processing time.
	Zone       *time.Location
	Processing bool
}

// Gate follows a Due for one worker's operator.
type Gate struct {
	Due
	calendar
	env    operator.Env
	fields []connector.Field
	// slicesOf is set if the rows bear the slices of these windows, and so are due with the last.
	slicesOf *Shape
	dues     []int64
}

// Open returns a gate for rows of the given fields.
func (d Due) Open(env operator.Env, fields []connector.Field) *Gate {
	return &Gate{Due: d, calendar: calendar{zone: d.Zone}, env: env, fields: fields}
}

// Millis appends the values of a timestamp column to dst, in milliseconds.
func Millis(dst []int64, a arrow.Array) []int64 {
	if a.DataType().(*arrow.TimestampType).Unit == arrow.Nanosecond {
		for _, ticks := range column.Values[int64](a) {
			dst = append(dst, types.FloorDiv(ticks, 1e6))
		}
		return dst
	}
	for _, ticks := range column.Values[int64](a) {
		dst = append(dst, types.FloorDiv(ticks, 1e3))
	}
	return dst
}

// Timed rejects the rows that have no time in the column, and returns the others.
func Timed(env operator.Env, rows operator.Batch, fields []connector.Field, time int) (operator.Batch, error) {
	var faults []connector.RowError
	for nulls, row := column.NullsOf(rows.Columns[time]), 0; nulls.Any() && row < rows.Rows; row++ {
		if nulls.At(row) {
			faults = append(faults, connector.RowError{Row: row, Err: errNoTime})
		}
	}
	if len(faults) == 0 {
		return rows, nil
	}
	return operator.Without(rows, faults), env.Reject(rows, fields, faults)
}

func (g *Gate) late(due int64) bool { return !g.Processing && due <= g.env.Clock.Before }

// Admit drops the rows that are late or have no time. It returns the others, and when each is due.
func (g *Gate) Admit(rows operator.Batch) (_ operator.Batch, dues []int64, err error) {
	if g.dues = g.dues[:0]; g.At >= InputEnd {
		for range rows.Rows {
			g.dues = append(g.dues, operator.EndOfTime)
		}
		return rows, g.dues, nil
	}
	if rows, err = Timed(g.env, rows, g.fields, g.Column); err != nil {
		return rows, nil, err
	}
	g.dues = Millis(g.dues, rows.Columns[g.Column])
	var late []int32
	var last, due int64
	for row, t := range g.dues {
		if row == 0 || t != last {
			last, due = t, g.dueOf(t)
		}
		if g.dues[row] = due; g.late(due) {
			late = append(late, int32(row))
		}
	}
	if late == nil {
		return rows, g.dues, nil
	}
	var kept []int32
	for row, due := range g.dues {
		if !g.late(due) {
			kept = append(kept, int32(row))
		}
	}
	return rows.Take(kept), column.Gather(g.dues, kept), g.env.Late(rows, g.fields, late)
}

func (g *Gate) dueOf(t int64) int64 {
	switch {
	case g.At == RowTime:
		return t
	case g.slicesOf != nil:
		return g.due(g.slicesOf.lastEnd(t - 1))
	}
	return g.due(t)
}

// until returns the latest time that is due in this Flush.
func (g *Gate) until() int64 {
	switch clock := g.env.Clock; {
	case clock.After == operator.EndOfTime, g.At == RunEnd && clock.Drained:
		return operator.EndOfTime
	case !g.Processing:
		return clock.After
	case clock.Behind: // the rest of a window is still on its way
		return operator.NoWatermark
	default:
		return clock.Now.UnixMilli() - 1
	}
}

// IsDue reports whether a time has come in this Flush.
func (g *Gate) IsDue(due int64) bool { return due <= g.until() }

// Passed yields the entries that are due, of a table whose keys begin with that time.
func (g *Gate) Passed(table *state.Table) iter.Seq2[int64, state.Entry] {
	return func(yield func(int64, state.Entry) bool) {
		until := g.until()
		for e := range table.Range(nil, nil) {
			due := state.TimeOf(e.Key)
			if due > until {
				g.await(due)
				return
			}
			if !yield(due, e) {
				return
			}
		}
	}
}

func (g *Gate) await(due int64) {
	if g.Processing {
		g.env.Clock.WakeAt(time.UnixMilli(due + 1))
	}
}

// Enter is called before emitting what was due at a time, with the number of rows taken from state in this Flush.
// If there is no room left it asks for another batch, and returns false.
func (g *Gate) Enter(due int64, done int) bool {
	if g.env.Clock.Full(done) {
		g.env.Clock.Pause(due)
		return false
	}
	if !g.Processing {
		g.env.Clock.Closed(due)
	}
	return true
}
