package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/operator/over"
	"github.com/pawl-sql/pawl/internal/operator/rank"
	"github.com/pawl-sql/pawl/internal/operator/window"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/types"
)

// overWindow emits its input's columns, and then those of the calls that share one OVER. With
// ROW_NUMBER as its only call and a condition on that, it is a top-N.
type overWindow struct {
	ranking
	frame over.Frame
	calls []over.Call
}

func (o *overWindow) width() int { return len(o.input.fields()) }

func (o *overWindow) keepVersions() { o.versions = true }

// onlyNumbers stays true for a top-N whose number has been pruned.
func (o *overWindow) onlyNumbers() bool {
	return len(o.calls) == 0 || len(o.calls) == 1 && o.calls[0].Name == over.RowNumber
}

// byWindow returns when the rows are due, if they are ranked within windows.
func (o *overWindow) byWindow() (window.Due, bool) {
	w, _, end, ok := windowAmong(o.input, o.partition)
	return w.due(end), ok
}

func (o *overWindow) windowOf(column int) windowColumn {
	if _, ok := o.byWindow(); !ok || !o.onlyNumbers() || column >= o.width() {
		return windowColumn{}
	}
	return windowOf(o.input, column)
}

// keepsTime reports whether a column of event time is still ahead of the watermark when the rows leave.
func (o *overWindow) keepsTime(column int) bool {
	if _, windowed := o.byWindow(); windowed {
		return o.onlyNumbers() && windowOf(o.input, column).part == windowTime
	}
	if !o.onlyNumbers() && !o.ascendsInTime() {
		return false
	}
	return o.time == processingTime || o.time == eventTime && column == o.order[0].Column
}

func (o *overWindow) fields() []field {
	in := o.input.fields()
	fields, names := withoutEventTime(in), types.Names(plainFields(in))
	for c := range in {
		if in[c].time == eventTime && o.keepsTime(c) {
			fields[c].time = eventTime
		}
	}
	for _, c := range o.calls {
		f := types.Field{Name: spellOver(c, pick(names, c.Args)), Type: rankField.Type}
		switch c.Name {
		case over.Lag:
			f.Type = in[c.Args[0]].Type.Optional()
		case "":
			f.Type = c.Type
		}
		fields = append(fields, field{Field: f})
	}
	return fields
}

func spellOver(c over.Call, args []string) string {
	switch c.Name {
	case "":
		return c.Spell(args)
	case over.Lag:
		return fmt.Sprintf("LAG(%s, %d)", args[0], c.Offset)
	}
	return string(c.Name) + "()"
}

func (o *overWindow) origin(column int) string {
	if column < o.width() {
		return originOf(o.input, column)
	}
	c := o.calls[column-o.width()]
	return spellOver(c, originsOf(o.input, c.Args)) + " OVER"
}

func (o *overWindow) filter(conditions []expr.Expr) []expr.Expr {
	below, rest := partition(conditions, func(e expr.Expr) bool { return covers(o.partition, expr.Columns(e)) && !mayFail(e) })
	o.input = filtered(o.input, below)
	if !o.onlyNumbers() {
		return rest
	}
	from, to := o.from, o.to
	_, others := partition(rest, func(e expr.Expr) bool {
		least, most, ok := ranksOf(e, o.width())
		if ok {
			from, to = max(from, least), min(to, most)
		}
		return ok
	})
	if to == rank.Unlimited {
		return rest
	}
	o.from, o.to = from, to
	return others
}

func (o *overWindow) prune(needed []int) node {
	width := o.width()
	own, wanted := split(needed, width)
	if o.to == rank.Unlimited && wanted == nil {
		return o.input.prune(own)
	}
	// Sorted, so that the order of the select list does not change the state's layout.
	spell := func(i int) string { return o.origin(width + i) }
	slices.SortStableFunc(wanted, func(i, j int) int { return strings.Compare(spell(i), spell(j)) })
	o.calls = pick(o.calls, wanted)
	for _, c := range o.calls {
		own = merged(own, c.Args)
	}
	kept := o.pruneInput(own)
	for i, c := range o.calls {
		o.calls[i].Args = placesIn(kept, c.Args)
	}
	for _, i := range wanted {
		kept = append(kept, width+i)
	}
	return picked(o, placesIn(kept, needed))
}

func (o *overWindow) lower(l *lowering) (stream, error) {
	in, err := o.input.lower(l)
	if err != nil {
		return stream{}, err
	}
	_, windowed := o.byWindow()
	end, ends := l.endOf(in)
	if o.to != rank.Unlimited {
		return o.lowerRanks(l, in), nil
	}
	switch streams := o.ascendsInTime() && !in.updating(); {
	case windowed && o.onlyNumbers():
		return o.lowerRanks(l, in), nil
	case streams && o.time == processingTime:
		return o.lowerCalls(l, in, false), nil
	case streams && !windowed:
		return o.lowerCalls(l, o.lowerHeld(l, in, "Sort", window.Due{At: window.RowTime, Column: o.order[0].Column}, true), false), nil
	case ends:
		return o.lowerCalls(l, o.lowerHeld(l, in, "Sort", end, true), true), nil
	}
	replays := o.top("OVER in any order", in)
	replays.Replays, replays.TTL = true, 0
	return o.lowerCalls(l, o.apply(l, in, "Replay", replays, connector.Retract), true), nil
}

func (o *overWindow) lowerRanks(l *lowering, in stream) stream {
	o.numbered = len(o.calls) > 0
	if o.to == 1 && o.byEventTime() && o.order[0].Descending {
		o.newestFirst = true
	}
	if o.to < o.from {
		in = l.apply(in.local(), "Calc where=[FALSE]", in.Fields, &operator.Calc{
			Input: in.Fields, Conditions: []expr.Expr{expr.Bool(false)}, Outputs: columnsOf(o.input.fields()), Zone: l.settings.Zone(),
		})
	}
	if due, ok := o.byWindow(); ok {
		return o.lowerHeld(l, in, "WindowTopN", due, false)
	}
	if l.settings.Text(settings.RuntimeMode) == "batch" && !o.versions {
		return o.lowerHeld(l, in, "TopN", window.Due{At: window.InputEnd}, false)
	}
	return o.lowerTop(l, in)
}

// lowerCalls takes rows that are in order. whole is set if a partition comes all in one go.
func (o *overWindow) lowerCalls(l *lowering, in stream, whole bool) stream {
	frame := "RANGE UNBOUNDED"
	if o.frame.Preceding != over.Unbounded {
		frame = fmt.Sprintf("RANGE %dms", o.frame.Preceding)
	}
	if o.frame.Rows {
		frame = "ROWS" + strings.TrimSuffix(strings.TrimPrefix(frame, "RANGE"), "ms")
	}
	spec := &over.Over{
		Input: in.Fields, Partition: o.partition, Order: o.orderColumns(), Processing: o.time == processingTime,
		Forgets: whole, Replays: in.updating(),
		Frame: o.frame, Calls: o.calls, Parts: append(o.layout(), frame),
	}
	for _, c := range o.calls {
		spec.Parts = append(spec.Parts, spellOver(c, typedOrigins(o.input, c.Args)))
	}
	if !whole {
		spec.TTL = o.ttl
	}
	fields := plainFields(o.fields())
	label := fmt.Sprintf("Over %s frame=[%s] calls=%s", o.describe(), frame, listed(fields, upTo(len(fields))[o.width():]))
	out := l.apply(in.hashed(o.partition), label, fields, spec)
	out.keys = in.keys
	return out
}
