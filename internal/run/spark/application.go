package spark

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pawl-sql/pawl/internal/clock"
)

// application is one Spark application, with a host of ours on each of its executors.
// It speaks to Launcher.java in lines of words, and a job's description follows a tab:
//
//	enlist JOB PLACE ADDRESS KEY     ready ID HOST BIND PORT LEAST-CORES MOST-CORES
//	batch JOB STAGES PLACE...        added EXECUTOR HOST CORES, removed EXECUTOR WHY
//	cancel JOB                       done JOB RESULT, failed JOB WHY, fatal WHY
type application struct {
	// ctx ends with the application, with a transient cause.
	ctx      context.Context
	end      context.CancelCauseFunc
	launcher *launcher
	identity identity
	answer   handler

	// ready is closed once the fields below it are set.
	ready                 chan struct{}
	id, address           string
	lobby                 *lobby
	leastCores, mostCores int
	// settled is set once the first executors have been waited for.
	settled atomic.Bool

	mu        sync.Mutex
	executors []*executor
	// changed is closed and replaced when an executor or its host comes or goes.
	changed chan struct{}
	lastJob uint64
	jobs    map[uint64]chan jobEnd
}

type executor struct {
	id, place string
	cores     int
	remove    context.CancelCauseFunc
	// At most one is set: its host, or why it keeps failing to start one.
	member  *member
	failure error
}

// member is a host as the driver sees it. One that is started again is another member.
type member struct {
	*link
	place string
	cores int
}

type jobEnd struct {
	result string
	err    error
}

func startApplication(config Config, memory int64, answer handler) (*application, error) {
	a := &application{answer: answer, ready: make(chan struct{}), changed: make(chan struct{}), jobs: map[uint64]chan jobEnd{}}
	var err error
	if a.identity, err = newIdentity(); err != nil {
		return nil, err
	}
	if a.launcher, err = launch(config, memory); err != nil {
		return nil, err
	}
	a.ctx, a.end = context.WithCancelCause(context.Background())
	go func() {
		for event := range a.launcher.events {
			a.hear(event)
		}
		a.end(a.launcher.ending("Spark has ended"))
	}()
	return a, nil
}

func (a *application) stop() {
	a.end(transient("Spark was stopped"))
	a.launcher.stop()
}

func (a *application) hear(event string) {
	kind, rest, _ := strings.Cut(event, " ")
	subject, detail, _ := strings.Cut(rest, " ")
	a.mu.Lock()
	defer a.mu.Unlock()
	switch kind {
	case "ready":
		if err := a.listen(rest); err != nil {
			a.end(transient("listen for Spark's executors: %v", err))
		}
	case "added":
		host, cores, _ := strings.Cut(detail, " ")
		e := &executor{id: subject, place: "executor_" + host + "_" + subject}
		e.cores, _ = strconv.Atoi(cores)
		var ctx context.Context
		ctx, e.remove = context.WithCancelCause(a.ctx)
		a.executors = append(a.executors, e)
		go a.keepHost(ctx, e)
		a.change()
	case "removed":
		if i := slices.IndexFunc(a.executors, func(e *executor) bool { return e.id == subject }); i >= 0 {
			a.executors[i].remove(transient("lost executor %s: %s", subject, detail))
			a.executors = slices.Delete(a.executors, i, i+1)
			a.change()
		}
	case "done", "failed":
		end := jobEnd{result: detail}
		if kind == "failed" {
			end.err = transient("Spark: %s", detail)
		}
		if id, _ := strconv.ParseUint(subject, 10, 64); a.jobs[id] != nil {
			a.jobs[id] <- end
			delete(a.jobs, id)
		}
	case "fatal":
		a.end(a.launcher.ending("Spark: " + rest))
	}
}

// listen takes the address that Spark's own driver has, so that executors can reach it.
func (a *application) listen(ready string) (err error) {
	var host, bind, port string
	if _, err := fmt.Sscan(ready, &a.id, &host, &bind, &port, &a.leastCores, &a.mostCores); err != nil {
		return err
	}
	if a.lobby, err = openLobby(a.ctx, a.identity, net.JoinHostPort(strings.Trim(bind, "[]"), port)); err != nil {
		return err
	}
	_, port, _ = net.SplitHostPort(a.lobby.listener.Addr().String())
	a.address = net.JoinHostPort(strings.Trim(host, "[]"), port)
	close(a.ready)
	return nil
}

func (a *application) change() {
	close(a.changed)
	a.changed = make(chan struct{})
}

