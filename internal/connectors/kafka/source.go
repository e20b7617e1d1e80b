package kafka

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/pawl-sql/pawl/connector"
)

// source plans from what its prefetcher holds, so it knows the size of each span and where its
// markers and aborted records are. A worker in another process has no use for what is held here,
// and fetches for itself: once the source sees that happen, it plans by a [scout] instead.
type source struct {
	*table
	cluster      *cluster
	view         view
	group        *group
	decoders     *decoders
	start, stop  boundary
	untilDrained bool

	prefetcher atomic.Pointer[prefetcher]
	readHere   atomic.Bool
	// The rest belongs to Plan and Wait.
	firstSpan *connector.Span
	// densities is nil until spans have been read elsewhere. From then on scout stands in for the prefetcher.
	densities  map[string]density
	scout      *scout
	partitions []partition
	discoverAt time.Time
	// starts and stops are resolved once, so that a batch that is thrown away does not move them.
	starts, stops map[place]int64
	turn          int
}

// begun is the one split of a job that started when its pattern matched nothing. With it the
// checkpoint is not empty, so topics that come later are read from their beginning.
const begun = "begun"

func newSource(t *table, scan connector.Scan) (_ connector.Source, err error) {
	s := &source{table: t, cluster: &cluster{clientConfig: t.client}, view: viewOf(t.Options), untilDrained: scan.UntilDrained}
	s.group = &group{name: t.Options.Text(groupOption), cluster: s.cluster}
	if s.start, err = parseBoundary(t, startup); err != nil {
		return nil, err
	}
	if s.stop, err = parseBoundary(t, bounded); err != nil {
		return nil, err
	}
	if s.decoders, err = newDecoders(t, scan); err != nil {
		return nil, err
	}
	return s, nil
}

// ReadsFieldsByName lets the planner leave out the fields of a ROW that nobody reads.
func (s *source) ReadsFieldsByName() bool {
	return s.decoders.value.ByName && (s.decoders.key == nil || s.decoders.key.ByName)
}

func (s *source) ID() string                    { return s.id() }
func (s *source) Bounded() bool                 { return s.stop.mode != unbounded }
func (s *source) Changes() connector.ChangeMode { return s.decoders.changes }
func (s *source) ends() bool                    { return s.Bounded() || s.untilDrained }

// StoreID implements connector.Consumer. Group offsets follow the checkpoint, and are never part of it.
func (s *source) StoreID() string { return "" }

// Acknowledge implements connector.Consumer.
func (s *source) Acknowledge(_ context.Context, _ string, at connector.Offsets) error {
	if s.group.name == "" {
		return nil
	}
	return s.group.note(maps.Clone(at))
}

func (s *source) Close() error {
	s.unfollow()
	s.group.flush()
	s.cluster.close()
	return nil
}

// unfollow makes the next plan begin again.
func (s *source) unfollow() {
	s.scout = nil
	if p := s.prefetcher.Swap(nil); p != nil {
		p.stop()
	}
}

func (s *source) Plan(ctx context.Context, request connector.Request) (plan connector.Plan, err error) {
	if err := s.discover(ctx); err != nil {
		return plan, err
	}
	if s.densities == nil && s.wasReadElsewhere(request.At) {
		s.densities = map[string]density{}
	}
	if s.turn++; s.densities != nil {
		plan, err = s.planByScout(ctx, request)
	} else {
		plan, err = s.planFromPrefetcher(ctx, request)
	}
	if s.firstSpan == nil && len(plan.Spans) > 0 {
		s.firstSpan = &plan.Spans[0]
	}
	plan.Done = err == nil && s.ends() && len(plan.Splits) == 0
	return plan, err
}

// wasReadElsewhere reports whether the offsets have passed a span, though none was read here.
func (s *source) wasReadElsewhere(at connector.Offsets) bool {
	if s.firstSpan == nil || s.readHere.Load() {
		return false
	}
	spec, _ := decodeSpanSpec(s.firstSpan.Spec)
	now, err := decodePosition(at[s.firstSpan.Split])
	return err == nil && now.offset > spec.from.offset
}

