package filesystem

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/pawl-sql/pawl/internal/format/parquet"
)

// disk is all the sink's access to files, so that tests can cut the power at any step.
type disk struct{ vfs.FS }

// extend opens a file for writing past its first size bytes, and creates it if size is 0.
func (d disk) extend(path string, size int64) (vfs.File, error) {
	f, err := d.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && info.Size() != size {
		err = wrongSize(path, info.Size(), size)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// segment is bytes in memory, or else a range of a file.
type segment struct {
	data     []byte
	path     string
	from, to int64
	// checksum is that of the range, or 0 if it is not known.
	checksum uint32
}

// appendSynced adds segments to a file of the given size, and syncs all of it.
func (d disk) appendSynced(path string, size int64, segments ...segment) error {
	f, err := d.extend(path, size)
	if err != nil {
		return err
	}
	end := io.NewOffsetWriter(f, size)
	for _, s := range segments {
		if err := d.copy(end, s); err != nil {
			f.Close()
			return err
		}
	}
	return errors.Join(f.SyncData(), f.Close())
}

func (d disk) copy(to io.Writer, s segment) error {
	if s.path == "" {
		_, err := to.Write(s.data)
		return err
	}
	f, err := d.Open(s.path)
	if err != nil {
		return mustExist(s.path, err)
	}
	defer f.Close()
	buffer := takeBuffer()
	defer returnBuffer(buffer)
	sum := crc32.NewIEEE()
	n, err := io.CopyBuffer(io.MultiWriter(sum, to), io.NewSectionReader(f, s.from, s.to-s.from), buffer[:cap(buffer)])
	switch {
	case err != nil:
		return err
	case s.from+n < s.to:
		return wrongSize(s.path, s.from+n, s.to)
	case s.checksum != 0 && s.checksum != sum.Sum32():
		return &damageError{s.path, errChanged}
	}
	return nil
}

// convertSynced writes and syncs a Parquet file of the rows at the start of a staged one.
func (d disk) convertSynced(path string, staged segment) (size int64, checksum uint32, err error) {
	if err := d.copy(io.Discard, staged); err != nil {
		return 0, 0, err
	}
	rows, err := d.Open(staged.path)
	if err != nil {
		return 0, 0, err
	}
	defer rows.Close()
	f, err := d.extend(path, 0)
	if err != nil {
		return 0, 0, err
	}
	sum, end := crc32.NewIEEE(), io.NewOffsetWriter(f, 0)
	if err = parquet.Convert(io.MultiWriter(sum, end), io.NewSectionReader(rows, 0, staged.to)); err == nil {
		err = f.SyncData()
	}
	if err = errors.Join(err, f.Close()); err != nil {
		_ = d.Remove(path) // a full disk must not fill further with each try
		return 0, 0, fmt.Errorf("%s: %w", staged.path, err)
	}
	size, err = end.Seek(0, io.SeekCurrent)
	return size, sum.Sum32(), err
}

func (d disk) read(path string) ([]byte, error) {
	f, err := d.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(f, data)
	return data, err
}

// names lists a folder, which need not exist.
func (d disk) names(dir string) ([]string, error) {
	names, err := d.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return names, err
}

func (d disk) syncDir(dir string) error {
	f, err := d.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// makeDirs creates folders in one parent, durably. It syncs every ancestor, because a run that was
// killed may have made one and not synced it.
func (d disk) makeDirs(dirs ...string) error {
	for _, dir := range dirs {
		if err := d.MkdirAll(dir, 0o777); err != nil {
			return err
		}
	}
	parent := filepath.Dir(dirs[0])
	if err := d.syncDir(parent); err != nil {
		return err
	}
	for ; parent != filepath.Dir(parent); parent = filepath.Dir(parent) {
		_ = d.syncDir(filepath.Dir(parent)) // it may be another user's, or on a read-only disk
	}
	return nil
}
