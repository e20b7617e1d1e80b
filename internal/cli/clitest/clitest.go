// Package clitest runs pawl as real processes, which a test can kill and freeze.
package clitest

import (
	"bytes"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pawl-sql/pawl/internal/child"
	"github.com/pawl-sql/pawl/internal/cli"
)

// Main is the TestMain of a package that uses this one. It puts the test binary on the PATH as pawl.
func Main(m testscript.TestingM) {
	testscript.Main(m, map[string]func(){"pawl": func() { os.Exit(cli.Main(os.Args[1:])) }})
}

// Process is a running pawl. It is killed when its test ends.
type Process struct {
	child.Process
	t              testing.TB
	stdout, stderr lockedBuffer
}

// Start runs pawl in a folder.
func Start(t testing.TB, folder string, args ...string) *Process {
	t.Helper()
	p, command := &Process{t: t}, exec.Command("pawl", args...)
	command.Dir, command.Stdout, command.Stderr = folder, &p.stdout, &p.stderr
	var err error
	if p.Process, err = child.Start(command, nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Kill)
	return p
}

// Run runs pawl to its end, which must be a good one, and returns its standard output.
func Run(t testing.TB, folder string, args ...string) string {
	t.Helper()
	p := Start(t, folder, args...)
	if code := p.Wait(); code != 0 {
		t.Fatalf("pawl %q exited %d:\n%s", args, code, p.Stderr())
	}
	return p.Stdout()
}

// patience is how long a test waits for what must happen.
const patience = 2 * time.Minute

// Wait returns the exit code, which is -1 after a kill.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.Ended:
	case <-time.After(patience):
		p.Signal(syscall.SIGQUIT)
		time.Sleep(time.Second)
		p.t.Fatalf("pawl did not end:\n%s", p.Stderr())
	}
	return p.ProcessState.ExitCode()
}

// Stdout returns the results so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns the progress and errors so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// Await waits until a condition holds, and fails the test if the process ends first.
func (p *Process) Await(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		over := p.HasEnded() || time.Now().After(deadline)
		if holds() {
			return
		}
		if over {
			p.t.Fatalf("gave up waiting for %s:\n%s", what, p.Stderr())
		}
	}
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(text []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(text)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
