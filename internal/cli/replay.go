package cli

import (
	"github.com/spf13/cobra"

	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/sql"
)

func replayCommand() *cobra.Command {
	var job string
	command := scriptCommand(&cobra.Command{
		Use:   "replay JOB.sql",
		Short: "Run a job's dead letters through its script again, each once",
		Long: "After a fix, run each job over the dead letters that it has not replayed yet, in place of its\n" +
			"sources. It is the same job, with the same state, so stop its run first. A letter that fails again\n" +
			"is written anew, for a later replay. A replay that is killed goes on where it was.",
		Example: "  pawl replay job.sql",
	}, func(e *engine.Engine, statements []sql.Statement) error {
		ctx, stop := untilSignal()
		defer stop()
		return e.Replay(ctx, statements, job)
	})
	addJobFlag(command, &job)
	return command
}
