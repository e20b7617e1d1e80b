package commit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/pawl-sql/pawl/connector"
)

// Destination is where a job is moved to.
type Destination struct {
	// Offsets has all the new offsets of each source, or nil for one that stays.
	Offsets []connector.Offsets
	// Progress replaces the workers' part of the checkpoint.
	Progress []byte
}

// Move fences a job's run, and commits the position that choose makes of the last one. The outbox
// stays as it is, for the next run to deliver.
//
// Consumers move before the commit. If that is never made, the next run brings a consumer that
// went back up again, and stops at one that went ahead.
func Move(ctx context.Context, job *Job, choose func(Stored) (Destination, error)) (err error) {
	home, err := job.locate(ctx)
	if err != nil {
		return err
	}
	s := newBystander(job)
	defer func() { err = s.close(ctx, err) }()
	at, err := s.seize(ctx, home.place)
	if err != nil {
		return err
	}
	stored, sources := job.describe(s.home, at)
	to, err := choose(stored)
	if err != nil {
		return err
	}
	next := at
	next.Attempt, next.Progress, next.Offsets = s.newAttempt(), to.Progress, byName[byName[[]byte]]{}
	maps.Copy(next.Offsets, at.Offsets)
	for i, source := range sources {
		if to.Offsets[i] == nil {
			continue
		}
		next.Offsets[source.key] = byName[[]byte](to.Offsets[i])
		// The table is the checkpoint's from now on, even if its offsets are none.
		if next.Readers == nil {
			next.Readers = byName[reader]{}
		}
		next.Readers[source.key] = readerOf(source)
		if err := moveConsumer(ctx, source, s.home.name, to.Offsets[i]); err != nil {
			return fmt.Errorf("move the consumer of %s: %w", source.Table, err)
		}
	}
	txn, err := s.home.ledger.Begin(ctx, next.Attempt)
	if err != nil {
		return err
	}
	return s.home.commit(ctx, txn, next.Attempt, connector.Commit{}, next)
}

func moveConsumer(ctx context.Context, source Source, job string, to connector.Offsets) error {
	switch consumer := source.Source.(type) {
	case connector.Rewinder:
		return consumer.Rewind(ctx, job, to)
	case connector.Consumer:
		return consumer.Acknowledge(ctx, job, to)
	}
	return nil
}

// Forget fences a job's run, delivers its outbox, and removes its checkpoint, its blobs and the
// checkpoints of the stores that its outbox fed. It also removes a checkpoint that a run refuses.
//
// Home goes first. If Forget is cut short, a run refuses what is left, and Forget may be repeated.
func Forget(ctx context.Context, job *Job) error { return forget(ctx, job, false) }

// StartOver is Forget for a job whose name will be used again. It leaves each checkpoint empty with
// its epoch, or the next run would pass through the versions that a run which is still alive expects.
func StartOver(ctx context.Context, job *Job) error { return forget(ctx, job, true) }

func forget(ctx context.Context, job *Job, keepEpoch bool) error {
	for _, home := range job.places() {
		if err := forgetHome(ctx, job, home, keepEpoch); err != nil {
			return fmt.Errorf("forget job %q in %s: %w", home.name, home.store.ID(), err)
		}
	}
	for _, p := range job.outboxPlaces() {
		b, err := openBook(ctx, p.store, p.name)
		if err == nil {
			err = errors.Join(b.forget(ctx, keepEpoch), closeBooks(b))
		}
		if err != nil {
			return fmt.Errorf("forget %q in %s: %w", p.name, p.store.ID(), err)
		}
	}
	return nil
}

func forgetHome(ctx context.Context, job *Job, home place, keepEpoch bool) (err error) {
	s := newBystander(job)
	if s.home, err = openBook(ctx, home.store, home.name); err != nil {
		return err
	}
	defer func() { err = s.close(ctx, err) }()
	stored, err := s.home.ledger.Load(ctx)
	if err != nil || stored.Version == (connector.Version{}) {
		return err
	}
	at, err := s.seize(ctx, home)
	if errors.Is(err, errDamaged) {
		return s.home.forget(ctx, keepEpoch)
	} else if err != nil {
		return err
	}
	for _, store := range slices.Sorted(maps.Keys(at.Outboxes)) {
		one := position{Outboxes: byName[outbox]{store: at.Outboxes[store]}}
		// A store that is out of step can take nothing, which is a reason to forget the job.
		rejected, err := s.deliver(ctx, one, nil)
		if err == nil && len(rejected) > 0 {
			err = rejected[0].Stop()
		}
		if err != nil && !errors.Is(err, errOutOfStep) {
			return fmt.Errorf("%w\nThe job was kept, because committed rows would be lost. Run it with --until-drained first", err)
		}
	}
	return s.home.forget(ctx, keepEpoch)
}

// forget fences and removes a checkpoint, if there is one, without reading its body.
func (b *book) forget(ctx context.Context, keepEpoch bool) error {
	stored, err := b.ledger.Load(ctx)
	if err != nil || stored.Version == (connector.Version{}) {
		return err
	}
	raise := func(c connector.Checkpoint) (connector.Checkpoint, error) {
		if c.Version == (connector.Version{}) {
			c.Body = envelope{}.encode()
		}
		c.Epoch = max(c.Epoch, stored.Epoch) + 1
		return c, nil
	}
	if stored, err = b.ledger.Claim(ctx, raise); err == nil {
		err = b.ledger.Forget(ctx)
	}
	if err == nil && keepEpoch {
		_, err = b.ledger.Claim(ctx, raise)
	}
	return err
}

// outboxPlaces lists where the stores that the job's outbox feeds may keep their checkpoints.
func (j *Job) outboxPlaces() (places []place) {
	for _, sink := range j.Sinks {
		for _, home := range j.places() {
			p := place{sink.Store(), home.name + outboxSuffix}
			if p.store != nil && !slices.ContainsFunc(places, func(q place) bool { return q.name == p.name && q.store.ID() == p.store.ID() }) {
				places = append(places, p)
			}
		}
	}
	return places
}

// newBystander returns the session of a command that takes a job over and runs no batch.
func newBystander(job *Job) *session {
	env := Env{ShowRow: func([]connector.Field, connector.Batch, int) []byte { return nil }}
	return &session{job: job, env: env, owner: fmt.Sprintf("%016x", rand.Uint64()), followers: map[string]*follower{}}
}

// seize claims the job, and leaves it with no process as its owner.
func (s *session) seize(ctx context.Context, home place) (at position, err error) {
	if s.home == nil {
		if s.home, err = openBook(ctx, home.store, home.name); err != nil {
			return at, err
		}
	}
	err = s.home.claim(ctx, func(e *envelope) error {
		e.Owner, e.Process = s.owner, Process{}
		return nil
	}, &at)
	return at, err
}
