package operator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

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
	filter, err := expr.Compile(c.Conditions, c.Zone)
	if err != nil {
		return nil, err
	}
	project, err := expr.Compile(c.Outputs, c.Zone)
	if err != nil {
		return nil, err
	}
	// An input of ChunkBytes may grow a little before it has to be split.
	filter.Room, project.Room = 2*ChunkBytes, 2*ChunkBytes
	return &calc{c, env, filter, project, expr.Columns(c.Outputs...)}, nil
}

type calc struct {
	*Calc
	env             Env
	filter, project *expr.Program
	projected       []int
}

func (c *calc) Process(ctx context.Context, _ int, rows Batch) error {
	passed := rows
	var selected []int32
	var faults []connector.RowError
	if len(c.Conditions) > 0 {
		if selected, faults = c.filter.Select(rows, c.env.Clock.Now); c.filter.Overflowed() {
			return c.processHalves(ctx, rows)
		} else if len(selected) < rows.Rows {
			passed = rows.Derive(TakeSome(rows.Columns, c.projected, selected), selected)
		}
	}
	columns, failed := c.project.Eval(passed, c.env.Clock.Now)
	if c.project.Overflowed() {
		return c.processHalves(ctx, rows)
	}
	passed.Columns = columns
	passed = Without(passed, failed)
	for _, fault := range failed {
		if selected != nil {
			fault.Row = int(selected[fault.Row])
		}
		faults = append(faults, fault)
	}
	if len(faults) > 0 {
		slices.SortFunc(faults, byRow)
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

// TakeSome gathers rows of the wanted columns, and leaves the other columns nil.
func TakeSome(columns []arrow.Array, wanted []int, rows []int32) []arrow.Array {
	taken := make([]arrow.Array, len(columns))
	for _, c := range wanted {
		taken[c] = column.Take(columns[c], rows)
	}
	return taken
}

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
