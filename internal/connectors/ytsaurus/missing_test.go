package ytsaurus_test

import (
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/ytsaurus"
)

func TestAMissingQueueIsNamedWithItsFix(t *testing.T) {
	source := must(ytsaurus.Connector().NewSource(anySite(t).place(t, declare(0, id)).Table, connector.Scan{Columns: []int{0}}))
	defer source.Close()
	_, err := source.Plan(t.Context(), connector.Request{Workers: 1, MaxBytes: 1 << 20})
	refuses(t, err, "no such table; create it, or correct 'path'")
}
