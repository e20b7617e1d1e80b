package engine

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/term"
)

// console keeps the output of jobs that run side by side whole, and on a terminal keeps one live
// line of progress below it.
type console struct {
	mu       sync.Mutex
	out, err io.Writer
	// log, if set, takes all that the console would say.
	log *slog.Logger
	// terminal is err, if that is one.
	terminal *os.File
	statuses []*status
	shown    bool
}

// status is one job's part of the live line.
type status struct{ text string }

func newConsole(out, err io.Writer, log *slog.Logger) *console {
	c := &console{out: out, err: err, log: log}
	if file, ok := err.(*os.File); ok && log == nil && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		c.terminal = file
	}
	return c
}

func (c *console) stdout() io.Writer { return stream{c, c.out} }
func (c *console) stderr() io.Writer { return stream{c, c.err} }

func (c *console) notice(text string) { c.tell(slog.LevelInfo, "notice", "notice: ", text) }

// info and warn say a line. A log also gets the name of the event, and attrs as slog takes them.
func (c *console) info(event, text string, attrs ...any) {
	c.tell(slog.LevelInfo, event, "", text, attrs...)
}

func (c *console) warn(event, text string, attrs ...any) {
	c.tell(slog.LevelWarn, event, "warning: ", text, attrs...)
}

func (c *console) tell(level slog.Level, event, prefix, text string, attrs ...any) {
	if c.log != nil {
		c.log.With("event", event).Log(context.Background(), level, text, attrs...)
	} else {
		fmt.Fprintln(c.stderr(), prefix+text)
	}
}

type stream struct {
	console *console
	to      io.Writer
}

func (s stream) Write(text []byte) (int, error) {
	s.console.mu.Lock()
	defer s.console.mu.Unlock()
	s.console.erase()
	return s.to.Write(text)
}

func (c *console) erase() {
	if c.shown {
		fmt.Fprint(c.err, "\r\x1b[K")
		c.shown = false
	}
}

// show sets a job's part of the live line. Empty text takes it out.
func (c *console) show(s *status, text string) {
	if c.terminal == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.statuses, s) {
		c.statuses = append(c.statuses, s)
	}
	s.text = text
	c.statuses = slices.DeleteFunc(c.statuses, func(s *status) bool { return s.text == "" })
	var parts []string
	for _, s := range c.statuses {
		parts = append(parts, s.text)
	}
	line := []rune(strings.Join(parts, " | "))
	if width, _, err := term.GetSize(int(c.terminal.Fd())); err == nil && width > 1 {
		line = line[:min(len(line), width-1)]
	}
	c.erase()
	fmt.Fprint(c.err, string(line))
	c.shown = len(line) > 0
}
