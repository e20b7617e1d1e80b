// Package plan turns statements into jobs: it binds names, rewrites, derives change modes, and
// places exchanges.
package plan

import (
	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/types"
)

// Job is what runs: one INSERT, one statement set, or one SELECT. Planning the same script
// gives the same job in every process.
type Job struct {
	// Steps come after their inputs, and sinks in the order of the script. A step may feed several.
	Steps []*Step
	// DeadLetters, if set, is the step among Steps that the engine feeds with DeadLetterFields.
	// It has no inputs, and leads to the Write of the dead-letter table.
	DeadLetters *Step
	// Settings are those in force at the job's statement.
	Settings settings.Settings
	// Text is the job's statement, by which a resumed job tells that its SQL changed.
	Text string
	// Once is set for a job that reads only VALUES. It keeps no checkpoint.
	Once bool
}

// Places returns the index of each of the Steps.
func (j *Job) Places() map[*Step]int {
	places := make(map[*Step]int, len(j.Steps))
	for i, step := range j.Steps {
		places[step] = i
	}
	return places
}

// Step is one node of a job. With no Read, Operator or Write, it passes on the rows of all its inputs.
type Step struct {
	Inputs []Input
	// Fields and Changes describe the rows that it emits, or for a Write those that it takes.
	Fields  []types.Field
	Changes connector.ChangeMode
	// Label is its line in EXPLAIN.
	Label string
	// ByPrimaryKey is set for a lookup join by the table's declared key.
	ByPrimaryKey bool

	Read     *Read
	Operator operator.Spec
	Write    *Write
}

// Input is an edge. With no Exchange, rows stay on their worker.
type Input struct {
	From     *Step
	Exchange *Exchange
}

// Exchange sends rows with equal keys to one shard, and so to one worker, in source order.
type Exchange struct {
	// Keys index the columns of From. With none, all rows go to one shard.
	Keys []int
	// Partitioner, if set, chooses the worker in place of the hash. Spread deals the rows of a very
	// frequent key to all workers. With either, the rows follow no shards, and cannot feed state.
	Partitioner connector.Partitioner
	Spread      bool
}

// Read is a source. A table that the job names twice is read once.
type Read struct {
	Table  string
	Source connector.Source
	// Watermark is the timestamp of the table's WATERMARK clause, over the step's Fields, or nil.
	Watermark expr.Expr
}

// Write is a sink. Several INSERTs into one table share one Write.
type Write struct {
	Table string
	// Sink is nil for a SELECT, whose rows go to the user.
	Sink connector.Sink
	// MostRows is the LIMIT of a SELECT that is complete once it has that many rows, and else -1.
	MostRows int64
}
