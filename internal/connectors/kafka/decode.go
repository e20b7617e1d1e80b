package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/types"
)

// decoders knows how the records of a table become the rows of a scan.
type decoders struct {
	upsert  bool
	changes connector.ChangeMode
	// key is nil if the scan needs nothing of it.
	key, value *format.Input
	needsKey   bool
	metadata   []connector.Field
	// outputs says where each column of a batch comes from.
	outputs []output
	idle    sync.Pool
}

// output is a column of one of the parts of a record.
type output struct{ part, column int }

const (
	keyPart = iota
	valuePart
	metadataPart
)

// emitBytes is about how much input makes one batch of rows.
const emitBytes = 1 << 20

func newDecoders(t *table, scan connector.Scan) (d *decoders, err error) {
	d = &decoders{upsert: t.upsert, needsKey: t.upsert}
	var keyScan, valueScan connector.Scan
	// A column that is in both comes from the value, as in Flink, unless the key is what identifies the row.
	fromKey := func(c int) bool {
		return slices.Contains(t.key.columns, c) && (t.upsert || !slices.Contains(t.value.columns, c))
	}
	for i, c := range t.key.columns {
		if fromKey(c) && slices.Contains(scan.Columns, c) {
			keyScan.Columns, d.needsKey = append(keyScan.Columns, i), d.needsKey || t.Columns[c].Type.NotNull
		}
	}
	for _, c := range scan.Columns {
		if fromKey(c) {
			d.outputs = append(d.outputs, output{keyPart, slices.Index(keyScan.Columns, slices.Index(t.key.columns, c))})
			continue
		}
		d.outputs = append(d.outputs, output{valuePart, len(valueScan.Columns)})
		valueScan.Columns = append(valueScan.Columns, slices.Index(t.value.columns, c))
	}
	known := recordMetadata()
	for _, key := range scan.Metadata {
		if i := slices.IndexFunc(known, func(m connector.Metadata) bool { return m.Key == key }); i >= 0 {
			d.outputs = append(d.outputs, output{metadataPart, len(d.metadata)})
			d.metadata = append(d.metadata, connector.Field{Name: key, Type: known[i].Type})
			continue
		}
		d.outputs = append(d.outputs, output{valuePart, len(valueScan.Columns) + len(valueScan.Metadata)})
		valueScan.Metadata = append(valueScan.Metadata, strings.TrimPrefix(key, valuePrefix))
	}
	if t.upsert || len(keyScan.Columns) > 0 {
		if d.key, err = t.key.NewInput(t.key.config, keyScan); err != nil {
			return nil, err
		}
	}
	if d.value, err = t.value.NewInput(t.value.config, valueScan); err != nil {
		return nil, err
	}
	if d.changes = d.value.Changes; t.upsert {
		d.changes = connector.Upsert
	}
	return d, nil
}

// read hands out the rows of a partition's records from from up to to. They are in the batches that source visits.
func (all *decoders) read(at place, from, to int64, out connector.Output, source func(visit func(batch) error) error) error {
	return all.decode(at, out, func(add func(*record) error) error {
		return source(func(b batch) error { return b.each(from, to, add) })
	})
}

// decode hands out the rows of the records that source adds.
func (all *decoders) decode(at place, out connector.Output, source func(add func(*record) error) error) error {
	d, _ := all.idle.Get().(*decoder)
	if d == nil {
		d = &decoder{decoders: all, values: all.value.NewDecoder(), extras: column.NewBuilders(types.Forms(all.metadata))}
		if all.key != nil {
			d.keys = all.key.NewDecoder()
		}
	}
	d.at, d.out, d.origin.split = at, out, at.String()
	err := source(d.add)
	if err == nil {
		err = d.emit()
	}
	if err == nil {
		d.out = nil
		all.idle.Put(d)
	}
	return err
}

// decoder is one goroutine's use of decoders.
type decoder struct {
	*decoders
	at           place
	out          connector.Output
	keys, values *format.Decoder
	extras       column.Builders
	// For each row, its row among the decoded keys and values, or -1 if that part is null.
	keyRows, valueRows []int32
	keyCount           int32
	valueCount         int32
	origin             origin
	size               int
}

var errNoKey = errors.New("the record has no key, and the table's key columns need one")

