package join

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
)

// Temporal joins each left row, once the watermark has reached it, with the version of its key
// that was current at its time. The join key is the primary key of the right side.
//
// Waiting rows are stored under their time, key and row. Versions are stored under their key and
// time, as a byte that says whether the key exists, and then its row.
type Temporal struct{ Spec }

const (
	deleted = 0
	exists  = 1
)

// Layout describes the state: the waiting rows, and the versions.
func (j *Temporal) Layout() operator.Layout { return j.layout("temporal join") }

// TimeColumn makes it an operator.Absorbing.
func (j *Temporal) TimeColumn(input int) int { return j.Sides[input].Time }

// Open makes one worker's join.
func (j *Temporal) Open(_ context.Context, env operator.Env) (operator.Operator, error) {
	o := &temporal{superseding: env.State.Timers("version times")}
	return o, o.open(&j.Spec, env)
}

type temporal struct {
	matcher
	// superseding holds the time and key of each version that the watermark has yet to reach.
	superseding *state.Timers
	name, value []byte
	// The chunk of left rows that are due: how often each comes, and whether it has a version.
	due       []int64
	versioned []int32
	dueBytes  int
}

func (o *temporal) Process(_ context.Context, input int, rows operator.Batch) error {
	s := &o.sides[input]
	rows, err := s.timed(o.env, rows, func(c connector.Change) bool { return input == right && c.Retracts() })
	if err != nil {
		return err
	}
	if input == right {
		rows, _ = s.splitNullKeys(rows, o.NullSafe)
		o.addVersions(s, rows)
		return nil
	}
	times := s.eventTimes(rows)
	for i, a := range s.encode(rows, nil) {
		o.name = append(state.AppendTime(o.name[:0], times[i]), a.name...)
		s.put(o.env.State.Shard(a.key), o.name, record{count: s.get(o.name).count + signOf(rows, i), row: a.row})
	}
	return nil
}

func (o *temporal) addVersions(s *side, rows operator.Batch) {
	times, untimed := s.eventTimes(rows), column.NullsOf(rows.Columns[s.Time])
	for i, a := range s.encode(rows, nil) {
		switch rows.Change(i) {
		case connector.UpdateBefore: // the version stays true of its own time
			continue
		case connector.Delete:
			o.value = append(o.value[:0], deleted)
		default:
			o.value = append(append(o.value[:0], exists), a.row...)
		}
		at := times[i]
		if untimed.At(i) { // a delete that has only its key takes back the last version, as a full one does
			last, ok := o.version(a.key, operator.EndOfTime-1)
			if !ok {
				continue
			}
			at = state.TimeOf(last.Key[len(a.key):])
		}
		shard := o.env.State.Shard(a.key)
		o.name = state.AppendTime(append(o.name[:0], a.key...), at)
		s.table.Put(shard, o.name, o.value)
		o.superseding.Set(shard, at, a.key)
	}
}

// after returns the bound below which lie the versions of a key up to a time.
func (o *temporal) after(key []byte, at int64) []byte {
	o.name = state.AppendTime(append(o.name[:0], key...), at+1)
	return o.name
}

func (o *temporal) version(key []byte, at int64) (state.Entry, bool) {
	for e := range o.sides[right].table.RangeBack(key, o.after(key, at)) {
		return e, true
	}
	return state.Entry{}, false
}

func (o *temporal) Flush(context.Context) error {
	clock, s := o.env.Clock, &o.sides[left]
	// At the end of bounded input versions are kept for a later run, back to what has been joined.
	taken, settled := 0, clock.After
	if settled == operator.EndOfTime {
		settled = clock.Before
	}
	for e := range s.table.Range(nil, nil) {
		at := state.TimeOf(e.Key)
		if at > clock.After {
			break
		}
		if clock.Full(taken) {
			clock.Pause(at)
			settled = min(settled, at)
			break
		}
		if err := o.take(e, at); err != nil {
			return err
		}
		clock.Closed(at)
		taken++
	}
	o.forget(settled)
	return o.emitDue()
}

// take moves a waiting row into the chunk, with its version.
func (o *temporal) take(e state.Entry, at int64) error {
	s := &o.sides[left]
	r := s.read(e.Key, e.Value)
	if err := s.decode(r.row); err != nil {
		return err
	}
	if v, ok := o.version(e.Key[state.TimeBytes:r.rowAt], at); ok && v.Value[0] == exists {
		if err := o.sides[right].decode(v.Value[1:]); err != nil {
			return err
		}
		o.versioned, o.dueBytes = append(o.versioned, int32(len(o.due))), o.dueBytes+len(v.Value)
	}
	o.dueBytes += len(r.row)
	s.table.Delete(e.Key)
	if o.due = append(o.due, r.count); operator.ChunkFull(len(o.due), o.dueBytes) {
		return o.emitDue()
	}
	return nil
}

func (o *temporal) emitDue() error {
	due, versioned := o.due, o.versioned
	if o.due, o.versioned, o.dueBytes = due[:0], versioned[:0], 0; len(due) == 0 {
		return nil
	}
	o.out.columns = [2][]arrow.Array{o.sides[left].decoded.Finish(), o.sides[right].decoded.Finish()}
	passed, err := o.passing(o.out.columns, [2][]int32{versioned, o.upTo(len(versioned))})
	if err != nil {
		return err
	}
	for row, n := range due {
		if len(passed) > 0 && int(versioned[passed[0]]) == row {
			o.out.add(left, int32(row), passed[0], n, true)
			passed = passed[1:]
		} else {
			o.out.addAlone(left, int32(row), n, false)
		}
	}
	return o.out.finish()
}

// forget deletes the versions that no row from the given time on can see.
func (o *temporal) forget(settled int64) {
	table, room := o.sides[right].table, o.env.Clock.Room
	for timer := range o.superseding.Fire(settled) {
		current := true
		for e := range table.RangeBack(timer.Key, o.after(timer.Key, settled)) {
			if !current || e.Value[0] == deleted {
				table.Delete(e.Key)
			}
			current = false
		}
		if room--; room == 0 {
			o.env.Clock.Pause(operator.EndOfTime)
			return
		}
	}
}
