package join

import (
	"errors"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
	"github.com/pawl-sql/pawl/internal/types"
)

var errSeveralRows = errors.New("a scalar subquery gave more than one row; aggregate it, or narrow its WHERE")

// matcher is what the operators of all joins share.
type matcher struct {
	*Spec
	env        operator.Env
	sides      [2]side
	conditions *expr.Program
	// tested lists the stored columns of each side that the conditions read.
	tested [2][]int
	out    output
	// deferred is set if rows that have no match are emitted only when they leave the state.
	deferred bool
	// single is set if a left row may have only one match.
	single bool

	// The chunk of pairs: each has the place of an arrival, and that of a candidate, which is an
	// entry of the other side. size is about the bytes of their rows.
	probes, picks []int32
	candidates    []candidate
	size          int
	all           []int32
}

type candidate struct {
	name  []byte
	shard state.Shard
	count int64
	size  int
}

func (m *matcher) open(spec *Spec, env operator.Env) (err error) {
	m.Spec, m.env, m.out = spec, env, output{spec: spec, sides: &m.sides, emit: env.Emit}
	for i, name := range []string{"left", "right"} {
		s := &m.sides[i]
		s.Side, s.index, s.table = spec.Sides[i], i, env.State.Table(name, spec.Sides[i].TTL)
		for _, c := range s.Stored {
			s.stored = append(s.stored, s.Fields[c])
		}
		s.decoded = column.NewBuilders(types.Forms(s.stored))
	}
	for _, c := range expr.Columns(spec.Conditions...) {
		if width := len(spec.Sides[left].Stored); c < width {
			m.tested[left] = append(m.tested[left], c)
		} else {
			m.tested[right] = append(m.tested[right], c-width)
		}
	}
	m.conditions, err = expr.Compile(spec.Conditions, spec.Zone)
	return err
}

// counts reports whether the rows of a side keep count of their matches.
func (m *matcher) counts(s *side) bool {
	return m.Kind.shows(s.index, false) || m.Kind.shows(s.index, true)
}

// isSet reports whether only the presence of a side's rows matters, and not their number.
func (m *matcher) isSet(s *side) bool { return s.index == right && !m.Kind.Pairs() }

// matchable returns the inserts whose keys can match. The others need no state, and are emitted at once.
func (m *matcher) matchable(s *side, rows operator.Batch) (operator.Batch, error) {
	keyed, unkeyed := s.splitNullKeys(rows, m.NullSafe)
	m.out.columns[s.index] = rows.Pick(s.Stored)
	for _, row := range unkeyed {
		m.out.addAlone(s.index, row, 1, false)
	}
	return keyed, m.out.finish()
}

func signOf(rows operator.Batch, row int) int64 {
	if rows.Change(row).Retracts() {
		return -1
	}
	return 1
}

// passing returns the places of the pairs that meet the conditions. A pair is a row of each side's columns.
func (m *matcher) passing(columns [2][]arrow.Array, rows [2][]int32) ([]int32, error) {
	n := len(rows[left])
	if len(m.Conditions) == 0 {
		return m.upTo(n), nil
	}
	pairs := operator.Batch{Rows: n}
	for side := range columns {
		pairs.Columns = append(pairs.Columns, column.TakeSome(columns[side], m.tested[side], rows[side])...)
	}
	passed, faults := m.conditions.Select(pairs, m.env.Clock.Now)
	if len(faults) > 0 {
		pairs.Columns = append(column.TakeAll(columns[left], rows[left]), column.TakeAll(columns[right], rows[right])...)
		return passed, m.env.Reject(pairs, slices.Concat(m.sides[left].stored, m.sides[right].stored), faults)
	}
	return passed, nil
}

// upTo returns 0, 1, … n-1.
func (m *matcher) upTo(n int) []int32 {
	for len(m.all) < n {
		m.all = append(m.all, int32(len(m.all)))
	}
	return m.all[:n]
}

