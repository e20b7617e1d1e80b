package mongodb

import (
	"context"

	"github.com/pawl-sql/pawl/internal/connectors/scratch"
)

// Scratch implements scratch.Sink. The bookkeeping collections stay, because nothing could keep
// another job from claiming between a look at them and their drop.
func (s *sink) Scratch(ctx context.Context) (scratch.Remover, error) {
	if err := scratch.Check(s.collection); err != nil {
		return nil, err
	}
	db, err := s.database.connectToWrite(ctx)
	if err != nil {
		return nil, err
	}
	defer disconnect(db)
	if err = s.database.create(ctx, db, s.collection); hasCode(err, codeUnauthorized) {
		return nil, err
	}
	return s.drop, err
}

func (s *sink) drop(ctx context.Context) error {
	db, err := s.database.connectToWrite(ctx)
	if err != nil {
		return err
	}
	defer disconnect(db)
	return s.database.explain(db.Collection(s.collection).Drop(ctx))
}
