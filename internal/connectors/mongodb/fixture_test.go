package mongodb_test

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/mongodb"
	"github.com/pawl-sql/pawl/internal/testserver"
	"github.com/pawl-sql/pawl/internal/types"
)

func TestMain(m *testing.M) { clitest.Main(m) }

var replicaSet = testserver.Lazy(testserver.MongoDB())

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var text, integer = types.String(), types.Of(types.Int)

func keyed(table connector.Table, key ...int) connector.Table {
	table.PrimaryKey = key
	return table
}

func uri(login, address string) string {
	return "mongodb://" + login + "@" + address + "/?directConnection=true"
}

var plain struct {
	sync.Once
	db *mongo.Database
}

// fixture is a table on a collection of its own, and a plain client of its database.
type fixture struct {
	contract.Fixture
	db   *mongo.Database
	name string
}

func unplaced(t *testing.T, table connector.Table) contract.Fixture {
	return contract.Fixture{T: t, Connector: mongodb.Connector(), Table: table}
}

func declare(t *testing.T, table connector.Table) fixture {
	address := uri(testserver.MongoDBLogin, replicaSet(t).Address())
	plain.Do(func() { plain.db = must(mongo.Connect(options.Client().ApplyURI(address))).Database("test") })
	f := fixture{unplaced(t, table), plain.db, rand.Text()[:10]}
	f.Job = f.name
	return f.with("uri", address, "database", "test", "collection", f.name)
}

// create also makes the collection, with the given options in extended JSON.
func create(t *testing.T, table connector.Table, with ...string) fixture {
	f := declare(t, table)
	f.do(`{"create": "@"` + strings.Join(append([]string{""}, with...), ",") + `}`)
	t.Cleanup(func() { _ = f.db.Collection(f.name).Drop(context.Background()) })
	return f
}

func (f fixture) prepare() error { return f.Sink(connector.Feed{}).Prepare(f.T.Context()) }

func (f fixture) with(options ...string) fixture {
	f.Fixture = f.With(options...)
	return f
}

// do runs a command in extended JSON, in which "@" stands for the collection.
func (f fixture) do(command string) bson.Raw {
	f.T.Helper()
	var parsed bson.Raw
	if err := bson.UnmarshalExtJSON([]byte(strings.ReplaceAll(command, `"@"`, `"`+f.name+`"`)), false, &parsed); err != nil {
		f.T.Fatalf("%s: %v", command, err)
	}
	return must(f.db.RunCommand(f.T.Context(), parsed).Raw())
}

func (f fixture) put(documents ...string) {
	f.T.Helper()
	f.do(`{"insert": "@", "writeConcern": {"w": "majority"}, "documents": [` + strings.Join(documents, ",") + `]}`)
}

// stored returns the documents in canonical extended JSON.
func (f fixture) stored() (all []string) {
	for _, doc := range must(f.do(`{"find": "@", "sort": {"_id": 1}}`).Lookup("cursor", "firstBatch").Array().Values()) {
		all = append(all, string(must(bson.MarshalExtJSON(doc.Document(), true, false))))
	}
	return all
}
