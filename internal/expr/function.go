package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pawl-sql/pawl/internal/suggest"
	"github.com/pawl-sql/pawl/internal/types"
)

// function declares one overload. Overloads share a name, even across families, and a call takes
// the first whose args fit: that is how the temporal family adds to "+" and FLOOR.
type function struct {
	name    string
	aliases []string
	// args lists the parameters, as in "STRING, INT, STRING?". See parameter for the words.
	args string
	// doc is one sentence for the manual. An overload without one is left out of it.
	doc string

	// coerce, if set, checks the arguments further and may cast them. It may change the slice.
	coerce func(args []Expr) ([]Expr, error)
	// returns gives the result's type, and nulls then decides whether that is NOT NULL.
	returns typeRule
	nulls   nullRule

	// One of these three says what the function does.
	kernel binder
	// lazy is for a function that evaluates some arguments on only some rows.
	lazy func(s *site, args []evaluator) evaluator
	// expand defines the function by other expressions. It needs no returns.
	expand func(args []Expr) (Expr, error)

	// volatile marks a function of the clock or of chance, which is never folded.
	volatile bool
	// operator prints the name between, before or after the arguments.
	operator bool
	// spell, if set, prints a call that has syntax of its own.
	spell func(c *Call, args []string) string
}

type family struct {
	title     string
	functions []function
}

func families() []family {
	return []family{
		{"Comparison", comparisonFunctions()},
		{"Logic", logicFunctions()},
		{"Arithmetic", arithmeticFunctions()},
		{"Mathematics", mathFunctions()},
		{"Strings", stringFunctions()},
		{"Patterns", patternFunctions()},
		{"Hashes", hashFunctions()},
		{"Dates and times", temporalFunctions()},
		{"JSON", jsonFunctions()},
		{"Conditions", conditionalFunctions()},
		{"Conversion", conversionFunctions()},
		{"Construction and access", constructionFunctions()},
		{"Collections", collectionFunctions()},
	}
}

type typeRule func(args []Expr) (types.Type, error)

// always is the rule of a function with one result type.
func always(t types.Type) typeRule { return func([]Expr) (types.Type, error) { return t, nil } }

// ofKind is always for a type without parameters.
func ofKind(kind types.Kind) typeRule { return always(types.Of(kind)) }

// likeArg is the rule of a function that returns the type of argument i.
func likeArg(i int) typeRule {
	return func(args []Expr) (types.Type, error) { return args[i].Type(), nil }
}

type nullRule uint8

const (
	nullIfAnyArg nullRule = iota // NOT NULL if every argument is
	maybeNull
	neverNull
	asReturned // the typeRule decides
)

var catalog struct {
	once   sync.Once
	byName map[string][]*function
}

func functionsByName() map[string][]*function {
	catalog.once.Do(func() {
		catalog.byName = make(map[string][]*function)
		for _, family := range families() {
			for i := range family.functions {
				fn := &family.functions[i]
				for _, name := range append([]string{fn.name}, fn.aliases...) {
					catalog.byName[name] = append(catalog.byName[name], fn)
				}
			}
		}
	})
	return catalog.byName
}

func overloadsOf(name string) []*function { return functionsByName()[name] }

// Exists reports whether a name in capitals is that of a function or operator.
func Exists(name string) bool { return overloadsOf(name) != nil }

// Names returns the names of the functions, in order and without the operators.
func Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(functionsByName())), func(name string) bool {
		return overloadsOf(name)[0].operator || strings.Contains(name, " ")
	})
}

// NewCall applies a function or operator. The result need not be a *Call of that name, since some
// functions are defined by others. The package's comment lists the names for special syntax.
func NewCall(name string, args ...Expr) (Expr, error) {
	upper := strings.ToUpper(name)
	overloads := overloadsOf(upper)
	if overloads == nil {
		return nil, fmt.Errorf("no function is named %q%s", name, suggest.DidYouMean(name, Names()))
	}
	var signatures []string
	for _, fn := range overloads {
		if fitted, ok := fit(fn.args, args); ok {
			return fn.call(fitted)
		}
		signatures = append(signatures, "("+spellParameters(fn.args)+")")
	}
	if upper == "+" && slices.ContainsFunc(typesOf(args), types.Type.IsText) {
		return nil, fmt.Errorf("+ cannot take (%s); join text with ||, or CAST it to a number", spellTypes(args))
	}
	choices := " " + strings.Join(signatures, " or ")
	if len(choices) > 80 {
		choices = " one of\n  " + strings.Join(signatures, "\n  ")
	}
	return nil, fmt.Errorf("%s cannot take (%s); it takes%s", upper, spellTypes(args), choices)
}

func (fn *function) call(args []Expr) (_ Expr, err error) {
	defer func() {
		if err != nil && !strings.HasPrefix(err.Error(), fn.name+":") {
			err = fmt.Errorf("%s: %w", fn.name, err)
		}
	}()
	if fn.coerce != nil {
		if args, err = fn.coerce(args); err != nil {
			return nil, err
		}
	}
	if fn.expand != nil {
		return fn.expand(args)
	}
	t, err := fn.returns(args)
	if err != nil {
		return nil, err
	}
	if fn.nulls != asReturned {
		t.NotNull = fn.nulls == neverNull || fn.nulls == nullIfAnyArg && allRequired(args)
	}
	c := newCall(fn, args, t)
	if c.size > maxSize {
		return nil, fmt.Errorf("written out in full, the expression has more than %d parts", maxSize)
	}
	if fieldsLeft(t, maxSize) < 0 {
		return nil, fmt.Errorf("written out in full, its type has more than %d fields", maxSize)
	}
	return c, nil
}

// fieldsLeft takes the fields of a type, at any depth, from a budget. It stops once that is spent.
func fieldsLeft(t types.Type, budget int) int {
	for i := 0; i < len(t.Fields) && budget >= 0; i++ {
		budget = fieldsLeft(t.Fields[i].Type, budget-1)
	}
	return budget
}

func spellTypes(args []Expr) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = arg.Type().Optional().String()
		if symbol, ok := arg.(Symbol); ok {
			words[i] = string(symbol)
		}
	}
	return strings.Join(words, ", ")
}
