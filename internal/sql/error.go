package sql

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// source is one script.
type source struct {
	name, text string
	// secrets are the parts of text that no message may show.
	secrets []span
}

type span struct{ from, to int }

// Pos is a place in a script. Every node of the tree embeds one.
type Pos struct {
	source *source
	offset int
}

// At returns p, and so the position of any node.
func (p Pos) At() Pos { return p }

// Errorf returns an [*Error] at p.
func (p Pos) Errorf(format string, args ...any) error {
	return &Error{Pos: p, Err: fmt.Errorf(format, args...)}
}

// Wrap gives err the position p, unless it is nil or has one.
func (p Pos) Wrap(err error) error {
	if _, placed := err.(*Error); placed || err == nil { //nolint:errorlint // a wrapped position would be lost from the text
		return err
	}
	return &Error{Pos: p, Err: err}
}

// String returns file:line:column.
func (p Pos) String() string {
	if p.source == nil {
		return "?"
	}
	before := p.source.text[:p.offset]
	line, start := strings.Count(before, "\n")+1, strings.LastIndexByte(before, '\n')+1
	return fmt.Sprintf("%s:%d:%d", p.source.name, line, utf8.RuneCountInString(before[start:])+1)
}

// Error is a fault in a script, found by the parser or the planner.
type Error struct {
	Pos Pos
	Err error
	// cutShort is set if more text could mend the fault.
	cutShort bool
}

// Error gives the place and the message, then the script's line with a caret under the place.
func (e *Error) Error() string {
	if e.Pos.source == nil {
		return e.Err.Error()
	}
	return fmt.Sprintf("%s: %v\n%s", e.Pos, e.Err, e.Pos.excerpt())
}

func (e *Error) Unwrap() error { return e.Err }

const (
	// Mask stands for a secret.
	Mask = "******"
	// excerptWidth is about how many characters of a long line are shown, around the caret.
	excerptWidth = 140
)

func (p Pos) excerpt() string {
	from, to := p.source.lineAround(p.offset)
	line := []rune(p.source.masked(from, to))
	caret := min(utf8.RuneCountInString(p.source.masked(from, p.offset)), len(line))
	for i, r := range line {
		if unicode.IsControl(r) {
			line[i] = ' '
		}
	}
	if end := max(caret+excerptWidth/2, excerptWidth); len(line) > end {
		line = append(line[:end], '…')
	}
	if start := len(line) - 1 - excerptWidth; start > 0 {
		line, caret = append([]rune{'…'}, line[start:]...), caret-start+1
	}
	return "  " + strings.TrimRight(string(line), " ") + "\n  " + strings.Repeat(" ", caret) + "^"
}

// lineAround returns the line that holds a byte, or of a huge one a part that holds any secret near it.
func (s *source) lineAround(offset int) (from, to int) {
	const reach = 32 << 10
	from, to = max(offset-reach, 0), min(offset+reach, len(s.text))
	from += strings.LastIndexByte(s.text[from:offset], '\n') + 1
	if end := strings.IndexByte(s.text[offset:to], '\n'); end >= 0 {
		to = offset + end
	}
	return from, to
}

const (
	secretName  = `[\w.-]*(?i:password|passwd|secret|token|credential|jaas|user-info|(?:access|api|private)[._-]?key)[\w.-]*`
	secretValue = `((?:[^'\n]|'')*)`
)

// A script with a syntax error has no declared options, and its quotes may not pair up. So
// secrets are also found by their look. Each pattern's first group is the secret.
var secretPatterns = sync.OnceValue(func() []*regexp.Regexp {
	return []*regexp.Regexp{
		regexp.MustCompile(`'` + secretName + `(?:\s*=\s*|'\s+)['"]` + secretValue),
		regexp.MustCompile(secretName + `['"]\s*=\s*['"]?` + secretValue),
		regexp.MustCompile(`(?i:SET)\s+` + secretName + `\s*=\s*([^;\n]*)`),
		regexp.MustCompile(`://[^/\s:@']*:([^\s']*)@`),
		regexp.MustCompile(`(?i)[?&;](?:password|pwd|token|secret)=([^&;\s']*)`),
	}
})

// masked returns a part of the script with a Mask for each secret.
func (s *source) masked(from, to int) string {
	hidden := make([]bool, to-from)
	for _, secret := range s.hiddenIn(from, to) {
		for i := max(secret.from, from); i < min(secret.to, to); i++ {
			hidden[i-from] = true
		}
	}
	var shown []byte
	for i := range hidden {
		if !hidden[i] {
			shown = append(shown, s.text[from+i])
		} else if i == 0 || !hidden[i-1] {
			shown = append(shown, Mask...)
		}
	}
	return string(shown)
}

// hiddenIn returns the secrets that may touch a part of the script.
func (s *source) hiddenIn(from, to int) []span {
	_, to = s.lineAround(to)
	if from, _ = s.lineAround(from); from > 0 {
		from, _ = s.lineAround(from - 1) // an option's name may be on the line before its value
	}
	hidden := s.secrets[:len(s.secrets):len(s.secrets)]
	for _, pattern := range secretPatterns() {
		for _, m := range pattern.FindAllStringSubmatchIndex(s.text[from:to], -1) {
			hidden = append(hidden, span{from + m[2], from + m[3]})
		}
	}
	return hidden
}

func (p Pos) hidden() bool { return within(p.source.hiddenIn(p.offset, p.offset), p.offset) }

func within(spans []span, offset int) bool {
	for _, s := range spans {
		if s.from <= offset && offset < s.to {
			return true
		}
	}
	return false
}

// Hide keeps the option's value out of every later message that shows its line.
func (o Option) Hide() {
	if s := o.source; s != nil && !within(s.secrets, o.value.from) {
		s.secrets = append(s.secrets, o.value)
	}
}

// Shown returns the option's value with whatever looks like a secret masked.
func (o Option) Shown() string {
	before := Quote(o.Name) + "='"
	s := source{text: before + strings.ReplaceAll(o.Value, "'", "''")}
	return strings.ReplaceAll(s.masked(len(before), len(s.text)), "''", "'")
}

// Shown returns the statement's text with its secrets masked.
func (s *statement) Shown() string { return s.source.masked(s.offset, s.offset+len(s.text)) }
