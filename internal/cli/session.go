package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/results"
	"github.com/pawl-sql/pawl/internal/settings"
)

// sessionFlags are the flags of every command that takes SQL.
type sessionFlags struct {
	command       *cobra.Command
	store         string
	sets          []string
	parallelism   int
	untilDrained  bool
	format        string
	spark         string
	sparkSettings []string
}

func addSessionFlags(command *cobra.Command) *sessionFlags {
	f, flags := &sessionFlags{command: command}, command.Flags()
	flags.StringVar(&f.store, "store", engine.DefaultStore, "the embedded store's `DIR`, created only when needed")
	flags.StringArrayVar(&f.sets, "set", nil, "a setting as `KEY=VALUE`, the same as SET; may be repeated")
	flags.IntVar(&f.parallelism, "parallelism", 0, "run `N` workers (default one a core)")
	flags.BoolVar(&f.untilDrained, "until-drained", false, "stop once all that the sources held at the start is committed")
	flags.StringVar(&f.format, "format", string(results.Table), "print results in this `FORMAT`: table, jsonl or csv")
	return f
}

// with calls use with a session that has the flags' settings.
func (f *sessionFlags) with(use func(*engine.Engine) error) error {
	config, given := baseConfig(f.command), f.command.Flags().Changed
	if given("store") || config.Store == "" {
		config.Store = f.store
	}
	if given("until-drained") {
		config.UntilDrained = f.untilDrained
	}
	if given("format") || config.Style == "" {
		config.Style = results.Style(f.format)
	}
	config.Stdout, config.Stderr = cmp.Or(config.Stdout, io.Writer(os.Stdout)), cmp.Or(config.Stderr, io.Writer(os.Stderr))
	config.OwnsProcess = true
	var err error
	if config.Spark, err = f.sparkConfig(); err != nil {
		return wrongUse{err}
	}
	sets, err := parseSettings(f.sets)
	if err != nil {
		return err
	}
	config.Settings = append(config.Settings, sets...)
	if given("parallelism") {
		config.Settings = append(config.Settings, engine.Setting{Key: settings.Parallelism, Value: strconv.Itoa(f.parallelism)})
	}
	stopWatching, err := watch(f.command, &config)
	if err != nil {
		return err
	}
	defer stopWatching()
	e, err := engine.New(config)
	if err != nil {
		return wrongUse{err}
	}
	return errors.Join(use(e), e.Close())
}

func parseSettings(sets []string) (all []engine.Setting, err error) {
	for _, set := range sets {
		key, value, ok := strings.Cut(set, "=")
		if !ok {
			return nil, wrongUse{fmt.Errorf("--set %s: write it as KEY=VALUE", set)}
		}
		all = append(all, engine.Setting{Key: strings.TrimSpace(key), Value: value})
	}
	return all, nil
}
