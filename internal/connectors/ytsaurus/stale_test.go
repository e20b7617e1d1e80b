package ytsaurus_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/server"
	"github.com/pawl-sql/pawl/internal/yt/wire"
	"github.com/pawl-sql/pawl/internal/yt/yttest"
)

// A second server, with another table at the same path, plays the proxy's cache.
func TestAProxysStaleCacheCostsNoOffset(t *testing.T) {
	master, cache := yttest.Serve(t, server.Config{})[0], yttest.Serve(t, server.Config{})[0]
	p := newSite(t, client.Config{Proxy: master}).place(t, declare(0, id))
	for _, proxy := range []string{master, cache} {
		admin := client.NewCluster(client.Config{Proxy: proxy}).NewClient()
		check(t, admin.Ensure(t.Context(), p.path, wire.Schema{{Name: "id", Type: wire.Of("int64")}}, nil))
		check(t, admin.Close())
	}
	relay := must(yttest.NewRelay(master))
	defer relay.Close()
	source := p.with("rpc-proxy", relay.Address(), "scan.skip-missing", "true").source(connector.Scan{Columns: []int{0}})
	defer source.Close()
	request := connector.Request{MaxBytes: 1 << 20, Workers: 1}
	request.At = must(source.Plan(t.Context(), request)).Moved

	relay.Switch(cache)
	var once sync.Once
	relay.Judge(func(r yttest.Request) (fate yttest.Fate) {
		if fate = yttest.Pass; r.Method == string(api.GetNode) {
			once.Do(func() {
				relay.Switch(master)
				fate = yttest.DropRequest
			})
		}
		return fate
	})
	_, err := source.Plan(t.Context(), request)
	if contract.Fails(t, err, "the proxy still has"); !errors.Is(err, connector.ErrTransient) {
		t.Errorf("%v would not be tried again", err)
	}
	if moved := must(source.Plan(t.Context(), request)).Moved; len(moved) > 0 {
		t.Errorf("the offsets moved to %v", moved)
	}
}
