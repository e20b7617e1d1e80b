package plan

import (
	"slices"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/sql"
)

func (b *binder) from(blk *block) (rel relation, err error) {
	if err := b.readHints(blk); err != nil {
		return rel, err
	}
	if blk.From == nil {
		rel = b.relation(oneRow(), "")
	} else if rel, err = b.tableReference(blk, blk.From); err != nil {
		return rel, err
	}
	if err := blk.refuseStrayTTL(rel.scope); err != nil {
		return rel, err
	}
	return rel, blk.refuseUnclaimedHints(rel.scope)
}

func (b *binder) tableReference(blk *block, t sql.Table) (relation, error) {
	var n node
	var err error
	switch t := t.(type) {
	case *sql.Join:
		return b.join(blk, t)
	case *sql.AsOf:
		err = t.Errorf("FOR SYSTEM_TIME AS OF belongs on the right side of a join")
	case *sql.Aliased:
		var rel relation
		if rel, err = b.tableReference(blk, t.Table); err == nil {
			n, err = withColumnNames(rel.visibleColumns(), t.Columns)
		}
	case *sql.TableName:
		n, err = b.tableName(t)
	case *sql.Derived:
		n, err = b.query(t.Query)
	case *sql.TableFunction:
		if t.Name == "UNNEST" {
			n, _, err = b.unnest(t, b.relation(oneRow(), ""))
		} else {
			n, err = b.tableFunction(blk, t)
		}
	}
	if err != nil {
		return relation{}, err
	}
	return b.relation(n, qualifierOf(t)), nil
}

// visibleColumns returns a node of the columns that * would give.
func (r relation) visibleColumns() node {
	c, fields := &calc{input: r.node}, r.node.fields()
	for _, column := range r.scope.visible("") {
		c.add(column.name, column.value, timeOf(nil, column.value, fields))
	}
	if slices.Equal(sources(c.outputs), upTo(len(fields))) {
		return r.node
	}
	return c
}

// qualifierOf returns the name by which a query knows a table, or "".
func qualifierOf(t sql.Table) string {
	switch t := t.(type) {
	case *sql.Aliased:
		return t.Name.Name
	case *sql.AsOf:
		return qualifierOf(t.Table)
	case *sql.TableName:
		return t.Last().Name
	}
	return ""
}

// unaliased returns a table without its alias, and the names that the alias gives its columns.
func unaliased(t sql.Table) (sql.Table, []sql.Ident) {
	if aliased, ok := t.(*sql.Aliased); ok {
		return aliased.Table, aliased.Columns
	}
	return t, nil
}

func (b *binder) tableName(t *sql.TableName) (node, error) {
	for common := b.common; common != nil && len(t.Path) == 1; common = common.outer {
		if common.Name.Name == t.Last().Name {
			if len(t.Hints) > 0 {
				return nil, t.Hints[0].Errorf("%s is a query, and only a table takes a hint", t.Path)
			}
			common.bound = true
			return b.named(common.Query, common.Columns, common.outer)
		}
	}
	e, err := b.find(t.Path)
	if err != nil {
		return nil, err
	}
	if e.view != nil {
		if len(t.Hints) > 0 {
			return nil, t.Hints[0].Errorf("%s is a view, and only a table takes a hint", t.Path)
		}
		return b.view(t.At(), e)
	}
	table, err := b.table(e, t.Hints)
	if err != nil {
		return nil, err
	}
	return table.read(t.At()), nil
}

func (b *binder) view(at sql.Pos, e *entry) (node, error) {
	if slices.Contains(b.expanding, e) {
		return nil, at.Errorf("view %s is defined by itself", e.view.Name)
	}
	b.expanding = append(b.expanding, e)
	defer func() { b.expanding = b.expanding[:len(b.expanding)-1] }()
	n, err := b.named(e.view.Query, e.view.Columns, nil)
	if err != nil {
		return nil, err
	}
	return withDistinctNames(n), nil
}

func (b *binder) join(blk *block, j *sql.Join) (relation, error) {
	left, err := b.tableReference(blk, j.Left)
	if err != nil {
		return relation{}, err
	}
	switch right, _ := unaliased(j.Right); right := right.(type) {
	case *sql.AsOf:
		return b.joinAsOf(blk, j, left, right)
	case *sql.TableFunction:
		if right.Lateral || right.Name == "UNNEST" {
			return b.lateralJoin(blk, j, left)
		}
	case *sql.Derived:
		if right.Lateral {
			return b.lateralJoin(blk, j, left)
		}
	}
	right, err := b.tableReference(blk, j.Right)
	if err != nil {
		return relation{}, err
	}
	return b.regularJoin(blk, j, left, right)
}

