package mongodb

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/pawl-sql/pawl/connector"
)

// A writer in another process than the commit stores each of its commands as a document of the
// staging collection, and leaves a stub in its receipt. No transaction may run $merge, so the commit
// takes a command out and sends it back, one at a time.
const (
	// leastStaged is the size below which a command costs less in a receipt.
	leastStaged = 32 << 10
	// mostStaged leaves room in a document. Only a command of one row is larger.
	mostStaged = maxDocumentBytes - 1<<10
)

// staged holds a command as bytes, so that the server reads nothing into its names.
type staged struct {
	ID      string `bson:"_id"`
	Command []byte `bson:"command"`
}

// stub stands for a staged command in a receipt. Its first name is no command's.
type stub struct {
	ID    string `bson:"staged"`
	Bytes int    `bson:"bytes"`
}

// stagePrefix begins the _id of what a job staged under an epoch. These sort by job and then by epoch.
func stagePrefix(job string, epoch uint64) string {
	return fmt.Sprintf("%.16x/%016x/", sha256.Sum256([]byte(job)), epoch)
}

// attemptPrefix is followed by random text. So a worker that runs twice makes documents that no receipt lists.
func attemptPrefix(job string, epoch uint64, attempt string) string {
	return stagePrefix(job, epoch) + attempt + "/"
}

// stage appends whole commands to a receipt, with stubs for those that it stores.
func (s *sink) stage(ctx context.Context, attempt connector.Attempt, receipt, commands []byte) ([]byte, error) {
	for command, rest, ok := bsoncore.ReadDocument(commands); ok; command, rest, ok = bsoncore.ReadDocument(rest) {
		if size := len(command); leastStaged <= size && size <= mostStaged {
			db, err := s.stagingDatabase(ctx)
			if err != nil {
				return nil, err
			}
			id := attemptPrefix(attempt.Job, attempt.Epoch, attempt.ID) + rand.Text()
			if _, err := db.Collection(staging).InsertOne(ctx, staged{id, command}); err != nil {
				return nil, fmt.Errorf("load %s: %w", staging, s.database.explain(err))
			}
			if command, err = bson.Marshal(stub{id, size}); err != nil {
				return nil, err
			}
		}
		receipt = append(receipt, command...)
	}
	return receipt, nil
}

func (s *sink) stagingDatabase(ctx context.Context) (_ *mongo.Database, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db == nil {
		s.db, err = s.database.connectToWrite(ctx)
	}
	return s.db, err
}

var errStageLost = connector.Mark(errors.New(staging+" does not hold just the rows that a worker staged; all workers must reach one deployment"), connector.ErrTransient)

// unstage returns the command that a stub stands for, and any other as it is. It takes the document
// away, so one that is listed twice is found lost.
func (t *txn) unstage(ctx context.Context, command bson.Raw) (bson.Raw, error) {
	if command.Index(0).Key() != "staged" {
		return command, nil
	}
	var want stub
	if err := bson.Unmarshal(command, &want); err != nil {
		return nil, err
	}
	var found staged
	err := t.db.Collection(staging).FindOneAndDelete(ctx, byID(want.ID)).Decode(&found)
	if errors.Is(err, mongo.ErrNoDocuments) || err == nil && len(found.Command) != want.Bytes {
		return nil, errStageLost
	}
	t.unstaged = true
	return found.Command, t.database.explain(err)
}

// idRange is the _ids from the first up to the second.
type idRange [2]string

// clearStrays deletes what else the attempt staged, and what workers that lag behind a claim have.
// The next attempt is staging meanwhile.
func (t *txn) clearStrays(ctx context.Context, epoch uint64) error {
	own := attemptPrefix(t.job, epoch, t.attempt)
	return t.clearRanges(ctx, t.epochs(0, epoch), idRange{own, own + "~"}, t.epochs(epoch+1, math.MaxUint64))
}

// clearStages deletes what the job staged before an epoch. A job that runs in one process needs no
// right to the collection.
func (l *ledger) clearStages(ctx context.Context, before uint64) error {
	if err := l.clearRanges(ctx, l.epochs(0, before)); !hasCode(err, codeUnauthorized) {
		return err
	}
	return nil
}

func (l *ledger) epochs(from, to uint64) idRange {
	return idRange{stagePrefix(l.job, from), stagePrefix(l.job, to)}
}

func (l *ledger) clearRanges(ctx context.Context, ranges ...idRange) error {
	var filters bson.A
	for _, r := range ranges {
		filters = append(filters, byID(bson.D{{Key: "$gte", Value: r[0]}, {Key: "$lt", Value: r[1]}}))
	}
	_, err := l.db.Collection(staging).DeleteMany(ctx, bson.D{{Key: "$or", Value: filters}})
	return l.database.explain(err)
}
