package changelog

import (
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/types"
)

// Buffer gathers encoded rows into a chunk.
type Buffer struct {
	columns column.Builders
	changes []connector.Change
	size    int
}

// NewBuffer returns a buffer of rows with the given fields.
func NewBuffer(fields []types.Field) Buffer {
	return Buffer{columns: column.NewBuilders(types.Forms(fields))}
}

// Add appends a row. After an error the buffer is of no more use.
func (b *Buffer) Add(change connector.Change, row []byte) error {
	_, err := b.columns.Decode(row)
	b.changes, b.size = append(b.changes, change), b.size+len(row)
	return err
}

// Empty reports whether it holds no row.
func (b *Buffer) Empty() bool { return len(b.changes) == 0 }

// Full reports whether its rows should be emitted before more are added.
func (b *Buffer) Full() bool { return operator.ChunkFull(len(b.changes), b.size) }

// Take returns the rows, and leaves the buffer empty.
func (b *Buffer) Take() operator.Batch {
	rows := operator.Batch{Columns: b.columns.Finish(), Rows: len(b.changes)}
	if slices.ContainsFunc(b.changes, func(c connector.Change) bool { return c != connector.Insert }) {
		rows.Changes = slices.Clone(b.changes)
	}
	b.changes, b.size = b.changes[:0], 0
	return rows
}
