package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
)

const (
	magic, encryptedMagic = "PAR1", "PARE"
	maxFooter             = 32 << 20
	maxPage               = 256 << 20
	readBuffer            = 64 << 10
	batchBytes            = 1 << 20
	mostBatchBytes        = 4 * batchBytes
	firstRows, mostRows   = 32, 16 << 10
)

// ErrUnfinished is for a file that begins as Parquet does and has no footer.
var ErrUnfinished = errors.New("the Parquet file has no footer: it is cut short, or still being written")

// File is a Parquet file whose footer has been read.
type File struct {
	Groups []Group
	reader *file.Reader
}

// Group is a row group.
type Group struct {
	// First and End are the numbers in the file of its first row, and of the one after its last.
	First, End int64
	// Bytes is its size before compression.
	Bytes int64
}

// Open reads the footer of a file of the given size. Readers go on using r.
func Open(r io.ReaderAt, size int64) (_ *File, err error) {
	defer contain(&err)
	if err := checkFooter(r, size); err != nil {
		return nil, err
	}
	properties := pq.NewReaderProperties(nil)
	properties.BufferedStreamEnabled, properties.BufferSize = true, readBuffer
	properties.MaxCompressedPageSize, properties.MaxUncompressedPageSize = maxPage, maxPage
	reader, err := file.NewParquetReader(io.NewSectionReader(r, 0, size), file.WithReadProps(properties))
	if err != nil {
		return nil, damaged(err)
	}
	f := &File{reader: reader}
	for i := range reader.NumRowGroups() {
		group := reader.MetaData().RowGroup(i)
		g := Group{First: f.Rows(), End: f.Rows() + group.NumRows(), Bytes: max(group.TotalByteSize(), 0)}
		if g.End < g.First {
			return nil, damaged(fmt.Errorf("row group %d has %d rows", i, group.NumRows()))
		}
		f.Groups = append(f.Groups, g)
	}
	return f, nil
}

