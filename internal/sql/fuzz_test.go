package sql

import (
	"errors"
	"strings"
	"testing"
)

// FuzzParse checks that a fault has a place, and that a statement means the same by itself and
// with a comment between any two tokens.
func FuzzParse(f *testing.F) {
	for _, c := range readCases(f) {
		script, _, _ := strings.Cut(c, "\n----\n")
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		statements, err := Parse("f", script)
		if fault := (*Error)(nil); err != nil && (!errors.As(err, &fault) || !strings.HasSuffix(err.Error(), "^")) {
			t.Fatalf("the error has no place: %v", err)
		}
		if err == nil && Incomplete(script+"\n;") {
			t.Fatal("a whole script is taken as incomplete")
		}
		var answers []string
		for _, s := range statements {
			text := s.Text()
			if spaced := withComments(t, text); !Same(text, spaced) || answer(spaced) != answer(text) {
				t.Fatalf("%q gives\n%s\nand with comments\n%s", text, answer(text), answer(spaced))
			}
			answers = append(answers, answer(text))
		}
		if apart := strings.Join(answers, "\n"); err == nil && apart != answer(script) {
			t.Fatalf("the script gives\n%s\nand its statements\n%s", answer(script), apart)
		}
	})
}

func withComments(t *testing.T, text string) string {
	tokens, err := lex(&source{text: text})
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	var spaced strings.Builder
	at := 0
	for _, token := range tokens {
		spaced.WriteString(text[at:token.to] + " /* ';` */ ")
		at = token.to
	}
	return spaced.String()
}

// FuzzQuote checks that any text comes back from its literal, and from its name.
func FuzzQuote(f *testing.F) {
	f.Add("it's `a` \\ -- /* ;\n")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(text, "?")
		statements, err := Parse("f", "SELECT "+Quote(text)+" AS "+QuoteName("n"+text))
		if err != nil {
			t.Fatal(err)
		}
		if item := statements[0].(*QueryStatement).Query.(*Select).Items[0]; item.Expr.(*Literal).Text != text || item.Alias.Name != "n"+text {
			t.Fatalf("got %v", item)
		}
	})
}
