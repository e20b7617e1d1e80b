package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/operator/changelog"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// write is the root of a plan. Its input has the columns of the table's sink.
type write struct {
	at    sql.Pos
	input node
	// table is nil for a SELECT.
	table *table
	// delivery is empty for exactly once.
	delivery connector.Delivery
}

func (w *write) fields() []field                         { return w.input.fields() }
func (w *write) inputs() []*node                         { return []*node{&w.input} }
func (*write) filter(conditions []expr.Expr) []expr.Expr { return conditions }

func (w *write) prune(needed []int) node {
	w.input = w.input.prune(needed)
	return w
}

// written returns the columns of table.stored that a sink gets: all but the virtual ones.
func (t *table) written() []int {
	return slices.DeleteFunc(upTo(len(t.stored)), func(c int) bool { return c >= len(t.Columns) && t.column(t.stored[c].Name).Virtual })
}

func (t *table) column(name string) sql.ColumnDef {
	return t.ddl.Columns[slices.IndexFunc(t.ddl.Columns, func(c sql.ColumnDef) bool { return c.Name == name })]
}

func (w *write) lower(l *lowering) (stream, error) {
	in, err := w.input.lower(l)
	if err != nil {
		return stream{}, err
	}
	t := w.table
	if t == nil {
		fields := plainFields(w.fields())
		label := "Result columns=[" + strings.Join(types.Names(fields), ", ") + "]"
		return l.add(&Step{Inputs: []Input{in.local()}, Fields: fields, Changes: in.Changes, Label: label, Write: &Write{MostRows: mostRows(in.Step)}}), nil
	}
	sink, err := w.newSink(in.Changes)
	if err != nil {
		return stream{}, err
	}
	fields := pick(t.stored, t.written())
	fields = append(fields, plainFields(w.fields()[len(fields):])...) // the key of idempotent delivery
	edge := w.deliver(l, w.checkNotNull(l, in, fields), sink)
	return l.add(&Step{
		Inputs: []Input{edge}, Fields: fields, Changes: edge.From.Changes, Write: &Write{Table: t.Name, Sink: sink},
		Label: fmt.Sprintf("Write %s connector=%s guarantee=%s", t.Name, t.connector.Name, w.guarantee(l, sink)),
	}), nil
}

func (w *write) newSink(changes connector.ChangeMode) (connector.Sink, error) {
	t := w.table
	if t.connector.NewSink == nil {
		return nil, w.at.Errorf("table %s cannot be written: the %s connector has no sink", t.Name, t.connector.Name)
	}
	feed := connector.Feed{Changes: changes}
	if slices.Contains(t.connector.Deliveries, w.delivery) {
		feed.Delivery = w.delivery
	}
	_, metadata := split(t.written(), len(t.Columns))
	for _, i := range metadata {
		m, c := t.metadata[i], t.column(t.stored[len(t.Columns)+i].Name)
		if !m.Writable {
			return nil, c.Errorf("the metadata '%s' cannot be written; declare column %q VIRTUAL", m.Key, c.Name)
		}
		feed.Metadata = append(feed.Metadata, m.Key)
	}
	sink, err := t.connector.NewSink(t.Table, feed)
	switch {
	case err != nil:
		return nil, t.blame(w.at, err)
	case feed.Delivery != w.delivery && sink.Store() != nil:
		return nil, w.lacksDelivery()
	case changes != connector.InsertOnly && sink.Changes() == connector.InsertOnly:
		return nil, w.at.Errorf("the query updates and deletes rows, but table %s only takes inserts; "+
			"write to a table with a PRIMARY KEY in a store that can update it, or use a changelog format such as 'debezium-json'", t.Name)
	case sink.Changes() == connector.Upsert && len(t.PrimaryKey) == 0:
		return nil, w.at.Errorf("table %s takes upserts, so it needs a PRIMARY KEY", t.Name)
	}
	return sink, nil
}

func (w *write) checkNotNull(l *lowering, in stream, fields []types.Field) stream {
	required := slices.DeleteFunc(slices.Clone(fields), func(f types.Field) bool { return !f.Type.NotNull })
	if len(required) == 0 {
		return in
	}
	spec := &operator.NotNull{Table: w.table.Name, Fields: fields, Drop: l.settings.Text(settings.NotNullEnforcer) == "DROP"}
	out := l.apply(in.local(), "NotNull columns=["+strings.Join(types.Names(required), ", ")+"]", fields, spec)
	out.keys = in.keys
	return out
}

// deliver returns the edge on which a sink gets each key's changes in the order and form that it needs.
func (w *write) deliver(l *lowering, in stream, sink connector.Sink) Input {
	key := w.table.PrimaryKey
	switch {
	case sink.Changes() == connector.Upsert:
		return w.upserts(l, in).local()
	case !in.updating():
		return in.local()
	case len(key) > 0 && !in.uniqueBy(key) && updatesExchanged(in.Step) && l.settings.Text(settings.UpsertMaterialize) != "NONE":
		return w.materialize(l, in, connector.Retract).local()
	case len(key) == 0 && len(in.keys) > 0:
		key = in.keys[0]
	}
	return in.hashed(key)
}

// upserts brings a stream to one change for each primary key in each micro-batch.
func (w *write) upserts(l *lowering, in stream) stream {
	key := w.table.PrimaryKey
	if mode := l.settings.Text(settings.UpsertMaterialize); mode == "FORCE" || mode == "AUTO" && in.updating() && !in.uniqueBy(key) {
		return w.materialize(l, in, connector.Upsert)
	}
	spec := &operator.Fold{Key: key, Unordered: !in.uniqueBy(key) && updatesExchanged(in.Step)}
	out := l.apply(in.hashed(key), "Fold key=["+strings.Join(types.Names(w.table.Fields(key)), ", ")+"]", pick(w.table.stored, w.table.written()), spec)
	if in.updating() {
		out.Changes = connector.Upsert
	}
	return out
}

// materialize keeps the live rows of each primary key, so that the retraction of one of them,
// whenever it arrives, does not delete another.
func (w *write) materialize(l *lowering, in stream, changes connector.ChangeMode) stream {
	t := w.table
	spec := &changelog.Materialize{
		Fields: pick(t.stored, t.written()), Key: t.PrimaryKey, TTL: l.settings.Duration(settings.StateTTL),
		InOrder: !updatesExchanged(in.Step), Retracts: changes == connector.Retract,
	}
	if len(in.keys) > 0 {
		spec.Identity = in.keys[0]
	} else if !in.updating() {
		spec.Identity = spec.Key // nothing is taken back, so only the newest row is needed
	}
	spec.Parts = slices.Concat(spellFields("key ", t.Fields(spec.Key)), spellFields("", spec.Fields), spellFields("rows known by ", pick(spec.Fields, spec.Identity)))
	out := l.apply(in.hashed(spec.Key), "Materialize key=["+strings.Join(types.Names(t.Fields(spec.Key)), ", ")+"]", spec.Fields, spec)
	out.Changes = changes
	return out
}

// updatesExchanged reports whether the -U and +U of an update may have gone through different workers.
func updatesExchanged(step *Step) bool {
	return slices.ContainsFunc(step.Inputs, func(in Input) bool {
		return in.From.Changes != connector.InsertOnly && (in.Exchange != nil || updatesExchanged(in.From))
	})
}