// keepHost starts a host on the executor, and again whenever it is lost, until ctx ends.
func (a *application) keepHost(ctx context.Context, e *executor) {
	const triesBeforeComplaint = 3
	select {
	case <-a.ready:
	case <-ctx.Done():
	}
	set := func(m *member, failure error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		e.member, e.failure = m, failure
		a.change()
	}
	for failures, warned := 0, false; clock.Sleep(ctx, time.Duration(min(failures, 30))*time.Second) == nil; {
		conn, err := a.enlist(ctx, e)
		if err == nil {
			m := &member{newLink(ctx, conn, "executor "+e.id), e.place, max(e.cores, 1)}
			set(m, nil)
			m.serve(a.answer)
			set(nil, nil)
			failures, warned = 0, false
		} else if failures++; failures >= triesBeforeComplaint && ctx.Err() == nil {
			err = transient("cannot start Pawl on executor %s: %v", e.id, err)
			// With no host at all it is the run's error. The first host may come much later.
			if hosts, _ := a.roll(); len(hosts.members) > 0 && !warned {
				slog.Warn(err.Error())
				warned = true
			}
			set(nil, err)
		}
	}
}

func (a *application) enlist(ctx context.Context, e *executor) (net.Conn, error) {
	_, wait := a.submit("enlist", "start Pawl on executor "+e.id, e.place, a.address, a.identity.key)
	key, err := wait(ctx)
	if err != nil {
		return nil, explainStart(err)
	}
	return a.lobby.admit(ctx, key)
}

// explainStart adds the likely cause to the failure of a program that never got to speak for itself.
// Java hands a file that the system cannot run to a shell, whose complaint misleads.
func explainStart(err error) error {
	if text := err.Error(); strings.Contains(text, "Pawl ended as it started: error: ") ||
		!strings.Contains(text, "Pawl ended as it started") && !strings.Contains(text, "Cannot run program") {
		return err
	}
	return fmt.Errorf("%w\nExecutors run a copy of this program, which is for %s/%s. Start it on a machine like theirs, "+
		"build it with CGO_ENABLED=0, and keep their work folders off noexec disks", err, runtime.GOOS, runtime.GOARCH)
}

// submit starts a Spark job. Its wait must be called, and cancels the job if ctx ends first.
func (a *application) submit(kind, description string, words ...string) (id uint64, wait func(context.Context) (string, error)) {
	ended := make(chan jobEnd, 1)
	a.mu.Lock()
	a.lastJob++
	id, a.jobs[a.lastJob] = a.lastJob, ended
	a.mu.Unlock()
	a.launcher.send(fmt.Sprintf("%s %d %s\t%s", kind, id, strings.Join(words, " "), strings.Join(strings.Fields(description), " ")))
	return id, func(ctx context.Context) (string, error) {
		select {
		case end := <-ended:
			return end.result, end.err
		case <-ctx.Done():
			a.launcher.send(fmt.Sprint("cancel ", id))
			return "", context.Cause(ctx)
		case <-a.ctx.Done():
			return "", context.Cause(a.ctx)
		}
	}
}

// roll is who is there at one moment.
type roll struct {
	members []*member
	cores   int
	// starting counts the executors whose hosts are yet to come, and failure is why another's is not.
	starting int
	failure  error
}

func (a *application) roll() (r roll, changed <-chan struct{}) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, e := range a.executors {
		if e.member != nil && e.member.ctx.Err() == nil {
			r.members, r.cores = append(r.members, e.member), r.cores+e.member.cores
		} else if r.failure = cmp.Or(r.failure, e.failure); e.failure == nil {
			r.starting++
		}
	}
	return r, a.changed
}

// await returns the roll once it has a member. A cluster may be full for any length of time.
func (a *application) await(ctx context.Context) (roll, error) {
	for reminder := time.After(time.Minute); ; {
		r, changed := a.roll()
		if len(r.members) > 0 {
			return r, nil
		} else if r.failure != nil && r.starting == 0 {
			return r, r.failure
		}
		select {
		case <-changed:
		case <-reminder:
			slog.Warn("still waiting for Spark to give an executor; other applications, such as an earlier run of this job, may hold all its cores" + a.launcher.log.String())
		case <-a.ctx.Done():
			return r, context.Cause(a.ctx)
		case <-ctx.Done():
			return r, ctx.Err()
		}
	}
}

// settle gives the rest of the executors a while to follow the first, so that workers need not move.
func (a *application) settle(ctx context.Context) (roll, error) {
	const quiet, patience = 3 * time.Second, 30 * time.Second
	if r, err := a.await(ctx); err != nil {
		return r, err
	}
	for deadline := time.After(patience); ; {
		r, changed := a.roll()
		var enough <-chan time.Time
		if r.starting == 0 && a.leastCores == 0 {
			enough = time.After(quiet)
		} else if r.starting == 0 && r.cores >= a.leastCores {
			break
		}
		select {
		case <-changed:
			continue
		case <-enough:
		case <-deadline:
		case <-ctx.Done():
		}
		break
	}
	return a.await(ctx)
}
