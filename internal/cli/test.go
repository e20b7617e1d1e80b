package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/sql"
)

func testCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "test JOB.sql [FOLDER...]",
		Short: "Run a script over fixture rows, and compare what it writes",
		Long: "Run a script as it is, with no server and no secrets. Each table that it reads takes its rows from\n" +
			"TABLE.jsonl or TABLE.csv, and each that it writes is compared with TABLE.expected.jsonl or .csv.\n" +
			"Each folder of such files is one test. By default that of job.sql is job.fixtures.",
		Example: "  pawl test job.sql\n  pawl test job.sql --update\n  pawl test job.sql cases/*/",
		Args: func(command *cobra.Command, args []string) error {
			return oneScript(command, args[:min(len(args), 1)])
		},
	}
	flags := addSessionFlags(command)
	update := command.Flags().Bool("update", false, "write the expected rows that differ or are missing")
	now := command.Flags().String("now", "2025-01-01 00:00:00", "the `TIME` of NOW() and PROCTIME(), in UTC unless it says otherwise")
	command.RunE = func(_ *cobra.Command, args []string) error {
		test := engine.Test{Update: *update}
		statements, err := parseScript(args[0])
		if err != nil {
			return err
		}
		if test.Now, err = parseTime(*now, time.UTC); err != nil {
			return wrongUse{fmt.Errorf("--now: %w", err)}
		}
		folders := args[1:]
		for _, folder := range folders {
			if info, err := os.Stat(folder); err != nil || !info.IsDir() {
				return wrongUse{fmt.Errorf("%s is not a folder of fixtures", folder)}
			}
		}
		if len(folders) == 0 {
			folders = []string{strings.TrimSuffix(args[0], filepath.Ext(args[0])) + ".fixtures"}
		}
		return flags.with(func(e *engine.Engine) error { return runTests(e, statements, test, folders) })
	}
	return command
}

// runTests runs them all, whatever becomes of the first.
func runTests(e *engine.Engine, statements []sql.Statement, test engine.Test, folders []string) error {
	ctx, stop := untilSignal()
	defer stop()
	var faults []error
	for _, test.Folder = range folders {
		if len(folders) > 1 {
			fmt.Println(test.Folder)
		}
		passed, err := e.Test(ctx, statements, test)
		switch {
		case errors.As(err, new(*sql.Error)), ctx.Err() != nil:
			return err
		case err != nil && !errors.As(err, new(engine.WrongUse)):
			faults = append(faults, fmt.Errorf("%s: %w", test.Folder, err))
		case err != nil:
			faults = append(faults, err)
		case !passed:
			faults = append(faults, fmt.Errorf("%s: the rows are not those expected; if they are right, --update writes them", test.Folder))
		}
	}
	return errors.Join(faults...)
}
