// Package pawl runs streaming SQL exactly once, inside a Go program.
//
// Each micro-batch's output, state and source offsets commit in one transaction of the store that
// takes the output. So a script may be stopped or killed at any moment: running it again resumes
// it, and every row is written once.
package pawl

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/cli"
	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/results"
	"github.com/pawl-sql/pawl/internal/sql"
)

// Config says how a script runs. Its zero value runs it as `pawl run` does.
type Config struct {
	// Store is the folder of the embedded store, ".pawl" by default.
	Store string
	// Settings are set before the script's first statement, as by SET.
	Settings map[string]string
	// UntilDrained stops each job once all that its sources held at the start is committed.
	UntilDrained bool
	// Format is how a SELECT prints: "table" (the default), "jsonl" or "csv".
	Format string
	// Connectors are added to those that come with Pawl.
	Connectors []connector.Connector
	// Functions are added to the built-in ones.
	Functions []Function
	// Stdout takes results and Stderr progress. They default to those of the process.
	Stdout, Stderr io.Writer
}

// Run runs a script, and returns when its jobs have ended or one has failed.
// Ending ctx stops them cleanly, and is no error.
func Run(ctx context.Context, script string, config Config) error {
	statements, err := sql.Parse("script", script)
	if err != nil {
		return err
	}
	e, err := engine.New(config.engine())
	if err != nil {
		return err
	}
	return errors.Join(e.Run(ctx, statements), e.Close())
}

// Main runs the pawl command line with the Connectors and Functions of config, and exits. The rest
// of config gives defaults, which flags override.
//
// With --spark, the executors run this same program with other arguments. So it should call Main
// first, with a config that does not depend on the machine.
func Main(config Config) { os.Exit(cli.MainWith(config.engine(), os.Args[1:])) }

func (config Config) engine() engine.Config {
	var settings []engine.Setting
	for _, key := range slices.Sorted(maps.Keys(config.Settings)) {
		settings = append(settings, engine.Setting{Key: key, Value: config.Settings[key]})
	}
	return engine.Config{
		Store: cmp.Or(config.Store, engine.DefaultStore), Settings: settings, UntilDrained: config.UntilDrained,
		Style: cmp.Or(results.Style(config.Format), results.Table), Connectors: config.Connectors, Functions: config.functions(),
		Stdout: cmp.Or(config.Stdout, io.Writer(os.Stdout)), Stderr: cmp.Or(config.Stderr, io.Writer(os.Stderr)),
	}
}
