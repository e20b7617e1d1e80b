// Command soak tries the guarantee for longer than the tests can, on a real server of each sink.
//
//	go run ./bench/soak kills   1,000 kills, spread over the sinks
//	go run ./bench/soak leaks   30 minutes of kills, freezes and cut connections, in which nothing may grow
//
// Each prints a table for docs/guarantees.md, and exits 1 if a row is lost, repeated or miscounted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/pawl-sql/pawl/internal/cli"
	"github.com/pawl-sql/pawl/internal/verify"
)

var (
	only     = flag.String("sinks", "", "only these sinks, separated by commas")
	seed     = flag.Uint64("seed", 1, "chooses the faults and their moments")
	kills    = flag.Int("kills", 1000, "kills: how many in all")
	duration = flag.Duration("duration", 30*time.Minute, "leaks: how long")
	rate     = flag.Int64("rate", 8, "leaks: each job's rows a second, which up to 100 is also its commits a second")
	samples  = flag.String("samples", "", "leaks: a file for every sample, as CSV")
)

// pawlArgument makes this program be pawl, so that what is tried is always the code at hand.
const pawlArgument = "as-pawl"

func main() {
	if len(os.Args) > 1 && os.Args[1] == pawlArgument {
		os.Exit(cli.Main(os.Args[2:]))
	}
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: go run ./bench/soak [flags] kills|leaks")
		flag.PrintDefaults()
	}
	flag.Parse()
	section := map[string]func(context.Context, []sink) error{"kills": killAll, "leaks": soakAll}[flag.Arg(0)]
	chosen, err := choose(*only)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	if err != nil || section == nil || flag.NArg() > 1 || *kills < 1 || *rate < 1 {
		flag.Usage()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = section(ctx, chosen)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// newTrial makes a trial's tables. The caller closes it, unless there is an error.
func newTrial(ctx context.Context, config verify.Config) (*verify.Trial, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	config.Pawl = []string{self, pawlArgument}
	trial, err := verify.New(config)
	if err != nil {
		return nil, err
	}
	if err := trial.Create(ctx); err != nil {
		return nil, errors.Join(err, trial.Close())
	}
	return trial, nil
}

var errNotOnce = errors.New("the output is not exactly once")
