package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/operator/rank"
	"github.com/pawl-sql/pawl/internal/operator/window"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// ranking is what ORDER BY and OVER have in common: the rows of each partition in an order.
type ranking struct {
	at        sql.Pos
	input     node
	partition []int
	order     []rank.SortKey
	// time is the kind of the first sort key. Processing time is the order of arrival, which breaks
	// all ties: it is not in order, and if it falls newestFirst is set.
	time                   timeKind
	byArrival, newestFirst bool
	// The ranks from from to to are kept. numbered adds a column with the rank.
	from, to int64
	numbered bool
	// versions is set if a temporal join reads the rows.
	versions bool
	ttl      time.Duration
}

var rankField = types.Field{Name: "rank", Type: types.Of(types.BigInt).Required()}

// widened returns a calc that passes on the columns of input, and to which columnFor adds more.
func widened(input node) *calc {
	return &calc{input: input, outputs: columnsOf(input.fields()), out: input.fields()}
}

func (c *calc) columnFor(e expr.Expr) int {
	if i := slices.IndexFunc(c.outputs, func(output expr.Expr) bool { return expr.Equal(output, e) }); i >= 0 {
		return i
	}
	return c.add(e.String(), e, notTime)
}

// orderBy adds a sort key, which input computes.
func (r *ranking) orderBy(key sql.SortKey, bound expr.Expr, input *calc) error {
	if kind := bound.Type().Kind; kind == types.Map || kind == types.Multiset {
		return key.Expr.At().Errorf("values of type %s have no order", bound.Type().Optional())
	}
	kind := timeOf(key.Expr, bound, input.input.fields())
	if r.order == nil && !r.byArrival {
		r.time = kind
	}
	switch {
	case r.byArrival:
	case kind == processingTime:
		r.byArrival, r.newestFirst = true, key.Descending
	default:
		r.order = append(r.order, rank.SortKey{Column: input.columnFor(bound), Descending: key.Descending, NullsFirst: key.NullsFirst})
	}
	return nil
}

func (r *ranking) inputs() []*node { return []*node{&r.input} }

func (r *ranking) ascendsInTime() bool {
	return r.time == eventTime && !r.order[0].Descending || r.time == processingTime && !r.newestFirst
}

func (r *ranking) orderColumns() []int {
	columns := make([]int, len(r.order))
	for i, key := range r.order {
		columns[i] = key.Column
	}
	return columns
}

// pruneInput returns the columns of the input that are left.
func (r *ranking) pruneInput(needed []int) (read []int) {
	read = merged(needed, r.partition, r.orderColumns())
	for i, key := range r.order {
		r.order[i].Column = slices.Index(read, key.Column)
	}
	r.input, r.partition = r.input.prune(read), placesIn(read, r.partition)
	return read
}

// spellOrder spells the order, given a spelling of each column.
func (r *ranking) spellOrder(columns []string) string {
	var keys []string
	for _, key := range r.order {
		text := columns[key.Column]
		if key.Descending {
			text += " DESC"
		}
		if key.NullsFirst && key.Descending {
			text += " NULLS FIRST"
		} else if !key.NullsFirst && !key.Descending {
			text += " NULLS LAST"
		}
		keys = append(keys, text)
	}
	if r.newestFirst {
		keys = append(keys, "arrival DESC")
	} else if r.byArrival {
		keys = append(keys, "arrival")
	}
	return "[" + strings.Join(keys, ", ") + "]"
}

func (r *ranking) spellRanks() string {
	switch {
	case r.to != rank.Unlimited:
		return fmt.Sprintf(" ranks=%d..%d", r.from, r.to)
	case r.from > 1:
		return fmt.Sprintf(" ranks=%d..", r.from)
	}
	return ""
}

func (r *ranking) describe() string {
	fields := plainFields(r.input.fields())
	return "key=" + listed(fields, r.partition) + " order=" + r.spellOrder(types.Names(fields)) + r.spellRanks()
}

// layout spells the partition and the order.
func (r *ranking) layout() []string {
	columns := typedOrigins(r.input, upTo(len(r.input.fields())))
	return append(prefixed("key ", pick(columns, r.partition)), "order "+r.spellOrder(columns)+r.spellRanks())
}

