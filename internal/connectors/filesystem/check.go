package filesystem

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
)

// Check implements connector.Checker.
func (s *sink) Check(ctx context.Context) (bool, error) {
	const mayWrite = 2
	nearest := s.root
	for {
		_, err := s.disk.Stat(nearest)
		if err == nil {
			break
		}
		if !errors.Is(err, fs.ErrNotExist) || nearest == filepath.Dir(nearest) {
			return false, err
		}
		nearest = filepath.Dir(nearest)
	}
	if err := syscall.Access(nearest, mayWrite); err != nil {
		return false, fmt.Errorf("this user cannot write to %s: %w", nearest, err)
	}
	if nearest != s.root {
		return false, nil
	}
	return true, s.Prepare(ctx)
}
