// Package aggregate holds SQL's aggregate functions, and GROUP BY.
//
// Bind types a function. Accumulators computes some functions for many groups at once, and also
// serves windows and OVER.
package aggregate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/types"
)

// Nulls is what a call says about NULL arguments.
type Nulls uint8

// KeepNulls is RESPECT NULLS or NULL ON NULL, and SkipNulls is IGNORE NULLS or ABSENT ON NULL.
const (
	DefaultNulls Nulls = iota
	KeepNulls
	SkipNulls
)

// Modifiers are the parts of a call besides its name and arguments.
type Modifiers struct {
	Distinct bool
	Nulls    Nulls
	// Filter is the condition of FILTER (WHERE …), or nil.
	Filter expr.Expr
}

// Function is an aggregate function bound to the types of its arguments. It never changes.
type Function struct {
	Type types.Type

	name               string
	distinct, filtered bool
	params             []types.Type
	// required lists the arguments where a NULL leaves the row out.
	required []int
	// detail spells the constant arguments and the treatment of NULLs.
	detail string
	// ordered is set if the order of the rows matters, be it only to how floating numbers round.
	ordered bool
	open    func(o *opening) accumulator
}

// Call is a function over columns of a batch.
type Call struct {
	*Function
	// Args are the columns that hold the inputs that Bind returned.
	Args []int
}

// binder completes f, and returns the arguments that vary by row.
type binder func(f *Function, args []expr.Expr, nulls Nulls) ([]expr.Expr, error)

type declaration struct {
	name        string
	least, most int
	bind        binder
	// args and doc are for the manual.
	args, doc string
}

const (
	sum0Doc    = "as `SUM`, but 0 for no rows"
	endDoc     = "in source order. `RESPECT NULLS` counts NULLs"
	extremeDoc = "of any type but arrays, maps and rows. NaN is the greatest number"
	spreadDoc  = "typed as `AVG`. The short names are those of the sample"
)

var declarations = []declaration{
	{"$SUM0", 1, 1, bindSum, "n", sum0Doc},
	{"APPROX_COUNT_DISTINCT", 1, 1, bindCount, "a", "`COUNT(DISTINCT a)`, exactly"},
	{"ARRAY_AGG", 1, 1, bindArray, "a [IGNORE NULLS]", "an array in source order, with NULLs by default"},
	{"AVG", 1, 1, bindSum, "n", "the type of `n`, so an integer is cut off. A decimal has at least 6 digits after the point"},
	{"COLLECT", 1, 1, bindCollect, "a", "a `MULTISET`"},
	{"COUNT", 0, 64, bindCount, "* | a, …", "`BIGINT`: the rows, or those with no NULL argument"},
	{"FIRST_VALUE", 1, 1, bindPick, "a", endDoc},
	{"JSON_ARRAYAGG", 1, 1, bindJSON, "a [NULL ON NULL]", "a JSON array in source order"},
	{"JSON_OBJECTAGG", 2, 2, bindJSON, "KEY k VALUE a [ABSENT ON NULL]", "a JSON object, with NULL values by default. A repeated or NULL key stops the job"},
	{"LAST_VALUE", 1, 1, bindPick, "a", endDoc},
	{"LISTAGG", 1, 2, bindListagg, "s [, 'separator']", "the strings in source order, with commas by default"},
	{"MAX", 1, 1, bindPick, "a", extremeDoc},
	{"MIN", 1, 1, bindPick, "a", extremeDoc},
	{"PERCENTILE", 2, 3, bindPercentile, "n, p [, frequency]", "`DOUBLE`, exact and interpolated. `p` is a constant from 0 to 1, or an array of them"},
	{"SINGLE_VALUE", 1, 1, bindPick, "a", "the one value; a second stops the job"},
	{"STDDEV", 1, 1, bindVariance, "n", spreadDoc},
	{"STDDEV_POP", 1, 1, bindVariance, "n", spreadDoc},
	{"STDDEV_SAMP", 1, 1, bindVariance, "n", spreadDoc},
	{"SUM", 1, 1, bindSum, "n", "the type of `n`, wrapping as Flink's integers do. A decimal has 38 digits, and is NULL past them"},
	{"SUM0", 1, 1, bindSum, "n", sum0Doc},
	{"VARIANCE", 1, 1, bindVariance, "n", spreadDoc},
	{"VAR_POP", 1, 1, bindVariance, "n", spreadDoc},
	{"VAR_SAMP", 1, 1, bindVariance, "n", spreadDoc},
}

// Names lists the aggregate functions.
func Names() []string {
	names := make([]string, len(declarations))
	for i, d := range declarations {
		names[i] = d.name
	}
	return names
}

// Describe returns how a function of [Names] is called, and what it gives.
func Describe(name string) (call, doc string) {
	d := declarations[declarationOf(name)]
	return d.name + "(" + d.args + ")", d.doc
}

func declarationOf(name string) int {
	return slices.IndexFunc(declarations, func(d declaration) bool { return strings.EqualFold(d.name, name) })
}

// Is reports whether name, in any case, is that of an aggregate function.
func Is(name string) bool { return declarationOf(name) >= 0 }

