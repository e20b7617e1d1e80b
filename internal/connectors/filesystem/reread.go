package filesystem

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
)

// Reread implements connector.Rereader. A letter holds its line, and the file is needed only for its
// header. A row of Parquet is read from its file.
func (s *source) Reread(ctx context.Context, record connector.Record, out connector.Output) error {
	r := &spanReader{source: s, path: record.Split, out: out}
	info, err := os.Stat(r.path)
	if err == nil {
		r.To.Seen = revisionOf(info)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if r.constants, err = s.shape.of(r.path, r.To.Seen); err == nil && s.parquet != nil {
		err = r.rereadRow(ctx, record.Position)
	} else if err == nil {
		err = r.rereadText(ctx, record)
	}
	if err != nil && r.refusal == nil && ctx.Err() == nil {
		return out.Reject(&connector.BadRecord{Record: record, Err: err})
	}
	return err
}

func (r *spanReader) rereadRow(ctx context.Context, row int64) error {
	file, err := os.Open(r.path)
	if err != nil {
		return err
	}
	defer file.Close()
	f, err := openParquet(file, r.To.Seen.Size)
	if err != nil {
		return err
	}
	if row < 1 || row > f.Rows() {
		return fmt.Errorf("the file has only %d rows", f.Rows())
	}
	rows, err := f.NewReader(r.parquet.wanted, r.parquet.zone)
	if err != nil {
		return err
	}
	r.From.Position, r.To.Position = row-1, row
	return r.emitRows(ctx, rows)
}

func (r *spanReader) rereadText(ctx context.Context, record connector.Record) error {
	if record.Raw == nil {
		return errors.New("the dead letter does not hold the record's bytes; declare its column raw as BYTES")
	}
	if bytes.HasSuffix(record.Raw, []byte(cutMark)) {
		return errors.New("the dead letter holds only the start of a line that is too long; split that line into smaller records, in a new file")
	}
	text, err := r.layout()
	if errors.Is(err, fs.ErrNotExist) {
		// Only a format of plain lines is sure to have no header.
		if text, _ = r.input.Open(record.Raw, true); text != nil && text.Seekable() {
			err = nil
		} else {
			err = errors.New("the file is gone, and its first line says how to read the record; put it back")
		}
	}
	if err != nil {
		return err
	}
	return r.emit(ctx, text.NewDecoder(), &records{path: r.path, data: record.Raw, lineEnd: '\n', firstLine: func() int64 { return record.Position }})
}

// layout reads the start of the file.
func (r *spanReader) layout() (*format.File, error) {
	file, err := os.Open(r.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var from io.Reader = file
	if unpack := unpackerOf(r.path); unpack != nil {
		unpacker, err := unpack(file)
		if err != nil {
			return nil, err
		}
		defer unpacker.Close()
		from = unpacker
	}
	head := newCursor(from, 0)
	defer head.close()
	text, err := head.open(r.input, false)
	if err != nil {
		return nil, err
	}
	return text.File, nil
}
