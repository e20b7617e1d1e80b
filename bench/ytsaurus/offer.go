package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/bench/internal/inprocess"
	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/clock"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/connectors/ytsaurus"
	"github.com/pawl-sql/pawl/internal/run"
	"github.com/pawl-sql/pawl/internal/settings"
)

// offer is a load on an exactly-once sink. Its rows cost next to nothing to make, so the proxy sets the pace.
type offer struct {
	// rate is in rows a second, and 0 for as many as are taken.
	rate              float64
	rowBytes, writers int
	// batchRows is 0 to leave the size to Pawl.
	batchRows int
	// It ends after this time or this many rows, unless that is 0.
	duration time.Duration
	rows     int64
}

// trace is what became of an offer. It implements commit.Observer.
type trace struct {
	began    time.Time
	batches  []batch
	failures []error
	// plans belongs to the source.
	plans int
}

type batch struct {
	rows int64
	// at is when the commit ended, counted from the first offered row.
	at, commit time.Duration
	// failures counts those before it.
	failures int
}

func (t *trace) Started(commit.Start)                { t.began = time.Now() }
func (t *trace) Retrying(err error, _ time.Duration) { t.failures = append(t.failures, err) }

func (t *trace) Committed(c commit.Committed) {
	if c.Counts.Written > 0 {
		t.batches = append(t.batches, batch{c.Counts.Written, time.Since(t.began), c.Took, len(t.failures)})
	}
}

const offerTable = "offered"

// write runs the job in this process, which is how it hears of each commit.
func (c *cluster) write(ctx context.Context, o offer, proxies []string) (*trace, error) {
	t := &trace{}
	set := map[string]string{settings.Parallelism: strconv.Itoa(o.writers)}
	if o.batchRows > 0 {
		set[settings.BatchMaxRows] = fmt.Sprint(o.batchRows)
	}
	source := connector.Connector{Name: "offer", NewSource: func(connector.Table, connector.Scan) (connector.Source, error) { return offered{o, t}, nil }}
	job, err := inprocess.Plan(fmt.Sprintf(`
		CREATE TABLE source (id BIGINT, text STRING) WITH ('connector' = 'offer');
		CREATE TABLE target (id BIGINT, text STRING) WITH (%s, 'partitions' = '%d');
		INSERT INTO target SELECT * FROM source;`, c.options(offerTable, proxies), partitions), set, ytsaurus.Connector(), source)
	if err != nil {
		return nil, err
	}
	graph := run.NewGraph(job, nil)
	protocol := graph.Job(nil)
	err = inprocess.Run(ctx, graph, protocol, t)
	return t, errors.Join(err, ctx.Err(), protocol.Sinks[0].Close())
}

// offered is the source of an offer. Its offset is the next id.
type offered struct {
	offer
	trace *trace
}

const (
	onlySplit = "all"
	// leastBatches keeps an offer open past its time, where commits are slow.
	leastBatches = 4
)

func (offered) ID() string                    { return "offer" }
func (offered) Bounded() bool                 { return true }
func (offered) Changes() connector.ChangeMode { return connector.InsertOnly }
func (offered) Close() error                  { return nil }

func (offered) Wait(ctx context.Context, _ connector.Offsets) error {
	return clock.Sleep(ctx, time.Millisecond)
}

func (o offered) Plan(_ context.Context, request connector.Request) (p connector.Plan, _ error) {
	next, _ := strconv.ParseInt(string(request.At[onlySplit]), 10, 64)
	elapsed, end := time.Since(o.trace.began), int64(math.MaxInt64)
	if o.duration > 0 && elapsed > o.duration && o.trace.plans >= leastBatches || o.rows > 0 && next == o.rows {
		return connector.Plan{Done: true}, nil
	}
	if o.rate > 0 {
		end = int64(o.rate * elapsed.Seconds())
	}
	if o.rows > 0 {
		end = min(end, o.rows)
	}
	rows := min(end-next, max(request.MaxBytes/int64(o.rowBytes), 1), request.MaxRecords)
	if rows > 0 {
		o.trace.plans++
	}
	p.Splits = []connector.Split{{Name: onlySplit, Backlog: end - next - rows}}
	for worker := range int64(request.Workers) {
		if from, to := next+rows*worker/int64(request.Workers), next+rows*(worker+1)/int64(request.Workers); from < to {
			p.Spans = append(p.Spans, connector.Span{Split: onlySplit, Spec: fmt.Append(nil, from, to), Weight: (to - from) * int64(o.rowBytes)})
		}
	}
	return p, nil
}

func (o offered) Read(_ context.Context, span connector.Span, out connector.Output) ([]byte, error) {
	var from, to int64
	if _, err := fmt.Sscan(string(span.Spec), &from, &to); err != nil {
		return nil, err
	}
	const chunkBytes = 1 << 20
	for from < to {
		ids := make([]int64, min(to-from, int64(chunkBytes/o.rowBytes)))
		texts := column.Strings{Offsets: make([]int32, len(ids)+1), Data: textOf(from, len(ids)*(o.rowBytes-idBytes))}
		for i := range ids {
			ids[i], texts.Offsets[i+1] = from+int64(i), int32((i+1)*(o.rowBytes-idBytes))
		}
		columns := []arrow.Array{column.Of(arrow.PrimitiveTypes.Int64, ids, nil), column.OfStrings(arrow.BinaryTypes.String, texts, nil)}
		if err := out.Emit(connector.Batch{Columns: columns, Rows: len(ids)}); err != nil {
			return nil, err
		}
		from += int64(len(ids))
	}
	return strconv.AppendInt(nil, to, 10), nil
}
