package cli

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pawl-sql/pawl/internal/verify"
)

type verifyFlags struct {
	command        *cobra.Command
	with, sets     []string
	store          string
	kills, freezes uint16
	seed           uint64
}

func verifyCommand() *cobra.Command {
	var f verifyFlags
	command := &cobra.Command{
		Use:   "verify [--with OPTIONS]",
		Short: "Prove exactly-once on your own system, by killing and freezing a job that writes to it",
		Long: "Copy and count numbered rows into two scratch tables, while killing and freezing the runs that write\n" +
			"them. Then read them back, print the lost, repeated and miscounted rows, and remove all that was made.\n\n" +
			"Give the options of a sink. A table that they name is never touched: it only says where the scratch\n" +
			"tables go. With no options, an embedded store is verified.",
		Example: "  pawl verify --with connector=kafka --with properties.bootstrap.servers=localhost:9092\n" +
			"  pawl verify --with connector=jdbc --with url=jdbc:postgresql://localhost/shop \\\n" +
			"    --with username=pawl --with 'password=${PGPASSWORD}'\n" +
			"  pawl verify --with \"'connector' = 'filesystem', 'path' = '/mnt/data', 'format' = 'parquet'\"",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("give each of the sink's options as --with NAME=VALUE")
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error {
			if !command.Flags().Changed("seed") {
				f.seed = rand.Uint64N(1_000_000)
			}
			f.command = command
			return f.verify()
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&f.with, "with", nil, "the sink's `OPTIONS`: one as NAME=VALUE, or several as in a WITH clause; may be repeated")
	flags.StringArrayVar(&f.sets, "set", nil, "a setting as `KEY=VALUE`, the same as SET; may be repeated")
	flags.StringVar(&f.store, "store", "", "verify an embedded store on the disk of `DIR` (default the temporary folder)")
	flags.Uint16Var(&f.kills, "kills", 20, "kill the job `N` times")
	flags.Uint16Var(&f.freezes, "freezes", 3, "freeze the job `N` times, and wake it once another run has taken over")
	flags.Uint64Var(&f.seed, "seed", 0, "choose the faults' order and moments by `N` (default a random one)")
	return command
}

func (f verifyFlags) trial() (*verify.Trial, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	config := verify.Config{Pawl: []string{self}, Store: f.store, Seed: f.seed, Notices: os.Stderr, Log: jsonLog(f.command)}
	config.Connectors = baseConfig(f.command).Connectors
	if config.Options, err = verify.ParseOptions(f.with); err != nil {
		return nil, wrongUse{err}
	}
	if config.Settings, err = parseSettings(f.sets); err != nil {
		return nil, err
	}
	trial, err := verify.New(config)
	if err != nil {
		return nil, wrongUse{err}
	}
	return trial, nil
}

func (f verifyFlags) verify() (err error) {
	trial, err := f.trial()
	if err != nil {
		return err
	}
	ctx, stop := untilSignal()
	defer stop()
	// A closed terminal or pipe must not keep the tables from being removed.
	ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	announce(f.command, "notice", fmt.Sprintf("Writing to %s, with seed %d.", trial.Place(), f.seed))
	defer func() {
		left := trial.Close()
		if err = errors.Join(err, left); left == nil {
			announce(f.command, "notice", "Removed all that was made.")
		}
	}()
	result, err := f.suffer(ctx, trial)
	switch {
	case ctx.Err() != nil:
		return errors.New("stopped before the rows were counted")
	case err != nil:
		return err
	}
	fmt.Printf("%d rows through %d kills and %d freezes: %d lost, %d repeated, %d miscounted\n",
		result.Rows, result.Kills, result.Freezes, result.Lost, result.Repeated, result.Miscounted)
	if !result.ExactlyOnce() {
		return errors.New("the output is not exactly once")
	}
	return nil
}

func (f verifyFlags) suffer(ctx context.Context, trial *verify.Trial) (verify.Result, error) {
	if err := trial.Create(ctx); err != nil {
		return verify.Result{}, err
	}
	live := func(string) {}
	if term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb" && jsonLog(f.command) == nil {
		live = func(line string) { fmt.Fprint(os.Stderr, "\r\x1b[K", line) }
	}
	defer live("")
	err := trial.Suffer(ctx, int(f.kills), int(f.freezes), func(r verify.Result) {
		live(fmt.Sprintf("%d of %d kills, %d of %d freezes", r.Kills, f.kills, r.Freezes, f.freezes))
	})
	if err != nil {
		return verify.Result{}, err
	}
	return trial.Audit(ctx)
}
