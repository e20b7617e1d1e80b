package mongodb

import (
	"context"
	"errors"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/pawl-sql/pawl/connector"
)

// lifetime is the default of the server's transactionLifetimeLimitSeconds.
const lifetime = time.Minute

// txn begins on the server only in Commit. MongoDB runs one command of a transaction at a time, so
// workers would gain nothing by writing into it.
type txn struct {
	*ledger
	attempt string
	// unstaged is set once a command has been taken out of the staging collection.
	unstaged bool
}

func (l *ledger) Begin(_ context.Context, attempt string) (connector.Txn, error) {
	return &txn{ledger: l, attempt: attempt}, nil
}

func (*txn) Handle() []byte        { return nil }
func (*txn) Abort(context.Context) {}

func (t *txn) Commit(ctx context.Context, c connector.Commit) error {
	return t.transact(ctx, func(ctx context.Context) error {
		if err := t.replace(ctx, t.claim, c.Expect, c.Checkpoint); err != nil {
			return err
		}
		for _, receipt := range c.Receipts {
			if err := t.apply(ctx, receipt.Data); err != nil {
				return err
			}
		}
		if t.unstaged {
			if err := t.clearStrays(ctx, c.Expect.Epoch); err != nil {
				return err
			}
		}
		return t.database.explain(t.changeBlobs(ctx, c.Put, c.Delete))
	})
}

func (t *txn) apply(ctx context.Context, receipt []byte) error {
	for listed, rest, ok := bsoncore.ReadDocument(receipt); ok; listed, rest, ok = bsoncore.ReadDocument(rest) {
		command, err := t.unstage(ctx, bson.Raw(listed))
		if err != nil {
			return err
		}
		if err := t.db.RunCommand(ctx, command).Err(); blamesRow(err) {
			return connector.Mark(t.database.explain(err), connector.ErrRejected)
		} else if err != nil {
			return t.database.explain(err)
		}
	}
	return nil
}

func (t *txn) changeBlobs(ctx context.Context, put []connector.Blob, remove []string) error {
	var changes []mongo.WriteModel
	for _, b := range put {
		changes = append(changes, mongo.NewInsertOneModel().SetDocument(blob{t.blobID(b.Name), t.job, b.Data}))
	}
	for _, name := range remove {
		changes = append(changes, mongo.NewDeleteOneModel().SetFilter(byID(t.blobID(name))))
	}
	if len(changes) == 0 {
		return nil
	}
	_, err := t.db.Collection(blobs).BulkWrite(ctx, changes)
	return err
}

// transact commits what work does with the context that it is given. It tries once.
func (l *ledger) transact(ctx context.Context, work func(context.Context) error) error {
	strict := options.Transaction().SetReadPreference(readpref.Primary()).SetReadConcern(readconcern.Local()).SetWriteConcern(durably())
	if err := l.session.StartTransaction(strict); err != nil {
		return l.database.explain(err)
	}
	began := time.Now()
	err := work(mongo.NewSessionContext(ctx, l.session))
	if err == nil {
		err = l.database.explain(l.session.CommitTransaction(ctx))
	}
	if err == nil {
		return nil
	}
	// If this fails, the next claim ends the transaction.
	brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = l.session.AbortTransaction(brief)
	// Between two commands, a transaction that grew too old is merely reported as gone.
	if errors.Is(err, connector.ErrTransient) && time.Since(began) >= lifetime {
		return connector.Mark(err, connector.ErrTooLarge)
	}
	return err
}
