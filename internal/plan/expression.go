package plan

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/types"
)

// bind types an expression. Its error has the position of the innermost part at fault.
func (s *scope) bind(e sql.Expr) (expr.Expr, error) {
	if err := s.binder.spend(e.At(), 1); err != nil {
		return nil, err
	}
	if s.intercept != nil {
		if bound, err := s.intercept(e); bound != nil || err != nil {
			return bound, e.At().Wrap(err)
		}
	}
	bound, err := s.bindPlain(e)
	if err != nil {
		return nil, e.At().Wrap(err)
	}
	return bound, nil
}

func (s *scope) bindAll(exprs []sql.Expr) ([]expr.Expr, error) {
	bound := make([]expr.Expr, len(exprs))
	for i, e := range exprs {
		var err error
		if bound[i], err = s.bind(e); err != nil {
			return nil, err
		}
	}
	return bound, nil
}

// conditions binds the condition of a clause, and splits it at its ANDs. A nil one has none.
func (s *scope) conditions(clause string, e sql.Expr) ([]expr.Expr, error) {
	if e == nil {
		return nil, nil
	}
	bound, err := s.bind(e)
	if err != nil {
		return nil, err
	}
	condition, err := expr.Assign(bound, types.Of(types.Boolean))
	if err != nil {
		return nil, e.At().Errorf("the condition of %s is %s, and must be BOOLEAN", clause, bound.Type().Optional())
	}
	return expr.Conjuncts(expr.Fold(condition, s.binder.settings.Zone())), nil
}

func (s *scope) bindPlain(e sql.Expr) (expr.Expr, error) {
	switch e := e.(type) {
	case *sql.Name:
		column, fields, err := s.resolve(e.Path)
		if err != nil {
			return nil, err
		}
		return fieldOf(column.value, fields...)
	case *starColumn:
		return e.column.value, nil
	case *sql.Field:
		row, err := s.bind(e.Row)
		if err != nil {
			return nil, err
		}
		return fieldOf(row, e.Ident)
	case *sql.Literal:
		return Literal(e)
	case *sql.Interval:
		text := e.Text
		if e.Negative {
			text = "-" + text
		}
		return expr.Interval(text, expr.Symbol(e.From), expr.Symbol(e.To))
	case *sql.Symbol:
		return expr.Symbol(e.Name), nil
	case *sql.Cast:
		value, err := s.bind(e.Value)
		if err != nil {
			return nil, err
		}
		if e.Try {
			return expr.TryCast(value, e.Type)
		}
		return expr.Cast(value, e.Type)
	case *sql.Call:
		return s.call(e)
	case *sql.Subquery:
		return nil, errors.New("a subquery is allowed only in the select list, WHERE, HAVING and QUALIFY")
	case *sql.Star:
		return nil, errors.New("* stands only by itself in the select list, or in COUNT(*)")
	case *sql.NamedArg:
		return nil, errors.New("only a window function takes arguments by name")
	}
	return nil, errors.New("this is not a value")
}

func isRow(e expr.Expr) bool { return e.Type().Kind == types.Row }

func fieldOf(row expr.Expr, path ...sql.Ident) (_ expr.Expr, err error) {
	for _, name := range path {
		if !isRow(row) {
			return nil, name.Errorf("%s is %s, which has no field %q", row, row.Type().Optional(), name.Name)
		}
		if names := types.Names(row.Type().Fields); !slices.Contains(names, name.Name) {
			return nil, name.Errorf("%s has no field %q%s", row, name.Name, advise(name.Name, names, "its fields"))
		}
		if row, err = expr.NewField(row, name.Name); err != nil {
			return nil, name.Wrap(err)
		}
	}
	return row, nil
}

// Literal types a constant as it is written.
func Literal(l *sql.Literal) (expr.Expr, error) {
	switch l.Kind {
	case sql.BooleanLiteral:
		if l.Text == "UNKNOWN" {
			return expr.Null(types.Of(types.Boolean)), nil
		}
		return expr.Bool(l.Text == "TRUE"), nil
	case sql.NumberLiteral:
		return expr.Number(l.Text)
	case sql.StringLiteral:
		return expr.Text(l.Text), nil
	case sql.BinaryLiteral:
		return expr.Binary([]byte(l.Text)), nil
	case sql.DateLiteral:
		return expr.Date(l.Text)
	case sql.TimeLiteral:
		return expr.Time(l.Text)
	case sql.TimestampLiteral:
		return expr.Timestamp(l.Text)
	case sql.TimestampLTZLiteral:
		local, err := expr.Timestamp(l.Text)
		if err != nil {
			return nil, err
		}
		return expr.Cast(local, types.Sized(types.TimestampLTZ, local.Type().Precision))
	}
	return expr.Null(types.Of(types.Null)), nil
}

