// Package testserver runs real servers for tests, and breaks the network in front of them.
package testserver

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Spec says how to get a server and how to run it.
type Spec struct {
	// Name is one lower-case word, for messages and folders.
	Name string
	// Program is looked for on the PATH. If it is not there, the Conda packages are installed.
	Program string
	// Conda lists packages of conda-forge: "postgresql=18".
	Conda []string
	// Maven lists jars, "group:artifact:version", that make the class path with all they need.
	Maven []string
	// Ports is how many free ports the server needs, if more than one.
	Ports int
	// Unprivileged runs the server as nobody when the tests run as root.
	Unprivileged bool
	// Setup, if set, fills the server's folder before the first start.
	Setup func(*Server) error
	// Command gives the server's command line. The server must stay in the foreground.
	Command func(*Server) []string
	// Ready is polled after each start. Left out, it asks whether the first port answers.
	Ready func(*Server) error
	// Kill is the signal that ends the server at once, if not SIGKILL.
	Kill syscall.Signal
}

// Server is a running server. It is killed, and its folder removed, when this process ends in
// any way.
type Server struct {
	// Folder is the server's own, and its working directory.
	Folder string
	// Ports are on 127.0.0.1, and stay the same over restarts.
	Ports []int
	// ClassPath holds the jars of Spec.Maven.
	ClassPath string

	spec    Spec
	bin     string
	user    *syscall.Credential
	guard   io.Writer
	process int
}

// Lazy returns a function that starts the server when it is first called, for a package's tests to
// share. If the server cannot be had it skips the test, or fails it when CI is true.
func Lazy(spec Spec) func(testing.TB) *Server {
	launch := sync.OnceValues(func() (*Server, error) { return Launch(spec) })
	return func(t testing.TB) *Server {
		t.Helper()
		s, err := launch()
		if errors.Is(err, errUnavailable) && os.Getenv("CI") != "true" {
			t.Skipf("skipping the %s suite: %v", spec.Name, err)
		}
		if err != nil {
			t.Fatalf("%s: %v", spec.Name, err)
		}
		return s
	}
}

// Launch finds or installs a server, starts it, and waits until it is ready.
func Launch(spec Spec) (*Server, error) {
	spec.Kill = cmp.Or(spec.Kill, syscall.SIGKILL)
	s := &Server{spec: spec}
	var err error
	if s.bin, s.ClassPath, err = obtain(spec); err != nil {
		return nil, err
	}
	if s.Ports, err = freePorts(max(spec.Ports, 1)); err != nil {
		return nil, err
	}
	if s.Folder, err = os.MkdirTemp("", "pawl-"+spec.Name+"-"); err != nil {
		return nil, err
	}
	if err := s.postGuard(); err != nil {
		return nil, err
	}
	if spec.dropsRoot() {
		s.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(s.Folder, nobody, nobody); err != nil {
			return nil, err
		}
	}
	if spec.Setup != nil {
		if err := spec.Setup(s); err != nil {
			return nil, err
		}
	}
	return s, s.start()
}

// Address is the host and the first port.
func (s *Server) Address() string { return "127.0.0.1:" + strconv.Itoa(s.Ports[0]) }

// Program returns the path of a program that lies beside Spec.Program.
func (s *Server) Program(name string) string { return filepath.Join(s.bin, name) }

// Run runs a command to its end, in the server's folder and as its user.
func (s *Server) Run(args ...string) error {
	if output, err := s.command(args).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", args[0], err, output)
	}
	return nil
}

// WriteFile puts a file in the server's folder, for its user alone.
func (s *Server) WriteFile(name, text string) error {
	path := filepath.Join(s.Folder, name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil || s.user == nil {
		return err
	}
	return os.Chown(path, nobody, nobody)
}

// Restart kills the server as a crash would, and starts it again on its data.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.kill()
	if err := s.start(); err != nil {
		t.Fatalf("restarting %s: %v", s.spec.Name, err)
	}
}

// Stop kills the server before this process ends.
func (s *Server) Stop() { s.kill() }

func (s *Server) command(args []string) *exec.Cmd {
	command := exec.Command(args[0], args[1:]...)
	command.Dir, command.SysProcAttr = s.Folder, &syscall.SysProcAttr{Setpgid: true, Credential: s.user}
	return command
}

// startPatience allows for a JVM on a busy machine.
const startPatience = 4 * time.Minute

func (s *Server) start() error {
	log, err := os.Create(filepath.Join(s.Folder, "server.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	command := s.command(s.spec.Command(s))
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return err
	}
	s.watch(command.Process.Pid)
	for deadline := time.Now().Add(startPatience); ; time.Sleep(50 * time.Millisecond) {
		if err = s.ready(); err == nil {
			return nil
		}
		if s.reap(syscall.WNOHANG) || time.Now().After(deadline) {
			s.kill()
			said, _ := os.ReadFile(log.Name())
			return fmt.Errorf("the server did not come up: %w\n%s", err, said[max(0, len(said)-4000):])
		}
	}
}

func (s *Server) ready() error {
	if s.spec.Ready != nil {
		return s.spec.Ready(s)
	}
	conn, err := net.Dial("tcp", s.Address())
	if err != nil {
		return err
	}
	return conn.Close()
}

func (s *Server) kill() {
	if s.process != 0 {
		_ = syscall.Kill(-s.process, s.spec.Kill) // it may have ended
	}
	for s.process != 0 {
		s.reap(0)
	}
}

// reap reports whether the server has ended. It takes no goroutine, which leak checks would see.
func (s *Server) reap(options int) bool {
	if pid, err := syscall.Wait4(s.process, nil, options, nil); pid == 0 || errors.Is(err, syscall.EINTR) {
		return false
	}
	s.watch(0)
	return true
}

func (s *Server) watch(process int) {
	s.process = process
	fmt.Fprintln(s.guard, process)
}

// guardScript reads the id of each server process, or 0 for none, until its input ends.
const guardScript = `server=0
while read -r next; do server=$next; done
if [ "$server" -gt 0 ]; then kill -"$1" "-$server"; sleep 1; fi
rm -rf "$2"`

// guards keeps the collector from closing a guard's input.
var guards sync.Map

// postGuard starts a shell that outlives this process, and cleans up when its pipe from here closes.
func (s *Server) postGuard() (err error) {
	guard := exec.Command("sh", "-c", guardScript, "guard", strconv.Itoa(int(s.spec.Kill)), s.Folder)
	guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if s.guard, err = guard.StdinPipe(); err != nil {
		return err
	}
	guards.Store(s.Folder, s.guard)
	return guard.Start()
}

const nobody = 65534

func (spec Spec) dropsRoot() bool { return spec.Unprivileged && os.Geteuid() == 0 }
