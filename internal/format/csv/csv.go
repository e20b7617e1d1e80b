// Package csv is the 'csv' format.
package csv

import (
	"strconv"
	"unicode/utf8"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/types"
)

// Format returns the format.
func Format() format.Format {
	return format.Format{
		Name: "csv",
		Doc:  "One line of separated values for each row.",
		Options: []connector.Option{
			{Name: "header", Type: connector.BoolOption, Doc: "Whether a file's first line names its columns. Unset, no header is written, and a first line is a header if it names every column, and is refused if it names most."},
			{Name: "field-delimiter", Default: ",", Doc: `The character between fields. '\t' and '\u0001' are understood.`},
			{Name: "quote-character", Default: `"`, Doc: "The character around a field that holds a delimiter or a line end."},
			{Name: "disable-quote-character", Type: connector.BoolOption, Default: "false", Doc: "Treat quotes as ordinary text."},
			{Name: "escape-character", Doc: "The character that makes the next one ordinary text. Before n, r, t or 0 it gives that control character."},
			{Name: "allow-comments", Type: connector.BoolOption, Default: "false", Doc: "Skip lines that begin with #."},
			{Name: "array-element-delimiter", Default: ";", Doc: "The text between the parts of an ARRAY or ROW."},
			{Name: "null-literal", Doc: "The text that stands for NULL, in quotes or not."},
			{Name: "ignore-parse-errors", Type: connector.BoolOption, Default: "false", Doc: "Read a value that does not fit or is missing at a line's end as NULL, and drop a record that cannot be read, without a trace."},
			{Name: "write-bigdecimal-in-scientific-notation", Type: connector.BoolOption, Default: "true", Doc: "Write 1E+2 in place of 100.00."},
		},
		NewInput: newInput,
		NewEncoder: func(c format.Config) (format.Encoder, error) {
			return newEncoder(c, c.Bool("header"), !c.Bool("write-bigdecimal-in-scientific-notation"))
		},
	}
}

// DefaultEncoder returns an encoder of the given columns for people, with a header and plain decimals.
func DefaultEncoder(columns []connector.Field) (format.Encoder, error) {
	return newEncoder(Format().Defaults(columns), true, true)
}

// dialect is the punctuation of a table's CSV.
type dialect struct {
	delimiter []byte // one character
	// quote and escape are unused if there is none.
	quote, escape byte
	comments      bool
	partDelimiter []byte
	null          []byte // nil if there is none
	// headed is set for a file with a header, where a line of delimiters is a spreadsheet's empty row.
	headed bool
	// spaced is set if the header has a space after each delimiter. Such spaces are then not data.
	spaced bool
}

// unused stands for a character that a dialect lacks. It is in no UTF-8 text.
const unused = 0xff

func dialectOf(c format.Config) (d dialect, err error) {
	d = dialect{quote: unused, escape: unused, comments: c.Bool("allow-comments"), partDelimiter: []byte(c.Text("array-element-delimiter"))}
	delimiter := c.Text("field-delimiter")
	if r, _, rest, err := strconv.UnquoteChar(delimiter, 0); err == nil && rest == "" {
		delimiter = string(r)
	}
	if d.delimiter = []byte(delimiter); utf8.RuneCount(d.delimiter) != 1 || isLineEnd(d.delimiter[0]) {
		return d, c.Refuse("field-delimiter", "it must be one character, and not a line end")
	}
	if len(d.partDelimiter) == 0 {
		return d, c.Refuse("array-element-delimiter", "it must not be empty")
	}
	if c.Has("null-literal") {
		d.null = append([]byte{}, c.Text("null-literal")...)
	}
	if !c.Bool("disable-quote-character") {
		if d.quote, err = d.character(c, "quote-character"); err != nil {
			return d, err
		}
	} else if c.Has("quote-character") {
		return d, c.Refuse("quote-character", "it cannot be given together with '%s'", c.Key("disable-quote-character"))
	}
	if c.Has("escape-character") {
		if d.escape, err = d.character(c, "escape-character"); d.escape == d.quote {
			d.escape = unused // a doubled quote is always understood
		}
	}
	return d, err
}

func (d *dialect) character(c format.Config, option string) (byte, error) {
	text := c.Text(option)
	if len(text) != 1 || text[0] >= utf8.RuneSelf || isLineEnd(text[0]) || text[0] == d.delimiter[0] {
		return 0, c.Refuse(option, "it must be one ASCII character, and not the delimiter or a line end")
	}
	return text[0], nil
}

func isLineEnd(c byte) bool { return c == '\n' || c == '\r' }

// isFlat reports whether t is an ARRAY or ROW of plain values, whose parts are written with a
// delimiter between them. Other nested types are written as JSON.
func isFlat(t types.Type) bool {
	for _, f := range t.Fields {
		if f.Type.IsNested() {
			return false
		}
	}
	return t.Kind == types.Array || t.Kind == types.Row
}
