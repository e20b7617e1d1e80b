package client

import (
	"testing"

	"github.com/pawl-sql/pawl/internal/yt/rpc"
)

func TestWhatPassesByItselfIsTransient(t *testing.T) {
	for inner, want := range map[*rpc.Error]bool{
		{Code: 1747, Message: "a tablet was resharded"}:                  true,
		{Code: 1748, Message: "a tablet is moving to another cell"}:      true,
		{Code: 901, Message: "Consumer //c is not registered for queue"}: true,
		{Code: 901, Message: "Access denied"}:                            false,
	} {
		if err := (&rpc.Error{Code: rpc.Generic, Inner: []*rpc.Error{inner}}); Transient(err) != want {
			t.Errorf("%v: want transient to be %v", err, want)
		}
	}
}
