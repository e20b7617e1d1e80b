package sql

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// Piece is a statement of a script, or what could be saved of one that has a fault.
type Piece struct {
	// Statement is nil if a fault leaves none.
	Statement Statement
	Fault     error
	// Names are those that a faulty statement may have been meant to create.
	Names []string
	// Stray is set for an insert of a statement set that has a fault elsewhere.
	Stray bool
}

// mostFaults ends the search in a file that is not SQL at all.
const mostFaults = 50

// ParseAll is Parse that goes on after a fault, at the next statement.
func ParseAll(fileName, text string) (pieces []Piece) {
	statements, err := Parse(fileName, text)
	for _, s := range statements {
		pieces = append(pieces, Piece{Statement: s})
	}
	var first *Error
	if !errors.As(err, &first) {
		return pieces
	}
	s := first.Pos.source
	tokens, slips := lexAround(s)
	if tokens == nil || !utf8.ValidString(text) {
		return []Piece{{Fault: first}}
	}
	p := parser{source: s, tokens: tokens}
	for faults, stray := 0, false; faults < mostFaults; {
		for p.accept(";") {
		}
		if stray && p.accept("END") {
			stray = false
			continue
		}
		if p.peek().kind == endToken {
			break
		}
		from := p.next
		piece := p.piece()
		if piece.Stray = stray; piece.Statement == nil {
			p.skipStatement()
			piece.Names = namesIn(tokens[from:p.next])
			isSet := slices.ContainsFunc(tokens[from:min(from+2, p.next)], func(t token) bool { return t.key == "STATEMENT" })
			stray = stray || isSet && tokens[p.next-1].key != "END"
		}
		for _, slip := range slices.Backward(slips) {
			if at := slip.Pos.offset; tokens[from].from <= at && at < tokens[p.next-1].to {
				piece.Statement, piece.Fault = nil, slip
			}
		}
		if pieces = append(pieces, piece); piece.Fault != nil {
			faults++
		}
	}
	return pieces
}

// lexAround reads a character that has no place in SQL as "?", so that the other statements can be
// parsed. It returns no tokens after a fault that spoils the rest.
func lexAround(s *source) (tokens []token, slips []*Error) {
	mended := &source{name: s.name, text: s.text}
	for {
		tokens, err := lex(mended)
		var slip *Error
		if !errors.As(err, &slip) {
			return tokens, slips
		}
		at := slip.Pos.offset
		slip.Pos.source = s
		if slips = append(slips, slip); slip.cutShort || len(slips) > 20*mostFaults || at >= len(s.text) {
			return nil, nil
		}
		_, size := utf8.DecodeRuneInString(mended.text[at:])
		mended.text = mended.text[:at] + strings.Repeat("?", size) + mended.text[at+size:]
	}
}

var openingWords = []string{"CREATE", "DROP", "INSERT", "SET", "RESET", "EXECUTE", "BEGIN", "SHOW", "DESCRIBE", "EXPLAIN"}

// piece parses one statement. One that lacks only its semicolon is kept.
func (p *parser) piece() (piece Piece) {
	defer func() {
		if fault := recover(); fault != nil {
			failure, ok := fault.(*Error)
			if !ok {
				panic(fault)
			}
			if p.depth, piece.Fault = 0, failure; !p.isAny(openingWords...) {
				piece.Statement = nil
			}
		}
	}()
	p.setOperators = 0
	piece.Statement = p.statement()
	p.endStatement()
	return piece
}

func (p *parser) skipStatement() {
	for p.take(); !p.atStatementEnd() && p.tokens[p.next-1].key != ";"; {
		p.take()
	}
}

// namesIn finds what a statement would create, even if one of its first words is misspelt.
func namesIn(tokens []token) (names []string) {
	for i, t := range tokens {
		if i > 0 && t.isName() && (slices.Contains([]string{"TABLE", "VIEW", "EXISTS"}, tokens[i-1].key) || i == 2 && tokens[0].key == "CREATE") {
			for ; i+2 < len(tokens) && tokens[i+1].key == "."; i += 2 {
				t = tokens[i+2]
			}
			names = append(names, t.text)
		}
	}
	return names
}
