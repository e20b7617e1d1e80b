package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/settings"
)

// Replay has a job read its dead letters in place of its sources.
//
// It stays the same job, with one checkpoint and one state. How far each source has come through the
// dead-letter table is committed with the rows, like any offset, so each letter is taken once. One
// that fails again is written anew, past where this run ends.
type Replay struct {
	// Detour is the commit.Source.Detour of every source.
	Detour string

	job *plan.Job
	// places has the place of each of replayColumns in the batches that are read.
	places    []int
	rawIsText bool

	mu     sync.Mutex
	passed map[letterPlace]bool
}

type letterPlace struct {
	split    string
	position int64
}

var replayColumns = []string{"job", "source", "position", "raw", "replay_from", "replay_into"}

// NewReplay changes job, given the connector and the declaration of its dead-letter table.
func NewReplay(job *plan.Job, from connector.Connector, table connector.Table) (*Replay, error) {
	r, scan := &Replay{job: job, places: make([]int, len(replayColumns)), passed: map[letterPlace]bool{}}, connector.Scan{UntilDrained: true}
	missing := slices.Clone(replayColumns)
	for c, f := range table.Columns {
		i := slices.Index(replayColumns, f.Name)
		if i < 0 {
			continue
		}
		want := plan.DeadLetterFields[slices.IndexFunc(plan.DeadLetterFields, func(d connector.Field) bool { return d.Name == f.Name })].Type
		if f.Type.Kind != want.Kind && (f.Name != "raw" || !f.Type.IsText()) || f.Type.Precision < want.Precision {
			return nil, fmt.Errorf("to replay from table %s, its column %q must be %s", table.Name, f.Name, want)
		}
		r.rawIsText = r.rawIsText || f.Name == "raw" && f.Type.IsText()
		r.places[i], scan.Columns = len(scan.Columns), append(scan.Columns, c)
		missing = slices.DeleteFunc(missing, func(name string) bool { return name == f.Name })
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("the letters in table %s cannot be replayed, because it has no column %s. "+
			"For later letters, give '%s' a new table with these columns, or a name that is not declared; "+
			"to recover earlier ones, mend their records and feed them to the source again", table.Name, strings.Join(missing, ", "), settings.DeadLetterTable)
	}
	noOffsets := fmt.Errorf("the letters in table %s cannot be replayed, because it has no offsets to tell new ones by; keep dead letters in a queue, a topic, a stream or files", table.Name)
	if from.NewSource == nil {
		return nil, noOffsets
	}
	for _, step := range job.Steps {
		if step.Read == nil {
			continue
		}
		letters, err := from.NewSource(table, scan)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", table.Name, err)
		}
		if _, seeks := letters.(connector.Seeker); !seeks {
			return nil, errors.Join(noOffsets, letters.Close())
		}
		// Old records say nothing of how far event time has come.
		r.Detour, step.Read.Watermark = letters.ID(), nil
		step.Read.Source = &replaySource{Source: step.Read.Source, Replay: r, letters: letters, table: step.Read.Table}
	}
	var err error
	job.Settings, _, err = job.Settings.With(settings.LateRows, "true") // or a letter would vanish
	return r, err
}

// Passed returns how many of the job's letters were passed over, as they cannot be replayed.
func (r *Replay) Passed() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.passed)
}

// replaySource has the ID and the columns of a table, and the splits of the dead-letter table.
type replaySource struct {
	connector.Source
	*Replay
	letters connector.Source
	table   string
}

// Bounded is false, since the end of the letters must close no window.
func (s *replaySource) Bounded() bool { return false }

func (s *replaySource) Close() error { return errors.Join(s.Source.Close(), s.letters.Close()) }

func (s *replaySource) Wait(ctx context.Context, at connector.Offsets) error {
	return s.letters.Wait(ctx, at)
}

