package sql

import "github.com/pawl-sql/pawl/internal/types"

const (
	maxFraction      = 9
	defaultFraction  = 6
	defaultPrecision = 10
)

var plainTypes = map[string]types.Kind{
	"BOOLEAN": types.Boolean, "TINYINT": types.TinyInt, "SMALLINT": types.SmallInt, "INT": types.Int, "INTEGER": types.Int,
	"BIGINT": types.BigInt, "FLOAT": types.Float, "REAL": types.Float, "DATE": types.Date,
}

func (p *parser) dataType() types.Type {
	defer p.restore(p.depth)
	p.descend()
	for t := p.baseType(); ; p.descend() {
		if t.NotNull = p.accept("NOT", "NULL"); !t.NotNull && p.ahead(1).key != "ON" {
			p.accept("NULL")
		}
		switch {
		case p.accept("ARRAY"):
			t = types.ArrayOf(t)
		case p.accept("MULTISET"):
			t = types.MultisetOf(t)
		default:
			return t
		}
	}
}

func (p *parser) baseType() types.Type {
	at := p.pos()
	if kind, ok := plainTypes[p.peek().key]; ok {
		p.take()
		return types.Of(kind)
	}
	switch {
	case p.acceptAny("DOUBLE PRECISION", "DOUBLE") != "":
		return types.Of(types.Double)
	case p.accept("STRING"):
		return types.String()
	case p.accept("BYTES"):
		return types.Bytes()
	case p.acceptAny("VARCHAR", "CHAR VARYING", "CHARACTER VARYING") != "":
		return types.Sized(types.VarChar, p.size("length", 1, types.MaxLength, types.MaxLength))
	case p.acceptAny("CHAR", "CHARACTER") != "":
		return types.Sized(types.Char, p.size("length", 1, types.MaxLength, 1))
	case p.acceptAny("VARBINARY", "BINARY VARYING") != "":
		return types.Sized(types.VarBinary, p.size("length", 1, types.MaxLength, types.MaxLength))
	case p.accept("BINARY"):
		return types.Sized(types.Binary, p.size("length", 1, types.MaxLength, 1))
	case p.acceptAny("DECIMAL", "DEC", "NUMERIC") != "":
		return p.decimalType()
	case p.accept("TIME"):
		t := types.Sized(types.Time, p.size("precision", 0, maxFraction, 0))
		p.accept("WITHOUT", "TIME", "ZONE")
		return t
	case p.accept("TIMESTAMP_LTZ"):
		return types.Sized(types.TimestampLTZ, p.size("precision", 0, maxFraction, defaultFraction))
	case p.accept("TIMESTAMP"):
		t := types.Sized(types.Timestamp, p.size("precision", 0, maxFraction, defaultFraction))
		switch p.acceptAny("WITHOUT TIME ZONE", "WITH LOCAL TIME ZONE", "WITH TIME ZONE") {
		case "WITH LOCAL TIME ZONE":
			t.Kind = types.TimestampLTZ
		case "WITH TIME ZONE":
			p.fail(at, "TIMESTAMP WITH TIME ZONE is not supported; use TIMESTAMP_LTZ")
		}
		return t
	case p.accept("INTERVAL"):
		if from, _ := p.intervalUnits(); from == "YEAR" || from == "QUARTER" || from == "MONTH" {
			return types.Of(types.IntervalMonths)
		}
		return types.Of(types.IntervalMillis)
	case p.accept("ARRAY"):
		return types.ArrayOf(p.typeArguments(1)[0])
	case p.accept("MULTISET"):
		return types.MultisetOf(p.typeArguments(1)[0])
	case p.accept("MAP"):
		parts := p.typeArguments(2)
		return types.MapOf(parts[0], parts[1])
	case p.accept("ROW"):
		return p.rowType()
	case p.isAny("RAW", "VARIANT", "STRUCTURED"):
		p.fail(at, "the type %s is not supported; use STRING, BYTES or ROW", p.peek().key)
	}
	if ours, ok := typeOfOtherDatabase(p.peek().key); ok && p.peek().kind == wordToken {
		p.fail(at, "there is no type %s; use %s", p.peek().key, ours)
	}
	p.expected("a type", "BOOLEAN", "TINYINT", "SMALLINT", "INT", "INTEGER", "BIGINT", "FLOAT", "DOUBLE", "DECIMAL", "STRING", "VARCHAR",
		"CHAR", "BYTES", "BINARY", "VARBINARY", "DATE", "TIME", "TIMESTAMP", "TIMESTAMP_LTZ", "ARRAY", "MAP", "MULTISET", "ROW")
	return types.Type{}
}

func typeOfOtherDatabase(name string) (ours string, ok bool) {
	ours, ok = map[string]string{
		"TEXT": "STRING", "JSON": "STRING", "JSONB": "STRING", "UUID": "STRING", "BOOL": "BOOLEAN", "LONG": "BIGINT", "SERIAL": "INT",
		"NUMBER": "DECIMAL(p, s)", "DATETIME": "TIMESTAMP(3)", "TIMESTAMPTZ": "TIMESTAMP_LTZ(3)", "BLOB": "BYTES", "BYTEA": "BYTES", "STRUCT": "ROW<…>",
	}[name]
	return ours, ok
}

func (p *parser) bounded(what string, least, most int) int {
	at, n := p.pos(), p.integer()
	if n < int64(least) || n > int64(most) {
		p.fail(at, "the %s must be from %d to %d", what, least, most)
	}
	return int(n)
}

// size reads a number in parentheses, if there is one.
func (p *parser) size(what string, least, most, otherwise int) int {
	if !p.accept("(") {
		return otherwise
	}
	n := p.bounded(what, least, most)
	p.expect(")")
	return n
}

func (p *parser) decimalType() types.Type {
	t := types.DecimalOf(defaultPrecision, 0)
	if p.accept("(") {
		if t.Precision = p.bounded("precision", 1, types.MaxPrecision); p.accept(",") {
			t.Scale = p.bounded("scale", 0, t.Precision)
		}
		p.expect(")")
	}
	return t
}

func (p *parser) typeArguments(n int) []types.Type {
	p.expect("<")
	parts := []types.Type{p.dataType()}
	for len(parts) < n {
		p.expect(",")
		parts = append(parts, p.dataType())
	}
	p.expect(">")
	return parts
}

func (p *parser) rowType() types.Type {
	closer := ")"
	if !p.accept("(") {
		p.expect("<")
		closer = ">"
	}
	var fields []types.Field
	taken := map[string]bool{}
	for more := true; more; more = p.accept(",") {
		name := p.anyIdent()
		if taken[name.Name] {
			p.fail(name.Pos, "the row has two fields named %q", name.Name)
		}
		taken[name.Name] = true
		fields = append(fields, types.Field{Name: name.Name, Type: p.dataType()})
		if p.accept("COMMENT") || p.isString() {
			p.string()
		}
	}
	p.expect(closer)
	return types.RowOf(fields...)
}
