package ytsaurus_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract/process"
	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/server"
	"github.com/pawl-sql/pawl/internal/yt/yson"
	"github.com/pawl-sql/pawl/internal/yt/yttest"
)

// verified returns the options of a table in a folder that is missing, and what lists the folder above.
func verified(t *testing.T) (with string, home func() []string) {
	proxies := yttest.Serve(t, server.Config{})
	admin := client.NewCluster(client.Config{Addresses: proxies}).NewClient()
	t.Cleanup(func() { _ = admin.Close() })
	return fmt.Sprintf("'connector' = 'ytsaurus', 'rpc-proxy' = '%s', 'path' = '//home/shop/orders', 'partitions' = '2'", proxies[0]), func() (names []string) {
		reply, err := client.Call(t.Context(), admin, api.ListNode, api.GetRequest{Path: "//home"})
		if err != nil {
			t.Fatal(err)
		}
		list, err := yson.Parse(reply.Body.Value)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range list.([]any) {
			names = append(names, fmt.Sprint(name))
		}
		return names
	}
}

func TestVerify(t *testing.T) {
	with, home := verified(t)
	if process.Verify(t, with, home); len(home()) > 0 {
		t.Errorf("//home is left with %q", home())
	}
}

func TestVerifyFindsTheRepeatsOfAtLeastOnce(t *testing.T) {
	with, home := verified(t)
	p := clitest.Start(t, t.TempDir(), "verify", "--with", with, "--set", "pawl.delivery=at-least-once", "--kills", "12", "--freezes", "1")
	if code := p.Wait(); code != 1 || !regexp.MustCompile(`: 0 lost, [1-9]\d* repeated`).MatchString(p.Stdout()) || len(home()) > 0 {
		t.Errorf("exit %d, and //home is left with %q:\n%s%s", code, home(), p.Stdout(), p.Stderr())
	}
}
