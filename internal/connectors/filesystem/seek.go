package filesystem

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/seek"
	"github.com/pawl-sql/pawl/internal/format"
)

// shownName is a file's name for people.
func (s *source) shownName(f *listedFile) string {
	if f.name == "." {
		return filepath.Base(s.root)
	}
	return f.name
}

// Standings implements connector.Seeker. An offset counts bytes after unpacking, or the rows of a
// Parquet file. What is left of a compressed file is given as its size.
func (s *source) Standings(_ context.Context, offsets connector.Offsets) (all []connector.Standing, err error) {
	if err := s.list(); err != nil {
		return nil, err
	}
	for _, f := range s.files {
		at, err := decodeOffset(offsets[f.name])
		standing := connector.Standing{Split: s.shownName(f), Next: strconv.FormatInt(at.Position, 10), Unit: "bytes"}
		switch finished := at.Drained && at.Seen == f.revision && !at.Unfinished; {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", s.path(f.name), err)
		case s.parquet != nil:
			if standing.Unit = "records"; !finished {
				rows, _, _ := s.parquetRows(f) // a file with no footer yet has none
				standing.Behind = max(rows-at.Position, 0)
			}
		case finished:
		case isCompressed(s.path(f.name)):
			standing.Behind = f.Size
		default:
			standing.Behind = max(f.Size-at.Position, 0)
		}
		all = append(all, standing)
	}
	return all, nil
}

func (s *source) parquetRows(f *listedFile) (rows int64, fingerprint uint64, err error) {
	file, err := os.Open(s.path(f.name))
	if err != nil {
		return 0, 0, err
	}
	defer file.Close()
	opened, err := openParquet(file, f.Size)
	if err != nil {
		return 0, 0, err
	}
	return opened.Rows(), opened.fingerprint, nil
}

// Seek implements connector.Seeker. A file's records all have the time when it was last changed.
func (s *source) Seek(ctx context.Context, at connector.Offsets, to connector.Target) (connector.Offsets, error) {
	if err := s.list(); err != nil {
		return nil, err
	}
	moved := connector.Offsets{}
	if to.Split != "" {
		maps.Copy(moved, at)
	}
	for _, f := range s.files {
		if to.Split != "" && to.Split != s.shownName(f) {
			continue
		}
		var next offset
		var err error
		switch {
		case to.End, !to.Time.IsZero() && f.Modified/1e6 < to.Time.UnixMilli():
			next, err = s.endOf(ctx, *f)
		case to.Offset != "" && to.Offset != "0":
			next, err = s.offsetIn(f, to)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.path(f.name), err)
		}
		if delete(moved, f.name); next.Position > 0 {
			moved[f.name] = next.encode()
		}
	}
	return moved, nil
}

// endOf returns the offset that reading the whole file would leave.
func (s *source) endOf(ctx context.Context, f listedFile) (at offset, err error) {
	for !at.Drained && f.Size > 0 {
		plan, err := newPlanner(s, connector.Request{}).plan(ctx, []backlog{{&f, at}})
		if err != nil || len(plan.Spans) == 0 {
			return at, err
		}
		last := plan.Spans[len(plan.Spans)-1]
		if s.parquet == nil && isCompressed(s.path(f.name)) {
			stored, err := s.Read(ctx, last, discard{})
			if err != nil {
				return at, err
			}
			at, _ = decodeOffset(stored) // it was just encoded
			continue
		}
		var planned spec
		if _, err := binary.Decode(last.Spec, binary.BigEndian, &planned); err != nil {
			return at, err
		}
		at = planned.To
	}
	return at, nil
}

type discard struct{}

func (discard) Emit(connector.Batch) error        { return nil }
func (discard) Reject(*connector.BadRecord) error { return nil }

// offsetIn finds a row of a Parquet file, or the byte or "line:N" of a plain one at which a record begins.
func (s *source) offsetIn(f *listedFile, to connector.Target) (at offset, err error) {
	at.Seen = f.revision
	if s.parquet != nil {
		var rows int64
		if rows, at.Fingerprint, err = s.parquetRows(f); err == nil {
			at.Position, err = seek.Offset(to, 0, rows)
		}
		return at, err
	}
	if isCompressed(s.path(f.name)) {
		return at, errors.New("a compressed file can be read again only from its start, which is offset 0")
	}
	number, byLine := strings.CutPrefix(to.Offset, "line:")
	want, err := strconv.ParseInt(number, 10, 64)
	if err != nil || want < 0 {
		return at, fmt.Errorf("it has no offset %q; give a count of bytes, or a line as in line:42", to.Offset)
	}
	file, err := os.Open(s.path(f.name))
	if err != nil {
		return at, err
	}
	defer file.Close()
	c := cursorOver(file, 0, f.Size)
	defer c.close()
	text, err := c.open(s.input, false)
	if err != nil {
		return at, err
	}
	line := 1 + countLines(c.take(text.Start), text.lineEnd)
	reached := func() int64 {
		if byLine {
			return line
		}
		return c.position
	}
	if want <= reached() {
		return offset{}, nil
	}
	for reached() < want {
		if len(c.data) < probeSize {
			if err := c.fill(bufferSize); err != nil {
				return at, err
			}
		}
		_, advance := text.Framing.Next(c.data, false)
		for ; advance == 0 && !c.ended && len(c.data) < format.MaxRecordSize; _, advance = text.Framing.Next(c.data, false) {
			if err := c.fill(2 * len(c.data)); err != nil {
				return at, err
			}
		}
		if advance == 0 {
			break
		}
		line += countLines(c.take(advance), text.lineEnd)
	}
	if reached() != want {
		return at, fmt.Errorf("no record begins at %s; the nearest place is line:%d, which is offset %d", to.Offset, line, c.position)
	}
	at.Position = c.position
	at.Fingerprint, err = fingerprintAt(file, at.Position)
	return at, err
}
