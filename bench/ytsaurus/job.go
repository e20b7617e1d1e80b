package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/internal/wording"
	"github.com/pawl-sql/pawl/internal/yt/drill"
)

const sourceQueue, emptyQueue = "source", "empty"

// query is what a timed job selects.
type query struct{ name, text string }

var (
	copyQuery = query{"copy", "SELECT id, text FROM source"}
	// hashQuery writes as much as the copy, and gives the workers something to do first.
	hashQuery = query{"hash", "SELECT id, SHA2(text, 512) || SHA2(text, 384) || SUBSTRING(text, 225) FROM source"}
)

// job reads the source queue through a consumer, into a table of its own.
type job struct {
	query   query
	mode    string
	writers int
}

func (j job) table() string { return fmt.Sprintf("%s-%s-%d", j.query.name, j.mode, j.writers) }

// cost is what one run took. The server's CPU includes what it put off until after the run.
type cost struct{ seconds, jobCPU, serverCPU float64 }

func (c *cluster) script(j job, queue string) string {
	// Both kinds of output get as many tablets as the source.
	tablets := fmt.Sprintf("'partitions' = '%d'", partitions)
	if j.mode == drill.Idempotent {
		pivots := "[]"
		for i := 1; i < partitions; i++ {
			pivots += fmt.Sprintf(";[%d]", i)
		}
		tablets = "'custom-attributes' = '{pivot_keys=[" + pivots + "]}'"
	}
	name := j.table() + "-from-" + queue
	return fmt.Sprintf(`SET 'pipeline.name' = '%s';
		CREATE TABLE source (id BIGINT, text STRING) WITH (%s, 'consumer' = '%s/%[1]s');
		CREATE TABLE target (id BIGINT, text STRING) WITH (%[4]s, %s);
		INSERT INTO target %s;`,
		name, c.options(queue, c.Proxies), c.Folder, c.options(j.table(), c.Proxies), tablets, j.query.text)
}

// drain runs a job as its own process, which must write the given number of rows at the first try.
func (c *cluster) drain(ctx context.Context, j job, queue string, rows int64) (cost, error) {
	if c.session != nil {
		got, err := c.session.drain(ctx, j, c.script(j, queue), rows)
		return cost{seconds: got.Ended.Sub(got.Began).Seconds(), jobCPU: got.cpu.driver + got.cpu.executors}, err
	}
	command := pawlCommand(ctx, j.table(), "sql", "--until-drained", "--parallelism", strconv.Itoa(j.writers),
		"--set", "pawl.delivery="+j.mode, "-e", c.script(j, queue))
	command.Dir = c.Dir
	began := time.Now()
	said, err := command.CombinedOutput()
	if err != nil || strings.Contains(string(said), "warning") || !strings.Contains(string(said), " "+wording.Grouped(rows)+" written") {
		return cost{}, fmt.Errorf("%s should write %d rows, and said: %s(%v)", j.table(), rows, said, command.ProcessState)
	}
	return cost{seconds: time.Since(began).Seconds(), jobCPU: (command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds()}, nil
}

// prepare fills the source, and has the jobs create their tables, which on a real cluster takes seconds.
func (c *cluster) prepare(ctx context.Context, jobs []job, rows int64) error {
	if err := c.fill(ctx, emptyQueue, 0, 0); err != nil {
		return err
	}
	for _, j := range jobs {
		if _, err := c.drain(ctx, j, emptyQueue, 0); err != nil {
			return err
		}
	}
	return c.extend(ctx, 0, rows)
}

func (c *cluster) extend(ctx context.Context, from, to int64) error {
	defer c.settle()
	return c.fill(ctx, sourceQueue, from, to)
}

// timeAll runs each job once, in a new order each time: what a run costs the server depends on the runs before it.
func (c *cluster) timeAll(ctx context.Context, jobs []job, rows int64, costs map[job][]cost) error {
	for _, i := range rand.Perm(len(jobs)) {
		j, before := jobs[i], c.cpuSeconds()
		took, err := c.drain(ctx, j, sourceQueue, rows)
		if err != nil {
			return err
		}
		c.settle()
		took.serverCPU = c.cpuSeconds() - before
		costs[j] = append(costs[j], took)
	}
	return nil
}
