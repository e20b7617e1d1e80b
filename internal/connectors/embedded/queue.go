package embedded

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/store"
)

// queueSource reads a queue. Each partition is a split, named by its number.
type queueSource struct {
	*table
	scan connector.Scan
	// atStart is the partitions as the first plan found them.
	atStart []store.Partition
}

// stretch is the offsets of a partition from From up to, but without, To. It is a span's spec.
type stretch struct {
	Queue     store.ID
	Partition int
	From, To  int64
	bytes     int64
}

func (s stretch) rows() int64 { return s.To - s.From }

func (s stretch) start() store.Position {
	return store.Position{Queue: s.Queue, Partition: s.Partition, Offset: s.From}
}

func (q *queueSource) Bounded() bool                 { return false }
func (q *queueSource) Changes() connector.ChangeMode { return connector.InsertOnly }

func (q *queueSource) Plan(ctx context.Context, request connector.Request) (connector.Plan, error) {
	id, state, err := q.state(ctx)
	if err != nil {
		return connector.Plan{}, err
	}
	if q.atStart == nil {
		q.atStart = state.Partitions
	}
	if q.scan.UntilDrained {
		state.Partitions = state.Partitions[:len(q.atStart)]
	}

	plan := connector.Plan{Moved: connector.Offsets{}}
	var unread []stretch
	for i, p := range state.Partitions {
		split := strconv.Itoa(i)
		from, err := q.next(request.At, id, state, i)
		if err != nil {
			return connector.Plan{}, err
		}
		if at := (offset{table: id, rows: from}).encode(); !bytes.Equal(at, request.At[split]) {
			plan.Moved[split] = at
		}
		if q.scan.UntilDrained {
			p.End = max(q.atStart[i].End, from)
		}
		plan.Splits = append(plan.Splits, connector.Split{Name: split, Backlog: p.End - from})
		if from < p.End {
			unread = append(unread, stretch{Queue: id, Partition: i, From: from, To: p.End})
		}
	}
	for split, at := range request.At {
		if o, err := decodeOffset(at); err == nil && o.table != id && plan.Moved[split] == nil {
			plan.Moved[split] = nil // a partition that only an earlier table had
		}
	}

	taken, err := q.share(ctx, unread, request)
	if err != nil {
		return connector.Plan{}, q.explain(err)
	}
	for _, s := range taken {
		plan.Splits[s.Partition].Backlog -= s.rows()
	}
	plan.Spans = spansOf(taken, request.Workers)
	plan.Done = q.scan.UntilDrained && len(unread) == 0
	return plan, nil
}

// next returns the offset that the job reads next in a partition.
func (q *queueSource) next(at connector.Offsets, id store.ID, state store.QueueState, partition int) (int64, error) {
	p := state.Partitions[partition]
	o, err := q.resume(at[strconv.Itoa(partition)], id)
	if err != nil {
		return 0, err
	}
	if len(at) == 0 {
		o.rows = q.start(state, partition, q.atStart)
	}
	switch {
	case o.rows < p.First:
		return p.First, q.trimmed(partition, o.rows, p.First)
	case o.rows > p.End:
		return 0, fmt.Errorf("%s: the job has read up to offset %d, but the partition ends at %d; if the store was restored from a backup, restore the job's destination to the same time, or move the job with pawl reset", q.label(partition), o.rows, p.End)
	}
	return o.rows, nil
}

// start returns where a job with no offsets begins, given the partitions as it first found them.
func (q *queueSource) start(state store.QueueState, partition int, atStart []store.Partition) int64 {
	consumed, known := state.Consumers[q.namedConsumer()]
	switch mode := q.Options.Text(startupOption); {
	case mode == latestOffset && partition < len(atStart):
		return atStart[partition].End
	case mode == groupOffsets && known:
		return consumed[partition]
	}
	return state.Partitions[partition].First
}

func (q *queueSource) label(partition int) string {
	return q.Name + " partition " + strconv.Itoa(partition)
}

// trimmed returns nil if the job may skip the missing rows.
func (q *queueSource) trimmed(partition int, from, to int64) error {
	if q.Options.Bool(skipOption) {
		return nil
	}
	return fmt.Errorf("%s: offsets %d to %d were trimmed before the job read them; to go on without them, set '%s' = 'true'", q.label(partition), from, to-1, skipOption)
}

