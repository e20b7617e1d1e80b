package csv

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/suggest"
)

// shape says where a file keeps the table's columns.
type shape struct {
	dialect
	width  int   // fields in a record
	places []int // the field of each column of the table
	header []byte
	// firstLine is that of a file with no header.
	firstLine []byte
}

func (t *table) declaredShape() shape {
	s := shape{dialect: t.dialect, width: len(t.Columns), places: make([]int, len(t.Columns))}
	for i := range s.places {
		s.places[i] = i
	}
	return s
}

// inspect reads a file's first line, to find a header or the wrong delimiter.
func (t *table) inspect(head []byte, final bool) (format.Layout, error) {
	layout := format.Layout{Framing: &t.dialect, NewParser: t.parsers(t.declaredShape())}
	for layout.Start < len(head) {
		record, advance := t.Next(head[layout.Start:], final)
		if advance == 0 {
			break
		}
		line := head[layout.Start:][:record.End]
		// Excel takes a first line of "sep=;" to name the delimiter.
		if named, ok := bytes.CutPrefix(line, []byte("sep=")); ok && layout.Start == 0 && len(named) == 1 {
			if !bytes.Equal(named, t.delimiter) {
				return layout, t.wrongDelimiter(named[0])
			}
		} else if len(line) > 0 {
			found, err := t.shapeOf(line)
			if found.header != nil {
				layout.Start += len(line)
				layout.Framing, layout.NewParser = &found.dialect, t.parsers(found)
			} else {
				found = t.declaredShape()
				found.firstLine = bytes.Clone(line)
				layout.NewParser = t.parsers(found)
			}
			return layout, err
		}
		layout.Start += advance
	}
	if !final {
		return layout, format.ErrShort
	}
	return layout, nil
}

// shapeOf returns the shape that a first line gives, which has no header if the line is data.
func (t *table) shapeOf(line []byte) (shape, error) {
	required := t.Bool("header")
	if !utf8.Valid(line) {
		if required {
			return shape{}, fmt.Errorf("the header: %w", format.ErrNotUTF8)
		}
		return shape{}, nil
	}
	fields, _ := (&splitter{dialect: &t.dialect}).split(line) // a fault is met again below
	if len(fields) < len(t.Columns) {
		if other, ok := t.otherDelimiter(line); ok {
			return shape{}, t.wrongDelimiter(other)
		}
	}
	if t.Has("header") && !required {
		return shape{}, nil
	}
	d := t.dialect
	d.headed = true
	d.spaced = len(fields) > 1 && !slices.ContainsFunc(fields[1:], func(f []byte) bool { return !bytes.HasPrefix(f, []byte(" ")) })
	fields, err := (&splitter{dialect: &d}).split(line)
	if err != nil && required {
		return shape{}, fmt.Errorf("the header: %w", err)
	}
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = strings.TrimSpace(string(field))
	}
	found, known := shape{dialect: d, width: len(names), header: bytes.Clone(line)}, 0
	placesOf, taken, unplaced := finderOf(names), make([]bool, len(names)), ""
	for _, c := range t.Columns {
		places := placesOf(c.Name)
		if len(places) != 1 || taken[places[0]] {
			unplaced = c.Name
		}
		if len(places) > 0 && !taken[places[0]] {
			found.places, taken[places[0]] = append(found.places, places[0]), true
			known++
		}
	}
	if unplaced == "" {
		return found, nil
	}
	fault := fmt.Errorf("the header %s does not say which field is column %q", format.Quote(line), unplaced)
	if len(placesOf(unplaced)) == 0 {
		fault = fmt.Errorf("the header %s has no column %q%s", format.Quote(line), unplaced, suggest.DidYouMean(unplaced, names))
	}
	switch {
	case required:
		return shape{}, fault
	case known >= 2 && 2*known > len(t.Columns):
		return shape{}, fmt.Errorf("%w (if that line is data, set '%s' = 'false')", fault, t.Key("header"))
	case d.spaced && slices.ContainsFunc(t.Columns[1:], func(c connector.Field) bool { return c.Type.IsText() }):
		t.doubt(&t.warnOfSpaces, "a space follows each delimiter, and is read as part of the text; to drop it, use TRIM or add a header that is spaced alike")
	}
	return shape{}, nil
}

// doubt warns of a reading that is Flink's but may not be what a person meant, unless the table
// says whether it has a header, and so what kind of file it is.
func (t *table) doubt(once *sync.Once, what string) {
	if !t.Has("header") {
		once.Do(func() {
			slog.Warn(fmt.Sprintf("table %s: %s ('%s' = 'false' stops this warning)", t.Name, what, t.Key("header")))
		})
	}
}

// finderOf returns a function that finds a column among a header's names: as it is spelt, or failing
// that without regard to case, spaces, hyphens and underscores.
func finderOf(names []string) func(column string) (places []int) {
	loosely := func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}
	exact, loose := map[string][]int{}, map[string][]int{}
	for i, name := range names {
		key := strings.Map(loosely, name)
		exact[name], loose[key] = append(exact[name], i), append(loose[key], i)
	}
	return func(column string) []int {
		if places := exact[column]; places != nil {
			return places
		}
		return loose[strings.Map(loosely, column)]
	}
}

// otherDelimiter finds a common delimiter that would give a line enough fields.
func (t *table) otherDelimiter(line []byte) (byte, bool) {
	for _, delimiter := range []byte(",;\t|") {
		other := t.dialect
		other.delimiter = []byte{delimiter}
		if fields, _ := (&splitter{dialect: &other}).split(line); len(fields) >= max(len(t.Columns), 2) && delimiter != t.delimiter[0] {
			return delimiter, true
		}
	}
	return 0, false
}

func (t *table) wrongDelimiter(actual byte) error {
	return fmt.Errorf("the fields are separated by %q, not %q; set '%s' = %[1]q", actual, []rune(string(t.delimiter))[0], t.Key("field-delimiter"))
}

// explainFirstLine adds to the fault of a file's first line what else that line may be.
func (t *table) explainFirstLine(line []byte, fault error) error {
	switch {
	case bytes.HasPrefix(line, []byte("{")) && json.Valid(line):
		return errors.New("the line is JSON, not CSV; set 'format' = 'json'")
	case !t.Has("header") && !bytes.ContainsAny(line, "0123456789"):
		return fmt.Errorf("%w (if this line is a header, give the table's columns the names that it has)", fault)
	}
	return fault
}
