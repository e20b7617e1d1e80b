package plan

import (
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/operator/lookup"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/types"
)

// stateNeed says whether a lookup join remembers its matches, so that a retraction repeats its insert.
type stateNeed uint8

const (
	noState stateNeed = iota
	// ownState leaves the shuffle to the hint.
	ownState
	// flinkState is where TRY_RESOLVE has Flink keep state, which overrides the hint.
	flinkState
)

func (j *lookupJoin) stateNeed(l *lowering, in stream, readsTable bool) stateNeed {
	strategy := l.settings.Text(settings.UpdateStrategy)
	if !in.updating() || strategy == settings.IgnoreUpdates {
		return noState
	}
	byKey := j.retractsByKey(l, in)
	switch {
	case strategy == settings.ResolveUpdates && readsTable && !byKey:
		return flinkState
	case j.outer && j.findsOne() && (len(j.outputs) == 0 || byKey && !j.sink.table.requiresValues()):
		return noState
	}
	// Even where the values do not matter, a row that has left the table would lose a retraction.
	return ownState
}

// retractsByKey reports whether the sink needs only the input's own key of a retraction.
func (j *lookupJoin) retractsByKey(l *lowering, in stream) bool {
	if j.sink == nil || !j.findsOne() || !in.uniqueBy(j.sinkKey) || l.settings.Text(settings.UpsertMaterialize) == "FORCE" {
		return false
	}
	sink, err := j.sink.newSink(in.Changes)
	if err != nil {
		return false // and lowering the sink reports it
	}
	upserts := sink.Changes() == connector.Upsert
	return sink.Close() == nil && upserts
}

// requiresValues reports whether some column outside the primary key is NOT NULL.
func (t *table) requiresValues() bool {
	for c, f := range t.stored {
		if f.Type.NotNull && !slices.Contains(t.PrimaryKey, c) {
			return true
		}
	}
	return false
}

// findLookupSinks finds each lookup join whose rows go straight to a sink that is keyed, and
// filtered, by columns of the join's input alone.
func findLookupSinks(plans []node) error {
	return each(plans, func(w *write, _ *node) error {
		if w.table == nil || len(w.table.PrimaryKey) == 0 {
			return nil
		}
		n, key, tested := w.input, w.table.PrimaryKey, []int(nil)
		for c, ok := n.(*calc); ok; c, ok = n.(*calc) {
			if key = pick(sources(unwidened(c.outputs)), key); slices.Contains(key, -1) {
				return nil
			}
			n, tested = c.input, expr.Columns(append(pick(c.outputs, tested), c.conditions...)...)
		}
		if j, ok := n.(*lookupJoin); ok && covers(upTo(len(j.keep)), merged(key, tested)) {
			j.sink, j.sinkKey = w, pick(j.keep, key)
		}
		return nil
	})
}

// rowKey returns the columns by which a retraction finds its insert.
func (j *lookupJoin) rowKey(in stream) []int {
	if len(in.keys) > 0 {
		return in.keys[0]
	}
	repeats := repeated(j.input)
	return slices.DeleteFunc(upTo(len(repeats)), func(c int) bool { return !repeats[c] })
}

// repeated tells, for each column, whether a retraction has the value that its insert had.
func repeated(n node) []bool {
	var repeats []bool
	for _, f := range n.fields() {
		repeats = append(repeats, f.time != processingTime)
	}
	switch n := n.(type) {
	case *scan:
		for i, c := range n.columns {
			repeats[i] = c < len(n.table.Columns)
		}
	case *watermark:
		return repeated(n.input)
	case *calc:
		below := repeated(n.input)
		for i, e := range n.outputs {
			repeats[i] = !isVolatile(e) && !slices.Contains(pick(below, expr.Columns(e)), false)
		}
	case *lookupJoin:
		copy(repeats, pick(repeated(n.input), n.keep))
	}
	return repeats
}

