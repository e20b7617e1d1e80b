// Command ytsaurus measures the YTsaurus connector, and rewrites the tables and plots of
// docs/ytsaurus-benchmark.md. Run it from the repository's root, and name sections to run only those.
//
// It starts `pawl serve` as its own process, or uses the cluster that YT_PROXY and YT_TOKEN name.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

var (
	pagePath = flag.String("page", "docs/ytsaurus-benchmark.md", "the page to rewrite; with none, results are only printed")
	workDir  = flag.String("dir", os.TempDir(), "where the server keeps its store")
	scale    = flag.Float64("scale", 1, "a factor for the number of rows and the length of runs")
	rounds   = flag.Int("rounds", 3, "how many runs each median is taken from")
	note     = flag.String("note", "", "words to add to each figure's label, such as what else the machine was doing")
	profiles = flag.String("profiles", "", "a folder for a CPU profile of each process")
)

type section struct {
	name string
	run  func(context.Context, *report) error
}

var sections = []section{
	{"obstacle", obstacle}, {"faults", faults}, {"backoff", backoff},
	{"normal", normal}, {"writers", byWriters}, {"growth", byGrowth}, {"bare", againstBare}, {"load", criticalLoad},
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == pawlArgument {
		os.Exit(bePawl(os.Args[2:]))
	}
	var names []string
	for _, s := range sections {
		names = append(names, s.name)
	}
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage: go run ./bench/ytsaurus [flags] %v\n-rounds and -scale must be positive.\n", names)
		flag.PrintDefaults()
	}
	flag.Parse()
	if *rounds < 1 || !(*scale > 0) || slices.ContainsFunc(flag.Args(), func(name string) bool { return !slices.Contains(names, name) }) {
		flag.Usage()
		os.Exit(2)
	}
	if err := runSections(flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func runSections(chosen []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	for _, s := range sections {
		if len(chosen) > 0 && !slices.Contains(chosen, s.name) {
			continue
		}
		r, err := newReport(*pagePath, s.name)
		if err != nil {
			return err
		}
		began := time.Now()
		if err = s.run(ctx, r); err == nil {
			err = r.save()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		fmt.Fprintf(os.Stderr, "%s took %.0f s\n", s.name, time.Since(began).Seconds())
	}
	return nil
}

func scaled(n int64) int64 { return max(int64(float64(n)**scale), 1) }
