package connector

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/pawl-sql/pawl/internal/suggest"
)

// OptionType says how an option's text is read.
type OptionType uint8

// The option types. Durations ("10 s") and sizes ("128mb") are spelt as in Flink.
const (
	TextOption OptionType = iota
	BoolOption
	IntOption
	FloatOption
	DurationOption
	SizeOption
)

// Option declares an option once, for validation, suggestions, redaction and the manual.
type Option struct {
	// Name may hold one '*', which stands for any text: "properties.*", "fields.*.min".
	Name string
	// Aliases are older names.
	Aliases  []string
	Type     OptionType
	Default  string
	Required bool
	// Choices, if set, are the only values allowed. Case does not count.
	Choices []string
	// Secret keeps the value out of logs, plans and messages.
	Secret bool
	// Ignored marks an option of Flink's that means nothing here. It is accepted with a notice.
	Ignored bool
	Doc     string
}

func (o Option) matches(name string) bool {
	before, after, wild := strings.Cut(o.Name, "*")
	if wild {
		return len(name) > len(before)+len(after) && strings.HasPrefix(name, before) && strings.HasSuffix(name, after)
	}
	return name == o.Name || slices.Contains(o.Aliases, name)
}

// OptionError is a fault in one option, so that the script's line can be shown.
type OptionError struct {
	Name string
	Err  error
}

func (e *OptionError) Error() string { return fmt.Sprintf("option '%s': %v", e.Name, e.Err) }
func (e *OptionError) Unwrap() error { return e.Err }

// Options are checked values. An option that is neither given nor has a default reads as zero.
type Options struct {
	declared []Option
	given    map[string]string
}

// ParseOptions checks given against its declarations, of which the first that matches a name
// counts. Its error is an [*OptionError].
func ParseOptions(declared []Option, given map[string]string) (Options, error) {
	o := Options{declared, make(map[string]string, len(given))}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		option, known := o.Declaration(name)
		if !known {
			return Options{}, &OptionError{name, errors.New("no such option" + o.advise(name))}
		}
		value, err := option.check(given[name])
		if err != nil {
			return Options{}, &OptionError{name, err}
		}
		if slices.Contains(option.Aliases, name) {
			if _, both := given[option.Name]; both {
				return Options{}, &OptionError{name, fmt.Errorf("it is another name for '%s'; give only one", option.Name)}
			}
			name = option.Name
		}
		o.given[name] = value
	}
	for _, option := range declared {
		if option.Required && !o.Has(option.Name) {
			return Options{}, &OptionError{option.Name, errors.New("it is required: " + option.Doc)}
		}
	}
	return o, nil
}

// advise finds the option that an unknown name may stand for: one a slip away, or the shortest that
// holds all its words, as 'csv.field-delimiter' does those of 'delimiter'.
func (o Options) advise(name string) string {
	known := o.namesLike(name)
	if advice := suggest.DidYouMean(name, known); advice != "" {
		return advice
	}
	words, best := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return strings.ContainsRune("._- ", r) }), ""
	for i, candidate := range known {
		lacks := func(word string) bool { return !strings.Contains(strings.ToLower(candidate), word) }
		if len(name) > 2 && !o.declared[i].Ignored && !slices.ContainsFunc(words, lacks) && (best == "" || len(candidate) < len(best)) {
			best = candidate
		}
	}
	if best == "" {
		return "; remove it, or see the connector's page for its options"
	}
	return fmt.Sprintf("; did you mean %q?", best)
}

// namesLike lists the declared names, with each '*' filled from the same place in name.
func (o Options) namesLike(name string) []string {
	var names []string
	parts := strings.Split(name, ".")
	for _, option := range o.declared {
		place := slices.Index(strings.Split(option.Name, "."), "*")
		if place >= 0 && place < len(parts) {
			option.Name = strings.Replace(option.Name, "*", parts[place], 1)
		}
		names = append(names, option.Name)
	}
	return names
}

