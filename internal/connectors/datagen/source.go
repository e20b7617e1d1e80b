package datagen

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/clock"
)

const (
	split = "rows"
	// tick is how often rows fall due. Without it a job would commit as fast as it can.
	tick = 10 * time.Millisecond

	batchBytes     = 1 << 20
	maxBatchRows   = 32 << 10
	leastSpanBytes = 64 << 10
	defaultBytes   = 64 << 20
)

type source struct {
	table    string
	columns  []generator
	rowBytes int64
	// rows is how many there are, or endless.
	rows         int64
	rate         int64
	untilDrained bool
	// seed is for a job with no offset yet.
	seed uint64

	// From since on, rows fall due after the row numbered base.
	since time.Time
	base  int64
	// end is where this run stops.
	end int64
}

// offset is stored as it is laid out here, big-endian.
type offset struct {
	Version uint8
	Next    int64
	Seed    uint64
}

const offsetVersion = 1

// stretch is a span's spec: the rows from From up to, but without, To.
type stretch struct {
	From, To  int64
	Seed      uint64
	UnixMilli int64
}

func encode[T offset | stretch](value T) []byte {
	encoded, _ := binary.Append(nil, binary.BigEndian, value) // both have a fixed size
	return encoded
}

func (s *source) ID() string                    { return "datagen" }
func (s *source) Bounded() bool                 { return s.rows != endless }
func (s *source) Changes() connector.ChangeMode { return connector.InsertOnly }
func (s *source) Close() error                  { return nil }

func (s *source) position(at connector.Offsets) (offset, error) {
	o, stored := offset{Seed: s.seed}, at[split]
	if len(stored) > 0 && stored[0] > offsetVersion {
		return o, fmt.Errorf("the job's offset has version %d, and this release reads up to %d; use a newer Pawl", stored[0], offsetVersion)
	}
	if _, err := binary.Decode(stored, binary.BigEndian, &o); stored != nil && err != nil {
		return o, errors.New("the job's offset in a datagen table is damaged")
	}
	if s.since.IsZero() {
		s.since, s.base, s.end = time.Now(), o.Next, s.rows
		if s.untilDrained && !s.Bounded() {
			s.end = o.Next + min(s.rate, endless-o.Next)
		}
	}
	return o, nil
}

// due returns how many rows the rate allows now, from next on. A job that was held up makes up
// for a second at most.
func (s *source) due(next int64) int64 {
	ticks := time.Since(s.since)/tick + 1
	due := math.Ceil(float64(s.rate)*float64(ticks)/float64(time.Second/tick)) - float64(next-s.base)
	if due > float64(s.rate) {
		s.since, s.base, due = time.Now().Add(tick-time.Second), next, float64(s.rate)
	}
	return max(min(int64(min(due, 1<<62)), s.end-next), 0)
}

func (s *source) Plan(_ context.Context, request connector.Request) (connector.Plan, error) {
	at, err := s.position(request.At)
	if err != nil {
		return connector.Plan{}, err
	}
	if request.MaxBytes <= 0 {
		request.MaxBytes = defaultBytes
	}
	due := s.due(at.Next)
	rows := min(due, max(request.MaxBytes/s.rowBytes, 1))
	if request.MaxRecords > 0 {
		rows = min(rows, request.MaxRecords)
	}
	plan := connector.Plan{Splits: []connector.Split{{Name: split, Backlog: due - rows}}, Done: at.Next >= s.end}
	pieces, now := min(int64(max(request.Workers, 1)), rows*s.rowBytes/leastSpanBytes+1, rows), time.Now().UnixMilli()
	for i := range pieces {
		piece := stretch{at.Next + rows*i/pieces, at.Next + rows*(i+1)/pieces, at.Seed, now}
		plan.Spans = append(plan.Spans, connector.Span{Split: split, Spec: encode(piece), Weight: rows / pieces * s.rowBytes})
	}
	return plan, nil
}

func (s *source) Wait(ctx context.Context, offsets connector.Offsets) error {
	at, err := s.position(offsets)
	if err != nil || at.Next >= s.end || s.due(at.Next) > 0 {
		return err
	}
	ticks := math.Floor(float64(at.Next-s.base) * float64(time.Second/tick) / float64(s.rate))
	return clock.Sleep(ctx, time.Until(s.since.Add(time.Duration(ticks)*tick)))
}

func (s *source) Read(ctx context.Context, span connector.Span, out connector.Output) ([]byte, error) {
	var st stretch
	if _, err := binary.Decode(span.Spec, binary.BigEndian, &st); err != nil {
		return nil, err
	}
	step := min(batchBytes/s.rowBytes+1, maxBatchRows)
	for from := st.From; from < st.To; from += step {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		d := draw{first: uint64(from), n: int(min(step, st.To-from)), seed: st.Seed, now: time.UnixMilli(st.UnixMilli)}
		rows := connector.Batch{Columns: make([]arrow.Array, len(s.columns)), Rows: d.n, Origin: connector.Origin{Records: origin{s.table, from}}}
		for i, c := range s.columns {
			rows.Columns[i] = c.make(d)
		}
		if err := out.Emit(rows); err != nil {
			return nil, err
		}
	}
	return encode(offset{offsetVersion, st.To, st.Seed}), nil
}

type origin struct {
	table  string
	before int64
}

func (o origin) Record(i int) connector.Record {
	return connector.Record{Split: o.table, Unit: "row", Position: o.before + int64(i) + 1}
}

func (o origin) Keep() connector.Records { return o }