func (s *source) planFromPrefetcher(ctx context.Context, request connector.Request) (plan connector.Plan, err error) {
	p := s.prefetcher.Load()
	// A fetch fails whenever a leader moves. Only a failure to begin again is worth reporting.
	if p == nil || !p.seek(request.At) {
		var queues []*queue
		if queues, plan.Moved, err = s.restart(ctx, request.At); err != nil {
			return plan, err
		}
		p = startPrefetcher(s.cluster, s.view, queues)
		s.prefetcher.Store(p)
	}
	err = p.await(ctx, func() bool {
		return p.hasInput() || !slices.ContainsFunc(p.queues, func(q *queue) bool { return q.backlog(q.from) > 0 })
	})
	if err != nil {
		return plan, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure == nil {
		p.deal(&plan, request, s.turn)
	}
	return plan, p.failure
}

func (s *source) planByScout(ctx context.Context, request connector.Request) (plan connector.Plan, err error) {
	if s.scout != nil && s.scout.continues(request.At) && s.scout.plan(ctx, &plan, request, s.turn) == nil {
		return plan, nil
	}
	var queues []*queue
	if queues, plan.Moved, err = s.restart(ctx, request.At); err != nil {
		return plan, err
	}
	s.scout = &scout{s.cluster, s.view, s.partitions, queues, s.densities}
	err = s.scout.plan(ctx, &plan, request, s.turn)
	return plan, err
}

// discover begins again if the partitions have changed.
func (s *source) discover(ctx context.Context) error {
	if s.discoverAt.IsZero() || time.Now().Before(s.discoverAt) {
		return nil
	}
	before := s.partitions
	err := s.describe(ctx)
	if err != nil || !slices.Equal(before, s.partitions) {
		s.unfollow()
	}
	return err
}

func (s *source) describe(ctx context.Context) (err error) {
	if s.partitions, err = s.cluster.subscribed(ctx, s.table); err != nil {
		return err
	}
	if interval := s.Options.Duration(discoveryOption); interval > 0 && !s.ends() {
		s.discoverAt = time.Now().Add(interval)
	}
	return nil
}

// restart checks the offsets against the partitions, gives new partitions theirs, and returns empty queues that begin there.
func (s *source) restart(ctx context.Context, at connector.Offsets) ([]*queue, connector.Offsets, error) {
	s.unfollow()
	if err := s.describe(ctx); err != nil {
		return nil, nil, err
	}
	e, err := s.cluster.extent(ctx, s.partitions, s.view)
	if err == nil {
		err = s.resolveBoundaries(ctx, e, len(at) == 0)
	}
	if err != nil {
		return nil, nil, err
	}
	var queues []*queue
	moved := connector.Offsets{}
	for _, p := range s.partitions {
		offset, err := s.resume(p, at, e)
		if err != nil {
			return nil, nil, err
		}
		if now := (position{offset, p.topicID}).encode(); !slices.Equal(now, at[p.String()]) {
			moved[p.String()] = now
		}
		q := &queue{cursor: cursor{p, offset}, split: p.String(), from: offset, end: e.readable[p.place], stop: math.MaxInt64}
		if s.ends() {
			q.stop = s.stops[p.place]
		}
		queues = append(queues, q)
	}
	if len(at)+len(moved) == 0 {
		moved[begun] = position{}.encode()
	}
	return queues, moved, nil
}

// resolveStart returns where a job with no offsets begins.
func (s *source) resolveStart(ctx context.Context, partitions []partition, e extent) (map[place]int64, error) {
	otherwise := e.first
	if s.start.mode == groupOffsets {
		otherwise = map[string]map[place]int64{"earliest": e.first, "latest": e.readable}[s.Options.Text(resetOption)]
	}
	return s.resolve(ctx, s.start, partitions, e, otherwise)
}

func (s *source) resolveBoundaries(ctx context.Context, e extent, isNew bool) (err error) {
	if isNew && s.starts == nil {
		if s.starts, err = s.resolveStart(ctx, s.partitions, e); err != nil {
			return err
		}
	}
	if !s.ends() || s.stops != nil {
		return nil
	}
	if !s.Bounded() {
		s.stops = e.readable
		return nil
	}
	otherwise := e.readable
	if s.stop.mode == groupOffsets {
		otherwise = e.first
	}
	if s.stops, err = s.resolve(ctx, s.stop, s.partitions, e, otherwise); err != nil || !s.untilDrained {
		return err
	}
	for at, stop := range s.stops {
		s.stops[at] = min(stop, e.readable[at])
	}
	return nil
}

// resume returns the offset at which to go on in a partition.
func (s *source) resume(p partition, at connector.Offsets, e extent) (offset int64, err error) {
	from := position{e.first[p.place], p.topicID}
	if stored, ok := at[p.String()]; ok {
		if from, err = decodePosition(stored); err != nil {
			return 0, err
		}
	} else if start, ok := s.starts[p.place]; ok {
		from.offset = start
	}
	if err = checkHeld(p, from, e); err != nil && s.Options.Bool(skipOption) {
		return e.first[p.place], nil
	}
	return from.offset, err
}

func (s *source) Wait(ctx context.Context, at connector.Offsets) error {
	waiting := ctx
	if !s.discoverAt.IsZero() {
		var cancel context.CancelFunc
		waiting, cancel = context.WithDeadline(ctx, s.discoverAt)
		defer cancel()
	}
	if p := s.prefetcher.Load(); p != nil && p.seek(at) {
		_ = p.await(waiting, p.hasInput) // it fails only when the time is up
	} else if s.scout != nil && s.scout.continues(at) {
		s.scout.wait(waiting)
	}
	return ctx.Err()
}
