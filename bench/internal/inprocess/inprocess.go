// Package inprocess plans and runs a job without the engine, for the benchmarks that must hear of
// each commit or reach into the plan.
package inprocess

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/clock"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/run"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
)

// Plan returns the job that a script ends with.
func Plan(script string, set map[string]string, connectors ...connector.Connector) (job *plan.Job, err error) {
	config := plan.Config{
		Settings: settings.Defaults(), Connectors: connectors, Getenv: os.LookupEnv, Notice: func(string) {},
		StoredTables: func() (map[string]string, error) { return nil, nil },
	}
	for key, value := range set {
		if config.Settings, _, err = config.Settings.With(key, value); err != nil {
			return nil, err
		}
	}
	statements, err := sql.Parse("script", script)
	if err != nil {
		return nil, err
	}
	session := plan.NewSession(config)
	for _, statement := range statements {
		actions, err := session.Prepare(statement)
		if err != nil {
			return nil, err
		}
		for _, action := range actions {
			job, _ = action.(*plan.Job)
		}
	}
	return job, nil
}

// Run runs a job of the graph on goroutines.
func Run(ctx context.Context, graph *run.Graph, job *commit.Job, observer commit.Observer) error {
	pool := run.NewPool(graph)
	err := commit.Run(ctx, job, commit.Env{
		Workers: pool, Observer: observer, Sleep: clock.Sleep, ShowRow: run.ShowRow, Random: rand.New(rand.NewPCG(rand.Uint64(), 0)),
	})
	return errors.Join(err, pool.Close())
}
