// Package sql turns the text of a Flink SQL script into trees that know their positions.
package sql

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Parse returns the statements of a script. Its error is an [*Error].
func Parse(fileName, text string) (statements []Statement, err error) {
	if strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return nil, Pos{&source{name: fileName}, 0}.Errorf("the script is saved as UTF-16; save it as UTF-8")
	}
	s := &source{name: fileName, text: strings.TrimPrefix(text, "\ufeff")}
	for i, r := range s.text {
		if r == utf8.RuneError && !strings.HasPrefix(s.text[i:], "\ufffd") {
			return nil, Pos{s, i}.Errorf("this byte is not UTF-8; save the script as UTF-8")
		}
	}
	tokens, err := lex(s)
	if err != nil {
		return nil, err
	}
	defer func() {
		if fault := recover(); fault != nil {
			failure, ok := fault.(*Error)
			if !ok {
				panic(fault)
			}
			statements, err = nil, failure
		}
	}()
	p := parser{source: s, tokens: tokens}
	for {
		for p.accept(";") {
		}
		if p.peek().kind == endToken {
			return statements, nil
		}
		p.setOperators = 0
		statements = append(statements, p.statement())
		p.endStatement()
	}
}

func (p *parser) endStatement() {
	if !p.atStatementEnd() {
		p.expected(aSemicolon, "FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "JOIN", "UNION", "WITH")
	}
}

// Incomplete reports whether a prompt should read on: text ends inside a statement, a statement
// set, a string or a comment.
func Incomplete(text string) bool {
	tokens, err := lex(&source{text: text})
	if err == nil {
		if len(tokens) > 1 && tokens[len(tokens)-2].key != ";" {
			return true
		}
		_, err = Parse("", text)
	}
	var fault *Error
	return errors.As(err, &fault) && fault.cutShort
}

// parser descends recursively. A fault panics with an *Error, which Parse recovers.
type parser struct {
	*source
	tokens []token
	next   int
	depth  int
	// setOperators counts those of the statement.
	setOperators int
}

func (p *parser) ahead(n int) token { return p.tokens[min(p.next+n, len(p.tokens)-1)] }
func (p *parser) peek() token       { return p.ahead(0) }
func (p *parser) pos() Pos          { return Pos{p.source, p.peek().from} }

func (p *parser) take() token {
	t := p.peek()
	p.next = min(p.next+1, len(p.tokens)-1)
	return t
}

// startsLine reports whether a line ends between the last token taken and the next.
func (p *parser) startsLine() bool {
	return p.next > 0 && strings.Contains(p.text[p.tokens[p.next-1].to:p.peek().from], "\n")
}

// is reports whether the next tokens are the given keywords or symbols.
func (p *parser) is(keys ...string) bool {
	for i, key := range keys {
		if p.ahead(i).key != key {
			return false
		}
	}
	return true
}

func (p *parser) isAny(keys ...string) bool { return slices.Contains(keys, p.peek().key) }

func (p *parser) accept(keys ...string) bool {
	if !p.is(keys...) {
		return false
	}
	p.next += len(keys)
	return true
}

// acceptAny takes one of the given phrases and returns it, or returns "".
func (p *parser) acceptAny(phrases ...string) string {
	for _, phrase := range phrases {
		if key := p.peek().key; key != "" && strings.HasPrefix(phrase, key) && p.accept(strings.Split(phrase, " ")...) {
			return phrase
		}
	}
	return ""
}

func (p *parser) expect(keys ...string) {
	for _, key := range keys {
		if p.accept(key) {
			continue
		}
		if inWord(rune(key[0])) {
			p.expected(key, key)
		}
		p.expected(strconv.Quote(key))
	}
}

func (p *parser) expectAny(phrases ...string) string {
	phrase := p.acceptAny(phrases...)
	if phrase == "" {
		p.expected(strings.Join(phrases[:len(phrases)-1], ", ")+" or "+phrases[len(phrases)-1], phrases...)
	}
	return phrase
}

func (p *parser) fail(at Pos, format string, args ...any) {
	panic(&Error{Pos: at, Err: fmt.Errorf(format, args...)})
}

// expected fails at the next token, which might have been one of the keywords.
func (p *parser) expected(what string, keywords ...string) {
	t := p.peek()
	found, advice := strconv.Quote(t.text), p.advise(what, keywords)
	switch {
	case t.kind == endToken:
		found = "the end of the script"
	case t.kind == stringToken, t.kind == unicodeToken, t.kind == binaryToken:
		found = "a string"
	case t.key == "/*+":
		found, advice = "a hint", "; a hint follows SELECT or the name of a table"
	case p.pos().hidden():
		found, advice = "something else", "; put a secret in single quotes, and write a quote inside it twice"
	}
	panic(&Error{Pos: p.pos(), Err: fmt.Errorf("expected %s but found %s%s", what, found, advice), cutShort: t.kind == endToken})
}

// descend counts one level of nesting. The caller defers restoring the depth.
func (p *parser) descend() {
	if p.depth++; p.depth > maxDepth {
		p.fail(p.pos(), "%w", errTooDeep)
	}
}

func (p *parser) restore(depth int) { p.depth = depth }

// textFrom returns the script from a token up to the last one taken.
func (p *parser) textFrom(first int) string {
	return p.text[p.tokens[first].from:p.tokens[p.next-1].to]
}

// list reads items with commas between them.
func list[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

// parenthesized reads a list in parentheses.
func parenthesized[T any](p *parser, item func() T) []T {
	p.expect("(")
	items := list(p, item)
	if !p.accept(")") {
		p.expected(aCommaOrCloser)
	}
	return items
}

// reserved holds only the words that would make the grammar ambiguous as names. Flink reserves
// many more, and so its scripts parse here.
var reserved = strings.Fields(`ALL AND AS BETWEEN BY CASE CREATE CROSS DISTINCT ELSE END EXCEPT EXISTS FALSE FETCH FOR FROM FULL
	GROUP HAVING IN INNER INSERT INTERSECT INTO IS JOIN LATERAL LEFT LIKE LIMIT MATCH_RECOGNIZE NATURAL NOT NULL ON OR ORDER OUTER OVER
	QUALIFY RIGHT SELECT TABLE TABLESAMPLE THEN TRUE UNION USING VALUES WHEN WHERE WINDOW WITH`)

func (t token) isName() bool {
	return t.kind == quotedToken || t.kind == wordToken && !slices.Contains(reserved, t.key)
}

func (p *parser) ident() Ident {
	t := p.peek()
	if t.kind == wordToken && !t.isName() {
		p.fail(p.pos(), "expected a name but found the keyword %s; as a name it is written %s", t.key, QuoteName(t.text))
	}
	return p.anyIdent()
}

// anyIdent reads a name where no keyword could stand.
func (p *parser) anyIdent() Ident {
	if t := p.peek(); t.kind != wordToken && t.kind != quotedToken || t.text == "" {
		p.expected("a name")
	}
	return Ident{p.pos(), p.take().text}
}

func (p *parser) path() Path {
	path := Path{p.ident()}
	for p.accept(".") {
		path = append(path, p.anyIdent())
	}
	return path
}

func (p *parser) isString() bool {
	return p.peek().kind == stringToken || p.peek().kind == unicodeToken
}

func (p *parser) string() string {
	if !p.isString() {
		p.expected(aString)
	}
	at, t := p.pos(), p.take()
	if t.kind == stringToken {
		return t.text
	}
	escape := `\`
	if p.accept("UESCAPE") {
		if escape = p.string(); utf8.RuneCountInString(escape) != 1 {
			p.fail(at, "UESCAPE takes one character")
		}
	}
	text, ok := unescapeUnicode(t.text, escape)
	if !ok {
		p.fail(at, "this string has a bad escape; write %s0041 or %s+01F600", escape, escape)
	}
	return text
}

func (p *parser) integer() int64 {
	n, err := strconv.ParseInt(p.peek().text, 10, 64)
	if p.peek().kind != numberToken || err != nil {
		p.expected("a whole number")
	}
	p.take()
	return n
}
