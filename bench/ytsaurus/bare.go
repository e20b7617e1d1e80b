package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pawl-sql/pawl/internal/wording"
	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/drill"
	"github.com/pawl-sql/pawl/internal/yt/proto"
	"github.com/pawl-sql/pawl/internal/yt/wire"
)

const (
	barePageRows = 1000
	bareAim      = 0.85
)

// bareCopy is a way to copy the queue with no job: each lane pulls pages of its partitions, and
// writes them in transactions of its own. It keeps no offset and has no guarantee.
type bareCopy struct{ lanes, transactionRows int }

var bareCopies = []bareCopy{{2, 16_000}, {partitions, 4000}}

func (b bareCopy) table() string { return fmt.Sprintf("bare-%d", b.lanes) }

func (b bareCopy) run(ctx context.Context, c *cluster) (seconds float64, err error) {
	if err := c.fill(ctx, b.table(), 0, 0); err != nil {
		return 0, err
	}
	proxy := client.NewCluster(client.Config{Addresses: c.Proxies, Token: c.Token})
	began := time.Now()
	var lanes errgroup.Group
	lanes.SetLimit(b.lanes)
	for partition := range int32(partitions) {
		lanes.Go(func() error {
			own := proxy.NewClient()
			defer own.Close()
			return b.copyPartition(ctx, own, api.PullRequest{Queue: c.Folder + "/" + sourceQueue, Partition: partition}, c.Folder+"/"+b.table())
		})
	}
	err = lanes.Wait()
	return time.Since(began).Seconds(), err
}

func (b bareCopy) copyPartition(ctx context.Context, c *client.Client, pull api.PullRequest, target string) (err error) {
	pull.Options = api.PullOptions{MaxRows: barePageRows, MaxBytes: 2 * barePageRows * rowBytes}
	for more := true; more && err == nil; {
		err = c.Transact(ctx, func(t *client.Transaction) error {
			for end := pull.Offset + int64(b.transactionRows); more && pull.Offset < end; {
				reply, err := client.Call(ctx, c, api.PullQueue, pull)
				if err != nil {
					return err
				}
				changes, err := asWrites(reply, target)
				if err == nil {
					err = t.Modify(ctx, changes)
				}
				if err != nil {
					return err
				}
				pull.Offset, more = pull.Offset+int64(len(changes.Kinds)), len(changes.Kinds) > 0
			}
			return nil
		})
	}
	return err
}

// asWrites drops each row's $row_index, where the rows lie.
func asWrites(reply client.Reply[api.Pulled], target string) (client.Changes, error) {
	count, data, err := wire.OpenRowset(reply.Attachments)
	if err != nil {
		return client.Changes{}, err
	}
	names := wire.NamesOf(reply.Body.Descriptor)
	dropped := slices.Index(names, wire.RowIndex)
	rowset := wire.AppendCount(reply.Attachments[0][:0], count)
	var row []wire.Value
	for range count {
		if row, data, err = wire.ReadRow(row, data); err != nil {
			return client.Changes{}, err
		}
		rowset = wire.AppendCount(rowset, len(row)-1)
		for i, v := range slices.Delete(row, dropped, dropped+1) {
			rowset = wire.AppendValue(rowset, i, v)
		}
	}
	return client.Changes{Path: target, Names: slices.Delete(names, dropped, dropped+1), Kinds: make(proto.Enums, count), Rowset: rowset}, nil
}

func againstBare(ctx context.Context, r *report) error {
	rows, ours := scaled(normalRows), job{copyQuery, drill.ExactlyOnce, usualWriters}
	seconds, calls := make([][]float64, 1+len(bareCopies)), callTimes{}
	for round := range *rounds {
		err := withCluster(ctx, func(c *cluster) error {
			c.Proxies = c.Proxies[:1]
			if err := c.prepare(ctx, []job{ours}, rows); err != nil {
				return err
			}
			for turn := range seconds {
				contender := (round + turn) % len(seconds)
				took, err := c.timeContender(ctx, ours, contender, rows)
				if err != nil {
					return err
				}
				seconds[contender] = append(seconds[contender], took)
			}
			return calls.add(filepath.Join(c.Dir, callsFile))
		})
		if err != nil {
			return err
		}
	}
	rate := func(contender int) float64 { return float64(rows) / median(seconds[contender]) }
	table, best := [][]string{{"Copy of the queue", "Rows a second"}}, 0.0
	for i, b := range bareCopies {
		table = append(table, []string{fmt.Sprintf("Bare: %d lanes, %s rows a transaction", b.lanes, wording.Grouped(int64(b.transactionRows))), number(rate(1 + i))})
		best = max(best, rate(1+i))
	}
	r.say("Pawl runs at **%.0f%%** of the faster bare copy, on %s rows of %s bytes: medians of %d interleaved runs.",
		100*rate(0)/best, wording.Grouped(rows), wording.Grouped(rowBytes), *rounds)
	if rate(0) < bareAim*best {
		r.say("**Missed:** %.0f%% of the bare rate.", 100*bareAim)
	}
	r.table(append(table, []string{"Pawl, exactly once, the whole process", number(rate(0))}))
	r.table(calls.table())
	return nil
}

// timeContender runs the job, which is contender 0, or one of the bare copies, and checks its output.
func (c *cluster) timeContender(ctx context.Context, ours job, contender int, rows int64) (seconds float64, err error) {
	table := ours.table()
	if contender == 0 {
		var took cost
		took, err = c.drain(ctx, ours, sourceQueue, rows)
		seconds = took.seconds
	} else {
		table = bareCopies[contender-1].table()
		seconds, err = bareCopies[contender-1].run(ctx, c)
	}
	if err != nil {
		return 0, err
	}
	defer c.settle()
	damage, err := c.audit(ctx, table, rows)
	if err == nil && damage != (drill.Damage{}) {
		err = fmt.Errorf("%s lost %d rows, and has %d repeated or wrong", table, damage.Lost, damage.Repeated)
	}
	return seconds, err
}
