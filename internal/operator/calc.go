package operator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/rowfault"
)

// Calc filters rows and then computes columns. A row that fails either step is rejected.
//
// It treats each change alone, so of an update only the -U or only the +U may pass. That is still
// a Retract stream, in which the two need not come in pairs.
type Calc struct {
	Input      []connector.Field
	Conditions []expr.Expr
	Outputs    []expr.Expr
	Zone       *time.Location
}

// Open compiles the expressions for one worker.
func (c *Calc) Open(_ context.Context, env Env) (Operator, error) {
	// An input of ChunkBytes may grow a little before it has to be split.
	projection, err := expr.CompileProjection(c.Conditions, c.Outputs, c.Zone, 2*ChunkBytes)
	return &calc{c, env, projection}, err
}

type calc struct {
	*Calc
	env        Env
	projection *expr.Projection
}

func (c *calc) Process(ctx context.Context, _ int, rows Batch) error {
	passed, faults, fits := c.projection.Apply(rows, c.env.Clock.Now)
	if !fits {
		return c.processHalves(ctx, rows)
	}
	if len(faults) > 0 {
		if err := c.env.Reject(rows, c.Input, faults); err != nil {
			return err
		}
	}
	return c.env.Emit(passed)
}

// processHalves serves rows whose values grow too large to be held at once.
func (c *calc) processHalves(ctx context.Context, rows Batch) error {
	if err := c.Process(ctx, 0, rows.Slice(0, rows.Rows/2)); err != nil {
		return err
	}
	return c.Process(ctx, 0, rows.Slice(rows.Rows/2, rows.Rows))
}

func (*calc) Flush(context.Context) error { return nil }

func byRow(a, b connector.RowError) int { return a.Row - b.Row }

// Without returns the rows that have no fault. The faults are in rising order, one to a row.
func Without(rows Batch, faults []connector.RowError) Batch { return rowfault.Without(rows, faults) }

// NotNull rejects the rows that have a NULL where a table's Fields allow none.
type NotNull struct {
	Table  string
	Fields []connector.Field
	// Drop leaves such rows out in silence instead.
	Drop bool
}

// Open makes one worker's check.
func (n *NotNull) Open(_ context.Context, env Env) (Operator, error) { return &notNull{n, env}, nil }

type notNull struct {
	*NotNull
	env Env
}

func (n *notNull) Process(_ context.Context, _ int, rows Batch) error {
	var faults []connector.RowError
	for i, field := range n.Fields {
		nulls := column.NullsOf(rows.Columns[i])
		if !field.Type.NotNull || !nulls.Any() {
			continue
		}
		err := fmt.Errorf("column %q of table %s is NOT NULL, but the value is NULL; filter such rows out or use COALESCE", field.Name, n.Table)
		for row := range rows.Rows {
			if nulls.At(row) {
				faults = append(faults, connector.RowError{Row: row, Err: err})
			}
		}
	}
	slices.SortStableFunc(faults, byRow)
	faults = slices.CompactFunc(faults, func(a, b connector.RowError) bool { return a.Row == b.Row })
	if len(faults) > 0 && !n.Drop {
		if err := n.env.Reject(rows, n.Fields, faults); err != nil {
			return err
		}
	}
	return n.env.Emit(Without(rows, faults))
}

func (*notNull) Flush(context.Context) error { return nil }
