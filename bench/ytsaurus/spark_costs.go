package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/pawl-sql/pawl/internal/wording"
	"github.com/pawl-sql/pawl/internal/yt/drill"
)

const (
	lookupRows, rowsPerKey = 200_000, 10
	// manyWorkers is enough for the tasks of a batch to outweigh the rest of its cost.
	manyWorkers = 8
)

// costs measures what Spark adds, by running the same jobs in two sessions.
type costs struct {
	*cluster
	local, spark *session
	model        model
}

func sparkCosts(ctx context.Context, r *report) error {
	knee, err := statedKnee()
	if err != nil {
		return err
	}
	return withSession("", func(local *session) error {
		return withSession(sparkMaster, func(spark *session) error {
			return withCluster(ctx, func(c *cluster) error {
				k := &costs{c, local, spark, model{knee: knee}}
				c.runOn(spark)
				if _, err := c.rehearse(ctx, warmUp); err != nil {
					return err
				}
				// Executors are lost last, since their replacements start cold.
				for _, part := range []func(context.Context, *report) error{k.batches, k.lookups, k.recovery} {
					if err := part(ctx, r); err != nil {
						return err
					}
				}
				k.model.describe(r)
				return nil
			})
		})
	})
}

func (k *costs) batches(ctx context.Context, r *report) error {
	const batchRows = 20
	table := [][]string{{"Stages", "Workers", "Local, ms", "On Spark, ms", "Added, ms", "Driver's CPU, ms"}}
	for _, shape := range []struct {
		job             drill.Job
		stages, workers int
	}{{drill.Count, 2, manyWorkers}, {drill.Count, 2, executors}, {drill.Copy, 1, executors}} {
		gaps, driverCPU := map[*session][]float64{}, []float64{}
		for range *rounds {
			for _, s := range []*session{k.local, k.spark} {
				k.runOn(s)
				before := k.spark.cpu()
				more, err := k.rehearse(ctx, rehearsal{shape.job, shape.workers, batchRows, drill.NoFault})
				if err != nil {
					return err
				}
				if gaps[s] = append(gaps[s], more...); s == k.spark {
					driverCPU = append(driverCPU, (s.cpu().driver-before.driver)/float64(len(more)+1))
				}
			}
		}
		local, spark := median(gaps[k.local]), median(gaps[k.spark])
		if shape.workers == manyWorkers {
			k.model.perTask = median(driverCPU) / float64(shape.stages*shape.workers)
		} else {
			k.model.jobs[shape.stages-1].perBatch = spark
		}
		table = slices.Insert(table, 1, append([]string{strconv.Itoa(shape.stages), strconv.Itoa(shape.workers)},
			each([]float64{local, spark, spark - local, median(driverCPU)}, milliseconds)...))
	}
	r.say("### Time added to a batch")
	r.say("From one commit to the next, with %d rows in a batch: medians over %s of about %d batches.", batchRows, runs(), drill.Orders/batchRows)
	r.table(table)
	return nil
}

func milliseconds(seconds float64) string { return number(1000 * seconds) }

// lookupQuery gives each row one of so many keys, at random as far as partitions go.
func lookupQuery(name string, keys int64, shuffle bool) query {
	return query{name, fmt.Sprintf(`SELECT /*+ LOOKUP('table' = 'k', 'shuffle' = '%t') */ s.id, s.text
		FROM (SELECT id, text, MOD(MOD(id * id, 1000003), %d) AS wanted, PROCTIME() AS pt FROM source) AS s
		JOIN known FOR SYSTEM_TIME AS OF s.pt AS k ON s.wanted = k.id`, shuffle, keys)}
}