// share deals a batch's budget evenly, so that the partitions' event times stay close.
func (q *queueSource) share(ctx context.Context, unread []stretch, request connector.Request) ([]stretch, error) {
	if n := request.MaxRecords; 0 < n && n < int64(len(unread)) {
		var progress int64 // moves with each batch, so that the partitions take turns
		for _, s := range unread {
			progress += s.From
		}
		turn := progress % int64(len(unread))
		unread = slices.Concat(unread[turn:], unread[:turn])[:n]
	}
	// What the short ones leave goes to the long ones.
	slices.SortStableFunc(unread, func(a, b stretch) int { return cmp.Compare(a.rows(), b.rows()) })
	var used store.Extent
	for i := range unread {
		s, left := &unread[i], int64(len(unread)-i)
		limit := store.Limit{Rows: s.rows()}
		if request.MaxRecords > 0 {
			limit.Rows = min(limit.Rows, (request.MaxRecords-used.Rows)/left)
		}
		if request.MaxBytes > 0 {
			limit.Bytes = max((request.MaxBytes-used.Bytes)/left, 1)
		}
		size, err := q.db.Measure(ctx, s.start(), limit)
		if err != nil {
			return nil, err
		}
		s.To, s.bytes = s.From+max(size.Rows, 1), size.Bytes // none is left if it was just trimmed, which Read reports
		used.Rows, used.Bytes = used.Rows+s.rows(), used.Bytes+s.bytes
	}
	slices.SortFunc(unread, func(a, b stretch) int { return cmp.Compare(a.Partition, b.Partition) })
	return unread, nil
}

func spansOf(taken []stretch, workers int) []connector.Span {
	var total int64
	for _, s := range taken {
		total += s.bytes
	}
	spanBytes := max(total/int64(max(workers, 1))+1, leastSpanBytes)
	var spans []connector.Span
	for _, s := range taken {
		pieces := min(s.bytes/spanBytes+1, s.rows())
		for i := range pieces {
			piece := s
			piece.From, piece.To = s.From+s.rows()*i/pieces, s.From+s.rows()*(i+1)/pieces
			spec, _ := json.Marshal(piece) // numbers cannot fail
			spans = append(spans, connector.Span{Split: strconv.Itoa(s.Partition), Spec: spec, Weight: s.bytes / pieces})
		}
	}
	return spans
}

func (q *queueSource) Wait(ctx context.Context, at connector.Offsets) error {
	stored, err := q.stored(ctx)
	if err != nil {
		return err
	}
	offsets := make([]int64, len(at))
	for i := range offsets {
		o, err := q.resume(at[strconv.Itoa(i)], stored.ID)
		if err != nil {
			return err
		}
		offsets[i] = o.rows
	}
	return q.explain(q.db.Wait(ctx, stored.ID, offsets))
}

func (q *queueSource) Read(ctx context.Context, span connector.Span, out connector.Output) ([]byte, error) {
	var s stretch
	if err := json.Unmarshal(span.Spec, &s); err != nil {
		return nil, err
	}
	decoder := q.newDecoder(q.scan.Columns)
	for s.rows() > 0 {
		run, err := q.db.Read(ctx, s.start(), store.Limit{Rows: s.rows(), Bytes: batchBytes})
		if err != nil {
			return nil, q.explain(err)
		}
		if run.First > s.From {
			if err := q.trimmed(s.Partition, s.From, run.First); err != nil {
				return nil, err
			}
			s.From = run.First
			continue
		}
		if run.Rows.Len() == 0 {
			return nil, fmt.Errorf("%s has no offset %d", q.label(s.Partition), s.From)
		}
		rows, err := decoder.decode(store.Rows{}, run.Rows)
		if err != nil {
			return nil, fmt.Errorf("%s, offsets from %d: %w", q.label(s.Partition), s.From, err)
		}
		for _, key := range q.scan.Metadata {
			rows.Columns = append(rows.Columns, metadataOf(key, s.start(), rows.Rows))
		}
		rows.Origin.Records = numbered{q.label(s.Partition), "offset", s.From}
		if err := out.Emit(rows); err != nil {
			return nil, err
		}
		s.From += int64(rows.Rows)
	}
	return offset{table: s.Queue, rows: s.To}.encode(), nil
}

func metadataOf(key string, first store.Position, n int) arrow.Array {
	if key == partitionMetadata {
		return column.Of(arrow.PrimitiveTypes.Int32, slices.Repeat([]int32{int32(first.Partition)}, n), nil)
	}
	offsets := make([]int64, n)
	for i := range offsets {
		offsets[i] = first.Offset + int64(i)
	}
	return column.Of(arrow.PrimitiveTypes.Int64, offsets, nil)
}
