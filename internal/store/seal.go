package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble takes damage near the end of its log or its manifest for a write that a crash cut short,
// and opens without the commits from there on. After a clean close no write was cut short. So the
// holder then leaves a seal, a line with the name and CRC-32C of each of the two, and the next one
// checks it before Pebble can delete anything. A store with no seal is one whose holder was killed.

// sealOf returns the seal that fits the store as it is.
func sealOf(dir string, fs vfs.FS) (string, error) {
	folder := fs.PathJoin(dir, dataFolder)
	names, err := fs.List(folder)
	if err != nil {
		return "", err
	}
	var seal string
	for _, pattern := range []string{"*.log", "MANIFEST-*"} {
		var newest string
		for _, name := range names {
			if fits, _ := filepath.Match(pattern, name); fits && (len(name) > len(newest) || len(name) == len(newest) && name > newest) {
				newest = name
			}
		}
		if newest == "" {
			continue
		}
		file, err := fs.Open(fs.PathJoin(folder, newest))
		if err != nil {
			return "", err
		}
		sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
		_, err = io.Copy(sum, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return "", err
		}
		seal += fmt.Sprintf("%s %08x\n", newest, sum.Sum32())
	}
	return seal, nil
}

func writeSeal(dir string, fs vfs.FS) error {
	seal, err := sealOf(dir, fs)
	if err != nil {
		return err
	}
	return replaceFile(fs.PathJoin(dir, sealFile), seal, fs)
}

// checkSeal fails if the store is not as it was closed. If it is about to change, the seal goes.
func checkSeal(dir string, fs vfs.FS, readOnly bool) error {
	path := fs.PathJoin(dir, sealFile)
	stored, err := readSmallFile(path, fs)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	found, err := sealOf(dir, fs)
	if err != nil {
		return err
	}
	if found != stored {
		damaged := path
		for line := range strings.Lines(stored) {
			if name, _, _ := strings.Cut(line, " "); !strings.Contains(found, line) {
				damaged = fmt.Sprintf("%q in %s", name, fs.PathJoin(dir, dataFolder))
			}
		}
		return fmt.Errorf("%s is damaged: the store is not as it was closed; restore the whole folder from a backup, "+
			"or remove %s to go on with what can be read, which may lack the last commits", damaged, path)
	}
	if readOnly {
		return nil
	}
	if err := fs.Remove(path); err != nil {
		return err
	}
	return syncFolder(dir, fs)
}
