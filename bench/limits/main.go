// Command limits runs jobs of several shapes at one size and at ten times that, and prints the CPU
// time and peak memory of each. Run it from the repository's root.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"time"
)

var (
	binary  = flag.String("pawl", "", "the program to measure; by default ./cmd/pawl is built")
	only    = flag.String("only", "", "a regular expression for the shapes to run")
	scale   = flag.Float64("scale", 1, "multiplies every size")
	rounds  = flag.Int("rounds", 3, "how often each job runs; the least time counts, with its memory")
	timeout = flag.Duration("timeout", 2*time.Minute, "the longest that one job may take")
	keep    = flag.String("keep", "", "a folder in which to leave the scripts and their input")
)

func main() {
	flag.Parse()
	if err := measureAll(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func measureAll() error {
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	root := *keep
	if root == "" {
		if root, err = os.MkdirTemp("", "pawl-bench-limits-"); err != nil {
			return err
		}
		defer os.RemoveAll(root)
	}
	if *binary == "" {
		*binary = filepath.Join(root, "pawl")
		if out, err := exec.Command("go", "build", "-o", *binary, "./cmd/pawl").CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
	}
	if *binary, err = filepath.Abs(*binary); err != nil {
		return err
	}
	fmt.Println("| What grows | From, to | CPU seconds | Times | Peak MiB |\n|---|---|---|---|---|")
	for i, s := range shapes {
		if !wanted.MatchString(s.name) {
			continue
		}
		size := max(int(float64(s.size)**scale), 2)
		var costs [2]cost
		for step, n := range []int{size, 10 * size} {
			if costs[step], err = measure(folder(filepath.Join(root, fmt.Sprintf("%d-%d", i, n))), s, n); err != nil {
				return fmt.Errorf("%s, at %d: %w", s.name, n, err)
			}
		}
		fmt.Printf("| %s | %d, %d | %.2f, %.2f | %.1f | %d, %d |\n", s.name, size, 10*size,
			costs[0].cpu.Seconds(), costs[1].cpu.Seconds(), float64(costs[1].cpu)/float64(costs[0].cpu), costs[0].peak>>20, costs[1].peak>>20)
	}
	return nil
}

type cost struct {
	cpu  time.Duration
	peak int64
}

func measure(in folder, s shape, n int) (least cost, err error) {
	if *keep == "" {
		defer os.RemoveAll(string(in))
	}
	script, want := s.prepare(in, n)
	in.write("job.sql", 1, func(int) string { return script })
	for round := range max(*rounds, 1) {
		c, got, err := runJob(in)
		if err != nil {
			return c, err
		}
		if got != fmt.Sprint(want) {
			return c, fmt.Errorf("the answer is %s, and should be %d", got, want)
		}
		if round == 0 || c.cpu < least.cpu {
			least = c
		}
	}
	return least, nil
}

// runJob returns the last line that a job prints.
func runJob(in folder) (cost, string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), *timeout)
	defer cancel()
	defer os.RemoveAll(filepath.Join(string(in), "out"))
	var stderr strings.Builder
	job := exec.CommandContext(ctx, *binary, "run", "job.sql", "--format", "csv", "--parallelism", "2", "--store", "out/store", "--until-drained")
	job.Dir, job.Stderr = string(in), &stderr
	out, err := job.Output()
	if err != nil {
		return cost{}, "", fmt.Errorf("%w: %.1000s", err, &stderr)
	}
	state, lines := job.ProcessState, strings.Fields("nothing "+string(out))
	c := cost{state.UserTime() + state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss}
	if runtime.GOOS != "darwin" {
		c.peak <<= 10
	}
	return c, lines[len(lines)-1], nil
}
