// Package process is the part of the contract suite that runs the real binary against a sink's real
// server, and kills, freezes and cuts it. Use it from an external test package whose TestMain is
// clitest.Main.
package process

import (
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/testserver"
)

// Sinks is the harness of a connector's sink.
type Sinks struct {
	// New makes an empty place for a table of two BIGINT columns, id and n. Its key is id, if any.
	New func(t *testing.T, table connector.Table) Table
	// Upserts is set if a table with a primary key takes updates. NeedsKey is set if every table has one.
	Upserts, NeedsKey bool
	// Relay, if the store is reached over a network, is what the tables' options point at. They
	// should also make a commit time out within a few seconds.
	Relay *testserver.Relay
	// Commits reports whether a request through the relay is one that commits a transaction.
	Commits func(request []byte) bool
	// Restart, if set, kills the server and starts it again.
	Restart func(testing.TB)
	// Exclusive is set if a frozen run keeps others out of the store.
	Exclusive bool
}

// Table is one destination.
type Table struct {
	// With is the inside of the DDL's WITH (…). It must hold from any working directory.
	With string
	// Flags are added to each command line.
	Flags []string
	// Rows returns each committed row as "id,n", in any order. Left out, pawl reads the table.
	Rows func() []string
}

// Test checks that each record reaches the sink once, whatever befalls the run.
func (h Sinks) Test(t *testing.T) {
	for _, c := range []struct {
		name    string
		applies bool
		test    func(*job)
	}{
		{"kill -9 at any moment", true, (*job).kills},
		{"a frozen run is replaced and wakes", !h.Exclusive, (*job).frozen},
		{"commits lose their requests and replies", h.Relay != nil, (*job).dropped},
		{"a commit is held past its time-out", h.Relay != nil, (*job).held},
		{"the server restarts", h.Restart != nil, (*job).restart},
		{"a stateful job resumes in a clean folder", true, (*job).stateful},
		{"a job is checked, moved and forgotten", true, (*job).operated},
	} {
		if c.applies {
			t.Run(c.name, func(t *testing.T) { c.test(newJob(t, h)) })
		}
	}
}

func (j *job) kills() {
	clitest.KillRepeatedly(j, j.TempDir(), 12, func() { j.feed(10 * batchRows) }, j.command()...)
	j.finish()
	j.finish()
}

// atCommits has fate decide on each request that commits, counted from 1, until the test ends.
func (j *job) atCommits(fate func(n int64) testserver.Fate) *atomic.Int64 {
	var count atomic.Int64
	j.Relay.Judge(func(request []byte) testserver.Fate {
		if !j.Commits(request) {
			return testserver.Pass
		}
		return fate(count.Add(1))
	})
	j.Cleanup(func() { j.Relay.Judge(nil) })
	return &count
}

// interrupt starts a run, and calls do while it is at work: with a relay, while a commit is on its way.
func (j *job) interrupt(do func(*clitest.Process)) *clitest.Process {
	j.feed(1)
	j.finish()
	claimed := func(p *clitest.Process) bool { return p != nil && strings.Contains(p.Stderr(), "resuming") }
	if j.Relay == nil {
		j.feed(200 * batchRows)
		p := j.start()
		p.Await("the claim", func() bool { return claimed(p) })
		do(p)
		return p
	}
	// A claim may take any number of requests, and a run that is stopped before its end is no stale one.
	const moment = 3
	var running atomic.Pointer[clitest.Process]
	var commits atomic.Int64
	done := make(chan struct{})
	defer close(done)
	j.atCommits(func(int64) testserver.Fate {
		if claimed(running.Load()) && commits.Add(1) == moment {
			<-done
		}
		return testserver.Pass
	})
	j.feed(20 * batchRows)
	p := j.start()
	running.Store(p)
	p.Await("some commits", func() bool { return commits.Load() >= moment })
	do(p)
	return p
}

func (j *job) frozen() {
	stale := j.interrupt(func(p *clitest.Process) {
		p.Signal(syscall.SIGSTOP)
		j.finish()
	})
	stale.Signal(syscall.SIGCONT)
	if code := stale.Wait(); code != 1 || !strings.Contains(stale.Stderr(), "newer run") {
		j.Errorf("the run that woke exited %d:\n%s", code, stale.Stderr())
	}
	j.check()
}

func (j *job) dropped() {
	fates := map[int64]testserver.Fate{4: testserver.DropReply, 8: testserver.DropRequest, 12: testserver.DropReply, 13: testserver.DropReply}
	commits := j.atCommits(func(n int64) testserver.Fate { return fates[n] })
	j.feed(20 * batchRows)
	j.finish()
	if commits.Load() < 20 {
		j.Errorf("the relay saw only %d commits", commits.Load())
	}
}

// held lets a commit through only once its run has given up on it and is committing others.
func (j *job) held() {
	late := make(chan struct{})
	release := sync.OnceFunc(func() { close(late) })
	defer release()
	commits := j.atCommits(func(n int64) testserver.Fate {
		switch n {
		case 5:
			<-late
		case 8:
			release()
		}
		return testserver.Pass
	})
	j.feed(20 * batchRows)
	j.finish()
	if commits.Load() < 20 {
		j.Errorf("the relay saw only %d commits", commits.Load())
	}
}

func (j *job) restart() {
	p := j.interrupt(func(*clitest.Process) { j.Restart(j) })
	if code := p.Wait(); code != 0 {
		j.Fatalf("the run exited %d:\n%s", code, p.Stderr())
	}
	j.check()
}

func (j *job) stateful() {
	for range 3 {
		j.feed(3*batchRows + 1)
		j.finish()
	}
	if j.Upserts {
		return
	}
	// The sink holds no totals, but it holds the state that they are printed from.
	j.feed(groups)
	printed := clitest.Run(j, j.TempDir(), j.command()...)
	for _, total := range j.totals() {
		if !strings.Contains(printed, "+U["+strings.ReplaceAll(total, ",", ", ")+"]") {
			j.Errorf("the total %s is not among:\n%s", total, printed)
		}
	}
}
