package run

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/state"
)

// Keeping is what the workers need for the state and the clocks of a task.
type Keeping struct {
	// Spaces holds the stored id of each keeper. Only the first stage has it.
	Spaces []string
	// Watermarks has an entry for each step of the stage.
	Watermarks []Watermarks
	// Manifest is the parent's state.Manifest.
	Manifest []byte
	Room     int
	// Behind and Drained are those of the stage's clocks.
	Behind, Drained bool
}

// Watermarks are those of a step's operator.Clock.
type Watermarks struct{ Before, After int64 }

// Timing is what a task learned about time and state.
type Timing struct {
	// Marks holds the greatest watermark read, by source and split.
	Marks map[int]map[string]int64
	// Asked holds the requests of the operators that made any, by step.
	Asked map[int]operator.Requests
	// Edit is the worker's state.Change.Edit, after the last stage.
	Edit []byte
}

func (t *Timing) see(source int, split string, mark int64) {
	if known, ok := t.Marks[source][split]; mark == operator.NoWatermark || ok && known >= mark {
		return
	}
	if t.Marks == nil {
		t.Marks = map[int]map[string]int64{}
	}
	if t.Marks[source] == nil {
		t.Marks[source] = map[string]int64{}
	}
	t.Marks[source][split] = mark
}

// timeline follows event time through the stages of one attempt, and makes its progress. A step's
// watermark depends on all workers, which is why one that keeps state always begins a stage.
type timeline struct {
	graph      *Graph
	assignment commit.Assignment
	progress   progress
	room       int
	// flows and asked are by step. A flow is known once the step's stage has ended.
	flows []flow
	asked []operator.Requests
	// behind is set once a step has paused, and allRead if this run will read nothing more.
	behind, allRead bool
	// seen holds the Marks of all tasks.
	seen  Timing
	edits [][]byte
}

func newTimeline(g *Graph, a commit.Assignment, room int) (*timeline, []string, error) {
	stored, err := readProgress(a.Progress)
	if err != nil {
		return nil, nil, err
	}
	t := &timeline{graph: g, assignment: a, room: room, flows: make([]flow, len(g.nodes))}
	t.allRead = !slices.ContainsFunc(a.Reads, func(read commit.Read) bool { return !read.Done })
	for range g.nodes {
		t.asked = append(t.asked, operator.NoRequests())
	}
	var notices []string
	t.progress, notices, err = g.adopt(stored)
	return t, notices, err
}

func (t *timeline) inflow(n node) flow {
	flows := make([]flow, len(n.in))
	for i, in := range n.in {
		flows[i] = t.flows[t.graph.edges[in].from]
	}
	return confluence(flows)
}

// keeping returns the clocks of a stage, given that those before it have ended.
func (t *timeline) keeping(stage int) Keeping {
	k := Keeping{Manifest: t.progress.Manifest, Room: t.room, Behind: t.behind, Drained: t.allRead && !t.behind}
	for _, step := range t.graph.stages[stage] {
		k.Watermarks = append(k.Watermarks, t.watermarks(t.graph.nodes[step]))
	}
	if stage == 0 {
		for _, op := range t.progress.Operators {
			k.Spaces = append(k.Spaces, strconv.Itoa(op.ID))
		}
	}
	return k
}

func (t *timeline) watermarks(n node) Watermarks {
	if n.keeper >= 0 {
		before, in := t.progress.Operators[n.keeper].Watermark, t.inflow(n)
		if in.ended {
			return Watermarks{before, operator.EndOfTime}
		}
		return Watermarks{before, max(before, in.mark)}
	}
	marks := Watermarks{operator.NoWatermark, operator.NoWatermark}
	if len(n.out) == 1 {
		if fed := t.graph.nodes[t.graph.edges[n.out[0]].to]; fed.keeper >= 0 {
			marks.Before = t.progress.Operators[fed.keeper].Watermark
		}
	}
	return marks
}

func (t *timeline) add(timing Timing) {
	for source, marks := range timing.Marks {
		for split, mark := range marks {
			t.seen.see(source, split, mark)
		}
	}
	for step, asked := range timing.Asked {
		t.asked[step].Add(asked)
		t.behind = t.behind || asked.More
	}
	if timing.Edit != nil {
		t.edits = append(t.edits, timing.Edit)
	}
}

// endStage finds the flows of a stage, once the timings of all its tasks are added.
func (t *timeline) endStage(stage int) {
	for _, i := range t.graph.stages[stage] {
		switch n := t.graph.nodes[i]; {
		case n.Read != nil:
			t.flows[i] = t.sourceFlow(i)
		case len(n.in) == 0: // dead letters have no event time
			t.flows[i] = flow{mark: operator.NoWatermark}
		default:
			t.flows[i] = t.stepFlow(i)
		}
	}
}

