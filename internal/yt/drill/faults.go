package drill

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/yttest"
)

const (
	// warmAdvances is how many moves of its consumer a job makes before a fault, so that it has state.
	warmAdvances = 5
	patience     = 5 * time.Minute
)

// Fault strikes one call of a running job.
type Fault struct {
	Name   string
	method string
	// passes is how many such calls go through first.
	passes                      int32
	fate                        yttest.Fate
	kill, restart, killExecutor bool
	// repeats is set if the fault always comes between a write and its offset.
	repeats bool
}

// Faults lists those of any job. A ModifyRows counts only if it is a worker's, to one of the job's outputs.
var Faults = []Fault{
	{Name: "job killed mid-write", method: string(api.ModifyRows), passes: 1, kill: true},
	{Name: "job killed between write and offset", method: string(api.AdvanceQueueConsumer), fate: yttest.DropRequest, kill: true, repeats: true},
	{Name: "job killed mid-commit", method: string(api.CommitTransaction), kill: true},
	{Name: "worker cut off before its rows arrive", method: string(api.ModifyRows), passes: 1, fate: yttest.DropRequest},
	{Name: "worker cut off after its rows arrive", method: string(api.ModifyRows), passes: 1, fate: yttest.DropReply},
	{Name: "proxy restarted", method: string(api.ModifyRows), passes: 1, fate: yttest.DropRequest, restart: true},
	{Name: "commit's reply dropped", method: string(api.CommitTransaction), fate: yttest.DropReply},
}

// ExecutorKilled is a fault of a job on Spark, and needs a Driver.
var ExecutorKilled = Fault{Name: "executor killed mid-write", method: string(api.ModifyRows), passes: 1, killExecutor: true}

// NoFault leaves the job alone.
var NoFault = Fault{Name: "none", passes: -1}

// Allows fails if the damage breaks a delivery's promise. It also fails if at-least-once repeats
// nothing where it must, since the audit would then prove nothing.
func (f Fault) Allows(delivery string, job Job, d Damage) error {
	appends := slices.ContainsFunc(job.outputs, func(o output) bool { return !o.summed })
	switch {
	case d.Lost > 0, d.Repeated > 0 && delivery != AtLeastOnce:
		return fmt.Errorf("%d rows are lost and %d repeated", d.Lost, d.Repeated)
	case d.Repeated == 0 && delivery == AtLeastOnce && f.repeats && appends:
		return errors.New("the audit finds no repeated row, and there must be some")
	}
	return nil
}

func (l *Lab) strikes(f Fault, job Job, r yttest.Request) bool {
	isOutput := func(o output) bool { return r.Table == l.Folder+"/"+o.table }
	return r.Method == f.method && (r.Table == "" || slices.ContainsFunc(job.outputs, isOutput))
}

// ErrRefused means that a delivery does not take the job.
var ErrRefused = errors.New("the job is refused")

// Suffer runs a job through a fault to its end, and audits it. Only a job that was killed is run again.
func (l *Lab) Suffer(ctx context.Context, f Fault, delivery string, job Job) (Damage, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	first, kill := context.WithCancel(ctx)
	defer kill()
	var advances, calls atomic.Int32
	ended, misfire := make(chan struct{}), make(chan error, 1)
	l.relay.Judge(func(r yttest.Request) yttest.Fate {
		l.beat.hear(r)
		if r.Method == string(api.AdvanceQueueConsumer) {
			advances.Add(1)
		}
		if !l.strikes(f, job, r) || advances.Load() < warmAdvances || calls.Add(1) != f.passes+1 {
			return yttest.Pass
		}
		if f.kill {
			kill()
			<-ended
		}
		if f.killExecutor {
			misfire <- l.Driver.KillExecutor()
		}
		if f.restart {
			l.relay.Switch(l.Proxies[1])
		}
		return f.fate
	})
	said, err := l.run(first, delivery, job)
	close(ended)
	switch {
	case err != nil && strings.Contains(said, "only a one-to-one query"):
		return Damage{}, ErrRefused
	case calls.Load() <= f.passes:
		return Damage{}, errors.Join(fmt.Errorf("the job ended before the fault:\n%s", said), err)
	case f.killExecutor:
		err = errors.Join(err, <-misfire)
	case f.kill:
		if said, err = l.run(ctx, delivery, job); err == nil && !strings.Contains(said, "resuming") {
			err = errors.New("it did not resume")
		}
	}
	if err != nil {
		return Damage{}, fmt.Errorf("the job failed: %w:\n%s", err, said)
	}
	damage, err := l.Audit(ctx, job, Orders)
	return damage, errors.Join(err, l.CheckConsumer(ctx, Orders/2, Orders/2))
}

// Obstacle runs the copy behind a load balancer, and returns the job's warning. It then takes the
// balancer away, after which the job must end with each row written once.
func (l *Lab) Obstacle(ctx context.Context) (warning string, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	l.relay.Switch(l.Proxies...)
	command := l.command(ctx, ExactlyOnce, Copy)
	stderr, err := command.StderrPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return "", err
	}
	var last string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if last = lines.Text(); warning == "" && strings.HasPrefix(last, "warning") {
			warning = last
			l.relay.Switch(l.Proxies[0])
		}
	}
	if err := command.Wait(); err != nil {
		return warning, fmt.Errorf("the job failed: %w: %s", err, last)
	}
	damage, err := l.Audit(ctx, Copy, Orders)
	return warning, errors.Join(err, Fault{}.Allows(ExactlyOnce, Copy, damage))
}
