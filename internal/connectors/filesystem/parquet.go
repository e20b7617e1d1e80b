package filesystem

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format/parquet"
	"github.com/pawl-sql/pawl/internal/rowfault"
)

// largestParquetSpan is the size up to which small row groups share a span.
const largestParquetSpan = 4 << 20

// parquetInput is how a source reads Parquet. A position in such a file counts rows, and its
// fingerprint is that of the whole file, which cannot grow.
type parquetInput struct {
	// stored are the table's columns that are in the files, and wanted are those of the scan.
	stored, wanted []connector.Field
	zone           *time.Location
	open           parked[*parquetFile]
}

type parquetFile struct {
	*parquet.File
	file        *os.File
	fingerprint uint64
	rows        *parquet.Reader
}

func (f *parquetFile) close() { f.file.Close() }

func openParquet(file *os.File, size int64) (f *parquetFile, err error) {
	f = &parquetFile{file: file}
	if f.fingerprint, err = fingerprintAt(file, size); err == nil {
		f.File, err = parquet.Open(file, size)
	}
	return f, err
}

func (p *planner) planParquet(b backlog, file *os.File) (left int64, err error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	b.revision = revisionOf(info)
	stored := p.request.At[b.name]
	f, err := openParquet(file, b.Size)
	if b.at.Position > 0 && f.fingerprint != b.at.Fingerprint {
		if !p.reread {
			return 0, &changedError{fmt.Sprintf("the file was rewritten after its first %d rows were read", b.at.Position)}
		}
		slog.Warn("reading a changed file again from its start", "file", file.Name())
		b.at, stored, p.result.Moved[b.name] = offset{}, nil, nil
	}
	if errors.Is(err, parquet.ErrUnfinished) && !p.Bounded() {
		slog.Warn("a Parquet file has no footer yet, and is left until it changes", "file", file.Name())
		b.rest(stored, time.Time{})
		return 0, nil
	}
	if err != nil {
		return 0, shrunk(err)
	}
	if err := f.Check(p.parquet.stored); err != nil {
		return 0, err
	}

	spans, at := len(p.result.Spans), offset{Position: b.at.Position, Fingerprint: f.fingerprint, Seen: b.revision}
	for at.Position < f.Rows() && (!p.full() || len(p.result.Spans) == 0) {
		from := at
		var weight int64
		at.Position, weight = p.cutRows(f.Groups, from.Position)
		at.Drained = at.Position == f.Rows()
		p.addSpan(b.name, spec{From: from, To: at}, weight)
	}
	if at.Drained = at.Position >= f.Rows(); !at.Drained {
		return max(int64(float64(b.Size)*(1-float64(at.Position)/float64(f.Rows()))), 1), nil
	}
	if at.Position > 0 {
		if end := at.encode(); !bytes.Equal(end, stored) {
			if stored = end; len(p.result.Spans) == spans {
				p.result.Moved[b.name] = end
			}
		}
	}
	b.rest(stored, time.Time{})
	return 0, nil
}

// cutRows returns the end of a span. That is inside a row group only if the plan is then full.
func (p *planner) cutRows(groups []parquet.Group, from int64) (end, weight int64) {
	end = from
	for _, g := range groups {
		if g.End <= end {
			continue
		}
		// A dictionary makes rows look smaller than they are once decoded.
		perRow := max(g.Bytes/(g.End-g.First), 8*int64(len(p.parquet.wanted)), 1)
		room := p.budget - p.used - weight
		rows := min(g.End-end, max(room/perRow, 1), p.records)
		p.spend(rows)
		if end, weight = end+rows, weight+rows*perRow; end < g.End {
			p.records = 0
		}
		if p.records == 0 || rows*perRow >= room || weight >= min(p.share, largestParquetSpan) {
			break
		}
	}
	return end, weight
}

func (r *spanReader) readParquet(ctx context.Context) error {
	f, found := r.parquet.open.take(r.path, r.From)
	if !found {
		var err error
		if f, err = r.reopenParquet(); err != nil {
			return err
		}
	}
	err := r.emitRows(ctx, f.rows)
	// Whatever came of reading, it means nothing if this is not the file that was planned.
	if !r.isPlanned(f.file) {
		r.refusal, err = nil, shrunk(io.EOF)
	}
	if err != nil || slices.ContainsFunc(f.Groups, func(g parquet.Group) bool { return g.End == r.To.Position }) {
		f.close()
		return err
	}
	r.parquet.open.keep(r.path, r.To, f)
	return nil
}

func (r *spanReader) isPlanned(file *os.File) bool {
	fingerprint, err := fingerprintAt(file, r.To.Seen.Size)
	return err == nil && fingerprint == r.To.Fingerprint
}

func (r *spanReader) reopenParquet() (*parquetFile, error) {
	file, err := os.Open(r.path)
	if err != nil {
		return nil, err
	}
	f, err := openParquet(file, r.To.Seen.Size)
	if f.fingerprint != r.To.Fingerprint {
		err = io.EOF
	}
	if err == nil {
		f.rows, err = f.NewReader(r.parquet.wanted, r.parquet.zone)
	}
	if err != nil {
		f.close()
	}
	return f, shrunk(err)
}

func (r *spanReader) emitRows(ctx context.Context, reader *parquet.Reader) error {
	for next := r.From.Position; next < r.To.Position; {
		if err := ctx.Err(); err != nil {
			return err
		}
		rows, faults, err := reader.Read(next, r.To.Position)
		if err != nil {
			return fmt.Errorf("from row %d: %w", next+1, err)
		}
		origin := numberedRows{r.path, next}
		next += int64(rows.Rows)
		rows.Columns, rows.Origin = r.constants.around(rows.Columns, rows.Rows), connector.Origin{Records: origin}
		for _, fault := range faults {
			if r.refusal = r.out.Reject(&connector.BadRecord{Record: origin.Record(fault.Row), Err: fault.Err}); r.refusal != nil {
				return r.refusal
			}
		}
		if rows = rowfault.Without(rows, faults); rows.Rows == 0 {
			continue
		}
		if r.refusal = r.out.Emit(rows); r.refusal != nil {
			return r.refusal
		}
	}
	return nil
}

// numberedRows is the origin of rows that follow each other in a file.
type numberedRows struct {
	path  string
	first int64
}

func (n numberedRows) Keep() connector.Records { return n }

func (n numberedRows) Record(i int) connector.Record {
	return connector.Record{Split: n.path, Unit: "row", Position: n.first + int64(i) + 1}
}
