package lookup

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/pawl-sql/pawl/internal/clock"
)

// chore keeps a cache fresh. It calls healthy whenever the cache is fit for use, and returns nil
// if nothing is left to do. After an error it is called again.
type chore func(ctx context.Context, healthy func()) error

// upkeep runs a chore in the background for as long as some worker has the cache open.
type upkeep struct {
	mu      sync.Mutex
	users   int
	stop    func()
	failure atomic.Pointer[error]
}

// join adds a user. The first starts the chore, and waits until it is healthy or has failed.
func (u *upkeep) join(ctx context.Context, work chore, maxRetries int, account *Account) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.users > 0 {
		u.users++
		return nil
	}
	background, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ready, ended := make(chan struct{}), make(chan struct{})
	var err error
	go func() {
		defer close(ended)
		err = u.run(background, work, maxRetries, account, ready)
	}()
	u.stop = func() { cancel(); <-ended }
	select {
	case <-ready:
	case <-ended:
	case <-ctx.Done():
		u.stop()
		return ctx.Err()
	}
	select {
	case <-ready:
		u.users++
		return nil
	default:
		u.stop()
		return err
	}
}

// run returns an error only if the chore fails before it was ever healthy.
func (u *upkeep) run(ctx context.Context, work chore, maxRetries int, account *Account, ready chan struct{}) error {
	started, failures, pause := false, 0, firstPause
	healthy := func() {
		u.failure.Store(nil)
		if failures, pause = 0, firstPause; !started {
			started = true
			close(ready)
		}
	}
	for {
		err := guard(func() error { return work(ctx, healthy) })
		if !started {
			return err
		}
		if err == nil || ctx.Err() != nil {
			return nil
		}
		account.failures.Add(1)
		if failures++; failures > maxRetries {
			u.failure.Store(&err)
		}
		if clock.Sleep(ctx, pause) != nil {
			return nil
		}
		pause = min(2*pause, longestPause)
	}
}

// guard fails the job, and not the process, when a connector panics on a goroutine of this package.
func guard(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	return do()
}

// leave drops a user. After the last it stops the chore, and calls then.
func (u *upkeep) leave(then func() error) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.users--; u.users > 0 {
		return nil
	}
	u.stop()
	return then()
}

// err is the chore's failure, from when its retries ran out until it is healthy again.
func (u *upkeep) err() error {
	if failure := u.failure.Load(); failure != nil {
		return fmt.Errorf("its cache cannot be kept fresh: %w", *failure)
	}
	return nil
}
