package javaregex

import (
	"math"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// landmark is plain text that every match holds. Searching for it is many times faster than running
// the pattern, which then need not begin at the start, or run at all.
type landmark struct {
	text string
	// lead is the most bytes of a match that come before it.
	lead int
}

// unbounded is more bytes than any text has, and can still be multiplied by the greatest count of a repeat.
const unbounded = math.MaxInt / 1024

// landmarkOf picks the longest plain text that is a part of the pattern's top level.
func landmarkOf(tree *syntax.Regexp) (best landmark) {
	lead := 0
	var visit func(*syntax.Regexp)
	visit = func(part *syntax.Regexp) {
		if part.Op == syntax.OpConcat || part.Op == syntax.OpCapture {
			for _, sub := range part.Sub {
				visit(sub)
			}
			return
		}
		// The replacement character also matches bytes that are not UTF-8.
		plain := part.Op == syntax.OpLiteral && part.Flags&syntax.FoldCase == 0 && !slices.Contains(part.Rune, utf8.RuneError)
		if text := string(part.Rune); plain && len(text) > len(best.text) {
			best = landmark{text, lead}
		}
		lead = min(lead+longest(part), unbounded)
	}
	visit(tree)
	return best
}

// longest returns at least the bytes of a pattern's longest match.
func longest(tree *syntax.Regexp) (n int) {
	switch tree.Op {
	case syntax.OpLiteral:
		return utf8.UTFMax * len(tree.Rune)
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return utf8.UTFMax
	case syntax.OpStar, syntax.OpPlus:
		return unbounded
	case syntax.OpRepeat:
		if tree.Max < 0 {
			return unbounded
		}
		return min(tree.Max*longest(tree.Sub[0]), unbounded)
	}
	for _, sub := range tree.Sub {
		n = min(n+longest(sub), unbounded)
	}
	return n
}

// start returns a place in s from which a search finds just what it would from 0, or -1 if there
// is no match. It is a character before any match can begin, for anchors to look back at.
func (l landmark) start(s string) int {
	at := strings.Index(s, l.text)
	if at < 0 {
		return -1
	}
	at = max(at-l.lead-1, 0)
	for at > 0 && !utf8.RuneStart(s[at]) {
		at--
	}
	return at
}
