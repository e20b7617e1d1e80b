package store

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// What a store's folder holds.
const (
	// formatFile is written last, so a folder without it holds no commit.
	formatFile = "FORMAT"
	dataFolder = "data"
	// sealFile tells how much of Pebble's log and manifest was synced.
	sealFile = "SYNCED"
	// lockFile is locked by the holder, and holds its pid.
	lockFile   = "holder"
	socketFile = "socket"

	// restore is the advice for any damage.
	restore = "restore the whole folder from a backup"

	formatVersion = 2
	formatText    = "pawl store %d\n"
)

// checkFormat returns the format of the store in dir, or 0 if there is none. It fails if this release cannot read it.
func checkFormat(dir string, fs vfs.FS) (version int, err error) {
	path := fs.PathJoin(dir, formatFile)
	text, err := readSmallFile(path, fs)
	if errors.Is(err, os.ErrNotExist) {
		if !holdsCommits(dir, fs) {
			return 0, nil
		}
		text, err = readSmallFile(path, fs) // another process may have made the store just now
	}
	if errors.Is(err, os.ErrNotExist) {
		return 0, fmt.Errorf("the store is damaged: %s is missing; %s", path, restore)
	} else if err != nil {
		return 0, err
	}
	if _, err := fmt.Sscanf(text, formatText, &version); err != nil || version < 1 {
		return 0, fmt.Errorf("%s is damaged, or not a file of Pawl's; %s", path, restore)
	}
	if version > formatVersion {
		return 0, fmt.Errorf("it has format %d, and this release reads up to %d; use a newer Pawl", version, formatVersion)
	}
	return version, nil
}

// holdsCommits tells a store that has lost its formatFile from one whose making was cut short.
func holdsCommits(dir string, fs vfs.FS) bool {
	const emptyLog = 32 // it may have a trailer
	folder := fs.PathJoin(dir, dataFolder)
	names, _ := fs.List(folder) // there may be none
	if !slices.ContainsFunc(names, func(name string) bool { return kindOf(name) == manifestFiles }) {
		return false // the files are not Pebble's
	}
	return slices.ContainsFunc(names, func(name string) bool {
		if kindOf(name) != logFiles {
			return strings.HasSuffix(name, ".sst")
		}
		info, err := fs.Stat(fs.PathJoin(folder, name))
		return err == nil && info.Size() > emptyLog
	})
}

func readSmallFile(path string, fs vfs.FS) (string, error) {
	file, err := fs.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 1<<10))
	return string(text), err
}

// replaceFile never leaves a part of text under path.
func replaceFile(path, text string, fs vfs.FS) error {
	file, err := fs.Create(path+".new", vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	_, err = io.WriteString(file, text)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return fs.Rename(path+".new", path)
}

func writeFormat(dir string, fs vfs.FS) error {
	if err := replaceFile(fs.PathJoin(dir, formatFile), fmt.Sprintf(formatText, formatVersion), fs); err != nil {
		return err
	}
	if err := syncFolder(dir, fs); err != nil {
		return err
	}
	// Any of the folders above may be new too. One that we may not read is not.
	for ; fs.PathDir(dir) != dir; dir = fs.PathDir(dir) {
		if syncFolder(fs.PathDir(dir), fs) != nil {
			break
		}
	}
	return nil
}

// upgrade takes a store from format 1, which had a seal only while it was closed. A release that
// kept that seal would leave the new one behind the files, so it must now refuse the store.
func upgrade(dir string, fs vfs.FS) error {
	if err := fs.Remove(fs.PathJoin(dir, "CLOSED")); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return writeFormat(dir, fs)
}

func syncFolder(dir string, fs vfs.FS) error {
	folder, err := fs.OpenDir(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
