package plan

import (
	"slices"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/operator/join"
	"github.com/pawl-sql/pawl/internal/sql"
)

// versioned is a node that can be the right side of a temporal join.
type versioned interface {
	// keepVersions asks for every version of each key, with the key as the stream's upsert key.
	// Changes must then not be folded within a micro-batch. The join needs no -U.
	keepVersions()
}

// temporalJoin binds FOR SYSTEM_TIME AS OF an event time.
func (b *binder) temporalJoin(j *sql.Join, left, right relation, time *expr.Column) (relation, error) {
	clause, err := b.joinClause(j, left, right)
	if err != nil {
		return relation{}, err
	}
	fields := right.node.fields()
	version := slices.IndexFunc(fields, func(f field) bool { return f.time == eventTime })
	if version < 0 {
		return relation{}, j.Right.At().Errorf("a join as of event time needs a versioned table, and this one has no event time; " +
			"declare a WATERMARK and a PRIMARY KEY, or for a lookup name a column of processing time")
	}
	if own, other := time.Type(), fields[version].Type; own.Kind != other.Kind {
		return relation{}, j.Errorf("the event time is %s on the left and %s on the right; declare both alike", own.Optional(), other.Optional())
	}
	n := &streamJoin{
		at: j.Pos, kind: joinKinds[j.Kind], sides: [2]node{left.node, right.node}, conditions: clause.conditions,
		asOf: []int{time.Index, len(left.node.fields()) + version},
	}
	return relation{n.arranged(), clause.scope}, nil
}

// keepVersions tells the node that gives the versions of a temporal join so.
func keepVersions(n node) {
	switch n := n.(type) {
	case versioned:
		n.keepVersions()
	case *calc:
		keepVersions(n.input)
	}
}

func (j *streamJoin) lowerTemporal(l *lowering, in [2]stream) (stream, error) {
	for step := in[1].Step; step.Operator != nil; step = step.Inputs[0].From {
		c, ok := step.Operator.(*operator.Calc)
		if !ok {
			break
		}
		if len(c.Conditions) > 0 && in[1].updating() {
			return stream{}, j.at.Errorf("the versioned table of a join as of event time cannot be filtered, " +
				"since a dropped version would leave the one before it in force; move the condition into ON")
		}
	}
	equalities, conditions := j.keysOf(j.conditions)
	for _, primary := range in[1].keys {
		var keys []joinKey
		rest, open := slices.Clone(conditions), slices.Clone(primary)
		for _, key := range equalities {
			if i := slices.Index(open, sourceColumn(key.values[1])-j.width()); i >= 0 {
				keys, open = append(keys, key), slices.Delete(open, i, i+1)
			} else {
				rest = append(rest, key.condition)
			}
		}
		if len(open) == 0 {
			p := j.prepare(l, in, keys, rest)
			p.setTimes(j.asOf)
			p.spec.Parts = p.spec.Parts[1:] // the state is the same for INNER and LEFT
			return p.add(l, "TemporalJoin", in[0].Changes, &join.Temporal{Spec: p.spec}), nil
		}
	}
	return stream{}, j.at.Errorf("a join as of event time needs a versioned table with a PRIMARY KEY, or a view that keeps the last row " +
		"of each key, and an equality in ON for each column of that key")
}

// sourceColumn returns the column that e repeats or widens, or -1.
func sourceColumn(e expr.Expr) int {
	if cast, ok := expr.AsCall(e, "CAST"); ok && widens(cast.Args[0].Type(), cast.Type()) {
		e = cast.Args[0]
	}
	return repeatedColumn(e)
}
