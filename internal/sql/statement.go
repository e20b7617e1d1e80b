package sql

import "strings"

// Unsupported lists Flink's statements that Pawl does not run, by their first words.
var Unsupported = []struct{ Phrases, Advice string }{
	{"ALTER", "drop the table or view, and create it again"},
	{"CREATE CATALOG|DROP CATALOG|CREATE DATABASE|DROP DATABASE|SHOW CREATE CATALOG|DESCRIBE CATALOG",
		"there is one catalog, default_catalog, with one database, default_database"},
	{"DROP FUNCTION|DROP TEMPORARY FUNCTION|DROP TEMPORARY SYSTEM FUNCTION|ADD JAR|REMOVE JAR|SHOW JARS",
		"Pawl runs no Java or Python; connectors and formats are built in, and functions are written in Go"},
	{"LOAD MODULE|UNLOAD MODULE|USE MODULES|SHOW MODULES|SHOW FULL MODULES", "all functions are built in"},
	{"CREATE MATERIALIZED TABLE|CREATE OR ALTER MATERIALIZED TABLE|DROP MATERIALIZED TABLE|SHOW MATERIALIZED TABLES", "use CREATE TABLE and INSERT INTO"},
	{"CREATE MODEL|CREATE TEMPORARY MODEL|DROP MODEL|DROP TEMPORARY MODEL|SHOW MODELS|SHOW CREATE MODEL", "Pawl calls no models"},
	{"REPLACE TABLE|CREATE OR REPLACE", "use DROP, then CREATE"},
	{"UPDATE|DELETE|MERGE|TRUNCATE|UPSERT|INSERT OVERWRITE", "rows change only through INSERT INTO, which upserts into a table with a primary key"},
	{"COMPILE|EXECUTE PLAN", "run the script itself: a job resumes from its checkpoint with no saved plan"},
	{"STOP JOB|SHOW JOBS|DESCRIBE JOB", "a job is a process: stop it with Ctrl-C, and run the script again to resume"},
	{"ANALYZE", "the planner uses no statistics"},
	{"CALL|SHOW PROCEDURES", "there are no procedures"},
	{"SHOW PARTITIONS", "select the partition columns instead"},
}

func (p *parser) refuseUnsupported() {
	at := p.pos()
	for _, u := range Unsupported {
		if phrase := p.acceptAny(strings.Split(u.Phrases, "|")...); phrase != "" {
			p.fail(at, "%s is not supported: %s", phrase, u.Advice)
		}
	}
}

func (p *parser) statement() Statement {
	p.refuseUnsupported()
	at, first := p.pos(), p.next
	s := p.statementBody()
	s.setText(at, p.textFrom(first))
	return s
}

func (p *parser) statementBody() Statement {
	switch {
	case p.accept("CREATE"):
		temporary := p.accept("TEMPORARY")
		if p.acceptAny("FUNCTION", "SYSTEM FUNCTION") != "" {
			return p.createFunction()
		}
		if p.expectAny("TABLE", "VIEW") == "VIEW" {
			return p.createView(temporary)
		}
		return p.createTable(temporary)
	case p.accept("DROP"):
		return &Drop{Temporary: p.accept("TEMPORARY"), View: p.expectAny("TABLE", "VIEW") == "VIEW", IfExists: p.accept("IF", "EXISTS"), Name: p.path()}
	case p.accept("SET"):
		if p.atStatementEnd() {
			return &Set{}
		}
		return &Set{Option: p.setting()}
	case p.accept("RESET"):
		if p.atStatementEnd() {
			return &Reset{}
		}
		return &Reset{Key: p.settingText()}
	case p.accept("USE"):
		return &Use{Catalog: p.accept("CATALOG"), Name: p.path()}
	case p.accept("SHOW", "CREATE"):
		return &ShowCreate{View: p.expectAny("TABLE", "VIEW") == "VIEW", Name: p.path()}
	case p.accept("SHOW"):
		return p.show()
	case p.accept("DESCRIBE"), p.accept("DESC"):
		p.accept("EXTENDED")
		return &Describe{Name: p.path()}
	case p.accept("EXPLAIN"):
		return p.explain()
	case p.accept("BEGIN"):
		p.expect("STATEMENT", "SET", ";")
		return p.statementSet()
	case p.accept("EXECUTE", "STATEMENT"), p.accept("STATEMENT"):
		p.expect("SET", "BEGIN")
		return p.statementSet()
	}
	p.accept("EXECUTE")
	if p.accept("INSERT") {
		return p.insert()
	}
	if !p.isAny("SELECT", "WITH", "VALUES", "TABLE", "(") {
		p.expected("a statement", "SELECT", "INSERT", "CREATE", "DROP", "SET", "RESET", "SHOW", "DESCRIBE", "EXPLAIN", "EXECUTE", "BEGIN", "WITH")
	}
	return &QueryStatement{Query: p.query()}
}

