package store

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"

	"github.com/pawl-sql/pawl/connector"
)

// holder is this process's hold on the store.
type holder struct {
	database *database
	// lock and server are nil for a store that is not shared.
	lock   *os.File
	server *server
	// brief marks a hold that is for one call, and only reads.
	brief bool
}

// reach returns this process's hold, taking the store if it is free. If another process has it,
// reach returns an idle connection, or nothing.
func (s *Store) reach(need effect) (*holder, *client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return nil, nil, errClosed
	case s.held != nil:
		return s.held, nil, nil
	case len(s.idle) > 0:
		c := s.idle[len(s.idle)-1]
		s.idle = s.idle[:len(s.idle)-1]
		return nil, c, nil
	}
	version, err := checkFormat(s.dir, s.fs)
	if err == nil && version == 0 && need != creates {
		return nil, nil, connector.Mark(fmt.Errorf("there is no embedded store in %s", s.dir), ErrNoTable)
	}
	var held *holder
	if err == nil {
		held, err = s.hold(need == peeks)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("open the embedded store in %s: %w", s.dir, err)
	}
	if held != nil && !held.brief {
		s.held = held
	}
	return held, nil, nil
}

// hold returns nil if another has the store.
func (s *Store) hold(brief bool) (h *holder, err error) {
	if err := s.fs.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	shared := s.fs == vfs.Default
	h = &holder{brief: brief && shared}
	if shared {
		if h.lock, err = tryLock(filepath.Join(s.dir, lockFile)); h.lock == nil {
			return nil, err
		}
	}
	if h.database, err = openDatabase(s.dir, s.fs, s.favourWrites, h.brief); err != nil {
		h.unlock()
		return nil, err
	}
	h.database.lock = h.lock
	if shared && !h.brief {
		if h.server, err = serve(h.database, s.patience); err != nil {
			slog.Warn("no other process can use the embedded store while this one runs", "store", s.dir, "error", err)
		}
	}
	return h, nil
}

// tryLock returns nil if the file is locked. Unlike Pebble's own lock, flock also keeps apart
// two Stores of one process.
func tryLock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = file.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, nil
		}
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	// The pid is only for messages, so a full disk need not stop us here.
	_, _ = file.WriteAt(fmt.Appendf(nil, "%-10d\n", os.Getpid()), 0)
	return file, nil
}

func (h *holder) release() error {
	close(h.database.closing)
	if h.server != nil {
		h.server.stop()
	}
	err := h.database.close()
	if !h.database.wedged { // else Pebble still has the files, until the process ends
		h.unlock()
	}
	return err
}

func (h *holder) unlock() {
	if h.lock != nil {
		// Closing alone would leave the lock with a child that is between fork and exec.
		_ = unix.Flock(int(h.lock.Fd()), unix.LOCK_UN)
		_ = h.lock.Close()
	}
}

func (s *Store) frozen() error {
	who := "another process"
	if pid, _ := os.ReadFile(filepath.Join(s.dir, lockFile)); len(pid) > 0 {
		who = "process " + string(bytes.TrimSpace(pid))
	}
	return connector.Mark(fmt.Errorf("the embedded store in %s is held by %s, which has not answered for %v; wake that process or end it", s.dir, who, s.patience), connector.ErrTransient)
}

// keep puts a connection by for the next call.
func (s *Store) keep(c *client) {
	const mostIdle = 16
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.lost {
		s.dropIdle() // they lead to the same holder
	}
	if c.lost || c.abandoned || s.closed || s.held != nil || len(s.idle) == mostIdle {
		c.close()
		return
	}
	s.idle = append(s.idle, c)
}

func (s *Store) dropIdle() {
	for _, c := range s.idle {
		c.close()
	}
	s.idle = nil
}
