package rig

import (
	"math"
	"slices"
	"time"
)

// Quantile returns the value that a share q of the samples is within, interpolating between the
// two nearest. There must be a sample.
func Quantile[T float64 | time.Duration](samples []T, q float64) T {
	sorted := slices.Sorted(slices.Values(samples))
	whole, part := math.Modf(q * float64(len(sorted)-1))
	below, above := sorted[int(whole)], sorted[min(int(whole)+1, len(sorted)-1)]
	return below + T(part*float64(above-below))
}

// Median is the Quantile of a half.
func Median[T float64 | time.Duration](samples []T) T { return Quantile(samples, 0.5) }
