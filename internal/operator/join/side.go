package join

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
	"github.com/pawl-sql/pawl/internal/types"
)

var errNoTime = errors.New("the row's event time is NULL; filter such rows out or use COALESCE")

// side is one input on one worker.
//
// An entry of its table has the key: join key, time if the join has one, and then the stored row
// or, if the side is Keyed, its identity. The value is a record.
type side struct {
	Side
	index  int
	table  *state.Table
	stored []types.Field
	// decoded gathers rows from the table into columns.
	decoded column.Builders

	keys, rows, identities column.Strings
	arrivals               []arrival
	names, value           []byte
}

// record is what is stored about a row.
type record struct {
	// count is how many times the side holds the row, and matches how many rows it is joined with.
	count, matches int64
	// rowAt is where the row begins in the entry's key, unless the side is Keyed.
	rowAt int
	row   []byte
}

// arrival is an encoded row on its way into a table, or out of it.
type arrival struct {
	// name is its key in the table, and begins with key.
	key, name, row []byte
	time           int64
	matches        int64
	// unmatchable is set if its key has a NULL that equals nothing.
	unmatchable bool
}

// isBeside reports whether two arrivals have the same key and time.
func (a *arrival) isBeside(b *arrival) bool { return a.time == b.time && bytes.Equal(a.key, b.key) }

func (s *side) read(name, value []byte) record {
	count, a := binary.Varint(value)
	matches, b := binary.Uvarint(value[a:])
	rowAt, c := binary.Uvarint(value[a+b:])
	r := record{count, int64(matches), int(rowAt), value[a+b+c:]}
	if !s.Keyed {
		r.row = name[r.rowAt:]
	}
	return r
}

// get returns the record of a name, with a count of 0 if there is none.
func (s *side) get(name []byte) record {
	if value, ok := s.table.Get(name); ok {
		return s.read(name, value)
	}
	return record{}
}

// put stores a record, or deletes it if its count is 0.
func (s *side) put(shard state.Shard, name []byte, r record) {
	if r.count == 0 {
		s.table.Delete(name)
		return
	}
	s.value = binary.AppendUvarint(binary.AppendVarint(s.value[:0], r.count), uint64(r.matches))
	if s.Keyed {
		s.value = append(append(s.value, 0), r.row...)
	} else {
		s.value = binary.AppendUvarint(s.value, uint64(len(name)-len(r.row)))
	}
	s.table.Put(shard, name, s.value)
}

// encode returns the rows as arrivals, which last until its next call. times may be nil.
func (s *side) encode(rows operator.Batch, times []int64) []arrival {
	s.keys = column.EncodeRows(s.keys, rows.Pick(s.Keys), rows.Rows)
	s.rows = column.EncodeRows(s.rows, rows.Pick(s.Stored), rows.Rows)
	identities := s.rows
	if s.Keyed {
		s.identities = column.EncodeRows(s.identities, rows.Pick(s.Identity), rows.Rows)
		identities = s.identities
	}
	names := slices.Grow(s.names[:0], len(s.keys.Data)+len(times)*state.TimeBytes+len(identities.Data))
	s.arrivals = slices.Grow(s.arrivals[:0], rows.Rows)
	for i := range rows.Rows {
		a, start := arrival{key: s.keys.At(i), row: s.rows.At(i)}, len(names)
		if names = append(names, a.key...); times != nil {
			a.time, names = times[i], state.AppendTime(names, times[i])
		}
		names = append(names, identities.At(i)...)
		a.name = names[start:]
		s.arrivals = append(s.arrivals, a)
	}
	s.names = names
	return s.arrivals
}

// eventTimes returns the time of each row in milliseconds.
func (s *side) eventTimes(rows operator.Batch) []int64 {
	times, perMilli := make([]int64, rows.Rows), s.Fields[s.Time].Type.TicksPerSecond()/1000
	for i, ticks := range column.Values[int64](rows.Columns[s.Time]) {
		if times[i] = ticks / perMilli; ticks%perMilli < 0 {
			times[i]--
		}
	}
	return times
}

// timed rejects the rows that have no event time, except those that pass the test.
func (s *side) timed(env operator.Env, rows operator.Batch, excused func(connector.Change) bool) (operator.Batch, error) {
	var faults []connector.RowError
	nulls := column.NullsOf(rows.Columns[s.Time])
	for i := 0; nulls.Any() && i < rows.Rows; i++ {
		if nulls.At(i) && (excused == nil || !excused(rows.Change(i))) {
			faults = append(faults, connector.RowError{Row: i, Err: errNoTime})
		}
	}
	if len(faults) == 0 {
		return rows, nil
	}
	return operator.Without(rows, faults), env.Reject(rows, s.Fields, faults)
}

// nullKeys holds the NULLs of a batch's keys that equal nothing.
type nullKeys []column.Nulls

func (k nullKeys) at(row int) bool {
	return slices.ContainsFunc(k, func(n column.Nulls) bool { return n.At(row) })
}

func (s *side) nullKeys(rows operator.Batch, nullSafe []bool) (nulls nullKeys) {
	for i, key := range s.Keys {
		if n := column.NullsOf(rows.Columns[key]); n.Any() && !nullSafe[i] {
			nulls = append(nulls, n)
		}
	}
	return nulls
}

// splitNullKeys returns the rows that can match, and the places of those whose key rules that out.
func (s *side) splitNullKeys(rows operator.Batch, nullSafe []bool) (operator.Batch, []int32) {
	nulls := s.nullKeys(rows, nullSafe)
	if nulls == nil {
		return rows, nil
	}
	var keyed, unkeyed []int32
	for i := range rows.Rows {
		if nulls.at(i) {
			unkeyed = append(unkeyed, int32(i))
		} else {
			keyed = append(keyed, int32(i))
		}
	}
	return rows.Take(keyed), unkeyed
}

func (s *side) decode(row []byte) error {
	_, err := s.decoded.Decode(row)
	return err
}

// columnsOf decodes the rows of arrivals.
func (s *side) columnsOf(arrivals []arrival) ([]arrow.Array, error) {
	for i := range arrivals {
		if err := s.decode(arrivals[i].row); err != nil {
			return nil, err
		}
	}
	return s.decoded.Finish(), nil
}
