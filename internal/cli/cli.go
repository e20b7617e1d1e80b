// Package cli is the command line: flags in, exit code out. Each command has a file.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/suggest"
)

// The exit codes.
const (
	exitDone   = 0
	exitFailed = 1
	exitWrong  = 2
)

// Main runs the command that args name.
func Main(args []string) (exitCode int) { return MainWith(engine.Config{}, args) }

type baseKey struct{}

// baseConfig returns what the program has given to MainWith.
func baseConfig(command *cobra.Command) engine.Config {
	base, _ := command.Context().Value(baseKey{}).(engine.Config)
	return base
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "pawl",
		Short: "Streaming SQL, exactly once",
		Long: "Pawl runs Flink SQL, and commits each micro-batch's output, state and offsets in one\n" +
			"transaction of the destination. Kill it at any time and run it again: every row is written once.",
		Example: "  pawl demo                       # see a killed job resume\n" +
			"  pawl sql                        # try statements at a prompt\n" +
			"  pawl run job.sql --http :8080   # run a job, with a status page",
		Version: version(), SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(demoCommand(), withHTTPFlag(runCommand()), withHTTPFlag(sqlCommand()), explainCommand(), serveCommand(), verifyCommand())
	root.AddCommand(checkCommand(), testCommand(), statusCommand(), resetCommand(), replayCommand())
	root.AddCommand(versionCommand(), sparkWorkerCommand())
	root.SetVersionTemplate(versionLine())
	addLogFormatFlag(root)
	addCompletions(root)
	return root
}

// MainWith is Main for a program with connectors and functions of its own. The flags override the rest of base.
func MainWith(base engine.Config, args []string) (exitCode int) {
	root := rootCommand()
	root.SetContext(context.WithValue(context.Background(), baseKey{}, base))
	root.SetArgs(args)
	root.SetFlagErrorFunc(suggestFlag)
	// Cobra's own errors are all about the command line, and come before this hook.
	understood := false
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		if log := jsonLog(command); log != nil {
			slog.SetDefault(log)
		}
		err := command.ValidateRequiredFlags()
		understood = err == nil
		return err
	}
	command, err := root.ExecuteC()
	if err == nil {
		return exitDone
	}
	exitCode = exitFailed
	if !understood || errors.As(err, new(*sql.Error)) || errors.As(err, new(wrongUse)) || errors.As(err, new(engine.WrongUse)) {
		exitCode = exitWrong
	}
	if log := jsonLog(command); log != nil {
		log.Error(err.Error(), "event", "error", "exit_code", exitCode)
		return exitCode
	}
	fmt.Fprintln(os.Stderr, "error:", err)
	if !understood {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", command.CommandPath())
	}
	return exitCode
}

func suggestFlag(command *cobra.Command, err error) error {
	given, unknown := strings.CutPrefix(err.Error(), "unknown flag: ")
	if !unknown {
		return err
	}
	var names []string
	for _, word := range strings.Fields(command.Flags().FlagUsages()) {
		if strings.HasPrefix(word, "--") {
			names = append(names, word)
		}
	}
	return fmt.Errorf("%w%s", err, suggest.DidYouMean(given, names))
}

// wrongUse is a fault in the flags or arguments.
type wrongUse struct{ error }

// untilSignal returns a context that SIGINT or SIGTERM ends. A second signal kills the process,
// which is just as safe.
func untilSignal() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
