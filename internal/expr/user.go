package expr

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/internal/column"
)

// UserFunction is a scalar function that a program supplies as a Go function.
type UserFunction struct {
	fn         *function
	code       reflect.Value
	parameters []goType
	result     goType
}

// NewUserFunction takes the SQL signature from that of code.
func NewUserFunction(name string, code any, volatile bool) (*UserFunction, error) {
	u := &UserFunction{code: reflect.ValueOf(code)}
	if u.code.Kind() != reflect.Func || u.code.IsNil() {
		return nil, fmt.Errorf("it needs a Go function, and was given %T", code)
	}
	signature := u.code.Type()
	if signature.IsVariadic() {
		return nil, errors.New("it cannot be variadic; take a slice, and pass an ARRAY")
	}
	if n := signature.NumOut(); n != 1 && (n != 2 || signature.Out(1) != reflect.TypeFor[error]()) {
		return nil, errors.New("it must return a value, or a value and an error")
	}
	for in := range signature.Ins() {
		parameter, err := goTypeOf(in, nil)
		if err != nil {
			return nil, err
		}
		u.parameters = append(u.parameters, parameter)
	}
	var err error
	if u.result, err = goTypeOf(signature.Out(0), nil); err != nil {
		return nil, err
	}
	// Built-in names are in capitals, so no rule of the planner mistakes this for one of them.
	u.fn = &function{
		name: strings.ToLower(name), volatile: volatile, nulls: maybeNull,
		coerce: u.coerce, returns: always(u.result.sql), kernel: plain(u.run),
	}
	return u, nil
}

// Call applies the function.
func (u *UserFunction) Call(args ...Expr) (Expr, error) { return u.fn.call(slices.Clone(args)) }

func (u *UserFunction) coerce(args []Expr) (_ []Expr, err error) {
	if len(args) != len(u.parameters) {
		wanted := make([]string, len(u.parameters))
		for i, parameter := range u.parameters {
			wanted[i] = parameter.sql.String()
		}
		return nil, fmt.Errorf("it cannot take (%s); it takes (%s)", spellTypes(args), strings.Join(wanted, ", "))
	}
	for i, arg := range args {
		if _, isSymbol := arg.(Symbol); isSymbol {
			return nil, fmt.Errorf("argument %d is the keyword %s, not a value", i+1, arg)
		}
		if args[i], err = Assign(arg, u.parameters[i].sql); err != nil {
			return nil, fmt.Errorf("argument %d: %w", i+1, err)
		}
	}
	return args, nil
}

func (u *UserFunction) run(f *frame, form arrow.DataType, args []arrow.Array) arrow.Array {
	readers, values := make([]goReader, len(args)), make([]reflect.Value, len(args))
	var needed []arrow.Array
	for i, parameter := range u.parameters {
		readers[i], values[i] = parameter.reader(args[i]), reflect.New(u.code.Type().In(i)).Elem()
		if !parameter.holdsNull {
			needed = append(needed, args[i])
		}
	}
	return buildRows(f, form, f.present(needed...), func(out *column.Builder, row int) (err error) {
		for i, read := range readers {
			if err := read(values[i], row&maskOf(args[i])); err != nil {
				return fmt.Errorf("argument %d: %w", i+1, err)
			}
		}
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("it panicked: %v", cause)
			}
		}()
		results := u.code.Call(values)
		if len(results) == 2 && !results[1].IsNil() {
			return results[1].Interface().(error)
		}
		return u.result.write(out, results[0])
	})
}
