package expr

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
)

// Program evaluates expressions over batches. It keeps scratch space, so each worker needs its own.
type Program struct {
	// Room, if set, is the most bytes that a column of several rows may grow to. See Overflowed.
	Room int

	exprs          []Expr
	evaluators     []evaluator
	widestConstant int
	overflowed     bool
}

// Compile prepares expressions to be evaluated in a session's time zone.
func Compile(exprs []Expr, zone *time.Location) (*Program, error) {
	p := &Program{exprs: exprs, evaluators: make([]evaluator, len(exprs))}
	c := newCompiler(zone)
	for i, e := range exprs {
		n, err := c.compile(Fold(e, zone))
		if err != nil {
			return nil, err
		}
		p.evaluators[i] = n.evaluate
	}
	p.widestConstant = c.widest
	return p, nil
}

// Overflowed reports whether the last batch needed more than Room. Its results are then void, and
// it must be evaluated in parts. One row alone always has room.
func (p *Program) Overflowed() bool { return p.overflowed }

func (p *Program) newFrame(batch connector.Batch, now time.Time) *frame {
	f := &frame{columns: batch.Columns, rows: batch.Rows, now: now}
	if f.rows > 1 && p.Room > 0 {
		f.room, f.full = p.Room, p.widestConstant*f.rows > p.Room
	}
	return f
}

// Eval returns a column for each expression, and the first fault of each row that has one, in
// rising order. Such a row's values are arbitrary. now is the time that the clock's functions give.
func (p *Program) Eval(batch connector.Batch, now time.Time) ([]arrow.Array, []connector.RowError) {
	f := p.newFrame(batch, now)
	columns := make([]arrow.Array, len(p.exprs))
	for i, evaluate := range p.evaluators {
		if f.rows == 0 {
			columns[i] = column.AllNull(p.exprs[i].Type().Arrow(), 0)
		} else if !f.full {
			columns[i] = spread(evaluate(f), f.rows)
		}
	}
	p.overflowed = f.full
	return columns, f.firstFaults()
}

// Select returns the rows for which every expression is TRUE, and the faults as Eval does. A row
// with a fault is not selected. The slices are the caller's.
func (p *Program) Select(batch connector.Batch, now time.Time) ([]int32, []connector.RowError) {
	f := p.newFrame(batch, now)
	if p.overflowed = f.full; f.full || f.rows == 0 {
		return nil, nil
	}
	passed := p.passing(f)
	p.overflowed = f.full
	return passed.rows(), f.firstFaults()
}

func (p *Program) passing(f *frame) bitmap {
	passed := f.activeRows()
	for _, evaluate := range p.evaluators {
		isTrue, _ := truthOf(f.only(passed, evaluate), f.rows)
		passed.and(isTrue)
	}
	f.dropFaults(passed)
	return passed
}

// Fold replaces each deterministic part of e that reads no column by its value. A part that fails
// is left, to fail on the rows that reach it.
func Fold(e Expr, zone *time.Location) Expr {
	c, ok := e.(*Call)
	if !ok {
		return e
	}
	c = c.mapArgs(func(arg Expr) Expr { return Fold(arg, zone) })
	if c.fn.volatile || slices.ContainsFunc(c.Args, varies) {
		return c
	}
	n, err := newCompiler(zone).compile(c)
	if err != nil {
		return c
	}
	f := &frame{rows: 1}
	if value := n.evaluate(f); len(f.faults) == 0 {
		return NewLiteral(c.typ, value)
	}
	return c
}

func varies(e Expr) bool {
	switch e.(type) {
	case *Literal, Symbol:
		return false
	}
	return true
}
