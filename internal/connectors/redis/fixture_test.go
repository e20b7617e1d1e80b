package redis_test

import (
	"crypto/rand"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/valkey-io/valkey-go"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/redis"
	"github.com/pawl-sql/pawl/internal/testserver"
	"github.com/pawl-sql/pawl/internal/types"
)

func TestMain(m *testing.M) { clitest.Main(m) }

var (
	single  = testserver.Lazy(testserver.Valkey())
	cluster = testserver.Lazy(testserver.ValkeyCluster())
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var text, integer = types.String(), types.Of(types.Int)

// fixture is a table with keys of its own, and a plain client of its server.
type fixture struct {
	contract.Fixture
	client valkey.Client
	prefix string
}

func create(t *testing.T, server *testserver.Server, table connector.Table, options ...string) fixture {
	client := must(valkey.NewClient(valkey.ClientOption{
		InitAddress: []string{server.Address()}, Password: testserver.ValkeyPassword, ForceSingleClient: true, DisableCache: true,
	}))
	t.Cleanup(client.Close)
	prefix := "{test}" + rand.Text()[:8] + ":"
	f := fixture{contract.Fixture{T: t, Connector: redis.Connector(), Table: table, Job: prefix}, client, prefix}
	host, port, _ := net.SplitHostPort(server.Address())
	f = f.with("host", host, "port", port, "cluster-nodes", server.Address(), "password", testserver.ValkeyPassword).with(options...)
	if strings.HasPrefix(f.Given["command"], "x") {
		return f.with("stream", f.prefix)
	}
	return f.with("key-prefix", f.prefix)
}

func (f fixture) with(options ...string) fixture {
	f.Fixture = f.With(options...)
	return f
}

// do runs a command, in which @ stands for the table's prefix.
func (f fixture) do(words ...string) valkey.ValkeyResult {
	f.T.Helper()
	for i := range words {
		words[i] = strings.Replace(words[i], "@", f.prefix, 1)
	}
	result := f.client.Do(f.T.Context(), f.client.B().Arbitrary(words...).Build())
	if err := result.Error(); err != nil && !valkey.IsValkeyNil(err) {
		f.T.Fatalf("%q: %v", words, err)
	}
	return result
}

func (f fixture) keys() []string {
	keys := must(f.do("KEYS", "@*").AsStrSlice())
	for i := range keys {
		keys[i] = strings.TrimPrefix(keys[i], f.prefix)
	}
	slices.Sort(keys)
	return keys
}
