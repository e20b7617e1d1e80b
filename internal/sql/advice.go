package sql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/pawl-sql/pawl/internal/suggest"
)

// What the parser most often expects and does not find.
const (
	aSemicolon     = `";"`
	aCommaOrCloser = `"," or ")"`
	aString        = "a string in single quotes"
)

// advise returns how to mend the script at the next token, or "". A word near one of the keywords
// is taken for a slip.
func (p *parser) advise(expected string, keywords []string) string {
	before, t := p.tokens[max(p.next-1, 0)], p.peek()
	if habit := p.habit(before, t); habit != "" {
		return "; " + habit
	}
	if t.kind == wordToken && !slices.Contains(keywords, t.key) {
		// A misspelt keyword passes as an alias, and the fault shows one word later.
		if keyword, ok := suggest.Nearest(before.text, keywords); ok && p.next > 1 && before.isName() && p.tokens[p.next-2].endsValue() {
			return fmt.Sprintf("; did you mean %q for %q?", keyword, before.text)
		}
		if advice := suggest.DidYouMean(t.text, keywords); advice != "" {
			return advice
		}
	}
	switch {
	case before.key == "," && p.isAny(")", "FROM", "WHERE", "GROUP", "ORDER", ";"):
		return "; remove the comma before it"
	case expected == aString && (t.kind == wordToken || t.kind == numberToken || t.kind == quotedToken):
		return "; put single quotes around it, whatever its type"
	case expected == aSemicolon && p.isAny("SELECT", "INSERT", "CREATE", "DROP", "SET", "EXECUTE", "BEGIN", "EXPLAIN", "SHOW"):
		return "; end the statement before it with a semicolon"
	case expected == aSemicolon && t.key == ")":
		return "; it closes no parenthesis, so remove it"
	case expected == aCommaOrCloser && p.atStatementEnd():
		return "; close the parenthesis"
	case (expected == aSemicolon || expected == aCommaOrCloser) && (t.isName() || p.isString()):
		return "; add a comma before it if it begins the next item"
	}
	return ""
}

// endsValue reports whether an alias may follow with no AS.
func (t token) endsValue() bool {
	return t.isName() || t.kind != wordToken && t.kind != symbolToken || slices.Contains([]string{")", "]", "END", "NULL"}, t.key)
}

// habit recognises the spellings of other dialects.
func (p *parser) habit(before, t token) string {
	switch {
	case p.is(":", ":"):
		return "write CAST(value AS type) in place of ::"
	case before.key == "=" && t.key == "=":
		return "write = in place of =="
	case before.key == "TOP" && t.kind == numberToken:
		return "end the query with LIMIT in place of TOP"
	case t.key == "ILIKE":
		return "write LOWER(a) LIKE LOWER(b)"
	case t.key == "DEFAULT":
		return "a column has no default, so use COALESCE in the query"
	case before.kind == stringToken && p.tokens[max(p.next-2, 0)].key == "INTERVAL" && strings.ContainsFunc(before.text, unicode.IsLetter):
		return "put the unit after the quotes, as in INTERVAL '1' DAY"
	}
	return ""
}

// strayCharacter explains a character that begins no token.
func strayCharacter(c rune) error {
	switch c {
	case '‘', '’', '“', '”':
		return errors.New("this is a typographic quote: write a string as 'text'")
	case '"':
		return errors.New("double quotes mean nothing here: write a string as 'text' and a name as `name`")
	case '&':
		return errors.New("unexpected character; write AND in place of &&")
	case '!':
		return errors.New("unexpected character; write NOT in place of it")
	case '#':
		return errors.New("unexpected character; begin a comment with --")
	}
	return errors.New("unexpected character")
}
