package shell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/reeflective/readline"
	"github.com/reeflective/readline/inputrc"
	"golang.org/x/term"

	"github.com/pawl-sql/pawl/internal/engine"
)

const (
	firstPrompt = "pawl> "
	laterPrompt = "    > "
)

// editorSettings come on top of the user's inputrc.
var editorSettings = map[string]any{
	"enable-bracketed-paste": true, "completion-ignore-case": true, "menu-complete-display-prefix": true,
	"multiline-column": false, // so that a statement can be copied from the screen
	"convert-meta":     false, "input-meta": true, "output-meta": true,
	// The editor drops the keys that arrive together with the terminal's answer to a probe. See screen.
	"cursor-position-probe": false,
}

// betterActions replaces those that know nothing of several lines, or hide the choices.
var betterActions = map[string]string{
	"previous-history": "up-line-or-history", "next-history": "down-line-or-history", "complete": "menu-complete",
}

// newEditor returns a function that reads a complete entry, which is empty if the user drops it.
func newEditor(e *engine.Engine) func() (string, error) {
	if os.Getenv("TERM") == "dumb" || !term.IsTerminal(int(os.Stderr.Fd())) {
		return plainEditor()
	}
	editor := readline.NewShell(inputrc.WithApp("pawl"))
	for name, value := range editorSettings {
		editor.Config.Vars[name] = value
	}
	for _, binds := range editor.Config.Binds {
		for keys, bind := range binds {
			if action, ok := betterActions[bind.Action]; ok {
				binds[keys] = inputrc.Bind{Action: action}
			}
		}
	}
	editor.Keymap.Register(map[string]func(){"self-insert": func() {
		// The editor's own moves the cursor by a character's width, and so too far after a wide one.
		editor.History.SkipSave()
		editor.Cursor().InsertAt(editor.Keys.Caller()[0])
	}})
	editor.Prompt.Primary(func() string { return firstPrompt })
	editor.AcceptMultiline = func(text []rune) bool { return isComplete(string(text)) }
	editor.Completer = func(text []rune, cursor int) readline.Completions {
		return menu(string(text[:cursor]), complete(e, string(text[:cursor]), string(text[cursor:])))
	}
	var screen screen
	editor.SyntaxHighlighter = func(text []rune) string { // called once before each drawing
		screen.makeRoom(text, editor.Cursor().Pos())
		if os.Getenv("NO_COLOR") != "" {
			return string(text)
		}
		return highlight(string(text))
	}
	editor.History.Add("history", openHistory(historyPath(), e.Connectors()))
	return func() (string, error) {
		// The editor draws on os.Stdout, which may be a file of results.
		defer func(results *os.File) { os.Stdout = results }(os.Stdout)
		os.Stdout = os.Stderr
		screen.cursorRow = 0
		text, err := editor.Readline()
		if errors.Is(err, readline.ErrInterrupt) {
			return "", nil
		}
		return text, err
	}
}

// menu hands choices to the editor.
func menu(before string, found choices) readline.Completions {
	// With no prefix the editor would take all since the last space for one, so it gets the character before.
	lead := ""
	if found.typed == "" && before != "" {
		lead = strings.TrimSpace(before[len(before)-1:])
	}
	if strings.ContainsFunc(lead+found.typed, func(r rune) bool { return r > '~' }) {
		return readline.Completions{} // it would replace as many characters as these have bytes
	}
	var items []readline.Completion
	shown := fitting(found.list)
	for _, choice := range shown {
		items = append(items, readline.Completion{Value: lead + choice.text, Display: choice.text, Tag: choice.kind})
	}
	completions := readline.CompleteRaw(items)
	completions.PREFIX = lead + found.typed
	if more := len(found.list) - len(shown); more > 0 {
		return completions.Usage("%d more; type on to see them", more)
	}
	return completions
}

// plainEditor is for a terminal that cannot be drawn on, and edits a line by itself.
func plainEditor() func() (string, error) {
	lines := bufio.NewReader(os.Stdin)
	return func() (text string, err error) {
		for prompt := firstPrompt; ; prompt = laterPrompt {
			fmt.Fprint(os.Stderr, prompt)
			line, err := lines.ReadString('\n')
			if text += line; err != nil || isComplete(text) {
				return text, err
			}
		}
	}
}

// readUntil is read, but if ctx ends first it puts the terminal back in order and reports the end of input.
func readUntil(ctx context.Context, read func() (string, error)) (string, error) {
	terminal := int(os.Stdin.Fd())
	state, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return text, err
	case <-ctx.Done():
		const endBracketedPaste = "\x1b[?2004l"
		fmt.Fprint(os.Stderr, endBracketedPaste, "\r\n")
		return "", errors.Join(io.EOF, term.Restore(terminal, state))
	}
}
