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

	"github.com/pawl-sql/pawl/internal/results"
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
	// live allows table, the rows of a query that stand above the live line.
	live  bool
	table string
	// drawn counts the lines on the screen that the next output replaces.
	drawn int
}

// status is one job's part of the live line.
type status struct{ text string }

func newConsole(out, err io.Writer, log *slog.Logger) *console {
	c := &console{out: out, err: err, log: log}
	if log == nil {
		c.terminal = terminalOf(err)
	}
	return c
}

// terminalOf returns nil unless out is a terminal that can be drawn on.
func terminalOf(out io.Writer) *os.File {
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		return file
	}
	return nil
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

func (c *console) erase() { c.draw(nil) }

// draw puts lines in place of those drawn last, in one write so that nothing flickers.
func (c *console) draw(lines []string) {
	if len(lines)+c.drawn == 0 {
		return
	}
	const clearRight, clearBelow = "\x1b[K", "\x1b[J"
	up := ""
	if c.drawn > 1 {
		up = fmt.Sprintf("\x1b[%dA", c.drawn-1)
	}
	fmt.Fprint(c.err, "\r"+up+strings.Join(lines, clearRight+"\n")+clearBelow)
	c.drawn = len(lines)
}

// size returns the terminal's, or the usual one if it does not say.
func (c *console) size() (width, height int) {
	width, height, err := term.GetSize(int(c.terminal.Fd()))
	if err != nil || width < 2 {
		return 80, 24
	}
	return width, height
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
	c.redraw()
}

// showTable sets the lines above the live line.
func (c *console) showTable(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.table = text
	c.redraw()
}

func (c *console) redraw() {
	var parts []string
	for _, s := range c.statuses {
		parts = append(parts, s.text)
	}
	lines := slices.DeleteFunc(append(strings.Split(c.table, "\n"), strings.Join(parts, " | ")), func(line string) bool { return line == "" })
	width, _ := c.size()
	for i := range lines {
		lines[i] = results.Clip(lines[i], width-1)
	}
	c.draw(lines)
}
