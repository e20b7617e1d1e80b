package shell

import (
	"slices"
	"strings"
	"unicode"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/settings"
	"github.com/pawl-sql/pawl/internal/sql"
)

// vocabulary is what a session knows by name.
type vocabulary interface {
	Tables() []string
	Columns(table string) []string
	Functions() []string
	Connectors() []connector.Connector
}

// choices are what may take the place of the word typed so far.
type choices struct {
	typed string
	list  []choice
}

type choice struct{ text, kind string }

func (c *choices) add(kind string, texts ...string) {
	for _, text := range texts {
		known := slices.ContainsFunc(c.list, func(other choice) bool { return other.text == text })
		if !known && strings.HasPrefix(strings.ToLower(text), strings.ToLower(c.typed)) && !strings.ContainsFunc(text, unicode.IsControl) {
			c.list = append(c.list, choice{text, kind})
		}
	}
}

// addNames puts backticks around the names that need them, or around all once the user has begun to.
func (c *choices) addNames(kind string, names []string) {
	for _, name := range names {
		if strings.HasPrefix(c.typed, "`") || sql.NeedsQuotes(name) {
			name = sql.QuoteName(name)
		}
		c.add(kind, name)
	}
}

// words are those of a statement, without its comments.
type words []string

func wordsOf(text string) words {
	return slices.DeleteFunc(wordPattern().FindAllString(text, -1), isComment)
}

// back returns the nth word from the end in capitals, or nothing.
func (w words) back(n int) string {
	if n < 1 || n > len(w) {
		return ""
	}
	return strings.ToUpper(w[len(w)-n])
}

func unquoted(word string) string {
	if inner, quoted := strings.CutPrefix(word, "`"); quoted {
		return strings.ReplaceAll(strings.TrimSuffix(inner, "`"), "``", "`")
	}
	return strings.Trim(word, "'")
}

// complete returns the choices at a cursor, given the text on each side of it.
func complete(v vocabulary, before, after string) (c choices) {
	earlier, later := wordsOf(before), wordsOf(after)
	for end := slices.Index(earlier, ";"); end >= 0; end = slices.Index(earlier, ";") {
		earlier = earlier[end+1:]
	}
	if end := slices.Index(later, ";"); end >= 0 {
		later = later[:end]
	}
	if n := len(earlier); n > 0 && strings.HasSuffix(before, earlier[n-1]) && isUnfinished(earlier[n-1]) {
		c.typed, earlier = earlier[n-1], earlier[:n-1]
	}
	statement := slices.Concat(earlier, later)
	switch previous := earlier.back(1); {
	case strings.HasPrefix(c.typed, "'"), len(earlier) == 1 && (previous == "SET" || previous == "RESET"):
		c.addOptions(v, earlier)
	case previous == "":
		c.add("keywords", "CREATE", "DESCRIBE", "DROP", "EXECUTE", "EXPLAIN", "INSERT", "RESET", "SELECT", "SET", "SHOW", "WITH")
	case previous == "." && len(earlier) > 1:
		c.addNames("columns", v.Columns(tableCalled(v.Tables(), statement, unquoted(earlier[len(earlier)-2]))))
	case slices.Contains([]string{"FROM", "JOIN", "INTO", "TABLE", "VIEW", "DESCRIBE"}, previous):
		if c.addNames("tables", v.Tables()); len(c.list) == 0 && c.typed != "" {
			c.add("keywords", keywords...)
		}
	default:
		tables := v.Tables()
		if named := slices.DeleteFunc(slices.Clone(tables), func(table string) bool { return !statement.names(table) }); len(named) > 0 {
			tables = named
		}
		for _, table := range tables {
			c.addNames("columns", v.Columns(table))
		}
		if c.typed != "" {
			c.addNames("tables", tables)
			c.add("keywords", keywords...)
			c.add("functions", v.Functions()...)
		}
	}
	return c
}

func isUnfinished(word string) bool {
	first := []rune(word)[0]
	if first == '\'' || first == '`' {
		return strings.Count(word, string(first))%2 == 1
	}
	return unicode.IsLetter(first) || first == '_'
}

func (w words) names(table string) bool {
	return slices.ContainsFunc(w, func(word string) bool { return unquoted(word) == table })
}

// tableCalled returns the table that name stands for: itself, or the last one before name is given as an alias.
func tableCalled(tables []string, statement words, name string) string {
	last := ""
	for i, word := range statement {
		if slices.Contains(tables, unquoted(word)) {
			last = unquoted(word)
		} else if unquoted(word) == name && last != "" && (i+1 == len(statement) || statement[i+1] != ".") {
			return last
		}
	}
	return name
}

// addOptions completes the string after the given words: a setting, a table's option, or the value of either.
func (c *choices) addOptions(v vocabulary, earlier words) {
	kind, declared := "settings", settings.Declared
	if first := earlier.back(len(earlier)); first == "CREATE" {
		kind, declared = "options", optionsOf(v.Connectors(), earlier)
	} else if first != "SET" && first != "RESET" {
		return
	}
	for _, option := range declared {
		switch {
		case option.Ignored || strings.Contains(option.Name, "*"):
		case earlier.back(1) != "=":
			c.add(kind, sql.Quote(option.Name))
		case strings.EqualFold(earlier.back(2), sql.Quote(option.Name)):
			for _, value := range settings.Choices(option) {
				c.add("values", sql.Quote(value))
			}
		}
	}
}

// optionsOf returns the options that a CREATE TABLE takes, given those that it has so far.
func optionsOf(connectors []connector.Connector, statement words) []connector.Option {
	given := map[string]string{}
	for i := 2; i < len(statement); i++ {
		if statement[i-1] == "=" {
			given[unquoted(statement[i-2])] = unquoted(statement[i])
		}
	}
	options := []connector.Option{{Name: "connector"}}
	for _, c := range connectors {
		if options[0].Choices = append(options[0].Choices, c.Name); c.Name != given["connector"] {
			continue
		}
		if options = append(options, c.Options...); c.MoreOptions != nil {
			more, _ := c.MoreOptions(given) // an unfinished statement may give none
			options = append(options, more...)
		}
	}
	return options
}
