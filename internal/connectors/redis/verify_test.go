package redis_test

import (
	"testing"

	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/contract/process"
	"github.com/pawl-sql/pawl/internal/testserver"
)

func TestVerify(t *testing.T) {
	for mode, server := range map[string]func(testing.TB) *testserver.Server{"single": single, "cluster": cluster} {
		t.Run(mode, func(t *testing.T) {
			f := create(t, server(t), contract.DDL(text, text), "command", "set", "redis-mode", mode, "ttl", "1")
			f.do("SET", "@own", "value")
			process.Verify(t, f.WithClause(), func() []string {
				return append(f.keys(), must(f.do("KEYS", "_pawl:*").AsStrSlice())...)
			})
		})
	}
}