func (k *costs) lookups(ctx context.Context, r *report) error {
	rows := scaled(lookupRows)
	keys := max(rows/rowsPerKey, 1)
	known := fmt.Sprintf(`CREATE TABLE known (id BIGINT PRIMARY KEY NOT ENFORCED, text STRING) WITH (%s,
		'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '%d');`, k.options("known", k.Proxies), rows)
	if err := k.extend(ctx, 0, rows); err != nil {
		return err
	}
	_, err := k.local.ask(ctx, fmt.Sprintf("%s CREATE TABLE source (id BIGINT) WITH (%s); INSERT INTO known SELECT id, 'known' FROM source WHERE id < %d;",
		known, k.options(sourceQueue, k.Proxies), keys))
	if err != nil {
		return err
	}
	table := [][]string{{"Workers", "Shuffle", "Keys fetched", "Hit rate", "Rows a second", "Executors' CPU, µs a row"}}
	for i, way := range []struct {
		where   string
		session *session
		shuffle bool
	}{{"Local", k.local, false}, {"On Spark", k.spark, true}, {"On Spark", k.spark, false}} {
		var outcomes []outcome
		for round := range *rounds {
			j := job{lookupQuery(fmt.Sprintf("lookup%d-%d", i, round), keys, way.shuffle), drill.ExactlyOnce, executors}
			got, err := way.session.drain(ctx, j, known+k.script(j, sourceQueue), rows)
			if err == nil && round == 0 {
				_, err = k.expectWhole(ctx, j, rows)
			}
			if err != nil {
				return err
			}
			k.settle()
			outcomes = append(outcomes, got)
		}
		middle := func(of func(outcome) float64) float64 { return median(each(outcomes, of)) }
		perRow, shuffle, job := middle(func(o outcome) float64 { return o.cpu.executors })/float64(rows), "No", &k.model.jobs[0]
		if way.shuffle {
			shuffle, job = "Yes", &k.model.jobs[1]
		}
		cpu := "–"
		if way.session == k.spark {
			job.perRow, cpu = perRow, number(1e6*perRow)
		}
		table = append(table, []string{way.where, shuffle,
			wording.Grouped(int64(middle(func(o outcome) float64 { return float64(o.Caches[0].Misses) }))),
			fmt.Sprintf("%.1f%%", 100*middle(func(o outcome) float64 {
				return float64(o.Caches[0].Hits) / float64(o.Caches[0].Hits+o.Caches[0].Misses)
			})),
			number(middle(func(o outcome) float64 { return float64(rows) / o.Ended.Sub(o.Began).Seconds() })), cpu})
	}
	r.say("### Caches and the shuffle")
	r.say("%s rows of %s bytes look up %s keys through a partial cache that starts empty and has room for all: medians of %s.", wording.Grouped(rows), wording.Grouped(rowBytes), wording.Grouped(keys), runs())
	r.table(table)
	// Rows for a worker of the same executor do not go through Spark.
	crossing, extra := rowBytes*(1-1.0/executors), k.model.jobs[1].perRow-k.model.jobs[0].perRow
	if extra <= 0 {
		extra = math.NaN()
	}
	r.say("Half of the shuffled rows go to the other executor. By the CPU that they add, the MB that an executor's core shuffles in a second: %s.", number(crossing/extra/1e6))
	return nil
}

func (k *costs) recovery(ctx context.Context, r *report) error {
	const batchRows = 60
	var pauses, replacements []float64
	k.runOn(k.spark)
	for range *rounds {
		gaps, err := k.rehearse(ctx, rehearsal{drill.Count, executors, batchRows, drill.ExecutorKilled})
		if err != nil {
			return err
		}
		replaced, err := k.spark.awaitReplacement(ctx)
		if err != nil {
			return err
		}
		pauses, replacements = append(pauses, slices.Max(gaps)), append(replacements, replaced.Seconds())
		// The new executor must have done a job before the next is killed, or the pause would be its start.
		if _, err := k.rehearse(ctx, rehearsal{drill.Count, executors, batchRows, drill.NoFault}); err != nil {
			return err
		}
	}
	spread := func(seconds []float64) string {
		return fmt.Sprintf("%s (%s–%s)", number(median(seconds)), number(slices.Min(seconds)), number(slices.Max(seconds)))
	}
	r.say("### Losing an executor")
	r.say("An executor gets `SIGKILL` while a `GROUP BY` writes. Seconds: the median of %s, with the least and the most.", runs())
	r.table([][]string{{"Longest time between two commits", "Until Pawl runs on a new executor"}, {spread(pauses), spread(replacements)}})
	return nil
}
