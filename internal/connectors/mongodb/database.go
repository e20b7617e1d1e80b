package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/auth"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/suggest"
)

const (
	// selectionTimeout replaces the driver's 30 s, so that a wrong address is soon reported. The
	// engine's retries outlast an election.
	selectionTimeout = 3 * time.Second
	// patience bounds a call, which the driver would let wait for ever on a dead connection.
	patience = 2 * time.Minute
)

// database is one database of a deployment. It is also the store of its collections.
type database struct{ uri, hosts, name string }

func (d database) ID() string { return d.hosts + "/" + d.name }

// connect starts a client, which dials when it is first used.
func (d database) connect() (*mongo.Database, error) {
	config := options.Client().SetServerSelectionTimeout(selectionTimeout).SetTimeout(patience).SetAppName("pawl").ApplyURI(d.uri)
	client, err := mongo.Connect(config)
	if err != nil {
		return nil, fmt.Errorf("%s: option '%s': %w", d.ID(), optURI, err)
	}
	return client.Database(d.name), nil
}

func durably() *writeconcern.WriteConcern {
	return &writeconcern.WriteConcern{W: writeconcern.WCMajority, Journal: new(true)}
}

// connectToWrite checks that the server has transactions. It overrides the connection string
// wherever that could lose a commit or read an old checkpoint.
func (d database) connectToWrite(ctx context.Context) (*mongo.Database, error) {
	db, err := d.connect()
	if err != nil {
		return nil, err
	}
	var hello struct {
		SetName string `bson:"setName"`
		Message string `bson:"msg"`
	}
	err = d.explain(db.RunCommand(ctx, bson.D{{Key: "hello", Value: 1}}).Decode(&hello))
	if err == nil && hello.SetName == "" && hello.Message != "isdbgrid" {
		err = fmt.Errorf("%s is a standalone server, which has no transactions, so rows and checkpoint could not commit together; "+
			"start it with --replSet and run rs.initiate(): one node is enough", d.hosts)
	}
	if err != nil {
		disconnect(db)
		return nil, err
	}
	strict := options.Database().SetReadPreference(readpref.Primary()).SetReadConcern(readconcern.Local()).SetWriteConcern(durably())
	return db.Client().Database(d.name, strict), nil
}

func disconnect(db *mongo.Database) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = db.Client().Disconnect(ctx) // the server drops what a client leaves
}

// collection is what the server says of one.
type collection struct {
	Type    string `bson:"type"`
	Options struct {
		Capped    bool   `bson:"capped"`
		Level     string `bson:"validationLevel"`
		Action    string `bson:"validationAction"`
		Validator struct {
			Schema schema `bson:"$jsonSchema"`
		} `bson:"validator"`
	} `bson:"options"`
}

// describe returns a collection whose Type is empty if there is none of that name.
func (d database) describe(ctx context.Context, db *mongo.Database, name string) (collection, error) {
	filter := bson.D{{Key: "name", Value: name}}
	cursor, err := db.ListCollections(ctx, filter)
	if hasCode(err, codeUnauthorized) { // anyone may learn the names and types of what they can use
		cursor, err = db.ListCollections(ctx, filter, options.ListCollections().SetNameOnly(true).SetAuthorizedCollections(true))
	}
	var found []collection
	if err == nil {
		err = cursor.All(ctx, &found)
	}
	if err != nil || len(found) == 0 {
		return collection{}, d.explain(err)
	}
	return found[0], nil
}

// require fails if the table's collection is missing, which MongoDB would read as an empty one.
func (t *table) require(ctx context.Context, db *mongo.Database) (collection, error) {
	c, err := t.database.describe(ctx, db, t.collection)
	if err != nil || c.Type != "" {
		return c, err
	}
	names, _ := db.ListCollectionNames(ctx, bson.D{}, options.ListCollections().SetAuthorizedCollections(true))
	return c, fmt.Errorf("%s has no collection %q that this user may read%s", t.database.ID(), t.collection, suggest.DidYouMean(t.collection, names))
}

