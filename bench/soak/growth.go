package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/pawl-sql/pawl/bench/internal/rig"
)

// gauge is something that must not grow.
type gauge struct {
	name string
	// metric is its name in the job's /metrics. It is empty for the bookkeeping.
	metric string
	unit   float64
	// slack is the rise, in units, that counts as noise.
	slack float64
}

var gauges = []gauge{
	{"Heap goal, MiB", "go_memstats_next_gc_bytes", 1 << 20, 1},
	{"Resident, MiB", "process_resident_memory_bytes", 1 << 20, 4},
	{"Goroutines", "go_goroutines", 1, 1},
	{"Open files", "process_open_fds", 1, 1},
	{"Bookkeeping entries", "", 1, 2},
	{"Bookkeeping, KiB", "", 1 << 10, 1},
}

// The gauges before these are those of a process.
const entriesGauge, bytesGauge = 4, 5

// history holds the samples of each gauge.
type history [6][]float64

func (h *history) add(g int, value float64) { h[g] = append(h[g], value/gauges[g].unit) }

func (h *history) scrape(ctx context.Context, address string) error {
	samples, err := rig.Metrics(ctx, address)
	if err != nil {
		return err
	}
	for g, gauge := range gauges[:entriesGauge] {
		value, served := samples[gauge.metric]
		if !served {
			return fmt.Errorf("there is no metric %s", gauge.metric)
		}
		h.add(g, value)
	}
	return nil
}

// leastSamples gives each quarter a few.
const leastSamples = 12

// trend compares the last quarter of the samples with the second. The first is for warming up.
// Most gauges go up and down, so one has grown if its usual value is now above what was its highest.
func (g gauge) trend(samples []float64) (early, late float64, grew bool) {
	n := len(samples)
	second := samples[n/4 : n/2]
	early, late = rig.Median(second), rig.Median(samples[n-n/4:])
	return early, late, late > slices.Max(second)+g.slack
}
