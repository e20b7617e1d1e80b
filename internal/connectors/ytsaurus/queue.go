package ytsaurus

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/clock"
	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/rpc"
	"github.com/pawl-sql/pawl/internal/yt/wire"
)

const (
	// leastSpanBytes is the least that is worth handing to another worker.
	leastSpanBytes = 256 << 10
	// The protocol has no call that waits for rows, so Wait asks ever less often.
	firstPoll, lastPoll = 5 * time.Millisecond, 200 * time.Millisecond
)

func splitOf(partition int) string { return strconv.Itoa(partition) }

func (s *source) tablets(ctx context.Context, count int) ([]api.TabletInfo, error) {
	request := api.TabletsRequest{Path: s.path}
	for i := range count {
		request.Tablets = append(request.Tablets, int32(i))
	}
	reply, err := client.Call(ctx, s.client, api.GetTabletInfos, request)
	if err == nil && len(reply.Body.Tablets) != count {
		err = fmt.Errorf("the proxy describes %d of %d tablets", len(reply.Body.Tablets), count)
	}
	return reply.Body.Tablets, err
}

// backlog is the unread rows of a partition.
type backlog struct {
	position
	rows int64
}

func (s *source) planQueue(ctx context.Context, plan *connector.Plan, table client.Table, request connector.Request, at map[string]position) error {
	var consumed map[int]int64
	if fresh := len(at) == 0; fresh || !s.checked {
		var err error
		if consumed, err = s.consumed(ctx, table.Tablets, !request.Trial); err != nil {
			return err
		}
		if len(request.At) > 0 && fresh {
			consumed = nil // it is of the table that is gone
		}
	}
	tablets, err := s.tablets(ctx, table.Tablets)
	if err != nil {
		return err
	}
	var backlogs []backlog
	for i, tablet := range tablets {
		split := splitOf(i)
		stored, started := at[split]
		p := position{Table: table.ID, Partition: int32(i), Next: stored.Next}
		offset, hasOffset := consumed[i]
		switch {
		case len(at) > 0 && offset > p.Next:
			return s.consumerAhead(i, offset, p.Next)
		case len(at) > 0:
		case hasOffset:
			p.Next = offset
		default:
			p.Next = tablet.Trimmed
		}
		if p.Next, err = s.within(tablet, p); err != nil {
			return err
		}
		// A consumer that is behind is moved up by the commit of an offset that stays as it is.
		if !started || p.Next != stored.Next || consumed != nil && offset < p.Next {
			plan.Moved[split] = p.marshal()
		}
		if s.drain && !s.checked {
			s.ends = append(s.ends[:i], tablet.Total)
		} else if s.drain && i >= len(s.ends) {
			tablet.Total = 0
		} else if s.drain {
			tablet.Total = min(tablet.Total, s.ends[i])
		}
		backlogs = append(backlogs, backlog{p, max(tablet.Total-p.Next, 0)})
	}
	s.checked = true
	return s.share(ctx, plan, request, backlogs)
}

// within returns the offset to go on from, which is p's own unless the partition no longer has it.
func (s *source) within(tablet api.TabletInfo, p position) (int64, error) {
	switch {
	case p.Next < tablet.Trimmed:
		return tablet.Trimmed, s.lost("partition %d: offsets %d to %d were trimmed before they were read", p.Partition, p.Next, tablet.Trimmed-1)
	case p.Next > tablet.Total:
		return tablet.Total, s.lost("partition %d ends at offset %d, and the job or its consumer is at %d: rows are missing", p.Partition, tablet.Total, p.Next)
	}
	return p.Next, nil
}

