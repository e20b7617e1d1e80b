package filesystem

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/pawl-sql/pawl/connector"
)

const (
	ledgersDir  = "_pawl"
	draftSuffix = ".draft"
	// syncsAtOnce lets syncs share a flush of the disk, and bounds the open files.
	syncsAtOnce = 16
)

// journal is one job's files in an output folder: a run of numbered manifests, of which the highest
// is the truth, and the staged files that they name.
//
// A manifest is written, synced and then hard-linked to its number, so that it is whole and has one
// author. Old ones are pruned, which frees their numbers for a run that slept: so a link counts only
// if no later manifest exists after it. The manifests have a folder to themselves, small enough to
// be listed in one step.
type journal struct {
	disk
	job                      string
	root, manifests, staging string
	// unnamed is set if the job is named after the folder.
	unnamed bool
}

func newJournal(d disk, root, job string) journal {
	words := strings.FieldsFunc(strings.ToLower(job), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	readable := strings.Join(words, "-")
	readable = strings.Trim(readable[max(0, len(readable)-32):], "-")
	sum := sha256.Sum256([]byte(job))
	return journalIn(d, root, strings.TrimPrefix(fmt.Sprintf("%s-%x", readable, sum[:8]), "-"), job)
}

func journalIn(d disk, root, name, job string) journal {
	dir := filepath.Join(root, ledgersDir, name)
	return journal{disk: d, job: job, root: root, manifests: filepath.Join(dir, "manifests"), staging: filepath.Join(dir, "staged")}
}

func randomID() string { return strings.ToLower(rand.Text()[:12]) }

// stagedName returns a name that no file has had.
func stagedName(epoch uint64, purpose string) string {
	return epochPrefix(epoch) + purpose + "-" + randomID()
}

func epochPrefix(epoch uint64) string { return strconv.FormatUint(epoch, 10) + "-" }

func (j journal) staged(name string) string { return filepath.Join(j.staging, name) }

func (j journal) manifestPath(number uint64) string {
	return filepath.Join(j.manifests, fmt.Sprintf("%020d", number))
}

// begunPath is an empty file that follows the first manifest, so that a job which has lost its
// manifest is not taken for a new one.
func (j journal) begunPath() string { return filepath.Join(filepath.Dir(j.manifests), "begun") }

// numbers lists the manifests, and returns the highest or 0.
func (j journal) numbers() (all []uint64, highest uint64, err error) {
	names, err := j.names(j.manifests)
	for _, name := range names {
		if n, err := strconv.ParseUint(name, 10, 64); err == nil {
			all, highest = append(all, n), max(highest, n)
		}
	}
	return all, highest, err
}

// latest returns the highest manifest, or an empty one with number 0.
func (j journal) latest() (*manifest, error) {
	var number uint64
	var data []byte
	var readErr error
	_, notBegun := j.Stat(j.begunPath())
	// What was read counts only if it is still the highest: it may have been pruned meanwhile.
	for {
		_, highest, err := j.numbers()
		if err != nil {
			return nil, err
		}
		if highest == number {
			break
		}
		number = highest
		data, readErr = j.read(j.manifestPath(number))
	}
	if number == 0 && notBegun == nil {
		return nil, &damageError{filepath.Join(j.manifests, "*"), errors.New("the job has lost its manifest")}
	} else if number == 0 {
		return &manifest{Job: j.job, Unnamed: j.unnamed}, nil
	}
	if readErr != nil {
		return nil, readErr
	}
	m, err := decodeManifest(data)
	if errors.Is(err, errChanged) || err == nil && m.Number != number {
		return nil, &damageError{j.manifestPath(number), errChanged}
	} else if err != nil {
		return nil, fmt.Errorf("manifest %s: %w", j.manifestPath(number), err)
	}
	return m, nil
}

// refuseIfMoved keeps a job that is named after its folder from starting afresh, and so repeating
// every row, because the folder has another path now.
func (j journal) refuseIfMoved() error {
	names, err := j.names(filepath.Join(j.root, ledgersDir))
	for _, name := range names {
		other := journalIn(j.disk, j.root, name, "")
		if m, err := other.latest(); err == nil && m.Unnamed && m.Job != j.job && m.Batch > 0 {
			return fmt.Errorf("the folder was written as %s, and a new job would repeat its rows: to go on with that job, "+
				"add '%s' = '%s' to this table, and likewise to each other that moved; to start a new one, delete %s",
				m.Job, movedOption, strings.TrimPrefix(m.Job, pathID("")), filepath.Dir(other.staging))
		}
	}
	return err
}

// extension is what a commit adds to one staged file.
type extension struct {
	file     string
	size     int64
	segments []segment
	// fresh is set if no earlier manifest names the file.
	fresh bool
}

// append makes the extensions durable, and then m. It fails with ErrFenced if another run has
// written a manifest since the one that m follows. After any error, m may or may not count.
func (j journal) append(m *manifest, extensions []extension) error {
	linkErr := j.link(m, extensions)
	all, highest, err := j.numbers()
	switch {
	case highest > m.Number, errors.Is(linkErr, fs.ErrExist):
		return connector.ErrFenced
	case linkErr != nil && highest == m.Number && !j.isAuthor(m.Author):
		return connector.ErrFenced // its claim cleared away our files
	case linkErr != nil:
		return linkErr
	case err != nil:
		return err
	}
	for _, number := range all {
		if number < m.Number {
			_ = j.Remove(j.manifestPath(number)) // the next commit tries again
		}
	}
	return nil
}

// isAuthor is false only if another ledger is known to have written the latest manifest.
func (j journal) isAuthor(author string) bool {
	m, err := j.latest()
	return err != nil || m.Author == author
}

func (j journal) link(m *manifest, extensions []extension) error {
	draft := j.staged(stagedName(m.Epoch, "manifest") + draftSuffix)
	defer j.discard(filepath.Base(draft))
	var syncs errgroup.Group
	syncs.SetLimit(syncsAtOnce)
	for _, e := range extensions {
		syncs.Go(func() error { return j.appendSynced(j.staged(e.file), e.size, e.segments...) })
	}
	if len(m.conversions) > 0 {
		if err := syncs.Wait(); err != nil {
			return err
		}
		if err := j.convert(m); err != nil {
			return err
		}
	}
	data, err := m.encode()
	if err == nil {
		err = j.appendSynced(draft, 0, segment{data: data})
	}
	if err := errors.Join(err, syncs.Wait()); err != nil {
		return err
	}
	for _, c := range m.checks {
		if err := j.check(c); err != nil {
			return err
		}
	}
	if len(m.conversions) > 0 || slices.ContainsFunc(extensions, func(e extension) bool { return e.fresh }) {
		if err := j.syncDir(j.staging); err != nil {
			return err
		}
	}
	if err := j.Link(draft, j.manifestPath(m.Number)); errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; the output folder must be on a file system with hard links", err)
	} else if err != nil {
		return err
	}
	return j.syncDir(j.manifests)
}

