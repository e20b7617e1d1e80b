package csv

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/format/json"
	"github.com/pawl-sql/pawl/internal/types"
)

// table is what all readers of one table share.
type table struct {
	format.Config
	dialect
	scan    []int
	lenient bool
	// What a file with no header leaves in doubt is said once.
	warnOfSpaces, warnOfEmptyRow sync.Once
}

func newInput(c format.Config, scan connector.Scan) (*format.Input, error) {
	d, err := dialectOf(c)
	if err != nil {
		return nil, err
	}
	fields := c.Fields(scan.Columns)
	if err := json.CheckReadable(fields); err != nil {
		return nil, err
	}
	t := &table{Config: c, dialect: d, scan: scan.Columns, lenient: c.Bool("ignore-parse-errors")}
	return &format.Input{Fields: fields, NewParser: t.parsers(t.declaredShape()), Inspect: t.inspect}, nil
}

func (t *table) parsers(s shape) func() format.Parser {
	return func() format.Parser {
		p := &parser{table: t, shape: s, splitter: splitter{dialect: &s.dialect}}
		for _, c := range t.scan {
			p.readers = append(p.readers, t.reader(t.Columns[c].Type))
		}
		return format.Forgive(p, t.lenient)
	}
}

type parser struct {
	table *table
	shape
	splitter splitter
	readers  []format.ReadText
}

var errHeaderAgain = errors.New("the line repeats the header; remove it, or keep the joined files apart")

func (p *parser) Parse(record []byte, to *format.Rows) error {
	err := p.parse(record, to)
	if err != nil && bytes.Equal(record, p.firstLine) {
		return p.table.explainFirstLine(record, err)
	}
	return err
}

func (p *parser) parse(record []byte, to *format.Rows) error {
	record = bytes.TrimPrefix(record, []byte(format.BOM))
	for len(record) > 0 && isLineEnd(record[len(record)-1]) { // a message may have one
		record = record[:len(record)-1]
	}
	switch {
	case len(record) == 0:
		return nil
	case !utf8.Valid(record):
		return format.ErrNotUTF8
	case bytes.Equal(record, p.header):
		return errHeaderAgain
	}
	fields, err := p.splitter.split(record)
	if err != nil {
		return err
	}
	if len(fields) != p.width {
		if err := p.checkWidth(record, fields); err != nil {
			return err
		}
	}
	if len(record) == (len(fields)-1)*len(p.delimiter) {
		p.table.doubt(&p.table.warnOfEmptyRow, "a line of nothing but delimiters is read as a row of empty values; if it is a spreadsheet's empty row, remove it or add a header")
	}
	for i, c := range p.table.scan {
		if place := p.places[c]; place < len(fields) {
			err = p.readers[i](to.Columns[i], fields[place])
		} else {
			err = appendNull(to.Columns[i], p.table.Columns[c].Type.NotNull)
		}
		if err != nil {
			return fmt.Errorf("column %q: %w", p.table.Columns[c].Name, err)
		}
	}
	to.Close(connector.Insert)
	return nil
}

// checkWidth judges a record that has more or fewer fields than it should.
func (p *parser) checkWidth(record []byte, fields [][]byte) error {
	t, short := p.table, len(fields) < p.width
	if trailingDelimiter := len(fields) == p.width+1 && len(fields[p.width]) == 0; trailingDelimiter || short && t.lenient {
		return nil
	}
	owner, advice := "table", "put quotes around a field that holds the delimiter"
	if p.header != nil {
		owner = "header"
	}
	if short {
		if other, ok := t.otherDelimiter(record); ok {
			return t.wrongDelimiter(other)
		}
		advice = fmt.Sprintf("remove any title or note, or begin it with # and set '%s'", t.Key("allow-comments"))
	}
	return fmt.Errorf("the %s has %d columns, but the line has %d; %s", owner, p.width, len(fields), advice)
}

func appendNull(b *column.Builder, notNull bool) error {
	if notNull {
		return format.ErrNull
	}
	b.AppendNull()
	return nil
}

// reader returns the reader of a field that may be NULL.
func (t *table) reader(of types.Type) format.ReadText {
	read, null, notNull := t.presentReader(of), t.null, of.NotNull
	trim := !of.IsText() && !isFlat(of)
	mayBeEmpty := of.IsText() || of.IsBinary() || isFlat(of) && of.Kind == types.Array
	return func(b *column.Builder, text []byte) error {
		if trim && len(text) > 0 && (text[0] <= ' ' || text[len(text)-1] <= ' ') {
			text = bytes.TrimSpace(text)
		}
		if len(text) == 0 && !mayBeEmpty || null != nil && bytes.Equal(text, null) {
			return appendNull(b, notNull)
		}
		n := b.Len()
		err := read(b, text)
		if err != nil && t.lenient {
			b.Truncate(n)
			return appendNull(b, notNull)
		}
		return err
	}
}

func (t *table) presentReader(of types.Type) format.ReadText {
	switch {
	case !of.IsNested():
		return format.TextReader(of)
	case !isFlat(of):
		return json.Rules{Lenient: t.lenient}.TextReader(of)
	case of.Kind == types.Row:
		return t.rowReader(of)
	}
	element := t.reader(of.Element())
	return func(b *column.Builder, text []byte) error {
		var growth format.Growth
		for position, more := 1, len(text) > 0; more; position++ {
			if err := growth.Add(b.Child(0)); err != nil {
				return err
			}
			var part []byte
			part, text, more = bytes.Cut(text, t.partDelimiter)
			if err := element(b.Child(0), part); err != nil {
				return fmt.Errorf("element %d: %w", position, err)
			}
		}
		b.Close()
		return nil
	}
}

func (t *table) rowReader(of types.Type) format.ReadText {
	readers := make([]format.ReadText, len(of.Fields))
	for i, f := range of.Fields {
		readers[i] = t.reader(f.Type)
	}
	return func(b *column.Builder, text []byte) error {
		if bytes.Count(text, t.partDelimiter)+1 != len(readers) {
			return fmt.Errorf("%s is not %d parts with %q between them; see '%s'",
				format.Quote(text), len(readers), t.partDelimiter, t.Key("array-element-delimiter"))
		}
		for i, read := range readers {
			var part []byte
			part, text, _ = bytes.Cut(text, t.partDelimiter)
			if err := read(b.Child(i), part); err != nil {
				return fmt.Errorf("field %q: %w", of.Fields[i].Name, err)
			}
		}
		b.Close()
		return nil
	}
}
