// Package lookup joins each row of a stream with the rows that a table holds for its key.
package lookup

import (
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
)

// Join is a lookup join. It keeps the order of its input, and each row's kind of change.
type Join struct {
	Table Table
	Input []connector.Field
	// Keys and Keep index Input. The output is the Keep columns, then Outputs.
	Keys, Keep []int
	// Conditions read the columns of the input, followed by those of the table.
	Conditions []expr.Expr
	// Outputs read the columns of the table.
	Outputs []expr.Expr
	// Outer keeps a row that has no match, with NULL for the Outputs.
	Outer bool
	// Marks, with Outer, adds a last column of outcomes, for the steps that retry and remember.
	Marks bool
	// Partitioned is set if the table's own partitioner routes the input.
	Partitioned bool
	Zone        *time.Location
}

// The outcomes of a lookup. The numbers are stored.
const (
	// Absent means that the table has no row for the key. Only this is tried again.
	Absent int32 = iota
	// Unmatched means that the key is NULL, or that none of its rows passed the conditions.
	Unmatched
	Matched
	// Rejected stands for a match that became a dead letter. It is remembered like any other and then
	// dropped, so a retraction repeats its insert even if only one of the two was rejected.
	Rejected
)

// Open connects one worker to the table.
func (j *Join) Open(ctx context.Context, env operator.Env) (operator.Operator, error) {
	env.Task.Partitioned = j.Partitioned
	w, err := j.open(ctx, env, FirstTry)
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (j *Join) open(ctx context.Context, env operator.Env, try Try) (*joiner, error) {
	conditions, err := expr.Compile(j.Conditions, j.Zone)
	if err != nil {
		return nil, err
	}
	outputs, err := expr.Compile(j.Outputs, j.Zone)
	if err != nil {
		return nil, err
	}
	finder, err := j.Table.Open(ctx, env.Task)
	if err != nil {
		return nil, err
	}
	w := &joiner{Join: j, env: env, finder: finder, try: try, conditions: conditions, outputs: outputs, outputsRead: expr.Columns(j.Outputs...)}
	for _, c := range expr.Columns(j.Conditions...) {
		if c < len(j.Input) {
			w.testedLeft = append(w.testedLeft, c)
		} else {
			w.testedRight = append(w.testedRight, c-len(j.Input))
		}
	}
	for _, e := range j.Outputs {
		if _, plain := e.(*expr.Column); !plain {
			w.computes = true
		}
	}
	return w, nil
}

type joiner struct {
	*Join
	env                 operator.Env
	finder              Finder
	try                 Try
	conditions, outputs *expr.Program
	// The columns that the conditions read of each side, and those that the outputs read.
	testedLeft, testedRight, outputsRead []int
	// computes is set if some output is more than a column of the table.
	computes bool
}

// pairs are rows of the input, each with a row of the table, with -1 or with rejectedMatch.
type pairs struct{ left, right []int32 }

const rejectedMatch = -2

func newPairs(capacity int) pairs {
	return pairs{make([]int32, 0, capacity), make([]int32, 0, capacity)}
}

func (p *pairs) add(left, right int32) {
	p.left, p.right = append(p.left, left), append(p.right, right)
}

func (j *joiner) Process(ctx context.Context, _ int, rows operator.Batch) error {
	found, err := j.finder.Find(ctx, operator.Batch{Columns: rows.Pick(j.Keys), Rows: rows.Rows}, j.try)
	if err != nil {
		return err
	}
	limit := operator.ChunkRows
	if found.Next == nil {
		limit = rows.Rows
	}
	chunk, matched := newPairs(min(limit, rows.Rows)), int32(-1)
	for row, match := range found.First {
		for more := match >= 0 || j.Outer; more; more = match >= 0 {
			if len(chunk.left) == limit {
				if err := j.emit(rows, found, chunk, &matched); err != nil {
					return err
				}
				chunk = newPairs(limit)
			}
			chunk.add(int32(row), match)
			if match < 0 || found.Next == nil {
				break
			}
			match = found.Next[match]
		}
	}
	return j.emit(rows, found, chunk, &matched)
}

func (j *joiner) emit(rows operator.Batch, found Found, chunk pairs, matched *int32) error {
	size := func(from, to int) int {
		size := column.TakeSize(found.Columns, chunk.right[from:to])
		if found.Next != nil { // or no row of the input is repeated
			size += column.TakeSize(rows.Columns, chunk.left[from:to])
		}
		return size
	}
	return operator.InParts(len(chunk.left), size, func(from, to int) error {
		return j.emitPart(rows, found, pairs{chunk.left[from:to], chunk.right[from:to]}, matched)
	})
}

func (j *joiner) emitPart(rows operator.Batch, found Found, chunk pairs, matched *int32) (err error) {
	if len(j.Conditions) > 0 {
		if chunk, err = j.filter(rows, found, chunk, matched); err != nil {
			return err
		}
	}
	if len(chunk.left) == 0 {
		return nil
	}
	out := rows
	if out.Columns = rows.Pick(j.Keep); !isEveryRow(chunk.left, rows.Rows) {
		out = out.Take(chunk.left)
	}
	var faults []connector.RowError
	if j.computes {
		var columns []arrow.Array
		columns, faults = j.compute(found, chunk.right)
		out.Columns = append(out.Columns, columns...)
	} else {
		for _, e := range j.Outputs {
			out.Columns = append(out.Columns, column.Take(found.Columns[e.(*expr.Column).Index], chunk.right))
		}
	}
	if err := j.reject(rows, chunk, faults); err != nil {
		return err
	}
	if !j.Marks {
		return j.env.Emit(operator.Without(out, faults))
	}
	for _, fault := range faults {
		chunk.right[fault.Row] = rejectedMatch
	}
	out.Columns = append(out.Columns, j.outcomes(rows, found, chunk))
	return j.env.Emit(out)
}

func (j *joiner) outcomes(rows operator.Batch, found Found, chunk pairs) arrow.Array {
	outcomes := make([]int32, len(chunk.left))
	for i, left := range chunk.left {
		switch {
		case chunk.right[i] >= 0:
			outcomes[i] = Matched
		case chunk.right[i] == rejectedMatch:
			outcomes[i] = Rejected
		case found.First[left] >= 0, slices.ContainsFunc(j.Keys, func(c int) bool { return rows.Columns[c].IsNull(int(left)) }):
			outcomes[i] = Unmatched
		}
	}
	return column.Of(arrow.PrimitiveTypes.Int32, outcomes, nil)
}

func isEveryRow(rows []int32, n int) bool {
	for i, row := range rows {
		if int(row) != i {
			return false
		}
	}
	return len(rows) == n
}

// hits returns the pairs that have a row of the table, and the place of each among all pairs.
func (p pairs) hits() (hits pairs, places []int32) {
	hits, places = newPairs(len(p.left)), make([]int32, 0, len(p.left))
	for i, right := range p.right {
		if right >= 0 {
			hits.add(p.left[i], right)
			places = append(places, int32(i))
		}
	}
	return hits, places
}

// filter keeps the pairs that pass the conditions. In an outer join, a row whose last pair fails
// with none passed is kept with -1. matched is the last row to pass, in this chunk or one before.
func (j *joiner) filter(rows operator.Batch, found Found, chunk pairs, matched *int32) (pairs, error) {
	hits, _ := chunk.hits()
	both := append(column.TakeSome(rows.Columns, j.testedLeft, hits.left), column.TakeSome(found.Columns, j.testedRight, hits.right)...)
	passed, faults := j.conditions.Select(operator.Batch{Columns: both, Rows: len(hits.left)}, j.env.Clock.Now)
	if err := j.reject(rows, hits, faults); err != nil {
		return pairs{}, err
	}
	kept, hit := newPairs(len(chunk.left)), -1
	for i, right := range chunk.right {
		left := chunk.left[i]
		if right >= 0 {
			hit++
		}
		switch {
		case len(passed) > 0 && int(passed[0]) == hit:
			kept.add(left, right)
			passed, *matched = passed[1:], left
		case len(faults) > 0 && faults[0].Row == hit: // a rejected row is not padded as well
			if faults, *matched = faults[1:], left; j.Marks {
				kept.add(left, rejectedMatch)
			}
		case j.Outer && *matched != left && (right < 0 || found.Next == nil || found.Next[right] < 0):
			kept.add(left, -1)
		}
	}
	return kept, nil
}

// compute evaluates the outputs on the rows found alone, so that a miss is NULL whatever they say.
func (j *joiner) compute(found Found, right []int32) ([]arrow.Array, []connector.RowError) {
	hits, places := pairs{right, right}.hits()
	table := operator.Batch{Columns: column.TakeSome(found.Columns, j.outputsRead, hits.right), Rows: len(places)}
	columns, faults := j.outputs.Eval(table, j.env.Clock.Now)
	if len(places) == len(right) {
		return columns, faults
	}
	spread := misses(len(right))
	for hit, place := range places {
		spread[place] = int32(hit)
	}
	for i := range faults {
		faults[i].Row = int(places[faults[i].Row])
	}
	return column.TakeAll(columns, spread), faults
}

// reject blames the input's row for each pair that has a fault.
func (j *joiner) reject(rows operator.Batch, chunk pairs, faults []connector.RowError) error {
	var blamed []connector.RowError
	for _, fault := range faults {
		if fault.Row = int(chunk.left[fault.Row]); len(blamed) == 0 || blamed[len(blamed)-1].Row != fault.Row {
			blamed = append(blamed, fault)
		}
	}
	if len(blamed) == 0 {
		return nil
	}
	return j.env.Reject(rows, j.Input, blamed)
}

func (*joiner) Flush(context.Context) error { return nil }

func (j *joiner) Close() error { return j.finder.Close() }
