package server_test

import (
	"testing"
	"time"

	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/server"
	"github.com/pawl-sql/pawl/internal/yt/yttest"
)

// The client stops pinging a transaction that the proxy does not know, so a second ping shows that the first was taken.
func TestAnOpenTransactionIsPinged(t *testing.T) {
	t.Parallel()
	relay := must(yttest.NewRelay(yttest.Serve(t, server.Config{})[0]))
	defer relay.Close()
	pings := make(chan struct{}, 100)
	relay.Judge(func(r yttest.Request) yttest.Fate {
		if r.Method == string(api.PingTransaction) {
			pings <- struct{}{}
		}
		return yttest.Pass
	})
	c := client.NewCluster(client.Config{Addresses: []string{relay.Address()}}).NewClient()
	defer c.Close()
	defer must(c.Begin(ctx)).Abort(ctx)
	for range 2 {
		select {
		case <-pings:
		case <-time.After(time.Minute):
			t.Fatal("no ping came")
		}
	}
}
