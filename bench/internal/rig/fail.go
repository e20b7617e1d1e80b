// Package rig is what the benchmarks share: giving up, summing up samples, and printing tables.
package rig

import "log"

var cleanups []func()

// OnFailure has Fatalf call cleanup, since it runs no deferred calls.
func OnFailure(cleanup func()) { cleanups = append(cleanups, cleanup) }

// Fatalf ends the benchmark.
func Fatalf(format string, args ...any) {
	for _, cleanup := range cleanups {
		cleanup()
	}
	log.Fatalf(format, args...)
}

// Check ends the benchmark if there is an error.
func Check(err error) {
	if err != nil {
		Fatalf("%v", err)
	}
}

// Must is Check for a call that also returns a value.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}