// joinAsOf binds a join with FOR SYSTEM_TIME AS OF, whose kind of time picks the operator.
func (b *binder) joinAsOf(blk *block, j *sql.Join, left relation, asOf *sql.AsOf) (relation, error) {
	if j.Kind != sql.InnerJoin && j.Kind != sql.LeftJoin {
		return relation{}, j.Errorf("a join with FOR SYSTEM_TIME AS OF is INNER or LEFT, and cannot be %s", j.Kind)
	}
	time, err := left.scope.bind(asOf.Time)
	if err != nil {
		return relation{}, err
	}
	kind := timeOf(asOf.Time, time, left.node.fields())
	if _, column := time.(*expr.Column); !column || kind == notTime {
		return relation{}, asOf.Time.At().Errorf("FOR SYSTEM_TIME AS OF takes a time attribute of the left side; " +
			"for a lookup, declare a column such as proc_time AS PROCTIME() in that table and name it here")
	}
	right, err := b.tableReference(blk, asOf.Table)
	if err != nil {
		return relation{}, err
	}
	_, columns := unaliased(j.Right)
	n, err := withColumnNames(right.node, columns)
	if err != nil {
		return relation{}, err
	}
	if right = b.relation(n, qualifierOf(j.Right)); kind == eventTime {
		return b.temporalJoin(j, left, right, time.(*expr.Column))
	}
	return b.lookupJoin(blk, j, left, right, asOf)
}

// joined is what all joins bind alike. Its expressions read the left columns, then the right ones.
type joined struct {
	conditions []expr.Expr
	// scope is that of the join's output, in which a padded side may be NULL.
	scope *scope
}

// joinClause binds ON, USING or NATURAL.
func (b *binder) joinClause(j *sql.Join, left, right relation) (out joined, err error) {
	for _, table := range right.scope.tables() {
		if left.scope.hasTable(table) {
			return out, j.Right.At().Errorf("the query has two tables named %q; give one another name with AS", table)
		}
	}
	l, r := left.node.fields(), right.node.fields()
	if err := b.spendOnJoin(j.Pos, len(l)+len(r)); err != nil {
		return out, err
	}
	both := &scope{binder: b, columns: slices.Concat(left.scope.columns, right.scope.over(slices.Concat(l, r), len(l)))}
	if j.Kind == sql.LeftJoin || j.Kind == sql.FullJoin {
		r = nullable(r)
	}
	if j.Kind == sql.RightJoin || j.Kind == sql.FullJoin {
		l = nullable(l)
	}
	out.scope = &scope{binder: b, columns: both.over(slices.Concat(l, r), 0)}
	using := j.Using
	for _, c := range left.scope.visible("") {
		if j.Natural && right.scope.has("", c.name) {
			using = append(using, sql.Ident{Pos: j.Pos, Name: c.name})
		}
	}
	if err := refuseRepeats(using); err != nil {
		return out, err
	}
	var shared []scopeColumn
	for _, name := range using {
		equal, column, err := shareColumn(j.Kind, name, [2]*scope{left.scope, right.scope}, both, out.scope)
		if err != nil {
			return out, name.Wrap(err)
		}
		out.conditions, shared = append(out.conditions, equal), append(shared, column)
	}
	out.scope.columns = append(shared, out.scope.columns...)
	on, err := both.conditions("ON", j.On)
	out.conditions = append(out.conditions, on...)
	return out, err
}

// shareColumn equates one column of USING, shadows it on both sides, and returns the merged column.
func shareColumn(kind sql.JoinKind, name sql.Ident, sides [2]*scope, inputs, output *scope) (equal expr.Expr, shared scopeColumn, err error) {
	var places []int
	for i, side := range sides {
		column, _, err := side.resolve(sql.Path{name})
		if err != nil {
			return nil, shared, err
		}
		places = append(places, i*len(sides[0].columns)+slices.Index(side.columns, column))
		output.columns[places[i]].shadowed = true
	}
	if equal, err = expr.NewCall("=", inputs.columns[places[0]].value, inputs.columns[places[1]].value); err != nil {
		return nil, shared, err
	}
	shared = scopeColumn{name: name.Name, value: output.columns[places[0]].value}
	if kind == sql.RightJoin || kind == sql.FullJoin {
		shared.value, err = expr.NewCall("COALESCE", shared.value, output.columns[places[1]].value)
	}
	return equal, shared, err
}
