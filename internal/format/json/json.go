// Package json is the 'json' format. Its readers and writers are compiled from a table's types,
// and go straight between text and columns.
package json

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
)

// Format returns the format.
func Format() format.Format {
	return format.Format{
		Name: "json",
		Doc:  "One JSON object for each row.",
		Options: slices.Concat(SharedOptions(), []connector.Option{
			{Name: "fail-on-missing-field", Type: connector.BoolOption, Default: "false", Doc: "Make a record that lacks a field a bad record. Otherwise the field is NULL."},
			{Name: "decode.json-parser.enabled", Ignored: true, Doc: "There is one parser."},
		}),
		NewInput:   newInput,
		NewEncoder: func(c format.Config) (format.Encoder, error) { return NewEncoder(c) },
	}
}

// SharedOptions are those of every format that is made of JSON.
func SharedOptions() []connector.Option {
	return []connector.Option{
		{Name: "ignore-parse-errors", Type: connector.BoolOption, Default: "false", Doc: "Read a value that does not fit as NULL, and drop a record that cannot be read, without a trace."},
		{Name: "timestamp-format.standard", Choices: []string{"SQL", "ISO-8601"}, Default: "SQL", Doc: "Write a space (SQL) or T (ISO-8601) between date and time. Both are always read."},
		{Name: "map-null-key.mode", Choices: []string{"FAIL", "DROP", "LITERAL"}, Default: "FAIL", Doc: "What to write for a map entry whose key is NULL."},
		{Name: "map-null-key.literal", Default: "null", Doc: "The key to write in LITERAL mode."},
		{Name: "encode.decimal-as-plain-number", Type: connector.BoolOption, Default: "false", Doc: "Write 100.00 in place of 1E+2."},
		{Name: "encode.ignore-null-fields", Type: connector.BoolOption, Default: "false", Doc: "Leave out the fields that are NULL."},
	}
}

// DefaultEncoder returns an encoder of the given columns, with no option set.
func DefaultEncoder(columns []connector.Field) (format.Encoder, error) {
	f := Format()
	return f.NewEncoder(f.Defaults(columns))
}

func newInput(c format.Config, scan connector.Scan) (*format.Input, error) {
	rules := Rules{Lenient: c.Bool("ignore-parse-errors"), NeedAll: c.Bool("fail-on-missing-field")}
	if rules.Lenient && rules.NeedAll {
		return nil, c.Refuse("fail-on-missing-field", "it cannot be true together with '%s'", c.Key("ignore-parse-errors"))
	}
	fields := c.Fields(scan.Columns)
	if err := CheckReadable(fields); err != nil {
		return nil, err
	}
	unknown := warnOfCase(c)
	return NewInput(fields, connector.InsertOnly, func() format.Parser {
		row := rules.NewRowReader(fields)
		row.unknown = unknown
		return format.Forgive(&parser{row: row}, rules.Lenient)
	}), nil
}

// warnOfCase returns a function that warns, once, of a name that differs from a column's only in
// case. As in Flink, that column is NULL in every row, which is seldom what was meant.
func warnOfCase(c format.Config) func(name string) {
	var once sync.Once
	columns := map[string][]string{}
	for _, column := range c.Columns {
		lower := strings.ToLower(column.Name)
		columns[lower] = append(columns[lower], column.Name)
	}
	return func(name string) {
		if near := columns[strings.ToLower(name)]; near != nil && !slices.Contains(near, name) {
			once.Do(func() {
				slog.Warn(fmt.Sprintf("table %s: the field %q is not read as column %q, because case counts in JSON; name the column %[2]q", c.Name, name, near[0]))
			})
		}
	}
}

// NewInput returns the input of a format whose records are JSON objects.
func NewInput(fields []connector.Field, changes connector.ChangeMode, newParser func() format.Parser) *format.Input {
	return &format.Input{
		Fields: fields, Changes: changes, ByName: true, NewParser: newParser,
		Inspect: func(head []byte, final bool) (format.Layout, error) {
			framing, err := framingOf(head, final)
			return format.Layout{Framing: framing, NewParser: newParser}, err
		},
	}
}

// parser reads a record that is an object, or an array of them.
type parser struct {
	scanner Scanner
	row     *RowReader
}

func (p *parser) Parse(record []byte, to *format.Rows) error {
	s := &p.scanner
	if !s.Begin(record) {
		return nil
	}
	var err error
	if s.Peek() == '[' {
		err = s.Elements(func() error { return p.object(to) })
	} else {
		err = p.object(to)
	}
	if err != nil {
		if !bytes.ContainsAny(record, "{}[]") {
			err = fmt.Errorf("%w; if the input is not JSON, set 'format' to 'csv' or 'raw'", err)
		}
		return err
	}
	return s.End()
}

func (p *parser) object(to *format.Rows) error {
	if err := p.row.Read(&p.scanner, to.Columns); err != nil {
		return err
	}
	to.Close(connector.Insert)
	return nil
}
