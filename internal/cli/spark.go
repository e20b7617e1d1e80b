package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/run/spark"
)

// addSpark adds the flags of a command whose jobs can run on Spark.
func (f *sessionFlags) addSpark() {
	flags := f.command.Flags()
	flags.StringVar(&f.spark, "spark", "", "run the workers on the Spark cluster at `MASTER`, as spark-submit names it")
	flags.StringArrayVar(&f.sparkSettings, "spark-conf", nil, "a setting of Spark's as `KEY=VALUE`; may be repeated")
}

func (f *sessionFlags) sparkConfig() (config spark.Config, err error) {
	if config.Master = f.spark; f.spark == "" && (len(f.sparkSettings) > 0 || f.command.Flags().Changed("spark")) {
		return config, errors.New("name the Spark cluster, as in --spark spark://HOST:7077")
	}
	for _, setting := range f.sparkSettings {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return config, fmt.Errorf("--spark-conf %s: write it as KEY=VALUE", setting)
		}
		config.Settings = append(config.Settings, spark.Setting{Key: strings.TrimSpace(key), Value: value})
	}
	return config, nil
}

// sparkWorkerCommand is what a Spark executor runs.
func sparkWorkerCommand() *cobra.Command {
	return &cobra.Command{
		Use: "spark-worker", Hidden: true, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return engine.ServeSpark(baseConfig(command)) },
	}
}
