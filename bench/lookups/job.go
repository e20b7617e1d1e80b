package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/pawl-sql/pawl"
	"github.com/pawl-sql/pawl/bench/internal/rig"
	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
)

const script = `
	CREATE TABLE orders (id BIGINT, customer BIGINT, pt AS PROCTIME()) WITH ('connector' = 'bench');
	CREATE TABLE customers (id BIGINT, name STRING, PRIMARY KEY (id) NOT ENFORCED) WITH (%s);
	CREATE TABLE enriched (id BIGINT, customer BIGINT, name STRING) WITH ('connector' = 'bench');
	INSERT INTO enriched SELECT /*+ LOOKUP('table' = 'c'%s) */ o.id, o.customer, c.name
	FROM orders AS o JOIN customers FOR SYSTEM_TIME AS OF o.pt AS c ON o.customer = c.id`

// job joins orders to customers, as fast as it can, for a time.
type job struct {
	length     time.Duration
	customerOf func(order int64) int64
	// table holds the options of the customers, and hint further options of the LOOKUP hint.
	table, hint string
	// store serves the connector 'slow'.
	store store
}

type outcome struct {
	rows float64
	// onTime lasts until the sink has every row whose key was not late, and whole until the job has
	// ended. Both include starting the job, and filling its cache.
	onTime, whole time.Duration
	// fetched counts the keys that the store was asked for, and the rows that it gave to scans.
	fetched float64
}

func (o outcome) rate() float64 { return o.rows / o.whole.Seconds() }

func (j job) run() outcome {
	runtime.GC()
	folder := rig.Must(os.MkdirTemp("", "pawl-lookups"))
	in, out, served := &orders{length: j.length, customerOf: j.customerOf}, &checker{store: j.store}, newServer(j.store)
	bench := connector.Connector{
		Name:      "bench",
		NewSource: func(connector.Table, connector.Scan) (connector.Source, error) { return in, nil },
		NewSink:   func(connector.Table, connector.Feed) (connector.Sink, error) { return out, nil },
	}
	began := time.Now()
	err := pawl.Run(ctx, fmt.Sprintf(script, j.table, j.hint), pawl.Config{
		Store: folder, Settings: map[string]string{"parallelism.default": strconv.Itoa(*workers)},
		Connectors: []connector.Connector{bench, served.connector()}, Stderr: io.Discard,
	})
	whole := time.Since(began)
	rig.Check(errors.Join(err, os.RemoveAll(folder)))
	var want tally
	for id := range in.end {
		want.add(id)
	}
	if out.got != want {
		log.Fatalf("the sink has %+v, want %+v", out.got, want)
	}
	return outcome{float64(in.end), out.lastOnTime.Sub(began), whole, float64(served.fetched.Load())}
}

// tally tells whether each order came once.
type tally struct{ rows, squares int64 }

func (t *tally) add(id int64) { t.rows, t.squares = t.rows+1, t.squares+id*id }

func appendName(dst []byte, customer int64) []byte {
	return strconv.AppendInt(append(dst, "customer "...), customer, 10)
}

// checker is a sink that checks its rows and keeps none. The job's offsets and state commit in the embedded store.
type checker struct {
	store
	mu         sync.Mutex
	got        tally
	lastOnTime time.Time
}

func (*checker) ID() string                    { return "enriched" }
func (*checker) Changes() connector.ChangeMode { return connector.InsertOnly }
func (*checker) Store() connector.Store        { return nil }
func (*checker) Prepare(context.Context) error { return nil }
func (*checker) Close() error                  { return nil }

func (c *checker) NewWriter(context.Context, connector.Attempt) (connector.Writer, error) {
	return c, nil
}

func (*checker) Finish(context.Context) ([]byte, error) { return nil, nil }
func (*checker) Discard()                               {}

func (c *checker) Write(_ context.Context, rows connector.Batch) ([]connector.RowError, error) {
	ids, customers, names := column.Values[int64](rows.Columns[0]), column.Values[int64](rows.Columns[1]), column.StringsOf(rows.Columns[2])
	var got tally
	var name []byte
	onTime := false
	for i, customer := range customers {
		if name = appendName(name[:0], customer); string(name) != names.Text(i) {
			return nil, fmt.Errorf("order %d of customer %d got the name %q", ids[i], customer, names.Text(i))
		}
		got.add(ids[i])
		onTime = onTime || !c.isLate(customer)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.got = tally{c.got.rows + got.rows, c.got.squares + got.squares}
	if onTime {
		c.lastOnTime = time.Now()
	}
	return nil, nil
}