func (j journal) convert(m *manifest) error {
	var conversions errgroup.Group
	conversions.SetLimit(runtime.GOMAXPROCS(0))
	for _, c := range m.conversions {
		conversions.Go(func() (err error) {
			to := &m.Renames[c.rename]
			to.Size, to.Checksum, err = j.convertSynced(j.staged(to.File), j.segmentOf(c.from))
			return err
		})
	}
	return conversions.Wait()
}

func (j journal) segmentOf(c content) segment {
	return segment{path: j.staged(c.File), to: c.Size, checksum: c.Checksum}
}

// check fails unless a staged file holds just c. Only its size is looked at if c has no checksum.
func (j journal) check(c content) error {
	path := j.staged(c.File)
	info, err := j.Stat(path)
	switch {
	case err != nil:
		return mustExist(path, err)
	case c.Size > 0 && info.Size() != c.Size:
		return wrongSize(path, info.Size(), c.Size)
	case c.Checksum == 0:
		return nil
	}
	return j.copy(io.Discard, j.segmentOf(c))
}

// checkUnpublished reads the files that an earlier run committed and did not get to rename.
func (j journal) checkUnpublished(renames []rename) error {
	for _, r := range renames {
		if err := j.check(r.content); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// publish does a committed manifest's renames. Any run may, any number of times: a staged file
// that is gone has been renamed.
func (j journal) publish(m *manifest) error {
	dirs := map[string]bool{}
	for _, r := range m.Renames {
		to := filepath.Join(j.root, filepath.FromSlash(r.To))
		if err := j.MkdirAll(filepath.Dir(to), 0o777); err != nil {
			return err
		}
		if err := j.Rename(j.staged(r.File), to); err != nil {
			if _, gone := j.Stat(j.staged(r.File)); !errors.Is(gone, fs.ErrNotExist) {
				return err
			}
		}
		for dir := filepath.Dir(to); len(dir) >= len(j.root) && !dirs[dir]; dir = filepath.Dir(dir) {
			dirs[dir] = true
		}
	}
	var syncs errgroup.Group
	syncs.SetLimit(syncsAtOnce)
	for dir := range dirs {
		syncs.Go(func() error { return j.syncDir(dir) })
	}
	return syncs.Wait()
}

// discard removes staged files that no manifest needs. A later claim removes those that it cannot.
func (j journal) discard(names ...string) {
	for _, name := range names {
		_ = j.Remove(j.staged(name))
	}
}
