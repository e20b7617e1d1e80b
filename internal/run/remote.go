package run

import (
	"fmt"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/plan"
)

// NewRemoteGraph is NewGraph for workers that are spread over so many other processes, each of
// which has pawl.memory to itself.
func NewRemoteGraph(job *plan.Job, results connector.Sink, processes int) *Graph {
	g := NewGraph(job, results)
	g.remote, g.processes = true, min(processes, g.workers)
	return g
}

// Workers returns how many workers the job has.
func (g *Graph) Workers() int { return g.workers }

// Stages returns how many stages each attempt has.
func (g *Graph) Stages() int { return len(g.stages) }

// CanMove reports whether a worker that is opened afresh can carry on from another.
func (g *Graph) CanMove() bool { return len(g.keepers) == 0 || g.storesState() }

// CheckInflow asks for a smaller batch if the senders, each within its budget, would together
// overfill the process of one worker.
func (g *Graph) CheckInflow(task Task) error {
	var bytes int64
	for _, block := range task.Blocks {
		bytes += int64(block.Ticket.Bytes)
	}
	if bytes > g.heldBytes && !task.LastResort {
		return connector.Mark(fmt.Errorf("a worker is sent %d bytes of one batch", bytes), connector.ErrTooLarge)
	}
	return nil
}
