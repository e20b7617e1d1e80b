package redis_test

import (
	"errors"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/testserver"
)

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func ownServer(t *testing.T, spec testserver.Spec) *testserver.Server {
	server := testserver.Lazy(spec)(t)
	t.Cleanup(server.Stop)
	return server
}

func TestASlotMovesUnderAJob(t *testing.T) {
	first, second := ownServer(t, testserver.ValkeyCluster()), ownServer(t, testserver.ValkeyCluster())
	table := contract.DDL(text, text)
	from, to := create(t, first, table, "command", "set", "redis-mode", "cluster"), create(t, second, table, "command", "set")
	say := func(node fixture, words ...string) string { return must(node.do(words...).ToString()) }
	port := func(i int) string { return strconv.Itoa(second.Ports[i]) }
	to.do("CLUSTER", "FLUSHSLOTS")
	from.do("CLUSTER", "MEET", "127.0.0.1", port(0), port(1))
	fromID, toID := say(from, "CLUSTER", "MYID"), say(to, "CLUSTER", "MYID")
	await(t, "the nodes to meet", func() bool {
		return strings.Contains(say(from, "CLUSTER", "NODES"), toID) && strings.Contains(say(to, "CLUSTER", "NODES"), fromID) &&
			strings.Contains(say(to, "CLUSTER", "INFO"), "cluster_state:ok")
	})
	r := from.Start()
	r.Write(from.Batch([]any{"k", "old"}))

	slot := strconv.FormatInt(must(from.do("CLUSTER", "KEYSLOT", "@").AsInt64()), 10)
	to.do("CLUSTER", "SETSLOT", slot, "IMPORTING", fromID)
	from.do("CLUSTER", "SETSLOT", slot, "MIGRATING", toID)
	replaced := from.Batch([]any{"k", "old"}, []any{"k", "new"})
	replaced.Changes = []connector.Change{connector.Delete, connector.Insert}
	if err := r.TryWrite(replaced); !errors.Is(err, connector.ErrTransient) {
		t.Fatalf("got %v, want an error that passes", err)
	}

	keys := must(from.do("CLUSTER", "GETKEYSINSLOT", slot, "10").AsStrSlice())
	from.do(append([]string{"MIGRATE", "127.0.0.1", port(0), "", "0", "60000", "AUTH", testserver.ValkeyPassword, "KEYS"}, keys...)...)
	contract.Same(t, must(from.Fetch([]int{0}, []any{"k"}, []any{"absent"})), `"k" "old"`)
	to.do("CLUSTER", "SETSLOT", slot, "NODE", toID)
	from.do("CLUSTER", "SETSLOT", slot, "NODE", toID)
	r.Claim().Write(replaced)
	contract.Same(t, []string{say(to, "GET", from.prefix+"k")}, "new")
}

// The relay stands for a host's name: it leads first to the old primary, and then to the new.
func TestAPrimaryThatBecameAReplicaIsLeft(t *testing.T) {
	old, table := ownServer(t, testserver.Valkey()), contract.DDL(text, text)
	host, port, _ := net.SplitHostPort(single(t).Address())
	create(t, old, table, "command", "set").do("REPLICAOF", host, port)
	name := must(testserver.NewRelay(testserver.Framing{}, old.Address(), single(t).Address()))
	defer name.Close()
	_, port, _ = net.SplitHostPort(name.Address())
	f := create(t, single(t), table, "command", "set", "port", port)
	ledger := must(f.Sink(connector.Feed{}).Store().Open(t.Context(), f.prefix))
	defer ledger.Close()
	claim := func() error {
		_, err := ledger.Claim(t.Context(), func(c connector.Checkpoint) (connector.Checkpoint, error) { return c, nil })
		return err
	}
	contract.Fails(t, claim(), "READONLY")
	await(t, "the new primary", func() bool { return claim() == nil })
}