// share deals the plan's rows to the partitions by their backlogs, so that all catch up together.
func (s *source) share(ctx context.Context, plan *connector.Plan, request connector.Request, backlogs []backlog) error {
	slices.SortStableFunc(backlogs, func(a, b backlog) int { return cmp.Compare(b.rows, a.rows) })
	var total, busy int64
	for _, b := range backlogs {
		total, busy = total+b.rows, busy+min(b.rows, 1)
	}
	if total > 0 && time.Since(s.sampled) > descriptionLife {
		sample, _, err := s.pull(ctx, backlogs[0].position, min(backlogs[0].rows, sampleRows))
		if err != nil {
			return err
		}
		s.rowBytes, s.sampled = sample.rowBytes(), time.Now()
	}
	left := min(budget(request, max(s.rowBytes, 1)), total)
	fraction := float64(left) / float64(total)
	for _, b := range backlogs {
		split := splitOf(int(b.Partition))
		rows := min(int64(fraction*float64(b.rows))+1, b.rows, left)
		left -= rows
		plan.Splits = append(plan.Splits, connector.Split{Name: split, Backlog: b.rows - rows})
		// A partition is cut only when some worker would have nothing else.
		for cuts := max(min((int64(request.Workers)+busy-1)/max(busy, 1), rows*s.rowBytes/leastSpanBytes), 1); rows > 0; cuts-- {
			count := (rows + cuts - 1) / cuts
			plan.Spans = append(plan.Spans, b.span(split, count, s.rowBytes))
			b.Next, rows = b.Next+count, rows-count
		}
	}
	plan.Done = s.drain && total == 0
	return nil
}

// pull returns at least one row, since it is asked only for rows that the tablet has counted.
func (s *source) pull(ctx context.Context, from position, count int64) (p page, _ position, err error) {
	for pause := firstPoll; p.count == 0; pause *= 2 {
		reply, err := s.pullOnce(ctx, from, api.PullOptions{MaxRows: count, MaxBytes: 2 * pageBytes})
		if err != nil {
			return p, from, err
		}
		p.names = wire.NamesOf(reply.Body.Descriptor)
		p.count, p.data, err = wire.OpenRowset(reply.Attachments)
		// The next plan says whether rows were trimmed, and whether that stops the job.
		switch {
		case err != nil:
			return p, from, err
		case int64(p.count) > count:
			return p, from, fmt.Errorf("%d rows answer a pull of %d", p.count, count)
		case p.count > 0 && reply.Body.StartOffset != from.Next, p.count == 0 && pause > lastPoll:
			return p, from, connector.Mark(fmt.Errorf("partition %d has no row at offset %d", from.Partition, from.Next), connector.ErrTransient)
		case p.count == 0:
			time.Sleep(pause) // rows can show a little after their commit
		}
	}
	from.Next += int64(p.count)
	return p, from, nil
}

// pullPlainly needs no consumer.
func (s *source) pullPlainly(ctx context.Context, from position, options api.PullOptions) (client.Reply[api.Pulled], error) {
	return client.Call(ctx, s.client, api.PullQueue, api.PullRequest{Queue: s.path, Offset: from.Next, Partition: from.Partition, Options: options})
}

func (s *source) pullOnce(ctx context.Context, from position, options api.PullOptions) (client.Reply[api.Pulled], error) {
	if !s.Options.Has(consumerOption) || s.trial.Load() {
		return s.pullPlainly(ctx, from, options)
	}
	c, err := s.consumer(ctx)
	if err != nil {
		return client.Reply[api.Pulled]{}, err
	}
	request := api.PullConsumerRequest{Consumer: c.path, Queue: c.rich(c.queue), Offset: &from.Next, Partition: from.Partition, Options: options}
	reply, err := client.Call(ctx, s.client, api.PullQueueConsumer, request)
	if rpc.Has(err, rpc.NoSuchMethod) {
		return client.Call(ctx, s.client, api.PullConsumer, request)
	}
	return reply, err
}

func (s *source) Wait(ctx context.Context, at connector.Offsets) error {
	for pause := firstPoll; ; pause = min(2*pause, lastPoll) {
		if err := clock.Sleep(ctx, pause); err != nil {
			return err
		}
		table, err := s.describe(ctx, lastPoll)
		if err != nil || len(table.Schema.Keys()) > 0 || table.Tablets != len(at) {
			return s.fail(err)
		}
		tablets, err := s.tablets(ctx, table.Tablets)
		if err != nil {
			return s.fail(err)
		}
		for i, tablet := range tablets {
			if p, err := parsePosition(at[splitOf(i)]); err != nil || p.Next != tablet.Total {
				return nil
			}
		}
	}
}
