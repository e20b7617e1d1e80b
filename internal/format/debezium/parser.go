package debezium

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/format/json"
)

func newInput(c format.Config, scan connector.Scan) (*format.Input, error) {
	columns := c.Fields(scan.Columns)
	if err := json.CheckReadable(columns); err != nil {
		return nil, err
	}
	changes := connector.Retract
	if c.Text("changelog-mode") == "upsert" {
		if changes = connector.Upsert; len(c.PrimaryKey) == 0 {
			return nil, c.Refuse("changelog-mode", "upsert needs the table to declare a PRIMARY KEY")
		}
	}
	fields := slices.Clone(columns)
	var wanted []metadata
	for _, key := range scan.Metadata {
		m, err := findMetadata(key)
		if err != nil {
			return nil, err
		}
		wanted, fields = append(wanted, m), append(fields, m.Field)
	}
	// A delete by key may lack the rest of the row.
	keyOnly := slices.Clone(columns)
	for i, at := range scan.Columns {
		keyOnly[i].Type.NotNull = slices.Contains(c.PrimaryKey, at)
	}
	return json.NewInput(fields, changes, func() format.Parser {
		p := &parser{config: c, columns: columns, upsert: changes == connector.Upsert, metadata: wanted, encodings: encodings{config: c}}
		rules := json.Rules{Lenient: c.Bool("ignore-parse-errors"), Override: p.encodings.override}
		p.row, p.keyOnly = rules.NewRowReader(columns), rules.NewRowReader(keyOnly)
		for _, m := range wanted {
			p.metadataReaders = append(p.metadataReaders, m.reader())
		}
		return format.Forgive(p, rules.Lenient)
	}), nil
}

type parser struct {
	config          format.Config
	columns         []connector.Field
	upsert          bool
	metadata        []metadata
	metadataReaders []format.ReadText
	row, keyOnly    *json.RowReader
	encodings       encodings
	scanner         json.Scanner
	event           event
}

var (
	errNoOp     = errors.New(`the record has no "op", so it is no change event; for plain rows use 'format' = 'json'`)
	errNoAfter  = errors.New(`the event has no "after" row`)
	errTruncate = errors.New(`the table was truncated, and the event does not say which rows went; set skipped.operations=t in Debezium, or empty the sinks and go on after this record with pawl reset --to-offset and --state drop`)
)

func (p *parser) Parse(record []byte, to *format.Rows) error {
	e := &p.event
	if tombstone, err := e.read(&p.scanner, record); tombstone || err != nil {
		return err
	}
	if err := p.encodings.use(e.schema); err != nil {
		return err
	}
	if bytes.IndexByte(e.op, '\\') >= 0 && p.scanner.Begin(e.op) {
		plain, _ := p.scanner.Scalar() // whatever else it is, it is refused below
		e.op = strconv.AppendQuote(nil, string(plain))
	}
	switch string(e.op) {
	case `"c"`, `"r"`:
		return p.emitAfter(to, connector.Insert)
	case `"u"`:
		var err error
		if !p.upsert {
			err = p.emitBefore(to, connector.UpdateBefore)
		} else if p.keyChanged() {
			err = p.emitBefore(to, connector.Delete)
		}
		if err != nil {
			return err
		}
		return p.emitAfter(to, connector.UpdateAfter)
	case `"d"`:
		return p.emitBefore(to, connector.Delete)
	case `"m"`: // a note in the database's log, which changes no row
		return nil
	case `"t"`:
		return errTruncate
	case "":
		return errNoOp
	}
	return fmt.Errorf(`the event's "op" is %s, and not c, r, u or d`, format.Quote(bytes.Trim(e.op, `"`)))
}

func (p *parser) keyChanged() bool {
	return slices.ContainsFunc(p.config.PrimaryKey, func(c int) bool {
		name := p.config.Columns[c].Name
		old := member(&p.scanner, p.event.before, name)
		return old != nil && !bytes.Equal(old, member(&p.scanner, p.event.after, name))
	})
}

const fullIdentity = "on PostgreSQL run ALTER TABLE … REPLICA IDENTITY FULL"

func (p *parser) emitBefore(to *format.Rows, change connector.Change) error {
	switch {
	case p.event.before == nil && p.upsert:
		return errors.New(`the event has no "before" row to take the key from; ` + fullIdentity)
	case p.event.before == nil:
		return fmt.Errorf(`the event has no "before" row; %s, or declare a PRIMARY KEY and set '%s' = 'upsert'`, fullIdentity, p.config.Key("changelog-mode"))
	case p.upsert:
		return p.emit(to, change, p.keyOnly, p.event.before)
	}
	before, err := p.restore(p.event.before, nil)
	if err != nil {
		return err
	}
	if err = p.emit(to, change, p.row, before); errors.Is(err, format.ErrNull) {
		return fmt.Errorf(`the "before" row is incomplete: %w; %s`, err, fullIdentity)
	}
	return err
}

func (p *parser) emitAfter(to *format.Rows, change connector.Change) error {
	if p.event.after == nil {
		return errNoAfter
	}
	after, err := p.restore(p.event.after, p.event.before)
	if err != nil {
		return err
	}
	return p.emit(to, change, p.row, after)
}

func (p *parser) emit(to *format.Rows, change connector.Change, reader *json.RowReader, row []byte) error {
	p.scanner.Begin(row)
	if err := reader.Read(&p.scanner, to.Columns); err != nil {
		return err
	}
	for i, m := range p.metadata {
		b := to.Columns[len(p.columns)+i]
		if text := m.find(&p.scanner, &p.event); text == nil {
			b.AppendNull()
		} else if err := p.metadataReaders[i](b, text); err != nil {
			return fmt.Errorf("metadata %q: %w", m.Name, err)
		}
	}
	to.Close(change)
	return nil
}
