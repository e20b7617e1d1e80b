package sql

import (
	"slices"
	"strings"
)

func newCall(at Pos, name string, args ...Expr) *Call { return &Call{Pos: at, Name: name, Args: args} }

func (p *parser) expr() Expr {
	defer p.restore(p.depth)
	p.descend()
	return p.connected("OR", func() Expr { return p.connected("AND", p.negation) })
}

func (p *parser) connected(connective string, operand func() Expr) Expr {
	first := operand()
	if !p.is(connective) {
		return first
	}
	call := newCall(p.pos(), connective, first)
	for p.accept(connective) {
		call.Args = append(call.Args, operand())
	}
	return call
}

func (p *parser) negation() Expr {
	defer p.restore(p.depth)
	if at := p.pos(); p.accept("NOT") {
		p.descend()
		return newCall(at, "NOT", p.negation())
	}
	for e := p.predicate(); ; p.descend() {
		switch at := p.pos(); {
		case p.accept("IS"):
			e = p.isTest(at, e)
		case p.isAny("=", "<>", "!=", "<", "<=", ">", ">="):
			e = p.comparison(at, e)
		default:
			return e
		}
	}
}

func (p *parser) isTest(at Pos, e Expr) Expr {
	name := "IS "
	if p.accept("NOT") {
		name = "IS NOT "
	}
	test := p.expectAny("NULL", "TRUE", "FALSE", "UNKNOWN", "DISTINCT FROM", "JSON")
	switch test {
	case "DISTINCT FROM":
		return newCall(at, name+test, e, p.predicate())
	case "JSON":
		kind := p.acceptAny("VALUE", "SCALAR", "ARRAY", "OBJECT")
		if kind == "" {
			kind = "VALUE"
		}
		test += " " + kind
	}
	return newCall(at, name+test, e)
}

func (p *parser) comparison(at Pos, left Expr) Expr {
	operator := strings.Replace(p.take().key, "!=", "<>", 1)
	if !p.isAny("SOME", "ANY", "ALL") || p.ahead(1).key != "(" {
		return newCall(at, operator, left, p.predicate())
	}
	kind, connective := SomeSubquery, "OR"
	if p.take().key == "ALL" {
		kind, connective = AllSubquery, "AND"
	}
	if p.isSubquery() {
		return &Subquery{at, kind, p.subquery(), left, operator}
	}
	tests := parenthesized(p, func() Expr { return newCall(at, operator, left, p.expr()) })
	return connect(at, connective, tests)
}

func connect(at Pos, connective string, tests []Expr) Expr {
	if len(tests) == 1 {
		return tests[0]
	}
	return newCall(at, connective, tests...)
}

func (p *parser) predicate() Expr {
	e := p.sum()
	at := p.pos()
	negated := slices.Contains([]string{"BETWEEN", "IN", "LIKE", "SIMILAR"}, p.ahead(1).key) && p.accept("NOT")
	switch name := p.acceptAny("BETWEEN SYMMETRIC", "BETWEEN", "IN", "LIKE", "SIMILAR TO", "OVERLAPS"); name {
	case "BETWEEN", "BETWEEN SYMMETRIC":
		p.accept("ASYMMETRIC")
		low := p.sum()
		p.expect("AND")
		e = newCall(at, name, e, low, p.sum())
	case "IN":
		if p.isSubquery() {
			e = &Subquery{at, InSubquery, p.subquery(), e, "="}
		} else {
			e = newCall(at, name, append([]Expr{e}, parenthesized(p, p.expr)...)...)
		}
	case "LIKE", "SIMILAR TO":
		call := newCall(at, name, e, p.sum())
		if p.accept("ESCAPE") {
			call.Args = append(call.Args, p.sum())
		}
		e = call
	case "OVERLAPS":
		e = newCall(at, name, slices.Concat(p.period(e), p.period(p.sum()))...)
	default:
		if negated {
			p.expect("SIMILAR", "TO")
		}
	}
	if negated {
		return newCall(at, "NOT", e)
	}
	return e
}

func (p *parser) period(e Expr) []Expr {
	row, ok := e.(*Call)
	if !ok || row.Name != "ROW" && row.Name != "PERIOD" || len(row.Args) != 2 {
		p.fail(e.At(), "each side of OVERLAPS is (start, end) or (start, interval)")
	}
	return row.Args
}

func (p *parser) sum() Expr {
	return p.chain(func() Expr { return p.chain(p.signed, "*", "/", "%", "||") }, "+", "-")
}

func (p *parser) chain(operand func() Expr, operators ...string) Expr {
	defer p.restore(p.depth)
	e := operand()
	for p.isAny(operators...) {
		p.descend()
		e = newCall(p.pos(), p.take().key, e, operand())
	}
	return e
}

func (p *parser) signed() Expr {
	defer p.restore(p.depth)
	at := p.pos()
	if p.is("-") && p.ahead(1).kind == numberToken { // so that the least BIGINT is one
		return &Literal{at, NumberLiteral, p.take().text + p.take().text}
	}
	if p.isAny("+", "-") {
		p.descend()
		return newCall(at, p.take().key, p.signed())
	}
	for e := p.primary(); ; p.descend() {
		switch at := p.pos(); {
		case p.accept("["):
			e = newCall(at, "ITEM", e, p.expr())
			p.expect("]")
		case p.accept("."):
			e = &Field{p.anyIdent(), e}
		default:
			return e
		}
	}
}

