package ytsaurus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/seek"
	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/wire"
)

// exists is false also for a table that a killed run created and did not mount.
func (t *table) exists(ctx context.Context, path string) (bool, error) {
	exists, err := client.Call(ctx, t.client, api.ExistsNode, api.Path{Path: path})
	if err != nil || !exists.Body.Exists {
		return false, err
	}
	unfinished, err := t.client.Unfinished(ctx, path)
	return !unfinished, err
}

// Check implements connector.Checker.
func (s *sink) Check(ctx context.Context) (bool, error) {
	exists, err := s.exists(ctx, s.path)
	if exists && err == nil {
		_, err = s.layout(ctx)
	}
	return exists, s.fail(err)
}

// survey is a queue, what its partitions hold, and where a job stands in each, even where a run would stop.
type survey struct {
	client.Table
	tablets []api.TabletInfo
	next    []position
}

func (s *source) survey(ctx context.Context, at connector.Offsets) (v survey, err error) {
	if v.Table, err = s.describe(ctx, 0); err != nil {
		return v, err
	}
	if len(v.Schema.Keys()) > 0 {
		return v, fmt.Errorf("a sorted table is scanned once, and has no offsets: %w", errors.ErrUnsupported)
	}
	if v.tablets, err = s.tablets(ctx, v.Tablets); err != nil {
		return v, err
	}
	var consumed map[int]int64
	if len(at) == 0 {
		if consumed, err = s.consumed(ctx, v.Tablets, false); err != nil {
			return v, err
		}
	}
	for i, tablet := range v.tablets {
		p := position{Table: v.ID, Partition: int32(i)}
		if offset, known := consumed[i]; known {
			p.Next = offset
		} else if stored := at[splitOf(i)]; stored != nil {
			if p, err = parsePosition(stored); err != nil {
				return v, err
			}
		} else if len(at) == 0 {
			p.Next = tablet.Trimmed
		}
		v.next = append(v.next, p)
	}
	return v, nil
}

// Standings implements connector.Seeker.
func (s *source) Standings(ctx context.Context, at connector.Offsets) (all []connector.Standing, err error) {
	v, err := s.survey(ctx, at)
	if err != nil {
		return nil, s.fail(err)
	}
	for i, p := range v.next {
		if p.Table != v.ID {
			p.Next = 0 // it has read nothing of this table
		}
		all = append(all, seek.Standing(seek.Partition(i), p.Next, v.tablets[i].Trimmed, v.tablets[i].Total))
	}
	return all, nil
}

// Seek implements connector.Seeker.
func (s *source) Seek(ctx context.Context, at connector.Offsets, to connector.Target) (connector.Offsets, error) {
	v, err := s.survey(ctx, at)
	if err != nil {
		return nil, s.fail(err)
	}
	if _, err := v.Schema.Find(wire.Timestamp); err != nil && !to.Time.IsZero() {
		return nil, s.fail(fmt.Errorf("the queue has no %s column, so it does not know when its rows came; give an offset", wire.Timestamp))
	}
	moved := connector.Offsets{}
	for i, p := range v.next {
		if to.Split == "" || to.Split == seek.Partition(i) {
			if p.Table = v.ID; to.Time.IsZero() {
				p.Next, err = seek.Offset(to, v.tablets[i].Trimmed, v.tablets[i].Total)
			} else {
				p.Next, err = s.firstSince(ctx, p.Partition, v.tablets[i], to.Time)
			}
		}
		if err != nil {
			return nil, s.fail(fmt.Errorf("partition %d: %w", i, err))
		}
		moved[splitOf(i)] = p.marshal()
	}
	return moved, nil
}

// firstSince bisects a partition by $timestamp, whose upper bits count seconds.
func (s *source) firstSince(ctx context.Context, partition int32, tablet api.TabletInfo, since time.Time) (int64, error) {
	const counterBits = 30
	low, high := tablet.Trimmed, tablet.Total
	for low < high {
		middle := low + (high-low)/2
		reply, err := s.pullPlainly(ctx, position{Partition: partition, Next: middle}, api.PullOptions{MaxRows: 1, MaxBytes: pageBytes})
		if err != nil {
			return 0, err
		}
		rows, err := wire.ReadRows(reply.Attachments)
		if err != nil {
			return 0, err
		}
		id := slices.Index(wire.NamesOf(reply.Body.Descriptor), wire.Timestamp)
		if len(rows) == 1 && slices.ContainsFunc(rows[0], func(v wire.Value) bool { return int(v.ID) == id && int64(v.Bits>>counterBits) < since.Unix() }) {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, nil
}

// Rewind implements connector.Rewinder.
func (s *source) Rewind(ctx context.Context, _ string, at connector.Offsets) error {
	if !s.Options.Has(consumerOption) {
		return nil
	}
	if _, err := s.consumed(ctx, len(at), true); err != nil {
		return s.fail(err)
	}
	return s.fail(s.client.Transact(ctx, func(t *client.Transaction) error { return s.advance(ctx, t, nil, at) }))
}

// Reread implements connector.Rereader. It reads the row from the queue.
func (s *source) Reread(ctx context.Context, record connector.Record, out connector.Output) error {
	table, err := s.describe(ctx, descriptionLife)
	if err != nil {
		return s.fail(err)
	}
	gone := &connector.BadRecord{Record: record, Err: errors.New("the row is not in a queue that still holds it")}
	partition, err := strconv.Atoi(strings.TrimPrefix(record.Split, s.path+" partition "))
	if err != nil || partition < 0 || partition >= table.Tablets {
		return out.Reject(gone)
	}
	tablets, err := s.tablets(ctx, table.Tablets)
	if err != nil {
		return s.fail(err)
	}
	if record.Position < tablets[partition].Trimmed || record.Position >= tablets[partition].Total {
		return out.Reject(gone)
	}
	_, err = s.Read(ctx, position{Table: table.ID, Partition: int32(partition), Next: record.Position}.span("", 1, 1), out)
	return err
}
