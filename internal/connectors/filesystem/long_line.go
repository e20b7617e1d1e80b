package filesystem

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
)

const (
	// keptOfLongLine is how much of a line that is too long goes into its dead letter.
	keptOfLongLine = 64 << 10
	// cutMark follows that. No line holds a line end, so the letter cannot pass for a whole record.
	cutMark = "\n[cut short]"
)

// atLongLine reports whether err is for a record that is too long, and whose end can still be found.
// With quotes or brackets it cannot: the cause may be one that is never closed, with good records behind it.
func (f *textFile) atLongLine(err error) bool {
	return f.Seekable() && errors.Is(err, format.ErrTooLong)
}

// skippedLine is what is known of a line that was never held whole.
type skippedLine struct {
	head       []byte
	from, size int64
	terminated bool
}

// skipLine takes the rest of a line, however long, and shows each part to passed if that is set.
func (c *cursor) skipLine(ctx context.Context, file *textFile, passed func([]byte)) (skippedLine, error) {
	end, line := file.Framing.(format.Lines).End, skippedLine{from: c.position}
	for size := probeSize; !line.terminated; size = min(2*size, bufferSize) {
		if err := errors.Join(c.fill(size), ctx.Err()); err != nil || len(c.data) == 0 {
			return line, err
		}
		n := bytes.IndexByte(c.data, end) + 1
		if line.terminated = n > 0; n == 0 {
			n = len(c.data)
		}
		part := c.take(n)
		line.head, line.size = append(line.head, part[:min(n, keptOfLongLine-len(line.head))]...), line.size+int64(n)
		if passed != nil {
			passed(part)
		}
	}
	return line, nil
}

func (r *spanReader) rejectLongLine(number int64, line skippedLine) error {
	r.refusal = r.out.Reject(&connector.BadRecord{
		Record: connector.Record{Split: r.path, Unit: "line", Position: number, Raw: append(line.head, cutMark...)},
		Err: fmt.Errorf("the line takes %d bytes, from byte %d on, and the limit is %d MiB; split it into smaller records (a dead letter holds only its first %d KiB)",
			line.size, line.from, format.MaxRecordSize>>20, keptOfLongLine>>10),
	})
	return r.refusal
}
