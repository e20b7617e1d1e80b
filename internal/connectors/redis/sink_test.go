package redis_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/redis"
	"github.com/pawl-sql/pawl/internal/types"
)

func TestValuesAreSpeltAsFlinkDoes(t *testing.T) {
	fine := types.DecimalOf(20, 10)
	f := create(t, single(t), contract.DDL(text, types.Of(types.Date), types.Sized(types.Time, 0), types.Sized(types.Timestamp, 3), types.DecimalOf(6, 2),
		fine, fine, fine, types.Of(types.Double), types.Bytes(), types.Of(types.Boolean), integer), "command", "set", "value.data.structure", "row")
	row := f.Batch([]any{"k", 19782, 45296000, -1000, "100", "0", "-0.00000015", "0.000001", 1e7, "\xff", true, nil})
	f.Insert(row)
	contract.Same(t, strings.Split(must(f.do("GET", "@k").ToString()), "\x01"),
		"k", "19782", "45296000", "-1", "100.00", "0E-10", "-1.500E-7", "0.0000010000", "1.0E7", "/w==", "true", "null")
	contract.Same(t, must(f.Fetch([]int{0}, []any{"k"})), contract.Lines(row)...)
}

func TestCommands(t *testing.T) {
	const add, before, remove = connector.Insert, connector.UpdateBefore, connector.Delete
	for _, c := range []struct {
		options []string
		rows    [][]any
		changes []connector.Change
		ask     string
		want    string
	}{
		{[]string{"set"}, [][]any{{"k", "a"}, {"k", "b"}, {"k", "b"}}, []connector.Change{add, add, before}, "MGET @k", "b"},
		{[]string{"set"}, [][]any{{"j", "a"}, {"k", "a"}, {"k", nil}}, nil, "MGET @j @k", "a "},
		{[]string{"set", "set.if.absent", "true"}, [][]any{{"k", "a"}, {"k", "b"}, {"k", nil}}, nil, "MGET @k", "a"},
		{[]string{"hset", "set.if.absent", "true"}, [][]any{{"k", "f", "a"}, {"k", "f", "b"}}, nil, "HVALS @k", "a"},
		{[]string{"hset"}, [][]any{{"k", "f", "a"}, {"k", "g", "b"}, {"k", "f", nil}}, []connector.Change{add, add, remove}, "HKEYS @k", "g"},
		{[]string{"hmset"}, [][]any{{"k", "f", "a", "g", "b"}, {"k", "f", nil, "h", "c"}}, nil, "HVALS @k", "b c"},
		{[]string{"rpush"}, [][]any{{"k", "a"}, {"k", "b"}}, nil, "LRANGE @k 0 -1", "a b"},
		{[]string{"lpush"}, [][]any{{"k", "a"}, {"k", "b"}}, nil, "LRANGE @k 0 -1", "b a"},
		{[]string{"sadd"}, [][]any{{"k", "a"}, {"k", "b"}, {"k", "a"}}, []connector.Change{add, add, remove}, "SMEMBERS @k", "b"},
		{[]string{"zadd"}, [][]any{{"k", math.Inf(1), "a"}, {"k", 1e-9, "b"}, {"k", 0.0, "c"}, {"k", 0.0, "c"}}, []connector.Change{add, add, add, remove}, "ZRANGE @k 0 -1", "b a"},
	} {
		t.Run(strings.Join(c.options, " "), func(t *testing.T) {
			table := contract.DDL(text, text, text, text, text)
			if table.Columns = table.Columns[:len(c.rows[0])]; c.options[0] == "zadd" {
				table.Columns[1].Type = types.Of(types.Double)
			}
			f := create(t, single(t), table, append([]string{"command"}, c.options...)...)
			rows := f.Batch(c.rows...)
			rows.Changes = c.changes
			f.Insert(rows)
			contract.Same(t, must(f.do(strings.Fields(c.ask)...).AsStrSlice()), strings.Split(c.want, " ")...)
		})
	}
}

func TestCommandsThatRemove(t *testing.T) {
	for _, fill := range [][]string{{"del", "RPUSH", "@k", "m"}, {"hdel", "HSET", "@k", "m", "1"}, {"srem", "SADD", "@k", "m"}, {"zrem", "ZADD", "@k", "1", "m"}} {
		f := create(t, single(t), contract.DDL(text, text), "command", fill[0])
		f.do(fill[1:]...)
		f.Insert(f.Batch([]any{"k", "m"}))
		contract.Same(t, f.keys())
	}
}

func TestExpiry(t *testing.T) {
	f := create(t, single(t), contract.DDL(text, text), "command", "set")
	for _, c := range []struct {
		options     []string
		least, most int64
	}{
		{[]string{"ttl.on.time", "10:00"}, 0, 86400},
		{[]string{"ttl", "200000"}, 190000, 200000},
		{[]string{"ttl", "900000", "ttl.key.not.absent", "true"}, 190000, 200000},
		{nil, -1, -1},
	} {
		f.with(c.options...).Insert(f.Batch([]any{"k", "v"}))
		if ttl := must(f.do("TTL", "@k").AsInt64()); ttl < c.least || ttl > c.most {
			t.Errorf("with %q the key lives for %d s", c.options, ttl)
		}
	}
}

