// Package simulation tests exactly-once: it runs the real coordinator, workers, state and outbox
// against a clock, sources, stores and a network that one seed controls. It is all tests, so none of
// it is in a release. See docs/simulation.md.
package simulation
