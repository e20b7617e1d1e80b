package cli

import (
	"github.com/spf13/cobra"

	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/sql"
)

func checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check JOB.sql",
		Short: "List all of a script's problems, and change nothing",
		Long: "Parse and plan every statement, connect to each table, compare its columns with those declared,\n" +
			"decode a sample of each source, and see whether each job's checkpoint fits the script.\n" +
			"It creates nothing, and a running job goes on undisturbed.",
		Example: "  pawl check job.sql",
		Args:    oneScript,
	}
	flags := addSessionFlags(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		text, err := scriptFile(args[0])
		if err != nil {
			return err
		}
		ctx, stop := untilSignal()
		defer stop()
		return flags.with(func(e *engine.Engine) error { return e.Check(ctx, sql.ParseAll(args[0], text)) })
	}
	return command
}