// Plan begins at the oldest letter, whatever the table's options say, and leaves its consumer alone.
func (s *replaySource) Plan(ctx context.Context, request connector.Request) (p connector.Plan, err error) {
	var start connector.Offsets
	if request.Trial = true; len(request.At) == 0 {
		if start, err = s.letters.(connector.Seeker).Seek(ctx, nil, connector.Target{}); err != nil {
			return p, fmt.Errorf("its dead letters: %w", err)
		}
		request.At = start
	}
	if p, err = s.letters.Plan(ctx, request); err != nil {
		return p, fmt.Errorf("its dead letters: %w", err)
	}
	if len(start) > 0 {
		maps.Copy(start, p.Moved)
		p.Moved = start
	}
	return p, nil
}

func (s *replaySource) Read(ctx context.Context, span connector.Span, out connector.Output) ([]byte, error) {
	return s.letters.Read(ctx, span, &replayer{s, ctx, out.(*reader)})
}

func (s *replaySource) Reread(ctx context.Context, record connector.Record, out connector.Output) error {
	source, rereads := s.Source.(connector.Rereader)
	if !rereads {
		return errors.New("its connector cannot read a dead letter again")
	}
	return source.Reread(ctx, record, out)
}

// replayer takes letters, and has the records of its own source read again.
type replayer struct {
	*replaySource
	ctx context.Context
	to  *reader
}

func (r *replayer) Reject(bad *connector.BadRecord) error {
	return fmt.Errorf("a dead letter cannot be read: %s", bad.Error())
}

func (r *replayer) Emit(letters connector.Batch) error {
	w, columns := r.to.worker, letters.Pick(r.places)
	defer func() { w.onlyInto = "" }()
	for row := range letters.Rows {
		text := func(c int) string {
			if column.NullsOf(columns[c]).At(row) {
				return ""
			}
			return strings.Clone(column.StringsOf(columns[c]).Text(row))
		}
		job, from, into := text(0), text(4), text(5)
		record := connector.Record{Split: text(1), Unit: "position", Position: column.Values[int64](columns[2])[row], Raw: []byte(text(3))}
		if r.rawIsText && strings.Contains(text(3), "\uFFFD") {
			record.Raw = nil // some bytes may have been lost
		}
		switch {
		case job != storable(w.home.Job):
		case from == "":
			r.pass(letters, row)
		case !slices.ContainsFunc(r.job.Steps, func(s *plan.Step) bool { return s.Read != nil && s.Read.Table == from }):
			return fmt.Errorf("a dead letter is from table %s, which the job no longer reads; put the table back under that name for the replay", from)
		case from != r.table:
		case into != "" && !w.graph.feedsOnce(from, into):
			return fmt.Errorf("a dead letter is owed to table %s alone, and the job no longer has one INSERT from %s into it; put that back for the replay", into, from)
		default:
			w.onlyInto = into
			if err := r.Reread(r.ctx, record, r.to); err != nil {
				return err
			}
		}
	}
	return nil
}

// pass notes a letter by its place, so that a batch which is tried again does not count it twice.
func (r *Replay) pass(letters connector.Batch, row int) {
	place, _ := letters.Origin.Of(row)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.passed[letterPlace{place.Split, place.Position}] = true
}

// feedsOnce reports whether a source leads to a sink by steps that feed no other.
func (g *Graph) feedsOnce(source, sink string) bool {
	read, found := g.only(func(n node) bool { return n.Read != nil && n.Read.Table == source })
	if !found {
		return false
	}
	var reached []string
	for _, out := range g.nodes[read].out {
		if sinks := g.sinksAfter(g.edges[out].to); slices.Contains(sinks, sink) {
			reached = joined(reached, sinks)
		}
	}
	return len(reached) == 1
}

func (g *Graph) sinksAfter(step int) (tables []string) {
	for i, n := range g.nodes {
		if n.Write != nil && g.ways(step, i) > 0 {
			tables = append(tables, n.Write.Table)
		}
	}
	return tables
}

// skips reports whether the record being replayed is not for the step, because its sink has it already.
func (w *Worker) skips(step int) bool {
	return w.onlyInto != "" && !slices.Contains(w.graph.sinksAfter(step), w.onlyInto)
}