func (t *timeline) sourceFlow(step int) flow {
	g, n := t.graph, t.graph.nodes[step]
	read, batchMode := t.assignment.Reads[n.port], g.job.Settings.Text(settings.RuntimeMode) == "batch"
	ended := read.Done && (n.Read.Source.Bounded() || batchMode)
	if !g.watermarked(n) {
		return flow{mark: operator.NoWatermark, ended: ended}
	}
	key := g.clockKey(n.port)
	before, ok := t.progress.Sources[key]
	if !ok {
		before = sourceClock{Mark: operator.NoWatermark, Highest: operator.NoWatermark}
	}
	clock := operator.Clock{Now: t.assignment.Now, Asked: t.asked[step]}
	after, f := before.advance(read, t.seen.Marks[n.port], g.job.Settings.Duration(settings.IdleTimeout), &clock)
	if t.progress.Sources == nil {
		t.progress.Sources = map[string]sourceClock{}
	}
	if t.progress.Sources[key], f.ended = after, ended; !ended {
		t.asked[step] = clock.Asked
	}
	return f
}

func (t *timeline) stepFlow(step int) flow {
	n := t.graph.nodes[step]
	f, asked := t.inflow(n), t.asked[step]
	if n.keeper >= 0 {
		op := &t.progress.Operators[n.keeper]
		if f.ended {
			op.Watermark = max(op.Watermark, asked.Closed)
		} else {
			op.Watermark = max(op.Watermark, f.mark)
		}
		f.mark = max(f.mark, op.Watermark)
	}
	if asked.Hold < f.mark || asked.More || f.ended && asked.Hold < operator.EndOfTime {
		// Rows that come with no further input keep the step from being idle.
		return flow{mark: min(f.mark, asked.Hold), idle: f.idle && !asked.More && !asked.Awaits, held: true, unheld: f.front()}
	}
	return f
}

// finish completes the result of the attempt.
func (t *timeline) finish(result *commit.Result) (err error) {
	asked := operator.NoRequests()
	for _, each := range t.asked {
		asked.Add(each)
	}
	if result.More = asked.More || asked.Awaits; !asked.More {
		result.Wake = asked.Wake
	}
	if t.progress.LastID == 0 {
		return nil
	}
	var manifest state.Manifest
	if err = manifest.UnmarshalBinary(t.progress.Manifest); err != nil {
		return err
	}
	if manifest, result.Delete, err = manifest.Apply(t.edits); err != nil {
		return err
	}
	result.Gauges = t.gauges(manifest)
	if t.progress.Manifest, err = manifest.MarshalBinary(); err != nil {
		return err
	}
	result.Progress, err = json.Marshal(t.progress)
	return err
}

// watermarked reports whether a source's watermark is followed. In batch mode no row is late.
func (g *Graph) watermarked(n node) bool {
	return n.Read.Watermark != nil && len(g.keepers) > 0 && g.job.Settings.Text(settings.RuntimeMode) != "batch"
}

// clockKey is what a source's clock is stored under.
func (g *Graph) clockKey(source int) string {
	id := g.sources[source].ID()
	for other := range g.sources {
		if other != source && g.sources[other].ID() == id {
			return storable(id + " as " + g.sources[source].Table)
		}
	}
	return storable(id)
}

// limits returns the tightest limits of the sinks' stores.
func (g *Graph) limits() (tightest connector.Limits) {
	for _, sink := range g.sinks {
		if sink.Sink == nil || sink.Store() == nil {
			continue
		}
		limits := sink.Store().Limits()
		if limits.Rows > 0 && (tightest.Rows == 0 || limits.Rows < tightest.Rows) {
			tightest.Rows = limits.Rows
		}
		if limits.Bytes > 0 && (tightest.Bytes == 0 || limits.Bytes < tightest.Bytes) {
			tightest.Bytes = limits.Bytes
		}
	}
	return tightest
}

// room returns each operator's Clock.Room, such that all together stay within a transaction.
func (g *Graph) room() int {
	rows := int64(128 << 10)
	for _, limit := range []int64{g.limits().Rows / 2, g.job.Settings.Int(settings.BatchMaxRows)} {
		if limit > 0 {
			rows = min(rows, limit)
		}
	}
	return max(int(rows)/g.workers/max(len(g.keepers), 1), 1)
}
