package ytsaurus

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/refuse"
	"github.com/pawl-sql/pawl/internal/types"
	"github.com/pawl-sql/pawl/internal/yt/proto"
	"github.com/pawl-sql/pawl/internal/yt/wire"
)

const (
	// batchBytes is how much is decoded into one batch, and pageBytes how much one request asks for.
	batchBytes = 1 << 20
	pageBytes  = 2 << 20
	sampleRows = 16

	offsetVersion = 1
)

// source reads a queue, or scans a sorted table. Which it is shows only when it is first planned.
type source struct {
	*table
	fields []connector.Field
	drain  bool
	// trial is that of the last plan. The consumer may then not exist.
	trial atomic.Bool

	// These belong to Plan.
	checked  bool
	ends     []int64
	rowBytes int64
	sampled  time.Time

	consumerMu sync.Mutex
	known      *consumer
}

func (r *registry) newSource(declared connector.Table, scan connector.Scan) (connector.Source, error) {
	t, err := r.bind(declared)
	if err != nil {
		return nil, err
	}
	s := &source{table: t, fields: declared.Fields(scan.Columns), drain: scan.UntilDrained}
	if s.Bounded() && t.Options.Has(consumerOption) {
		return nil, refuse.Option(consumerOption, "it is for queues, and a table with a primary key is a sorted table")
	}
	for _, key := range scan.Metadata {
		if s.Bounded() {
			return nil, fmt.Errorf("table %s has a primary key, and so no '%s': only a queue has metadata", t.Name, key)
		}
		field := connector.Field{Name: wire.RowIndex, Type: types.Of(types.BigInt)}
		if key == partitionMetadata {
			field = connector.Field{Name: wire.TabletIndex, Type: types.Of(types.Int)}
		}
		s.fields = append(s.fields, field)
	}
	return s, nil
}

func (s *source) Bounded() bool { return len(s.PrimaryKey) > 0 }

func (s *source) Changes() connector.ChangeMode { return connector.InsertOnly }

// position is an offset, and with a count the spec of a span.
type position struct {
	Table     proto.GUID `pb:"1!"`
	Partition int32      `pb:"2"`
	// Next is the first unread row of a queue, or how many rows a scan has read.
	Next int64 `pb:"3"`
	// After is the last key that a scan has read, as a wire row.
	After []byte `pb:"4"`
	Count *int64 `pb:"5"`
}

func (p position) marshal() []byte {
	data := proto.Append([]byte{offsetVersion}, p)
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func parsePosition(data []byte) (p position, err error) {
	end := len(data) - crc32.Size
	switch {
	case len(data) > 0 && data[0] > offsetVersion:
		return p, fmt.Errorf("a stored offset has version %d, and this release reads up to %d; use a newer Pawl", data[0], offsetVersion)
	case end < 1, binary.BigEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]), proto.Unmarshal(data[1:end], &p) != nil:
		return p, errors.New("a stored offset is damaged")
	}
	return p, nil
}

func (p position) span(split string, count, rowBytes int64) connector.Span {
	p.Count = &count
	return connector.Span{Split: split, Spec: p.marshal(), Weight: count * rowBytes}
}

// lost explains why rows cannot be read, unless the table says to go on.
func (s *source) lost(format string, args ...any) error {
	if s.Options.Bool(skipOption) {
		return nil
	}
	return fmt.Errorf("%s; to go on without them, set '%s' = 'true'", fmt.Sprintf(format, args...), skipOption)
}

func (s *source) Plan(ctx context.Context, request connector.Request) (plan connector.Plan, err error) {
	defer func() { err = s.fail(err) }()
	s.trial.Store(request.Trial)
	table, err := s.describe(ctx, 0)
	if err != nil {
		return plan, err
	}
	if _, err := wire.NewDecoder(s.fields, table.Schema.Readable()); err != nil {
		return plan, err
	}
	at := map[string]position{}
	plan.Moved = connector.Offsets{}
	for split, offset := range request.At {
		p, err := parsePosition(offset)
		if err != nil {
			return plan, err
		}
		if p.Table == table.ID && int(p.Partition) < table.Tablets {
			at[split] = p
			continue
		}
		if err := s.confirm(ctx, table); err != nil {
			return plan, err
		}
		why := "the table was removed and created again, or is on another cluster"
		if p.Table == table.ID {
			why = fmt.Sprintf("partition %d is gone", p.Partition)
		}
		if err := s.lost("%s, so rows that the job has not read may be missing", why); err != nil {
			return plan, err
		}
		plan.Moved[split] = nil
	}
	switch sorted := len(table.Schema.Keys()) > 0; {
	case sorted && s.Options.Has(consumerOption):
		return plan, fmt.Errorf("it is a sorted table, and only a queue has a '%s'", consumerOption)
	case sorted:
		err = s.planScan(ctx, &plan, table, request, at[scanSplit])
		return plan, err
	case s.Bounded():
		return plan, errors.New("it is an ordered table, which has no key: take PRIMARY KEY out of the DDL")
	}
	err = s.planQueue(ctx, &plan, table, request, at)
	return plan, err
}

