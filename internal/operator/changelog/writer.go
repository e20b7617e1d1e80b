// Package changelog holds the operators that need state to turn one form of changes into another.
package changelog

import (
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/types"
)

// Writer emits encoded rows in chunks. Its first error ends its work, and Flush returns it.
type Writer struct {
	emit    func(operator.Batch) error
	columns column.Builders
	changes []connector.Change
	size    int
	err     error
}

// NewWriter returns a writer of rows with the given fields.
func NewWriter(fields []types.Field, emit func(operator.Batch) error) *Writer {
	return &Writer{emit: emit, columns: column.NewBuilders(types.Forms(fields))}
}

// Add appends a row.
func (w *Writer) Add(change connector.Change, row []byte) {
	if w.err != nil {
		return
	}
	_, w.err = w.columns.Decode(row)
	w.size += len(row)
	if w.changes = append(w.changes, change); operator.ChunkFull(len(w.changes), w.size) {
		w.err = w.Flush()
	}
}

// Flush emits the rows that are left.
func (w *Writer) Flush() error {
	if w.err != nil || len(w.changes) == 0 {
		return w.err
	}
	rows := operator.Batch{Columns: w.columns.Finish(), Rows: len(w.changes)}
	if slices.ContainsFunc(w.changes, func(c connector.Change) bool { return c != connector.Insert }) {
		rows.Changes = slices.Clone(w.changes)
	}
	w.changes, w.size = w.changes[:0], 0
	return w.emit(rows)
}
