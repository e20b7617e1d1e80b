package connector

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/pawl-sql/pawl/internal/column"
)

// Change says what a row does to its table. The numbers are stored.
type Change uint8

// The changes, printed +I, -U, +U and -D.
const (
	Insert Change = iota
	UpdateBefore
	UpdateAfter
	Delete
)

func (c Change) String() string { return [...]string{"+I", "-U", "+U", "-D"}[c] }

// Retracts reports whether the change takes a row away.
func (c Change) Retracts() bool { return c == UpdateBefore || c == Delete }

// ChangeMode says which changes a stream carries.
type ChangeMode uint8

const (
	// InsertOnly carries +I alone.
	InsertOnly ChangeMode = iota
	// Upsert carries +I, +U and -D by primary key. Only the key of a -D need be set.
	Upsert
	// Retract carries all four, and every -U and -D repeats in full a row sent before.
	Retract
)

// Batch is some rows, as Arrow columns. Its arrays and slices never change once it is handed on,
// and they belong to the garbage collector: do not release them.
type Batch struct {
	Columns []arrow.Array
	Rows    int
	// Changes has an entry for each row, or is nil if all are inserts.
	Changes []Change
	Origin  Origin
}

// Change returns what row i does.
func (b Batch) Change(i int) Change {
	if b.Changes == nil {
		return Insert
	}
	return b.Changes[i]
}

// Take returns the given rows, in the given order. It keeps rows, which must not change.
func (b Batch) Take(rows []int32) Batch {
	return b.Derive(column.TakeAll(b.Columns, rows), rows)
}

// Derive returns a batch of other columns, whose row i has the change and origin of b's rows[i].
// It keeps rows, which must not change.
func (b Batch) Derive(columns []arrow.Array, rows []int32) Batch {
	out := Batch{Columns: columns, Rows: len(rows), Origin: Origin{Records: b.Origin.Records}}
	if b.Changes != nil {
		out.Changes = column.Gather(b.Changes, rows)
	}
	if b.Origin.Index != nil {
		out.Origin.Index = column.Gather(b.Origin.Index, rows)
	} else if b.Origin.Records != nil {
		out.Origin.Index = rows
	}
	return out
}

// Slice returns rows from to to, sharing b's memory.
func (b Batch) Slice(from, to int) Batch {
	if from == 0 && to == b.Rows {
		return b
	}
	columns := make([]arrow.Array, len(b.Columns))
	for i, c := range b.Columns {
		columns[i] = array.NewSlice(c, int64(from), int64(to))
	}
	rows := make([]int32, to-from)
	for i := range rows {
		rows[i] = int32(from + i)
	}
	return b.Derive(columns, rows)
}

// Pick returns the given columns.
func (b Batch) Pick(columns []int) []arrow.Array {
	picked := make([]arrow.Array, len(columns))
	for i, c := range columns {
		picked[i] = b.Columns[c]
	}
	return picked
}

// Size returns about how many bytes the rows take.
func (b Batch) Size() int {
	size := 0
	for _, c := range b.Columns {
		size += column.Size(c)
	}
	return size
}

// Origin leads from the rows of a batch to the records they came from, so that an error or a dead
// letter can name one. It is zero for rows with no single origin, such as aggregates.
type Origin struct {
	Records Records
	// Index holds each row's record, or is nil if row i came from record i.
	Index []int32
}

// Of returns the record that a row came from.
func (o Origin) Of(row int) (Record, bool) {
	if o.Records == nil {
		return Record{}, false
	}
	if o.Index != nil {
		row = int(o.Index[row])
	}
	return o.Records.Record(row), true
}

// Records describes source records on demand. It may point into a read buffer, and so lasts only
// as long as the call that handed over its batch.
type Records interface {
	// Record is called for the rare row that fails, and may be slow. The result is the caller's.
	Record(i int) Record
	// Keep returns Records that last, and that any goroutine may use.
	Keep() Records
}

// Record is one record of a source.
type Record struct {
	// Split is the file, or the table or topic with its partition: "orders partition 3".
	Split string
	// Unit is what Position counts: "line", "offset" or "row".
	Unit     string
	Position int64
	// Raw is the record as the source holds it, or nil if it has no such form.
	Raw []byte
	// Table is the SQL name of the source. The engine sets it.
	Table string `json:",omitempty"`
}
