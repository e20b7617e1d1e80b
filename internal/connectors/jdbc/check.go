package jdbc

import "context"

// Check implements connector.Checker. The table must exist, so Prepare creates nothing.
func (s *sink) Check(ctx context.Context) (bool, error) { return true, s.Prepare(ctx) }
