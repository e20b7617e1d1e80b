package commit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/pawl-sql/pawl/connector"
)

// session is a run's dealings with its stores: the bodies of the coordinator's effects.
type session struct {
	job   *Job
	env   Env
	owner string
	// attempts numbers the attempts of this run.
	attempts atomic.Uint64

	home      *book
	followers map[string]*follower
	prepared  bool
	// owns is set from the first claim on. Later claims only keep the job, and never take it back.
	owns bool
}

func (s *session) newAttempt() string { return fmt.Sprintf("%s-%d", s.owner, s.attempts.Add(1)) }

// claim fences every earlier transaction, this run's own included, and returns the committed
// position with its outboxes delivered.
func (s *session) claim(ctx context.Context) (at position, rejected []Letter, err error) {
	if err := s.prepare(ctx); err != nil {
		return at, nil, err
	}
	err = s.home.claim(ctx, func(e *envelope) error {
		if s.owns && e.Owner != s.owner {
			return ErrReplaced
		}
		e.Owner, e.Process = s.owner, s.env.Process
		return nil
	}, &at)
	if err != nil {
		return at, nil, fmt.Errorf("claim the job in %s: %w", s.home.store.ID(), err)
	}
	s.owns = true
	// Another run may have committed between prepare and the claim.
	if !at.sharesSource(s.job.Sources) {
		return at, nil, s.job.foreign(s.home.name, at)
	}
	at.keySources(s.job.Sources)
	if err := s.env.Workers.Check(at.Progress); err != nil {
		return at, nil, err
	}
	rejected, err = s.deliver(ctx, at, nil)
	if len(rejected) > 0 && !s.job.Bounds.KeepsDeadLetters {
		return at, nil, rejected[0].Stop() // the run that set it aside had a table for it
	}
	return at, rejected, err
}

// prepare does all that can fail before the claim, so that a wrong script fences no running job.
func (s *session) prepare(ctx context.Context) error {
	if s.prepared {
		return nil
	}
	if s.home == nil {
		home := found{place: place{s.job.places()[0].store, "once-" + s.owner}}
		var err error
		if !s.job.Once {
			if home, err = s.job.locate(ctx); err != nil {
				return err
			}
		}
		if err := s.env.Workers.Check(home.at.Progress); err != nil {
			return err
		}
		if s.home, err = openBook(ctx, home.store, home.name); err != nil {
			return err
		}
	}
	if err := s.env.Workers.Open(ctx, Home{s.home.name, s.home.blob}); err != nil {
		return err
	}
	for _, sink := range s.job.Sinks {
		if err := sink.Prepare(ctx); err != nil {
			return fmt.Errorf("table %s: %w", sink.Table, err)
		}
	}
	s.prepared = true
	return nil
}

func (s *session) stillOwner(ctx context.Context) error {
	stored, err := s.home.ledger.Load(ctx)
	if err != nil {
		return err
	}
	e, err := decodeEnvelope(stored)
	if err == nil && e.Owner != s.owner {
		return ErrReplaced
	}
	return err
}

// routes says for each sink whether its rows go by outbox. With all set, home's own do too.
func (s *session) routes(all bool) []bool {
	routes := make([]bool, len(s.job.Sinks))
	for i, sink := range s.job.Sinks {
		routes[i] = sink.Store() != nil && (all || sink.Store().ID() != s.home.store.ID())
	}
	return routes
}

// seal turns a worked batch into its commit and the position after it.
func (s *session) seal(from position, b *batch) (connector.Commit, position) {
	result := b.result
	c := connector.Commit{Put: slices.Clip(result.Put), Delete: slices.Clip(result.Delete)}
	for _, receipt := range result.Receipts {
		if sink := s.job.Sinks[receipt.Sink]; sink.Store() != nil {
			c.Receipts = append(c.Receipts, connector.Receipt{Sink: sink.Sink, Data: receipt.Data})
		}
	}
	to := position{
		Attempt: b.Attempt, Now: b.Now, TextHash: hash(s.job.Text),
		Offsets:  from.advanced(s.job.Sources, b.moved, result.Offsets),
		Readers:  readersOf(s.job.Sources),
		Progress: result.Progress, Wake: result.Wake, More: result.More,
		Outboxes: s.post(from.Outboxes, b.Attempt, result, &c),
	}
	for _, source := range s.job.Sources {
		if consumer, ok := source.Source.(connector.Consumer); ok && consumer.StoreID() == s.home.store.ID() {
			c.Advances = append(c.Advances, connector.Advance{Source: source.Source, From: from.offsets(source), To: to.offsets(source)})
		}
	}
	return c, to
}

// outsideConsumers returns the sources whose own position home cannot move. A job that keeps no
// checkpoint only looks, and moves none.
func (s *session) outsideConsumers() (sources []Source) {
	for _, source := range s.job.Sources {
		if consumer, ok := source.Source.(connector.Consumer); ok && !s.job.Once && consumer.StoreID() != s.home.store.ID() {
			sources = append(sources, source)
		}
	}
	return sources
}

func (s *session) acknowledge(ctx context.Context, at position) error {
	var errs []error
	for _, source := range s.outsideConsumers() {
		if err := source.Source.(connector.Consumer).Acknowledge(ctx, s.home.name, at.offsets(source)); err != nil {
			errs = append(errs, fmt.Errorf("move the consumer of %s: %w", source.Table, err))
		}
	}
	return errors.Join(errs...)
}

// close ends the run and returns its outcome.
func (s *session) close(ctx context.Context, failure error) error {
	if s.home == nil {
		return failure
	}
	// A newer run clears staging and state under an older one, which then fails in any number of ways.
	if failure != nil && s.owns && (errors.Is(failure, ErrReplaced) || errors.Is(s.stillOwner(ctx), ErrReplaced)) {
		failure = ErrReplaced
	}
	books := []*book{s.home}
	for _, store := range slices.Sorted(maps.Keys(s.followers)) {
		books = append(books, s.followers[store].book)
	}
	var errs []error
	if s.job.Once && s.owns {
		for _, b := range books {
			errs = append(errs, b.ledger.Forget(ctx))
		}
	}
	errs = append(errs, closeBooks(books...))
	if failure != nil {
		return failure
	}
	return errors.Join(errs...)
}
