// Package javaregex matches regular expressions written in Java's syntax.
//
// A pattern is translated for Go's regexp, which takes linear time. Where that cannot give Java's
// answer (look-around, back-references, possessive repeats, and a few anchors and empty matches),
// a backtracking engine runs under a time limit.
package javaregex

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

const (
	timeLimit  = 2 * time.Second
	maxPattern = 64 << 10
)

// ErrUnsupported marks a pattern that cannot be compiled here although Java might take it.
var ErrUnsupported = errors.New("not supported")

// ErrTooCostly is the failure of a match that backtracked too much.
var ErrTooCostly = errors.New("the regular expression backtracks too much on this text; avoid nested repeats such as (a+)+")

// Regexp is a compiled pattern. It is for one goroutine at a time.
type Regexp struct {
	translation
	literal  string         // all that the pattern matches, if it is plain text
	linear   *regexp.Regexp // nil if Go cannot run the pattern
	landmark landmark
	canEmpty bool
	slow     *regexp2.Regexp // compiled when first needed
	runes    []rune
	starts   []int
	spans    []int
}

// Compile reads a pattern.
func Compile(pattern string) (*Regexp, error) {
	if len(pattern) > maxPattern {
		return nil, fmt.Errorf("%w: a regular expression longer than %d bytes", ErrUnsupported, maxPattern)
	}
	r, err := compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("bad regular expression '%s': %w", pattern, err)
	}
	return r, nil
}

func compile(pattern string) (*Regexp, error) {
	t, err := translate(pattern)
	if err != nil {
		return nil, err
	}
	r := &Regexp{translation: t}
	tree, err := syntax.Parse(t.forLinear, syntax.Perl)
	if t.backtracks || err != nil {
		return r, r.compileSlow()
	}
	if r.linear, err = regexp.Compile(t.forLinear); err != nil {
		return nil, err
	}
	r.landmark = landmarkOf(tree)
	if r.canEmpty = canBeEmpty(tree); tree.Op == syntax.OpLiteral && tree.Flags&syntax.FoldCase == 0 {
		r.literal = string(tree.Rune)
	}
	return r, nil
}

func (r *Regexp) compileSlow() (err error) {
	if r.slow, err = regexp2.Compile(r.forSlow); err != nil {
		// The engine's message would quote the translation, which the user never wrote.
		return ErrUnsupported
	}
	r.slow.MatchTimeout = timeLimit
	return nil
}

func canBeEmpty(tree *syntax.Regexp) bool {
	switch tree.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpNoMatch:
		return false
	case syntax.OpAlternate:
		return slices.ContainsFunc(tree.Sub, canBeEmpty)
	case syntax.OpRepeat:
		return tree.Min == 0 || canBeEmpty(tree.Sub[0])
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return !slices.ContainsFunc(tree.Sub, func(sub *syntax.Regexp) bool { return !canBeEmpty(sub) })
	}
	return true
}

// Groups returns the number of capturing groups.
func (r *Regexp) Groups() int { return r.groups }

// isLinearOn reports whether Go's anchors mean on s what Java's do: Java's $ also holds before a
// last line break, and its \b knows the letters of every script.
func (r *Regexp) isLinearOn(s string) bool {
	if r.linear == nil {
		return false
	}
	if last, _ := utf8.DecodeLastRuneInString(s); r.endAnchor && strings.ContainsRune(lineBreaks, last) {
		return false
	}
	return !r.wordAnchor || utf8.RuneCountInString(s) == len(s)
}

// Match reports whether some part of s matches.
func (r *Regexp) Match(s string) (bool, error) {
	if r.isLinearOn(s) {
		from := r.landmark.start(s)
		return from >= 0 && r.linear.MatchString(s[from:]), nil
	}
	spans, err := r.findSlowly(s, 0, 1)
	return len(spans) > 0, err
}

// All, as a limit, asks for every match.
const All = -1

// Find returns the start and end in bytes of one group of each match, up to limit matches. Group 0
// is the whole match, and a group that took no part is at -1. The next call reuses the result.
func (r *Regexp) Find(s string, group, limit int) ([]int, error) {
	r.spans = r.spans[:0]
	switch {
	case r.literal != "":
		for end := 0; len(r.spans) != 2*limit; {
			at := strings.Index(s[end:], r.literal)
			if at < 0 {
				break
			}
			end += at + len(r.literal)
			r.spans = append(r.spans, end-len(r.literal), end)
		}
	case !r.isLinearOn(s), r.canEmpty && limit != 1: // Go skips an empty match that touches the one before
		return r.findSlowly(s, group, limit)
	default:
		r.findLinearly(s, group, limit)
	}
	return r.spans, nil
}

func (r *Regexp) findLinearly(s string, group, limit int) {
	from := r.landmark.start(s)
	if from < 0 {
		return
	}
	var matches [][]int
	switch {
	case group == 0:
		matches = r.linear.FindAllStringIndex(s[from:], limit)
	case limit != 1:
		matches = r.linear.FindAllStringSubmatchIndex(s[from:], limit)
	default: // it allocates less
		if match := r.linear.FindStringSubmatchIndex(s[from:]); match != nil {
			matches = [][]int{match}
		}
	}
	for _, match := range matches {
		if start, end := match[2*group], match[2*group+1]; start < 0 {
			r.spans = append(r.spans, -1, -1)
		} else {
			r.spans = append(r.spans, from+start, from+end)
		}
	}
}

func (r *Regexp) findSlowly(s string, group, limit int) ([]int, error) {
	if r.slow == nil {
		if err := r.compileSlow(); err != nil {
			return nil, err
		}
	}
	r.runes, r.starts, r.spans = r.runes[:0], r.starts[:0], r.spans[:0]
	for at, c := range s {
		r.runes, r.starts = append(r.runes, c), append(r.starts, at)
	}
	r.starts = append(r.starts, len(s))
	// The engine's limit is for each match; this one is for all of them.
	began, late := time.Now(), false
	err := r.slow.FindRunesMatches(r.runes, 0, func(m regexp2.MatchView) bool {
		if at, n, ok := m.GroupRange(group); ok {
			r.spans = append(r.spans, r.starts[at], r.starts[at+n])
		} else {
			r.spans = append(r.spans, -1, -1)
		}
		late = time.Since(began) > 2*timeLimit
		return len(r.spans) != 2*limit && !late
	})
	if err != nil || late {
		return nil, ErrTooCostly
	}
	return r.spans, nil
}
