package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/internal/wording"
	"github.com/pawl-sql/pawl/internal/yt/drill"
)

// rehearsal is one run of a drill's job, by a session.
type rehearsal struct {
	job                drill.Job
	workers, batchRows int
	fault              drill.Fault
}

// warmUp starts Spark, and has its JVMs compile their busiest code.
var warmUp = rehearsal{drill.Count, 4, 20, drill.NoFault}

// rehearse audits the output, and returns the seconds from each commit to the next.
func (c *cluster) rehearse(ctx context.Context, h rehearsal) (gaps []float64, err error) {
	lab, err := c.newLab(ctx)
	if err != nil {
		return nil, err
	}
	defer lab.Close()
	h.job.Statement = fmt.Sprintf("SET 'parallelism.default' = '%d'; SET 'pawl.batch.max-rows' = '%d'; %s", h.workers, h.batchRows, h.job.Statement)
	damage, err := lab.Suffer(ctx, h.fault, drill.ExactlyOnce, h.job)
	if err != nil {
		return nil, err
	}
	return each(lab.Gaps(), time.Duration.Seconds), h.fault.Allows(drill.ExactlyOnce, h.job, damage)
}

func sparkSpeed(ctx context.Context, r *report) error {
	all, jobs, damage := race{scaled(normalRows), map[job][]cost{}}, jobsOf(copyQuery, executors), map[job]drill.Damage{}
	round := func(c *cluster, first bool) (err error) {
		if first {
			_, err = c.rehearse(ctx, warmUp)
		}
		if err == nil {
			err = c.prepare(ctx, jobs, all.rows)
		}
		if err == nil {
			err = c.timeAll(ctx, jobs, all.rows, all.costs)
		}
		for i := 0; first && i < len(jobs) && err == nil; i++ {
			damage[jobs[i]], err = c.expectWhole(ctx, jobs[i], all.rows)
		}
		return err
	}
	err := withSession(sparkMaster, func(s *session) (err error) {
		for i := 0; i < *rounds && err == nil; i++ {
			err = withCluster(ctx, func(c *cluster) error {
				c.runOn(s)
				return round(c, i == 0)
			})
		}
		return err
	})
	if err != nil {
		return err
	}
	table := [][]string{{"Mode", "Guarantee", "Rows lost", "Rows repeated or wrong", "Seconds", "Job's and Spark's CPU seconds", "Server's CPU seconds"}}
	for _, j := range jobs {
		middle := func(of func(cost) float64) string { return number(median(each(all.costs[j], of))) }
		table = append(table, []string{code(j.mode), traits[j.mode][0], strconv.Itoa(damage[j].Lost), strconv.Itoa(damage[j].Repeated),
			middle(func(c cost) float64 { return c.seconds }), middle(func(c cost) float64 { return c.jobCPU }), middle(func(c cost) float64 { return c.serverCPU })})
	}
	r.say("%s rows, %s GB, in %d partitions, on %s: medians of %s of each mode, interleaved.", wording.Grouped(all.rows), number(float64(all.rows*rowBytes)/1e9), partitions, onSpark, runs())
	r.table(table)
	r.say("The same runs in thousands of rows a second, with the slowest and the fastest:")
	r.speeds("Executors", []heat{{all, strconv.Itoa(executors), copyQuery, executors}})
	return nil
}

// quickJVM starts sooner and runs slower, which suits small jobs whose driver is killed again and again.
const quickJVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"

func sparkFaults(ctx context.Context, r *report) error {
	table := [][]string{append([]string{"Fault"}, each(drill.Deliveries, code)...)}
	suffer := func(c *cluster) error {
		for _, f := range slices.Concat([]drill.Fault{drill.ExecutorKilled}, drill.Faults) {
			row := []string{strings.Replace(f.Name, "job killed", "driver killed", 1)}
			for _, mode := range drill.Deliveries {
				job := drill.Copy
				if mode == drill.ExactlyOnce || mode == drill.SingleWriter {
					job = drill.Together("all", drill.Copy, drill.Join, drill.Count)
				}
				cell, err := c.suffer(ctx, f, mode, job)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", mode, row[0], err)
				}
				row = append(row, cell)
			}
			table = append(table, row)
		}
		return nil
	}
	err := withSession(sparkMaster, func(s *session) error {
		return withCluster(ctx, func(c *cluster) error {
			c.runOn(s)
			return suffer(c)
		})
	}, "spark.driver.extraJavaOptions="+quickJVM, "spark.executor.extraJavaOptions="+quickJVM)
	r.say("Each cell is rows lost / rows repeated, of %d, on %s.", drill.Orders, onSpark)
	r.table(table)
	return err
}
