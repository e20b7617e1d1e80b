package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// job plans a query, an insert or a statement set. The actions before the job create what it needs.
func (s *Session) job(statement sql.Statement) ([]Action, error) {
	b := s.newBinder()
	var writes []*write
	var inserts []*sql.Insert
	switch statement := statement.(type) {
	case *sql.QueryStatement:
		n, err := b.query(statement.Query)
		if err != nil {
			return nil, err
		}
		writes = []*write{{at: statement.Pos, input: withDistinctNames(n)}}
	case *sql.Insert:
		inserts = []*sql.Insert{statement}
	case *sql.StatementSet:
		inserts = statement.Inserts
	}
	for _, insert := range inserts {
		b.joinedColumns = 0 // many inserts may read one wide view
		w, err := b.insert(insert)
		if err != nil {
			return nil, err
		}
		writes = append(writes, w)
	}
	letters, actions, err := b.deadLetters(statement.At())
	if err != nil {
		return nil, err
	}
	job, err := s.newJob(statement.Text(), oneForEachTable(append(writes, letters...)))
	if err != nil {
		return nil, err
	}
	return append(actions, job), nil
}

func oneForEachTable(writes []*write) []node {
	var plans []node
	for i, w := range writes {
		if slices.ContainsFunc(writes[:i], func(before *write) bool { return before.table == w.table }) {
			continue
		}
		all := &union{out: nullable(w.fields())}
		for _, other := range writes[i:] {
			if other.table == w.table {
				all.parts = append(all.parts, other.input)
			}
		}
		if len(all.parts) > 1 {
			w.input = all
		}
		plans = append(plans, w)
	}
	return plans
}

func (b *binder) target(name sql.Path, hints []sql.Hint) (*table, error) {
	e, err := b.find(name)
	if err != nil {
		return nil, err
	}
	if e.view != nil {
		return nil, name.At().Errorf("%s is a view, and only a table can be written", name)
	}
	return b.table(e, hints)
}

// writable returns the columns that an insert fills, in the order and with the types declared.
func (t *table) writable() []field {
	var fields []field
	for i, c := range t.ddl.Columns {
		if c.Computed == nil && !c.Virtual {
			fields = append(fields, t.declared[i])
		}
	}
	return fields
}

func (b *binder) insert(s *sql.Insert) (*write, error) {
	t, err := b.target(s.Table, s.Hints)
	if err != nil {
		return nil, err
	}
	given, err := b.partitionValues(t, s.Partition)
	if err != nil {
		return nil, err
	}
	into, err := insertColumns(t, s.Columns, given)
	if err != nil {
		return nil, err
	}
	var query node
	if rows, ok := s.Query.(*sql.Values); ok {
		query, err = b.values(rows, into)
	} else {
		query, err = b.query(s.Query)
	}
	if err != nil {
		return nil, err
	}
	columns := columnsOf(query.fields())
	if len(columns) != len(into) {
		return nil, s.Table.At().Errorf("the query gives %s (%s), and table %s takes %d (%s); select as many, or list the table's columns after its name", count(len(columns), "column"),
			strings.Join(types.Names(plainFields(query.fields())), ", "), t.Name, len(into), strings.Join(types.Names(plainFields(into)), ", "))
	}
	for i, f := range into {
		if given[f.Name], err = assigned(columns[i], f.Field); err != nil {
			return nil, itemPosition(s.Query, i, len(into)).Wrap(err)
		}
	}
	return t.write(s.Table.At(), query, given)
}

// itemPosition returns where a query of n columns spells column i, as nearly as that is known.
func itemPosition(q sql.Query, i, n int) sql.Pos {
	if s, ok := q.(*sql.Select); ok && len(s.Items) == n {
		return s.Items[i].Expr.At()
	}
	return q.At()
}

// assigned converts a value for a column. As in Flink, that cuts or pads a string to the column's length.
func assigned(e expr.Expr, to types.Field) (expr.Expr, error) {
	value, err := expr.Assign(e, to.Type)
	if err != nil {
		return nil, fmt.Errorf("column %q of the table: %w", to.Name, err)
	}
	return value, nil
}

// partitionValues returns the constants of a PARTITION clause, by column.
func (b *binder) partitionValues(t *table, clause []sql.PartitionValue) (map[string]expr.Expr, error) {
	given, known := map[string]expr.Expr{}, types.Names(t.Fields(t.PartitionBy))
	for _, p := range clause {
		name := p.Column.Name
		if !slices.Contains(known, name) {
			return nil, p.Column.Errorf("table %s is not partitioned by %q%s", t.Name, name, advise(name, known, "its partition columns"))
		}
		if given[name] != nil {
			return nil, p.Column.Errorf("column %q is named twice", name)
		}
		if p.Value == nil {
			continue
		}
		value, err := b.newScope().bind(p.Value)
		if err == nil {
			given[name], err = expr.Cast(value, t.column(name).Type)
		}
		if err != nil {
			return nil, p.Value.At().Wrap(err)
		}
	}
	return given, nil
}

// insertColumns returns the columns that the query fills, in its order.
func insertColumns(t *table, listed []sql.Ident, constants map[string]expr.Expr) ([]field, error) {
	open := slices.DeleteFunc(t.writable(), func(f field) bool { return constants[f.Name] != nil })
	if listed == nil {
		return open, nil
	}
	var into []field
	names := types.Names(plainFields(open))
	for _, name := range listed {
		i := slices.Index(names, name.Name)
		switch {
		case i >= 0:
			into = append(into, open[i])
		case slices.Contains(types.Names(plainFields(t.declared)), name.Name):
			return nil, name.Errorf("column %q is computed, virtual or set by PARTITION, so the query cannot fill it", name.Name)
		default:
			return nil, name.Errorf("table %s has no column %q%s", t.Name, name.Name, advise(name.Name, names, "its columns"))
		}
	}
	return into, refuseRepeats(listed)
}

// write returns the plan that fills the table with the given values of input, and NULL elsewhere.
func (t *table) write(at sql.Pos, input node, given map[string]expr.Expr) (*write, error) {
	c := &calc{input: input}
	for _, i := range t.written() {
		f := t.stored[i]
		value, ok := given[f.Name]
		switch {
		case !ok && i < len(t.Columns) && f.Type.NotNull:
			return nil, at.Errorf("column %q of table %s is NOT NULL, so it needs a value", f.Name, t.Name)
		case !ok:
			value = expr.Null(f.Type)
		case i >= len(t.Columns):
			var err error
			if value, err = expr.Cast(value, f.Type); err != nil {
				return nil, t.column(f.Name).Wrap(err)
			}
		}
		c.extend(f.Name, value, notTime)
	}
	return &write{at: at, input: c, table: t}, nil
}
