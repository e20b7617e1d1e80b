package filesystem

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
)

// damageError is a file of a journal's that is not as it was written.
type damageError struct {
	path string
	how  error
}

var errChanged = errors.New("it holds other bytes than were written to it")

func wrongSize(path string, size, want int64) error {
	return &damageError{path, fmt.Errorf("it holds %d bytes, not the %d that were written to it", size, want)}
}

// mustExist takes the absence of a file for damage.
func mustExist(path string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return &damageError{path, fs.ErrNotExist}
	}
	return err
}

func (e *damageError) Unwrap() error { return e.how }

func (e *damageError) Error() string {
	return fmt.Sprintf("%s is damaged: %v; restore the whole folder from a backup, or delete %s to start the job afresh",
		e.path, e.how, filepath.Dir(filepath.Dir(e.path)))
}
