package kafka

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/refuse"
	"github.com/pawl-sql/pawl/internal/suggest"
)

// table is checked DDL: which topics, and which columns lie in a record's key and value.
type table struct {
	connector.Table
	upsert bool
	// Either topics, in order, or pattern is set.
	topics     []string
	pattern    *regexp.Regexp
	key, value side
	client     clientConfig
}

// side is a record's key or its value. A table with no key has a side with no columns.
type side struct {
	format.Format
	config format.Config
	// columns index the table's, in the order of config.Columns.
	columns []int
}

func parseTable(formats format.Set, declared connector.Table, upsert bool) (t *table, err error) {
	t = &table{Table: declared, upsert: upsert}
	if err := t.parseTopics(); err != nil {
		return nil, err
	}
	if t.client, err = parseClient(t.Options); err != nil {
		return nil, err
	}
	return t, t.parseSides(formats)
}

func (t *table) parseTopics() (err error) {
	if t.Options.Has(topicOption) == t.Options.Has(patternOption) {
		return refuse.Option(topicOption, "give either it or '%s'", patternOption)
	}
	if t.Options.Has(patternOption) {
		if t.pattern, err = regexp.Compile(`^(?:` + t.Options.Text(patternOption) + `)$`); err != nil {
			return refuse.Option(patternOption, "%w", err)
		}
		return nil
	}
	t.topics = slices.Compact(slices.Sorted(slices.Values(splitList(t.Options.Text(topicOption), ";"))))
	if len(t.topics) == 0 {
		return refuse.Option(topicOption, "it is empty")
	}
	for _, name := range t.topics {
		if err := checkTopicName(name); err != nil {
			return refuse.Option(topicOption, "%w; separate topics with ';', or use '%s'", err, patternOption)
		}
	}
	return nil
}

func checkTopicName(name string) error {
	const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if name == "" || name == "." || name == ".." || len(name) > 249 || strings.Trim(name, legal) != "" {
		return fmt.Errorf("%q is not a topic's name, which is up to 249 letters, digits, '.', '_' and '-'", name)
	}
	return nil
}

func splitList(text, separator string) (items []string) {
	for item := range strings.SplitSeq(text, separator) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// id leaves out the brokers, so that a job keeps its position when their addresses change.
// Another cluster shows by its topic ids.
func (t *table) id() string {
	if t.pattern != nil {
		return "kafka:/" + t.Options.Text(patternOption) + "/"
	}
	return "kafka:" + strings.Join(t.topics, ";")
}

func (t *table) includes(topic string) bool {
	return slices.Contains(t.topics, topic) || t.pattern != nil && t.pattern.MatchString(topic)
}

func valueScope(o connector.Options) string {
	if o.Has("format") {
		return ""
	}
	return "value."
}

func (t *table) parseSides(formats format.Set) error {
	o := t.Options
	if o.Has("format") == o.Has("value.format") {
		return refuse.Option("format", "give either it or 'value.format'")
	}
	keys, err := t.keyColumns()
	if err != nil {
		return err
	}
	exceptKey, prefix := o.Text(includeOption) == "EXCEPT_KEY", o.Text(keyPrefixOption)
	if prefix != "" && !exceptKey {
		return refuse.Option(keyPrefixOption, "it needs '%s' = 'EXCEPT_KEY'", includeOption)
	}
	var values []int
	for c := range t.Columns {
		if !exceptKey || !slices.Contains(keys, c) {
			values = append(values, c)
		}
	}
	if t.value, err = t.newSide(formats, valueScope(o), "value", values, ""); err != nil || len(keys) == 0 {
		return err
	}
	t.key, err = t.newSide(formats, "key.", "key", keys, prefix)
	return err
}

func (t *table) keyColumns() (keys []int, err error) {
	if t.upsert {
		if len(t.PrimaryKey) == 0 {
			return nil, errors.New("an upsert-kafka table needs a PRIMARY KEY, which makes the records' keys")
		}
		return t.PrimaryKey, nil
	}
	var names []string
	for _, c := range t.Columns {
		names = append(names, c.Name)
	}
	for _, name := range splitList(t.Options.Text(keyFieldsOption), ";") {
		c := slices.Index(names, name)
		if c < 0 {
			return nil, refuse.Option(keyFieldsOption, "the table has no physical column %q%s", name, suggest.DidYouMean(name, names))
		}
		keys = append(keys, c)
	}
	if t.Options.Has("key.format") != (len(keys) > 0) {
		return nil, refuse.Option(keyFieldsOption, "it and 'key.format' need each other")
	}
	return keys, nil
}

func (t *table) newSide(formats format.Set, scope, role string, columns []int, prefix string) (side, error) {
	f, err := formats.Find(t.Options.Text(scope + "format"))
	if err != nil {
		return side{}, refuse.Option(scope+"format", "%w", err)
	}
	if (t.upsert || role == "key") && f.Writes != connector.InsertOnly {
		return side{}, refuse.Option(scope+"format", "%s holds changes, and this must be a format of plain rows", f.Name)
	}
	part := t.Table
	part.Columns, part.PrimaryKey = t.Fields(columns), nil
	for i := range part.Columns {
		var found bool
		if part.Columns[i].Name, found = strings.CutPrefix(part.Columns[i].Name, prefix); !found {
			return side{}, refuse.Option(keyPrefixOption, "the key column %q does not begin with it", part.Columns[i].Name)
		}
		if slices.Contains(t.PrimaryKey, columns[i]) {
			part.PrimaryKey = append(part.PrimaryKey, i)
		}
	}
	config := f.Config(part, scope)
	if len(t.topics) == 1 {
		config.Subject = t.topics[0] + "-" + role
	}
	return side{f, config, columns}, nil
}
