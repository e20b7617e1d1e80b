package filesystem

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
)

func (s *source) Read(ctx context.Context, span connector.Span, out connector.Output) ([]byte, error) {
	r := &spanReader{source: s, path: s.path(span.Split), out: out}
	_, err := binary.Decode(span.Spec, binary.BigEndian, &r.spec)
	if err == nil {
		r.constants, err = s.shape.of(r.path, r.To.Seen)
	}
	switch {
	case err != nil:
	case s.parquet != nil:
		err = r.readParquet(ctx)
	case isCompressed(r.path):
		err = r.readCompressed(ctx)
	default:
		err = r.readPlain(ctx)
	}
	switch {
	case r.refusal != nil:
		return nil, r.refusal
	case errors.Is(err, fs.ErrNotExist):
		// The next plan knows whether it is gone.
		return nil, connector.Mark(fmt.Errorf("%w; if it has not been deleted: %s", err, mustBeShared), connector.ErrTransient)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", r.path, err)
	}
	return r.To.encode(), nil
}

// spanReader reads one span, and leaves its end in To.
type spanReader struct {
	*source
	spec
	path      string
	constants constants
	out       connector.Output
	// refusal is the output's error, which is passed on as it is.
	refusal error
}

func (r *spanReader) readPlain(ctx context.Context) error {
	f, err := os.Open(r.path)
	if err != nil {
		return err
	}
	defer f.Close()
	err = r.decodePlain(ctx, f)
	// Whatever came of reading, it means nothing if this is not the file that was planned.
	planned := r.To
	planned.Unterminated = false
	if isChanged(planned.checkFile(f)) {
		r.refusal = nil
		return shrunk(io.EOF)
	}
	return err
}

func (r *spanReader) decodePlain(ctx context.Context, f *os.File) error {
	head := cursorOver(f, 0, r.To.Seen.Size)
	text, err := head.open(r.input, false)
	head.close()
	if err != nil {
		return err
	}
	c, decoder := cursorOver(f, r.From.Position, r.To.Position), text.NewDecoder()
	defer c.close()
	for c.position < r.To.Position {
		start := c.position
		firstLine := func() int64 { return r.lines.lineAt(r.path, text.lineEnd, start) }
		data, _, err := c.next(text, r.readSize(), unlimited)
		if text.atLongLine(err) {
			line, err := c.skipLine(ctx, text, nil)
			if err == nil {
				err = r.rejectLongLine(firstLine(), line)
			}
			if err != nil {
				return err
			}
			continue
		} else if errors.Is(err, format.ErrTooLong) {
			return atLine(firstLine(), err)
		} else if err != nil {
			return err
		}
		if len(data) == 0 {
			data = c.take(len(c.data)) // the plan has judged it whole
		}
		if len(data) == 0 {
			return shrunk(io.EOF)
		}
		if err := r.emit(ctx, decoder, &records{path: r.path, data: data, lineEnd: text.lineEnd, firstLine: firstLine}); err != nil {
			return err
		}
	}
	return nil
}

// readSize is how much text to decode at a time. Each column has a cost for every batch, so a batch
// of very many must still have some rows.
func (s *source) readSize() int { return max(bufferSize, min(len(s.input.Fields)<<10, 16<<20)) }

func atLine(line int64, err error) error { return fmt.Errorf("line %d: %w", line, err) }

// emit decodes a buffer, and hands on its bad records and then its rows.
func (r *spanReader) emit(ctx context.Context, decoder *format.FileDecoder, origin *records) error {
	for chunk := range decoder.Chunks(origin.data) {
		if err := r.emitChunk(ctx, chunk, origin); err != nil {
			return err
		}
	}
	return nil
}

func (r *spanReader) emitChunk(ctx context.Context, chunk format.Chunk, origin *records) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	rows := chunk.Batch
	origin.ranges = chunk.Records
	rows.Columns, rows.Origin = r.constants.around(rows.Columns, rows.Rows), connector.Origin{Records: origin}
	for _, bad := range chunk.Bad {
		if r.refusal = r.out.Reject(&connector.BadRecord{Record: origin.at(bad.Range), Err: bad.Err}); r.refusal != nil {
			return r.refusal
		}
	}
	if rows.Rows > 0 {
		r.refusal = r.out.Emit(rows)
	}
	return r.refusal
}
