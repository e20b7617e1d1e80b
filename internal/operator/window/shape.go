// Package window assigns rows to windows of time, and aggregates them by window.
//
// The bounds of a window are wall-clock milliseconds. It is due at its last instant, which for a
// TIMESTAMP_LTZ depends on the session's zone.
package window

import (
	"fmt"
	"math"
	"time"

	"github.com/pawl-sql/pawl/internal/types"
)

// Kind is the name of a window function.
type Kind string

// The window functions.
const (
	Tumble   Kind = "TUMBLE"
	Hop      Kind = "HOP"
	Cumulate Kind = "CUMULATE"
	Session  Kind = "SESSION"
)

// Shape says where windows lie, in milliseconds.
type Shape struct {
	Kind Kind
	// Size is also a session's gap. Step lies between the ends of windows, so for TUMBLE it is Size.
	Size, Step, Offset int64
}

func (s Shape) String() string {
	spell := func(ms int64) string { return (time.Duration(ms) * time.Millisecond).String() }
	text := fmt.Sprintf("%s size=%s", s.Kind, spell(s.Size))
	if s.Step != s.Size {
		text += " step=" + spell(s.Step)
	}
	if s.Offset != 0 {
		text += " offset=" + spell(s.Offset)
	}
	return text
}

// Slices returns the largest tumbling windows of which those of s are made.
func (s Shape) Slices() Shape {
	a, b := s.Size, s.Step
	for b != 0 {
		a, b = b, a%b
	}
	return Shape{Tumble, a, a, s.Offset}
}

func (s Shape) floor(t, unit int64) int64 { return types.FloorDiv(t-s.Offset, unit)*unit + s.Offset }

// firstEnd and lastEnd bound the ends of the windows that hold t. Between hops there may be none.
func (s Shape) firstEnd(t int64) int64 {
	if s.Kind == Session {
		return t + s.Size
	}
	return s.floor(t-s.Size, s.Step) + s.Size + s.Step
}

func (s Shape) lastEnd(t int64) int64 {
	switch s.Kind {
	case Session:
		return t + s.Size
	case Cumulate:
		return s.floor(t, s.Size) + s.Size
	}
	return s.floor(t, s.Step) + s.Size
}

func (s Shape) startOf(end int64) int64 {
	if s.Kind == Cumulate {
		return s.floor(end-1, s.Size)
	}
	return end - s.Size
}

// calendar converts between instants and the wall clock of a zone. With no zone they are the same.
type calendar struct {
	zone *time.Location
	// offset holds for the instants from from up to, and without, to.
	from, to, offset int64
}

func (c *calendar) offsetAt(instant int64) int64 {
	if c.zone == nil || c.from <= instant && instant < c.to {
		return c.offset
	}
	t := time.UnixMilli(instant).In(c.zone)
	_, seconds := t.Zone()
	from, to := t.ZoneBounds()
	c.from, c.to, c.offset = math.MinInt64, math.MaxInt64, int64(seconds)*1000
	if !from.IsZero() {
		c.from = from.UnixMilli()
	}
	if !to.IsZero() {
		c.to = to.UnixMilli()
	}
	return c.offset
}

func (c *calendar) wall(instant int64) int64 { return instant + c.offsetAt(instant) }

// due returns the last instant at which the wall clock shows less than end.
func (c *calendar) due(end int64) int64 {
	const day = 24 * 60 * 60 * 1000
	last := end - 1
	if c.zone == nil {
		return last
	}
	for _, near := range [2]int64{last + day, last - day} {
		if instant := last - c.offsetAt(near); c.wall(instant) == last {
			return instant
		}
	}
	return c.from - 1 // the clock skipped it, and the last look was at the time after the skip
}
