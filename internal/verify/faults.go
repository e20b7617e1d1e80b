package verify

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pawl-sql/pawl/internal/clock"
	"github.com/pawl-sql/pawl/internal/commit"
)

// Suffer kills and freezes the job so many times, in a seeded order, and calls after at each.
func (t *Trial) Suffer(ctx context.Context, kills, freezes int, after func(Result)) error {
	for kills+freezes > 0 {
		fault, left := t.Kill, &kills
		if t.random.IntN(kills+freezes) < freezes {
			fault, left = t.Replace, &freezes
		}
		if err := fault(ctx); err != nil {
			return err
		}
		*left--
		after(t.result)
	}
	return nil
}

// Kill kills the job amid its commits. Now and then it also kills the next run while that recovers,
// which is not counted.
func (t *Trial) Kill(ctx context.Context) error {
	if err := t.awaitMoment(ctx); err != nil {
		return err
	}
	if err := t.killCurrent(); err != nil {
		return err
	}
	if t.result.Kills++; t.random.IntN(5) > 0 {
		return nil
	}
	if err := t.start(endless, t.config.Rate); err != nil {
		return err
	}
	return errors.Join(t.sleepWithin(ctx, t.startup), t.killCurrent())
}

// Replace freezes the job amid its commits, has another run take over, and wakes the first while the
// second commits. The one that wakes must stop by itself, and the other go on.
func (t *Trial) Replace(ctx context.Context) (err error) {
	if t.layout.exclusive {
		// The store is held from here, so that the run that freezes is only its guest.
		if err := t.killCurrent(); err != nil {
			return err
		}
		release, failure := t.query(ctx, t.layout.selectCounts(), io.Discard)
		if failure != nil {
			return failure
		}
		defer func() { err = errors.Join(err, release()) }()
	}
	if err := t.awaitMoment(ctx); err != nil {
		return err
	}
	t.current.process.Signal(syscall.SIGSTOP)
	t.stale, t.current = t.current, nil
	if err := t.awaitMoment(ctx); err != nil {
		return err
	}
	// It may learn that one commit had succeeded, and work on the batches after that. It can get no further.
	beyond := t.stale.Highest() + 4*t.config.BatchRows
	t.stale.process.Signal(syscall.SIGCONT)
	switch err := t.stale.AwaitNumber(ctx, beyond); {
	case err == nil:
		return errors.New("a run that woke went on committing beside the one that had replaced it")
	case !t.stale.process.HasEnded():
		return err
	case !strings.Contains(t.stale.Said(), commit.ErrReplaced.Error()):
		return t.stale.failure("that woke did not find that it was replaced")
	}
	t.retire(&t.stale)
	t.result.Freezes++
	_, err = t.Running(ctx)
	return err
}

// Pause freezes the job amid its commits, and wakes it after a while. It must go on.
func (t *Trial) Pause(ctx context.Context, d time.Duration) error {
	if err := t.awaitMoment(ctx); err != nil {
		return err
	}
	t.current.process.Signal(syscall.SIGSTOP)
	if err := clock.Sleep(ctx, d); err != nil {
		return err
	}
	t.current.process.Signal(syscall.SIGCONT)
	t.result.Freezes++
	_, err := t.Running(ctx)
	return err
}

// Running starts a run if there is none, and returns it once it has committed another batch.
func (t *Trial) Running(ctx context.Context) (*Run, error) {
	if t.current == nil {
		began := time.Now()
		if err := t.start(endless, t.config.Rate); err != nil {
			return nil, err
		}
		if err := t.current.AwaitNumber(ctx, 0); err != nil {
			return nil, err
		}
		t.startup = time.Since(began)
	}
	// A run works on at most one batch beyond that which it commits. So when it prints a number
	// that is more than two batches on, it has committed this one.
	return t.current, t.current.AwaitNumber(ctx, t.current.Highest()+2*t.config.BatchRows)
}

// awaitMoment returns at a seeded point of a seeded batch of a run that is committing.
func (t *Trial) awaitMoment(ctx context.Context) error {
	r, err := t.Running(ctx)
	for batches := 1 + t.random.IntN(3); err == nil; batches-- {
		began := time.Now()
		if err = r.AwaitNumber(ctx, r.Highest()+t.config.BatchRows); err == nil && batches == 1 {
			return t.sleepWithin(ctx, time.Since(began))
		}
	}
	return err
}

func (t *Trial) sleepWithin(ctx context.Context, d time.Duration) error {
	return clock.Sleep(ctx, time.Duration(t.random.Float64()*float64(d)))
}

func (t *Trial) start(end, rate int64) (err error) {
	flags := []string{"--store", t.store(), "--format", "csv", "--parallelism", strconv.Itoa(1 + t.random.IntN(4))}
	t.current, err = Start(t.config.Pawl, t.job(end, rate), t.Hear, slices.Concat(flags, t.config.Flags)...)
	return err
}

func (t *Trial) killCurrent() error {
	if t.current == nil {
		return nil
	}
	defer t.retire(&t.current)
	return t.current.Kill()
}

// retire lets go of a run that has ended.
func (t *Trial) retire(r **Run) {
	t.highest, *r = max(t.highest, (*r).Highest()), nil
}
