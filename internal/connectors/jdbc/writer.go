package jdbc

import (
	"context"
	"slices"

	"github.com/pawl-sql/pawl/connector"
)

func (s *sink) NewWriter(ctx context.Context, attempt connector.Attempt) (connector.Writer, error) {
	l, err := s.layoutAt(ctx, attempt.Epoch)
	if err != nil {
		return nil, err
	}
	w := &writer{sink: s, layout: l, receipt: receipt{puts: tuples{}, Form: l.form, Shape: l.shape}}
	if attempt.Remote {
		w.Form = textForm
		return &stagingWriter{writer: w, stage: newStage(attempt)}, nil
	}
	return w, nil
}

// writer keeps all its rows in its receipt.
type writer struct {
	sink   *sink
	layout *layout
	receipt
}

func (w *writer) Write(_ context.Context, rows connector.Batch) (faults []connector.RowError, err error) {
	put, remove := newRowEncoder(w.layout.columns, rows.Columns, w.Form), newRowEncoder(w.layout.key, rows.Pick(w.sink.PrimaryKey), textForm)
	// Most receipts are allocated once. For the rest, doubling copies far less than append's steps of a quarter.
	if room := 2 * rows.Size(); cap(w.puts)-len(w.puts) < room {
		w.puts = slices.Grow(w.puts, max(room+int(w.sink.lastSize.Load())*9/8-len(w.puts), room, len(w.puts)))
	}
	for row := range rows.Rows {
		if rows.Change(row).Retracts() {
			// A key that the column cannot hold is not in the table, so there is nothing to delete.
			w.deletes, _ = remove.append(w.deletes, row)
		} else if w.puts, err = put.append(w.puts, row); err != nil {
			faults = append(faults, connector.RowError{Row: row, Err: err})
		}
	}
	return faults, nil
}

func (w *writer) Finish(context.Context) ([]byte, error) {
	w.sink.lastSize.Store(int64(len(w.puts)))
	return w.encode()
}

// Discard leaves what was staged to the claim that follows every failure.
func (w *writer) Discard() {}

// leastStaged is the size below which rows cost less in a receipt than their statements do in a stage.
const leastStaged = 32 << 10

// stagingWriter is a writer in another process than the commit. It takes its puts out of the
// receipt, a part at a time, and loads them into its stage.
type stagingWriter struct {
	*writer
	stage *stage
	// kept is how many bytes at the start of puts could not be staged.
	kept int
	part []byte
}

func (w *stagingWriter) Write(ctx context.Context, rows connector.Batch) ([]connector.RowError, error) {
	faults, err := w.writer.Write(ctx, rows)
	if err != nil {
		return nil, err
	}
	return faults, w.stageWhile(ctx, statementBytes)
}

func (w *stagingWriter) Finish(ctx context.Context) ([]byte, error) {
	if err := w.stageWhile(ctx, leastStaged); err != nil {
		return nil, err
	}
	return w.writer.Finish(ctx)
}

// stageWhile stages parts for as long as at least so many bytes wait.
func (w *stagingWriter) stageWhile(ctx context.Context, least int) error {
	waiting := w.puts[w.kept:]
	for len(waiting) >= least {
		var rows, size int
		w.part, rows, size = appendPart(w.part[:0], w.layout.columns, waiting)
		if canStage(w.part) {
			if err := w.stage.add(ctx, w.sink.db, w.part, stagedPart{Rows: rows, After: w.kept}); err != nil {
				return err
			}
			w.Stage = w.stage
		} else {
			w.kept += copy(w.puts[w.kept:], waiting[:size])
		}
		waiting = waiting[size:]
	}
	w.puts = append(w.puts[:w.kept], waiting...)
	return nil
}
