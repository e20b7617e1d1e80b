package simulation

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/run"
)

// process is one run of the job. It does with tasks what commit.Run does with goroutines.
type process struct {
	world           *world
	number, workers int
	coordinator     *commit.Coordinator
	pool            *run.Pool
	cancel          context.CancelFunc
	// effects counts those that have not ended.
	effects int
	// begun is the attempt whose transaction began last.
	begun string

	frozenUntil time.Duration
	// claimed is set once a claim of its own has landed, whether it knows that or not.
	claimed, stopping, dead, ended bool
	// unseen is set for the auditor, whose calls take no time and never fail.
	unseen  bool
	started commit.Start
	outcome error
}

// launch starts a run, at a parallelism of its own.
func (w *world) launch() *process {
	w.launched++
	p := &process{world: w, number: w.launched, workers: 1 + w.random.IntN(w.job.mostWorkers)}
	w.note("run %d starts with %d workers", p.number, p.workers)
	graph := p.graph(w.job.maxRows)
	protocol := graph.Job(nil)
	protocol.Once = w.job.once
	p.pool = p.newPool(graph)
	ctx, cancel := context.WithCancel(context.Background())
	p.cancel = cancel
	p.coordinator = commit.New(ctx, protocol, commit.Env{
		Workers: p.pool, Observer: observer{p: p}, Sleep: p.sleep, ShowRow: run.ShowRow,
		Random: rand.New(rand.NewPCG(w.random.Uint64(), 0)),
	})
	w.processes = append(w.processes, p)
	p.deliver(commit.Event{})
	return p
}

func (p *process) deliver(event commit.Event) {
	w := p.world
	for _, effect := range p.coordinator.Step(w.clock(), event) {
		p.effects++
		w.start(p, effect.Name, w.upTo(latency), func() { p.perform(effect) })
	}
	if ended, outcome := p.coordinator.Ended(); ended {
		p.ended, p.outcome = true, outcome
		w.note("run %d ends: %v", p.number, outcome)
		p.cancel()
		p.judge()
	}
}

func (p *process) perform(effect commit.Effect) {
	w := p.world
	if !p.dead {
		event := effect.Run()
		if effect.Name == waitEffect {
			w.park(w.upTo(2*arrivalGap), nil)
		}
		if w.park(w.upTo(latency), nil); !p.dead {
			p.deliver(event)
		}
	}
	if p.effects--; p.effects == 0 && p.ended {
		w.must(p.pool.Close())
	}
}

// judge checks that a run had a reason to end as it did.
func (p *process) judge() {
	w, err := p.world, p.outcome
	switch {
	case w.auditor == nil:
	case err == nil && !p.stopping:
		w.auditor.checkFinished()
	case err == nil, p.replaced(), errors.Is(err, connector.ErrTransient) && strings.HasPrefix(err.Error(), "gave up"):
	case errors.Is(err, errFatal):
		w.restoreSources()
	default:
		w.violate("run %d fails for no good reason: %w", p.number, err)
	}
}

func (p *process) replaced() bool { return p.claimed && p.world.owner != p }

func (p *process) kill() {
	p.world.note("run %d is dead", p.number)
	p.dead, p.ended, p.outcome = true, true, errKilled
	p.cancel()
}

func (p *process) stop() {
	p.stopping = true
	p.deliver(commit.Stop)
}

// waitEffect waits on goroutines of its own, which cannot park. So its calls return at once, which
// a source's contract allows, and the time passes afterwards.
const waitEffect = "wait"

func (p *process) sleep(ctx context.Context, d time.Duration) error {
	if d > 0 && p.world.current.name != waitEffect {
		p.world.park(d, func() bool { return ctx.Err() != nil })
	}
	return ctx.Err()
}

const (
	latency = time.Millisecond
	// longDelay is longer than a run's first pause after a failure.
	longDelay = 80 * time.Millisecond
)

// request carries a call to a server, which must do nothing if that fails.
func (p *process) request(ctx context.Context, what string) error {
	if p.unseen {
		return nil
	}
	p.travel(lateRequest)
	p.world.note("%s", what)
	return p.fate(ctx, lostRequest)
}

// reply carries back the server's answer.
func (p *process) reply(ctx context.Context, answer error) error {
	if p.unseen {
		return answer
	}
	p.travel(lateReply)
	if err := p.fate(ctx, lostReply); err != nil {
		return err
	}
	return answer
}

func (p *process) travel(delay event) {
	w, longest := p.world, latency
	if !p.dead && w.strikes(delay) {
		longest = longDelay
	}
	w.park(w.upTo(longest), nil)
}

func (p *process) fate(ctx context.Context, loss event) error {
	switch {
	case p.dead:
		return errKilled
	case ctx.Err() != nil:
		return ctx.Err()
	case p.world.strikes(loss):
		return errLost
	}
	return nil
}

// call is a request, what the server does, and its reply.
func (p *process) call(ctx context.Context, what string, serve func() error) error {
	if err := p.request(ctx, what); err != nil {
		return err
	}
	return p.reply(ctx, serve())
}

type observer struct{ p *process }

func (o observer) Started(start commit.Start) { o.p.started = start }
func (observer) Committed(commit.Committed)   {}

func (o observer) Retrying(err error, pause time.Duration) {
	o.p.world.note("tries again in %v: %v", pause, err)
}
