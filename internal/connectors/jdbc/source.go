package jdbc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/refuse"
)

// source scans a table once. With a unique key it goes in that key's order, and can stop anywhere.
// With none, each partition is one query, and so falls wholly within one batch.
type source struct {
	*table
	wanted     []int
	partitions partitions

	mu   sync.Mutex
	scan *scan
	// top is the greatest key when this pass began, so that a growing table still has an end.
	top [][]byte
	// rowBytes is the size of the rows read lately.
	rowBytes atomic.Int64
}

// scan is what the real table makes of a source.
type scan struct {
	table   *storedTable
	columns []binding
	key     []*storedColumn
	// partitioned is the partition column, or nil.
	partitioned *storedColumn
	// way says what an offset means: the key's columns, or the partitions.
	way string
}

func newSource(declared connector.Table, asked connector.Scan) (connector.Source, error) {
	t, err := newTable(declared)
	if err != nil {
		return nil, err
	}
	s := &source{table: t, wanted: asked.Columns}
	s.rowBytes.Store(int64(64 * (len(asked.Columns) + 1)))
	if s.partitions, err = parsePartitions(declared.Options); err != nil {
		return nil, err
	}
	return s, nil
}

// ID tells apart the ranges of a table that different declarations read.
func (s *source) ID() string {
	id := s.db.String() + " " + s.storedName()
	if p := s.partitions; p.column != "" {
		id += fmt.Sprintf(" %s %d..%d", p.column, p.lower, p.upper)
	}
	return id
}

func (s *source) Bounded() bool                                 { return true }
func (s *source) Changes() connector.ChangeMode                 { return connector.InsertOnly }
func (s *source) Wait(context.Context, connector.Offsets) error { return nil }

func (s *source) prepare(ctx context.Context, c *conn) (_ *scan, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scan != nil {
		return s.scan, nil
	}
	sc := &scan{way: fmt.Sprintf("in %d parts", s.partitions.count)}
	if sc.table, err = s.describe(ctx, c); err != nil {
		return nil, err
	}
	if sc.columns, err = s.bind(sc.table, s.wanted, reading); err != nil {
		return nil, err
	}
	if name := s.partitions.column; name != "" {
		if sc.partitioned, err = sc.table.column(name); err != nil {
			return nil, err
		}
		if f := sc.partitioned.family; f != integer && f != decimal {
			return nil, refuse.Option(partitionColumn, "%s is %s, and the bounds are whole numbers", name, sc.partitioned.typeName)
		}
	}
	for _, key := range sc.table.uniqueKeys {
		if !slices.ContainsFunc(key, func(c *storedColumn) bool { return !c.notNull || c.unordered }) {
			sc.key, sc.way = key, "by "+commas(key, quotedName)
			break
		}
	}
	s.scan = sc
	return sc, nil
}

const offsetVersion = 1

// offset is stored as its version and JSON. A partition that has one has been read.
type offset struct {
	Way  string   `json:"way"`
	Rows int64    `json:"rows"`
	Key  [][]byte `json:"key,omitempty"`
}

// spanSpec is the rows after an offset and up to a key, or those of a partition.
type spanSpec struct {
	From      offset
	Last      [][]byte
	Partition int
	// Most, if set, ends the span early when rows were added since the plan.
	Most int64
}

func (s *source) resume(sc *scan, stored []byte) (at offset, err error) {
	switch {
	case len(stored) == 0:
		return offset{Way: sc.way}, nil
	case stored[0] > offsetVersion:
		return at, fmt.Errorf("its position has format %d and this release reads up to %d: run a newer Pawl", stored[0], offsetVersion)
	case json.Unmarshal(stored[1:], &at) != nil:
		return at, fmt.Errorf("the position in %s is damaged", s.storedName())
	case at.Way != sc.way:
		return at, fmt.Errorf("%s was being read %s and would now be read %s: undo the change, or SET 'pipeline.name' to a new name to start from the beginning", s.storedName(), at.Way, sc.way)
	}
	return at, nil
}

