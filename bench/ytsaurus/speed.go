package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strconv"

	"github.com/pawl-sql/pawl/internal/wording"
	"github.com/pawl-sql/pawl/internal/yt/drill"
)

const (
	normalRows, writersRows = 1_000_000, 200_000
	growthRows, growthSteps = 150_000, 5
	usualWriters            = 2
)

var writerCounts = []int{1, 2, 4, 8}

// jobOf gives single-writer one job, whatever the number of writers.
func jobOf(q query, mode string, writers int) job {
	if mode == drill.SingleWriter {
		writers = 1
	}
	return job{q, mode, writers}
}

func jobsOf(q query, writerCounts ...int) (jobs []job) {
	for _, writers := range writerCounts {
		for _, mode := range drill.Deliveries {
			if j := jobOf(q, mode, writers); !slices.Contains(jobs, j) {
				jobs = append(jobs, j)
			}
		}
	}
	return jobs
}

func code(text string) string { return "`" + text + "`" }

func normal(ctx context.Context, r *report) error {
	rows, jobs, costs := scaled(normalRows), jobsOf(copyQuery, usualWriters), map[job][]cost{}
	table := [][]string{{"Mode", "Rows lost", "Rows repeated or wrong", "Seconds", "Job's CPU seconds", "Server's CPU seconds"}}
	return withCluster(ctx, func(c *cluster) error {
		if err := c.prepare(ctx, jobs, rows); err != nil {
			return err
		}
		if err := c.timeAll(ctx, jobs, rows, costs); err != nil {
			return err
		}
		for _, j := range jobs {
			d, err := c.expectWhole(ctx, j, rows)
			if err != nil {
				return err
			}
			took := costs[j][0]
			table = append(table, []string{code(j.mode), strconv.Itoa(d.Lost), strconv.Itoa(d.Repeated), number(took.seconds), number(took.jobCPU), number(took.serverCPU)})
		}
		r.say("%s rows, %s GB, in %d partitions; %d writers; one run of each mode.", wording.Grouped(rows), number(float64(rows*rowBytes)/1e9), partitions, usualWriters)
		r.table(table)
		return nil
	})
}

// expectWhole audits a job's output, and fails if there is any damage.
func (c *cluster) expectWhole(ctx context.Context, j job, rows int64) (drill.Damage, error) {
	d, err := c.audit(ctx, j.table(), rows)
	if err == nil && d != (drill.Damage{}) {
		err = fmt.Errorf("%s lost %d rows, and has %d repeated or wrong", j.table(), d.Lost, d.Repeated)
	}
	return d, err
}

// race is the runs of several jobs over the same number of rows.
type race struct {
	rows  int64
	costs map[job][]cost
}

// speeds are in thousands of rows a second.
func (r race) speeds(j job) []float64 {
	return each(r.costs[j], func(c cost) float64 { return float64(r.rows) / c.seconds / 1000 })
}

func (r race) cell(j job) string {
	speeds := r.speeds(j)
	return fmt.Sprintf("%s (%s–%s)", number(median(speeds)), number(slices.Min(speeds)), number(slices.Max(speeds)))
}

// heat is the four modes under one set of conditions.
type heat struct {
	race
	label   string
	query   query
	writers int
}

func (h heat) job(mode string) job { return jobOf(h.query, mode, h.writers) }

// aim is a lead that exactly-once should have over another mode.
type aim struct {
	text, rival  string
	lead         float64
	leastWriters int
}

var aims = []aim{
	{"15% over `idempotent`", drill.Idempotent, 0.15, 1},
	{"No slower than `at-least-once`", drill.AtLeastOnce, 0, 1},
	{"Ahead of `single-writer`", drill.SingleWriter, 0, 2},
}

func (a aim) verdict(h heat) string {
	if h.writers < a.leastWriters {
		return "–"
	}
	ours, theirs := h.speeds(h.job(drill.ExactlyOnce)), h.speeds(h.job(a.rival))
	lead, word := median(ours)/median(theirs)-1, "met"
	if lead < a.lead {
		word = "**missed**"
	}
	if slices.Min(ours) < slices.Max(theirs)*(1+a.lead) && slices.Max(ours) > slices.Min(theirs)*(1+a.lead) {
		word += ", within noise"
	}
	return fmt.Sprintf("%+.0f%%, %s", 100*lead, word)
}

