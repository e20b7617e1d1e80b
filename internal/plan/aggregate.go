package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator/aggregate"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// aggregation is what all nodes that aggregate groups have in common. The first columns of its
// input are the keys, and the calls read the others. It emits the keys and then the calls.
type aggregation struct {
	input node
	keys  int
	calls []aggregate.Call
}

func (a *aggregation) inputs() []*node { return []*node{&a.input} }

func (a *aggregation) fields() []field {
	in := plainFields(a.input.fields())
	out := slices.Clone(in[:a.keys])
	for _, c := range a.calls {
		out = append(out, types.Field{Name: c.Spell(pick(types.Names(in), c.Args)), Type: c.Type})
	}
	return timelessFields(out)
}

func (a *aggregation) filter(conditions []expr.Expr) []expr.Expr {
	onKeys, rest := partition(conditions, func(e expr.Expr) bool { return a.keys > 0 && readsOnly(e, 0, a.keys) })
	a.input = filtered(a.input, onKeys)
	return rest
}

// pruneCalls drops the calls that are not needed, and returns the new places of the needed columns.
// It sorts the calls, so that the order of the select list does not change the state's layout.
func (a *aggregation) pruneCalls(needed []int) (places []int) {
	_, wanted := split(needed, a.keys)
	parts := a.layout()[a.keys:]
	slices.SortStableFunc(wanted, func(i, j int) int { return strings.Compare(parts[i], parts[j]) })
	a.calls = pick(a.calls, wanted)
	read, kept := upTo(a.keys), upTo(a.keys)
	for i, c := range a.calls {
		read, kept = merged(read, c.Args), append(kept, a.keys+wanted[i])
	}
	for i, c := range a.calls {
		a.calls[i].Args = placesIn(read, c.Args)
	}
	a.input = a.input.prune(read)
	return placesIn(kept, needed)
}

// layout spells each key and each call, for an operator.Layout.
func (a *aggregation) layout() []string {
	parts := typedOrigins(a.input, upTo(a.keys))
	for i := range parts {
		parts[i] = "key " + parts[i]
	}
	for _, c := range a.calls {
		parts = append(parts, c.Spell(typedOrigins(a.input, c.Args)))
	}
	return parts
}

// describe spells the keys and calls for EXPLAIN.
func (a *aggregation) describe() string {
	names := types.Names(plainFields(a.fields()))
	return "key=[" + strings.Join(names[:a.keys], ", ") + "] calls=[" + strings.Join(names[a.keys:], ", ") + "]"
}

func (a *aggregation) origin(column int) string {
	if column < a.keys {
		return originOf(a.input, column)
	}
	c := a.calls[column-a.keys]
	return c.Spell(originsOf(a.input, c.Args))
}

// groupAggregate is GROUP BY with no window, and DISTINCT.
type groupAggregate struct {
	aggregation
	ttl time.Duration
}

// groupBy binds GROUP BY, the aggregates and HAVING. The scope that it returns intercepts them.
func (b *binder) groupBy(blk *block, rel relation) (relation, error) {
	if blk.GroupBy == nil && blk.Having == nil && blk.mentions(isAggregate) == nil {
		return rel, nil
	}
	if at := groupWindow(blk.GroupBy); at >= 0 {
		return b.groupByWindow(blk, rel, at)
	}
	g, err := bindGrouping(blk, rel, blk.GroupBy)
	if err != nil {
		return rel, err
	}
	if w := windowed(g.aggregation); w != nil {
		return g.having(blk, w)
	}
	ttl, err := b.stateTTL(blk, rel.scope.tables())
	if err != nil {
		return rel, err
	}
	return g.having(blk, &groupAggregate{g.aggregation, ttl})
}

// distinct serves SELECT DISTINCT and UNION.
func (b *binder) distinct(_ sql.Pos, input node) (node, error) {
	return &groupAggregate{aggregation{input: input, keys: len(input.fields())}, b.settings.Duration(settings.StateTTL)}, nil
}

func (g *groupAggregate) prune(needed []int) node { return picked(g, g.pruneCalls(needed)) }

func (g *groupAggregate) lower(l *lowering) (stream, error) {
	spec := &aggregate.Group{
		Keys: upTo(g.keys), Calls: g.calls, TTL: g.ttl, Parts: g.layout(),
		AtEnd: l.settings.Text(settings.RuntimeMode) == "batch",
	}
	in, err := g.input.lower(l)
	if err != nil {
		return stream{}, err
	}
	fields := plainFields(g.fields())
	for _, key := range fields[:g.keys] {
		spec.KeyTypes = append(spec.KeyTypes, key.Type)
	}
	spec.Retracts = in.updating()
	if spec.Merges = !spec.Retracts && aggregate.CanSplit(g.calls); spec.Merges {
		partials := append(slices.Clone(fields[:g.keys]), types.Field{Name: "partial", Type: types.Bytes()})
		in = l.apply(in.local(), "PartialAggregate "+g.describe(), partials, &aggregate.Partial{Keys: spec.Keys, Calls: g.calls})
	}
	out := l.apply(in.hashed(spec.Keys), "GroupAggregate "+g.describe(), fields, spec)
	if out.keys = [][]int{spec.Keys}; spec.AtEnd {
		out.Changes = connector.InsertOnly
	} else if len(g.calls) > 0 {
		out.Changes = connector.Retract
	}
	return out, nil
}
