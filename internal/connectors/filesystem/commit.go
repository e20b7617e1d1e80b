package filesystem

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/connector"
)

// ownFileSize is the size from which a writer's file becomes a part as it is. A smaller one is
// copied into the open part, so that a steady trickle does not leave a file for each batch.
const ownFileSize = 4 << 20

func (l *ledger) Begin(_ context.Context, attempt string) (connector.Txn, error) {
	return txn{l, attempt}, nil
}

// txn holds nothing: a batch touches the ledger only when it commits.
type txn struct {
	ledger  *ledger
	attempt string
}

func (txn) Handle() []byte        { return nil }
func (txn) Abort(context.Context) {}

func (t txn) Commit(ctx context.Context, c connector.Commit) error {
	l := t.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	m, err := l.current(ctx)
	if err != nil {
		return err
	}
	if m.checkpoint().Version != c.Expect {
		return connector.ErrFenced
	}
	d := newDraft(l.journal, m.successor(l.id))
	d.setCheckpoint(c.Checkpoint)
	var foreign []piece
	for _, given := range c.Receipts {
		r, err := decodeReceipt(given.Data)
		if err != nil {
			return fmt.Errorf("a writer's receipt: %w", err)
		}
		for _, p := range r.Pieces {
			if d.add(r.Style, p); r.Remote && p.File != "" {
				foreign = append(foreign, p)
			}
		}
	}
	strays, err := t.inspect(foreign, c.Expect.Epoch)
	if err != nil {
		return err
	}
	d.rollIf(func(p part) bool { return !p.due.After(d.now) }, d.now)
	d.changeBlobs(c.Put, c.Delete)
	if err := l.write(d.manifest, d.extensions); err != nil {
		return err
	}
	l.discard(d.spent...)
	if len(strays) > 0 {
		l.sweep(strays)
	}
	return nil
}

// inspect checks the files that other processes staged. It returns what else the attempt may have
// left, or a worker that lags behind a claim. Like a claim it lists before its manifest is written,
// and so lists nothing of a run that comes later.
func (t txn) inspect(foreign []piece, epoch uint64) (strays []string, err error) {
	if len(foreign) == 0 {
		return nil, nil
	}
	l, listed := t.ledger, map[string]bool{}
	for _, p := range foreign {
		if info, err := l.Stat(l.staged(p.File)); err != nil || info.Size() != p.Size || listed[p.File] {
			return nil, connector.Mark(fmt.Errorf("%s is not as a worker left it, or is listed twice; %s", l.staged(p.File), mustBeShared), connector.ErrTransient)
		}
		listed[p.File] = true
	}
	names, err := l.names(l.staging)
	return slices.DeleteFunc(names, func(name string) bool {
		return listed[name] || strings.HasPrefix(name, epochPrefix(epoch)) && !strings.HasPrefix(name, epochPrefix(epoch)+t.attempt+"-")
	}), err
}

// draft works out a commit's manifest and writes, and touches no file.
type draft struct {
	*manifest
	journal    journal
	now        time.Time
	extensions []extension
	// extended indexes extensions by file, and open indexes Open.
	extended map[string]int
	open     map[partKey]int
	// spent are the staged files that are not needed once the manifest is written.
	spent []string
}

// partKey is equal for rows that may share a file.
type partKey struct{ dir, extension, header string }

func (p part) key() partKey { return partKey{p.Dir, p.Extension, p.header} }

func newDraft(j journal, m *manifest) *draft {
	d := &draft{manifest: m, journal: j, now: time.Now(), extended: map[string]int{}, open: map[partKey]int{}}
	for i, p := range m.Open {
		d.open[p.key()] = i
	}
	return d
}

// add puts a piece after all that its partition already holds.
func (d *draft) add(s style, p piece) {
	fresh := part{content: content{Checksum: checksum(s.Header)}, Dir: p.Dir, Extension: s.Extension, header: string(s.Header), opened: d.now}
	i, isOpen := d.open[fresh.key()]
	if !isOpen {
		i = len(d.Open)
		d.open[fresh.key()], d.Open = i, append(d.Open, fresh)
	}
	open, header := &d.Open[i], int64(len(s.Header))
	asItIs := p.File != "" && p.Size >= min(ownFileSize, s.FileSize)
	if isOpen && (asItIs || open.Size+p.Size-header > s.FileSize) {
		d.roll(*open, d.now)
		*open, isOpen = fresh, false
	}
	switch {
	case isOpen:
		d.copy(open, p, header)
	case p.File != "":
		open.File, open.Size = p.File, p.Size
		d.extend(open.File, open.Size).fresh = true
	default:
		open.File = stagedName(d.Epoch, "part")
		d.extend(open.File, 0).fresh = true
		d.copy(open, p, 0)
	}
	open.Checksum = joinChecksums(open.Checksum, p.Checksum, p.Size-header)
	open.due = s.due(*open, d.now)
}

// copy appends a piece, less its first skip bytes.
func (d *draft) copy(to *part, p piece, skip int64) {
	from := segment{path: d.journal.staged(p.File), from: skip, to: p.Size, checksum: p.Checksum}
	if p.File == "" {
		from = segment{data: p.data[skip:]}
	} else {
		d.spent = append(d.spent, p.File)
	}
	e := d.extend(to.File, to.Size)
	e.segments = append(e.segments, from)
	to.Size += p.Size - skip
}

func (d *draft) extend(file string, size int64) *extension {
	i, ok := d.extended[file]
	if !ok {
		i = len(d.extensions)
		d.extended[file], d.extensions = i, append(d.extensions, extension{file: file, size: size})
	}
	return &d.extensions[i]
}

func (d *draft) changeBlobs(put []connector.Blob, remove []string) {
	for _, b := range put {
		file := stagedName(d.Epoch, b.Name)
		d.Blobs[b.Name] = blobFile{file, checksum(b.Data)}
		d.extensions = append(d.extensions, extension{file: file, segments: []segment{{data: b.Data}}, fresh: true})
	}
	for _, name := range remove {
		if b, ok := d.Blobs[name]; ok {
			d.spent = append(d.spent, b.File)
			delete(d.Blobs, name)
		}
	}
}

// style is how a sink's files look and when they roll.
type style struct {
	Extension            string
	Header               []byte
	FileSize             int64
	Rollover, Inactivity time.Duration
}

// due returns when to roll a part that has just been appended to.
func (s style) due(p part, now time.Time) time.Time {
	if p.Size >= s.FileSize {
		return now
	}
	// Rolling takes time too, and the interval is a promise to readers.
	lead := min(s.Rollover/10, time.Second)
	return slices.MinFunc([]time.Time{p.opened.Add(s.Rollover - lead), now.Add(s.Inactivity)}, time.Time.Compare)
}