func (r *report) speeds(axis string, heats []heat) {
	table := [][]string{slices.Concat([]string{axis}, each(drill.Deliveries, code), each(aims, func(a aim) string { return a.text }))}
	for _, h := range heats {
		table = append(table, slices.Concat([]string{h.label},
			each(drill.Deliveries, func(mode string) string { return h.cell(h.job(mode)) }),
			each(aims, func(a aim) string { return a.verdict(h) })))
	}
	r.table(table)
}

func speedPanel(title, axis string, heats []heat) panel {
	return panel{title, axis, each(heats, func(h heat) string { return h.label }), each(drill.Deliveries, func(mode string) line {
		return line{mode, each(heats, func(h heat) float64 { return median(h.speeds(h.job(mode))) })}
	})}
}

func byWriters(ctx context.Context, r *report) error {
	all := race{scaled(writersRows), map[job][]cost{}}
	jobs := slices.Concat(jobsOf(copyQuery, writerCounts...), jobsOf(hashQuery, usualWriters))
	for range *rounds {
		err := withCluster(ctx, func(c *cluster) error {
			if err := c.prepare(ctx, jobs, all.rows); err != nil {
				return err
			}
			return c.timeAll(ctx, jobs, all.rows, all.costs)
		})
		if err != nil {
			return err
		}
	}
	copies := each(writerCounts, func(n int) heat { return heat{all, strconv.Itoa(n), copyQuery, n} })
	hashes := heat{all, fmt.Sprintf("%d, hashing", usualWriters), hashQuery, usualWriters}
	r.compare(heat{all, "", copyQuery, usualWriters}, hashes)
	r.say("Thousands of rows a second over %s rows: the median of %d interleaved runs, with the slowest and the fastest.", wording.Grouped(all.rows), *rounds)
	r.speeds("Writers", append(copies, hashes))
	r.plot("writers", "Speed by number of writers", speedPanel("A copy, in thousands of rows a second", "writers", copies))
	return nil
}

var traits = map[string][]string{
	drill.ExactlyOnce:  {"Exactly once", "All", "Yes, through one proxy"},
	drill.SingleWriter: {"Exactly once", "All", "No"},
	drill.Idempotent:   {"A repeat overwrites its row", "One-to-one, into a sorted table", "Yes, through any proxy"},
	drill.AtLeastOnce:  {"Rows repeat", "All", "Yes, through any proxy"},
}

func (r *report) compare(copying, hashing heat) {
	table := [][]string{{"Mode", "Guarantee", "Queries", "Parallel writes", "Copy, rows/s", "Hashing, rows/s", "Copy: CPU µs a row, job + server", "Copy: cores busy"}}
	for _, mode := range drill.Deliveries {
		costs := copying.costs[copying.job(mode)]
		perRow := func(of func(cost) float64) string {
			return number(median(each(costs, of)) * 1e6 / float64(copying.rows))
		}
		table = append(table, slices.Concat([]string{code(mode)}, traits[mode], []string{
			number(1000 * median(copying.speeds(copying.job(mode)))), number(1000 * median(hashing.speeds(hashing.job(mode)))),
			perRow(func(c cost) float64 { return c.jobCPU }) + " + " + perRow(func(c cost) float64 { return c.serverCPU }),
			number(median(each(costs, func(c cost) float64 { return (c.jobCPU + c.serverCPU) / c.seconds }))),
		}))
	}
	r.say("The modes side by side, with %d writers where there can be several, and %d cores:", copying.writers, runtime.NumCPU())
	r.table(table)
}

func byGrowth(ctx context.Context, r *report) error {
	rows, jobs := scaled(growthRows), jobsOf(copyQuery, usualWriters)
	var heats []heat
	for step := range int64(growthSteps) {
		heats = append(heats, heat{race{rows, map[job][]cost{}}, wording.Grouped((step + 1) * rows), copyQuery, usualWriters})
	}
	for range *rounds {
		err := withCluster(ctx, func(c *cluster) error {
			err := c.prepare(ctx, jobs, 0)
			for step := 0; step < growthSteps && err == nil; step++ {
				if err = c.extend(ctx, int64(step)*rows, int64(step+1)*rows); err == nil {
					err = c.timeAll(ctx, jobs, rows, heats[step].costs)
				}
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	r.say("Thousands of rows a second for each further %s rows, with %d writers: the median of %d interleaved runs, with the slowest and the fastest.",
		wording.Grouped(rows), usualWriters, *rounds)
	r.speeds("Rows in the output", heats)
	r.plot("growth", "Speed as the output table grows", speedPanel("A copy, in thousands of rows a second", "rows in the output", heats))
	return nil
}
