package spark

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	folderPrefix = "pawl-spark-"
	jarName      = "pawl-launcher.jar"
)

// newFolder makes the folder for what spark-submit is given, which is locked until remove.
func newFolder() (folder string, remove func(), err error) {
	removeAbandoned()
	if folder, err = os.MkdirTemp("", folderPrefix); err != nil {
		return "", nil, err
	}
	unlock, _ := lockFolder(folder) // where there are no locks, no other run gets one either
	return folder, func() {
		os.RemoveAll(folder)
		unlock()
	}, nil
}

// removeAbandoned follows runs that were killed together with their launchers, as by a service
// manager. Each has left a copy of the program, and settings that may be secret.
func removeAbandoned() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), folderPrefix) {
			continue
		}
		// An owner takes its lock before it writes the jar.
		folder := filepath.Join(os.TempDir(), entry.Name())
		if _, err := os.Stat(filepath.Join(folder, jarName)); err != nil {
			continue
		}
		if unlock, locked := lockFolder(folder); locked {
			os.RemoveAll(folder)
			unlock()
		}
	}
}

func lockFolder(folder string) (unlock func(), locked bool) {
	file, err := os.Open(folder)
	if err == nil && syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
		return func() { file.Close() }, true
	} else if err == nil {
		file.Close()
	}
	return func() {}, false
}
