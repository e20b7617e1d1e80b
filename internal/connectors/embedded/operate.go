package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/seek"
	"github.com/pawl-sql/pawl/internal/store"
)

// Check implements connector.Checker.
func (s *sink) Check(ctx context.Context) (bool, error) {
	_, err := s.stored(ctx)
	if errors.Is(err, store.ErrNoTable) {
		return false, nil
	}
	return true, err
}

func (q *queueSource) state(ctx context.Context) (store.ID, store.QueueState, error) {
	stored, err := q.stored(ctx)
	if err != nil {
		return 0, store.QueueState{}, err
	}
	state, err := q.db.Queue(ctx, stored.ID)
	return stored.ID, state, q.explain(err)
}

// standing returns a partition's offset, even one that a run would stop at.
func (q *queueSource) standing(at connector.Offsets, id store.ID, state store.QueueState, partition int) (offset, error) {
	if stored := at[strconv.Itoa(partition)]; stored != nil {
		return decodeOffset(stored)
	}
	if len(at) > 0 {
		return offset{table: id}, nil
	}
	return offset{table: id, rows: q.start(state, partition, state.Partitions)}, nil
}

// Standings implements connector.Seeker.
func (q *queueSource) Standings(ctx context.Context, at connector.Offsets) (all []connector.Standing, err error) {
	id, state, err := q.state(ctx)
	if err != nil {
		return nil, err
	}
	for i, p := range state.Partitions {
		o, err := q.standing(at, id, state, i)
		if err != nil {
			return nil, err
		}
		if o.table != id {
			o.rows = 0 // it has read nothing of this table
		}
		all = append(all, seek.Standing(seek.Partition(i), o.rows, p.First, p.End))
	}
	return all, nil
}

// Seek implements connector.Seeker.
func (q *queueSource) Seek(ctx context.Context, at connector.Offsets, to connector.Target) (connector.Offsets, error) {
	if !to.Time.IsZero() {
		return nil, errors.New("an embedded queue does not know when its rows came; select the 'offset' metadata of the row that you want, and give that offset")
	}
	id, state, err := q.state(ctx)
	if err != nil {
		return nil, err
	}
	moved := connector.Offsets{}
	for i, p := range state.Partitions {
		o := offset{table: id}
		if to.Split == "" || to.Split == seek.Partition(i) {
			o.rows, err = seek.Offset(to, p.First, p.End)
		} else {
			o, err = q.standing(at, id, state, i)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", q.label(i), err)
		}
		moved[strconv.Itoa(i)] = o.encode()
	}
	return moved, nil
}

// Rewind implements connector.Rewinder.
func (q *queueSource) Rewind(ctx context.Context, job string, at connector.Offsets) error {
	advances, err := q.advances(job, nil, at)
	if err != nil {
		return err
	}
	return q.explain(q.db.Commit(ctx, store.Commit{Advances: advances}))
}

// Reread implements connector.Rereader. A letter holds the row as it failed, so it is read from the queue.
func (q *queueSource) Reread(ctx context.Context, record connector.Record, out connector.Output) error {
	id, state, err := q.state(ctx)
	if err != nil {
		return err
	}
	partition, err := strconv.Atoi(strings.TrimPrefix(record.Split, q.Name+" partition "))
	if err != nil || partition < 0 || partition >= len(state.Partitions) ||
		record.Position < state.Partitions[partition].First || record.Position >= state.Partitions[partition].End {
		return out.Reject(&connector.BadRecord{Record: record, Err: fmt.Errorf("table %s no longer holds the row", q.Name)})
	}
	spec, _ := json.Marshal(stretch{Queue: id, Partition: partition, From: record.Position, To: record.Position + 1}) // numbers cannot fail
	_, err = q.Read(ctx, connector.Span{Spec: spec}, out)
	return err
}
