package redis_test

import (
	"fmt"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/types"
)

// add appends the entries from-0 to to-0.
func (f fixture) add(from, to int) {
	for i := from; i <= to; i++ {
		f.do("XADD", "@", fmt.Sprint(i), "a", fmt.Sprint(i))
	}
}

func TestLostEntriesAreReported(t *testing.T) {
	for name, c := range map[string]struct {
		harm func(fixture)
		// loss is in the error, if there is one, and rest is what can be read afterwards.
		loss string
		rest []string
	}{
		"read ones trimmed": {func(f fixture) { f.do("XTRIM", "@", "MAXLEN", "3") }, "", []string{"4", "5", "6"}},
		"read one deleted":  {func(f fixture) { f.do("XDEL", "@", "3") }, "", []string{"4", "5", "6"}},
		"trimmed": {func(f fixture) { f.do("XTRIM", "@", "MAXLEN", "1") },
			"2 unread entries were trimmed or deleted; the job has read up to 3-0, and the stream now begins at 6-0", []string{"6"}},
		"emptied":       {func(f fixture) { f.do("XTRIM", "@", "MAXLEN", "0") }, "3 unread entries", nil},
		"one deleted":   {func(f fixture) { f.do("XDEL", "@", "5") }, "1 unread entries", []string{"4", "6"}},
		"gone":          {func(f fixture) { f.do("DEL", "@") }, "it was deleted", nil},
		"lower IDs":     {func(f fixture) { f.do("DEL", "@"); f.add(1, 2) }, "created again", []string{"1", "2"}},
		"created again": {func(f fixture) { f.do("DEL", "@"); f.add(7, 10) }, "created again", []string{"7", "8", "9", "10"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := create(t, single(t), contract.DDL(integer), "command", "xread")
			f.add(1, 3)
			first := f.Reader(nil)
			first.Drain()
			f.add(4, 6)
			c.harm(f)
			if c.loss != "" {
				_, _, err := f.Reader(first.Request.At).Next()
				contract.Fails(t, err, c.loss, f.prefix, "scan.skip-missing")
				f = f.with("scan.skip-missing", "true")
			}
			second := f.Reader(first.Request.At)
			second.Request.MaxRecords = 1
			contract.Same(t, contract.Lines(second.Drain()...), c.rest...)
			f.add(20, 20)
			contract.Same(t, contract.Lines(f.with("scan.skip-missing", "false").Reader(second.Request.At).Drain()...), "20")
		})
	}
}

func TestWhereAStreamStarts(t *testing.T) {
	f := create(t, single(t), contract.DDL(integer), "command", "xread")
	f.add(1, 5)
	f.do("XTRIM", "@", "MAXLEN", "4")
	f.do("XDEL", "@", "3")
	contract.Same(t, contract.Lines(f.Rows()...), "2", "4", "5")

	f = f.with("scan.startup.mode", "latest-offset")
	late := f.Reader(nil)
	contract.Same(t, contract.Lines(late.Drain()...))
	f.add(6, 6)
	contract.Same(t, contract.Lines(f.Reader(late.Request.At).Drain()...), "6")

	for offset := range late.Request.At {
		_, _, err := f.Reader(connector.Offsets{offset: {2}}).Next()
		contract.Fails(t, err, "newer release")
	}
}

func TestABadEntryIsNamed(t *testing.T) {
	f := create(t, single(t), contract.DDL(text, integer), "command", "xread")
	f.do("XADD", "@", "1", "b", "1", "other", "x", "a", "")
	f.do("XADD", "@", "2", "a", "x", "b", "\xff")
	f.do("XADD", "@", "3", "b", "3")
	r := contract.Read(t, f.Source(connector.Scan{Columns: []int{0, 1}, Metadata: []string{"id"}, UntilDrained: true}), nil)
	contract.Same(t, contract.Lines(r.Drain()...), `"" 1 "1-0"`, `NULL 3 "3-0"`)
	contract.Fails(t, r.Rejected[0], "entry 2", "ID 2-0", `column "b"`, "UTF-8")
	contract.Same(t, []string{string(r.Rejected[0].Raw)}, `2-0 "a" "x" "b" "\xff"`)
}

func TestLookups(t *testing.T) {
	f := create(t, single(t), contract.DDL(text, integer), "command", "get")
	f.do("MSET", "@one", "1", "@two", "2", "@bad", "1.5")
	contract.Same(t, must(f.Fetch([]int{0, 1}, []any{"one", 2}, []any{"two", 2}, []any{"none", 2})), `"two" 2`)
	_, err := f.Fetch([]int{0}, []any{"bad"})
	contract.Fails(t, err, f.prefix+"bad", `column "b"`, "1.5")

	f = create(t, single(t), contract.DDL(text, types.Of(types.Double), text), "command", "zincrby")
	f.do("ZADD", "@k", "0.1", "m", "-inf", "low")
	contract.Same(t, must(f.Fetch([]int{0, 2}, []any{"k", "m"}, []any{"k", "n"}, []any{"k", "low"})), `"k" -Inf "low"`, `"k" 0.1 "m"`)

	f = create(t, single(t), contract.DDL(text, text, types.Of(types.Date), integer), "command", "hget", "value.data.structure", "row")
	f.do("HSET", "@k", "short", "k\x01short\x011970-01-03", "far", "k\x01far\x0120240229")
	contract.Same(t, must(f.Fetch([]int{0, 1}, []any{"k", "short"})), `"k" "short" 1970-01-03 NULL`)
	_, err = f.Fetch([]int{0, 1}, []any{"k", "far"})
	contract.Fails(t, err, `column "c"`, "counts days")
}
