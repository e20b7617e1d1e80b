package redis_test

import (
	"errors"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/redis"
	"github.com/pawl-sql/pawl/internal/testserver"
	"github.com/pawl-sql/pawl/internal/types"
)

func TestLoggingIn(t *testing.T) {
	server := single(t)
	f := create(t, server, contract.DDL(text, text), "command", "set")
	f.Insert(f.Batch([]any{"k", "v"}))
	pem := filepath.Join(server.Folder, testserver.SelfSigned)
	secure := f.with("ssl", "true", "port", strconv.Itoa(server.Ports[1]))
	sentinel := testserver.Lazy(testserver.ValkeySentinel(server))(t)
	watched := f.with("redis-mode", "sentinel", "master.name", "main", "sentinels.info", sentinel.Address())
	for _, works := range []fixture{
		secure.with("ssl.ca-file", pem, "ssl.cert-file", pem, "ssl.key-file", pem),
		watched.with("sentinels.password", testserver.ValkeyPassword),
	} {
		works.Insert(f.Batch([]any{"j", "w"}))
		contract.Same(t, must(works.Fetch([]int{0}, []any{"k"})), `"k" "v"`)
	}
	contract.Same(t, must(f.with("database", "1").Fetch([]int{0}, []any{"k"})))

	down := must(testserver.NewRelay(testserver.Framing{}))
	defer down.Close()
	for cause, c := range map[string]struct {
		fixture
		transient bool
	}{
		"WRONGPASS":         {f.with("password", "wrong-s3cret"), false},
		"NOAUTH":            {f.with("password", ""), false},
		"out of range":      {f.with("database", "5000"), false},
		"certificate":       {secure, false},
		"check 'username'":  {watched.with("sentinels.password", "wrong-s3cret"), false},
		"set 'ssl' = 'true": {secure.with("ssl", "false"), true},
		down.Address():      {f.with("port", down.Address()[len("127.0.0.1:"):]), true},
	} {
		_, err := c.Fetch([]int{0}, []any{"k"})
		if contract.Fails(t, err, cause); errors.Is(err, connector.ErrTransient) != c.transient {
			t.Errorf("%v: want transient to be %v", err, c.transient)
		}
	}
}

func TestMistakesInTheDDL(t *testing.T) {
	f := fixture{Fixture: contract.Fixture{T: t, Connector: redis.Connector(), Table: contract.DDL(text, text)}}.with("host", "127.0.0.1", "command", "set")
	nested := f
	nested.Table = contract.DDL(text, types.ArrayOf(text))
	for want, wrong := range map[string]fixture{
		"needs (key, field, value)":       f.with("command", "hset"),
		"SUM and GROUP BY":                f.with("command", "incrby"),
		"'stream': it is required":        f.with("command", "xadd"),
		"'cluster-nodes': it is required": f.with("redis-mode", "cluster"),
		"is not a host and a port":        f.with("redis-mode", "cluster", "cluster-nodes", "127.0.0.1"),
		"takes no URL":                    f.with("host", "redis://me:s3cret@127.0.0.1"),
		"the port goes in 'port'":         f.with("host", "127.0.0.1:7000"),
		"counts seconds":                  f.with("ttl", "0"),
		"TLS is off":                      f.with("ssl.ca-file", "ca.pem"),
		`column "b"`:                      nested,
	} {
		_, err := redis.Connector().NewSink(wrong.Declared(), connector.Feed{})
		contract.Fails(t, err, want)
	}
	_, err := redis.Connector().NewLookup(f.Declared(), connector.Probe{Keys: []int{1}})
	contract.Fails(t, err, `GET needs a value for column "a"`)
	_, err = redis.Connector().NewSource(f.Declared(), connector.Scan{})
	contract.Fails(t, err, "only a stream")
}

func TestTheDocumentedGrantsReadAStream(t *testing.T) {
	f := create(t, cluster(t), contract.DDL(integer), "command", "xread", "redis-mode", "cluster", "username", "reader", "password", "s3cret")
	f.do("ACL", "SETUSER", "reader", "reset", "on", ">s3cret", "%R~@", "+multi", "+exec", "+xinfo|stream", "+xrange", "+xread", "+cluster|slots", "+cluster|shards")
	f.add(1, 1)
	r := f.Reader(nil)
	contract.Same(t, contract.Lines(r.Drain()...), "1")
	f.add(2, 2)
	must(0, r.Source.Wait(t.Context(), r.Request.At))

	f.do("ACL", "SETUSER", "reader", "-xrange")
	_, _, err := r.Next()
	contract.Fails(t, err, "NOPERM", "xrange")
}
