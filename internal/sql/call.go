package sql

import (
	"slices"
	"strings"
)

// call reads what follows the name of a function.
func (p *parser) call(name Ident) *Call {
	c := newCall(name.Pos, strings.ToUpper(name.Name))
	p.expect("(")
	if !p.is(")") {
		p.arguments(c)
	}
	if !p.accept(")") {
		p.expected(aCommaOrCloser)
	}
	if p.accept("WITHIN", "GROUP") {
		p.expect("(")
		c.WithinGroup = p.orderBy()
		p.expect(")")
	}
	p.nullTreatment(c)
	if p.accept("FILTER", "(") {
		p.expect("WHERE")
		c.Filter = p.expr()
		p.expect(")")
	}
	if p.accept("OVER") {
		c.Over = p.window()
	}
	return c
}

func (p *parser) nullTreatment(c *Call) {
	if p.is("IGNORE", "NULLS") || p.is("RESPECT", "NULLS") {
		c.Clauses = append(c.Clauses, Clause{Choice: p.take().key, Name: p.take().key})
	}
}

func (p *parser) arguments(c *Call) {
	add := func(args ...Expr) { c.Args = append(c.Args, args...) }
	// next reads one more argument if its keyword, or a comma, comes next.
	next := func(keyword string) bool {
		if !p.accept(keyword) && !p.accept(",") {
			return false
		}
		add(p.expr())
		return true
	}
	switch c.Name {
	case "EXTRACT":
		add(p.timeUnit())
		p.expect("FROM")
		add(p.expr())
	case "FLOOR", "CEIL", "CEILING":
		if add(p.expr()); p.accept("TO") {
			add(p.timeUnit())
		}
	case "TIMESTAMPADD", "TIMESTAMPDIFF":
		add(p.timeUnit())
		p.expect(",")
		add(list(p, p.expr)...)
	case "SUBSTRING":
		add(p.expr())
		_ = next("FROM") && next("FOR")
	case "OVERLAY":
		add(p.expr())
		_ = next("PLACING") && next("FROM") && next("FOR")
	case "POSITION":
		add(p.sum())
		_ = next("IN") && next("FROM")
	case "TRIM":
		add(p.trimArguments()...)
	case "JSON_VALUE", "JSON_QUERY", "JSON_EXISTS", "JSON_ARRAY", "JSON_ARRAYAGG":
		if !p.isOnNull() {
			add(list(p, p.jsonValue)...)
		}
		p.jsonClauses(c)
	case "JSON_OBJECT", "JSON_OBJECTAGG":
		if !p.isOnNull() {
			add(slices.Concat(list(p, p.jsonMember)...)...)
		}
		p.jsonClauses(c)
	default:
		c.Distinct = p.acceptAny("ALL", "DISTINCT") == "DISTINCT"
		add(list(p, p.argument)...)
		p.nullTreatment(c)
		c.WithinGroup = p.orderBy()
	}
}

func (p *parser) argument() Expr {
	if p.ahead(1).key != "=>" {
		return p.argumentValue()
	}
	name := p.anyIdent()
	p.take()
	return &NamedArg{name, p.argumentValue()}
}

func (p *parser) argumentValue() Expr {
	switch at := p.pos(); {
	case p.accept("*"):
		return &Star{Pos: at}
	case p.is("DESCRIPTOR", "("):
		p.take()
		return &Descriptor{at, parenthesized(p, p.ident)}
	case p.accept("TABLE"):
		if p.isSubquery() {
			return p.tableArgument(&Derived{Pos: at, Query: p.subquery()})
		}
		if p.is("(") {
			return p.tableArgument(&TableName{Path: parenthesized(p, p.path)[0]})
		}
		return p.tableArgument(&TableName{p.path(), p.hints()})
	}
	e := p.expr()
	if sub, ok := e.(*Subquery); ok && sub.Kind == ScalarSubquery && p.is("PARTITION") {
		return p.tableArgument(&Derived{Pos: sub.Pos, Query: sub.Query})
	}
	return e
}

func (p *parser) tableArgument(table Table) Expr {
	arg := &TableArg{Pos: table.At(), Table: table}
	if p.accept("PARTITION", "BY") {
		column := func() Expr { return &Name{p.path()} }
		if p.is("(") {
			arg.PartitionBy = parenthesized(p, column)
		} else {
			// With no parentheses, the columns end where the next argument begins.
			for more := true; more; more = p.ahead(1).isName() && (p.ahead(2).key == "," || p.ahead(2).key == ")") && p.accept(",") {
				arg.PartitionBy = append(arg.PartitionBy, column())
			}
		}
	}
	if p.accept("ORDER", "BY") {
		arg.OrderBy = []SortKey{{Expr: &Name{p.path()}, NullsFirst: true}}
	}
	return arg
}

