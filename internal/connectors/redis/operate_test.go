package redis_test

import (
	"testing"

	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/contract/process"
)

func TestOperating(t *testing.T) {
	stream := func() string { return create(t, single(t), contract.DDL(text), "command", "xadd").WithClause() }
	events := stream()
	process.Queue{Write: events, Read: events, Letters: stream(), Timed: true}.Test(t)
}
