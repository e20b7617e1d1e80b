// Package javatime prints and reads dates by Java's patterns, such as yyyy-MM-dd, in US English.
package javatime

import (
	"errors"
	"fmt"
	"strings"
)

// Dialect is one of Java's two pattern languages. They differ in a few letters, and in how
// strictly they read.
type Dialect uint8

const (
	// Strict is that of java.time's DateTimeFormatter.
	Strict Dialect = iota
	// Lenient is that of SimpleDateFormat: February 30 is a day in March, and text may follow.
	Lenient
)

// Pattern is a compiled pattern. It is safe for concurrent use.
type Pattern struct {
	dialect   Dialect
	items     []item
	zoned     bool
	subsecond bool
}

// item is a run of one letter, an optional section (letter '['), or literal text (letter 0).
type item struct {
	letter  byte
	count   int
	text    string
	section []item
}

const (
	zoneLetters = "zZXxVO"
	maxPattern  = 1000
)

// Compile reads a pattern.
func Compile(pattern string, dialect Dialect) (*Pattern, error) {
	if len(pattern) > maxPattern {
		return nil, fmt.Errorf("a date pattern is longer than %d bytes", maxPattern)
	}
	p := &Pattern{dialect: dialect}
	items, rest, err := p.compile(pattern)
	if err == nil && rest != "" {
		err = errors.New("a ] has no [")
	}
	if err != nil {
		return nil, fmt.Errorf("bad date pattern '%s': %w", pattern, err)
	}
	p.items = items
	return p, nil
}

// Zoned reports whether the pattern has a letter for the time zone.
func (p *Pattern) Zoned() bool { return p.zoned }

// Subsecond reports whether the pattern has a letter for parts of a second.
func (p *Pattern) Subsecond() bool { return p.subsecond }

// compile stops at the ] that ends an optional section.
func (p *Pattern) compile(s string) (items []item, rest string, err error) {
	for s != "" {
		var next item
		switch c := s[0]; {
		case isLetter(c):
			next = item{letter: c, count: len(s) - len(strings.TrimLeft(s, s[:1]))}
			if s = s[next.count:]; next.count > p.longestRun(c) {
				return nil, "", fmt.Errorf("%s is not a field; put plain letters in single quotes", strings.Repeat(string(c), next.count))
			}
			p.subsecond = p.subsecond || strings.IndexByte("SnNA", c) >= 0
			p.zoned = p.zoned || strings.IndexByte(zoneLetters, c) >= 0
		case c == '\'':
			if next.text, s, err = quoted(s[1:]); err != nil {
				return nil, "", err
			}
		case p.dialect == Strict && c == '[':
			next.letter = c
			if next.section, s, err = p.compile(s[1:]); err != nil {
				return nil, "", err
			}
			s = strings.TrimPrefix(s, "]")
		case p.dialect == Strict && c == ']':
			return items, s, nil
		case p.dialect == Strict && (c == '{' || c == '}' || c == '#'):
			return nil, "", fmt.Errorf("%c is reserved; put it in single quotes", c)
		default:
			next.text, s = s[:1], s[1:]
		}
		items = append(items, next)
	}
	return items, "", nil
}

func quoted(s string) (text, rest string, err error) {
	if strings.HasPrefix(s, "'") && !strings.HasPrefix(s, "''") {
		return "'", s[1:], nil
	}
	for {
		part, after, closed := strings.Cut(s, "'")
		if !closed {
			return "", "", errors.New("a quote is not closed")
		}
		if text += part; !strings.HasPrefix(after, "'") {
			return text, after, nil
		}
		text, s = text+"'", after[1:]
	}
}

// longestRun returns how many times a letter may be repeated, or 0 if it has no meaning.
func (p *Pattern) longestRun(c byte) int {
	in := func(letters string) bool { return strings.IndexByte(letters, c) >= 0 }
	switch {
	case p.dialect == Lenient && c == 'X':
		return 3
	case p.dialect == Lenient && in("GyYMLwWDdFEuaHkKhmsSzZ"):
		return maxPattern
	case p.dialect == Lenient:
		return 0
	case in("aFW"):
		return 1
	case in("dHkKhmswV"):
		return 2
	case in("D"):
		return 3
	case in("zO"):
		return 4
	case in("GMLQqEecZXx"):
		return 5
	case in("S"):
		return 9
	case in("yuYnNA"):
		return 19
	}
	return 0
}

var (
	eraNames     = []string{"Before Christ", "Anno Domini"}
	shortEras    = []string{"BC", "AD"}
	halfDayNames = []string{"AM", "PM"}
	quarterNames = []string{"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"}
	shortQuarter = []string{"Q1", "Q2", "Q3", "Q4"}
	monthNames   = []string{"January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December"}
	shortMonths  = []string{"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"}
	dayNames     = []string{"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"}
	shortDays    = []string{"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"}
)

// names returns the words for a field's values, from the value first on; or none, for a number.
func (p *Pattern) names(it *item) (short, long []string, first int64) {
	switch c := it.letter; {
	case c == 'a':
		return halfDayNames, halfDayNames, 0
	case c == 'G' && p.dialect == Lenient:
		return shortEras, shortEras, 0
	case c == 'G':
		return shortEras, eraNames, 0
	case c == 'E', it.count >= 3 && (c == 'e' || c == 'c'):
		return shortDays, dayNames, 1
	case it.count < 3:
	case c == 'M' || c == 'L':
		return shortMonths, monthNames, 1
	case c == 'Q' || c == 'q':
		return shortQuarter, quarterNames, 1
	}
	return nil, nil, 0
}

func (p *Pattern) isYear(c byte) bool { return c == 'y' || c == 'Y' || c == 'u' && p.dialect == Strict }

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func isDigit(c byte) bool { return c-'0' <= 9 }

func pow10(n int) int64 {
	p := int64(1)
	for range n {
		p *= 10
	}
	return p
}
