package filesystem

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/internal/suggest"
)

// listedFile is a file as the last listing found it.
type listedFile struct {
	// name is its split: its path under the source's folder, or "." if it is the source.
	name string
	revision
	noticed time.Time
	// While its offset is restingAt, planning it again is of no use before wake, or ever if that is zero.
	resting   bool
	restingAt string
	wake      time.Time
}

func (f *listedFile) rest(at []byte, wake time.Time) {
	f.resting, f.restingAt, f.wake = true, string(at), wake
}

func (f *listedFile) restsAt(at []byte, now time.Time) bool {
	return f.resting && f.restingAt == string(at) && (f.wake.IsZero() || now.Before(f.wake))
}

func hidden(name string) bool { return name[0] == '.' || name[0] == '_' }

func (s *source) path(split string) string { return filepath.Join(s.root, filepath.FromSlash(split)) }

// list looks at the disk, if it has not yet or if the monitor interval has passed.
func (s *source) list() error {
	if s.known != nil && (!s.endless() || time.Since(s.listedAt) < s.interval) {
		return nil
	}
	info, err := os.Stat(s.root)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no file or folder %s%s", s.root, adviseOnMissing(s.root))
	} else if err != nil {
		return err
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a pipe or a device, which cannot be read again after a failure; save it to a file", s.root)
	}
	files, err := s.walk(nil, ".", info, nil)
	if err != nil {
		return err
	}
	slices.SortFunc(files, func(a, b *listedFile) int { return strings.Compare(a.name, b.name) })
	s.files, s.known, s.listedAt = files, make(map[string]*listedFile, len(files)), time.Now()
	for _, f := range files {
		s.known[f.name] = f
	}
	return nil
}

func adviseOnMissing(root string) string {
	switch {
	case strings.ContainsAny(root, "*?"):
		return fmt.Sprintf("; a path takes no wildcards, so name the folder and set '%s'", patternOption)
	case strings.Contains(root, "$"):
		return "; write an environment variable as ${NAME}"
	}
	beside, _ := os.ReadDir(filepath.Dir(root)) // without them there is no suggestion
	var names []string
	for _, entry := range beside {
		names = append(names, entry.Name())
	}
	return cmp.Or(suggest.DidYouMean(filepath.Base(root), names), "; create it, or correct 'path', which starts from the working directory if it is relative")
}

// walk appends the files at or under name. It follows symbolic links, except to a folder in above.
func (s *source) walk(files []*listedFile, name string, info fs.FileInfo, above []fs.FileInfo) ([]*listedFile, error) {
	if info.Mode().IsRegular() && (s.pattern == nil || s.pattern.MatchString(filepath.ToSlash(s.path(name)))) {
		f := s.known[name]
		if f == nil || f.revision != revisionOf(info) {
			f = &listedFile{name: name, revision: revisionOf(info), noticed: time.Now()}
		}
		return append(files, f), nil
	}
	if !info.IsDir() || slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }) {
		return files, nil
	}
	entries, err := os.ReadDir(s.path(name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	above = append(above, info)
	for _, entry := range entries {
		if hidden(entry.Name()) {
			continue
		}
		child := path.Join(name, entry.Name())
		info, err := os.Stat(s.path(child))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err == nil {
			files, err = s.walk(files, child, info, above)
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
