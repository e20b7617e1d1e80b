package redis

import (
	"fmt"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/refuse"
	"github.com/pawl-sql/pawl/internal/types"
)

// layout is how a table's columns, by position, map to what Redis holds.
type layout uint8

const (
	keyOnly        layout = iota // (key)
	keyValue                     // (key, value)
	keyMember                    // (key, member)
	keyFieldValue                // (key, field, value)
	keyScoreMember               // (key, score, member)
	keyPairs                     // (key, field, value, field, value, …)
	hashOfColumns                // (key, …), with a field named after each column
	entryOfColumns               // a stream entry, with a field named after each column
)

// command is what a value of the 'command' option means.
type command struct {
	layout layout
	// holds is what TYPE says of the keys. It is empty if any will do.
	holds string
	// put, remove and get are the commands for a row, a deleted row and a lookup, where there is one.
	put, remove, get string
}

func commands() map[string]command {
	text := command{keyValue, "string", "SET", "DEL", "GET"}
	field := command{keyFieldValue, "hash", "HSET", "HDEL", "HGET"}
	stream := command{entryOfColumns, "stream", "XADD", "", ""}
	counter, fieldCounter := command{layout: keyValue, get: "GET"}, command{layout: keyFieldValue, get: "HGET"}
	return map[string]command{
		"get": text, "set": text, "hget": field, "hset": field, "xadd": stream, "xread": stream,
		"incrby": counter, "incrbyfloat": counter, "decrby": counter, "hincrby": fieldCounter, "hincrbyfloat": fieldCounter,
		"hgetall": {hashOfColumns, "hash", "HSET", "DEL", "HGETALL"},
		"hmset":   {keyPairs, "hash", "HSET", "HDEL", ""},
		"zadd":    {keyScoreMember, "zset", "ZADD", "ZREM", "ZSCORE"},
		"zincrby": {layout: keyScoreMember, get: "ZSCORE"},
		"sadd":    {keyMember, "set", "SADD", "SREM", ""},
		"rpush":   {keyValue, "list", "RPUSH", "", ""},
		"lpush":   {keyValue, "list", "LPUSH", "", ""},
		"del":     {keyOnly, "", "DEL", "", ""},
		"hdel":    {keyMember, "hash", "HDEL", "", ""},
		"srem":    {keyMember, "set", "SREM", "", ""},
		"zrem":    {keyMember, "zset", "ZREM", "", ""},
	}
}

// maxColumns keeps a row's command well within the 8,000 values that Lua can pass to a function.
const maxColumns = 2000

// separator joins the columns of a value under 'value.data.structure' = 'row'.
const separator = '\x01'

// table is a checked DDL.
type table struct {
	connector.Table
	command
	server server
	// prefix begins every key. For a stream it is the whole key.
	prefix string
	// joined is set if a value holds every column.
	joined bool
}

func newTable(ddl connector.Table) (*table, error) {
	o := ddl.Options
	server, err := newServer(o)
	if err != nil {
		return nil, err
	}
	name := o.Text(optCommand)
	t := &table{ddl, commands()[name], server, o.Text(optPrefix) + o.Text(optStream), o.Text(optStructure) == "row"}
	if t.layout == keyPairs && len(t.Columns) == 3 {
		t.command = commands()["hset"]
	}
	switch stream := t.layout == entryOfColumns; {
	case stream && o.Text(optStream) == "":
		return nil, refuse.Option(optStream, "it is required: the key of the stream")
	case !stream && o.Has(optStream):
		return nil, refuse.Option(optStream, "it goes with the commands 'xadd' and 'xread'")
	case t.joined && t.layout != keyValue && t.layout != keyFieldValue:
		return nil, refuse.Option(optStructure, "'row' goes with commands that take one value, such as 'set' and 'hset'")
	case len(t.Columns) > maxColumns:
		return nil, fmt.Errorf("a Redis table has at most %d columns", maxColumns)
	}
	for _, c := range t.Columns {
		if c.Type.IsNested() || c.Type.Kind == types.Null {
			return nil, fmt.Errorf("column %q: Redis holds text, and has no form for %s; declare the column STRING and use the JSON functions", c.Name, c.Type)
		}
	}
	if want, ok := t.fits(); !ok {
		return nil, refuse.Option(optCommand, "'%s' maps columns by position and needs %s, but the table has %d columns", name, want, len(t.Columns))
	}
	return t, nil
}

// fits reports whether the columns suit the layout, and what it needs.
func (t *table) fits() (string, bool) {
	const orRow = ", or 'value.data.structure' = 'row'"
	n := len(t.Columns)
	switch t.layout {
	case keyValue:
		return "(key, value)" + orRow, n == 2 || t.joined && n >= 1
	case keyMember:
		return "(key, member)", n == 2
	case keyFieldValue:
		return "(key, field, value)" + orRow, n == 3 || t.joined && n >= 2
	case keyScoreMember:
		return "(key, a numeric score, member)", n == 3 && t.Columns[1].Type.IsNumeric()
	case keyPairs:
		return "(key, field, value, field, value, …)", n >= 3 && n%2 == 1
	}
	return "a column", n >= 1
}

// identity returns the columns that tell one row from another.
func (t *table) identity() []int {
	switch t.layout {
	case keyMember, keyFieldValue:
		return []int{0, 1}
	case keyScoreMember:
		return []int{0, 2}
	}
	return []int{0}
}

func (t *table) id() string { return fmt.Sprintf("%s/%s/%s", t.server.id, t.holds, t.prefix) }

// hashTag returns the part of a key that picks its cluster slot, if braces mark one.
func hashTag(key string) (string, bool) {
	_, rest, _ := strings.Cut(key, "{")
	tag, _, closed := strings.Cut(rest, "}")
	return tag, closed && tag != ""
}