// budget returns how many rows of the given size a plan may hold.
func budget(request connector.Request, rowBytes int64) int64 {
	rows := max(request.MaxBytes/rowBytes, 1)
	if request.MaxRecords > 0 {
		return min(rows, request.MaxRecords)
	}
	return rows
}

// page is the rows of one reply.
type page struct {
	names []string
	count int
	data  []byte
}

func (p page) rowBytes() int64 { return int64(len(p.data)/max(p.count, 1) + 1) }

// pager returns at most count rows from a position, and the position after them.
type pager func(ctx context.Context, from position, count int64) (page, position, error)

func (s *source) Read(ctx context.Context, span connector.Span, out connector.Output) ([]byte, error) {
	at, err := parsePosition(span.Spec)
	if err != nil {
		return nil, err
	}
	table, err := s.describe(ctx, descriptionLife)
	if err != nil {
		return nil, s.fail(err)
	}
	decoder, err := wire.NewDecoder(s.fields, table.Schema.Readable())
	if err != nil {
		return nil, s.fail(err)
	}
	left, next := *at.Count, pager(s.pull)
	origin := records{split: fmt.Sprintf("%s partition %d", s.path, at.Partition), unit: "offset"}
	if keys := table.Schema.Keys(); len(keys) > 0 {
		next, origin = s.scanner(keys.Names()), records{split: s.path, unit: "row", first: 1}
	}
	at.Count, origin.first = nil, origin.first+at.Next

	// The next page travels while this one is decoded.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	pages, pageRows := make(chan page), max(pageBytes*left/max(span.Weight, 1), 1)
	var failure error
	go func() {
		defer close(pages)
		for left > 0 {
			var p page
			if p, at, failure = next(ctx, at, min(left, pageRows)); failure != nil || p.count == 0 {
				return
			}
			select {
			case pages <- p:
				left -= int64(p.count)
			case <-ctx.Done():
				failure = ctx.Err()
				return
			}
		}
	}()
	for p := range pages {
		if err := s.emit(p, decoder, origin, out); err != nil {
			return nil, err
		}
		origin.first += int64(p.count)
	}
	return at.marshal(), s.fail(failure)
}

func (s *source) emit(p page, decoder *wire.Decoder, origin records, out connector.Output) error {
	if err := decoder.Expect(p.names); err != nil {
		return s.fail(err)
	}
	origin.names = p.names
	// Equal batches leave no small one at the end.
	size := len(p.data)/max((len(p.data)+batchBytes/2)/batchBytes, 1) + 1
	var row []wire.Value
	for left, data := p.count, p.data; left > 0; {
		var bad, err error
		origin.data = data
		for ; left > 0 && bad == nil && len(origin.data)-len(data) < size; left-- {
			if row, data, err = wire.ReadRow(row, data); err != nil {
				return s.fail(err)
			}
			bad = decoder.Append(row)
		}
		columns, rows := decoder.Finish()
		if rows > 0 {
			err = out.Emit(connector.Batch{Columns: columns, Rows: rows, Origin: connector.Origin{Records: origin}})
		}
		if err == nil && bad != nil {
			err = out.Reject(&connector.BadRecord{Record: origin.Record(rows), Err: bad})
			rows++
		}
		if err != nil {
			return err
		}
		origin.first += int64(rows)
	}
	return nil
}

// records is rows that follow each other in a reply, which nothing reuses.
type records struct {
	split, unit string
	first       int64
	names       []string
	data        []byte
}

func (r records) Keep() connector.Records { return r }

// Record gives the row as a map in text YSON.
func (r records) Record(i int) connector.Record {
	var row []wire.Value
	for data, skip := r.data, i; skip >= 0; skip-- {
		row, data, _ = wire.ReadRow(row, data) // it was read once before
	}
	raw := []byte{'{'}
	for _, v := range row {
		if int(v.ID) < len(r.names) && !slices.Contains([]string{wire.TabletIndex, wire.RowIndex}, r.names[v.ID]) {
			raw = append(v.AppendText(append(wire.Text(r.names[v.ID]).AppendText(raw), '=')), ';')
		}
	}
	return connector.Record{Split: r.split, Unit: r.unit, Position: r.first + int64(i), Raw: append(raw, '}')}
}
