package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pawl-sql/pawl/internal/wording"
	"github.com/pawl-sql/pawl/internal/yt/wire"
)

// transactionRows is a full batch of this benchmark's rows. Pawl aims at three quarters of a transaction's limits.
const transactionRows = min(wire.MaxTabletWrite, (64<<20)/rowBytes) * 3 / 4

// model carries measured costs over to clusters that were not run. Its times are in seconds.
type model struct {
	// knee is in rows a second.
	knee float64
	// perTask is the driver's CPU, which no number of executors shares out.
	perTask float64
	// jobs have one stage and two. perBatch is the time of a batch with next to no rows, and perRow an executor's CPU.
	jobs [2]struct{ perBatch, perRow float64 }
}

// limits names the ceilings.
var limits = []string{"Executors", "The one proxy", "The row limit", "The coordinator"}

// ceilings returns the rows a second that each limit would allow if it were the only one.
func (m model) ceilings(executors, stages int) []float64 {
	job := m.jobs[stages-1]
	return []float64{
		float64(executors) / job.perRow,
		m.knee,
		transactionRows / job.perBatch,
		transactionRows / (float64(executors*stages) * m.perTask),
	}
}

func (m model) describe(r *report) {
	table := [][]string{slices.Concat([]string{"Executors of one core", "Stages"}, limits, []string{"Saturates first"})}
	for _, size := range []int{executors, 10, 100} {
		for stages := 1; stages <= len(m.jobs); stages++ {
			ceilings := m.ceilings(size, stages)
			first := limits[slices.Index(ceilings, slices.Min(ceilings))]
			table = append(table, slices.Concat([]string{strconv.Itoa(size), strconv.Itoa(stages)}, each(ceilings, number), []string{"**" + first + "**"}))
		}
	}
	r.say("### A model of 10 and 100 executors")
	r.say("**This table is computed. Only %d executors were run.** Each cell is the rows a second that one limit alone would allow the lookup job above. "+
		"A full transaction has %s of its rows, and a task costs the driver %s ms.", executors, wording.Grouped(transactionRows), milliseconds(m.perTask))
	r.grid(table)
	r.say("With two stages, %s executors fill the proxy. Past %s, the driver allows less than the proxy does, and each further executor slows the job.",
		number(m.knee*m.jobs[1].perRow), number(m.ceilings(1, 2)[3]/m.knee))
}

// statedKnee returns what the load section found, unless a flag says otherwise.
func statedKnee() (float64, error) {
	if *kneeRate > 0 {
		return *kneeRate, nil
	}
	page, _ := os.ReadFile(usualPage)
	found := regexp.MustCompile(`The knee is at ([\d,]+) rows`).FindSubmatch(page)
	if found == nil {
		return 0, fmt.Errorf("%s states no knee: run the load section from the repository's root, or give -knee", usualPage)
	}
	return strconv.ParseFloat(strings.ReplaceAll(string(found[1]), ",", ""), 64)
}
