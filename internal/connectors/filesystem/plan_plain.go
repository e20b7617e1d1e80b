package filesystem

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/clock"
	"github.com/pawl-sql/pawl/internal/format"
)

// plainPlanner cuts a file that is not compressed into spans. It looks no further than the size
// that was listed.
type plainPlanner struct {
	*planner
	backlog
	file *os.File
	text *textFile
	// wake is when to look again at a last line that is being held back.
	wake time.Time
}

func (p *plainPlanner) plan(ctx context.Context) (left int64, err error) {
	if err := p.catchUp(); err != nil {
		return 0, err
	}
	stored := p.request.At[p.name]
	if err := p.at.checkFile(p.file); isChanged(err) && p.reread {
		slog.Warn("reading a changed file again from its start", "file", p.file.Name())
		p.at, p.result.Moved[p.name] = offset{}, nil
	} else if err != nil {
		return 0, err
	}
	head := cursorOver(p.file, 0, p.Size)
	defer head.close()
	if p.text, err = head.open(p.input, !p.Bounded()); errors.Is(err, errStub) {
		p.holdLastLine()
		p.rest(stored, p.wake)
		return 0, nil
	} else if err != nil {
		return 0, err
	}

	spans := len(p.result.Spans)
	for p.at.Drained = false; !p.at.Drained && (!p.full() || len(p.result.Spans) == 0); {
		if err := p.planSpan(ctx); err != nil {
			return 0, err
		}
	}
	if !p.at.Drained {
		return p.Size - p.at.Position, nil
	}
	if p.at.Position == 0 {
		p.rest(nil, p.wake)
		return 0, nil
	}
	end := p.at.encode()
	if len(p.result.Spans) == spans && !bytes.Equal(end, stored) {
		p.result.Moved[p.name] = end
	}
	p.rest(end, p.wake)
	return 0, nil
}

// catchUp replaces the listed revision if the file has done something other than grow since.
func (p *plainPlanner) catchUp() error {
	info, err := p.file.Stat()
	if err == nil && (info.Size() <= p.Size || p.at.Position > p.Size) {
		p.revision = revisionOf(info)
	}
	return err
}

// planSpan plans up to the end of the worker's share, and moves the offset there.
func (p *plainPlanner) planSpan(ctx context.Context) error {
	from := max(p.at.Position, int64(p.text.Start))
	want := max(min(p.share-p.used%p.share, p.budget-p.used), 1)
	if rest := p.Size - from; rest-want < min(leastShare, want/8) {
		want = rest
	}
	end, last, err := p.cut(ctx, from, from+want)
	if err != nil {
		return err
	}
	to := p.at
	if end > from {
		to.Unterminated = false
	}
	to.Seen, to.Drained, to.Unfinished = p.revision, end >= p.Size, false
	if len(last) > 0 && p.records != 0 {
		whole, err := p.isWhole(ctx, last)
		if err != nil {
			return err
		}
		if to.Drained, to.Unfinished = true, !whole; whole {
			end, to.Unterminated = p.Size, mayContinue(last)
			p.spend(1)
		}
	}
	if end > from {
		to.Position = end
		if to.Fingerprint, err = fingerprintAt(p.file, end); err != nil {
			return shrunk(err)
		}
		p.addSpan(p.name, spec{From: offset{Position: from}, To: to}, end-from)
	} else if !to.Drained {
		return shrunk(io.EOF)
	}
	p.at = to
	return nil
}

// shrunk classes an early end of file as transient: the next plan finds out what has happened.
func shrunk(err error) error {
	if errors.Is(err, io.EOF) {
		return connector.Mark(errors.New("the file changed while it was being read"), connector.ErrTransient)
	}
	return err
}

func (p *planner) spend(records int64) {
	if p.records != unlimited {
		p.records -= records
	}
}

// cut returns where a record ends, near target and within the limit on records. If the whole
// records run out before that, it also returns what follows them.
func (p *plainPlanner) cut(ctx context.Context, from, target int64) (end int64, last []byte, err error) {
	if target > from && p.records == unlimited && p.text.Seekable() {
		c := cursorOver(p.file, target-1, p.Size)
		defer c.close()
		// A last line with no end is left for the scan below, which knows where it begins.
		if line, err := c.skipLine(ctx, p.text, nil); line.terminated || err != nil {
			return c.position, nil, err
		}
	}
	c := cursorOver(p.file, from, p.Size)
	defer c.close()
	for c.position < target && p.records != 0 {
		data, records, err := c.next(p.text, int(min(max(target-c.position, probeSize), bufferSize)), p.records)
		if errors.Is(err, format.ErrTooLong) && c.position > from {
			break // the records before it can still be committed
		} else if p.text.atLongLine(err) {
			line, err := c.skipLine(ctx, p.text, nil)
			if err != nil || !line.terminated {
				return from, line.head, err
			}
			p.spend(1)
			break
		} else if errors.Is(err, format.ErrTooLong) {
			return 0, nil, atLine(p.lines.lineAt(p.file.Name(), p.text.lineEnd, from), err)
		} else if err != nil {
			return 0, nil, err
		}
		if len(data) == 0 {
			return c.position, bytes.Clone(c.data), nil
		}
		p.spend(records)
	}
	return c.position, nil, nil
}

// isWhole decides whether text that ends the file without ending a record is all of one, or what
// a writer has managed so far.
func (p *plainPlanner) isWhole(ctx context.Context, last []byte) (bool, error) {
	if _, records := p.text.Count(last, 1, true); records == 0 {
		return false, nil
	}
	if isObject(last) {
		return true, nil
	}
	if p.Bounded() {
		if err := clock.Sleep(ctx, time.Until(p.quietAt())); err != nil {
			return false, err
		}
	}
	info, err := p.file.Stat()
	if err != nil {
		return false, err
	}
	whole := info.Size() == p.Size && (p.Bounded() || !time.Now().Before(p.quietAt()) && decodes(p.text.File, last))
	if !whole {
		p.holdLastLine()
	}
	return whole, nil
}

// quietAt returns when the file's writer may be taken to have finished. A time of change that is in
// the future, by another machine's clock, counts as the time when the change was seen.
func (p *plainPlanner) quietAt() time.Time {
	return time.Unix(0, min(p.Modified, p.noticed.UnixNano())).Add(p.lastLineTimeout)
}

func (p *plainPlanner) holdLastLine() {
	if p.endless() && time.Now().Before(p.quietAt()) {
		p.wake = p.quietAt()
		return
	}
	slog.Warn("the last line of a file is not whole yet, and is left until it has a line end", "file", p.file.Name())
}

// isObject reports whether text is a whole JSON object, to which nothing can be added.
func isObject(text []byte) bool {
	return bytes.HasSuffix(bytes.TrimSpace(text), []byte("}")) && json.Valid(text)
}

// mayContinue reports whether more text could change the record that ends a file.
func mayContinue(last []byte) bool { return !isLineEnd(last[len(last)-1]) && !isObject(last) }
