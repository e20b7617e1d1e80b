package lookup

import (
	"testing"

	"github.com/pawl-sql/pawl/connector"
)

// hoard keeps 400 bytes more with each fetch.
type hoard struct{ memoryTable }

func (h *hoard) ResidentBytes() int64 { return 400 * int64(h.calls.Load()) }

func TestRowsThatAConnectorKeepsLeaveLessForCaches(t *testing.T) {
	table, budget := &hoard{memoryTable{rows: tableOf(1, 10)}}, &Budget{Bytes: 1000}
	remote, cache := table.remote(), budget.NewAccount("other")
	remote.Lookup, remote.Held = table, budget.NewAccount("t")
	finder, err := remote.Open(t.Context(), connector.Task{})
	if err != nil {
		t.Fatal(err)
	}
	for i, room := range []int64{600, 500, 500} {
		if _, err := finder.Find(t.Context(), connector.Batch{Columns: table.rows.Columns[:1], Rows: 1}, FirstTry); err != nil {
			t.Fatal(err)
		}
		if warned := remote.Held.warned.Load(); !cache.fits(room) || cache.fits(room+1) || warned != (i == 2) {
			t.Errorf("beside %d bytes, a cache should have just %d; warned: %v", table.ResidentBytes(), room, warned)
		}
	}
}
