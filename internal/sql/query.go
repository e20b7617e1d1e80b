package sql

import "slices"

// queryAt reports whether a query begins n tokens ahead. After a parenthesised query, the next
// token tells "((SELECT …) UNION …)" from "((SELECT …) + 1)" and "((SELECT …) AS t JOIN …)".
func (p *parser) queryAt(n int) bool {
	t := p.ahead(n)
	switch t.key {
	case "SELECT", "WITH", "VALUES":
		return true
	case "TABLE":
		return p.ahead(n+1).key != "("
	case "(":
		follows := []string{"UNION", "INTERSECT", "EXCEPT", "ORDER", "LIMIT", "OFFSET", "FETCH", ")"}
		return t.partner > 0 && slices.Contains(follows, p.tokens[t.partner+1].key) && p.queryAt(n+1)
	}
	return false
}

func (p *parser) isSubquery() bool { return p.is("(") && p.queryAt(1) }

func (p *parser) subquery() Query {
	p.expect("(")
	q := p.query()
	p.expect(")")
	return q
}

func (p *parser) query() Query {
	defer p.restore(p.depth)
	p.descend()
	at := p.pos()
	if !p.accept("WITH") {
		return p.ordered(p.union())
	}
	if p.is("RECURSIVE") && p.ahead(1).isName() {
		p.fail(p.pos(), "WITH RECURSIVE is not supported")
	}
	return &With{at, list(p, p.commonTable), p.ordered(p.union())}
}

func (p *parser) commonTable() CommonTable {
	t := CommonTable{Name: p.ident()}
	if p.is("(") {
		t.Columns = parenthesized(p, p.ident)
	}
	p.expect("AS")
	t.Query = p.subquery()
	return t
}

func (p *parser) ordered(q Query) Query {
	o, first := &Ordered{Pos: p.pos(), Query: q, Limit: -1}, p.next
	o.OrderBy = p.orderBy()
	if p.accept("LIMIT") && !p.accept("ALL") {
		o.Limit = p.integer()
	}
	if p.accept("OFFSET") {
		o.Offset = p.integer()
		p.acceptAny("ROWS", "ROW")
	}
	if o.Limit < 0 && p.accept("LIMIT") {
		o.Limit = p.integer()
	} else if o.Limit < 0 && p.accept("FETCH") {
		p.expectAny("FIRST", "NEXT")
		if o.Limit = 1; !p.isAny("ROW", "ROWS") {
			o.Limit = p.integer()
		}
		p.expectAny("ROWS", "ROW")
		p.expect("ONLY")
	}
	if p.next == first {
		return q
	}
	return o
}

func (p *parser) orderBy() []SortKey {
	if !p.accept("ORDER") {
		return nil
	}
	p.expect("BY")
	return list(p, func() SortKey {
		key := SortKey{Expr: p.expr(), Descending: p.acceptAny("ASC", "DESC") == "DESC"}
		if key.NullsFirst = !key.Descending; p.accept("NULLS") {
			key.NullsFirst = p.expectAny("FIRST", "LAST") == "FIRST"
		}
		return key
	})
}

func (p *parser) union() Query {
	return p.setOperations(func() Query { return p.setOperations(p.queryTerm, "INTERSECT") }, "UNION", "EXCEPT")
}

func (p *parser) setOperations(operand func() Query, operators ...string) Query {
	q := operand()
	for p.isAny(operators...) {
		if p.setOperators++; p.setOperators > maxSetOperations {
			p.fail(p.pos(), "%w", errTooWide)
		}
		q = &SetOperation{Pos: p.pos(), Operator: p.take().key, All: p.acceptAny("ALL", "DISTINCT") == "ALL", Left: q, Right: operand()}
	}
	return q
}

func (p *parser) queryTerm() Query {
	at := p.pos()
	switch {
	case p.is("("):
		return p.subquery()
	case p.accept("TABLE"):
		return &Select{Pos: at, Items: []SelectItem{{Expr: &Star{Pos: at}}}, From: &TableName{Path: p.path()}}
	case p.accept("VALUES"):
		return &Values{at, list(p, p.valuesRow)}
	}
	p.expect("SELECT")
	return p.selectBlock(at)
}

func (p *parser) valuesRow() []Expr {
	if p.is("ROW", "(") {
		p.take()
	} else if !p.is("(") || p.isSubquery() {
		return []Expr{p.expr()}
	}
	return parenthesized(p, p.expr)
}

func (p *parser) selectBlock(at Pos) *Select {
	s := &Select{Pos: at, Hints: p.hints(), Distinct: p.acceptAny("ALL", "DISTINCT") == "DISTINCT", Items: list(p, p.selectItem)}
	if p.accept("FROM") {
		s.From = p.from()
	}
	if p.accept("WHERE") {
		s.Where = p.expr()
	}
	if p.accept("GROUP") {
		p.expect("BY")
		s.GroupBy = list(p, p.groupingElement)
	}
	if p.accept("HAVING") {
		s.Having = p.expr()
	}
	if p.accept("WINDOW") {
		s.Windows = list(p, func() NamedWindow {
			name := p.ident()
			p.expect("AS")
			return NamedWindow{name, p.window()}
		})
	}
	if p.accept("QUALIFY") {
		s.Qualify = p.expr()
	}
	return s
}

func (p *parser) selectItem() SelectItem {
	if at := p.pos(); p.accept("*") {
		return SelectItem{Expr: &Star{Pos: at}}
	}
	e := p.expr()
	if _, star := e.(*Star); star {
		return SelectItem{Expr: e}
	}
	return SelectItem{e, p.alias()}
}

