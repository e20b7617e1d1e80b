package run

import (
	"context"
	"maps"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
)

// Pool takes a job's workers through the stages of each attempt, wherever they are. It implements
// commit.Workers.
type Pool struct {
	// Crew has the workers. It may be replaced before Open.
	Crew
	graph *Graph
	// room is the operators' Clock.Room.
	room int
	// Notice, if set, hears which state an edited job drops, and which it starts without.
	Notice func(string)
}

// NewPool returns workers that are not yet open, as goroutines of this process.
func NewPool(graph *Graph) *Pool {
	return &Pool{Crew: &goroutines{graph: graph, workers: make([]*Worker, graph.workers)}, graph: graph, room: graph.room()}
}

// Check refuses a checkpoint whose state does not fit the job.
func (p *Pool) Check(progress []byte) error {
	stored, err := readProgress(progress)
	if err == nil {
		_, _, err = p.graph.adopt(stored)
	}
	return err
}

// Run computes an attempt, a stage at a time.
func (p *Pool) Run(ctx context.Context, a commit.Assignment) (commit.Result, error) {
	ctx, endAttempt := context.WithCancel(ctx)
	defer endAttempt()
	g := p.graph
	result := commit.Result{Offsets: make([]connector.Offsets, len(g.sources))}
	if a.LastResort {
		p.room = (p.room + 1) / 2
	}
	timeline, notices, err := newTimeline(g, a, p.room)
	if err != nil {
		return result, err
	}
	if p.Notice != nil && a.Parent != "" {
		for _, notice := range notices {
			p.Notice(notice)
		}
	}
	tasks := make([]Task, g.workers)
	for i := range tasks {
		tasks[i].Assignment = a
		tasks[i].Reads = slices.Clone(a.Reads)
		if i > 0 {
			tasks[i].Letters = nil
		}
	}
	for source, read := range a.Reads {
		for worker, spans := range deal(read.Spans, g.workers) {
			tasks[worker].Reads[source].Spans = spans
		}
	}
	waiting := make([][]Block, len(g.stages))
	for stage := range g.stages {
		keeping := timeline.keeping(stage)
		for i := range tasks {
			tasks[i].Stage, tasks[i].Keeping, tasks[i].Blocks = stage, keeping, nil
		}
		for _, block := range waiting[stage] {
			tasks[block.Worker].Blocks = append(tasks[block.Worker].Blocks, block)
		}
		waiting[stage] = nil // so that the workers free the rows as they go
		reports, err := p.RunStage(ctx, tasks)
		for _, report := range reports {
			merge(&result, report.Result)
			timeline.add(report.Timing)
			for _, block := range report.Blocks {
				due := g.nodes[g.edges[block.Edge].to].stage
				waiting[due] = append(waiting[due], block)
			}
		}
		if err != nil {
			return result, err
		}
		timeline.endStage(stage)
	}
	err = timeline.finish(&result)
	return result, err
}

// merge adds a task's share to a result. Shares come in source order, so a split's last offset wins.
func merge(result *commit.Result, share commit.Result) {
	for source, offsets := range share.Offsets {
		if result.Offsets[source] == nil {
			result.Offsets[source] = connector.Offsets{}
		}
		maps.Copy(result.Offsets[source], offsets)
	}
	result.Receipts = append(result.Receipts, share.Receipts...)
	result.Parcels = append(result.Parcels, share.Parcels...)
	result.Put = append(result.Put, share.Put...)
	result.Counts.Add(share.Counts)
	result.Overhead += share.Overhead
	if share.Sole != nil {
		result.Sole = share.Sole
	}
}
