package run

import (
	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
)

// Task is one worker's part of one stage of an attempt.
type Task struct {
	// The assignment's Reads hold only this worker's spans, and its Letters only this worker's.
	commit.Assignment
	Keeping
	Stage int
	// Blocks are the rows that earlier stages sent to this worker for this stage, in source order.
	Blocks []Block
}

// Block is rows on their way along an edge to a later stage.
type Block struct {
	Edge   int
	Worker int
	Rows   connector.Batch
	// Ticket stands for Rows while those travel between processes by another way.
	Ticket Ticket
}

// Ticket names a block among those of an attempt.
type Ticket struct {
	// Stage and From are those of the task that sent it, and Number its place in the report.
	Stage, From, Number int
	Bytes               int
	HasOrigin           bool
}

// Report is what a worker made of a task.
type Report struct {
	// Result holds only this task's share.
	commit.Result
	Timing
	Blocks []Block
}

// deal gives each worker a run of spans of about equal weight. The runs follow the order of the
// workers, so rows taken worker by worker are in source order.
func deal(spans []connector.Span, workers int) [][]connector.Span {
	var total, before float64
	for _, span := range spans {
		total += float64(max(span.Weight, 1))
	}
	hands := make([][]connector.Span, workers)
	for _, span := range spans {
		weight := float64(max(span.Weight, 1))
		worker := min(int((before+weight/2)/total*float64(workers)), workers-1)
		if len(spans) == 1 {
			worker = 0
		}
		hands[worker] = append(hands[worker], span)
		before += weight
	}
	return hands
}