// Bind types a call; COUNT(*) has no arguments. It returns the inputs that must be computed for
// each row: the arguments that are not constant by rule, converted, and then the filter.
func Bind(name string, args []expr.Expr, m Modifiers) (*Function, []expr.Expr, error) {
	i := declarationOf(name)
	if i < 0 {
		return nil, nil, fmt.Errorf("%s is not an aggregate function", name)
	}
	d := declarations[i]
	if len(args) < d.least || len(args) > d.most || m.Distinct && len(args) == 0 {
		return nil, nil, fmt.Errorf("%s does not take %d arguments", d.name, len(args))
	}
	f := &Function{name: d.name, distinct: m.Distinct, filtered: m.Filter != nil}
	for i := range args {
		f.required = append(f.required, i)
	}
	inputs, err := d.bind(f, slices.Clone(args), m.Nulls)
	if err != nil {
		return nil, nil, fmt.Errorf("%s %w", d.name, err)
	}
	if m.Nulls == KeepNulls && len(f.required) == len(inputs) {
		return nil, nil, fmt.Errorf("%s always leaves NULLs out", d.name)
	}
	for _, input := range inputs {
		f.params = append(f.params, input.Type())
	}
	if m.Filter != nil {
		if kind := m.Filter.Type().Kind; kind != types.Boolean && kind != types.Null {
			return nil, nil, fmt.Errorf("FILTER needs a BOOLEAN, not %s", m.Filter.Type().Optional())
		}
		inputs = append(inputs, m.Filter)
	}
	return f, inputs, nil
}

// Spell writes the call, given its inputs' spellings. It is part of the layout of stored state.
func (f *Function) Spell(inputs []string) string {
	args := strings.Join(inputs[:len(f.params)], ", ")
	if f.distinct {
		args = "DISTINCT " + args
	}
	if args == "" {
		args = "*"
	}
	text := f.name + "(" + args + f.detail + ")"
	if f.filtered {
		text += " FILTER (WHERE " + inputs[len(f.params)] + ")"
	}
	return text
}

// CanSplit reports whether it is right and worthwhile to aggregate parts of the input, in any
// order, and to merge the results.
func CanSplit(calls []Call) bool {
	return !slices.ContainsFunc(calls, func(c Call) bool { return c.ordered || c.distinct })
}

func needNumber(arg expr.Expr) error {
	if t := arg.Type(); !t.IsNumeric() {
		return fmt.Errorf("needs a number, not %s; add a CAST", t.Optional())
	}
	return nil
}

// meanType is the type of AVG, and of the variances.
func meanType(t types.Type) types.Type {
	if t.Kind == types.Decimal {
		return types.DecimalOf(types.MaxPrecision, max(t.Scale, 6))
	}
	return t.Optional()
}

func bindCount(f *Function, args []expr.Expr, _ Nulls) ([]expr.Expr, error) {
	if f.name != "COUNT" {
		f.name, f.distinct = "COUNT", true
	}
	if !f.distinct {
		// COUNT(1) is COUNT(*).
		args = slices.DeleteFunc(args, func(arg expr.Expr) bool { l, ok := arg.(*expr.Literal); return ok && !l.IsNull() })
		f.required = f.required[:len(args)]
	}
	f.Type, f.open = types.Of(types.BigInt).Required(), func(*opening) accumulator { return &counter{} }
	return args, nil
}

func bindSum(f *Function, args []expr.Expr, _ Nulls) ([]expr.Expr, error) {
	t := args[0].Type()
	total := total{mean: f.name == "AVG", zero: strings.HasSuffix(f.name, "0"), from: t, to: t.Optional()}
	if total.mean {
		total.to = meanType(t)
	} else if t.Kind == types.Decimal {
		total.to = types.DecimalOf(types.MaxPrecision, t.Scale)
	}
	f.Type, f.ordered = total.to, t.IsFloating()
	f.Type.NotNull = total.zero && t.Kind != types.Decimal
	f.open = func(*opening) accumulator {
		if t.IsFloating() {
			return &floatSum{total: total}
		}
		return &exactSum{total: total}
	}
	return args, needNumber(args[0])
}

func bindVariance(f *Function, args []expr.Expr, _ Nulls) ([]expr.Expr, error) {
	t := args[0].Type()
	s := spread{sample: !strings.HasSuffix(f.name, "_POP"), root: strings.HasPrefix(f.name, "STDDEV"), from: t, to: meanType(t)}
	f.Type, f.ordered = s.to, t.IsFloating()
	f.open = func(*opening) accumulator {
		if t.IsFloating() {
			return &floatVariance{spread: s}
		}
		return &exactVariance{spread: s}
	}
	return args, needNumber(args[0])
}