// probe joins arrivals, whose stored columns are given, with the entries of the other side in the
// range that find gives. It adds to their matches. sign is 1 if they come and -1 if they go.
//
// The range depends on key and time alone. So arrivals that follow one another with the same share
// their candidates, which are found and decoded once in a chunk.
func (m *matcher) probe(s *side, arrivals []arrival, columns []arrow.Array, sign int64, find func(*arrival) (from, to []byte)) error {
	other := &m.sides[1-s.index]
	var err error
	var at int
	// The candidates from shared on are all those of the last arrival, unless it is -1.
	shared := -1
	add := func(candidate int) {
		m.probes, m.picks = append(m.probes, int32(at)), append(m.picks, int32(candidate))
		m.size += m.candidates[candidate].size + len(arrivals[at].row)
	}
	pairIfFull := func() bool {
		if operator.ChunkFull(len(m.probes), m.size) {
			shared, err = -1, m.pair(s, arrivals, columns, sign)
		}
		return err == nil
	}
	visit := func(e state.Entry) bool {
		r := other.read(e.Key, e.Value)
		if err = other.decode(r.row); err != nil {
			return false
		}
		m.candidates = append(m.candidates, candidate{e.Key, e.Shard, r.count, len(r.row)})
		add(len(m.candidates) - 1)
		return pairIfFull()
	}
	for at = range arrivals {
		if a := &arrivals[at]; shared >= 0 && a.isBeside(&arrivals[at-1]) && (len(m.candidates)-shared)*len(a.row) <= operator.ChunkBytes {
			for candidate := shared; candidate < len(m.candidates); candidate++ {
				add(candidate)
			}
			pairIfFull()
		} else {
			shared = len(m.candidates)
			other.table.Range(find(a))(visit)
		}
		if err != nil {
			return err
		}
	}
	return m.pair(s, arrivals, columns, sign)
}

// pair emits what comes of the chunk of pairs.
func (m *matcher) pair(s *side, arrivals []arrival, columns []arrow.Array, sign int64) error {
	probes, picks, candidates, other := m.probes, m.picks, m.candidates, &m.sides[1-s.index]
	if m.probes, m.picks, m.candidates, m.size = probes[:0], picks[:0], candidates[:0], 0; len(probes) == 0 {
		return nil
	}
	var rows [2][]int32
	m.out.columns[s.index], m.out.columns[other.index] = columns, other.decoded.Finish()
	rows[s.index], rows[other.index] = probes, picks
	passed, err := m.passing(m.out.columns, rows)
	if err != nil {
		return err
	}
	for _, i := range passed {
		c := candidates[picks[i]]
		if m.isSet(other) {
			c.count = 1
		}
		arrivals[probes[i]].matches += c.count
		flips := false
		if m.counts(other) {
			if flips, err = m.countMatch(other, c, sign); err != nil {
				return err
			}
		}
		if flips {
			m.out.addAlone(other.index, picks[i], -c.count, sign < 0)
		}
		if m.Kind.Pairs() {
			m.out.add(s.index, probes[i], picks[i], sign*c.count, true)
		}
		if flips {
			m.out.addAlone(other.index, picks[i], c.count, sign > 0)
		}
	}
	return m.out.finish()
}

// countMatch gives a stored row one match more or less, and reports whether the output must be
// told that it now has a first one, or none.
func (m *matcher) countMatch(s *side, c candidate, sign int64) (flips bool, err error) {
	r := s.get(c.name)
	had := r.matches > 0
	if had && m.deferred && !m.single {
		return false, nil
	}
	if r.matches = max(r.matches+sign, 0); m.single && r.matches > 1 {
		return false, errSeveralRows
	}
	s.put(c.shard, c.name, r)
	return had != (r.matches > 0) && !m.deferred, nil
}

// release deletes entries of a side, and emits those that the join shows by themselves.
func (m *matcher) release(s *side, entries iter.Seq[state.Entry]) error {
	var leaving []record
	size := 0
	emit := func() error {
		m.out.columns[s.index] = s.decoded.Finish()
		for i, r := range leaving {
			m.out.addAlone(s.index, int32(i), r.count, r.matches > 0)
		}
		leaving, size = leaving[:0], 0
		return m.out.finish()
	}
	for e := range entries {
		if r := s.read(e.Key, e.Value); m.Kind.shows(s.index, r.matches > 0) {
			if err := s.decode(r.row); err != nil {
				return err
			}
			leaving, size = append(leaving, r), size+len(r.row)
		}
		if s.table.Delete(e.Key); operator.ChunkFull(len(leaving), size) {
			if err := emit(); err != nil {
				return err
			}
		}
	}
	return emit()
}