func (r *ranking) spec(kind string, in stream) rank.Ranking {
	spec := rank.Ranking{Input: in.Fields, Partition: r.partition, Order: r.order, NewestFirst: r.newestFirst, Numbered: r.numbered, TTL: r.ttl}
	spec.Stored.Kind, spec.Stored.Parts = kind, append(r.layout(), typedOrigins(r.input, upTo(len(in.Fields)))...)
	if in.updating() {
		spec.Stored.Parts = append(spec.Stored.Parts, "over updating input")
	}
	return spec
}

func (r *ranking) top(kind string, in stream) *rank.Top {
	fields := r.input.fields()
	// A retraction has a processing time of its own.
	match := slices.DeleteFunc(upTo(len(fields)), func(c int) bool { return fields[c].time == processingTime })
	return &rank.Top{Ranking: r.spec(kind, in), From: r.from, To: r.to, Retracts: in.updating(), Match: match}
}

func (r *ranking) apply(l *lowering, in stream, name string, spec operator.Spec, changes connector.ChangeMode) stream {
	fields := plainFields(r.input.fields())
	if r.numbered {
		fields = append(fields, rankField)
	}
	out := l.apply(in.hashed(r.partition), name+" "+r.describe(), fields, spec)
	if out.Changes = changes; r.from == r.to {
		out.keys = append(out.keys, r.partition)
	} else if r.numbered {
		out.keys = append(out.keys, merged(r.partition, []int{len(fields) - 1}))
	}
	out.keys = append(out.keys, in.keysAfterHash(r.partition)...)
	return out
}

// lowerHeld emits the rows once, in order, when they are due.
func (r *ranking) lowerHeld(l *lowering, in stream, name string, due window.Due, wholePeers bool) stream {
	spec := r.top("ORDER BY", in)
	if spec.Due, spec.WholePeers, spec.TTL = &due, wholePeers, 0; due.At == window.WindowEnd {
		spec.Stored.Kind = "window top-N"
	}
	if due.At >= window.InputEnd {
		spec.Stored.Parts = append(spec.Stored.Parts, "at the end of the input")
	}
	return r.apply(l, in, name, spec, connector.InsertOnly)
}

// lowerTop keeps the best rows up to date.
func (r *ranking) lowerTop(l *lowering, in stream) stream {
	if r.to > 1 || in.updating() {
		return r.apply(l, in, "TopN", r.top("top-N", in), connector.Retract)
	}
	spec := r.spec("deduplication", in)
	switch {
	case len(r.order) == 0 && !r.newestFirst:
		spec.Stored.Parts = r.layout()
		return r.apply(l, in, "Deduplicate", &rank.First{Ranking: spec}, connector.InsertOnly)
	case r.byEventTime() && r.ascendsInTime():
		spec.Stored.Parts = append(spec.Stored.Parts, "by the watermark")
		return r.apply(l, in, "Deduplicate", &rank.Earliest{Ranking: spec}, connector.InsertOnly)
	}
	return r.apply(l, in, "Deduplicate", &rank.Best{Ranking: spec, EachVersion: r.versions}, connector.Retract)
}

func (r *ranking) byEventTime() bool { return r.time == eventTime && len(r.order) == 1 && !r.byArrival }

// ranksOf returns the ranks that pass a comparison of the given column with a constant.
func ranksOf(condition expr.Expr, column int) (from, to int64, ok bool) {
	c, ok := condition.(*expr.Call)
	if !ok || len(c.Args) != 2 {
		return 0, 0, false
	}
	name, side := c.Name, slices.Index(sources(c.Args), column)
	if side < 0 {
		return 0, 0, false
	}
	if side == 1 {
		name = strings.NewReplacer("<", ">", ">", "<").Replace(name)
	}
	n, ok := expr.Constant[int64](c.Args[1-side])
	n = min(max(n, 0), rank.Unlimited-1)
	switch name {
	case "=":
		return n, n, ok
	case "<=":
		return 1, n, ok
	case "<":
		return 1, n - 1, ok
	case ">=":
		return n, rank.Unlimited, ok
	case ">":
		return n + 1, rank.Unlimited, ok
	}
	return 0, 0, false
}
