package format

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/pawl-sql/pawl/connector"
)

// MaxRecordSize is the most bytes that one record of a file may take.
const MaxRecordSize = 64 << 20

var (
	// ErrShort means that Open needs more of the file.
	ErrShort = errors.New("more of the file is needed to tell its layout")
	// ErrTooLong is what to report when Cut finds no record in MaxRecordSize bytes.
	ErrTooLong = fmt.Errorf("the record is longer than the limit of %d MiB; look for a quote or bracket that is never closed", MaxRecordSize>>20)
)

// Framing finds the records of a file.
type Framing interface {
	// Next returns the first record of data, which begins where a record may, and how many bytes
	// to go on by. The record is empty if those bytes hold none, as a blank line does. Next returns
	// 0 if data ends inside the record, unless final says that no more will come.
	Next(data []byte, final bool) (record Range, advance int)
	// Skip returns how many bytes of data are plainly whole records, without finding each. It may be 0.
	Skip(data []byte) int
}

// Layout is what a format learns from the start of a file.
type Layout struct {
	// Start is the offset of the first record, past any header.
	Start   int
	Framing Framing
	// Packed is set if a record is compressed, and so may give far more than its own size.
	Packed bool
	// NewParser returns a parser of this file's records.
	NewParser func() Parser
}

// Range is the bytes from Start up to End.
type Range struct{ Start, End int }

// File cuts and decodes one file, or others with the same head. Any goroutine may use it.
type File struct {
	Layout
	input *Input
}

// Open learns a file's layout from head, its first bytes; final says that they are all of it.
// It returns [ErrShort] if it needs more: 4 KiB is nearly always enough. Given enough, the answer
// does not depend on how much, so each reader of a span may open the file for itself.
// Any other error is about the whole file, such as its being UTF-16.
func (in *Input) Open(head []byte, final bool) (*File, error) {
	const enoughForSignature = 8
	// A whole line of text rules out every signature, so the first record of a growing file need not wait.
	if len(head) < enoughForSignature && !final && (bytes.IndexByte(bytes.TrimLeft(head, "\n"), '\n') < 0 || bytes.IndexByte(head, 0) >= 0) {
		return nil, ErrShort
	}
	if err := checkSignature(head); err != nil {
		return nil, err
	}
	text := bytes.TrimPrefix(head, []byte(BOM))
	layout, err := in.Inspect(text, final)
	if errors.Is(err, ErrShort) && len(head) >= MaxRecordSize {
		if bytes.ContainsAny(bytes.TrimLeft(text, "\r\n"), "\r\n") {
			return nil, ErrTooLong
		}
		layout, err = in.Inspect(text, true) // a first line that is too long tells no more by its end
	}
	if err != nil {
		return nil, err
	}
	layout.Start += len(head) - len(text)
	return &File{layout, in}, nil
}

// Cut returns how many bytes of data are whole records. Data begins at Start or where an earlier
// cut ended, and final says that it reaches the end of the file. If the answer is 0, read more.
func (f *File) Cut(data []byte, final bool) int {
	if final {
		return len(data)
	}
	known := f.Framing.Skip(data)
	size, _ := f.Count(data[known:], int64(len(data)), false)
	return known + size
}

// Count is Cut that stops after limit records, and says how many it found. Bad records count, and
// blank lines and comments do not.
func (f *File) Count(data []byte, limit int64, final bool) (size int, records int64) {
	for size < len(data) && records < limit {
		record, advance := f.Framing.Next(data[size:], final)
		if advance == 0 {
			break
		}
		if size += advance; record.End > record.Start {
			records++
		}
	}
	return size, records
}

// Seekable reports whether the Framing is Lines. Then a large file can be split by reading only a
// little around each cut, and a record that is too long can be passed over.
func (f *File) Seekable() bool {
	_, ok := f.Framing.(Lines)
	return ok
}

// FileDecoder makes batches from a file's bytes, on one goroutine. Keep it for many buffers.
type FileDecoder struct {
	framing Framing
	packed  bool
	decoder *Decoder
	records []Range
}

// NewDecoder returns a decoder of any of the file's spans.
func (f *File) NewDecoder() *FileDecoder {
	return &FileDecoder{framing: f.Framing, packed: f.Packed, decoder: f.input.decoder(f.NewParser())}
}

// Chunk is what a buffer held.
type Chunk struct {
	// Batch has no Origin, and shares no memory with the buffer.
	Batch connector.Batch
	// Records says where in the buffer each row's record is. It lasts until the next Decode.
	Records []Range
	Bad     []Bad
}

// Bad is a record that gave no rows because of Err.
type Bad struct {
	Range
	// Row is how many of the batch's rows come before it.
	Row int
	Err error
}

// Decode decodes data, which is whole records.
func (d *FileDecoder) Decode(data []byte) Chunk {
	chunk, _ := d.decode(data, 0, math.MaxInt)
	return chunk
}

// chunkBytes is about the most that the columns of one of Chunks take.
const chunkBytes = 4 << 20

// Chunks is Decode in parts, for data that may grow a thousandfold: packed blocks, or short records
// of a table with many columns. There is usually one.
func (d *FileDecoder) Chunks(data []byte) iter.Seq[Chunk] {
	return func(yield func(Chunk) bool) {
		for at := 0; at < len(data); {
			var chunk Chunk
			if chunk, at = d.decode(data, at, chunkBytes); !yield(chunk) {
				return
			}
		}
	}
}

// decode begins at a byte of data, and returns the one at which its columns passed room.
func (d *FileDecoder) decode(data []byte, at, room int) (_ Chunk, end int) {
	const rowsBetweenChecks, bytesBetweenChecks = 256, 64 << 10
	var bad []Bad
	d.records = d.records[:0]
	for checkedRows, checkedAt := 0, at; at < len(data); {
		record, advance := d.framing.Next(data[at:], true)
		record = Range{at + record.Start, at + record.End}
		if at += advance; record.Start == record.End {
			continue
		}
		rows, err := d.decoder.Add(data[record.Start:record.End])
		if err != nil {
			bad = append(bad, Bad{record, len(d.records), err})
		}
		for range rows {
			d.records = append(d.records, record)
		}
		if d.packed || len(d.records) >= checkedRows+rowsBetweenChecks || at >= checkedAt+bytesBetweenChecks {
			if checkedRows, checkedAt = len(d.records), at; d.decoder.rows.Columns.Size() > room {
				break
			}
		}
	}
	return Chunk{d.decoder.Finish(), d.records, bad}, at
}