func (p *parser) alias() Ident {
	if p.accept("AS") || p.peek().isName() && (!p.is("OFFSET") || p.ahead(1).kind != numberToken) {
		return p.ident()
	}
	return Ident{}
}

func (p *parser) groupingElement() Expr {
	defer p.restore(p.depth)
	p.descend()
	at := p.pos()
	switch {
	case p.accept("GROUPING", "SETS"):
		return &Grouping{at, GroupingSets, parenthesized(p, p.groupingElement)}
	case p.is("ROLLUP", "("):
		p.take()
		return &Grouping{at, Rollup, parenthesized(p, p.groupingElement)}
	case p.is("CUBE", "("):
		p.take()
		return &Grouping{at, Cube, parenthesized(p, p.groupingElement)}
	case p.accept("(", ")"):
		return &Grouping{at, GroupingList, nil}
	}
	e := p.expr()
	if row, ok := e.(*Call); ok && row.Name == "ROW" && p.text[row.offset] == '(' {
		return &Grouping{at, GroupingList, row.Args}
	}
	return e
}

func (p *parser) window() *Window {
	w := &Window{Pos: p.pos()}
	if !p.accept("(") {
		w.Base = p.ident()
		return w
	}
	if p.peek().isName() && !p.isAny("PARTITION", "ROWS", "RANGE") {
		w.Base = p.ident()
	}
	if p.accept("PARTITION") {
		p.expect("BY")
		w.PartitionBy = list(p, p.expr)
	}
	if w.OrderBy = p.orderBy(); p.isAny("ROWS", "RANGE") {
		w.Frame = &Frame{Pos: p.pos(), Rows: p.take().key == "ROWS", End: Bound{Kind: CurrentRow}}
		between := p.accept("BETWEEN")
		if w.Frame.Start = p.bound(); between {
			p.expect("AND")
			w.Frame.End = p.bound()
		}
	}
	p.expect(")")
	return w
}

func (p *parser) bound() Bound {
	switch {
	case p.accept("CURRENT", "ROW"):
		return Bound{Kind: CurrentRow}
	case p.accept("UNBOUNDED", "PRECEDING"):
		return Bound{Kind: UnboundedPreceding}
	case p.accept("UNBOUNDED", "FOLLOWING"):
		return Bound{Kind: UnboundedFollowing}
	}
	offset := p.sum()
	if p.expectAny("PRECEDING", "FOLLOWING") == "PRECEDING" {
		return Bound{Preceding, offset}
	}
	return Bound{Following, offset}
}

// from reads joins from left to right. As in Flink, a comma binds no looser than JOIN.
func (p *parser) from() Table {
	defer p.restore(p.depth)
	p.descend()
	for table := p.tableReference(); ; p.descend() {
		join := &Join{Pos: p.pos(), Left: table}
		switch {
		case p.accept(","), p.accept("CROSS", "JOIN"):
			join.Right = p.tableReference()
		case p.isAny("NATURAL", "INNER", "LEFT", "RIGHT", "FULL", "JOIN"):
			p.join(join)
		case p.is("CROSS", "APPLY"), p.is("OUTER", "APPLY"):
			p.fail(join.Pos, "APPLY is not supported; use JOIN LATERAL")
		default:
			return table
		}
		table = join
	}
}

func (p *parser) join(join *Join) {
	join.Natural = p.accept("NATURAL")
	if side := p.acceptAny("INNER", "LEFT", "RIGHT", "FULL"); side != "" && side != "INNER" {
		join.Kind = JoinKind(slices.Index([]string{"INNER", "LEFT", "RIGHT", "FULL"}, side))
		p.accept("OUTER")
	}
	p.expect("JOIN")
	join.Right = p.tableReference()
	switch {
	case join.Natural:
	case p.accept("USING"):
		join.Using = parenthesized(p, p.ident)
	case p.accept("ON"):
		join.On = p.expr()
	case p.is("FOR", "SYSTEM_TIME"):
		p.fail(p.pos(), "FOR SYSTEM_TIME AS OF comes before the alias: JOIN customers FOR SYSTEM_TIME AS OF o.proc_time AS c")
	default:
		p.expected("ON or USING", "ON", "USING")
	}
}

func (p *parser) tableReference() Table {
	table := p.tablePrimary()
	if at := p.pos(); p.accept("FOR") {
		p.expect("SYSTEM_TIME", "AS", "OF")
		table = &AsOf{at, table, p.sum()}
	}
	if name := p.alias(); name.Name != "" {
		aliased := &Aliased{Pos: table.At(), Table: table, Name: name}
		if p.is("(") {
			aliased.Columns = parenthesized(p, p.ident)
		}
		table = aliased
	}
	if p.isAny("MATCH_RECOGNIZE", "TABLESAMPLE") {
		p.fail(p.pos(), "%s is not supported", p.peek().key)
	}
	return table
}

func (p *parser) tablePrimary() Table {
	at, lateral := p.pos(), p.accept("LATERAL")
	switch {
	case p.isSubquery():
		return &Derived{at, p.subquery(), lateral}
	case p.accept("("):
		table := p.from()
		p.expect(")")
		return table
	case p.accept("TABLE", "("):
		call := p.call(p.anyIdent())
		p.expect(")")
		return &TableFunction{call, lateral, p.accept("WITH", "ORDINALITY")}
	case p.peek().isName() && p.ahead(1).key == "(":
		return &TableFunction{p.call(p.ident()), lateral, p.accept("WITH", "ORDINALITY")}
	case !p.peek().isName() && p.peek().kind != wordToken:
		p.expected("a table")
	}
	return &TableName{p.path(), p.hints()}
}