func checkFooter(r io.ReaderAt, size int64) error {
	head, tail := make([]byte, min(size, int64(len(magic)))), make([]byte, 8)
	if _, err := r.ReadAt(head, 0); err != nil {
		return err
	}
	switch {
	case string(head) == encryptedMagic:
		return errors.New("the Parquet file is encrypted, which is not supported")
	case !strings.HasPrefix(magic, string(head)):
		return fmt.Errorf("the file is not Parquet: it begins with %q; set 'format' to what it holds, or move it out of the folder", head)
	case size < int64(len(magic)+len(tail)):
		return ErrUnfinished
	}
	if _, err := r.ReadAt(tail, size-int64(len(tail))); err != nil {
		return err
	}
	if string(tail[4:]) != magic {
		return ErrUnfinished
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	if length > maxFooter {
		return fmt.Errorf("the Parquet file's footer is larger than the limit of %d MiB", maxFooter>>20)
	}
	start := size - int64(len(tail)) - length
	if start < 0 {
		return damaged(errors.New("its footer is longer than the file"))
	}
	footer := make([]byte, length)
	if _, err := r.ReadAt(footer, start); err != nil {
		return err
	}
	if err := checkSchema(footer); err != nil {
		return damaged(err)
	}
	return nil
}

// Rows returns how many rows the file has.
func (f *File) Rows() int64 {
	if len(f.Groups) == 0 {
		return 0
	}
	return f.Groups[len(f.Groups)-1].End
}

// Check refuses a file that has none of a table's columns, or one of another type.
func (f *File) Check(table []connector.Field) error {
	root := f.reader.MetaData().Schema.Root()
	if len(table) > 0 && !slices.ContainsFunc(table, func(c connector.Field) bool { return fieldOf(root, c.Name) != nil }) {
		return fmt.Errorf("the file has none of the table's columns; it has %s", fieldNames(root))
	}
	_, err := f.NewReader(table, time.UTC)
	return err
}

// Reader reads some columns of a file, on one goroutine. It holds a page and a dictionary of each.
type Reader struct {
	file    *File
	columns []*node
	leaves  []*leaf
	// row is the next to be read, and end is that of the open row group.
	row, end  int64
	batchRows int64
}

// NewReader returns a reader of the given columns, which it finds by name. One that the file lacks is
// NULL. An instant that is read as a TIMESTAMP shows the clock of the zone.
func (f *File) NewReader(fields []connector.Field, zone *time.Location) (_ *Reader, err error) {
	defer contain(&err)
	b := binder{schema: f.reader.MetaData().Schema, zone: zone}
	columns, err := b.fields(b.schema.Root(), fields, "", depth{})
	return &Reader{file: f, columns: columns, leaves: b.leaves, batchRows: firstRows}, err
}

// Read returns about a mebibyte of the rows from from up to to, and at least one. The rows that the
// faults name, in rising order, hold a value that their column cannot, and are to be dropped.
// It is quickest where the last call ended, or at the start of a row group.
func (r *Reader) Read(from, to int64) (rows connector.Batch, faults []connector.RowError, err error) {
	defer contain(&err)
	if from < r.row || from >= r.end {
		if err := r.openGroup(from); err != nil {
			return rows, nil, err
		}
	}
	for r.row < from {
		if _, _, err := r.next(from); err != nil {
			return rows, nil, err
		}
	}
	return r.next(min(to, r.end))
}

func (r *Reader) openGroup(row int64) error {
	i := slices.IndexFunc(r.file.Groups, func(g Group) bool { return row < g.End })
	if i < 0 {
		return fmt.Errorf("the file has no row %d", row+1)
	}
	group := r.file.reader.RowGroup(i)
	for _, l := range r.leaves {
		pages, err := group.GetColumnPageReader(l.index)
		if err != nil {
			return damaged(fmt.Errorf("column %s: %w", l.path, err))
		}
		stored := r.file.reader.MetaData().Schema.Column(l.index)
		//nolint:staticcheck // deprecated, but the only way to see a page before it is decoded
		l.open(file.NewColumnReader(stored, &checkedPages{PageReader: pages, column: stored}, memory.DefaultAllocator, r.file.reader.BufferPool()))
	}
	r.row, r.end = r.file.Groups[i].First, r.file.Groups[i].End
	return nil
}

// readLeaves reads up to the wanted rows, a few at a time, since they may be far longer than the last batch's.
func (r *Reader) readLeaves(wanted int) (rows int, err error) {
	for _, l := range r.leaves {
		l.beginBatch()
	}
	for held := 0; rows < wanted && held < mostBatchBytes; {
		step := min(firstRows, wanted-rows)
		rows, held = rows+step, 0
		for _, l := range r.leaves {
			if err := l.read(step); err != nil {
				return 0, damaged(fmt.Errorf("column %s: %w", l.path, err))
			}
			held += l.decoded.bytes + len(l.defs)
		}
	}
	return rows, nil
}

func (r *Reader) next(to int64) (connector.Batch, []connector.RowError, error) {
	count, err := r.readLeaves(int(min(r.batchRows, to-r.row)))
	if err != nil {
		return connector.Batch{}, nil, err
	}
	rows := connector.Batch{Rows: count, Columns: make([]arrow.Array, len(r.columns))}
	var a assembly
	size := 1
	for i, n := range r.columns {
		rows.Columns[i] = a.build(n, rows.Rows, depth{})
		if a.err != nil {
			return rows, nil, damaged(a.err)
		}
		size += column.Size(rows.Columns[i])
	}
	r.row += int64(rows.Rows)
	r.batchRows = max(min(int64(rows.Rows)*batchBytes/int64(size), 8*r.batchRows, mostRows), 1)
	slices.SortStableFunc(a.faults, func(x, y connector.RowError) int { return x.Row - y.Row })
	return rows, slices.CompactFunc(a.faults, func(x, y connector.RowError) bool { return x.Row == y.Row }), nil
}
