package mongodb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/pawl-sql/pawl/connector"
)

// The bookkeeping collections, in the sink's database.
const (
	checkpoints = "_pawl_checkpoints"
	blobs       = "_pawl_blobs"
	staging     = "_pawl_staging"
)

// claimWait is how long a claim waits for the checkpoint before it ends the holder's transaction again.
const claimWait = 3 * time.Second

// Limits keeps a transaction far from the server's limit of 60 s, and small in its cache.
func (d database) Limits() connector.Limits {
	return connector.Limits{Rows: 50_000, Bytes: 32 << 20, Age: 30 * time.Second, BlobBytes: 4 << 20}
}

func (d database) Open(ctx context.Context, job string) (connector.Ledger, error) {
	db, err := d.connectToWrite(ctx)
	if err != nil {
		return nil, err
	}
	session, err := db.Client().StartSession()
	if err != nil {
		disconnect(db)
		return nil, d.explain(err)
	}
	return &ledger{database: d, db: db, job: job, session: session}, nil
}

// ledger runs all its transactions in one session, which the checkpoint names.
//
// A transaction's first write is to the checkpoint, so only the owner's can hold any document. A
// run that freezes in one would hold up every other writer for a minute: so a claim kills the
// session that it finds named, which aborts the transaction, and then replaces the checkpoint on
// condition that it is still the one that was read.
type ledger struct {
	database database
	db       *mongo.Database
	job      string
	session  *mongo.Session
	claim    string
}

// checkpoint is the stored document.
type checkpoint struct {
	Job string `bson:"_id"`
	// Claim is random: versions alone come round again after a job is forgotten or restored.
	Claim   string   `bson:"claim"`
	Epoch   int64    `bson:"epoch"`
	Batch   int64    `bson:"batch"`
	Body    []byte   `bson:"body"`
	Session bson.Raw `bson:"session"`
}

func (c checkpoint) public() connector.Checkpoint {
	return connector.Checkpoint{Version: connector.Version{Epoch: uint64(c.Epoch), Batch: uint64(c.Batch)}, Body: c.Body}
}

type blob struct {
	ID   string `bson:"_id"`
	Job  string `bson:"job"`
	Data []byte `bson:"data"`
}

// blobID cannot be that of another job's blob, because a blob's name has no slash.
func (l *ledger) blobID(name string) string { return l.job + "/" + name }

func byID(id any) bson.D { return bson.D{{Key: idField, Value: id}} }

func (l *ledger) read(ctx context.Context) (c checkpoint, err error) {
	if err = l.db.Collection(checkpoints).FindOne(ctx, byID(l.job)).Decode(&c); errors.Is(err, mongo.ErrNoDocuments) {
		return checkpoint{}, nil
	}
	return c, l.database.explain(err)
}

// replace stores c in place of the checkpoint that has the given claim and version, or fails with ErrFenced.
func (l *ledger) replace(ctx context.Context, claim string, old connector.Version, c connector.Checkpoint) error {
	document := checkpoint{l.job, l.claim, int64(c.Epoch), int64(c.Batch), c.Body, l.session.ID()}
	if claim == "" && old == (connector.Version{}) {
		_, err := l.db.Collection(checkpoints).InsertOne(ctx, document)
		if mongo.IsDuplicateKeyError(err) {
			return connector.ErrFenced
		}
		return l.database.explain(err)
	}
	guard := append(byID(l.job), bson.E{Key: "claim", Value: claim}, bson.E{Key: "epoch", Value: int64(old.Epoch)}, bson.E{Key: "batch", Value: int64(old.Batch)})
	result, err := l.db.Collection(checkpoints).ReplaceOne(ctx, guard, document)
	if err == nil && result.MatchedCount == 0 {
		return connector.ErrFenced
	}
	return l.database.explain(err)
}

func (l *ledger) Load(ctx context.Context) (connector.Checkpoint, error) {
	c, err := l.read(ctx)
	return c.public(), err
}

func (l *ledger) Claim(ctx context.Context, next func(connector.Checkpoint) (connector.Checkpoint, error)) (connector.Checkpoint, error) {
	for wait := claimWait; ; {
		stored, err := l.read(ctx)
		if err != nil {
			return connector.Checkpoint{}, err
		}
		claimed, err := next(stored.public())
		if err == nil {
			err = l.makeWay(ctx, stored)
		}
		if err != nil {
			return connector.Checkpoint{}, err
		}
		l.claim = rand.Text()
		brief, cancel := context.WithTimeout(ctx, wait)
		err = l.replace(brief, stored.Claim, stored.public().Version, claimed)
		cancel()
		switch {
		case err == nil:
			return claimed, l.clearStages(ctx, claimed.Epoch)
		case mongo.IsTimeout(err) && ctx.Err() == nil && wait < lifetime:
			wait *= 2 // it may be the majority that is slow
		case !errors.Is(err, connector.ErrFenced):
			return claimed, err
		}
	}
}

// makeWay ends any transaction of the checkpoint's owner. For a new job it makes the collection of
// blobs, which a transaction cannot do on several shards.
func (l *ledger) makeWay(ctx context.Context, stored checkpoint) error {
	if stored.Session == nil {
		if c, err := l.database.describe(ctx, l.db, blobs); err != nil || c.Type != "" {
			return err
		}
		return l.database.create(ctx, l.db, blobs)
	}
	err := l.db.Client().Database("admin").RunCommand(ctx, bson.D{{Key: "killSessions", Value: bson.A{stored.Session}}}).Err()
	const commandNotFound, notSupported, notInAtlasTier = 59, 115, 8000
	if hasCode(err, codeUnauthorized, commandNotFound, notSupported, notInAtlasTier) {
		return nil // the claim is as safe, but may have to wait for the server to end the transaction
	}
	return l.database.explain(err)
}

func (l *ledger) Blob(ctx context.Context, name string) ([]byte, error) {
	var b blob
	err := l.db.Collection(blobs).FindOne(ctx, byID(l.blobID(name))).Decode(&b)
	if errors.Is(err, mongo.ErrNoDocuments) {
		return nil, fmt.Errorf("%s: the collection %s has no document %q", l.database.ID(), blobs, l.blobID(name))
	}
	return b.Data, l.database.explain(err)
}

func (l *ledger) Forget(ctx context.Context) error {
	stored, err := l.read(ctx)
	if err != nil || stored.Session == nil {
		return err
	}
	if err := l.makeWay(ctx, stored); err != nil {
		return err
	}
	if err := l.clearStages(ctx, math.MaxUint64); err != nil {
		return err
	}
	return l.transact(ctx, func(ctx context.Context) error {
		_, err := l.db.Collection(checkpoints).DeleteOne(ctx, byID(l.job))
		if err == nil {
			_, err = l.db.Collection(blobs).DeleteMany(ctx, bson.D{{Key: "job", Value: l.job}})
		}
		return l.database.explain(err)
	})
}

func (l *ledger) Close() error {
	l.session.EndSession(context.Background())
	disconnect(l.db)
	return nil
}
