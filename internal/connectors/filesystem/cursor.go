package filesystem

import (
	"bytes"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/pawl-sql/pawl/internal/format"
)

const (
	unlimited = math.MaxInt64
	// probeSize is the first read when only a record or two are wanted.
	probeSize = 4 << 10
)

// cursor reads text a buffer at a time, and hands it out in whole records.
type cursor struct {
	reader io.Reader
	buffer []byte
	// data is what has been read and not yet taken. It begins at position.
	data     []byte
	position int64
	ended    bool
	// cutOff is set if the reader ended in the middle of a compressed stream.
	cutOff bool
}

func newCursor(r io.Reader, position int64) *cursor {
	return &cursor{reader: r, buffer: takeBuffer(), position: position}
}

func cursorOver(f io.ReaderAt, from, to int64) *cursor {
	return newCursor(io.NewSectionReader(f, from, to-from), from)
}

func (c *cursor) close() { returnBuffer(c.buffer) }

// fill reads until data holds size bytes or there are no more. It overwrites what was taken.
func (c *cursor) fill(size int) error {
	if len(c.data) >= size || c.ended {
		return nil
	}
	c.buffer = append(slices.Grow(c.buffer[:0], size), c.data...)
	for len(c.buffer) < size && !c.ended {
		n, err := c.reader.Read(c.buffer[len(c.buffer):size])
		c.buffer = c.buffer[:len(c.buffer)+n]
		c.cutOff = errors.Is(err, io.ErrUnexpectedEOF)
		if c.ended = c.cutOff || errors.Is(err, io.EOF); err != nil && !c.ended {
			return err
		}
	}
	c.data = c.buffer
	return nil
}

// take returns the next size bytes of data, which last until the next fill.
func (c *cursor) take(size int) []byte {
	taken := c.data[:size]
	c.data, c.position = c.data[size:], c.position+int64(size)
	return taken
}

// open learns the layout of the file that the cursor is at the start of. It takes nothing.
func (c *cursor) open(input *format.Input, growing bool) (*textFile, error) {
	for size := probeSize; ; size *= 2 {
		if err := c.fill(size); err != nil {
			return nil, err
		}
		file, err := input.Open(c.data, false)
		short := errors.Is(err, format.ErrShort)
		if short && !c.ended {
			continue
		}
		if short {
			file, err = input.Open(c.data, true)
		}
		if short && growing && (err != nil || c.cutOff || !decodes(file, c.data[file.Start:])) {
			return nil, errStub
		}
		if err != nil {
			return nil, err
		}
		text := &textFile{file, '\n'}
		if bytes.IndexByte(c.data, '\n') < 0 && bytes.IndexByte(c.data[:max(len(c.data)-1, 0)], '\r') >= 0 {
			text.lineEnd = '\r'
		}
		return text, nil
	}
}

// errStub is for a growing file that has too little in it yet to tell its layout.
var errStub = errors.New("the first record is not whole")

// decodes reports whether data gives rows, and no bad record.
func decodes(file *format.File, data []byte) bool {
	chunk := file.NewDecoder().Decode(data)
	return chunk.Batch.Rows > 0 && len(chunk.Bad) == 0
}

type textFile struct {
	*format.File
	lineEnd byte
}

// next takes about size bytes of whole records, and at most limit records, which it counts only if
// there is a limit. It takes nothing when all that is left in data is a record with no end.
func (c *cursor) next(file *textFile, size int, limit int64) (data []byte, records int64, err error) {
	for ; ; size = min(max(2*size, probeSize), format.MaxRecordSize) {
		if err := c.fill(size); err != nil {
			return nil, 0, err
		}
		window, whole := c.data[:min(size, len(c.data))], 0
		if limit == unlimited {
			whole = file.Cut(window, false)
		} else {
			whole, records = file.Count(window, limit, false)
		}
		switch {
		case whole > 0 || c.ended && len(window) == len(c.data):
			return c.take(whole), records, nil
		case size >= format.MaxRecordSize:
			return nil, 0, format.ErrTooLong
		}
	}
}
