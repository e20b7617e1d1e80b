package json

import (
	"encoding/binary"
	"errors"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
	"unsafe"

	"github.com/pawl-sql/pawl/internal/format"
)

var errHalfCharacter = errors.New(`a \u escape holds half of a surrogate pair, which is no character; the text was probably cut in the middle of one`)

// run passes the characters of a string up to a quote or backslash. As in Flink, control characters
// need no escape.
func (s *Scanner) run() ([]byte, error) {
	rest := s.data[s.at:]
	n, high := plainPrefix(rest)
	for n < len(rest) && rest[n] < ' ' {
		more, moreHigh := plainPrefix(rest[n+1:])
		n, high = n+1+more, high || moreHigh
	}
	if n == len(rest) {
		s.at += n
		return nil, errCutShort
	}
	if high && !utf8.Valid(rest[:n]) {
		return nil, format.ErrNotUTF8
	}
	s.at += n
	return rest[:n], nil
}

// string passes the string at hand and returns its value, which lasts until the next call.
func (s *Scanner) string() ([]byte, error) {
	s.at++
	rest := s.data[s.at:]
	n, high := plainPrefix(rest)
	if n < len(rest) && rest[n] == '"' && (!high || utf8.Valid(rest[:n])) {
		s.at += n + 1
		return rest[:n], nil
	}
	text, err := s.run()
	if err != nil {
		return nil, err
	}
	if s.data[s.at] == '\\' {
		s.unescaped = append(s.unescaped[:0], text...)
		for s.data[s.at] == '\\' {
			r, err := s.character()
			if err != nil {
				return nil, err
			}
			if text, err = s.run(); err != nil {
				return nil, err
			}
			s.unescaped = append(utf8.AppendRune(s.unescaped, r), text...)
		}
		text = s.unescaped
	}
	s.at++
	return text, nil
}

func (s *Scanner) skipString() error {
	s.at++
	rest := s.data[s.at:]
	if n, high := plainPrefix(rest); n < len(rest) && rest[n] == '"' && (!high || utf8.Valid(rest[:n])) {
		s.at += n + 1
		return nil
	}
	for {
		if _, err := s.run(); err != nil {
			return err
		}
		if s.data[s.at] == '"' {
			s.at++
			return nil
		}
		if _, err := s.escape(); err != nil {
			return err
		}
	}
}

// character passes one escape, or the two of a surrogate pair.
func (s *Scanner) character() (rune, error) {
	first, err := s.escape()
	if err != nil || !utf16.IsSurrogate(first) {
		return first, err
	}
	if s.at < len(s.data) && s.data[s.at] == '\\' {
		second, err := s.escape()
		if r := utf16.DecodeRune(first, second); err != nil || r != utf8.RuneError {
			return r, err
		}
	}
	return 0, errHalfCharacter
}

// The characters that have a short escape, and the letter of each.
const (
	escaped       = "\"\\\n\t\r\b\f/"
	escapeLetters = `"\ntrbf/`
)

func (s *Scanner) escape() (rune, error) {
	if rest := s.data[s.at+1:]; len(rest) >= 5 && rest[0] == 'u' {
		if unit, err := strconv.ParseUint(unsafe.String(&rest[1], 4), 16, 16); err == nil {
			s.at += 6
			return rune(unit), nil
		}
	} else if len(rest) > 0 {
		if i := strings.IndexByte(escapeLetters, rest[0]); i >= 0 {
			s.at += 2
			return rune(escaped[i]), nil
		}
	}
	return 0, s.unexpected(`an escape such as \\, \n or \u00e9`)
}

// appendString appends text in quotes. With pairs, a character past U+FFFF becomes two escapes,
// which is how Flink writes a record.
func appendString(dst, text []byte, pairs bool) ([]byte, error) {
	dst = append(dst, '"')
	for {
		n, high := plainPrefix(text)
		switch {
		case high && !utf8.Valid(text[:n]):
			return dst, format.ErrNotUTF8
		case high && pairs:
			dst = appendWithPairs(dst, text[:n])
		default:
			dst = append(dst, text[:n]...)
		}
		if n == len(text) {
			return append(dst, '"'), nil
		}
		if i := strings.IndexByte(escaped, text[n]); i >= 0 {
			dst = append(dst, '\\', escapeLetters[i])
		} else {
			dst = appendUnit(dst, rune(text[n]))
		}
		text = text[n+1:]
	}
}

func appendWithPairs(dst, text []byte) []byte {
	const fourByteStart = 0xf0
	for {
		n := 0
		for ; n+8 <= len(text); n += 8 {
			if w := binary.LittleEndian.Uint64(text[n:]); w&(w<<1)&(w<<2)&(w<<3)&highBits != 0 {
				break
			}
		}
		for n < len(text) && text[n] < fourByteStart {
			n++
		}
		if dst = append(dst, text[:n]...); n == len(text) {
			return dst
		}
		r, size := utf8.DecodeRune(text[n:])
		first, second := utf16.EncodeRune(r)
		dst, text = appendUnit(appendUnit(dst, first), second), text[n+size:]
	}
}

func appendUnit(dst []byte, unit rune) []byte {
	const hex = "0123456789ABCDEF"
	return append(dst, '\\', 'u', hex[unit>>12], hex[unit>>8&15], hex[unit>>4&15], hex[unit&15])
}
