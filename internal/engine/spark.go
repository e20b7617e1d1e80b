package engine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/results"
	"github.com/pawl-sql/pawl/internal/run"
	"github.com/pawl-sql/pawl/internal/run/spark"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/types"
)

// recipe is all that an executor needs to plan a job as the driver has.
type recipe struct {
	Settings     []Setting
	UntilDrained bool
	Statements   []spoken
	Variables    map[string]string
	// Environment holds the variables that connectors read for themselves, as NAME=VALUE.
	Environment []string
	// Folder is where relative paths start.
	Folder             string
	Workers, Processes int
	Fingerprint        []byte
}

// forwarded are the prefixes of the variables in recipe.Environment: YTsaurus's and PostgreSQL's.
// A bare "PG" would also give away the secrets of other programs, such as PGP_PASSPHRASE.
var forwarded = []string{
	"YT_TOKEN=", "PGHOST=", "PGPORT=", "PGDATABASE=", "PGUSER=", "PGPASSWORD=", "PGPASSFILE=", "PGSERVICE", "PGSSL", "PGOPTIONS=",
	"PGAPPNAME=", "PGTZ=", "PGCONNECT_TIMEOUT=", "PGTARGETSESSIONATTRS=", "PGCHANNELBINDING=", "PGREQUIREAUTH=",
	"PGMINPROTOCOLVERSION=", "PGMAXPROTOCOLVERSION=",
}

var errEmbeddedOnSpark = errors.New("Spark's executors cannot open the embedded store; " + //nolint:staticcheck // a name
	"run `pawl serve --listen HOST:PORT` on it, and declare the table WITH ('connector' = 'ytsaurus', 'rpc-proxy' = 'HOST:PORT', 'path' = …)")

// refusedOnSpark returns the embedded store's connector with tables that no job can use.
func refusedOnSpark(c connector.Connector) connector.Connector {
	c.NewSource = func(connector.Table, connector.Scan) (connector.Source, error) { return nil, errEmbeddedOnSpark }
	c.NewLookup = func(connector.Table, connector.Probe) (connector.Lookup, error) { return nil, errEmbeddedOnSpark }
	c.NewSink = func(connector.Table, connector.Feed) (connector.Sink, error) { return nil, errEmbeddedOnSpark }
	return c
}

// moveToSpark returns the job's workers on the cluster, once that has executors.
func (j *job) moveToSpark(ctx context.Context) (*spark.Crew, error) {
	size, err := j.engine.cluster.Start(ctx, j.planned.Settings.Size(settings.Memory))
	if err != nil {
		return nil, err
	}
	r, err := j.spreadOver(size)
	if err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(r); err != nil {
		return nil, err
	}
	var tables []string
	for _, sink := range j.protocol.Sinks {
		tables = append(tables, sink.Table)
	}
	return j.engine.cluster.NewCrew(spark.Job{Graph: j.graph, Recipe: encoded.Bytes(), Title: strings.Join(tables, ", ")}), nil
}

// spreadOver lays the job out for a cluster, and returns how its executors do the same.
func (j *job) spreadOver(size spark.Size) (r recipe, err error) {
	e, s := j.engine, j.planned.Settings
	r = recipe{
		UntilDrained: e.config.UntilDrained, Settings: e.config.Settings, Statements: j.statements, Variables: maps.Clone(e.transcript.Variables),
		Workers: int(min(int64(size.Cores), s.Int(settings.MaxParallelism))), Processes: size.Executors,
	}
	if s.Has(settings.Parallelism) {
		r.Workers = s.Workers()
	}
	if zone := types.ZoneName(time.Local); zone != "Local" {
		r.Settings = slices.Concat([]Setting{{settings.TimeZone, zone}}, r.Settings)
	}
	r.Environment = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return !slices.ContainsFunc(forwarded, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
	})
	if r.Folder, err = os.Getwd(); err != nil {
		return r, err
	}
	err = j.spread(r)
	r.Fingerprint = j.fingerprint()
	return r, err
}

func (j *job) spread(r recipe) (err error) {
	if j.planned.Settings, _, err = j.planned.Settings.With(settings.Parallelism, strconv.Itoa(r.Workers)); err == nil {
		j.layOut(run.NewRemoteGraph(j.planned, j.shown, r.Processes))
	}
	return err
}

// fingerprint sums up what could come out otherwise on another machine.
func (j *job) fingerprint() []byte {
	sum := sha256.New()
	fmt.Fprintln(sum, j.planned.Explain(), j.graph.Workers(), j.graph.Stages())
	for _, source := range j.protocol.Sources {
		fmt.Fprintln(sum, source.ID())
	}
	for _, sink := range j.protocol.Sinks {
		fmt.Fprintln(sum, sink.ID())
	}
	for _, month := range []time.Month{time.January, time.July} {
		fmt.Fprintln(sum, time.Date(2020, month, 1, 0, 0, 0, 0, j.planned.Settings.Zone()).Unix())
	}
	return sum.Sum(nil)
}

// ServeSpark makes this process a Spark executor's share of a run, until standard input ends.
// Of config it takes only what a program adds to Pawl.
func ServeSpark(config Config) error {
	return spark.Serve(os.Stdin, os.Stdout, func(encoded []byte, stdout, stderr io.Writer) (spark.Replica, error) {
		var r recipe
		if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&r); err != nil {
			return spark.Replica{}, err
		}
		config.Stdout, config.Stderr = stdout, stderr
		return r.follow(config)
	})
}

func (r recipe) follow(config Config) (replica spark.Replica, err error) {
	for _, variable := range r.Environment {
		name, value, _ := strings.Cut(variable, "=")
		if err := os.Setenv(name, value); err != nil {
			return replica, err
		}
	}
	// A job that names no relative path needs no such folder here.
	noFolder := os.Chdir(r.Folder)
	config.Settings, config.UntilDrained, config.Style = r.Settings, r.UntilDrained, results.Table
	e, err := newEngine(config, &transcript{Variables: r.Variables, replaying: true})
	if err != nil {
		return replica, err
	}
	planned, err := e.transcript.replay(e.session, r.Statements)
	if err != nil {
		return replica, err
	}
	j, err := e.newJob(planned)
	if err == nil {
		err = j.spread(r)
	}
	switch {
	case err != nil:
		return replica, err
	case bytes.Equal(j.fingerprint(), r.Fingerprint):
	case noFolder != nil:
		return replica, fmt.Errorf("relative paths start at %s, which is not on this machine; give absolute paths on a disk that all machines share", r.Folder)
	default:
		return replica, fmt.Errorf("the script means another job here than on the driver; give absolute paths, SET '%s', "+
			"and have connectors and functions of your own depend on nothing but their options", settings.TimeZone)
	}
	ctx, cancel := context.WithCancel(context.Background())
	j.graph.LimitHeap(ctx)
	return spark.Replica{Graph: j.graph, Caches: planned.Caches, Close: func() error {
		cancel()
		return errors.Join(closeTables(j.protocol), e.Close())
	}}, nil
}