func (p *parser) createFunction() *CreateFunction {
	p.accept("IF", "NOT", "EXISTS")
	s := &CreateFunction{Name: p.path()}
	p.expect("AS")
	p.string()
	if p.accept("LANGUAGE") {
		p.expectAny("JAVA", "SCALA", "PYTHON")
	}
	for more := p.accept("USING"); more; more = p.accept(",") {
		p.expectAny("JAR", "ARTIFACT")
		p.string()
	}
	return s
}

func (p *parser) atStatementEnd() bool { return p.is(";") || p.peek().kind == endToken }

func (p *parser) setting() *Option {
	o := &Option{Pos: p.pos(), Name: p.settingText()}
	p.expect("=")
	from := p.peek().from
	o.Value = p.settingText()
	o.value = span{from, p.tokens[p.next-1].to}
	return o
}

// settingText reads a string, or the older spelling with no quotes.
func (p *parser) settingText() string {
	if p.isString() || p.atStatementEnd() || p.is("=") {
		return p.string()
	}
	first := p.next
	for !p.atStatementEnd() && !p.is("=") && (p.next == first || !p.startsLine()) {
		p.take()
	}
	return p.textFrom(first)
}

func (p *parser) show() *Show {
	s := &Show{What: p.expectAny("TABLES", "VIEWS", "COLUMNS", "FUNCTIONS", "CATALOGS", "DATABASES", "CURRENT CATALOG", "CURRENT DATABASE")}
	if s.What == "COLUMNS" || p.isAny("FROM", "IN") {
		p.expectAny("FROM", "IN")
		s.From = p.path()
	}
	if s.Match = p.acceptAny("LIKE", "NOT LIKE", "ILIKE", "NOT ILIKE"); s.Match != "" {
		s.Pattern = p.string()
	}
	return s
}

func (p *parser) explain() *Explain {
	// The one form of plan holds what all of Flink's details would add.
	for p.acceptAny("PLAN FOR", "ESTIMATED_COST", "CHANGELOG_MODE", "PLAN_ADVICE", "JSON_EXECUTION_PLAN") != "" {
		p.accept(",")
	}
	at := p.pos()
	if !p.is("EXPLAIN") {
		switch s := p.statement().(type) {
		case *QueryStatement, *Insert, *StatementSet:
			return &Explain{Statement: s}
		case *CreateTable:
			if s.As != nil {
				return &Explain{Statement: s}
			}
		}
	}
	p.fail(at, "EXPLAIN takes a query, an INSERT, a statement set or CREATE TABLE AS")
	return nil
}

func (p *parser) statementSet() *StatementSet {
	set := &StatementSet{}
	for len(set.Inserts) == 0 || !p.accept("END") {
		if !p.is("INSERT") && len(set.Inserts) == 0 {
			p.expected("INSERT", "INSERT")
		} else if !p.is("INSERT") {
			p.expected("INSERT or END", "INSERT", "END")
		}
		set.Inserts = append(set.Inserts, p.statement().(*Insert))
		if !p.is("END") {
			p.expect(";")
		}
	}
	return set
}

func (p *parser) insert() *Insert {
	p.expect("INTO")
	s := &Insert{Table: p.path(), Hints: p.hints()}
	for range 2 { // the column list may come on either side of PARTITION
		if s.Partition == nil && p.accept("PARTITION") {
			s.Partition = parenthesized(p, func() PartitionValue {
				v := PartitionValue{Column: p.ident()}
				if p.accept("=") {
					v.Value = p.expr()
				}
				return v
			})
		} else if s.Columns == nil && p.is("(") && p.ahead(1).isName() {
			s.Columns = parenthesized(p, p.ident)
		}
	}
	s.Query = p.query()
	return s
}

func (p *parser) option() Option {
	o := Option{Pos: p.pos(), Name: p.string()}
	p.expect("=")
	value := p.peek()
	o.Value, o.value = p.string(), span{value.from + 1, value.to - 1}
	return o
}

func (p *parser) hints() []Hint {
	var hints []Hint
	for p.accept("/*+") {
		for !p.accept("*/") {
			hints = append(hints, p.hint())
			p.accept(",")
		}
	}
	return hints
}

func (p *parser) hint() Hint {
	h := Hint{Pos: p.pos(), Name: strings.ToUpper(p.anyIdent().Name)}
	if !p.is("(") || p.accept("(", ")") {
		return h
	}
	parenthesized(p, func() bool {
		name := Ident{Pos: p.pos()}
		switch {
		case p.isString() && p.ahead(1).key == "=":
			h.Options = append(h.Options, p.option())
			return true
		case p.isString(), p.peek().kind == numberToken:
			name.Name = p.take().text
		default:
			name.Name = p.path().String()
		}
		if p.accept("=") {
			value := p.peek()
			h.Options = append(h.Options, Option{name.Pos, name.Name, p.string(), span{value.from + 1, value.to - 1}})
		} else {
			h.Args = append(h.Args, name)
		}
		return true
	})
	return h
}
