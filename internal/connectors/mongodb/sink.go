package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/types"
)

type sink struct {
	*table
	mu sync.Mutex
	// db is nil until a writer stages something.
	db *mongo.Database
}

func newSink(ddl connector.Table, _ connector.Feed) (connector.Sink, error) {
	t, err := newTable(ddl)
	if err != nil {
		return nil, err
	}
	if id := slices.IndexFunc(t.Columns, func(c connector.Field) bool { return c.Name == idField }); id >= 0 && !slices.Equal(t.PrimaryKey, []int{id}) {
		return nil, errors.New("the primary key becomes a document's _id, so a column named _id must be the whole PRIMARY KEY")
	}
	if key := t.Fields(t.PrimaryKey); len(key) == 1 && key[0].Type.Kind == types.Array {
		return nil, fmt.Errorf("column %q is an array, which an _id cannot be", key[0].Name)
	}
	if t.collection == checkpoints || t.collection == blobs || t.collection == staging {
		return nil, fmt.Errorf("the collection %s is kept for checkpoints", t.collection)
	}
	return &sink{table: t}, nil
}

func (s *sink) ID() string             { return s.id() }
func (s *sink) Store() connector.Store { return s.database }

func (s *sink) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db != nil {
		disconnect(s.db)
	}
	s.db = nil
	return nil
}

func (s *sink) Changes() connector.ChangeMode {
	if len(s.PrimaryKey) > 0 {
		return connector.Upsert
	}
	return connector.InsertOnly
}

func (s *sink) Prepare(ctx context.Context) error {
	db, err := s.database.connectToWrite(ctx)
	if err != nil {
		return err
	}
	defer disconnect(db)
	c, err := s.database.describe(ctx, db, s.collection)
	switch {
	case err != nil:
		return err
	case c.Type == "":
		return s.database.create(ctx, db, s.collection)
	case c.Options.Capped || c.Type != "collection":
		kind := strings.Replace(c.Type, "collection", "capped collection", 1)
		return fmt.Errorf("%s is a %s, which no transaction can write, so rows and checkpoint could not commit together; use a plain collection", s.id(), kind)
	case s.Options.Bool(optBypass):
		return nil
	}
	// An upsert may be meant only for documents that already have the other fields.
	if err = c.enforced().checkTypes(s.Columns, true); err == nil && len(s.PrimaryKey) == 0 {
		err = c.enforced().checkRequired(s.Columns)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.id(), err)
	}
	return nil
}
