package verify

import (
	"bufio"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/pawl-sql/pawl/internal/child"
)

// patience is how long a run gets for what it must do. A store may take a minute to give up on a frozen one.
const patience = 3 * time.Minute

// Run is a child process that runs a script. It follows the numbers that the script prints.
type Run struct {
	process child.Process
	// printed is signalled at each number.
	printed chan struct{}
	stderr  tail
	highest atomic.Int64
}

// Start runs a script with pawl, which is a program and its first arguments. The script goes
// through a pipe, so its secrets are in no file and on no command line.
// Other lines that it prints go to other, if that is not nil.
func Start(pawl []string, script string, other func(line string), flags ...string) (*Run, error) {
	r := &Run{printed: make(chan struct{}, 1)}
	r.highest.Store(-1)
	command := exec.Command(pawl[0], slices.Concat(pawl[1:], []string{"sql"}, flags)...)
	command.Stdin, command.Stderr = strings.NewReader(script), &r.stderr
	// In a group of its own it misses a Ctrl-C, and is hung up on if this process dies while it is
	// frozen. If it is running then, its next print ends it.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	r.process, err = child.Start(command, func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if !r.hear(lines.Text()) && other != nil {
				other(lines.Text())
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// hear takes a line such as "2> +I[7]".
func (r *Run) hear(line string) bool {
	_, text, _ := strings.Cut(line, "[")
	text, whole := strings.CutSuffix(text, "]")
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || !whole {
		return false
	}
	r.highest.Store(max(r.Highest(), number))
	select {
	case r.printed <- struct{}{}:
	default:
	}
	return true
}

// Highest is the highest number that the run has printed, or -1.
func (r *Run) Highest() int64 { return r.highest.Load() }

// AwaitNumber waits until the run has printed the number, or a higher one.
func (r *Run) AwaitNumber(ctx context.Context, number int64) error {
	for timeout := time.After(patience); ; {
		if r.Highest() >= number {
			return nil
		}
		select {
		case <-r.printed:
		case <-r.process.Ended:
			return r.failure("ended by itself")
		case <-timeout:
			return r.hung("has made no progress")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// awaitExit returns the run's exit code.
func (r *Run) awaitExit(ctx context.Context) (int, error) {
	select {
	case <-r.process.Ended:
		return r.process.ProcessState.ExitCode(), nil
	case <-time.After(patience):
		return 0, r.hung("has not ended")
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// Said returns the last of what the run has written to standard error.
func (r *Run) Said() string { return r.stderr.String() }

// Kill is kill -9. It fails if the run had ended before.
func (r *Run) Kill() error {
	r.process.Kill()
	if status, _ := r.process.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL {
		return r.failure("ended by itself")
	}
	return nil
}

// failure is for a run that has ended.
func (r *Run) failure(what string) error {
	return fmt.Errorf("a run %s, with %v:\n%s", what, r.process.ProcessState, r.Said())
}

func (r *Run) hung(what string) error {
	return fmt.Errorf("a run %s in %v:\n%s", what, patience, r.Said())
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

func (t *tail) Write(more []byte) (int, error) {
	const most = 4 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text = append(t.text, more...)
	t.text = t.text[max(0, len(t.text)-most):]
	return len(more), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(string(t.text))
}
