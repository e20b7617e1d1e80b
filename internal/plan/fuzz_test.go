package plan_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var sqlWord = regexp.MustCompile(`'[^']*'|[\w.]+|\S`)

// FuzzPlan checks that a script is planned or refused at a place, and the same each time. Changed
// bytes seldom parse, so it also swaps, adds and drops whole words, four bytes of edits for each.
func FuzzPlan(f *testing.F) {
	tables, err := os.ReadFile("testdata/tables.sql")
	if err != nil {
		f.Fatal(err)
	}
	files, _ := filepath.Glob("testdata/*.txt")
	var known []string
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		for c := range strings.SplitSeq(string(text), "\n\n") {
			script, _, _ := strings.Cut(c, "\n----")
			f.Add(script, []byte{})
			known = append(known, sqlWord.FindAllString(script, -1)...)
		}
	}
	f.Fuzz(func(t *testing.T, script string, edits []byte) {
		if words := sqlWord.FindAllString(script, -1); len(edits) >= 4 && len(words) > 1 {
			for edit := range slices.Chunk(edits[:len(edits)/4*4], 4) {
				at, word := int(edit[0])%len(words), known[(int(edit[1])<<8|int(edit[2]))%len(known)]
				words[at] = []string{word, words[at] + " " + word, "", words[int(edit[2])%len(words)]}[edit[3]%4]
			}
			script = strings.Join(words, " ")
		}
		var first, second strings.Builder
		for _, out := range []*strings.Builder{&first, &second} {
			session := newSession(t, out, nil)
			prepare(session, out, string(tables))
			prepare(session, out, script)
		}
		if first.String() != second.String() || strings.Contains(first.String(), "with no position:") {
			t.Fatalf("%s\ngives\n%s\nand then\n%s", script, &first, &second)
		}
	})
}
