// Package changelog holds the operators that need state to turn one form of changes into another.
package changelog

import (
	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/types"
)

// Writer emits encoded rows in chunks. Its first error ends its work, and Flush returns it.
type Writer struct {
	emit func(operator.Batch) error
	rows Buffer
	err  error
}

// NewWriter returns a writer of rows with the given fields.
func NewWriter(fields []types.Field, emit func(operator.Batch) error) *Writer {
	return &Writer{emit: emit, rows: NewBuffer(fields)}
}

// Add appends a row.
func (w *Writer) Add(change connector.Change, row []byte) {
	if w.err != nil {
		return
	}
	if w.err = w.rows.Add(change, row); w.rows.Full() {
		w.err = w.Flush()
	}
}

// Flush emits the rows that are left.
func (w *Writer) Flush() error {
	if w.err != nil || w.rows.Empty() {
		return w.err
	}
	return w.emit(w.rows.Take())
}
