package format

import (
	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
)

// Input is a format bound to a table and a scan. Any goroutine may use it.
type Input struct {
	// Fields are those of its batches: the scan's columns, then its metadata.
	Fields  []connector.Field
	Changes connector.ChangeMode
	// ReadsNull is set if a null message, passed as nil, gives a row. Otherwise it is passed over.
	ReadsNull bool
	// ByName is set if it reads the same values when the type of a ROW leaves some fields out.
	ByName bool
	// NewParser returns a parser of single messages.
	NewParser func() Parser
	// Inspect learns a file's layout from its first bytes, which are past any byte-order mark.
	// It follows the rules of Open.
	Inspect func(head []byte, final bool) (Layout, error)
}

// Parser decodes records, on one goroutine.
type Parser interface {
	// Parse appends the record's rows. If it fails, what it appended is dropped. It keeps no
	// reference to record, and nor does its error.
	Parse(record []byte, to *Rows) error
}

// Rows collects what a parser decodes.
type Rows struct {
	Columns column.Builders
	n       int
	changes []connector.Change // nil while all are inserts
}

// Len returns the number of whole rows.
func (r *Rows) Len() int { return r.n }

// Close ends the row whose values were appended to Columns.
func (r *Rows) Close(change connector.Change) {
	if change != connector.Insert && r.changes == nil {
		r.changes = make([]connector.Change, r.n, 2*r.n+1)
	}
	if r.changes != nil {
		r.changes = append(r.changes, change)
	}
	r.n++
}

// Truncate keeps the first n rows, and drops a row that is not closed.
func (r *Rows) Truncate(n int) {
	r.Columns.Truncate(n)
	r.n = n
	if r.changes != nil {
		r.changes = r.changes[:n]
	}
}

// Decoder makes batches from messages, on one goroutine. Keep it for many batches: it learns their size.
type Decoder struct {
	parser Parser
	rows   Rows
}

// NewDecoder returns a decoder of single messages.
func (in *Input) NewDecoder() *Decoder { return in.decoder(in.NewParser()) }

func (in *Input) decoder(parser Parser) *Decoder {
	return &Decoder{parser, Rows{Columns: column.NewBuilders(types.Forms(in.Fields))}}
}

// Add decodes a message and returns how many rows it gave: none for a tombstone, two for an
// update. After an error it has given none, and the next message may be added.
func (d *Decoder) Add(message []byte) (rows int, err error) {
	before := d.rows.n
	if err := d.parser.Parse(message, &d.rows); err != nil {
		d.rows.Truncate(before)
		return 0, err
	}
	return d.rows.n - before, nil
}

// Finish returns the rows added since the last call. They have no Origin, and share no memory
// with the messages.
func (d *Decoder) Finish() connector.Batch {
	batch := connector.Batch{Columns: d.rows.Columns.Finish(), Rows: d.rows.n, Changes: d.rows.changes}
	d.rows.n, d.rows.changes = 0, nil
	return batch
}

// Forgive serves 'ignore-parse-errors': if that is set, it returns a parser that drops bad records.
func Forgive(p Parser, ignoreErrors bool) Parser {
	if ignoreErrors {
		return forgiving{p}
	}
	return p
}

type forgiving struct{ strict Parser }

func (f forgiving) Parse(record []byte, to *Rows) error {
	before := to.n
	if f.strict.Parse(record, to) != nil {
		to.Truncate(before)
	}
	return nil
}