func (s *scope) call(c *sql.Call) (expr.Expr, error) {
	switch unknown := s.binder.checkFunction(c.Name); {
	case c.Over != nil:
		return nil, errors.New("OVER is allowed only in the select list and in QUALIFY, and not inside an aggregate")
	case isAggregate(c):
		return nil, c.Errorf("the aggregate %s is allowed only in the select list and in HAVING, and not inside another", c.Name)
	case isGroupingFunction(c):
		return nil, c.Errorf("%s is allowed only in the select list and in HAVING of a query with GROUP BY", c.Name)
	case unknown != nil:
		return nil, unknown
	case c.Distinct || c.Filter != nil || c.WithinGroup != nil || c.Clause("NULLS").Name != "":
		return nil, c.Errorf("%s is not an aggregate, and takes no DISTINCT, FILTER, ORDER BY or NULLS", c.Name)
	case c.Returning != nil && c.Name != "JSON_VALUE" && c.Name != "JSON_QUERY":
		return nil, c.Errorf("%s takes no RETURNING", c.Name)
	}
	args, err := s.bindAll(c.Args)
	if err != nil {
		return nil, err
	}
	if own := s.binder.config.Functions[c.Name]; own != nil {
		return own.Call(args...)
	}
	if strings.Contains(c.Name, "JSON") {
		return s.jsonCall(c, args)
	}
	return expr.NewCall(c.Name, args...)
}

// jsonCall turns the clauses of the JSON functions into arguments.
func (s *scope) jsonCall(c *sql.Call, args []expr.Expr) (expr.Expr, error) {
	choice := func(clause, otherwise string) expr.Expr {
		return expr.Symbol(cmp.Or(c.Clause(clause).Choice, otherwise))
	}
	if kind, ok := strings.CutPrefix(c.Name, "IS JSON "); ok {
		return expr.NewCall("IS JSON", args[0], expr.Symbol(kind))
	}
	if kind, ok := strings.CutPrefix(c.Name, "IS NOT JSON "); ok {
		test, err := expr.NewCall("IS JSON", args[0], expr.Symbol(kind))
		if err != nil {
			return nil, err
		}
		return expr.NewCall("NOT", test)
	}
	returning := expr.Null(types.String())
	if c.Returning != nil {
		returning = expr.Null(*c.Returning)
	}
	switch plain := len(c.Clauses) == 0 && c.Returning == nil; {
	case c.Name == "JSON_OBJECT":
		args = slices.Insert(args, 0, choice("ON NULL", "NULL"))
	case c.Name == "JSON_ARRAY":
		args = slices.Insert(args, 0, choice("ON NULL", "ABSENT"))
	case plain:
	case c.Name == "JSON_EXISTS":
		args = append(args, choice("ON ERROR", "FALSE"))
	case c.Name == "JSON_QUERY":
		args = append(args, returning, choice("WRAPPER", "WITHOUT"), choice("ON EMPTY", "NULL"), choice("ON ERROR", "NULL"))
	case c.Name == "JSON_VALUE":
		args = append(args, returning)
		for _, clause := range []string{"ON EMPTY", "ON ERROR"} {
			value, err := s.bind(cmp.Or[sql.Expr](c.Clause(clause).Value, &sql.Literal{Pos: c.Pos, Kind: sql.NullLiteral}))
			if err != nil {
				return nil, err
			}
			args = append(args, choice(clause, "NULL"), value)
		}
	}
	return expr.NewCall(c.Name, args...)
}

// timeOf tells whether an expression over the given fields is a time attribute. Any computation
// makes a plain timestamp of one, even a CAST that changes nothing.
func timeOf(syntax sql.Expr, bound expr.Expr, fields []field) timeKind {
	if call, ok := syntax.(*sql.Call); ok && call.Name == "PROCTIME" {
		return processingTime
	}
	_, cast := syntax.(*sql.Cast)
	if column, ok := bound.(*expr.Column); ok && !cast {
		return fields[column.Index].time
	}
	return notTime
}
