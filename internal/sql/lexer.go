package sql

import (
	"encoding/hex"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

type tokenKind uint8

const (
	endToken tokenKind = iota
	wordToken
	quotedToken
	numberToken
	stringToken
	unicodeToken // U&'…', whose escapes wait for a possible UESCAPE
	binaryToken
	symbolToken
)

type token struct {
	kind tokenKind
	span
	// text is the value, without quotes or escapes.
	text string
	// key is what the grammar matches: a word in capitals, or a symbol.
	key string
	// partner is the index of the ")" that closes a "(", or 0.
	partner int
}

var symbols = []string{"<>", "!=", "<=", ">=", "||", "=>", "(", ")", "[", "]", ",", ";", ".", "+", "-", "*", "/", "%", "=", "<", ">", "?", "{", "}", "|", "^", ":"}

type lexer struct {
	*source
	at     int
	inHint bool
}

// lex returns the tokens of a script, of which the last is an endToken. It counts them first, so
// that refusing a script takes no memory.
func lex(s *source) ([]token, error) {
	count := 0
	if err := eachToken(s, func(token) { count++ }); err != nil {
		return nil, err
	}
	tokens, end := make([]token, 0, count+1), 0
	var open []int
	err := eachToken(s, func(t token) {
		switch {
		case t.key == "(":
			open = append(open, len(tokens))
		case t.key == ")" && len(open) > 0:
			tokens[open[len(open)-1]].partner, open = len(tokens), open[:len(open)-1]
		case t.key == ";":
			open = open[:0]
		}
		tokens, end = append(tokens, t), t.to
	})
	if count == 0 {
		end = len(s.text)
	}
	return append(tokens, token{span: span{end, end}}), err
}

func eachToken(s *source, visit func(token)) error {
	l, length, depth := lexer{source: s}, 0, 0
	for {
		if err := l.skipBlanks(); err != nil || l.at == len(s.text) {
			return err
		}
		from := l.at
		t, err := l.next()
		switch length++; {
		case err != nil:
		case t.key == ";":
			length, depth = 0, 0
		case length > maxTokens:
			err = errTooLong
		case t.key == "(" && depth == maxDepth:
			err = errTooDeep
		case t.key == "(":
			depth++
		case t.key == ")":
			depth = max(depth-1, 0)
		}
		if err != nil {
			return Pos{s, from}.Wrap(err)
		}
		t.span = span{from, l.at}
		visit(t)
	}
}

func (l *lexer) unclosed(what string) error {
	closer := map[string]string{"string": "', and write a quote inside it twice", "name": "`", "comment": "*/"}[what]
	return &Error{Pos: Pos{l.source, l.at}, Err: errors.New("this " + what + " is never closed; end it with " + closer), cutShort: true}
}

func (l *lexer) skipBlanks() error {
	for {
		rest := strings.TrimLeftFunc(l.text[l.at:], func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
		l.at = len(l.text) - len(rest)
		switch {
		case strings.HasPrefix(rest, "--"), strings.HasPrefix(rest, "//"):
			end := strings.IndexAny(rest, "\r\n")
			if end < 0 {
				end = len(rest)
			}
			l.at += end
		case strings.HasPrefix(rest, "/*") && !strings.HasPrefix(rest, "/*+"):
			end := strings.Index(rest[2:], "*/")
			if end < 0 {
				return l.unclosed("comment")
			}
			l.at += end + 4
		default:
			return nil
		}
	}
}

func isDigit(s string, i int) bool { return i < len(s) && '0' <= s[i] && s[i] <= '9' }

func inWord(r rune) bool {
	return r == '_' || r == '$' || unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}

func hasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

func (l *lexer) next() (token, error) {
	rest := l.text[l.at:]
	first, _ := utf8.DecodeRuneInString(rest)
	switch {
	case first == '\'':
		return l.quoted(stringToken, 0, "string")
	case first == '`':
		return l.quoted(quotedToken, 0, "name")
	case hasPrefixFold(rest, "n'"):
		return l.quoted(stringToken, 1, "string")
	case hasPrefixFold(rest, "u&'"):
		return l.quoted(unicodeToken, 2, "string")
	case hasPrefixFold(rest, "e'"):
		return l.escaped()
	case hasPrefixFold(rest, "x'"):
		t, err := l.quoted(binaryToken, 1, "string")
		if err != nil {
			return t, err
		}
		value, err := hex.DecodeString(strings.ReplaceAll(t.text, " ", ""))
		if err != nil {
			return t, errors.New("a binary literal takes pairs of hexadecimal digits, as in x'0AFF'")
		}
		return token{kind: binaryToken, text: string(value)}, nil
	case isDigit(rest, 0), first == '.' && isDigit(rest, 1):
		return l.number(), nil
	case inWord(first):
		word := rest[:len(rest)-len(strings.TrimLeftFunc(rest, inWord))]
		l.at += len(word)
		return token{kind: wordToken, text: word, key: strings.ToUpper(word)}, nil
	case strings.HasPrefix(rest, "/*+"):
		l.inHint = true
		return l.symbol("/*+"), nil
	case l.inHint && strings.HasPrefix(rest, "*/"):
		l.inHint = false
		return l.symbol("*/"), nil
	}
	if i := slices.IndexFunc(symbols, func(s string) bool { return strings.HasPrefix(rest, s) }); i >= 0 {
		return l.symbol(symbols[i]), nil
	}
	return token{}, strayCharacter(first)
}

func (l *lexer) symbol(text string) token {
	l.at += len(text)
	return token{kind: symbolToken, text: text, key: text}
}

// quoted reads text between quotes, in which a doubled quote stands for one.
func (l *lexer) quoted(kind tokenKind, prefix int, what string) (token, error) {
	start := l.at + prefix + 1
	quote := l.text[start-1 : start]
	for end := start; ; end += 2 {
		n := strings.Index(l.text[end:], quote)
		if n < 0 {
			return token{}, l.unclosed(what)
		}
		if end += n; !strings.HasPrefix(l.text[end+1:], quote) {
			l.at = end + 1
			return token{kind: kind, text: strings.ReplaceAll(l.text[start:end], quote+quote, quote)}, nil
		}
	}
}

// escaped reads E'…', which has C's escapes.
func (l *lexer) escaped() (token, error) {
	var value strings.Builder
	for rest := l.text[l.at+2:]; rest != ""; {
		if strings.HasPrefix(rest, "''") {
			rest = `\'` + rest[2:]
		} else if rest[0] == '\'' {
			l.at = len(l.text) - len(rest) + 1
			return token{kind: stringToken, text: value.String()}, nil
		}
		r, _, tail, err := strconv.UnquoteChar(rest, '\'')
		if err != nil {
			return token{}, errors.New(`this string has a bad escape; write a backslash as \\`)
		}
		value.WriteRune(r)
		rest = tail
	}
	return token{}, l.unclosed("string")
}

func (l *lexer) number() token {
	s, end := l.text, l.at
	digits := func() {
		for isDigit(s, end) {
			end++
		}
	}
	if digits(); strings.HasPrefix(s[end:], ".") {
		end++
		digits()
	}
	if hasPrefixFold(s[end:], "e") && isDigit(s, end+1) || (hasPrefixFold(s[end:], "e+") || hasPrefixFold(s[end:], "e-")) && isDigit(s, end+2) {
		end += 2
		digits()
	}
	t := token{kind: numberToken, text: s[l.at:end]}
	l.at = end
	return t
}

// unescapeUnicode resolves \0041 and \+000041, where escape stands for the backslash.
func unescapeUnicode(text, escape string) (string, bool) {
	var units []uint16
	for {
		before, after, found := strings.Cut(text, escape)
		if units = append(units, utf16.Encode([]rune(before))...); !found {
			return string(utf16.Decode(units)), true
		}
		if rest, doubled := strings.CutPrefix(after, escape); doubled {
			units, text = append(units, utf16.Encode([]rune(escape))...), rest
			continue
		}
		width := 4
		if rest, long := strings.CutPrefix(after, "+"); long {
			after, width = rest, 6
		}
		code, err := strconv.ParseUint(after[:min(width, len(after))], 16, 21)
		if err != nil || len(after) < width || code > unicode.MaxRune {
			return "", false
		}
		if text = after[width:]; code <= 0xffff {
			units = append(units, uint16(code))
		} else {
			units = utf16.AppendRune(units, rune(code))
		}
	}
}

// Quote spells text as a string literal.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// QuoteName spells a name in backticks.
func QuoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Same reports whether two texts differ only in white space and comments.
func Same(a, b string) bool {
	first, errA := lex(&source{text: a})
	second, errB := lex(&source{text: b})
	return errA == nil && errB == nil && slices.EqualFunc(first, second, func(x, y token) bool { return x.kind == y.kind && x.text == y.text })
}
