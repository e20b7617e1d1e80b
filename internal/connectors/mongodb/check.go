package mongodb

import "context"

// Check implements connector.Checker.
func (s *sink) Check(ctx context.Context) (bool, error) {
	db, err := s.database.connectToWrite(ctx)
	if err != nil {
		return false, err
	}
	defer disconnect(db)
	if c, err := s.database.describe(ctx, db, s.collection); err != nil || c.Type == "" {
		return false, err
	}
	return true, s.Prepare(ctx)
}
