// Package operator holds the steps that rows pass through between a source and a sink.
//
// A micro-batch runs stage by stage. In its stage each operator gets its rows through Process, in
// source order, and then one Flush. All that it must remember for later batches goes into its
// keyed state, which commits with the batch's output. When a batch is aborted, operators are
// told nothing: so between Flush and the next Process they hold only caches. After a batch that
// failed midway they are opened anew, except for an io.Closer that keeps no state, which must
// therefore hold no rows between calls.
package operator

import (
	"context"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/state"
)

// Batch is the rows that operators exchange.
type Batch = connector.Batch

// ChunkRows is about how many rows an operator should emit at a time.
const ChunkRows = 4096

// Spec is an operator as planned. It never changes, and all workers of a process share it.
type Spec interface {
	// Open makes one worker's operator.
	Open(ctx context.Context, env Env) (Operator, error)
}

// Stateful is a Spec that keeps state. Every input must reach it through an exchange, whose keys
// give each row's shard.
type Stateful interface {
	Spec
	Layout() Layout
}

// Absorbing is a Spec whose output has no Origin. It names the record of a row only if that is late
// or has no time, so the records of other rows need not be kept on their way to it.
type Absorbing interface {
	Spec
	// TimeColumn returns the column of an input in which a NULL is rejected, or NoTime.
	TimeColumn(input int) int
}

// NoTime is the TimeColumn of an operator that rejects no row of its input, and finds none late.
const NoTime = -1

// Layout describes an operator's state. It is stored: an edited job gets the state back only if
// Kind and Parts are the same, to the letter, and else the user is shown the difference.
type Layout struct {
	// Kind names the operator to the user: "GROUP BY", "window aggregate", "interval join".
	Kind string
	// Parts is all that gives the stored bytes their form and meaning, such as "key: shop STRING".
	// Leave out what may change between runs: aliases, positions of columns, conditions, a TTL.
	Parts []string
}

// Operator is one worker's instance of a Spec. Its calls never overlap. One that holds
// connections also implements io.Closer.
type Operator interface {
	// Process takes rows from the numbered input. The batch's Origin lasts only for this call.
	Process(ctx context.Context, input int, rows Batch) error
	// Flush follows the last rows of a micro-batch, even if there were none.
	Flush(ctx context.Context) error
}

// Env is what a worker gives an operator.
type Env struct {
	Task connector.Task
	// Emit hands rows to the operators downstream. It ignores an empty batch.
	Emit func(Batch) error
	// Reject turns the given rows into dead letters, or fails if the job keeps none. types are
	// those of the batch's columns, by which a row with no origin is shown.
	Reject func(rows Batch, types []connector.Field, faults []connector.RowError) error
	// Late takes the rows that a watermark had already passed, and which the operator drops. It
	// counts them, and makes them dead letters if the job asks for that.
	Late func(rows Batch, types []connector.Field, late []int32) error
	// State is set for a Stateful. Open its tables in Open, and use them in Process and Flush.
	State state.Space
	// Clock is set before each micro-batch.
	Clock *Clock
}
