package plan

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/refuse"
	"github.com/pawl-sql/pawl/internal/sql"
)

const connectorOption = "connector"

// engineOptions are those that every table takes, unless its connector declares them itself.
var engineOptions = slices.Concat([]connector.Option{
	{Name: connectorOption, Doc: "the system that holds the table; by default the embedded store"},
	{Name: "scan.parallelism", Ignored: true, Doc: "every step of a job runs on all its workers"},
	{Name: "sink.parallelism", Ignored: true, Doc: "every step of a job runs on all its workers"},
	{Name: "lookup.async", Ignored: true, Doc: "lookups are always batched and concurrent"},
}, lookupOptions)

// blame places a connector's error at the option that it names, or else at the given place.
func (t *table) blame(at sql.Pos, err error) error {
	return blameOption(at, t.given, "table "+t.Name, err)
}

func blameOption(at sql.Pos, given []sql.Option, owner string, err error) error {
	var fault *connector.OptionError
	if errors.As(err, &fault) {
		if option, ok := findOption(given, fault.Name); ok {
			at = option.Pos
		}
	}
	return at.Errorf("%s: %w", owner, err)
}

// findOption returns the last option of a name, which is the one that counts.
func findOption(options []sql.Option, name string) (sql.Option, bool) {
	for _, option := range slices.Backward(options) {
		if option.Name == name {
			return option, true
		}
	}
	return sql.Option{}, false
}

func (b *binder) resolveOptions(t *table, p purpose) error {
	given := map[string]string{}
	var unset error
	for _, option := range t.given {
		var err error
		if given[option.Name], err = ExpandEnvironment(option.Value, b.config.Getenv); err != nil && b.config.SkipUnset {
			delete(given, option.Name)
			p = forDeclaring
		} else if err != nil && unset == nil {
			unset = &connector.OptionError{Name: option.Name, Err: err}
		}
	}
	declared, err := b.declareOptions(t, given)
	for _, option := range t.given {
		if declaration(declared, option.Name).Secret {
			option.Hide()
		}
	}
	if unset != nil {
		return unset
	}
	if err != nil {
		return err
	}
	for i := range declared {
		declared[i].Required = declared[i].Required && p == forUse
	}
	if t.Options, err = connector.ParseOptions(declared, given); err != nil {
		if _, named := given[connectorOption]; !named {
			return fmt.Errorf("%w (with no 'connector' option, the table is in the embedded store)", err)
		}
		return err
	}
	for _, name := range t.Options.Names() {
		if option, _ := t.Options.Declaration(name); option.Ignored {
			b.notice("table %s: option '%s' is ignored: %s", t.Name, name, option.Doc)
		}
	}
	if p == forDeclaring {
		return nil
	}
	return checkLookupOptions(t.Options)
}

// declaration finds an option's declaration before the values are known to be sound.
func declaration(declared []connector.Option, name string) connector.Option {
	lenient := slices.Clone(declared)
	for i := range lenient {
		lenient[i].Required = false
	}
	none, _ := connector.ParseOptions(lenient, nil)
	option, _ := none.Declaration(name)
	return option
}

// declareOptions finds the table's connector. Even with an error it returns the declarations that it knows.
func (b *binder) declareOptions(t *table, given map[string]string) ([]connector.Option, error) {
	name, named := given[connectorOption]
	if !named {
		name = b.config.Stored
	}
	var names []string
	var anyones []connector.Option
	for _, c := range b.config.Connectors {
		if c.Name != name {
			names, anyones = append(names, c.Name), append(anyones, c.Options...)
			continue
		}
		var more []connector.Option
		var err error
		if t.connector = c; c.MoreOptions != nil {
			more, err = c.MoreOptions(given)
		}
		return slices.Concat(c.Options, more, engineOptions), err
	}
	if !named {
		return anyones, refuse.Option(connectorOption, "it is required")
	}
	slices.Sort(names)
	return anyones, refuse.Option(connectorOption, "no connector %q%s", name, advise(name, names, "the connectors"))
}

var (
	plainReference       = regexp.MustCompile(`\$\{[A-Za-z_]\w*\}`)
	environmentReference = regexp.MustCompile(`\$?` + plainReference.String())
)

// EscapeEnvironment returns the option value that expands to text.
func EscapeEnvironment(text string) string {
	return plainReference.ReplaceAllString(text, "$$$0")
}

// ExpandEnvironment replaces ${NAME} by the variable's value, and $${NAME} by ${NAME}.
func ExpandEnvironment(value string, getenv func(string) (string, bool)) (_ string, err error) {
	return environmentReference.ReplaceAllStringFunc(value, func(reference string) string {
		if strings.HasPrefix(reference, "$$") {
			return reference[1:]
		}
		name := reference[2 : len(reference)-1]
		text, ok := getenv(name)
		if !ok {
			err = fmt.Errorf("the environment variable %s is not set; export it before the run, or for the text itself write $%s", name, reference)
		}
		return text
	}), err
}
