package simulation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/run"
	"github.com/pawl-sql/pawl/internal/sql"
)

// job is a statement set. Its home is the store of its first output.
type job struct {
	outputs []output
	// letters is the store of the dead-letter table, if there is one.
	letters              string
	maxRows, mostWorkers int
	once                 bool
	// edits are pairs of old and new text of the script.
	edits []string
}

// output is a table and the query that fills it.
type output struct {
	query        *query
	table, store string
	// shares is another table, if this one has the same address.
	shares string
}

func into(store string, q *query) output { return output{query: q, table: q.name, store: store} }

func (o output) address() string { return cmp.Or(o.shares, o.table) }

func (j job) script(workers, maxRows int) string {
	var s strings.Builder
	fmt.Fprintf(&s, "SET 'parallelism.default' = '%d'; SET 'pipeline.max-parallelism' = '6'; SET 'table.local-time-zone' = 'UTC';", workers)
	if maxRows > 0 {
		fmt.Fprintf(&s, "SET 'pawl.batch.max-rows' = '%d';", maxRows)
	}
	if j.letters != "" {
		s.WriteString("SET 'pawl.dead-letter.table' = 'letters'; CREATE TABLE letters (`raw` STRING) WITH ('connector' = 'fake');")
	}
	for _, name := range topicNames {
		fmt.Fprintf(&s, "CREATE TABLE %s (id BIGINT, k BIGINT, v BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '1' SECOND)"+
			" WITH ('connector' = 'fake', 'cluster' = 'east', 'topic' = '%[1]s');", name)
	}
	for _, o := range j.outputs {
		fmt.Fprintf(&s, "CREATE TABLE %s (a BIGINT, b BIGINT, c BIGINT) WITH ('connector' = 'fake');", o.table)
	}
	s.WriteString("EXECUTE STATEMENT SET BEGIN ")
	for _, o := range j.outputs {
		fmt.Fprintf(&s, "INSERT INTO %s %s;", o.table, o.query.sql)
	}
	script := s.String() + "END;"
	for edit := range slices.Chunk(j.edits, 2) {
		script = strings.ReplaceAll(script, edit[0], edit[1])
	}
	return script
}

// fake makes sources and sinks that belong to no process yet.
var fake = connector.Connector{
	Name:    "fake",
	Options: []connector.Option{{Name: "cluster"}, {Name: "topic"}},
	NewSource: func(table connector.Table, scan connector.Scan) (connector.Source, error) {
		return source{cluster: table.Options.Text("cluster"), topic: table.Options.Text("topic"), columns: scan.Columns}, nil
	},
	NewSink: func(table connector.Table, _ connector.Feed) (connector.Sink, error) {
		return sink{output{table: table.Name}, &process{unseen: true}}, nil
	},
}

// plans holds the job of each script, which all worlds share.
var plans sync.Map

func planned(script string) *plan.Job {
	if job, ok := plans.Load(script); ok {
		return job.(*plan.Job)
	}
	statements, err := sql.Parse("job.sql", script)
	if err != nil {
		panic(err)
	}
	session := plan.NewSession(plan.Config{Connectors: []connector.Connector{fake}})
	var actions []plan.Action
	for _, statement := range statements {
		if actions, err = session.Prepare(statement); err != nil {
			panic(err)
		}
	}
	plans.Store(script, actions[0])
	return actions[0].(*plan.Job)
}

// graph lays out a copy of the plan whose sources and sinks are those of p.
func (p *process) graph(maxRows int) *run.Graph {
	j := p.world.job
	shared := planned(j.script(p.workers, maxRows))
	own, steps := *shared, map[*plan.Step]*plan.Step{}
	own.Steps = nil
	for _, original := range shared.Steps {
		step := *original
		step.Inputs = slices.Clone(step.Inputs)
		for i, in := range step.Inputs {
			step.Inputs[i].From = steps[in.From]
		}
		if step.Read != nil {
			read, bound := *step.Read, step.Read.Source.(source)
			bound.p = p
			read.Source, step.Read = bound, &read
		}
		if step.Write != nil {
			write := *step.Write
			write.Sink, step.Write = sink{j.output(write.Table), p}, &write
		}
		steps[original], own.Steps = &step, append(own.Steps, &step)
	}
	own.DeadLetters = steps[shared.DeadLetters]
	return run.NewGraph(&own, nil)
}

func (j job) output(table string) output {
	if table == lettersTable {
		return output{table: table, store: j.letters}
	}
	return j.outputs[slices.IndexFunc(j.outputs, func(o output) bool { return o.table == table })]
}
