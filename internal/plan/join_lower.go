package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/operator/join"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/types"
)

func (j *streamJoin) lower(l *lowering) (_ stream, err error) {
	if j.asOf != nil {
		keepVersions(j.sides[1])
	}
	var in [2]stream
	for i, side := range j.sides {
		if in[i], err = side.lower(l); err != nil {
			return stream{}, err
		}
	}
	if j.asOf != nil {
		return j.lowerTemporal(l, in)
	}
	if w, ends, ok := j.byWindow(); ok && !j.single && !in[0].updating() && !in[1].updating() {
		return j.lowerWindowed(l, in, w, ends), nil
	}
	bounds, conditions, time := j.timeBounds()
	keys, conditions := j.keysOf(conditions)
	p := j.prepare(l, in, keys, conditions)
	if time != notTime {
		return p.lowerInterval(l, bounds, time)
	}
	return p.lowerRegular(l), nil
}

// preparedJoin is a join whose inputs hold its keys as columns.
type preparedJoin struct {
	*streamJoin
	in   [2]stream
	spec join.Spec
	// residual are the conditions that are no keys, and clauses spells both for EXPLAIN.
	residual []expr.Expr
	clauses  string
}

func (j *streamJoin) prepare(l *lowering, in [2]stream, keys []joinKey, conditions []expr.Expr) *preparedJoin {
	p := &preparedJoin{streamJoin: j, residual: conditions, spec: join.Spec{Kind: j.kind, Zone: l.settings.Zone(), Parts: []string{j.kind.String()}}}
	var spelled []string
	for _, key := range keys {
		p.spec.NullSafe, p.spec.Parts = append(p.spec.NullSafe, key.nullSafe), append(p.spec.Parts, "key "+j.spellKey(key))
		spelled = append(spelled, key.spell(expr.Expr.String))
	}
	if p.clauses = fmt.Sprintf("%s keys=[%s]", j.kind, strings.Join(spelled, ", ")); len(conditions) > 0 {
		p.clauses += " where=[" + expr.And(conditions...).String() + "]"
	}
	width, all := j.width(), len(j.inputFields())
	read, _ := split(merged(j.keep, expr.Columns(conditions...)), all)
	var stored []int
	for i, name := range []string{"left ", "right "} {
		side := &p.spec.Sides[i]
		p.in[i], side.Keys = withKeys(l, in[i], keys, i, i*width)
		side.Fields, side.Updating = p.in[i].Fields, in[i].updating()
		if left, right := split(read, width); i == 0 {
			side.Stored = left
		} else {
			side.Stored = right
		}
		for _, part := range sortByOrigin(j.sides[i], side.Stored) {
			p.spec.Parts = append(p.spec.Parts, name+part)
		}
		for _, c := range side.Stored {
			stored = append(stored, i*width+c)
		}
	}
	p.spec.Conditions, p.spec.Outputs = narrowed(conditions, stored), placesIn(append(stored, all), j.keep)
	return p
}

// sortByOrigin puts columns in an order that no select list changes, and spells them for a layout.
func sortByOrigin(n node, columns []int) []string {
	origins := typedOrigins(n, upTo(len(n.fields())))
	slices.SortStableFunc(columns, func(a, b int) int { return strings.Compare(origins[a], origins[b]) })
	return pick(origins, columns)
}

// withKeys computes those of a side's keys that are not yet columns, and returns where all are.
func withKeys(l *lowering, in stream, keys []joinKey, side, offset int) (stream, []int) {
	fields, places := slices.Clone(in.Fields), make([]int, len(keys))
	outputs := columnsOf(timelessFields(fields))
	for i, key := range keys {
		value := shifted(key.values[side:][:1], -offset)[0]
		if c, ok := value.(*expr.Column); ok {
			places[i] = c.Index
		} else {
			places[i], outputs, fields = len(fields), append(outputs, value), append(fields, types.Field{Name: value.String(), Type: value.Type()})
		}
	}
	if len(fields) == len(in.Fields) {
		return in, places
	}
	label := "Calc select=[" + spellOutputs(outputs, types.Names(fields)) + "]"
	out := l.apply(in.local(), label, fields, &operator.Calc{Input: in.Fields, Outputs: outputs, Zone: l.settings.Zone()})
	out.keys = in.keys
	return out, places
}

