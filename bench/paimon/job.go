package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/pawl-sql/pawl/bench/internal/inprocess"
	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/connectors/blackhole"
	"github.com/pawl-sql/pawl/internal/connectors/datagen"
	"github.com/pawl-sql/pawl/internal/connectors/embedded"
	"github.com/pawl-sql/pawl/internal/connectors/paimon"
	"github.com/pawl-sql/pawl/internal/operator/lookup"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/run"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
)

const script = `
CREATE TABLE orders (customer BIGINT, pt AS PROCTIME()) WITH ('connector' = 'datagen',
  'rows-per-second' = '1000000000', 'number-of-rows' = '%d', 'fields.customer.min' = '0', 'fields.customer.max' = '%d');
CREATE TABLE customers (id BIGINT PRIMARY KEY NOT ENFORCED, name STRING)
WITH ('connector' = 'paimon', 'path' = %s, 'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '%d');
CREATE TABLE enriched (customer BIGINT, name STRING) WITH ('connector' = 'blackhole');
INSERT INTO enriched SELECT /*+ LOOKUP('table' = 'c', 'shuffle' = '%t') */ o.customer, c.name
FROM orders o JOIN customers FOR SYSTEM_TIME AS OF o.pt c ON o.customer = c.id;`

// planned is the job, with its join and that join's connector.
type planned struct {
	job   *plan.Job
	join  *lookup.Join
	table *paimon.Lookup
}

func planJob(path, shuffle string, workers int) (p planned, err error) {
	dimension := paimon.Connector()
	dimension.NewLookup = func(t connector.Table, probe connector.Probe) (connector.Lookup, error) {
		l, err := paimon.Connector().NewLookup(t, probe)
		if p.table, _ = l.(*paimon.Lookup); shuffle == "hash" {
			l = struct{ connector.Lookup }{l} // with no partitioner to offer
		}
		return l, err
	}
	p.job, err = inprocess.Plan(fmt.Sprintf(script, *orders, *customers-1, sql.Quote(path), *cached, shuffle != "none"),
		map[string]string{settings.Parallelism: strconv.Itoa(workers)}, blackhole.Connector(), datagen.Connector(), dimension)
	if err != nil {
		return p, err
	}
	for _, step := range p.job.Steps {
		if join, ok := step.Operator.(*lookup.Join); ok {
			p.join = join
		}
	}
	return p, nil
}

// apart gives each worker the table of its own plan.
type apart []planned

func (a apart) Open(ctx context.Context, task connector.Task) (lookup.Finder, error) {
	return a[task.Index].join.Table.Open(ctx, task)
}

type result struct {
	// held and cached have an entry for each worker.
	held, cached    []int64
	fileBytes, hits int64
	took            time.Duration
}

func runJob(path, shuffle string, workers int) (r result, err error) {
	plans := make([]planned, workers+1)
	for i := range plans {
		if plans[i], err = planJob(path, shuffle, workers); err != nil {
			return r, err
		}
	}
	shared, own := plans[0], apart(plans[1:])
	shared.join.Table = own
	if r.took, err = timeJob(shared.job); err != nil {
		return r, err
	}
	for _, p := range own {
		rows, fileBytes := p.table.Held()
		cache := p.join.Table.(lookup.Cache).Stats()
		r.held, r.cached = append(r.held, rows), append(r.cached, cache.Size)
		r.fileBytes, r.hits = r.fileBytes+fileBytes, r.hits+cache.Hits
	}
	return r, nil
}

func timeJob(job *plan.Job) (time.Duration, error) {
	folder, err := os.MkdirTemp("", "pawl-bench-paimon-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(folder)
	store, graph, began := embedded.New(folder), run.NewGraph(job, nil), time.Now()
	seen := &tally{}
	err = inprocess.Run(context.Background(), graph, graph.Job(store.Home()), seen)
	took := time.Since(began)
	if err == nil && seen.written != int64(*orders) {
		err = fmt.Errorf("%d of %d orders found their customer", seen.written, *orders)
	}
	return took, errors.Join(err, seen.err, store.Close())
}

type tally struct {
	written int64
	err     error
}

func (*tally) Started(commit.Start)                  {}
func (t *tally) Retrying(err error, _ time.Duration) { t.err = err }
func (t *tally) Committed(c commit.Committed)        { t.written += c.Counts.Written }