func (s *source) Plan(ctx context.Context, request connector.Request) (plan connector.Plan, err error) {
	err = s.db.with(ctx, func(c *conn) error {
		sc, err := s.prepare(ctx, c)
		if err != nil {
			return err
		}
		at := offset{Way: sc.way}
		for _, stored := range request.At {
			if at, err = s.resume(sc, stored); err != nil {
				return err
			}
		}
		if sc.key == nil {
			plan = s.planPartitions(at, request)
			return nil
		}
		plan, err = s.planKeys(ctx, c, sc, at, request)
		return err
	})
	plan.Done = len(plan.Spans) == 0
	return plan, err
}

func newSpan(split string, spec spanSpec, weight int64) connector.Span {
	encoded, _ := json.Marshal(spec) // numbers and bytes cannot fail
	return connector.Span{Split: split, Spec: encoded, Weight: weight}
}

func (s *source) planPartitions(at offset, request connector.Request) (plan connector.Plan) {
	most := request.Workers
	if request.MaxRecords > 0 {
		most = 1
	}
	for i := range s.partitions.count {
		split := connector.Split{Name: "part " + strconv.Itoa(i)}
		switch {
		case request.At[split.Name] != nil:
			continue
		case len(plan.Spans) < most:
			plan.Spans = append(plan.Spans, newSpan(split.Name, spanSpec{From: offset{Way: at.Way}, Partition: i}, request.MaxBytes/int64(most)))
		default:
			split.Backlog = 1
		}
		plan.Splits = append(plan.Splits, split)
	}
	return plan
}

func (s *source) planKeys(ctx context.Context, c *conn, sc *scan, at offset, request connector.Request) (plan connector.Plan, err error) {
	const split, leastSpanRows = "rows", 1000
	plan.Splits = []connector.Split{{Name: split}}
	if s.top == nil || at.Key == nil {
		descending := commas(sc.key, func(_ int, c *storedColumn) string { return c.quoted + " DESC" })
		if s.top, err = s.findKey(ctx, c, sc, spanSpec{From: at}, descending+" LIMIT 1"); err != nil || s.top == nil {
			return plan, err
		}
	}
	rowBytes := s.rowBytes.Load()
	rows := max(request.MaxBytes/rowBytes, 1)
	pieces := max(min(int64(request.Workers), rows/leastSpanRows), 1)
	if request.MaxRecords > 0 {
		// Rows added after the plan could take several spans past an exact bound, but not one span.
		rows, pieces = min(rows, request.MaxRecords), 1
	}
	rows /= pieces
	for range pieces {
		if slices.EqualFunc(at.Key, s.top, bytes.Equal) {
			return plan, nil
		}
		spec := spanSpec{From: at, Last: s.top, Most: request.MaxRecords}
		last, err := s.findKey(ctx, c, sc, spec, fmt.Sprintf("%s LIMIT 1 OFFSET %d", commas(sc.key, quotedName), rows-1))
		if err != nil {
			return plan, err
		}
		if last != nil {
			spec.Last = last
		}
		plan.Spans = append(plan.Spans, newSpan(split, spec, rows*rowBytes))
		at.Key, at.Rows = spec.Last, at.Rows+rows
	}
	if !slices.EqualFunc(at.Key, s.top, bytes.Equal) {
		plan.Splits[0].Backlog = 1
	}
	return plan, nil
}

func (s *source) findKey(ctx context.Context, c *conn, sc *scan, within spanSpec, order string) (key [][]byte, err error) {
	query := s.query(sc, sc.key, within)
	query.sql += " ORDER BY " + order
	rows, err := c.all(ctx, query)
	if len(rows) > 0 {
		key = each(rows[0], func(_ int, value string) []byte { return []byte(value) })
	}
	return key, err
}

