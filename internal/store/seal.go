package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble appends to two kinds of file. It takes a missing log for one that it had flushed, and damage
// near the end of either kind for a write that a crash cut short. It would open without those commits.
const logFiles, manifestFiles = "*.log", "MANIFEST-*"

// kindOf returns which of the two a file is, or nothing.
func kindOf(name string) string {
	for _, kind := range []string{logFiles, manifestFiles} {
		if fits, _ := filepath.Match(kind, name); fits {
			return kind
		}
	}
	return ""
}

// seal is Pebble's file system. It notes how much of each log and manifest has been synced, so that
// the next holder can tell damage from a crash before Pebble deletes anything.
//
// The note follows each sync, and is itself synced only before a file goes. So it does not slow a
// commit, is exact after a kill, and after a power cut may vouch for too little but never for too much.
type seal struct {
	vfs.FS
	dir string

	mu   sync.Mutex
	file vfs.File
	// synced is in the order in which the files were made.
	synced []prefix
}

// prefix is the start of a file, and its CRC-32C.
type prefix struct {
	name string
	size int64
	sum  uint32
}

const (
	sealLine = "%s %d %x\n"
	// sealBytes is one sector, which a disk writes whole or not at all.
	sealBytes = 512
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// openSeal fails if the store has lost or changed what it had synced.
func openSeal(dir string, fs vfs.FS) (*seal, error) {
	s, path := &seal{FS: fs, dir: dir}, fs.PathJoin(dir, sealFile)
	text, err := readSmallFile(path, fs)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	damaged := func(what string) error {
		return fmt.Errorf("%s is damaged or missing; %s, or remove %s to go on with what can be read, which may lack commits", what, restore, path)
	}
	for line := range strings.Lines(strings.TrimRight(text, " \x00")) { // a power cut may leave zeros
		var p prefix
		if _, err := fmt.Sscanf(line, sealLine, &p.name, &p.size, &p.sum); err != nil || kindOf(p.name) == "" || len(text) != sealBytes {
			return nil, damaged(path)
		}
		s.synced = append(s.synced, p)
	}
	for i, p := range s.synced {
		newest := !slices.ContainsFunc(s.synced[i+1:], p.sameKind)
		if whole, err := s.holds(p, newest); err != nil {
			return nil, err
		} else if !whole {
			return nil, damaged(fmt.Sprintf("%q in %s", p.name, fs.PathJoin(dir, dataFolder)))
		}
	}
	return s, nil
}

func (p prefix) sameKind(other prefix) bool { return kindOf(p.name) == kindOf(other.name) }

// holds reports whether a file begins as it did. Only the newest of a kind is read: Pebble trusts
// no torn write in the others, and most are kept only to be used again.
func (s *seal) holds(p prefix, newest bool) (bool, error) {
	file, err := s.Open(s.PathJoin(s.dir, dataFolder, p.name))
	if errors.Is(err, os.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() < p.size || !newest {
		return err == nil && info.Size() >= p.size, err
	}
	sum := crc32.New(castagnoli)
	_, err = io.CopyN(sum, file, p.size)
	return sum.Sum32() == p.sum, err
}

func (s *seal) find(name string) int {
	return slices.IndexFunc(s.synced, func(p prefix) bool { return p.name == name })
}

func (s *seal) note(p prefix) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.find(p.name); i >= 0 {
		s.synced[i] = p
	} else {
		s.synced = append(s.synced, p)
	}
	_ = s.write() // an older note is still true
}

// retire durably takes a file that is about to go out of the note.
func (s *seal) retire(path string) error {
	name := s.PathBase(path)
	if kindOf(name) == "" {
		return nil
	}
	s.mu.Lock()
	s.synced = slices.DeleteFunc(s.synced, func(p prefix) bool { return p.name == name })
	err := s.write()
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return s.file.SyncData()
}

func (s *seal) write() error {
	if s.file == nil {
		file, err := s.OpenReadWrite(s.PathJoin(s.dir, sealFile), vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		s.file = file
	}
	text := make([]byte, 0, sealBytes)
	for _, p := range s.synced {
		text = fmt.Appendf(text, sealLine, p.name, p.size, p.sum)
	}
	if len(text) > sealBytes { // the oldest of so many logs has been flushed
		i := max(slices.IndexFunc(s.synced, func(p prefix) bool { return kindOf(p.name) == logFiles }), 0)
		s.synced = slices.Delete(s.synced, i, i+1)
		return s.write()
	}
	_, err := s.file.WriteAt(append(text, strings.Repeat(" ", sealBytes-len(text))...), 0)
	return err
}

// close is for when Pebble has closed its files.
func (s *seal) close() {
	if s.file != nil {
		_ = s.file.Close() // the store is whole without it
	}
}

func (s *seal) Unwrap() vfs.FS { return s.FS }

func (s *seal) Create(path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	s.mu.Lock()
	replaces := s.find(s.PathBase(path)) >= 0 // as when the making of a store is tried again
	s.mu.Unlock()
	if replaces {
		if err := s.retire(path); err != nil {
			return nil, err
		}
	}
	file, err := s.FS.Create(path, category)
	if err == nil && kindOf(s.PathBase(path)) == manifestFiles {
		// Pebble syncs a log's name before its content, but a manifest's after, which a note could outlast.
		if err := syncFolder(s.PathDir(path), s.FS); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return s.watch(path, file, err)
}

func (s *seal) ReuseForWrite(old, path string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := s.retire(old); err != nil {
		return nil, err
	}
	file, err := s.FS.ReuseForWrite(old, path, category)
	return s.watch(path, file, err)
}

func (s *seal) Remove(path string) error {
	if err := s.retire(path); err != nil {
		return err
	}
	return s.FS.Remove(path)
}

func (s *seal) watch(path string, file vfs.File, err error) (vfs.File, error) {
	name := s.PathBase(path)
	if err != nil || kindOf(name) == "" {
		return file, err
	}
	return &sealedFile{File: file, seal: s, written: prefix{name: name}}, nil
}

// sealedFile is a log or a manifest. Pebble uses it from one goroutine at a time.
type sealedFile struct {
	vfs.File
	seal    *seal
	written prefix
	// failed is set once it is in doubt what the file holds.
	failed bool
}

func (f *sealedFile) Write(data []byte) (int, error) {
	f.written.size += int64(len(data))
	f.written.sum = crc32.Update(f.written.sum, castagnoli, data) // first, since Write may change data
	n, err := f.File.Write(data)
	f.failed = f.failed || err != nil
	return n, err
}

func (f *sealedFile) Sync() error     { return f.noteUnless(f.File.Sync()) }
func (f *sealedFile) SyncData() error { return f.noteUnless(f.File.SyncData()) }

func (f *sealedFile) noteUnless(err error) error {
	if f.failed = f.failed || err != nil; !f.failed {
		f.seal.note(f.written)
	}
	return err
}