// create makes a collection, unless another run just has.
func (d database) create(ctx context.Context, db *mongo.Database, name string) error {
	if err := db.CreateCollection(ctx, name); !hasCode(err, codeNamespaceExists) {
		return d.explain(err)
	}
	return nil
}

const (
	codeUnauthorized    = 13
	codeNamespaceExists = 48
)

func hasCode(err error, codes ...int) bool {
	var server mongo.ServerError
	return errors.As(err, &server) && slices.ContainsFunc(codes, server.HasErrorCode)
}

func hasLabel(err error, labels ...string) bool {
	var labeled mongo.LabeledError
	return errors.As(err, &labeled) && slices.ContainsFunc(labels, labeled.HasErrorLabel)
}

// explain names the database in an error of the driver's, and gives it its class.
func (d database) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	err = fmt.Errorf("%s: %w", d.ID(), err)
	var login *auth.Error
	switch {
	case errors.As(err, &login) && !mongo.IsNetworkError(login.Inner()) && !mongo.IsTimeout(login.Inner()) && !passing(login.Inner()):
		return fmt.Errorf("%w; check the user, the password and authSource in '%s'", err, optURI)
	case hasCode(err, 257, 290, 388): // TransactionTooLarge, TransactionExceededLifetimeLimitSeconds, TransactionTooLargeForCache
		return connector.Mark(err, connector.ErrTooLarge)
	case passing(err), mongo.IsNetworkError(err), mongo.IsTimeout(err),
		hasLabel(err, "TransientTransactionError", "UnknownTransactionCommitResult", "RetryableWriteError", "SystemOverloadedError"):
		return connector.Mark(err, connector.ErrTransient)
	}
	return err
}

// passing reports whether the server's code is one of an outage, an election, a conflict or too much
// load. A server puts its labels only on transactions and retryable writes, so reads go by the code.
func passing(err error) bool {
	var retryable interface{ Retryable() bool } // a connection pool that was cleared
	return errors.As(err, &retryable) && retryable.Retryable() || hasCode(err,
		6, 7, 89, 9001, // HostUnreachable, HostNotFound, NetworkTimeout, SocketException
		91, 11600, 189, 11602, // ShutdownInProgress, InterruptedAtShutdown, PrimarySteppedDown, InterruptedDueToReplStateChange
		10107, 13435, 13436, 133, // NotWritablePrimary, NotPrimaryNoSecondaryOk, NotPrimaryOrSecondary, FailedToSatisfyReadPreference
		24, 112, 251, 11601, // LockTimeout, WriteConflict, NoSuchTransaction, Interrupted
		43, 175, 237, // CursorNotFound, QueryPlanKilled, CursorKilled
		64, 134, 262, // WriteConcernFailed, ReadConcernMajorityNotAvailableYet, ExceededTimeLimit
		202, 407, 91331, // NetworkInterfaceExceededTimeLimit, PooledConnectionAcquisitionExceededTimeLimit, RetriableRemoteCommandFailure
		261, 365, 402, 14031, // TooManyLogicalSessions, TemporarilyUnavailable, ResourceExhausted, OutOfDiskSpace
		433, 449, 450, 462, // AdmissionQueueOverflow, RateLimitExceeded, PooledConnectionAcquisitionRejected, IngressRequestRateLimitExceeded
		406, 412, 453, 13388, 10045600, // a migration, resharding or upgrade is under way
	)
}

// blamesRow reports whether a write failed for what a document holds. An unknown code does not
// count: it stops the job, where a wrong guess would make dead letters of every row.
func blamesRow(err error) bool {
	var write mongo.WriteException
	return errors.As(err, &write) && len(write.WriteErrors) > 0 && hasCode(err,
		11000, 121, // DuplicateKey, DocumentValidationFailure
		2, 15, 52, 53, 56, 57, 61, 66, // BadValue, Overflow, DollarPrefixedFieldName, InvalidIdField, EmptyFieldName, DottedFieldName, ShardKeyNotFound, ImmutableField
		10334, 17419, 17420, // too large, as sent or after an update or upsert
		171, 201, 16746, 16755, 16766, 17261, 17262, 17280, // no index key can be made of it: arrays, geometry, hashed, text, length
	)
}
