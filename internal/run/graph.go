// Package run computes a job's batches: it cuts the steps into stages at the exchanges, and runs
// each stage on every worker.
package run

import (
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/settings"
)

// Graph is a job laid out for running. It never changes, and is the same in every process.
type Graph struct {
	job   *plan.Job
	nodes []node
	edges []edge
	// stages holds the steps of each stage, in order.
	stages  [][]int
	sources []commit.Source
	sinks   []commit.Sink
	keepers []keeper
	workers int
	shards  int
	// processes is how many the workers are spread over, and remote is set if none is the coordinator's.
	processes int
	remote    bool
	// lettersStage is the stage that writes dead letters, after all that can make them.
	lettersStage int
	// heldBytes is the most that a batch may hold in exchanges, parcels and dead letters.
	// Operators join a batch's rows into arrays, whose offsets have 32 bits.
	heldBytes int64
}

type node struct {
	*plan.Step
	stage int
	// in and out index edges.
	in, out []int
	// port is a Read's place among the sources, or a Write's among the sinks.
	port int
	// keeper is its place among the keepers, or -1 if it keeps no state.
	keeper int
}

type edge struct {
	from, to int
	input    int
	exchange *plan.Exchange
}

// NewGraph lays a job out. results takes the rows of a SELECT.
func NewGraph(job *plan.Job, results connector.Sink) *Graph {
	g := &Graph{job: job, processes: 1, workers: job.Settings.Workers(), shards: int(job.Settings.Int(settings.MaxParallelism))}
	g.heldBytes = min(job.Settings.Size(settings.Memory)/4, 1<<30)
	places := job.Places()
	for i, step := range job.Steps {
		n := node{Step: step, keeper: -1}
		for input, from := range step.Inputs {
			e := edge{places[from.From], i, input, from.Exchange}
			n.in = append(n.in, len(g.edges))
			g.nodes[e.from].out = append(g.nodes[e.from].out, len(g.edges))
			g.edges = append(g.edges, e)
		}
		switch {
		case step.Read != nil:
			n.port = len(g.sources)
			g.sources = append(g.sources, commit.Source{Source: step.Read.Source, Table: step.Read.Table})
		case step.Write != nil:
			n.port = len(g.sinks)
			sink := commit.Sink{Sink: step.Write.Sink, Table: step.Write.Table, Fields: step.Fields, DeadLetters: g.onlyLetters(step)}
			if sink.Sink == nil {
				sink.Sink = results
			}
			g.sinks = append(g.sinks, sink)
		}
		g.nodes = append(g.nodes, n)
	}
	g.findKeepers()
	g.placeStages()
	if g.lettersStage = len(g.stages); job.DeadLetters != nil {
		g.placeStages()
	}
	return g
}

func (g *Graph) onlyLetters(step *plan.Step) bool {
	if len(step.Inputs) == 0 {
		return step == g.job.DeadLetters
	}
	return !slices.ContainsFunc(step.Inputs, func(in plan.Input) bool { return !g.onlyLetters(in.From) })
}

func (g *Graph) placeStages() {
	g.stages = nil
	for i := range g.nodes {
		n := &g.nodes[i]
		if n.Step == g.job.DeadLetters {
			n.stage = g.lettersStage
		}
		for _, in := range n.in {
			stage := g.nodes[g.edges[in].from].stage
			if n.keeper >= 0 || g.edges[in].exchange != nil {
				stage++
			}
			n.stage = max(n.stage, stage)
		}
		for len(g.stages) <= n.stage {
			g.stages = append(g.stages, nil)
		}
		g.stages[n.stage] = append(g.stages[n.stage], i)
	}
}

// Job describes the job to the batch protocol.
func (g *Graph) Job(fallback connector.Store) *commit.Job {
	s := g.job.Settings
	job := &commit.Job{
		Name: s.Text(settings.JobName), Text: g.job.Text, Once: g.job.Once,
		Sources: slices.Clone(g.sources), Sinks: g.sinks, Fallback: fallback,
		Bounds: commit.Bounds{
			Workers: g.workers, MaxRecords: s.Int(settings.BatchMaxRows), MaxBytes: streamedBatchBytes,
			Interval: s.Duration(settings.BatchInterval), RetryTimeout: s.Duration(settings.RetryTimeout),
			KeepsDeadLetters: g.job.DeadLetters != nil,
		},
	}
	if g.holdsRows() {
		job.Bounds.MaxBytes = min(streamedBatchBytes, g.heldBytes/8)
	}
	if !g.hasOutbox() { // whose rows all gather at the coordinator
		job.Bounds.MaxBytes *= int64(g.processes)
	}
	return job
}

// streamedBatchBytes bounds a batch whose rows pass straight through, and so the work that a crash repeats.
const streamedBatchBytes = 256 << 20

// holdsRows reports whether a batch's rows wait in memory, for an exchange or an outbox.
func (g *Graph) holdsRows() bool { return g.lettersStage > 1 || g.hasOutbox() }

func (g *Graph) hasOutbox() bool {
	stores := map[string]bool{}
	for _, sink := range g.sinks {
		if sink.Store() != nil && !sink.DeadLetters {
			stores[sink.Store().ID()] = true
		}
	}
	return len(stores) > 1
}
