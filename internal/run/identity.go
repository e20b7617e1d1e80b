package run

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/settings"
)

// identity is how a step that keeps state is known again after its job was edited. Kind and Parts
// must stay the same. The rest tells apart steps that are alike.
type identity struct {
	Kind  string   `json:"kind"`
	Parts []string `json:"parts"`
	// Sources and Sinks are the IDs of those upstream and downstream.
	Sources []string `json:"sources"`
	Sinks   []string `json:"sinks"`
	// Sides holds the sources of each input, if there are two.
	Sides [][]string `json:"sides,omitempty"`
	// Upstream is a hash of the plan that feeds it.
	Upstream string `json:"upstream"`
}

func (id identity) String() string { return id.Kind + " [" + strings.Join(id.Parts, "; ") + "]" }

// keeper is a step that keeps state.
type keeper struct {
	node int
	identity
}

func (g *Graph) findKeepers() {
	sources, sinks := make([][]string, len(g.nodes)), make([][]string, len(g.nodes))
	plans := make([]string, len(g.nodes))
	for i, n := range g.nodes {
		if n.Read != nil {
			sources[i] = []string{storable(g.sources[n.port].ID())}
		}
		text := n.Label
		for _, in := range n.in {
			sources[i], text = joined(sources[i], sources[g.edges[in].from]), text+plans[g.edges[in].from]
		}
		plans[i] = fmt.Sprintf("%016x", xxh3.HashString(text))
	}
	for i, n := range slices.Backward(g.nodes) {
		if n.Write != nil && g.sinks[n.port].Sink != nil {
			sinks[i] = []string{storable(g.sinks[n.port].ID())}
		}
		for _, out := range n.out {
			sinks[i] = joined(sinks[i], sinks[g.edges[out].to])
		}
	}
	for i, n := range g.nodes {
		if spec, ok := n.Operator.(operator.Stateful); ok {
			layout := spec.Layout()
			id := identity{layout.Kind, nil, sources[i], sinks[i], nil, plans[i]}
			if len(n.in) == 2 {
				id.Sides = [][]string{sources[g.edges[n.in[0]].from], sources[g.edges[n.in[1]].from]}
			}
			for _, part := range layout.Parts {
				id.Parts = append(id.Parts, storable(part))
			}
			g.nodes[i].keeper, g.keepers = len(g.keepers), append(g.keepers, keeper{i, id})
		}
	}
}

func joined(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func meet(a, b []string) bool {
	return slices.ContainsFunc(a, func(s string) bool { return slices.Contains(b, s) })
}

// crossed reports whether the two inputs have changed places. Parts show that only if their columns differ.
func crossed(old, now identity) bool {
	if len(old.Sides) != 2 || len(now.Sides) != 2 {
		return false
	}
	var kept [2]int // how many sources are on the same side, and how many on the other
	for i, side := range old.Sides {
		for _, source := range side {
			for shift := range kept {
				if slices.Contains(now.Sides[i^shift], source) {
					kept[shift]++
				}
			}
		}
	}
	return kept[1] > kept[0]
}

func (id identity) fits(now identity) bool {
	return slices.Equal(id.Parts, now.Parts) && !crossed(id, now)
}

// orphaned reports whether all the sinks that a stored operator fed have left the job.
func (g *Graph) orphaned(old identity) bool {
	for _, sink := range g.sinks {
		if slices.Contains(old.Sinks, storable(sink.ID())) {
			return false
		}
	}
	return true
}

// likeness says how sure it is that a step stands where a stored operator stood. With 0 it does not.
func (g *Graph) likeness(old, now identity) (score int) {
	sameSink, sameSource := meet(old.Sinks, now.Sinks), meet(old.Sources, now.Sources)
	if old.Kind != now.Kind || !sameSink && (!sameSource || !g.orphaned(old)) {
		return 0
	}
	for _, same := range []bool{sameSink, old.Upstream == now.Upstream, slices.Equal(old.Sources, now.Sources), sameSource} {
		if score *= 2; same {
			score++
		}
	}
	return score
}

// pair is the place of a stored operator, that of a keeper that may stand for it, and their likeness.
type pair struct{ old, now, score int }

// pairs returns the likeliest first.
func (g *Graph) pairs(stored []storedOperator) (pairs []pair) {
	// Only a job's first batch can follow an edit. The others need not compare each with each.
	if slices.EqualFunc(stored, g.keepers, func(old storedOperator, now keeper) bool { return reflect.DeepEqual(old.identity, now.identity) }) {
		for i := range stored {
			pairs = append(pairs, pair{old: i, now: i})
		}
		return pairs
	}
	for i, old := range stored {
		for j, now := range g.keepers {
			if score := g.likeness(old.identity, now.identity); score > 0 {
				pairs = append(pairs, pair{i, j, score})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(b.score, a.score) })
	return pairs
}

// adopt returns the stored progress with an operator for each keeper, in order, and says what
// state is new or dropped. It refuses a job that the state no longer fits.
func (g *Graph) adopt(stored progress) (next progress, notices []string, err error) {
	pairs := g.pairs(stored.Operators)
	next = stored
	next.Version, next.Shards, next.Operators = progressVersion, g.shards, make([]storedOperator, len(g.keepers))
	claimed := make([]bool, len(stored.Operators))
	for _, p := range pairs {
		if old := stored.Operators[p.old]; !claimed[p.old] && next.Operators[p.now].ID == 0 && old.fits(g.keepers[p.now].identity) {
			claimed[p.old], next.Operators[p.now] = true, old
		}
	}
	var misfits []string
	for i, old := range stored.Operators {
		if claimed[i] {
			continue
		}
		heir := slices.IndexFunc(pairs, func(p pair) bool { return p.old == i && next.Operators[p.now].ID == 0 })
		switch {
		case g.job.Settings.Bool(settings.DropState), heir < 0 && g.orphaned(old.identity):
			notices = append(notices, "the state of "+old.String()+" is dropped")
		case heir < 0:
			misfits = append(misfits, old.String()+" is no longer in the job")
		case crossed(old.identity, g.keepers[pairs[heir].now].identity):
			misfits = append(misfits, "the sides of "+old.String()+" have changed places")
		default:
			misfits = append(misfits, fmt.Sprintf("%s has become %s", old, g.keepers[pairs[heir].now].identity))
		}
	}
	if len(misfits) > 0 {
		return next, nil, errors.New("the stored state no longer fits this job, and nothing was written:\n  " + strings.Join(misfits, "\n  ") +
			"\nUndo the change; or start from the beginning, with a new 'pipeline.name' and an empty sink;" +
			" or SET '" + settings.DropState + "' = 'true' to go on from here without that state")
	}
	if stored.Shards != g.shards && slices.Contains(claimed, true) {
		return next, nil, fmt.Errorf("the state of %s is in %d shards, and '%s' is now %d; nothing was written. Set it back to %[2]d,"+
			" or start from the beginning, with a new 'pipeline.name' and an empty sink",
			stored.Operators[slices.Index(claimed, true)], stored.Shards, settings.MaxParallelism, g.shards)
	}
	for i, k := range g.keepers {
		op := &next.Operators[i]
		if op.identity = k.identity; op.ID == 0 {
			next.LastID++
			op.ID, op.Watermark = next.LastID, operator.NoWatermark
			notices = append(notices, op.String()+" is new, and starts with no state")
		}
	}
	return next, notices, nil
}
