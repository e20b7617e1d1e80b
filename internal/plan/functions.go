package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator/aggregate"
	"github.com/pawl-sql/pawl/internal/sql"
)

// Function is a scalar function written in Go. pawl.Function documents its fields.
type Function struct {
	Name     string
	Func     any
	Volatile bool
}

// Functions are a program's own functions, by their names in capitals.
type Functions map[string]*expr.UserFunction

// NewFunctions checks the functions' names and signatures.
func NewFunctions(given []Function) (Functions, error) {
	functions := Functions{}
	for _, f := range given {
		name := strings.ToUpper(f.Name)
		made, err := expr.NewUserFunction(f.Name, f.Func, f.Volatile)
		switch {
		case name == "":
			err = errors.New("it needs a name")
		case functions[name] != nil:
			err = errors.New("it is given twice")
		case aggregate.Is(name):
			err = errors.New("an aggregate has that name")
		}
		if err != nil {
			return nil, fmt.Errorf("function %q: %w", f.Name, err)
		}
		functions[name] = made
	}
	return functions, nil
}

// FunctionNames lists the scalar functions, built in or not, in order.
func (s *Session) FunctionNames() []string {
	names := slices.AppendSeq(expr.Names(), maps.Keys(s.config.Functions))
	slices.Sort(names)
	return slices.Compact(names)
}

// createFunction lets a Flink script keep its CREATE FUNCTION, once the function is ported to Go.
func (s *Session) createFunction(statement *sql.CreateFunction) error {
	name := statement.Name[len(statement.Name)-1].Name
	if s.config.Functions[strings.ToUpper(name)] == nil {
		return fmt.Errorf("no Go function is named %q, and Pawl runs no Java or Python: "+
			"write it in Go, and build a program that lists it in pawl.Config.Functions", name)
	}
	return nil
}
