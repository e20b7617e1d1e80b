package results

import (
	"bytes"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/width"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/types"
)

// grid prints a table for people. Its columns fit the first rows, and grow for wider ones.
type grid struct {
	out     io.Writer
	query   Query
	texts   *expr.Program
	widths  []int
	waiting [][]string
	opened  bool
	rows    int
}

// measuredRows is how many rows of a query that ends are held back to size the columns.
const measuredRows = 1000

func newGrid(out io.Writer, query Query) (*grid, error) {
	g := &grid{out: out, query: query}
	casts := make([]expr.Expr, len(query.Fields))
	for i, f := range query.Fields {
		g.widths = append(g.widths, cells(printable(f.Name)))
		if casts[i] = expr.NewColumn(i, f.Name, f.Type); f.Type.IsBinary() {
			continue
		}
		var err error
		if casts[i], err = expr.Cast(casts[i], types.String()); err != nil {
			return nil, err
		}
	}
	var err error
	g.texts, err = expr.Compile(casts, query.Zone)
	return g, err
}

func (g *grid) print(rows connector.Batch) error {
	columns, faults := g.texts.Eval(rows, time.Time{})
	if len(faults) > 0 {
		return faults[0].Err
	}
	for row := range rows.Rows {
		line := make([]string, len(columns))
		for i, c := range columns {
			switch value := column.StringsOf(c).Text(row); {
			case c.IsNull(row):
				line[i] = "<NULL>"
			case g.query.Fields[i].Type.IsBinary():
				line[i] = fmt.Sprintf("x'%x'", value)
			default:
				line[i] = printable(value)
			}
			g.widths[i] = max(g.widths[i], cells(line[i]))
		}
		g.waiting = append(g.waiting, line)
	}
	if g.rows += rows.Rows; !g.query.Endless && g.rows < measuredRows {
		return nil
	}
	return g.flush(false)
}

func (g *grid) end() error { return g.flush(true) }

func (g *grid) flush(last bool) error {
	var text bytes.Buffer
	if !g.opened {
		names := make([]string, len(g.widths))
		for i, f := range g.query.Fields {
			names[i] = printable(f.Name)
		}
		g.rule(&text)
		g.line(&text, names)
		g.rule(&text)
	}
	for _, line := range g.waiting {
		g.line(&text, line)
	}
	if g.opened, g.waiting = true, nil; last && g.rows > 0 {
		g.rule(&text)
	}
	if last && g.rows == 1 {
		text.WriteString("1 row\n")
	} else if last {
		fmt.Fprintf(&text, "%d rows\n", g.rows)
	}
	_, err := g.out.Write(text.Bytes())
	return err
}

func (g *grid) rule(text *bytes.Buffer) {
	for _, w := range g.widths {
		text.WriteString("+" + strings.Repeat("-", w+2))
	}
	text.WriteString("+\n")
}

func (g *grid) line(text *bytes.Buffer, values []string) {
	for i, value := range values {
		before, after := "", strings.Repeat(" ", g.widths[i]-cells(value))
		if g.query.Fields[i].Type.IsNumeric() {
			before, after = after, before
		}
		text.WriteString("| " + before + value + after + " ")
	}
	text.WriteString("|\n")
}

// printable escapes control characters, which would break the table or command the terminal.
func printable(value string) string {
	if !strings.ContainsFunc(value, unicode.IsControl) {
		return value
	}
	var text strings.Builder
	for _, r := range value {
		if unicode.IsControl(r) {
			text.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			text.WriteRune(r)
		}
	}
	return text.String()
}

// Clip cuts a line to what a terminal draws in so many cells.
func Clip(line string, most int) string {
	for at, r := range line {
		if most -= cells(string(r)); most < 0 {
			return line[:at]
		}
	}
	return line
}

// cells returns how wide a terminal draws value.
func cells(value string) (n int) {
	for _, r := range value {
		switch kind := width.LookupRune(r).Kind(); {
		case kind == width.EastAsianWide, kind == width.EastAsianFullwidth:
			n += 2
		case !unicode.Is(unicode.Mn, r):
			n++
		}
	}
	return n
}
