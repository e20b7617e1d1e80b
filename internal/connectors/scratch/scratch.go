// Package scratch is how a connector makes and removes the tables of pawl verify.
package scratch

import (
	"context"
	"fmt"
	"strings"
)

// Mark is in the name of every scratch table, before a random part.
const Mark = "pawl_verify_"

// Sink is a sink whose table can be made for a while. Its numeric columns are BIGINT.
type Sink interface {
	// Scratch creates the table, unless a run would. It refuses a name that lacks the Mark.
	// If it may have made anything it returns remove, even with an error.
	Scratch(ctx context.Context) (remove Remover, err error)
}

// Remover removes a table with its rows. It may be repeated, and a missing table is no error.
type Remover func(context.Context) error

// Check keeps a connector from taking a user's table for a scratch one.
func Check(names ...string) error {
	for _, name := range names {
		if !strings.Contains(name, Mark) {
			return fmt.Errorf("%q is not the name of a scratch table", name)
		}
	}
	return nil
}