var timeUnits = strings.Fields(`MILLENNIUM CENTURY DECADE YEAR ISOYEAR QUARTER MONTH WEEK DAY DOY DOW ISODOW
	HOUR MINUTE SECOND MILLISECOND MICROSECOND NANOSECOND EPOCH`)

var timeUnitAliases = map[string]string{"FRAC_SECOND": "MICROSECOND", "DAYOFWEEK": "DOW", "DAYOFYEAR": "DOY"}

func (p *parser) timeUnit() Expr {
	at, unit := p.pos(), strings.TrimSuffix(strings.TrimPrefix(p.peek().key, "SQL_TSI_"), "S")
	if alias, ok := timeUnitAliases[unit]; ok {
		unit = alias
	}
	if !slices.Contains(timeUnits, unit) {
		p.expected("a unit of time such as DAY", timeUnits...)
	}
	p.take()
	return &Symbol{at, unit}
}

func (p *parser) trimArguments() []Expr {
	side := &Symbol{p.pos(), "BOTH"}
	var characters Expr = &Literal{p.pos(), StringLiteral, " "}
	if p.isAny("BOTH", "LEADING", "TRAILING") {
		side.Name = p.take().key
	}
	if p.accept("FROM") {
		return []Expr{side, characters, p.expr()}
	}
	e := p.expr()
	if p.accept("FROM") {
		characters, e = e, p.expr()
	}
	return []Expr{side, characters, e}
}

func (p *parser) isOnNull() bool { return p.isAny("NULL", "ABSENT") && p.ahead(1).key == "ON" }

func (p *parser) jsonValue() Expr {
	e := p.expr()
	p.accept("FORMAT", "JSON")
	return e
}

func (p *parser) jsonMember() []Expr {
	if next := p.ahead(1).key; next != "VALUE" && next != ":" && next != "," {
		p.accept("KEY")
	}
	key := p.expr()
	if p.acceptAny(":", ",") == "" {
		p.expect("VALUE")
	}
	return []Expr{key, p.jsonValue()}
}

func (p *parser) jsonClauses(c *Call) {
	for {
		at, clause := p.pos(), Clause{}
		switch {
		case c.Returning == nil && p.accept("RETURNING"):
			t := p.dataType()
			c.Returning = &t
			continue
		case p.isAny("WITH", "WITHOUT"):
			clause = Clause{Name: "WRAPPER", Choice: p.take().key}
			if clause.Choice == "WITH" {
				if clause.Choice = p.acceptAny("CONDITIONAL", "UNCONDITIONAL"); clause.Choice == "" {
					clause.Choice = "UNCONDITIONAL"
				}
			}
			p.accept("ARRAY")
			p.expect("WRAPPER")
		default:
			clause.Choice = p.acceptAny("NULL", "ABSENT", "ERROR", "DEFAULT", "EMPTY ARRAY", "EMPTY OBJECT", "TRUE", "FALSE", "UNKNOWN")
			if clause.Choice == "" {
				return
			}
			if clause.Choice == "DEFAULT" {
				clause.Value = p.expr()
			}
			p.expect("ON")
			clause.Name = "ON " + p.expectAny("EMPTY", "ERROR", "NULL")
		}
		if !slices.Contains(jsonChoices(c.Name, clause.Name), clause.Choice) {
			p.fail(at, "%s does not take %s %s", c.Name, clause.Choice, clause.Name)
		}
		if c.Clause(clause.Name).Name != "" {
			p.fail(at, "%s is given twice", clause.Name)
		}
		c.Clauses = append(c.Clauses, clause)
	}
}

func jsonChoices(function, clause string) []string {
	switch function + " " + clause {
	case "JSON_VALUE ON EMPTY", "JSON_VALUE ON ERROR":
		return []string{"NULL", "ERROR", "DEFAULT"}
	case "JSON_QUERY ON EMPTY", "JSON_QUERY ON ERROR":
		return []string{"NULL", "ERROR", "EMPTY ARRAY", "EMPTY OBJECT"}
	case "JSON_QUERY WRAPPER":
		return []string{"WITHOUT", "CONDITIONAL", "UNCONDITIONAL"}
	case "JSON_EXISTS ON ERROR":
		return []string{"TRUE", "FALSE", "UNKNOWN", "ERROR"}
	case "JSON_OBJECT ON NULL", "JSON_OBJECTAGG ON NULL", "JSON_ARRAY ON NULL", "JSON_ARRAYAGG ON NULL":
		return []string{"NULL", "ABSENT"}
	}
	return nil
}