func TestAKeyOfAnotherTypeLeavesNothingWritten(t *testing.T) {
	f := create(t, single(t), contract.DDL(text, text, text), "command", "hset")
	f.do("SET", "@second", "text")
	r := f.Start()
	err := r.TryWrite(f.Batch([]any{"first", "f", "v"}, []any{"second", "f", "v"}))
	if contract.Fails(t, err, "second", "holds a string"); !errors.Is(err, connector.ErrRejected) {
		t.Fatalf("%v is not ErrRejected", err)
	}
	contract.Same(t, f.keys(), "second")
	contract.Same(t, []uint64{r.Claim().At.Batch}, 0)

	stream := create(t, single(t), contract.DDL(text), "command", "xadd")
	stream.do("SET", "@", "text")
	contract.Fails(t, stream.Sink(connector.Feed{}).Prepare(t.Context()), "holds a string, not a stream")
}

func TestRowsThatCannotBeWritten(t *testing.T) {
	f := create(t, single(t), contract.DDL(text, text), "command", "set", "value.data.structure", "row").with("key-prefix", "")
	w := must(f.Sink(connector.Feed{}).NewWriter(t.Context(), connector.Attempt{}))
	faults := must(w.Write(t.Context(), f.Batch([]any{nil, "v"}, []any{"fine", "v"}, []any{"k", "a\x01b"}, []any{"_pawl:job:x", "v"})))
	contract.Same(t, []int{len(faults), faults[0].Row, faults[1].Row, faults[2].Row}, 3, 0, 2, 3)
	contract.Fails(t, faults[0].Err, `column "a"`, "NULL")
	contract.Fails(t, faults[1].Err, `column "b"`, "byte 1")
	contract.Fails(t, faults[2].Err, "kept for checkpoints")
}

func TestAMissingPermissionLeavesNothingWritten(t *testing.T) {
	f := create(t, single(t), contract.DDL(text, text), "command", "set", "ttl", "1000", "username", "writer", "password", "s3cret")
	f.do("ACL", "SETUSER", "writer", "reset", "on", ">s3cret", "~_pawl:*", "~@*", "+eval", "+info", "+type", "+hget", "+hmget", "+hset", "+hdel", "+del", "+set")
	r := f.Start()
	contract.Fails(t, r.TryWrite(f.Batch([]any{"k", "v"})), "may not run EXPIRE")
	contract.Same(t, f.keys())
	f.do("ACL", "SETUSER", "writer", "+expire")
	r.Claim().Write(f.Batch([]any{"k", "v"}))
	contract.Same(t, f.keys(), "k")
}

func TestAWriteThatFailsAllTheSameStopsTheJob(t *testing.T) {
	f := create(t, single(t), contract.DDL(text), "command", "xadd")
	f.do("XADD", "@", "18446744073709551615-18446744073709551614", "a", "the last ID but one")
	contract.Fails(t, f.Start().TryWrite(f.Batch([]any{"fits"}, []any{"does not"})), "exhausted")
	_, err := contract.Open(t, f.Sink(connector.Feed{}), f.prefix).Ledger.Load(t.Context())
	contract.Fails(t, err, "some rows of its batch may be there")
}

func TestAFullServerAndOneThatEvicts(t *testing.T) {
	f := create(t, single(t), contract.DDL(text, text), "command", "set")
	r := f.Start()
	defer f.do("CONFIG", "SET", "maxmemory", "0", "maxmemory-policy", "noeviction")
	f.do("CONFIG", "SET", "maxmemory", "1")
	err := r.TryWrite(f.Batch([]any{"k", "v"}))
	if contract.Fails(t, err, "OOM"); !errors.Is(err, connector.ErrTransient) {
		t.Fatalf("%v is not ErrTransient", err)
	}
	contract.Same(t, f.keys())

	f.do("CONFIG", "SET", "maxmemory", "10gb", "maxmemory-policy", "allkeys-lru")
	contract.Fails(t, f.Sink(connector.Feed{}).Prepare(t.Context()), "allkeys-lru", "sink.allow-eviction")
	f.with("sink.allow-eviction", "true").Insert(f.Batch([]any{"k", "v"}))
}

func TestClusterSlots(t *testing.T) {
	f := create(t, cluster(t), contract.DDL(text, text), "command", "set")
	contract.Fails(t, f.Sink(connector.Feed{}).Prepare(t.Context()), "is a node of a cluster")

	f = f.with("redis-mode", "cluster")
	for _, prefix := range []string{"", "orders:", "{}orders{a}", "{orders"} {
		_, err := redis.Connector().NewSink(f.with("key-prefix", prefix).Declared(), connector.Feed{})
		contract.Fails(t, err, "several slots", "hash tag")
	}
	f.do("SET", "here", "1")
	f.do("SET", "there", "2")
	contract.Same(t, must(f.with("key-prefix", "").Fetch([]int{0}, []any{"here"}, []any{"there"})), `"here" "1"`, `"there" "2"`)

	stream := create(t, cluster(t), contract.DDL(text), "command", "xadd", "redis-mode", "cluster").with("stream", "no tag")
	stream.Insert(stream.Batch([]any{"v"}))
	contract.Same(t, contract.Lines(stream.Rows()...), `"v"`)
}