// niladic are the functions that are called with no parentheses.
var niladic = []string{"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP", "LOCALTIME", "LOCALTIMESTAMP"}

func (p *parser) primary() Expr {
	if literal := p.literal(); literal != nil {
		return literal
	}
	at, t := p.pos(), p.peek()
	switch {
	case p.isSubquery():
		return &Subquery{Pos: at, Query: p.subquery()}
	case p.is("("):
		items := parenthesized(p, p.expr)
		if len(items) == 1 {
			return items[0]
		}
		return newCall(at, "ROW", items...)
	case p.accept("EXISTS"):
		return &Subquery{Pos: at, Kind: ExistsSubquery, Query: p.subquery()}
	case p.accept("CASE"):
		return p.caseExpr(at)
	case p.accept("ARRAY", "["), p.accept("MAP", "["):
		call := newCall(at, t.key)
		if !p.is("]") {
			call.Args = list(p, p.expr)
		}
		p.expect("]")
		return call
	case p.is("CAST", "("), p.is("TRY_CAST", "("):
		p.expect(t.key, "(")
		cast := &Cast{Pos: at, Value: p.expr(), Try: t.key == "TRY_CAST"}
		p.expect("AS")
		cast.Type = p.dataType()
		p.expect(")")
		return cast
	case p.ahead(1).key == "(" && (t.isName() || p.isAny("LEFT", "RIGHT")):
		return p.call(p.anyIdent())
	case p.isAny(niladic...):
		return newCall(at, p.take().key)
	case !t.isName():
		p.expected("an expression")
	}
	path := Path{p.ident()}
	for p.accept(".") {
		if p.accept("*") {
			return &Star{at, path}
		}
		path = append(path, p.anyIdent())
	}
	return &Name{path}
}

// literal returns nil if none comes next.
func (p *parser) literal() Expr {
	at, t := p.pos(), p.peek()
	switch {
	case t.kind == numberToken:
		return &Literal{at, NumberLiteral, p.take().text}
	case t.kind == binaryToken:
		return &Literal{at, BinaryLiteral, p.take().text}
	case p.isString():
		parts := []string{p.string()}
		for p.isString() && p.startsLine() {
			parts = append(parts, p.string()) // SQL continues a string on the next line
		}
		return &Literal{at, StringLiteral, strings.Join(parts, "")}
	case p.accept("NULL"):
		return &Literal{at, NullLiteral, ""}
	case p.isAny("TRUE", "FALSE", "UNKNOWN"):
		return &Literal{at, BooleanLiteral, p.take().key}
	case p.accept("TIMESTAMP", "WITH", "LOCAL", "TIME", "ZONE"):
		return &Literal{at, TimestampLTZLiteral, p.string()}
	case p.is("INTERVAL") && (p.ahead(1).kind == stringToken || p.ahead(1).kind == numberToken ||
		(p.ahead(1).key == "-" || p.ahead(1).key == "+") && p.ahead(2).kind == stringToken):
		p.take()
		interval := &Interval{Pos: at, Negative: p.acceptAny("-", "+") == "-", Text: p.take().text}
		interval.From, interval.To = p.intervalUnits()
		return interval
	}
	if i := slices.Index([]string{"DATE", "TIME", "TIMESTAMP"}, t.key); i >= 0 && p.ahead(1).kind == stringToken {
		p.take()
		return &Literal{at, DateLiteral + LiteralKind(i), p.string()}
	}
	return nil
}

func (p *parser) intervalUnits() (from, to string) {
	at := p.pos()
	from = p.intervalUnit()
	if !p.accept("TO") {
		return from, from
	}
	to = p.intervalUnit()
	order := []string{"DAY", "HOUR", "MINUTE", "SECOND"}
	if i := slices.Index(order, from); (from != "YEAR" || to != "MONTH") && (i < 0 || slices.Index(order, to) <= i) {
		p.fail(at, "there is no interval %s TO %s", from, to)
	}
	return from, to
}

// intervalUnit drops the precision, since an interval is always held in months or milliseconds.
func (p *parser) intervalUnit() string {
	units := []string{"YEAR", "QUARTER", "MONTH", "WEEK", "DAY", "HOUR", "MINUTE", "SECOND"}
	unit := strings.TrimSuffix(p.peek().key, "S")
	if !slices.Contains(units, unit) {
		p.expectAny(units...)
	}
	if p.take(); p.is("(") {
		parenthesized(p, p.integer)
	}
	return unit
}

func (p *parser) caseExpr(at Pos) Expr {
	var operand Expr
	if !p.is("WHEN") {
		operand = p.expr()
	}
	call := newCall(at, "CASE")
	for p.is("WHEN") || call.Args == nil {
		p.expect("WHEN")
		var test Expr
		if at := p.pos(); operand == nil {
			test = p.expr()
		} else {
			test = connect(at, "OR", list(p, func() Expr { return newCall(p.pos(), "=", operand, p.expr()) }))
		}
		p.expect("THEN")
		call.Args = append(call.Args, test, p.expr())
	}
	var otherwise Expr = &Literal{Pos: at, Kind: NullLiteral}
	if p.accept("ELSE") {
		otherwise = p.expr()
	}
	p.expect("END")
	call.Args = append(call.Args, otherwise)
	return call
}
