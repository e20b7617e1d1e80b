// Package clock waits on the real clock.
package clock

import (
	"context"
	"time"
)

// Sleep waits for d, or returns the error of a ctx that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
