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

const usualPage = "docs/ytsaurus-benchmark.md"

var (
	pagePath = flag.String("page", usualPage, "the page to rewrite; with none, results are only printed")
	workDir  = flag.String("dir", os.TempDir(), "where the server keeps its store")
	scale    = flag.Float64("scale", 1, "a factor for the number of rows and the length of runs")
	rounds   = flag.Int("rounds", 3, "how many runs each median is taken from")
	note     = flag.String("note", "", "words to add to each figure's label, such as what else the machine was doing")
	profiles = flag.String("profiles", "", "a folder for a CPU profile of each process")
	kneeRate = flag.Float64("knee", 0, "for spark-costs, the rows of 1,000 bytes that a proxy takes a second; by default as "+usualPage+" says")
)

type section struct {
	name string
	run  func(context.Context, *report) error
}

// guests are sections whose results belong to other pages. They run only if named, and are only printed.
var guests = []section{{"bare", againstBare}, {"spark-costs", sparkCosts}}

var sections = []section{
	{"spark-speed", sparkSpeed}, {"spark-faults", sparkFaults},
	{"obstacle", obstacle}, {"faults", faults}, {"backoff", backoff},
	{"normal", normal}, {"writers", byWriters}, {"growth", byGrowth}, {"load", criticalLoad},
}

func main() {
	if len(os.Args) > 1 {
		switch os.Args[1] {
		case pawlArgument:
			os.Exit(bePawl(os.Args[2:]))
		case executorArgument:
			os.Exit(bePawl(os.Args[1:]))
		case driverArgument:
			os.Exit(beDriver(os.Args[2], os.Args[3:]))
		}
	}
	names := each(slices.Concat(sections, guests), func(s section) string { return s.name })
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
	for i, s := range slices.Concat(sections, guests) {
		page, isGuest := *pagePath, i >= len(sections)
		if isGuest {
			page = ""
		}
		if (isGuest || len(chosen) > 0) && !slices.Contains(chosen, s.name) {
			continue
		}
		r, err := newReport(page, s.name)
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

func runs() string {
	if *rounds == 1 {
		return "one run"
	}
	return fmt.Sprint(*rounds, " runs")
}

func scaled(n int64) int64 { return max(int64(float64(n)**scale), 1) }
