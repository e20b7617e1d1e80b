package javaregex

import (
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// FuzzEnginesAgree checks a pattern's two translations against each other.
func FuzzEnginesAgree(f *testing.F) {
	for _, pattern := range []string{`(a+)|\bb.`, `(?i)[a-z&&[^b]]{1,2}?$`, `^\Qa.\E|\p{Lu}\x{e9}`, `(?x) (?<n>\w) \s* # note`, `(?m)^\d*(?=\R)\1?`} {
		f.Add(pattern, "aab Ab-é 12\n")
	}
	f.Cleanup(regexp2.StopTimeoutClock)
	f.Fuzz(func(t *testing.T, pattern, text string) {
		if !utf8.ValidString(pattern) || !utf8.ValidString(text) || len(pattern) > 100 || len(text) > 30 {
			return
		}
		re, err := Compile(pattern)
		if err != nil {
			return
		}
		if err := re.compileSlow(); err != nil {
			t.Fatalf("only the linear engine takes it: %v", err)
		}
		re.slow.MatchTimeout = 100 * time.Millisecond
		fast, fastErr := re.Find(text, 0, All)
		fast = slices.Clone(fast)
		if slow, err := re.findSlowly(text, 0, All); err == nil && fastErr == nil && !slices.Equal(fast, slow) {
			t.Fatalf("the matches are %v, but by backtracking %v", fast, slow)
		}
	})
}
