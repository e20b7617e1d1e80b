// Package refuse makes the error for an option that is declared, and whose value will not do.
package refuse

import (
	"fmt"

	"github.com/pawl-sql/pawl/connector"
)

// Option says what is wrong with an option. The planner adds where the script gives it.
func Option(name, format string, args ...any) error {
	return &connector.OptionError{Name: name, Err: fmt.Errorf(format, args...)}
}
