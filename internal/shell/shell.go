// Package shell is the prompt of `pawl sql`.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/sql"
)

const help = `End a statement with ';'. It may take several lines.

  Tab           complete a keyword, table, column, function, setting or option
  Up, Down      move within the statement, and then through the history
  Ctrl-R        search the history
  Ctrl-C        stop the running statement, or drop the one being typed
  Ctrl-D, quit  leave

  SHOW TABLES;  DESCRIBE t;  SHOW FUNCTIONS;  SET;  EXPLAIN SELECT ...;

A statement that holds a secret, or starts with a space, is left out of the history file.
`

// Run runs statements as they are typed at the process's terminal, until the user leaves or SIGTERM comes.
func Run(e *engine.Engine) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	// Listening for the whole session keeps a late or second Ctrl-C from ending it.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)

	e.ShowResultsLive()
	fmt.Fprintln(os.Stderr, "End a statement with ';'. Tab completes, Ctrl-C stops a query, and Ctrl-D leaves. Type 'help' for more.")
	read := newEditor(e)
	for ctx.Err() == nil {
		text, err := readUntil(ctx, read)
		switch command := commandOf(text); {
		case errors.Is(err, io.EOF), command == "quit":
			return nil
		case err != nil:
			return err
		case command == "help":
			fmt.Fprint(os.Stderr, help)
		default:
			if err := execute(ctx, e, text); err != nil {
				fmt.Fprintln(os.Stderr, "error:", err)
			}
		}
	}
	return nil
}

// commandOf returns what text asks of the shell itself, if anything.
func commandOf(text string) string {
	switch strings.ToLower(strings.Trim(text, "; \t\n")) {
	case "quit", "exit", `\q`:
		return "quit"
	case "help", `\?`, "?":
		return "help"
	}
	return ""
}

// isComplete reports whether Enter should run text, and not add a line to it.
func isComplete(text string) bool {
	return strings.TrimSpace(text) == "" || commandOf(text) != "" || strings.Contains(text, ";") && !sql.Incomplete(text)
}

func execute(ctx context.Context, e *engine.Engine, text string) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	statements, err := sql.Parse("prompt", text)
	// One at a time, so that the session holds no table whose statement did not run.
	for ; err == nil && ctx.Err() == nil && len(statements) > 0; statements = statements[1:] {
		err = e.Run(ctx, statements[:1])
	}
	if ctx.Err() != nil {
		fmt.Fprintln(os.Stderr, "\rStopped.")
	}
	return err
}