func bindPick(f *Function, args []expr.Expr, nulls Nulls) ([]expr.Expr, error) {
	f.Type = args[0].Type().Optional()
	if f.name == "MIN" || f.name == "MAX" {
		if f.Type.IsNested() {
			return nil, fmt.Errorf("cannot compare values of type %s", f.Type)
		}
		f.distinct = false
		f.open = func(o *opening) accumulator { return newExtreme(o, f.name == "MAX") }
		return args, nil
	}
	if f.ordered = true; nulls == KeepNulls || f.name == "SINGLE_VALUE" {
		f.required = nil
	}
	if nulls == KeepNulls {
		f.detail = " RESPECT NULLS"
	}
	f.open = func(o *opening) accumulator {
		if f.name == "SINGLE_VALUE" {
			return &sequence{finish: finishSingle}
		}
		if last := f.name == "LAST_VALUE"; !o.retracts {
			return &endValue{last: last}
		} else if last {
			return &sequence{finish: finishLast}
		}
		return &sequence{finish: finishFirst}
	}
	return args, nil
}

func bindArray(f *Function, args []expr.Expr, nulls Nulls) ([]expr.Expr, error) {
	if nulls == SkipNulls {
		f.detail = " IGNORE NULLS"
	} else {
		f.required = nil
	}
	f.Type, f.ordered = types.ArrayOf(args[0].Type()), true
	f.open = func(*opening) accumulator { return &sequence{finish: finishArray} }
	return args, nil
}

func bindListagg(f *Function, args []expr.Expr, _ Nulls) ([]expr.Expr, error) {
	separator := ","
	if len(args) > 1 {
		var ok bool
		if separator, ok = expr.Constant[string](expr.Fold(args[1], time.UTC)); !ok {
			return nil, errors.New("needs a constant string as its separator")
		}
		f.detail = ", '" + separator + "'"
	}
	if !args[0].Type().IsText() {
		var err error
		if args[0], err = expr.Cast(args[0], types.String()); err != nil {
			return nil, err
		}
	}
	f.Type, f.ordered, f.required = types.String(), true, []int{0}
	f.open = func(*opening) accumulator { return &sequence{text: true, finish: finishJoined("", separator, "")} }
	return args[:1], nil
}

func bindJSON(f *Function, args []expr.Expr, nulls Nulls) ([]expr.Expr, error) {
	object, value := len(args) == 2, len(args)-1
	if object && !args[0].Type().IsText() {
		return nil, fmt.Errorf("needs a string as its key, not %s; add a CAST", args[0].Type().Optional())
	}
	var err error
	for i := range args {
		if args[i], err = expr.AsJSON(args[i]); err != nil {
			return nil, fmt.Errorf("cannot take this value: %w", err)
		}
	}
	f.required, f.detail = []int{value}, " ABSENT ON NULL"
	if nulls == KeepNulls || nulls == DefaultNulls && object {
		f.required, f.detail = nil, " NULL ON NULL"
	}
	f.Type, f.ordered = types.String().Required(), true
	f.open = func(*opening) accumulator {
		if object {
			return &sequence{finish: newObjectFinisher()}
		}
		return &sequence{text: true, finish: finishJoined("[", ",", "]")}
	}
	return args, nil
}

func bindCollect(f *Function, args []expr.Expr, _ Nulls) ([]expr.Expr, error) {
	f.Type = types.MultisetOf(args[0].Type()).Required()
	f.open = func(*opening) accumulator { return &histogram{finish: finishMultiset} }
	return args, nil
}

func bindPercentile(f *Function, args []expr.Expr, _ Nulls) ([]expr.Expr, error) {
	if err := needNumber(args[0]); err != nil {
		return nil, err
	}
	f.Type = types.Of(types.Double)
	if args[1].Type().Kind == types.Array {
		f.Type = types.ArrayOf(f.Type)
	}
	fractions, err := constantFractions(args[1], f.Type)
	if err != nil {
		return nil, err
	}
	inputs := slices.Delete(args, 1, 2)
	if len(inputs) > 1 && !inputs[1].Type().IsInteger() {
		return nil, fmt.Errorf("needs an integer as its frequency, not %s", inputs[1].Type().Optional())
	}
	for i := range inputs {
		if inputs[i], err = expr.Cast(inputs[i], types.Of([]types.Kind{types.Double, types.BigInt}[i])); err != nil {
			return nil, err
		}
	}
	f.required, f.detail = f.required[:len(inputs)], fmt.Sprint("; ", fractions)
	f.open = func(*opening) accumulator {
		return &histogram{finish: finishPercentiles(fractions, f.Type.Kind == types.Array)}
	}
	return inputs, nil
}

func constantFractions(arg expr.Expr, t types.Type) ([]float64, error) {
	invalid := errors.New("needs a constant from 0 to 1, or an array of them, as its second argument")
	cast, err := expr.Cast(arg, t)
	if err != nil {
		return nil, invalid
	}
	literal, ok := expr.Fold(cast, time.UTC).(*expr.Literal)
	if !ok || literal.IsNull() {
		return nil, invalid
	}
	values := literal.Value()
	if t.Kind == types.Array {
		_, values = column.ListOf(values)
	}
	fractions := column.Values[float64](values)
	if values.NullN() > 0 || slices.ContainsFunc(fractions, func(p float64) bool { return !(0 <= p && p <= 1) }) {
		return nil, invalid
	}
	return fractions, nil
}
