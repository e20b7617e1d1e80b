package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"
)

// digest stands for a multiset of rows. It is a sum, so their order does not count, and taking a
// row back leaves no trace of it.
type digest struct {
	rows int64
	hash uint64
}

func (d digest) String() string { return fmt.Sprintf("%d %016x", d.rows, d.hash) }

// digestFolder reads the files that a sink has made visible. The name of a partition's folder is part of its rows.
func digestFolder(folder string) (d digest, err error) {
	files := os.DirFS(folder)
	err = fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		hidden := err == nil && path != "." && strings.ContainsAny(entry.Name()[:1], "._")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err != nil || hidden || entry.IsDir():
			return err
		}
		file, err := files.Open(path)
		if err != nil {
			return err
		}
		lines, partition := bufio.NewScanner(file), xxh3.HashString(filepath.Dir(path))
		for lines.Buffer(make([]byte, 1<<20), 0); lines.Scan(); {
			row, sign := change(lines.Bytes())
			d.rows, d.hash = d.rows+sign, d.hash+uint64(sign)*xxh3.HashSeed(row, partition)
		}
		if err := errors.Join(lines.Err(), file.Close()); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
	return d, err
}

// change returns the row that a line adds or takes back. Both engines write a change as a Debezium
// create or delete; any other line is a row as it stands.
func change(line []byte) (row []byte, sign int64) {
	if row, ok := between(line, `{"before":null,"after":`, `,"op":"c"}`); ok {
		return row, 1
	}
	if row, ok := between(line, `{"before":`, `,"after":null,"op":"d"}`); ok {
		return row, -1
	}
	return line, 1
}

func between(line []byte, prefix, suffix string) ([]byte, bool) {
	line, begins := bytes.CutPrefix(line, []byte(prefix))
	line, ends := bytes.CutSuffix(line, []byte(suffix))
	return line, begins && ends
}