func (o Option) check(value string) (string, error) {
	var err error
	var want string
	switch text := strings.TrimSpace(value); {
	case o.Ignored:
	case len(o.Choices) > 0:
		if i := slices.IndexFunc(o.Choices, func(c string) bool { return strings.EqualFold(c, text) }); i >= 0 {
			return o.Choices[i], nil
		}
		err, want = strconv.ErrSyntax, "one of "+strings.Join(o.Choices, ", ")
	case o.Type == BoolOption:
		if value, want = strings.ToLower(text), "true or false"; value != "true" && value != "false" {
			err = strconv.ErrSyntax
		}
	case o.Type == IntOption:
		_, err = strconv.ParseInt(text, 10, 64)
		value, want = text, "a whole number"
	case o.Type == FloatOption:
		_, err = strconv.ParseFloat(text, 64)
		value, want = text, "a number"
	case o.Type == DurationOption:
		_, err = parseAmount(text, durationUnits)
		want = "a duration such as '500 ms', '10 s' or '1 h'"
	case o.Type == SizeOption:
		_, err = parseAmount(text, sizeUnits)
		want = "a size such as '64 kb' or '128 mb'"
	}
	switch {
	case err == nil:
		return value, nil
	case o.Secret:
		return "", fmt.Errorf("the value is not %s", want)
	}
	return "", fmt.Errorf("'%s' is not %s", value, want)
}

// Declaration returns the declaration that name falls under.
func (o Options) Declaration(name string) (Option, bool) {
	i := slices.IndexFunc(o.declared, func(option Option) bool { return option.matches(name) })
	if i < 0 {
		return Option{}, false
	}
	return o.declared[i], true
}

// Names returns the names of the options that were given, in order.
func (o Options) Names() []string { return slices.Sorted(maps.Keys(o.given)) }

// Has reports whether the option was given.
func (o Options) Has(name string) bool {
	_, ok := o.given[name]
	return ok
}

// Text returns an option's value. One with Choices is spelt as they are.
func (o Options) Text(name string) string {
	if value, ok := o.given[name]; ok {
		return value
	}
	option, _ := o.Declaration(name)
	return option.Default
}

// Bool returns the value of a BoolOption.
func (o Options) Bool(name string) bool { return o.Text(name) == "true" }

// Int returns the value of an IntOption.
func (o Options) Int(name string) int64 {
	n, _ := strconv.ParseInt(o.Text(name), 10, 64)
	return n
}

// Float returns the value of a FloatOption.
func (o Options) Float(name string) float64 {
	f, _ := strconv.ParseFloat(o.Text(name), 64)
	return f
}

// Duration returns the value of a DurationOption.
func (o Options) Duration(name string) time.Duration {
	n, _ := parseAmount(o.Text(name), durationUnits)
	return time.Duration(n)
}

// Size returns the value of a SizeOption, in bytes.
func (o Options) Size(name string) int64 {
	n, _ := parseAmount(o.Text(name), sizeUnits)
	return n
}

type unit struct {
	labels string
	factor int64
}

var durationUnits = []unit{
	{"ms|milli|millis|millisecond|milliseconds", int64(time.Millisecond)},
	{"ns|nano|nanos|nanosecond|nanoseconds", 1},
	{"us|µs|micro|micros|microsecond|microseconds", int64(time.Microsecond)},
	{"s|sec|secs|second|seconds", int64(time.Second)},
	{"m|min|mins|minute|minutes", int64(time.Minute)},
	{"h|hour|hours", int64(time.Hour)},
	{"d|day|days", int64(24 * time.Hour)},
}

var sizeUnits = []unit{
	{"b|bytes", 1},
	{"k|kb|kib|kibibytes", 1 << 10},
	{"m|mb|mib|mebibytes", 1 << 20},
	{"g|gb|gib|gibibytes", 1 << 30},
	{"t|tb|tib|tebibytes", 1 << 40},
}

// parseAmount reads a whole number and a unit. A bare number has the first unit.
func parseAmount(text string, units []unit) (int64, error) {
	text = strings.TrimSpace(text)
	label := strings.TrimLeftFunc(text, unicode.IsDigit)
	n, err := strconv.ParseInt(text[:len(text)-len(label)], 10, 64)
	if err != nil {
		return 0, err
	}
	label = strings.ToLower(strings.TrimSpace(label))
	for _, u := range units {
		if (label == "" || slices.Contains(strings.Split(u.labels, "|"), label)) && n <= math.MaxInt64/u.factor {
			return n * u.factor, nil
		}
	}
	return 0, strconv.ErrSyntax
}
