package join

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
)

// Interval joins inserts whose times lie near each other. It keeps a row until no row that is still
// to come can match it, and only then pads it: so it emits only inserts.
type Interval struct {
	Spec
	// Least and Most bound the right row's time less the left row's, in milliseconds, inclusively.
	Least, Most int64
	// ProcessingTime is set if a row's time is that of its micro-batch.
	ProcessingTime bool
	// Windows is set if the keys include a window. In event time, a row's time is then when that is due.
	Windows bool
}

// Layout describes the state: the rows of both sides by key and time. The bounds are no part of
// it, since timers are set to the rows' own times.
func (j *Interval) Layout() operator.Layout {
	kind := "interval join"
	if j.Windows {
		kind = "window join"
	}
	return j.layout(kind, fmt.Sprintf("in processing time: %t", j.ProcessingTime))
}

// TimeColumn makes it an operator.Absorbing.
func (j *Interval) TimeColumn(input int) int {
	if j.ProcessingTime {
		return operator.NoTime
	}
	return j.Sides[input].Time
}

// Open makes one worker's join.
func (j *Interval) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	o := &interval{
		matcher: matcher{deferred: true}, processingTime: j.ProcessingTime, closes: j.Windows && !j.ProcessingTime,
		reach:  [2]span{{j.Least, j.Most}, {-j.Most, -j.Least}},
		timers: [2]*state.Timers{env.State.Timers("left times"), env.State.Timers("right times")},
	}
	return o, o.open(&j.Spec, env)
}

// span bounds the times of a row's matches, counted from its own.
type span struct{ least, most int64 }

type interval struct {
	matcher
	processingTime bool
	// closes is set if a time that has been freed stays closed in later runs.
	closes bool
	reach  [2]span
	// timers holds each time and join key that a side has rows for.
	timers   [2]*state.Timers
	from, to []byte
}

// expired returns the greatest time of the rows that a side no longer needs at a watermark. As in
// Flink, a row right at the watermark still finds all its matches.
func (o *interval) expired(side int, watermark int64) int64 {
	if watermark == operator.NoWatermark || watermark == operator.EndOfTime {
		return watermark
	}
	return watermark - o.reach[side].most - 1
}

func (o *interval) Process(_ context.Context, input int, rows operator.Batch) (err error) {
	s, watermark := &o.sides[input], o.env.Clock.Before
	if !o.processingTime {
		if rows, err = s.timed(o.env, rows, nil); err != nil {
			return err
		}
	}
	if rows, err = o.matchable(s, rows); err != nil {
		return err
	}
	var times []int64
	if o.processingTime {
		times, watermark = slices.Repeat([]int64{o.env.Clock.Now.UnixMilli()}, rows.Rows), operator.NoWatermark
	} else {
		times = s.eventTimes(rows)
	}
	arrivals, columns, reach := s.encode(rows, times), rows.Pick(s.Stored), o.reach[input]
	err = o.probe(s, arrivals, columns, 1, func(a *arrival) (from, to []byte) {
		o.from = state.AppendTime(append(o.from[:0], a.key...), a.time+reach.least)
		o.to = state.AppendTime(append(o.to[:0], a.key...), a.time+max(reach.most+1, reach.least))
		return o.from, o.to
	})
	if err != nil {
		return err
	}
	var late []int32
	var shard state.Shard
	o.out.columns[input] = columns
	for i, a := range arrivals {
		switch {
		case a.time > o.expired(input, watermark):
			if i == 0 || !a.isBeside(&arrivals[i-1]) {
				shard = o.env.State.Shard(a.key)
				o.timers[input].Set(shard, a.time, a.key)
			}
			r := s.get(a.name)
			s.put(shard, a.name, record{count: r.count + 1, matches: min(r.matches+a.matches, 1), row: a.row})
		case a.matches > 0:
		case o.Kind.Preserves(input):
			o.out.addAlone(input, int32(i), 1, false)
		default:
			late = append(late, int32(i))
		}
	}
	if err := o.out.finish(); err != nil || len(late) == 0 {
		return err
	}
	return o.env.Late(rows, s.Fields, late)
}

func (o *interval) Flush(context.Context) error {
	clock := o.env.Clock
	watermark := clock.After
	if o.processingTime && watermark != operator.EndOfTime {
		watermark = clock.Now.UnixMilli()
	}
	for i := range o.sides {
		until := o.expired(i, watermark)
		if err := o.free(i, until); err != nil {
			return err
		}
		next, waiting := o.timers[i].Next()
		switch {
		case waiting && next <= until:
			clock.Pause(next)
		case !o.processingTime:
			clock.Hold(until)
		case waiting:
			clock.WakeAt(time.UnixMilli(next + o.reach[i].most + 1))
		}
	}
	return nil
}

// free releases the rows of a side up to a time, as far as there is room.
func (o *interval) free(side int, until int64) error {
	s, room := &o.sides[side], max(o.env.Clock.Room/len(o.sides), 1)
	return o.release(s, func(yield func(state.Entry) bool) {
		for timer := range o.timers[side].Fire(until) {
			if o.closes {
				o.env.Clock.Closed(timer.At)
			}
			o.from = state.AppendTime(append(o.from[:0], timer.Key...), timer.At)
			for e := range s.table.Prefix(o.from) {
				if room--; room < 0 {
					o.timers[side].Set(timer.Shard, timer.At, timer.Key)
					return
				}
				if !yield(e) {
					return
				}
			}
		}
	})
}
