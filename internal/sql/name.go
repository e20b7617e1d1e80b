package sql

// NeedsQuotes reports whether a name can be written only in backticks.
func NeedsQuotes(name string) bool {
	tokens, err := lex(&source{text: name})
	return err != nil || tokens[0].text != name || !tokens[0].isName()
}
