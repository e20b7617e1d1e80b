package plan

import (
	"fmt"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// table is a table as one statement uses it: its DDL and hints checked against its connector.
type table struct {
	connector.Table
	connector connector.Connector
	ddl       *sql.CreateTable
	// given holds the options of the DDL, then those of the hints.
	given []sql.Option

	// stored is what the connector holds: the physical columns, then one for each of metadata.
	stored   []types.Field
	metadata []connector.Metadata
	// declared is the columns of the DDL, and values computes each from stored.
	declared []field
	values   []expr.Expr
	// watermark, if set, reads stored. rowtime is then the event time's place in declared.
	watermark expr.Expr
	rowtime   int
}

// table returns a table of the catalog with the options of its hints.
func (b *binder) table(e *entry, hints []sql.Hint) (*table, error) {
	var extra []sql.Option
	for _, hint := range hints {
		if hint.Name != "OPTIONS" {
			b.ignoreHint(hint)
		} else if extra = append(extra, hint.Options...); len(hint.Args) > 0 {
			return nil, hint.Errorf("the OPTIONS hint takes options, as in OPTIONS('name'='value')")
		}
	}
	key := e.table.Name.Last().Name
	for _, option := range extra {
		key += fmt.Sprintf("\x00%q=%q", option.Name, option.Value)
	}
	if t, ok := b.tables[key]; ok {
		return t, nil
	}
	t, err := b.newTable(e.table, extra, forUse)
	if err == nil {
		b.adapt(t)
		b.tables[key] = t
	}
	return t, err
}

// purpose says how complete a table's options must be. One that is only declared may lack
// required ones, which a hint or LIKE can add.
type purpose bool

const (
	forDeclaring purpose = false
	forUse       purpose = true
)

func (b *binder) newTable(ddl *sql.CreateTable, extra []sql.Option, p purpose) (*table, error) {
	t := &table{ddl: ddl, given: slices.Concat(ddl.Options, extra)}
	t.Name, t.Zone = ddl.Name.Last().Name, b.settings.Zone()
	if err := b.resolveOptions(t, p); err != nil {
		return nil, t.blame(ddl.Name.At(), err)
	}
	if err := b.resolveColumns(t); err != nil {
		return nil, err
	}
	return t, b.resolveWatermark(t)
}

func isPhysical(c sql.ColumnDef) bool { return c.Computed == nil && c.Metadata == "" }

func (b *binder) resolveColumns(t *table) (err error) {
	var names []sql.Ident
	for _, c := range t.ddl.Columns {
		if names = append(names, c.Ident); isPhysical(c) {
			c.Type.NotNull = c.Type.NotNull || slices.Contains(sql.Names(t.ddl.PrimaryKey), c.Name)
			t.Columns = append(t.Columns, types.Field{Name: c.Name, Type: c.Type})
		}
	}
	if err := refuseRepeats(names); err != nil {
		return err
	}
	if t.PrimaryKey, err = t.physicalColumns("PRIMARY KEY", t.ddl.PrimaryKey); err != nil {
		return err
	}
	if t.PartitionBy, err = t.physicalColumns("PARTITIONED BY", t.ddl.PartitionBy); err != nil {
		return err
	}
	if d := t.ddl.Distribution; d != nil {
		if _, err := t.physicalColumns("DISTRIBUTED BY", d.Columns); err != nil {
			return err
		}
		b.notice("table %s: DISTRIBUTED is ignored: the connector places the rows", t.Name)
	}
	t.stored = slices.Clone(t.Columns)
	s := b.relation(&scan{table: t, columns: upTo(len(t.stored))}, "").scope
	for _, c := range t.ddl.Columns {
		if c.Metadata != "" {
			value, err := t.addMetadata(c)
			if err != nil {
				return c.Wrap(err)
			}
			s.columns = append(s.columns, scopeColumn{name: c.Name, value: value})
		}
	}
	all, stored := &calc{}, timelessFields(t.stored)
	for _, c := range t.ddl.Columns {
		var syntax sql.Expr = &sql.Name{Path: sql.Path{c.Ident}}
		if c.Computed != nil {
			syntax = c.Computed.Expr
		}
		value, err := s.bind(syntax)
		if err != nil {
			return err
		}
		all.extend(c.Name, value, timeOf(syntax, value, stored))
	}
	t.declared, t.values = all.out, all.outputs
	return nil
}

func (t *table) physicalColumns(clause string, names []sql.Ident) (columns []int, err error) {
	known := types.Names(t.Columns)
	for _, name := range names {
		i := slices.Index(known, name.Name)
		if i < 0 {
			return nil, name.Errorf("%s names %q, which is not a physical column of the table%s", clause, name.Name, advise(name.Name, known, "those"))
		}
		columns = append(columns, i)
	}
	return columns, refuseRepeats(names)
}

// addMetadata adds a metadata column to those stored, and returns its value in the declared type.
func (t *table) addMetadata(c sql.ColumnDef) (expr.Expr, error) {
	if slices.ContainsFunc(t.metadata, func(m connector.Metadata) bool { return m.Key == c.Metadata }) {
		return nil, fmt.Errorf("two columns hold the metadata '%s'; compute one from the other with AS", c.Metadata)
	}
	var offered []connector.Metadata
	if t.connector.Metadata != nil {
		offered = t.connector.Metadata(t.Options)
	}
	var keys []string
	for _, m := range offered {
		if keys = append(keys, m.Key); m.Key == c.Metadata {
			t.metadata, t.stored = append(t.metadata, m), append(t.stored, types.Field{Name: c.Name, Type: m.Type})
			return expr.Cast(expr.NewColumn(len(t.stored)-1, c.Name, m.Type), c.Type)
		}
	}
	return nil, fmt.Errorf("the %s connector has no metadata '%s'%s", t.connector.Name, c.Metadata, advise(c.Metadata, keys, "its keys"))
}

func (b *binder) resolveWatermark(t *table) error {
	const mostDigits = 3
	w := t.ddl.Watermark
	if w == nil {
		return nil
	}
	s := b.relation(t.read(w.Column.Pos), "").scope
	column, _, err := s.resolve(sql.Path{w.Column})
	if err != nil {
		return err
	}
	t.rowtime = column.value.(*expr.Column).Index
	rowtime := &t.declared[t.rowtime]
	if rowtime.time == processingTime {
		return w.Column.Errorf("%q is processing time, which takes no watermark", rowtime.Name)
	}
	if !rowtime.Type.IsTimestamp() || rowtime.Type.Precision > mostDigits {
		return w.Column.Errorf("the watermark's column %q is %s; it must be TIMESTAMP(3) or TIMESTAMP_LTZ(3), or have fewer digits", rowtime.Name, rowtime.Type.Optional())
	}
	if call, ok := w.Expr.(*sql.Call); ok && call.Name == "SOURCE_WATERMARK" {
		return call.Errorf("the %s connector has no watermarks of its own; write one such as %s - INTERVAL '5' SECOND", t.connector.Name, rowtime.Name)
	}
	if t.watermark, err = s.bind(w.Expr); err != nil {
		return err
	}
	if got := t.watermark.Type(); got.Kind != rowtime.Type.Kind {
		return w.Expr.At().Errorf("the watermark is %s, and its column is %s", got.Optional(), rowtime.Type.Optional())
	}
	t.watermark, rowtime.time = inlined([]expr.Expr{t.watermark}, t.values)[0], eventTime
	return nil
}
