package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/pawl-sql/pawl/internal/format"
)

// largestWindow is the most that the zstd command unpacks without being asked twice.
const largestWindow = 128 << 20

func unpackerOf(path string) func(io.Reader) (io.ReadCloser, error) {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".gz", ".gzip":
		return func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }
	case ".zst", ".zstd":
		return func(r io.Reader) (io.ReadCloser, error) {
			d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestWindow))
			if err != nil {
				return nil, err
			}
			return d.IOReadCloser(), nil
		}
	}
	return nil
}

func isCompressed(path string) bool { return unpackerOf(path) != nil }

func checkPacking(path string) error {
	switch extension := strings.ToLower(filepath.Ext(path)); extension {
	case ".bz2", ".xz", ".deflate", ".lz4", ".snappy":
		return fmt.Errorf("%s files cannot be read; unpack it, or pack it with gzip or zstd", extension)
	}
	return nil
}

// stream is a compressed file that is open, and has been unpacked up to its cursor.
type stream struct {
	*cursor
	file     *os.File
	unpacker io.ReadCloser
	text     *textFile
	decoder  *format.FileDecoder
	edges    edges
	// lines counts the line ends before the cursor.
	lines int64
}

func (s *stream) close() {
	s.cursor.close()
	s.unpacker.Close()
	s.file.Close()
}

// passed notes text that was taken from the cursor.
func (s *stream) passed(data []byte) {
	s.edges.add(data)
	s.lines += countLines(data, s.text.lineEnd)
}

// skipTo stops early at the end of the text.
func (s *stream) skipTo(ctx context.Context, position int64) error {
	for s.position < position {
		if err := errors.Join(s.fill(bufferSize), ctx.Err()); err != nil || len(s.data) == 0 {
			return err
		}
		s.passed(s.take(int(min(int64(len(s.data)), position-s.position))))
	}
	return nil
}

var errCutOff = errors.New("the compressed data ends too soon; the file is damaged, or is still being written")

func (r *spanReader) readCompressed(ctx context.Context) error {
	err := r.readStream(ctx)
	if isChanged(err) && r.reread {
		slog.Warn("reading a changed file again from its start", "file", r.path)
		r.From = offset{}
		err = r.readStream(ctx)
	}
	if errors.Is(err, errStub) || errors.Is(err, errCutOff) && !r.Bounded() {
		slog.Warn("a compressed file is not whole yet, and the rest is left until it grows", "file", r.path)
		r.To.Drained, r.To.Unfinished = true, true
		return nil
	}
	return err
}

func (r *spanReader) readStream(ctx context.Context) (err error) {
	seen := r.To.Seen
	r.To = r.From
	r.To.Seen, r.To.Drained, r.To.Unfinished = seen, false, false
	s, found := r.streams.take(r.path, r.To)
	if !found {
		if s, err = r.openStream(ctx); err != nil {
			return err
		}
	}
	if err = r.decodeStream(ctx, s); err != nil || r.To.Drained {
		s.close()
	} else {
		r.streams.keep(r.path, r.To, s)
	}
	return err
}

// openStream unpacks the file up to the span, and checks that this is the text that was read before.
func (r *spanReader) openStream(ctx context.Context) (*stream, error) {
	f, err := os.Open(r.path)
	if err != nil {
		return nil, err
	}
	unpacker, err := unpackerOf(r.path)(io.NewSectionReader(f, 0, r.To.Seen.Size))
	if err != nil {
		f.Close()
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, errCutOff
		}
		return nil, fmt.Errorf("it is not compressed as its name says: %w", err)
	}
	s := &stream{cursor: newCursor(unpacker, 0), file: f, unpacker: unpacker}
	if err := r.seek(ctx, s); err != nil {
		if s.cutOff && ctx.Err() == nil {
			err = errCutOff
		}
		s.close()
		return nil, err
	}
	return s, nil
}

func (r *spanReader) seek(ctx context.Context, s *stream) (err error) {
	if s.text, err = s.open(r.input, !r.Bounded()); err != nil {
		return err
	}
	s.decoder = s.text.NewDecoder()
	if r.From.Position == 0 {
		return s.skipTo(ctx, int64(s.text.Start))
	}
	if err := errors.Join(s.skipTo(ctx, r.From.Position), s.fill(1)); err != nil {
		return err
	}
	if s.position < r.From.Position {
		return r.From.truncated()
	}
	return r.From.check(s.edges.fingerprint(), s.data)
}

func (r *spanReader) decodeStream(ctx context.Context, s *stream) error {
	for room, limit := r.MaxBytes, r.MaxRecords; room > 0 && limit > 0; {
		line := s.lines + 1
		data, count, err := s.next(s.text, min(int(room), r.readSize()), limit)
		if s.text.atLongLine(err) {
			if err := r.passLongLine(ctx, s); err != nil {
				return err
			}
			break
		} else if err != nil {
			return atLine(line, err)
		}
		last := len(data) == 0
		if last && s.cutOff {
			return errCutOff
		} else if last {
			data, count = s.take(len(s.data)), 1
		}
		if len(data) == 0 {
			break
		}
		if err := r.emit(ctx, s.decoder, &records{path: r.path, data: data, lineEnd: s.text.lineEnd, firstLine: func() int64 { return line }}); err != nil {
			return err
		}
		s.passed(data)
		r.To.Position, r.To.Fingerprint, r.To.Unterminated = s.position, s.edges.fingerprint(), last && mayContinue(data)
		if room -= int64(len(data)); limit != unlimited {
			limit -= count
		}
	}
	err := s.fill(1)
	r.To.Drained = len(s.data) == 0 && !s.cutOff
	return err
}

func (r *spanReader) passLongLine(ctx context.Context, s *stream) error {
	number := s.lines + 1
	line, err := s.skipLine(ctx, s.text, s.passed)
	if err != nil {
		return err
	}
	if !line.terminated && s.cutOff {
		return errCutOff
	}
	r.To.Position, r.To.Fingerprint, r.To.Unterminated = s.position, s.edges.fingerprint(), !line.terminated
	return r.rejectLongLine(number, line)
}