// keepRowKeys saves from pruning the columns that tell the updating rows of a lookup join apart.
// Without them, two orders of one customer would be the same row, and might swap their matches.
func keepRowKeys(plans []node) error {
	return each(plans, func(j *lookupJoin, _ *node) error {
		if j.settings.Text(settings.UpdateStrategy) == settings.IgnoreUpdates && !j.hint.Bool(hintShuffle) && !j.hint.Has(hintMaxAttempts) {
			return nil
		}
		if base, ok := tryLowering(j.settings, belowLookups(j.input)); !ok || !base.updating() {
			return nil
		}
		if in, ok := tryLowering(j.settings, j.input); ok {
			j.identity = j.rowKey(in)
		}
		return nil
	})
}

// belowLookups passes over the nodes that neither start nor end updates.
func belowLookups(n node) node {
	switch n := n.(type) {
	case *calc:
		return belowLookups(n.input)
	case *lookupJoin:
		return belowLookups(n.input)
	}
	return n
}

// tryLowering learns a node's change mode and keys. The real lowering reports any error.
func tryLowering(s settings.Settings, n node) (stream, bool) {
	l := newLowering(s)
	l.trial = true
	out, err := n.lower(l)
	for _, step := range l.job.Steps {
		if step.Read != nil {
			_ = step.Read.Source.Close() // it was never used
		}
	}
	return out, err == nil
}

// refuseUnrepeatable is the part of TRY_RESOLVE that refuses what no state resolves: in an updating
// stream, a value that a retraction must repeat and cannot. It goes from the sinks to the sources.
func (l *lowering) refuseUnrepeatable(w *write) error {
	if l.settings.Text(settings.UpdateStrategy) != settings.ResolveUpdates {
		return nil
	}
	demanded := map[*Step][]int{}
	for _, step := range slices.Backward(l.job.Steps) {
		culprit := l.unrepeatableColumn(step, demanded[step])
		for _, in := range step.Inputs {
			if in.From.Changes != connector.Retract {
				continue
			}
			columns, exprs := demands(step, in.From, demanded[step])
			demanded[in.From] = merged(demanded[in.From], columns)
			if i := slices.IndexFunc(exprs, isVolatile); i >= 0 {
				culprit = exprs[i].String()
			}
		}
		if culprit != "" {
			return w.at.Errorf("'%s' is TRY_RESOLVE, and %s may have another value when its row is updated or deleted, so the retraction would not match; "+
				"leave it out, or write to a table whose PRIMARY KEY is that of the input", settings.UpdateStrategy, culprit)
		}
	}
	return nil
}

// demands returns the columns of an input, and the step's own expressions, that must repeat for the wanted columns to.
func demands(step, from *Step, wanted []int) ([]int, []expr.Expr) {
	switch spec := step.Operator.(type) {
	case *operator.Calc:
		exprs := append(pick(spec.Outputs, wanted), spec.Conditions...)
		return expr.Columns(exprs...), exprs
	case *lookup.Join:
		kept, found := split(wanted, len(spec.Keep))
		tested, _ := split(expr.Columns(spec.Conditions...), len(spec.Input))
		if spec.Marks { // what it found is remembered
			return merged(kept, tested, spec.Keys), spec.Conditions
		}
		return merged(pick(spec.Keep, kept), tested, spec.Keys), append(pick(spec.Outputs, found), spec.Conditions...)
	case *operator.Fold:
		if !spec.Unordered {
			return spec.Key, nil
		}
	case *operator.NotNull, lookup.Number, *lookup.Reorder, *lookup.Retry, *lookup.Remember:
		wanted, _ = split(wanted, len(from.Fields))
		return wanted, nil
	}
	return upTo(len(from.Fields)), nil
}

// unrepeatableColumn names a metadata column of a changelog among the wanted ones.
func (l *lowering) unrepeatableColumn(step *Step, wanted []int) string {
	for t, read := range l.reads {
		if read.Step != step {
			continue
		}
		for _, f := range pick(step.Fields, wanted) {
			if slices.Contains(types.Names(t.stored[len(t.Columns):]), f.Name) {
				return "the metadata column " + f.Name
			}
		}
	}
	return ""
}
