package connector

import "context"

// Scan says what a query needs of a source. Its batches hold Columns, then Metadata.
type Scan struct {
	// Columns index Table.Columns, in rising order. There may be none.
	Columns  []int
	Metadata []string
	// UntilDrained asks the source to end at what it holds when it is first planned.
	UntilDrained bool
}

// Offsets is how far each split of a source has been read. The values are the source's own, and
// are stored: begin them with a version.
type Offsets map[string][]byte

// Source is a table that can be read again from any committed position.
//
// The coordinator calls Plan and Wait, one call at a time. Workers call Read, at once and perhaps
// in other processes. A batch may be thrown away at any step, and the next is planned before the
// last has committed: so the offsets passed in are the only position there is.
type Source interface {
	// ID names what is read, such as a path or a topic, and holds no secret. Offsets are stored
	// under it, so it must not depend on the table's SQL name or columns.
	ID() string
	// Bounded reports whether the input ends by itself, whatever Scan.UntilDrained says.
	Bounded() bool
	Changes() ChangeMode
	// Plan chooses what to read next. It does not wait for input. It fails, naming the split and
	// the range, if the source no longer holds the next record.
	Plan(ctx context.Context, request Request) (Plan, error)
	// Wait returns when there may be input past at, or when ctx ends.
	Wait(ctx context.Context, at Offsets) error
	// Read hands the span's records to out in order, in batches of about a mebibyte at most, and
	// returns the split's offset after them.
	Read(ctx context.Context, span Span, out Output) (offset []byte, err error)
	Close() error
}

// Request bounds a plan. A plan holds at least one record if there is one, however large.
type Request struct {
	Job string
	At  Offsets
	// MaxRecords is exact, and 0 for no bound: finding a rejected row depends on it.
	MaxRecords int64
	// MaxBytes, of decoded input, may be estimated.
	MaxBytes int64
	// Workers is how many will share the spans. Cut a large backlog into at least as many.
	Workers int
	// Trial is set by pawl check. Neither the plan nor its reads may create or change anything.
	Trial bool
}

// Plan is the input of one batch.
type Plan struct {
	// Spans of one split must follow each other with no gap; the last one gives its new offset.
	// Rows that must stay in order are processed in the order of the spans.
	Spans []Span
	// Moved holds offsets that change with no reading, such as the start of a new split.
	// A nil value forgets the split.
	Moved Offsets
	// Splits lists every split that may yet deliver records, those in Spans included.
	Splits []Split
	// Done is set when there are no spans and this run will never have any.
	Done bool
}

// Split is a part of a source that has an order and an offset of its own.
type Split struct {
	Name string
	// Backlog is about how much is left after this plan, in bytes for a file and else in records.
	// It is 0 only if nothing is: a split with a backlog is never idle.
	Backlog int64
}

// Span is a run of records of one split.
type Span struct {
	Split string
	// Spec tells Read which records, in the source's own encoding.
	Spec []byte
	// Weight is about how many bytes it holds, by which spans are dealt to workers.
	Weight int64
}

// Output takes what a source reads. An error from it ends the read, and is returned as it is.
type Output interface {
	// Emit takes rows. They should have an Origin.
	Emit(Batch) error
	// Reject takes a record that cannot be decoded. If it returns nil, go on with the next.
	Reject(*BadRecord) error
}

// Consumer is a Source that also keeps its position in its own system, for trimming or lag tools.
type Consumer interface {
	// StoreID names the Store whose transactions can move the position, or is empty. When that
	// store is the job's home, it gets an [Advance] in each commit.
	StoreID() string
	// Acknowledge moves the position up to committed offsets, when home is another store. It may
	// run beside Plan and Wait. A failure is logged, and a later call makes up for it.
	Acknowledge(ctx context.Context, job string, at Offsets) error
}
