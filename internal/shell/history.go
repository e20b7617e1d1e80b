package shell

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/sql"
)

const (
	keptEntries = 1000
	// longestEntry keeps a pasted load of data out of the file.
	longestEntry = 64 << 10
)

// history is the entries of this session and earlier ones. Its file has a line for each, as a
// quoted Go string. Other lines are skipped, which leaves room for another format.
type history struct {
	// path is empty if no file is kept.
	path       string
	entries    []string
	connectors []connector.Connector
}

func historyPath() string {
	if path, set := os.LookupEnv("PAWL_HISTORY"); set {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "pawl", "history")
}

// holdsSecret goes by the options of the connectors that an entry names, or of all if it names none.
func holdsSecret(entry string, connectors []connector.Connector) bool {
	unnamed := func(c connector.Connector) bool { return !strings.Contains(entry, sql.Quote(c.Name)) }
	if named := slices.DeleteFunc(slices.Clone(connectors), unnamed); len(named) > 0 {
		connectors = named
	}
	return sql.HoldsSecret(entry, func(name string) bool {
		return slices.ContainsFunc(connectors, func(c connector.Connector) bool {
			lenient := slices.Clone(c.Options)
			for i := range lenient {
				lenient[i].Required = false
			}
			none, _ := connector.ParseOptions(lenient, nil)
			option, _ := none.Declaration(name)
			return option.Secret
		})
	})
}

func openHistory(path string, connectors []connector.Connector) *history {
	h := &history{path: path, connectors: connectors}
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		h.giveUp(err)
	}
	var kept []string
	for line := range strings.Lines(string(text)) {
		if entry, err := strconv.Unquote(strings.TrimSpace(line)); err == nil {
			h.entries, kept = append(h.entries, entry), append(kept, line)
		}
	}
	// Sessions only append, so that they can share the file. It is cut back seldom.
	if len(kept) > 2*keptEntries {
		h.entries = slices.Delete(h.entries, 0, len(kept)-keptEntries)
		if err := os.WriteFile(path, []byte(strings.Join(kept[len(kept)-keptEntries:], "")), 0o600); err != nil {
			h.giveUp(err)
		}
	}
	return h
}

// Write adds an entry. One with a secret lasts only as long as the session.
func (h *history) Write(entry string) (int, error) {
	if commandOf(entry) != "" {
		return len(h.entries), nil
	}
	h.entries = append(h.entries, entry)
	if h.path != "" && len(entry) <= longestEntry && !strings.HasPrefix(entry, " ") && !holdsSecret(entry, h.connectors) {
		if err := h.save(entry); err != nil {
			h.giveUp(err)
		}
	}
	return len(h.entries), nil
}

func (h *history) save(entry string) error {
	if err := os.MkdirAll(filepath.Dir(h.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(h.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(strconv.Quote(entry) + "\n")
	return errors.Join(err, file.Close())
}

func (h *history) giveUp(err error) {
	h.path = ""
	slog.Warn("this session's history will not be kept; set PAWL_HISTORY to another file, or to nothing", "error", err)
}

func (h *history) GetLine(i int) (string, error) {
	if i < 0 || i >= len(h.entries) {
		return "", fmt.Errorf("the history has no entry %d", i)
	}
	return h.entries[i], nil
}

func (h *history) Len() int  { return len(h.entries) }
func (h *history) Dump() any { return h.entries }
