package plan

import (
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/operator/join"
	"github.com/pawl-sql/pawl/internal/operator/window"
)

// byWindow reports whether the join equates the starts and the ends of like windows, and returns
// each side's column of the end.
func (j *streamJoin) byWindow() (w windowing, ends [2]int, ok bool) {
	var equated [2][]int
	for _, c := range j.conditions {
		key, ok := asJoinKey(c, j.width())
		if !ok {
			continue
		}
		columns := sources(key.values[:])
		if slices.Contains(columns, -1) {
			continue
		}
		left, right := columns[0], columns[1]-j.width()
		if found := windowOf(j.sides[0], left); found.part != notWindow && found == windowOf(j.sides[1], right) {
			equated[0], equated[1] = append(equated[0], left), append(equated[1], right)
		}
	}
	if w, _, ends[0], ok = windowAmong(j.sides[0], equated[0]); !ok || j.asOf != nil {
		return w, ends, false
	}
	ends[1] = equated[1][slices.Index(equated[0], ends[0])]
	return w, ends, true
}

func (j *streamJoin) windowOf(column int) windowColumn {
	if part, known := j.windowParts[column]; known {
		return windowColumn{*j.windowed, part}
	}
	side, from := 0, j.keep[column]
	if from >= j.width() {
		side, from = 1, from-j.width()
	}
	if j.kind.Preserves(1-side) || from >= len(j.sides[side].fields()) {
		return windowColumn{}
	}
	found := windowOf(j.sides[side], from)
	if found.part == notWindow || found.processing {
		return windowColumn{}
	}
	if j.windowed == nil {
		if w, _, ok := j.byWindow(); ok {
			j.windowed, j.windowParts = &w, map[int]windowPart{}
		}
	}
	if j.windowed == nil || *j.windowed != found.windowing {
		return windowColumn{}
	}
	j.windowParts[column] = found.part
	return found
}

// lowerWindowed makes an interval join whose rows have the time at which their window is due.
func (j *streamJoin) lowerWindowed(l *lowering, in [2]stream, w windowing, ends [2]int) stream {
	var times [2]int
	for i, side := range in {
		if times[i] = len(side.Fields); !w.processing {
			fields := append(slices.Clone(side.Fields), window.Bounds(w.zone)[2])
			in[i] = l.apply(side.local(), "WindowTime", fields, &window.Stamp{Input: side.Fields, Due: w.due(ends[i])})
		}
	}
	keys, conditions := j.keysOf(j.conditions)
	p := j.prepare(l, in, keys, conditions)
	p.spec.Sides[0].Time, p.spec.Sides[1].Time = times[0], times[1]
	spec := &join.Interval{Spec: p.spec, ProcessingTime: w.processing, Windows: true}
	if w.processing { // the rows of one window arrive within its size
		spec.Least, spec.Most = -w.shape.Size, w.shape.Size
	}
	return p.add(l, "WindowJoin", connector.InsertOnly, spec)
}
