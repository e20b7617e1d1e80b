package plan_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/operator/lookup"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/sql"
)

// bucketed offers the partitioner that its option names.
var bucketed = connector.Connector{
	Name:    "bucketed",
	Options: []connector.Option{{Name: "partitioner"}},
	NewLookup: func(t connector.Table, _ connector.Probe) (connector.Lookup, error) {
		switch kind := t.Options.Text("partitioner"); kind {
		case "absent":
			return idleLookup{}, nil
		case "resident":
			return residentLookup{}, nil
		default:
			return bucketedLookup{kind: kind}, nil
		}
	},
}

type bucketedLookup struct {
	idleLookup
	kind string
}

func (b bucketedLookup) Partitioner() (connector.Partitioner, error) {
	if b.kind == "nil" {
		return nil, nil
	}
	return b, nil
}

func (b bucketedLookup) Deterministic() bool { return b.kind == "deterministic" }

func (bucketedLookup) Partition(context.Context, connector.Batch, int) ([]int32, error) {
	return nil, errors.New("planning must not partition")
}

func TestShuffleAndStateDecisions(t *testing.T) {
	tables, err := os.ReadFile("testdata/tables.sql")
	decisions, err2 := os.ReadFile("testdata/shuffles.table")
	if err := errors.Join(err, err2); err != nil {
		t.Fatal(err)
	}
	situations := [][2]string{{"orders", ""}, {"orders", "TRY_RESOLVE"}, {"changes", "IGNORE"}, {"changes", ""}, {"changes", "TRY_RESOLVE"}}
	for line := range strings.Lines(string(decisions)) {
		cells := strings.Fields(line)
		if len(cells) == 0 || cells[0] == "#" {
			continue
		}
		for i, situation := range situations {
			script := fmt.Sprintf(`%s
				CREATE TABLE c (id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED) WITH ('connector' = 'bucketed', 'partitioner' = '%s');
				CREATE TABLE sink (id BIGINT, customer_id INT, name STRING, PRIMARY KEY (%s) NOT ENFORCED);`, tables, cells[3], cells[0])
			if situation[1] != "" {
				script += "SET 'table.optimizer.non-deterministic-update.strategy' = '" + situation[1] + "';"
			}
			script += fmt.Sprintf(`INSERT INTO sink SELECT /*+ LOOKUP('table'='c', 'shuffle'='%s') */ o.id, customer_id, name
				FROM %s AS o %s JOIN c FOR SYSTEM_TIME AS OF o.pt ON customer_id = c.id`, cells[2], situation[0], cells[1])
			if job := lastJob(t, script); decision(job) != cells[4+i] {
				t.Errorf("%v on %v: got %s, want %s\n%s", cells[:4], situation, decision(job), cells[4+i], job.Explain())
			}
		}
	}
}

func lastJob(t *testing.T, script string) (job *plan.Job) {
	statements, err := sql.Parse("test.sql", script)
	if err != nil {
		t.Fatal(err)
	}
	session := newSession(t, &strings.Builder{}, func() (map[string]string, error) { return nil, nil })
	for _, statement := range statements {
		actions, err := session.Prepare(statement)
		if err != nil {
			t.Fatal(err)
		}
		for _, action := range actions {
			job, _ = action.(*plan.Job)
		}
	}
	return job
}

var shuffleInLabel = regexp.MustCompile(`shuffle=(\w+) \(.+\)`)

// decision spells the shuffle that EXPLAIN names, unless the steps do something else.
func decision(job *plan.Job) (text string) {
	for _, step := range job.Steps {
		switch spec := step.Operator.(type) {
		case *lookup.Join:
			text = shuffleInLabel.FindStringSubmatch(step.Label)[1]
			exchange := step.Inputs[0].Exchange
			if custom := exchange != nil && exchange.Partitioner != nil; (text == "none") != (exchange == nil) || (text == "custom") != custom || spec.Partitioned != custom {
				return "not what EXPLAIN says"
			}
		case *lookup.Reorder:
			text += "+order"
		case *lookup.Remember:
			text += "+state"
		}
	}
	return text
}
