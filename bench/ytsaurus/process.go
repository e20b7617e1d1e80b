package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"time"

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

// procField returns a number from one of a process's files in /proc, counted from a mark.
// It is NaN where there is no such file, as for a real cluster's proxy.
func procField(pid int, file, mark string, index int) float64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	_, rest, _ := strings.Cut(string(text), mark)
	if fields := strings.Fields(rest); index < len(fields) {
		if n, err := strconv.ParseFloat(fields[index], 64); err == nil {
			return n
		}
	}
	return math.NaN()
}

func (c *cluster) cpuSeconds() float64 {
	const user, system, ticksPerSecond = 11, 12, 100
	return (procField(c.pid, "stat", ") ", user) + procField(c.pid, "stat", ") ", system)) / ticksPerSecond
}

func (c *cluster) peakMiB() float64 { return procField(c.pid, "status", "VmHWM:", 0) / 1024 }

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
