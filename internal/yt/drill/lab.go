// Package drill runs small jobs as real processes, breaks them, and audits what they wrote.
// The connector's tests and the benchmark share it.
package drill

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"

	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/wire"
	"github.com/pawl-sql/pawl/internal/yt/yson"
	"github.com/pawl-sql/pawl/internal/yt/yttest"
)

// Orders is how many rows a new lab's queue has, in two partitions.
const Orders = 600

const customers, workers = 10, "3"

// The values of pawl.delivery.
const (
	ExactlyOnce  = "exactly-once"
	SingleWriter = "single-writer"
	Idempotent   = "idempotent"
	AtLeastOnce  = "at-least-once"
)

// Deliveries lists them all.
var Deliveries = []string{ExactlyOnce, SingleWriter, Idempotent, AtLeastOnce}

const tables = `
SET 'pawl.batch.max-rows' = '60';
CREATE TABLE orders (id BIGINT, customer BIGINT, pt AS PROCTIME()) WITH (%[1]s, 'path' = '%[2]s/orders', 'consumer' = '%[2]s/consumer');
CREATE TABLE customers (id BIGINT PRIMARY KEY NOT ENFORCED, region BIGINT) WITH (%[1]s, 'path' = '%[2]s/customers');
CREATE TABLE copied (a BIGINT, b BIGINT) WITH (%[1]s, 'path' = '%[2]s/copied');
CREATE TABLE joined (a BIGINT, b BIGINT) WITH (%[1]s, 'path' = '%[2]s/joined');
CREATE TABLE counted (a BIGINT PRIMARY KEY NOT ENFORCED, b BIGINT) WITH (%[1]s, 'path' = '%[2]s/counted');
`

// Job is a statement over the lab's tables.
type Job struct {
	Name, Statement string
	outputs         []output
}

// output is a table of pairs, to which each order adds one pair.
type output struct {
	table string
	pair  func(id int) [2]int
	// summed is set if the table has one row for each first number, with the sum of the second.
	summed bool
}

func region(customer int) int { return 100 + customer }

// The jobs that write one table.
var (
	Copy = Job{"copy", "INSERT INTO copied SELECT id, customer FROM orders;",
		[]output{{table: "copied", pair: func(id int) [2]int { return [2]int{id, id % customers} }}}}
	Join = Job{"join", "INSERT INTO joined SELECT o.id, c.region FROM orders o JOIN customers FOR SYSTEM_TIME AS OF o.pt c ON o.customer = c.id;",
		[]output{{table: "joined", pair: func(id int) [2]int { return [2]int{id, region(id % customers)} }}}}
	Count = Job{"GROUP BY", "INSERT INTO counted SELECT customer, COUNT(*) FROM orders GROUP BY customer;",
		[]output{{table: "counted", pair: func(id int) [2]int { return [2]int{id % customers, 1} }, summed: true}}}
)

// Together makes one job of several.
func Together(name string, jobs ...Job) Job {
	all := Job{Name: name, Statement: "EXECUTE STATEMENT SET BEGIN "}
	for _, job := range jobs {
		all.Statement, all.outputs = all.Statement+job.Statement, append(all.outputs, job.outputs...)
	}
	all.Statement += " END;"
	return all
}

// Site is where a lab is set up.
type Site struct {
	// Proxies are two or more RPC proxies of one cluster. Jobs find the Token in YT_TOKEN.
	Proxies []string
	Token   string
	// Folder is an unused path on the cluster.
	Folder string
	// Pawl is the command that runs pawl, and Dir is where.
	Pawl []string
	Dir  string
	// Driver, if set, runs the jobs in place of a process for each.
	Driver Driver
}

// Driver is a process that runs one script after another, and so pays once for Spark's start.
type Driver interface {
	// Run drains the script's sources. If ctx ends, the process is killed, and the next Run starts another.
	Run(ctx context.Context, script string) (said string, err error)
	// KillExecutor kills a Spark executor that is at work.
	KillExecutor() error
}

// Lab is a queue of orders and a table of customers, which jobs reach through a relay.
type Lab struct {
	Site
	Admin *client.Client
	relay *yttest.Relay
	beat  beat
}