func (s *source) query(sc *scan, columns []*storedColumn, span spanSpec) (q statement) {
	conditions := []string{"TRUE"}
	if sc.partitioned != nil {
		conditions = append(conditions, s.partitions.condition(sc.partitioned.quoted, span.Partition, sc.key != nil))
	}
	if span.From.Key != nil {
		conditions = append(conditions, s.db.dialect.beyond(&q, sc.key, ">", span.From.Key))
	}
	if span.Last != nil {
		conditions = append(conditions, s.db.dialect.beyond(&q, sc.key, "<=", span.Last))
	}
	// A column may be selected twice, and an alias keeps ORDER BY from finding that ambiguous.
	selected := commas(columns, func(i int, c *storedColumn) string { return c.selected + " AS pawl_" + strconv.Itoa(i) })
	q.sql = "SELECT " + cmp.Or(selected, "1") + " FROM " + sc.table.quoted + " WHERE " + strings.Join(conditions, " AND ")
	return q
}

func (s *source) Read(ctx context.Context, span connector.Span, out connector.Output) ([]byte, error) {
	var spec spanSpec
	if err := json.Unmarshal(span.Spec, &spec); err != nil {
		return nil, err
	}
	end := offset{spec.From.Way, spec.From.Rows, spec.Last}
	err := s.db.with(ctx, func(c *conn) error {
		sc, err := s.prepare(ctx, c)
		if err != nil {
			return err
		}
		if sc.way != spec.From.Way { // a worker in another process has looked at the table later
			return fmt.Errorf("%s was being read %s and would now be read %s: undo the change to its unique keys", s.storedName(), spec.From.Way, sc.way)
		}
		columns, order := columnsOf(sc.columns), ""
		if sc.key != nil {
			order = " ORDER BY " + commas(sc.key, quotedName)
		}
		if spec.Most > 0 {
			columns, order = append(columns, sc.key...), order+fmt.Sprintf(" LIMIT %d", spec.Most)
		}
		query := s.query(sc, columns, spec)
		query.sql += order
		r := rowReader{source: s, out: out, decoder: newRowDecoder(sc.columns), passed: end.Rows}
		err = c.stream(ctx, query, func(row [][]byte) error {
			if end.Rows++; end.Rows-spec.From.Rows == spec.Most {
				end.Key = each(row[len(sc.columns):], func(_ int, value []byte) []byte { return bytes.Clone(value) })
			}
			return r.take(row)
		})
		if err != nil {
			return err
		}
		return r.emit()
	})
	encoded, _ := json.Marshal(end) // numbers and bytes cannot fail
	return append([]byte{offsetVersion}, encoded...), err
}

// rowReader hands the rows of a query on in batches.
type rowReader struct {
	*source
	out     connector.Output
	decoder *rowDecoder
	// passed counts the rows before those in the decoder.
	passed int64
}

func (r *rowReader) take(row [][]byte) error {
	const batchBytes, batchRows = 1 << 20, 1 << 16
	fault := r.decoder.add(row)
	if fault == nil && r.decoder.bytes < batchBytes && r.decoder.rows < batchRows {
		return nil
	}
	if err := r.emit(); err != nil || fault == nil {
		return err
	}
	record := numberedRows{r.storedName(), r.passed}.Record(0)
	record.Raw = bytes.Join(row[:len(r.decoder.bindings)], []byte("\t"))
	r.passed++
	return r.out.Reject(&connector.BadRecord{Record: record, Err: fault})
}

func (r *rowReader) emit() error {
	if r.decoder.rows == 0 {
		return nil
	}
	r.rowBytes.Store(int64(r.decoder.bytes/r.decoder.rows + 8))
	batch := r.decoder.finish()
	batch.Origin.Records = numberedRows{r.storedName(), r.passed}
	r.passed += int64(batch.Rows)
	return r.out.Emit(batch)
}

type numberedRows struct {
	table  string
	passed int64
}

func (n numberedRows) Keep() connector.Records { return n }

func (n numberedRows) Record(i int) connector.Record {
	return connector.Record{Split: n.table, Unit: "row", Position: n.passed + int64(i) + 1}
}
