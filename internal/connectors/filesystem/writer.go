package filesystem

import (
	"context"
	"errors"
	"hash/crc32"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
)

const (
	// spillSize is how much of a piece is gathered before it goes to a file. It leaves room in the
	// buffer for one more row.
	spillSize = bufferSize * 3 / 4
	// heldLimit bounds what a writer holds in memory over all its partitions.
	heldLimit = 8 << 20
	// writebackSize is how much a file grows before the disk is told to start on it.
	writebackSize = ownFileSize
)

// writer stages one worker's rows of one attempt. It keeps no file open, so that it can fill any
// number of partitions.
type writer struct {
	*sink
	attempt connector.Attempt
	journal journal
	encoder format.Encoder

	pieces []*stagedPiece
	// filling holds the last piece of each partition.
	filling map[string]*stagedPiece
	held    int
}

// stagedPiece is a piece that is being written. Its Size and Checksum count only what is in its File.
type stagedPiece struct {
	piece
	writtenBack int64
	rows        int
}

func (p *stagedPiece) size() int64 { return p.Size + int64(len(p.data)) }

func (w *writer) Write(_ context.Context, rows connector.Batch) ([]connector.RowError, error) {
	var faults []connector.RowError
	var p *stagedPiece
	var dir []byte
	appendDir := w.partitions.bind(rows)
	rows.Columns = rows.Pick(w.partitions.stored)
	w.encoder.Bind(rows)
	for row := range rows.Rows {
		var err error
		if dir, err = appendDir(dir[:0], row); err != nil {
			faults = append(faults, connector.RowError{Row: row, Err: err})
			continue
		}
		if p == nil || p.Dir != string(dir) || p.size() >= w.style.FileSize {
			p = w.pieceFor(dir)
		}
		data, err := w.encoder.AppendRow(p.data, row)
		if err != nil {
			faults = append(faults, connector.RowError{Row: row, Err: err})
			continue
		}
		w.held += len(data) + 1 - len(p.data)
		p.data = append(data, '\n')
		p.rows++
		if len(p.data) >= w.spillAt || w.held >= heldLimit {
			if err := w.makeRoom(p); err != nil {
				return nil, err
			}
		}
	}
	return faults, nil
}

func (w *writer) pieceFor(dir []byte) *stagedPiece {
	last := w.filling[string(dir)]
	if last != nil && (last.rows == 0 || last.size() < w.style.FileSize) {
		return last
	}
	p := &stagedPiece{piece: piece{Dir: string(dir)}}
	if len(w.pieces) == 0 {
		p.data = takeBuffer()
	}
	p.data = append(p.data, w.style.Header...)
	w.held += len(p.data)
	w.pieces, w.filling[p.Dir] = append(w.pieces, p), p
	return p
}

func (w *writer) makeRoom(full *stagedPiece) error {
	if w.held < heldLimit {
		return w.spill(full)
	}
	for _, p := range w.pieces {
		if err := w.spill(p); err != nil {
			return err
		}
		returnBuffer(p.data)
		p.data = nil
	}
	return nil
}

// spill moves what a piece holds in memory to its file.
func (w *writer) spill(p *stagedPiece) error {
	if len(p.data) == 0 {
		return nil
	}
	if p.File == "" {
		p.File = stagedName(w.attempt.Epoch, w.attempt.ID)
	}
	f, err := w.disk.extend(w.journal.staged(p.File), p.Size)
	if err != nil {
		return swept(err)
	}
	p.Checksum = w.checksum(p)
	_, err = f.WriteAt(p.data, p.Size)
	w.held -= len(p.data)
	p.Size, p.data = p.size(), p.data[:0]
	// Whole steps only: appending to a page that is being written would have to wait.
	if end := p.Size - p.Size%writebackSize; end > p.writtenBack {
		startWriteback(f, p.writtenBack, end)
		p.writtenBack = end
	}
	return errors.Join(err, f.Close())
}

// checksum returns that of all a piece's rows, in its file and in memory.
func (w *writer) checksum(p *stagedPiece) uint32 {
	header := max(int64(len(w.style.Header))-p.Size, 0)
	return crc32.Update(p.Checksum, crc32.IEEETable, p.data[header:])
}

// swept classes the loss of a staged file as transient. Its usual cause is a claim by another run,
// which the engine finds when it claims again.
func swept(err error) error {
	if errors.As(err, new(*damageError)) {
		return connector.Mark(err, connector.ErrTransient)
	}
	return err
}

func (w *writer) Finish(context.Context) ([]byte, error) {
	r := receipt{Style: w.style, Remote: w.attempt.Remote}
	for _, p := range w.pieces {
		if p.rows == 0 {
			continue
		}
		if p.File != "" {
			if err := w.spill(p); err != nil {
				return nil, err
			}
			if err := w.syncIfRemote(p); err != nil {
				return nil, err
			}
		}
		r.Pieces = append(r.Pieces, piece{p.Dir, p.File, p.size(), w.checksum(p), p.data})
	}
	defer w.release()
	if len(r.Pieces) == 0 {
		return nil, nil
	}
	return r.encode()
}

// syncIfRemote covers for the commit's own sync, which cannot reach another machine's cache.
func (w *writer) syncIfRemote(p *stagedPiece) error {
	if !w.attempt.Remote {
		return nil
	}
	return swept(w.disk.appendSynced(w.journal.staged(p.File), p.Size))
}

func (w *writer) Discard() {
	for _, p := range w.pieces {
		if p.File != "" {
			w.journal.discard(p.File)
		}
	}
	w.release()
}

func (w *writer) release() {
	for _, p := range w.pieces {
		returnBuffer(p.data)
	}
	w.pieces = nil
}