func (d *decoder) add(r *record) error {
	if r.value == nil && !d.upsert && !d.value.ReadsNull {
		return nil
	}
	keyRow := int32(-1)
	if d.keys != nil && r.key != nil {
		n, err := d.keys.Add(r.key)
		keyRow, d.keyCount = d.keyCount, d.keyCount+int32(n)
		switch {
		case err != nil:
			return d.reject(r, r.key, fmt.Errorf("the key: %w", err))
		case n > 1:
			return d.reject(r, r.key, fmt.Errorf("the key holds %d rows", n))
		case n == 0 && len(r.key) > 0:
			return nil // its format ignores parse errors
		case n == 0:
			keyRow = -1
		}
	}
	if keyRow < 0 && d.needsKey {
		return d.reject(r, r.value, errNoKey)
	}
	if r.value == nil && d.upsert {
		d.addRow(r, keyRow, -1)
	} else {
		n, err := d.values.Add(r.value)
		if err != nil {
			return d.reject(r, r.value, err)
		}
		for range n {
			d.addRow(r, keyRow, d.valueCount)
			d.valueCount++
		}
	}
	if d.size += len(r.key) + len(r.value) + len(r.headers) + recordOverhead; d.size >= emitBytes {
		return d.emit()
	}
	return nil
}

func (d *decoder) addRow(r *record, keyRow, valueRow int32) {
	d.keyRows, d.valueRows = append(d.keyRows, keyRow), append(d.valueRows, valueRow)
	d.origin.entries = append(d.origin.entries, originEntry{r.offset, r.value})
	for i, b := range d.extras {
		appendMetadata(b, d.metadata[i].Name, d.at, r)
	}
}

// reject emits the rows before the record first, so that the first fault in the input is the one reported.
func (d *decoder) reject(r *record, raw []byte, cause error) error {
	if errors.Is(cause, format.ErrService) {
		return fmt.Errorf("%s, offset %d: %w", d.at, r.offset, cause)
	}
	if err := d.emit(); err != nil {
		return err
	}
	return d.out.Reject(&connector.BadRecord{Record: originEntry{r.offset, raw}.record(d.origin.split), Err: cause})
}

func (d *decoder) emit() (err error) {
	values := d.values.Finish()
	parts := [...][]arrow.Array{valuePart: align(values, d.valueRows), metadataPart: d.extras.Finish()}
	if d.keys != nil {
		parts[keyPart] = align(d.keys.Finish(), d.keyRows)
	}
	rows := connector.Batch{Rows: len(d.valueRows), Changes: values.Changes, Origin: connector.Origin{Records: &d.origin}}
	for _, o := range d.outputs {
		rows.Columns = append(rows.Columns, parts[o.part][o.column])
	}
	if d.upsert {
		rows.Changes = make([]connector.Change, rows.Rows)
		for i, row := range d.valueRows {
			if rows.Changes[i] = connector.UpdateAfter; row < 0 {
				rows.Changes[i] = connector.Delete
			}
		}
	}
	if rows.Rows > 0 {
		err = d.out.Emit(rows)
	}
	clear(d.origin.entries)
	d.keyRows, d.valueRows, d.origin.entries = d.keyRows[:0], d.valueRows[:0], d.origin.entries[:0]
	d.keyCount, d.valueCount, d.size = 0, 0, 0
	return err
}

// align gathers the given rows, which are nearly always just those that b has.
func align(b connector.Batch, rows []int32) []arrow.Array {
	same := len(rows) == b.Rows
	for i := 0; same && i < len(rows); i++ {
		same = rows[i] == int32(i)
	}
	if same {
		return b.Columns
	}
	return column.TakeAll(b.Columns, rows)
}

// origin leads from each row to its record.
type origin struct {
	split   string
	entries []originEntry
}

type originEntry struct {
	offset int64
	raw    []byte
}

func (e originEntry) record(split string) connector.Record {
	return connector.Record{Split: split, Unit: "offset", Position: e.offset, Raw: bytes.Clone(e.raw)}
}

func (o *origin) Record(i int) connector.Record { return o.entries[i].record(o.split) }

// Keep shares the fetched bytes, which never change.
func (o *origin) Keep() connector.Records { return &origin{o.split, slices.Clone(o.entries)} }
