package mongodb_test

import (
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/contract/process"
)

func TestVerify(t *testing.T) {
	f := create(t, contract.DDL(integer))
	process.Verify(t, f.WithClause(), func() []string {
		names := must(f.db.ListCollectionNames(t.Context(), bson.D{}))
		for _, bookkeeping := range []string{"_pawl_checkpoints", "_pawl_blobs"} {
			var ids []string
			if err := f.db.Collection(bookkeeping).Distinct(t.Context(), "_id", bson.D{}).Decode(&ids); err != nil {
				t.Fatal(err)
			}
			names = append(names, ids...)
		}
		return names
	})
}