// NewLab creates and fills the tables.
func NewLab(ctx context.Context, site Site) (*Lab, error) {
	if len(site.Proxies) < 2 {
		return nil, errors.New("a drill needs two RPC proxies")
	}
	relay, err := yttest.NewRelay(site.Proxies[0])
	if err != nil {
		return nil, err
	}
	l := &Lab{Site: site, Admin: client.NewCluster(client.Config{Addresses: site.Proxies, Token: site.Token}).NewClient(), relay: relay}
	if err := l.fill(ctx); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Lab) fill(ctx context.Context) error {
	number := wire.Of("int64")
	err := errors.Join(
		l.Admin.Ensure(ctx, l.Folder+"/orders", wire.Schema{{Name: "id", Type: number}, {Name: "customer", Type: number}}, yson.Map{"tablet_count": int64(2)}),
		l.Admin.Ensure(ctx, l.Folder+"/customers", wire.Schema{{Name: "id", Type: number, Key: true}, {Name: "region", Type: number}}, nil))
	if err != nil {
		return err
	}
	var rows [][]wire.Value
	for id := range customers {
		rows = append(rows, []wire.Value{wire.Int(int64(id)), wire.Int(int64(region(id)))})
	}
	return errors.Join(l.write(ctx, "customers", []string{"id", "region"}, rows), l.Order(ctx, 0, Orders/2, 0), l.Order(ctx, Orders/2, Orders, 1))
}

// Close leaves the tables where they are.
func (l *Lab) Close() {
	l.relay.Close()
	_ = l.Admin.Close()
}

func (l *Lab) write(ctx context.Context, table string, names []string, rows [][]wire.Value) error {
	return l.Admin.Transact(ctx, func(t *client.Transaction) error {
		return t.Modify(ctx, client.Writes(l.Folder+"/"+table, names, rows...))
	})
}

// Order appends a range of orders to a partition.
func (l *Lab) Order(ctx context.Context, from, to, partition int64) error {
	var rows [][]wire.Value
	for id := from; id < to; id++ {
		rows = append(rows, []wire.Value{wire.Int(id), wire.Int(id % customers), wire.Int(partition)})
	}
	return l.write(ctx, "orders", []string{"id", "customer", wire.TabletIndex}, rows)
}

// Script declares the lab's tables before a statement.
func (l *Lab) Script(statement string) string {
	options := fmt.Sprintf("'connector' = 'ytsaurus', 'rpc-proxy' = '%s', 'checkpoint-path' = '%s/pawl'", l.relay.Address(), l.Folder)
	return fmt.Sprintf(tables, options, l.Folder) + statement
}

// Args makes pawl run a statement until the queue is drained.
func (l *Lab) Args(delivery, statement string) []string {
	return []string{"sql", "--until-drained", "--parallelism", workers, "--set", "pawl.delivery=" + delivery, "-e", l.Script(statement)}
}

func (l *Lab) command(ctx context.Context, delivery string, job Job) *exec.Cmd {
	command := exec.CommandContext(ctx, l.Pawl[0], slices.Concat(l.Pawl[1:], l.Args(delivery, job.Statement))...)
	command.Dir = l.Dir
	return command
}

func (l *Lab) run(ctx context.Context, delivery string, job Job) (said string, err error) {
	if l.Driver != nil {
		return l.Driver.Run(ctx, fmt.Sprintf("SET 'parallelism.default' = '%s'; SET 'pawl.delivery' = '%s';", workers, delivery)+l.Script(job.Statement))
	}
	output, err := l.command(ctx, delivery, job).CombinedOutput()
	return string(output), err
}

// Tally counts how often each pair of numbers answers a query.
func (l *Lab) Tally(ctx context.Context, query string) (map[[2]int]int, error) {
	reply, err := l.Admin.Select(ctx, query)
	if err != nil {
		return nil, err
	}
	rows, err := wire.ReadRows(reply.Attachments)
	counts := map[[2]int]int{}
	for _, row := range rows {
		counts[[2]int{int(row[0].Bits), int(row[1].Bits)}]++
	}
	return counts, err
}

// Damage counts the source rows that an output lacks, and those that it has too often or wrong.
type Damage struct{ Lost, Repeated int }

// Audit compares a job's tables with what the first orders should give.
func (l *Lab) Audit(ctx context.Context, job Job, orders int) (d Damage, err error) {
	for _, o := range job.outputs {
		rows, err := l.Tally(ctx, fmt.Sprintf("a, b from [%s/%s]", l.Folder, o.table))
		if err != nil {
			return d, err
		}
		surplus := map[[2]int]int{}
		for pair, n := range rows {
			if o.summed {
				pair[1], n = 1, n*pair[1]
			}
			surplus[pair] += n
		}
		for id := range orders {
			surplus[o.pair(id)]--
		}
		for _, n := range surplus {
			d.Lost, d.Repeated = d.Lost+max(-n, 0), d.Repeated+max(n, 0)
		}
	}
	return d, nil
}

// CheckConsumer fails unless the consumer has the given offset in each partition.
func (l *Lab) CheckConsumer(ctx context.Context, offsets ...int) error {
	want := map[[2]int]int{}
	for partition, offset := range offsets {
		want[[2]int{partition, offset}] = 1
	}
	got, err := l.Tally(ctx, "partition_index, [offset] from ["+l.Folder+"/consumer]")
	if err == nil && !maps.Equal(got, want) {
		return fmt.Errorf("the consumer is at %v, want %v", got, want)
	}
	return err
}
