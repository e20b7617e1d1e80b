package cli

import (
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/shell"
)

func sqlCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "sql [-e TEXT]",
		Short: "Run SQL from a prompt, standard input or an argument",
		Long: "Run SQL. On a terminal this is a shell, with history, completion and live results: type 'help' there.\n" +
			"Its history is in ~/.local/state/pawl/history, or in the file that PAWL_HISTORY names.",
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
			return flags.with(shell.Run)
		}
		statements, err := readScript(name, from)
		if err != nil {
			return err
		}
		return flags.with(func(e *engine.Engine) error { return runUntilSignal(e, statements) })
	}
	return command
}
