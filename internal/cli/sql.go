package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/sql"
)

func sqlCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "sql [-e TEXT]",
		Short:   "Run SQL from a prompt, standard input or an argument",
		Example: "  pawl sql\n  pawl sql -e 'SELECT * FROM enriched' --until-drained --format jsonl\n  pawl sql < job.sql",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("give SQL as: pawl sql -e TEXT, and a script as: pawl run JOB.sql")
			}
			return nil
		},
	}
	flags := addSessionFlags(command)
	flags.addSpark()
	text := command.Flags().StringP("execute", "e", "", "run `TEXT` and exit")
	command.RunE = func(*cobra.Command, []string) error {
		name, from := "stdin", io.Reader(os.Stdin)
		if command.Flags().Changed("execute") {
			name, from = "-e", strings.NewReader(*text)
		} else if term.IsTerminal(int(os.Stdin.Fd())) {
			return flags.with(prompt)
		}
		statements, err := readScript(name, from)
		if err != nil {
			return err
		}
		return flags.with(func(e *engine.Engine) error { return runUntilSignal(e, statements) })
	}
	return command
}

// prompt runs statements as they are typed, until the input ends.
func prompt(e *engine.Engine) error {
	fmt.Fprintln(os.Stderr, "End a statement with ';'. Ctrl-C stops a running one, and Ctrl-D leaves.")
	keys := &keyboard{}
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{keys, os.Stderr}, "")
	for {
		text, err := readStatement(editor, keys)
		if errors.Is(err, io.EOF) || slices.Contains([]string{"quit", "exit"}, strings.ToLower(strings.Trim(text, " ;\n"))) {
			return nil
		} else if err != nil {
			return err
		}
		statements, err := sql.Parse("prompt", text)
		// One at a time, so that the session holds no table whose statement did not run.
		for ; err == nil && len(statements) > 0; statements = statements[1:] {
			err = runUntilSignal(e, statements[:1])
		}
		if err != nil {
			report(err)
		}
	}
}

func readStatement(editor *term.Terminal, keys *keyboard) (text string, err error) {
	fd := int(os.Stdin.Fd())
	cooked, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, term.Restore(fd, cooked)) }()
	if columns, rows, err := term.GetSize(fd); err == nil && columns > 0 {
		_ = editor.SetSize(columns, rows) // fails only if the terminal is gone, which the read reports
	}
	for editor.SetPrompt("pawl> "); ; editor.SetPrompt("    > ") {
		line, err := editor.ReadLine()
		if err != nil || keys.interrupted {
			keys.interrupted = false
			return "", err
		}
		text += line + "\n"
		word := strings.ToLower(strings.TrimSpace(text))
		if word == "" || word == "quit" || word == "exit" || strings.Contains(word, ";") && !sql.Incomplete(text) {
			return text, nil
		}
	}
}

// keyboard turns Ctrl-C into an end of line that drops the statement. The editor would take it
// for the end of input.
type keyboard struct{ interrupted bool }

func (k *keyboard) Read(keys []byte) (int, error) {
	const ctrlC = 3
	n, err := os.Stdin.Read(keys)
	if at := slices.Index(keys[:n], ctrlC); at >= 0 {
		keys[at], n, k.interrupted = '\r', at+1, true
	}
	return n, err
}
