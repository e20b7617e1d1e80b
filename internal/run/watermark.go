package run

import (
	"slices"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
)

// flow is how far event time has come in a stream of rows.
type flow struct {
	// mark is never EndOfTime: ended says that.
	mark        int64
	idle, ended bool
	// held is set if an operator keeps mark below unheld, for rows that it may yet emit.
	held   bool
	unheld int64
}

// front is how far the flow's sources have come.
func (f flow) front() int64 {
	if f.held {
		return max(f.mark, f.unheld)
	}
	return f.mark
}

// confluence joins flows. Those that are idle or have ended hold nothing back. If all are, the one
// whose sources have come furthest decides, so that a quiet spell does not make held rows late.
func confluence(flows []flow) flow {
	least, lead, ended := operator.EndOfTime, flow{mark: operator.NoWatermark}, true
	for _, f := range flows {
		if ended = ended && f.ended; !f.idle && !f.ended {
			least = min(least, f.mark)
		}
		if f.front() > lead.front() || f.front() == lead.front() && f.mark < lead.mark {
			lead = f
		}
	}
	if least == operator.EndOfTime {
		lead.idle, lead.ended = !ended, ended
		return lead
	}
	return flow{mark: least}
}

// sourceClock is a source's event time. It is stored.
type sourceClock struct {
	Mark int64 `json:"mark"`
	// Highest is the greatest mark of any split, those that are gone included.
	Highest int64 `json:"highest"`
	// Quiet is the Unix millisecond since which the source has had no split, or 0.
	Quiet  int64        `json:"quiet,omitempty"`
	Splits []splitClock `json:"splits,omitempty"`
}

type splitClock struct {
	// Name is bytes, since a file's name need not be UTF-8.
	Name []byte `json:"name"`
	Mark int64  `json:"mark"`
	// Quiet is the Unix millisecond since which the split has had nothing to read, or 0.
	Quiet int64 `json:"quiet,omitempty"`
}

// settleTime is how soon a source is looked at again, to see if the splits that hold its watermark
// back were files that are now read to their end.
const settleTime = 200 * time.Millisecond

// advance returns the clock after a batch that saw the given marks, by split. It asks for a batch
// at the time when waiting alone may move the watermark.
func (c sourceClock) advance(read commit.Read, seen map[string]int64, timeout time.Duration, clock *operator.Clock) (sourceClock, flow) {
	now := clock.Now.UnixMilli()
	// quiet returns since when there has been nothing to read, and whether that is long enough.
	quiet := func(since int64) (int64, bool) {
		if timeout <= 0 {
			return 0, false
		}
		if since == 0 {
			since = now
		}
		due := since + max(timeout.Milliseconds(), 1)
		if now < due {
			clock.WakeAt(time.UnixMilli(due))
		}
		return since, now >= due
	}
	known := make(map[string]splitClock, len(c.Splits))
	for _, split := range c.Splits {
		known[string(split.Name)] = split
	}
	busy := make(map[string]bool, len(read.Spans))
	for _, span := range read.Spans {
		busy[span.Split] = true
	}
	next := sourceClock{Highest: c.Highest}
	for _, mark := range seen {
		next.Highest = max(next.Highest, mark)
	}
	var flows []flow
	for _, s := range read.Splits {
		split, ok := known[s.Name]
		if !ok {
			split = splitClock{Name: []byte(s.Name), Mark: operator.NoWatermark}
		}
		if mark, ok := seen[s.Name]; ok {
			split.Mark = max(split.Mark, mark)
		}
		if busy[s.Name] || s.Backlog > 0 {
			split.Quiet = 0
		}
		f := flow{mark: split.Mark}
		if s.Backlog == 0 {
			split.Quiet, f.idle = quiet(split.Quiet)
		}
		if flows = append(flows, f); split.Mark != operator.NoWatermark || split.Quiet != 0 {
			next.Splits = append(next.Splits, split)
		}
	}
	f := confluence(flows)
	if f.ended = false; len(flows) == 0 {
		next.Quiet, f.idle = quiet(c.Quiet)
	}
	if len(flows) == 0 || f.idle {
		f.mark = next.Highest
	}
	f.mark = max(f.mark, c.Mark)
	if next.Mark = f.mark; len(busy) > 0 && next.Mark < next.Highest {
		clock.WakeAt(clock.Now.Add(settleTime))
	}
	return next, f
}

// watermarker evaluates a source's WATERMARK clause.
type watermarker struct {
	program      *expr.Program
	ticksInMilli int64
}

func newWatermarker(watermark expr.Expr, zone *time.Location) (*watermarker, error) {
	program, err := expr.Compile([]expr.Expr{watermark}, zone)
	return &watermarker{program, watermark.Type().TicksPerSecond() / 1000}, err
}

// highest returns the greatest watermark of some rows. A row whose watermark is NULL or fails has none.
func (m *watermarker) highest(rows connector.Batch, now time.Time) int64 {
	columns, faults := m.program.Eval(rows, now)
	nulls, ticks := column.NullsOf(columns[0]), operator.NoWatermark
	if !nulls.Any() && len(faults) == 0 {
		ticks = slices.Max(column.Values[int64](columns[0]))
	} else {
		for row, value := range column.Values[int64](columns[0]) {
			if len(faults) > 0 && faults[0].Row == row {
				faults = faults[1:]
			} else if !nulls.At(row) {
				ticks = max(ticks, value)
			}
		}
	}
	if ticks == operator.NoWatermark {
		return ticks
	}
	if ticks%m.ticksInMilli < 0 {
		return ticks/m.ticksInMilli - 1
	}
	return ticks / m.ticksInMilli
}
