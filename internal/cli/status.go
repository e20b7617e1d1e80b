package cli

import (
	"github.com/spf13/cobra"

	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/sql"
)

func statusCommand() *cobra.Command {
	var job string
	command := scriptCommand(&cobra.Command{
		Use:   "status JOB.sql",
		Short: "Show each job's position, lag, state size and owner",
		Long: "Read each job's checkpoint, and ask its sources how far behind that is. The job may be running\n" +
			"or not, and is not disturbed. --format jsonl prints an object for each job, and csv a line for each split.",
		Example: "  pawl status job.sql\n  pawl status job.sql --format jsonl",
	}, func(e *engine.Engine, statements []sql.Statement) error {
		ctx, stop := untilSignal()
		defer stop()
		return e.Status(ctx, statements, job)
	})
	addJobFlag(command, &job)
	return command
}

func addJobFlag(command *cobra.Command, job *string) {
	command.Flags().StringVar(job, "job", "", "only the job that has this `NAME`, or writes to this table")
}
