package mongodb_test

import (
	"errors"
	"net/url"
	"path/filepath"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/mongodb"
	"github.com/pawl-sql/pawl/internal/testserver"
	"github.com/pawl-sql/pawl/internal/types"
)

func TestLoggingIn(t *testing.T) {
	server, f := replicaSet(t), declare(t, contract.DDL(text))
	f.do(`{"createUser": "writer", "pwd": "s3cret@/", "roles": ["readWrite"]}`)
	f.do(`{"createUser": "reader", "pwd": "s3cret", "roles": ["read"]}`)
	pem := url.QueryEscape(filepath.Join(server.Folder, testserver.SelfSigned))
	writer := "mongodb://writer:s3cret%40%2F@" + server.Address() + "/test?replicaSet=test&w=0&readPreference=secondaryPreferred"
	secure := f.with("uri", writer+"&tls=true&tlsCAFile="+pem+"&tlsCertificateKeyFile="+pem)
	for range 2 {
		secure.Insert(f.Batch([]any{"v"}))
	}
	contract.Same(t, []string{secure.Sink(connector.Feed{}).ID()}, "mongodb://"+server.Address()+"/test/"+f.name)
	reader := f.with("uri", uri("reader:s3cret", server.Address())+"&authSource=test")
	contract.Same(t, must(reader.Fetch([]int{0}, []any{"v"})), `"v"`, `"v"`)

	down := must(testserver.NewRelay(testserver.Framing{}))
	defer down.Close()
	const soon = "&serverSelectionTimeoutMS=700"
	for cause, c := range map[string]struct {
		uri       string
		transient bool
	}{
		"check the user, the password": {uri("root:wrong-s3cret", server.Address()), false},
		"requires authentication":      {"mongodb://" + server.Address(), false},
		"not authorized":               {reader.Given["uri"], false},
		"certificate":                  {writer + "&tls=true" + soon, true},
		down.Address():                 {uri("root:s3cret", down.Address()) + soon, true},
		"option 'uri'":                 {writer + "&connectTimeoutMS=soon", false},
	} {
		err := f.with("uri", c.uri, "collection", "new").prepare()
		if contract.Fails(t, err, cause); errors.Is(err, connector.ErrTransient) != c.transient {
			t.Errorf("%v: want transient to be %v", err, c.transient)
		}
	}
}

func TestAStandaloneServerIsOnlyRead(t *testing.T) {
	server := testserver.Lazy(testserver.MongoDBStandalone())(t)
	f := fixture{Fixture: unplaced(t, contract.DDL(text))}.with("uri", "mongodb://"+server.Address(), "database", "admin", "collection", "system.version")
	contract.Fails(t, f.prepare(), "standalone server", "no transactions", "--replSet")
	f.Table.Columns[0].Name = "_id"
	contract.Same(t, contract.Lines(f.Rows()...), `"featureCompatibilityVersion"`)
}

func TestMistakesInTheDDL(t *testing.T) {
	f := fixture{Fixture: unplaced(t, contract.DDL(text))}.with("uri", "mongodb://127.0.0.1", "database", "d", "collection", "c")
	refused := func(f fixture, want string) {
		t.Helper()
		_, err := mongodb.Connector().NewSink(f.Declared(), connector.Feed{})
		contract.Fails(t, err, want)
	}
	for _, login := range []string{"me:a@s3cret", "me:1/s3cret", "me:1?s3cret", "me:1?a=s3cret", "me:a:s3cret", "me:%s3cret", "me:a@s3cret/b", "me:a@s3cret?b"} {
		refused(f.with("uri", uri(login, "127.0.0.1")), "%40")
	}
	refused(f.with("uri", "mongodb://127.0.0.1/?tlsCertificateKeyFilePassword=%s3cret"), "%25")
	refused(f.with("uri", "mongodb://me:s3cret"), "host:port")
	refused(f.with("uri", "me:s3cret@127.0.0.1"), "must begin with")
	refused(f.with("database", "a.b"), "name of a database")
	for want, column := range map[string]connector.Field{
		"operator or a path":    {Name: "$where", Type: text},
		"declare a ROW":         {Name: "a.b", Type: text},
		"the whole PRIMARY KEY": {Name: "_id", Type: text},
		"no form for TIME":      {Name: "a", Type: types.ArrayOf(types.Sized(types.Time, 0))},
		"keys are text":         {Name: "a", Type: types.MapOf(integer, text)},
	} {
		f.Table.Columns[0] = column
		refused(f, want)
	}
}

func TestAServerUnderLoadIsTriedAgain(t *testing.T) {
	f := create(t, contract.DDL(text))
	r := f.Start()
	failCommands := func(mode any, code int) {
		point := bson.D{{Key: "configureFailPoint", Value: "failCommand"}, {Key: "mode", Value: mode}, {Key: "data", Value: bson.M{
			"failCommands": bson.A{"find", "insert"}, "namespace": "test." + f.name, "errorCode": code, "errorLabels": bson.A{},
		}}}
		must(f.db.Client().Database("admin").RunCommand(t.Context(), point).Raw())
	}
	defer failCommands("off", 0)
	const illegalOperation = 20
	for _, code := range []int{402, 407, 365, 433, 14031, illegalOperation} {
		failCommands("alwaysOn", code)
		_, _, scanErr := f.Reader(nil).Next()
		_, fetchErr := f.Fetch([]int{0}, []any{"k"})
		for _, err := range []error{scanErr, fetchErr, r.Claim().TryWrite(f.Batch([]any{"k"}))} {
			if err == nil || errors.Is(err, connector.ErrTransient) != (code != illegalOperation) || errors.Is(err, connector.ErrRejected) {
				t.Errorf("code %d gave %v, in the wrong class", code, err)
			}
		}
	}
}
