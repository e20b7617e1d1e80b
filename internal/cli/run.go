package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/sql"
)

func runCommand() *cobra.Command {
	return scriptCommand(&cobra.Command{
		Use:   "run JOB.sql",
		Short: "Run a script, or resume it",
		Long: "Run a script's statements in order. A job that ends does so before the next statement\n" +
			"starts, and endless jobs run side by side. Running a script again takes only new input.",
		Example: "  pawl run job.sql\n  pawl run job.sql --until-drained --set pawl.dead-letter.table=rejects\n" +
			"  pawl run job.sql --spark spark://master:7077 --spark-conf spark.cores.max=16",
	}, runUntilSignal, (*sessionFlags).addSpark)
}

func explainCommand() *cobra.Command {
	return scriptCommand(&cobra.Command{
		Use:     "explain JOB.sql",
		Short:   "Print the plan of each job in a script, and run nothing",
		Example: "  pawl explain job.sql",
	}, (*engine.Engine).Explain)
}

// scriptCommand makes command take a script's file and hand its statements to use.
func scriptCommand(command *cobra.Command, use func(*engine.Engine, []sql.Statement) error, moreFlags ...func(*sessionFlags)) *cobra.Command {
	flags := addSessionFlags(command)
	for _, add := range moreFlags {
		add(flags)
	}
	command.Args = oneScript
	command.RunE = func(_ *cobra.Command, args []string) error {
		statements, err := parseScript(args[0])
		if err != nil {
			return err
		}
		return flags.with(func(e *engine.Engine) error { return use(e, statements) })
	}
	return command
}

func parseScript(path string) ([]sql.Statement, error) {
	text, err := scriptFile(path)
	if err != nil {
		return nil, err
	}
	return sql.Parse(path, text)
}

func oneScript(command *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("give one script, as in: pawl %s", command.Use)
	}
	return nil
}

// longestScript keeps a data file, given by mistake, from being read whole.
const longestScript = 64 << 20

func scriptFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", wrongUse{err}
	}
	defer file.Close()
	return scriptText(path, file)
}

func scriptText(name string, from io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(from, longestScript+1))
	if err != nil {
		return "", wrongUse{err}
	}
	if len(text) > longestScript {
		return "", wrongUse{errors.New(name + " is over 64 MiB, the limit for a script: read data through a table")}
	}
	return string(text), nil
}

func readScript(name string, from io.Reader) ([]sql.Statement, error) {
	text, err := scriptText(name, from)
	if err != nil {
		return nil, err
	}
	return sql.Parse(name, text)
}

func runUntilSignal(e *engine.Engine, statements []sql.Statement) error {
	ctx, stop := untilSignal()
	defer stop()
	return e.Run(ctx, statements)
}
