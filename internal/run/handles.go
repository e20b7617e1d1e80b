package run

import (
	"context"
	"sync"
)

// Handles passes the handle of the latest transaction to the writers of its attempt, which may
// ask before it has begun.
type Handles struct {
	mu      sync.Mutex
	attempt string
	handle  []byte
	changed chan struct{}
}

// Set says that the transaction of an attempt has begun.
func (h *Handles) Set(attempt string, handle []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.attempt, h.handle = attempt, handle
	if h.changed != nil {
		close(h.changed)
		h.changed = nil
	}
}

// Await returns the handle of an attempt, once it is set.
func (h *Handles) Await(ctx context.Context, attempt string) ([]byte, error) {
	for {
		h.mu.Lock()
		if h.changed == nil {
			h.changed = make(chan struct{})
		}
		begun, handle, changed := h.attempt == attempt, h.handle, h.changed
		h.mu.Unlock()
		if begun {
			return handle, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
