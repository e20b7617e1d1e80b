package shell

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// screen keeps the editor clear of the terminal's last line. The editor does not ask the terminal
// where it is, and so draws as if there were always room below.
type screen struct {
	// cursorRow is where the last drawing left the cursor, counted from the prompt.
	cursorRow int
}

func terminalSize() (width, height int) {
	width, height, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width < 1 {
		return 80, 24
	}
	return width, height
}

// makeRoom scrolls the terminal as far as it takes for text and one more line to fit.
func (s *screen) makeRoom(text []rune, cursor int) {
	width, height := terminalSize()
	if below := min(rowsOf(string(text), width), height-1) - s.cursorRow; below > 0 {
		const downOrScroll = "\x1bD"
		fmt.Fprintf(os.Stderr, "%s\x1b[%dA", strings.Repeat(downOrScroll, below), below)
	}
	s.cursorRow = rowsOf(string(text[:min(cursor, len(text))]), width) - 1
}

func rowsOf(text string, width int) (rows int) {
	const drawnTab = "     "
	for line := range strings.SplitSeq(strings.ReplaceAll(text, "\t", drawnTab), "\n") {
		rows += 1 + (len(firstPrompt)+uniseg.StringWidth(line))/width
	}
	return rows
}

// fitting returns as many choices as fill half the screen. With the first and the last among
// them, they have the same start in common as all do.
func fitting(list []choice) []choice {
	width, height := terminalSize()
	longest := 0
	for _, choice := range list {
		longest = max(longest, len(choice.text))
	}
	most := max(height/2*max(width/(longest+3), 1), 2)
	if len(list) <= most {
		return list
	}
	list = slices.SortedFunc(slices.Values(list), func(a, b choice) int { return cmp.Compare(a.text, b.text) })
	return append(list[:most-1], list[len(list)-1])
}
