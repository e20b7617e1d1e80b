package spark

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/operator/lookup"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/run"
	"github.com/pawl-sql/pawl/internal/settings"
)

// countedSource counts its reads, and has each wait for leave.
type countedSource struct {
	connector.Source
	reads atomic.Int64
	began chan struct{}
	leave chan struct{}
}

func (*countedSource) ID() string { return "counted" }

func (s *countedSource) Read(ctx context.Context, _ connector.Span, _ connector.Output) ([]byte, error) {
	s.reads.Add(1)
	s.began <- struct{}{}
	select {
	case <-s.leave:
		return []byte{1}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// The launcher stops most repeats itself. This plays a Spark whose every repeat gets through.
func TestOrderRunsInOneTaskOnly(t *testing.T) {
	source := &countedSource{began: make(chan struct{}), leave: make(chan struct{})}
	alone, _, err := settings.Defaults().With(settings.Parallelism, "1")
	check(t, err)
	job := &plan.Job{Settings: alone, Steps: []*plan.Step{{Read: &plan.Read{Source: source}}}}
	h := &host{jobs: map[jobID]*hostedJob{}, plan: func([]byte, io.Writer, io.Writer) (Replica, error) {
		return Replica{Graph: run.NewRemoteGraph(job, nil, 1), Caches: func() []lookup.Stats { return nil }}, nil
	}}
	driver, far := linked(t, h.answer)
	h.driver = far
	check(t, tell(t.Context(), driver, openJob{Secret: []byte("secret")}))
	check(t, tell(t.Context(), driver, staffJob{Here: []bool{true}}))

	sparkTask := func(batch uint64) net.Conn {
		task, conn := net.Pipe()
		t.Cleanup(func() { task.Close() })
		go h.meet(conn)
		check(t, binary.Write(task, binary.BigEndian, taskPlace{Batch: batch}))
		check(t, binary.Write(task, binary.BigEndian, int32(endOfBlocks)))
		return task
	}
	// command returns once its order has begun to read.
	command := func(batch uint64) <-chan error {
		ended := make(chan error, 1)
		task := run.Task{Assignment: commit.Assignment{Attempt: fmt.Sprint(batch), Reads: []commit.Read{{Spans: []connector.Span{{}}}}}}
		task.Watermarks = make([]run.Watermarks, len(job.Steps))
		go func() { ended <- tell(t.Context(), driver, order{Place: taskPlace{Batch: batch}, Task: task}) }()
		select {
		case <-source.began:
		case <-time.After(time.Minute):
			t.Fatalf("the order of batch %d reads nothing", batch)
		}
		return ended
	}

	leftover, first, ended := sparkTask(1), sparkTask(2), command(2)
	during := sparkTask(2)
	source.leave <- struct{}{}
	_, err = io.ReadFull(first, make([]byte, 4))
	check(t, errors.Join(err, <-ended))
	after := sparkTask(2)

	killed, ended := sparkTask(3), command(3)
	killed.Close()
	if err := <-ended; !errors.Is(err, connector.ErrTransient) || errors.Is(err, context.Canceled) {
		t.Errorf("a task that Spark kills gives %v", err)
	}
	if reads := source.reads.Load(); reads != 2 {
		t.Errorf("2 orders have read %d times", reads)
	}
	for _, task := range []net.Conn{leftover, during, after} {
		check(t, task.SetReadDeadline(time.Now().Add(20*time.Millisecond)))
		if _, err := task.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("a task with no order has ended, with %v", err)
		}
	}
}

func TestOrderWaitsForItsTaskOnlyWhileOthersRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const busy = 5*longestStall + time.Second
		h, began := &host{}, time.Now()
		h.started.Add(1)
		time.AfterFunc(busy, func() { h.ended.Add(1) })
		_, err := h.awaitCarrier(t.Context(), taskPlace{})
		if idle := time.Since(began) - busy; !errors.Is(err, connector.ErrTransient) || idle < longestStall || idle > 2*longestStall {
			t.Errorf("%v after the last task: %v", idle, err)
		}
	})
}
