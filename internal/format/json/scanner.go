package json

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/pawl-sql/pawl/internal/format"
)

// maxDepth is how deeply arrays and objects may nest in a value.
const maxDepth = 1000

var (
	errCutShort = errors.New("the JSON is cut short; each record must be whole and on one line, unless the file's first record spans lines")
	errTooDeep  = fmt.Errorf("the JSON nests deeper than the limit of %d levels", maxDepth)
)

// Scanner walks one JSON text, and checks all that it passes.
type Scanner struct {
	data []byte
	at   int
	// unescaped holds the last string that had escapes.
	unescaped []byte
	growth    format.Growth
}

// Begin starts on a text, and reports whether it holds anything.
func (s *Scanner) Begin(text []byte) bool {
	s.data, s.at, s.growth = text, 0, 0
	if len(text) > 0 && text[0] == '{' {
		return true
	}
	if bytes.HasPrefix(text, []byte(format.BOM)) {
		s.at = len(format.BOM)
	}
	s.Peek()
	return s.at < len(text)
}

// End checks that nothing is left.
func (s *Scanner) End() error {
	if s.Peek(); s.at < len(s.data) {
		return s.unexpected("the end of the record")
	}
	return nil
}

// Peek passes any space and returns the next byte, or 0 at the end.
func (s *Scanner) Peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (s *Scanner) unexpected(wanted string) error {
	rest := s.data[s.at:]
	if len(rest) == 0 {
		return errCutShort
	}
	if r, size := utf8.DecodeRune(rest); r == utf8.RuneError && size == 1 {
		return format.ErrNotUTF8
	}
	return fmt.Errorf("invalid JSON at byte %d: expected %s, found %s", s.at+1, wanted, format.Quote(rest))
}

// open passes the bracket at hand, and reports whether anything comes before the closing one.
func (s *Scanner) open(closing byte) bool {
	s.at++
	if s.Peek() == closing {
		s.at++
		return false
	}
	return true
}

// more passes a comma or the closing bracket, and reports which.
func (s *Scanner) more(closing byte) (bool, error) {
	c := s.Peek()
	if c != ',' && c != closing {
		return false, s.unexpected("',' or '" + string(closing) + "'")
	}
	s.at++
	return c == ',', nil
}

// name passes a member's name and colon. The result lasts until the next string is read.
func (s *Scanner) name() ([]byte, error) {
	if s.Peek() != '"' {
		return nil, s.unexpected("a name in double quotes")
	}
	name, err := s.string()
	if err != nil {
		return nil, err
	}
	if s.Peek() != ':' {
		return nil, s.unexpected("':'")
	}
	s.at++
	return name, nil
}

// Members calls each, which must pass one value, for every member of an object. The name lasts
// until the value is read.
func (s *Scanner) Members(each func(name []byte) error) error {
	if s.Peek() != '{' {
		return s.mismatch("an object")
	}
	for more := s.open('}'); more; {
		name, err := s.name()
		if err != nil {
			return err
		}
		if err := each(name); err != nil {
			return err
		}
		if more, err = s.more('}'); err != nil {
			return err
		}
	}
	return nil
}

// Elements calls each, which must pass one value, for every element of an array.
func (s *Scanner) Elements(each func() error) error {
	if s.Peek() != '[' {
		return s.mismatch("an array")
	}
	for more := s.open(']'); more; {
		err := each()
		if err != nil {
			return err
		}
		if more, err = s.more(']'); err != nil {
			return err
		}
	}
	return nil
}

// mismatch explains that the next value is of another kind than the one wanted.
func (s *Scanner) mismatch(wanted string) error {
	start := s.at
	if s.Skip() != nil {
		s.at = start
		return s.unexpected(wanted)
	}
	return fmt.Errorf("expected %s, found %s", wanted, format.Quote(s.data[start:s.at]))
}

// Raw passes a value and returns it as it is written.
func (s *Scanner) Raw() ([]byte, error) {
	s.Peek()
	start := s.at
	err := s.Skip()
	return s.data[start:s.at], err
}

// Skip passes a value.
func (s *Scanner) Skip() error { return s.skip(0) }

func (s *Scanner) skip(depth int) error {
	switch c := s.Peek(); {
	case c == '"':
		return s.skipString()
	case c != '{' && c != '[':
		_, err := s.word()
		return err
	case depth == maxDepth:
		return errTooDeep
	case c == '{':
		return s.Members(func([]byte) error { return s.skip(depth + 1) })
	}
	return s.Elements(func() error { return s.skip(depth + 1) })
}

// Scalar passes a value that is not an array or object, and returns its text. That of a string has
// no quotes or escapes, and lasts until the next string is read.
func (s *Scanner) Scalar() ([]byte, error) {
	switch s.Peek() {
	case '"':
		return s.string()
	case '{', '[':
		return nil, s.mismatch("a single value")
	}
	return s.word()
}

// word passes a number, true, false or null.
func (s *Scanner) word() ([]byte, error) {
	rest := s.data[s.at:]
	var size int
	switch {
	case len(rest) >= 4 && (string(rest[:4]) == "null" || string(rest[:4]) == "true"):
		size = 4
	case len(rest) >= 5 && string(rest[:5]) == "false":
		size = 5
	default:
		if size = numberSize(rest); size == 0 {
			return nil, s.unexpected("a value")
		}
	}
	s.at += size
	return rest[:size], nil
}

// numberSize returns the length of the number at the start of text, or 0.
func numberSize(text []byte) int {
	start := 0
	if len(text) > 0 && text[0] == '-' {
		start++
	}
	end := digitsEnd(text, start)
	if end == start || text[start] == '0' && end > start+1 {
		return 0
	}
	if end < len(text) && text[end] == '.' {
		start = end + 1
		if end = digitsEnd(text, start); end == start {
			return 0
		}
	}
	if end < len(text) && text[end]|0x20 == 'e' {
		if start = end + 1; start < len(text) && (text[start] == '+' || text[start] == '-') {
			start++
		}
		if end = digitsEnd(text, start); end == start {
			return 0
		}
	}
	return end
}

func digitsEnd(text []byte, at int) int {
	for uint(at) < uint(len(text)) && text[at]-'0' <= 9 {
		at++
	}
	return at
}
