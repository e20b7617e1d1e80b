package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pawl-sql/pawl/bench/internal/rig"
	"github.com/pawl-sql/pawl/internal/cli"
)

const (
	// pawlArgument makes this program be pawl, so that what is measured is always the code at hand.
	pawlArgument    = "as-pawl"
	profileVariable = "PAWL_BENCH_PROFILE"
)

func pawl() []string {
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0]
	}
	return []string{self, pawlArgument}
}

func pawlCommand(ctx context.Context, name string, args ...string) *exec.Cmd {
	line := slices.Concat(pawl(), args)
	command := exec.CommandContext(ctx, line[0], line[1:]...)
	if *profiles != "" {
		command.Env = append(os.Environ(), profileVariable+"="+filepath.Join(*profiles, name))
		command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	}
	return command
}

func bePawl(args []string) int {
	if prefix := os.Getenv(profileVariable); prefix != "" {
		file, err := os.Create(fmt.Sprintf("%s-%d.pprof", prefix, os.Getpid()))
		if err == nil {
			err = pprof.StartCPUProfile(file)
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		defer pprof.StopCPUProfile()
	}
	saveCalls := callTimes{}.watch()
	exitCode := cli.Main(args)
	if err := saveCalls(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return exitCode
}

// statSeconds returns the CPU time in a process's or a thread's stat file.
func statSeconds(pid int, file string) float64 {
	const user, system, ticksPerSecond = 11, 12, 100
	return (rig.ProcField(pid, file, ") ", user) + rig.ProcField(pid, file, ") ", system)) / ticksPerSecond
}

func (c *cluster) cpuSeconds() float64 { return statSeconds(c.pid, "stat") }

// process is a descendant of another. The command line of one that has ended is empty.
type process struct{ pid, parent int }

func (p process) commandLine() string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.pid))
	return string(text)
}

// cpuSeconds leaves out a JVM's compilers, which are busy only while it is young.
func (p process) cpuSeconds() float64 {
	seconds := statSeconds(p.pid, "stat")
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", p.pid))
	for _, thread := range threads {
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/comm", p.pid, thread.Name())); strings.Contains(string(name), "CompilerThre") {
			seconds -= statSeconds(p.pid, "task/"+thread.Name()+"/stat")
		}
	}
	return seconds
}

func (p process) openFiles() int {
	files, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.pid))
	return len(files)
}

// family returns a process and all its descendants.
func family(pid int) []process {
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if child, err := strconv.Atoi(entry.Name()); err == nil {
			if parent := rig.ProcField(child, "stat", ") ", 1); parent > 0 {
				children[int(parent)] = append(children[int(parent)], process{child, int(parent)})
			}
		}
	}
	found := []process{{pid: pid}}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].pid]...)
	}
	return found
}

func (c *cluster) peakMiB() float64 { return rig.ProcField(c.pid, "status", "VmHWM:", 0) / 1024 }

// settle waits until the server is idle, so that no run pays for the flushes of the one before.
func (c *cluster) settle() {
	const quiet, most = 60 * time.Millisecond, 50
	for range most {
		before := c.cpuSeconds()
		if time.Sleep(quiet); !(c.cpuSeconds() > before) {
			return
		}
	}
}
