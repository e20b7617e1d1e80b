// Package child starts a process that can be frozen, killed and waited for from any goroutine.
package child

import (
	"os/exec"
	"syscall"
)

// Process is a command that has started. Its ProcessState is set once it has ended.
type Process struct {
	*exec.Cmd
	// Ended is closed when it has exited, and all its output is read.
	Ended chan struct{}
}

// Start starts a command. read, if not nil, runs beside it and must empty its pipes.
func Start(command *exec.Cmd, read func()) (Process, error) {
	p := Process{command, make(chan struct{})}
	if err := command.Start(); err != nil {
		return p, err
	}
	go func() {
		defer close(p.Ended)
		if read != nil {
			read()
		}
		_ = command.Wait() // ProcessState has the outcome
	}()
	return p, nil
}

// HasEnded reports whether the process has exited.
func (p Process) HasEnded() bool {
	select {
	case <-p.Ended:
		return true
	default:
		return false
	}
}

// Signal sends a signal, such as SIGSTOP to freeze the process.
func (p Process) Signal(signal syscall.Signal) {
	_ = p.Process.Signal(signal) // it may have ended
}

// Kill is kill -9, and waits for the end.
func (p Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.Ended
}
