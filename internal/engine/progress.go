package engine

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/monitor"
	"github.com/pawl-sql/pawl/internal/operator/lookup"
	"github.com/pawl-sql/pawl/internal/wording"
)

// progress tells the user what a job is doing. It implements commit.Observer and commit.Monitor.
type progress struct {
	console *console
	// Job is the job's record on the board.
	*monitor.Job
	// tables names the job by what it writes, and is empty for a SELECT, which speaks through its rows.
	tables string
	// name is that of the job in logs and metrics.
	name   string
	once   bool
	began  time.Time
	status status

	mu      sync.Mutex
	started bool
	total   commit.Counts
	batches int64
	// redraw is set while the live line is due to be drawn.
	redraw   *time.Timer
	drawnAt  time.Time
	drawnFor int64
}

const (
	redrawEvery = 250 * time.Millisecond
	logEvery    = 10 * time.Second
)

func newProgress(j *job) *progress {
	var tables []string
	for _, sink := range j.protocol.Sinks {
		if !sink.DeadLetters && j.shown == nil {
			tables = append(tables, sink.Table)
		}
	}
	now := time.Now()
	p := &progress{console: j.engine.console, tables: strings.Join(tables, ", "), name: "query", once: j.protocol.Once, began: now, drawnAt: now}
	if j.shown == nil {
		p.name = cmp.Or(j.protocol.Name, p.tables)
	}
	board := j.engine.config.Board
	if board == nil || j.planned.Once { // a few rows of VALUES are not worth a place on it
		board = &monitor.Board{}
	}
	p.Job = board.Add(p.name, j.planned)
	p.ReadCaches(j.caches)
	return p
}

func (p *progress) Started(start commit.Start) {
	if start.Batch > 0 {
		change := ""
		if start.TextChanged {
			change = "; its SQL has changed"
		}
		p.console.info("resumed", fmt.Sprintf("%s: resuming job %q after batch %s%s", p.tables, start.Job, wording.Grouped(int64(start.Batch)), change),
			"pipeline", p.name, "batch", start.Batch, "sql_changed", start.TextChanged)
	}
	p.Resumed(start.Batch)
	for _, table := range start.NewSources {
		p.console.notice("the job has not read what " + table + " reads before, so it takes that as new input")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.started = true
	p.schedule()
}

func (p *progress) Committed(batch commit.Committed) {
	p.Job.Committed(batch)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.total.Add(batch.Counts)
	p.batches++
	p.schedule()
}

func (p *progress) Retrying(err error, pause time.Duration) {
	text := err.Error()
	if pause > 0 {
		text += fmt.Sprint("; trying again in ", pause.Round(time.Millisecond))
	}
	p.console.warn("retrying", text, "pipeline", p.name, "pause_seconds", pause.Seconds())
}

func (p *progress) schedule() {
	switch {
	case p.redraw != nil || p.once:
	case p.console.terminal != nil:
		p.redraw = time.AfterFunc(redrawEvery, p.draw)
	case p.console.log != nil:
		p.redraw = time.AfterFunc(logEvery, p.log)
	}
}

// log stands in for the live line where there is a log.
func (p *progress) log() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.redraw != nil {
		p.redraw = nil
		p.console.info("progress", p.tables+": "+p.counts(), p.attrs()...)
	}
}

func (p *progress) attrs() []any {
	return []any{"pipeline", p.name, "read", p.total.Read, "written", p.total.Written,
		"dead_letters", p.total.DeadLetters, "late", p.total.Late, "batches", p.batches}
}

func (p *progress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.redraw == nil {
		return
	}
	read, now := p.total.Read-p.drawnFor, time.Now()
	rate := "waiting for input"
	if p.redraw = nil; read > 0 {
		rate = wording.Grouped(int64(float64(read)/now.Sub(p.drawnAt).Seconds())) + " rows/s"
		p.drawnAt, p.drawnFor = now, p.total.Read
		p.redraw = time.AfterFunc(4*redrawEvery, p.draw)
	}
	p.console.show(&p.status, fmt.Sprintf("%s: %s, %s", p.tables, p.counts(), rate))
}

func (p *progress) counts() string {
	text := fmt.Sprintf("%s read, %s written", wording.Grouped(p.total.Read), wording.Grouped(p.total.Written))
	if p.total.DeadLetters > 0 {
		text += ", " + wording.Plural(p.total.DeadLetters, "dead letter", "dead letters")
	}
	if p.total.Late > 0 {
		text += ", " + wording.Grouped(p.total.Late) + " late"
	}
	return text
}

// end prints the closing summary, which counts only what was committed.
func (p *progress) end(failure error, stopped bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.redraw != nil {
		p.redraw.Stop()
		p.redraw = nil
	}
	p.console.show(&p.status, "")
	how := monitor.Done
	switch {
	case failure != nil:
		how = monitor.Failed
	case stopped:
		how = monitor.Stopped
	}
	p.End(how, failure)
	took := time.Since(p.began)
	attrs := append(p.attrs(), "state", how, "seconds", took.Seconds())
	switch {
	case !p.started || failure != nil && p.batches == 0:
	case p.tables == "":
		if p.total.DeadLetters+p.total.Late > 0 {
			p.console.notice(p.counts())
		}
	case p.once:
		p.console.info("ended", fmt.Sprintf("%s: %s inserted", p.tables, wording.Plural(p.total.Written, "row", "rows")), attrs...)
	default:
		p.console.info("ended", fmt.Sprintf("%s: %s; %s, in %s and %.2f s (%s rows/s)", p.tables, how, p.counts(),
			wording.Plural(p.batches, "batch", "batches"), took.Seconds(), wording.Grouped(int64(float64(p.total.Read)/took.Seconds()))), attrs...)
	}
}

// showCaches follows the closing summary with a line for each lookup cache that was used.
func (p *progress) showCaches(caches []lookup.Stats) {
	for _, c := range caches {
		if p.tables == "" || c.Loads == 0 {
			continue
		}
		size, place := wording.Plural(c.Size, "key", "keys"), "in "+wording.Grouped((c.Bytes+1023)>>10)+" KiB"
		if c.Full {
			size = wording.Plural(c.Size, "row", "rows")
		}
		if c.Spilled {
			place = "on disk"
		}
		if c.Failures > 0 {
			place += "; " + wording.Plural(c.Failures, "failure", "failures")
		}
		p.console.info("cache", fmt.Sprintf("%s: cache of %s: %s, %s, %s; %s %s", p.tables, c.Table,
			wording.Plural(c.Hits, "hit", "hits"), wording.Plural(c.Misses, "miss", "misses"), wording.Plural(c.Loads, "load", "loads"), size, place),
			"pipeline", p.name, "table", c.Table, "hits", c.Hits, "misses", c.Misses, "loads", c.Loads, "entries", c.Size, "bytes", c.Bytes)
	}
}
