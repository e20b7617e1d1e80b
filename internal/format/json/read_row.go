package json

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/format"
)

// Rules say how JSON becomes values.
type Rules struct {
	// Lenient reads a value that does not fit its type as NULL.
	Lenient bool
	// NeedAll refuses an object that lacks a field.
	NeedAll bool
	// Override, if set, may replace the reader of a value that is not null. The path holds the
	// names that lead to it, with "" for the elements of an array or the values of a map.
	Override func(path []string, t connector.Type, usual Read) Read
}

// RowReader reads objects into columns, on one goroutine.
//
// Records of one source nearly always list their members in one order. So each member remembers
// the one that followed it last time, and the usual cost of a name is one comparison of bytes.
type RowReader struct {
	fields  []connector.Field
	noun    string // what a message calls a field
	needAll bool
	members map[string]*member
	start   member // precedes an object's first member
	// unknown, if set, hears of a name that nobody wants when it is first seen.
	unknown func(name string)
}

// member is a name that has been declared or seen.
type member struct {
	// spelling is how the input last wrote it, from the opening quote through the colon.
	spelling spelling
	field    int
	reader   // zero if nobody wants the value
	next     *member
}

// spelling is some bytes, with the first 16 also as words, which compare without a call.
type spelling struct {
	text         string
	words, masks [2]uint64
}

func spell(text []byte) spelling {
	s := spelling{text: string(text)}
	for i, c := range text[:min(len(text), 16)] {
		s.words[i/8] |= uint64(c) << (i % 8 * 8)
		s.masks[i/8] |= 0xff << (i % 8 * 8)
	}
	return s
}

func (s *spelling) begins(data []byte) bool {
	if len(data) >= 16 && len(s.text) <= 16 {
		return binary.LittleEndian.Uint64(data)&s.masks[0] == s.words[0] && binary.LittleEndian.Uint64(data[8:])&s.masks[1] == s.words[1]
	}
	return len(data) >= len(s.text) && string(data[:len(s.text)]) == s.text
}

// Names that nobody wants are remembered too, up to this many and this long.
const maxRemembered, maxRememberedName = 1024, 256

// NewRowReader returns a reader of objects with the given fields, which CheckReadable has passed.
func (r Rules) NewRowReader(fields []connector.Field) *RowReader {
	return r.rowReader(nil, fields, "column")
}

func (r Rules) rowReader(path []string, fields []connector.Field, noun string) *RowReader {
	row := &RowReader{fields: fields, noun: noun, needAll: r.NeedAll, members: make(map[string]*member, len(fields))}
	for i, f := range fields {
		row.members[f.Name] = &member{field: i, reader: r.reader(within(path, f.Name), f.Type)}
	}
	return row
}

// Read passes an object, and appends one value to the builder of each field.
func (r *RowReader) Read(s *Scanner, to column.Builders) error {
	if s.Peek() != '{' {
		return s.mismatch("an object")
	}
	row, filled, last := 0, 0, &r.start
	if len(r.fields) > 0 {
		row = to[0].Len()
	}
	for more := s.open('}'); more; {
		var err error
		m := last.next
		if s.Peek(); m != nil && m.spelling.begins(s.data[s.at:]) {
			s.at += len(m.spelling.text)
		} else if m, err = r.find(s, last); err != nil {
			return err
		}
		last = m

		if m.present == nil {
			if err := s.Skip(); err != nil {
				return err
			}
		} else {
			b := to[m.field]
			if filled++; b.Len() > row { // a repeated name: the last one counts
				b.Truncate(row)
				filled--
			}
			if s.Peek() != 'n' { // as m.read does, less a call
				err = m.present(s, b)
			} else {
				err = m.read(s, b)
			}
			if err != nil {
				return r.blame(m.field, err)
			}
		}

		if s.at < len(s.data) && s.data[s.at] == ',' {
			s.at++
		} else if more, err = s.more('}'); err != nil {
			return err
		}
	}
	if filled < len(r.fields) {
		return r.fillMissing(to, row)
	}
	return nil
}

// find reads a name that was not foreseen, and expects it after last from now on.
func (r *RowReader) find(s *Scanner, last *member) (*member, error) {
	start := s.at
	name, err := s.name()
	if err != nil {
		return nil, err
	}
	m := r.members[string(name)]
	if m == nil {
		if len(r.members) >= len(r.fields)+maxRemembered || len(name) > maxRememberedName {
			return &r.start, nil // which nobody wants either
		}
		m = &member{}
		if r.members[string(name)] = m; r.unknown != nil {
			r.unknown(string(name))
		}
	}
	if text := s.data[start:s.at]; m.spelling.text != string(text) {
		m.spelling = spell(text)
	}
	last.next = m
	return m, nil
}

var errMissing = errors.New("the record lacks it, and 'fail-on-missing-field' is set")

func (r *RowReader) fillMissing(to column.Builders, row int) error {
	for i := range r.fields {
		switch {
		case to[i].Len() > row:
		case r.needAll:
			return r.blame(i, errMissing)
		case r.fields[i].Type.NotNull:
			return r.blame(i, format.ErrNull)
		default:
			to[i].AppendNull()
		}
	}
	return nil
}

func (r *RowReader) blame(field int, err error) error {
	return fmt.Errorf("%s %q: %w", r.noun, r.fields[field].Name, err)
}