// add appends the join's step.
func (p *preparedJoin) add(l *lowering, name string, changes connector.ChangeMode, spec operator.Spec) stream {
	return l.add(&Step{
		Inputs: []Input{p.in[0].hashed(p.spec.Sides[0].Keys), p.in[1].hashed(p.spec.Sides[1].Keys)},
		Fields: plainFields(p.out), Changes: changes, Label: name + " " + p.clauses, Operator: spec,
	})
}

func (p *preparedJoin) lowerRegular(l *lowering) stream {
	for i, name := range []string{"left", "right"} {
		side := &p.spec.Sides[i]
		side.TTL = p.ttl[i]
		if side.Keyed = side.Updating && len(p.in[i].keys) > 0 && (i == 0 || p.kind.Pairs()); side.Keyed {
			side.Identity = slices.DeleteFunc(slices.Clone(p.in[i].keys[0]), func(c int) bool { return slices.Contains(side.Keys, c) })
			p.spec.Parts = append(p.spec.Parts, name+" rows known by ["+strings.Join(sortByOrigin(p.sides[i], side.Identity), ", ")+"]")
		}
	}
	if p.kind != join.Inner { // the stored counts of matches hold only for these conditions
		var tests []string
		for _, c := range p.residual {
			tests = append(tests, "where "+p.spell(c))
		}
		p.spec.Parts = append(p.spec.Parts, slices.Sorted(slices.Values(tests))...)
	}
	spec := &join.Regular{Spec: p.spec, Single: p.single}
	updating, pads := p.in[0].updating() || p.in[1].updating(), p.kind.Preserves(0) || p.kind.Preserves(1)
	spec.AtEnd = pads && !updating && l.settings.Text(settings.RuntimeMode) == "batch"
	changes := connector.InsertOnly
	if updating || pads && !spec.AtEnd {
		changes = connector.Retract
	}
	out := p.add(l, "Join", changes, spec)
	out.keys = carried(p.upsertKeys(), p.keep)
	return out
}

// upsertKeys returns those of a regular join, as columns of its inputs side by side.
func (p *preparedJoin) upsertKeys() (keys [][]int) {
	var own [2][][]int
	var unique [2]bool
	for i, in := range p.in {
		for _, key := range in.keysAfterHash(p.spec.Sides[i].Keys) {
			key = slices.Clone(key)
			for c := range key {
				key[c] += i * p.width()
			}
			own[i] = append(own[i], key)
		}
		unique[i] = in.uniqueBy(p.spec.Sides[i].Keys)
	}
	if !p.kind.Pairs() || p.single {
		return own[0]
	}
	for i := range own {
		if unique[1-i] && !p.kind.Preserves(1-i) {
			keys = append(keys, own[i]...)
		}
	}
	if len(keys) == 0 && len(own[0]) > 0 && len(own[1]) > 0 && p.kind != join.Full {
		keys = append(keys, merged(own[0][0], own[1][0]))
	}
	return keys
}

func (p *preparedJoin) lowerInterval(l *lowering, bounds timeBounds, time timeKind) (stream, error) {
	if p.in[0].updating() || p.in[1].updating() {
		return stream{}, p.at.Errorf("an interval join takes only inserts, and one of its sides updates rows; " +
			"for a regular join, CAST the time attributes to TIMESTAMP in a subquery")
	}
	clock := "processing"
	if time == eventTime {
		clock = "event"
		p.setTimes(bounds.columns[:])
	}
	p.clauses += fmt.Sprintf(" right-left=[%d ms, %d ms] of %s time", bounds.least, bounds.most, clock)
	spec := &join.Interval{Spec: p.spec, Least: bounds.least, Most: bounds.most, ProcessingTime: time == processingTime}
	return p.add(l, "IntervalJoin", connector.InsertOnly, spec), nil
}

// setTimes takes the column of event time of each side.
func (p *preparedJoin) setTimes(columns []int) {
	for i, c := range columns {
		p.spec.Sides[i].Time, p.spec.Parts = c-i*p.width(), append(p.spec.Parts, "time "+p.inputOrigin(c))
	}
}
