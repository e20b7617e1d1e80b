package mongodb_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
)

// staged returns the _id of each command that a job has staged.
func (f fixture) staged(job string) (ids []string) {
	ofJob := bson.M{"_id": bson.Regex{Pattern: fmt.Sprintf("^%.16x/", sha256.Sum256([]byte(job)))}}
	if err := f.db.Collection("_pawl_staging").Distinct(f.T.Context(), "_id", ofJob).Decode(&ids); err != nil {
		f.T.Fatal(err)
	}
	return ids
}

func (f fixture) loseStaged(job string) {
	must(f.db.Collection("_pawl_staging").DeleteOne(f.T.Context(), bson.M{"_id": f.staged(job)[0]}))
}

func (f fixture) startRemotely() *contract.Run {
	return f.Start().Remotely(func() connector.Sink { return f.Sink(connector.Feed{}) })
}

// The third row leaves no room to be staged, and the last is too small to be.
func TestStagedCommandsKeepTheirOrder(t *testing.T) {
	f := create(t, contract.DDL(integer, text))
	var rows [][]any
	for n, size := range []int{3 << 20, 3 << 20, 16<<20 - 100, 4<<20 - 100, 100} {
		rows = append(rows, []any{n, strings.Repeat("x", size)})
	}
	f.startRemotely().Write(f.Batch(rows...))
	f.Table = contract.DDL(integer)
	contract.Same(t, contract.Lines(f.Rows()...), "0", "1", "2", "3", "4")
}

func TestAStagedRowIsRejectedLikeAnyOther(t *testing.T) {
	f := create(t, contract.DDL(integer), `"validator": {"a": {"$gte": 0}}`)
	r, good := f.startRemotely(), slices.Repeat([][]any{{1}}, 3000)
	if err := r.TryWrite(f.Batch(append(good, []any{-1})...)); !errors.Is(err, connector.ErrRejected) {
		t.Fatalf("the batch gave %v, want it rejected", err)
	}
	contract.Same(t, []int{len(f.staged(f.name))}, 1)
	r.Claim().Write(f.Batch(good...))
	contract.SameRows(t, "the collection", f.Rows(), f.Batch(good...))
	contract.Same(t, f.staged(f.name))
}
