package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/pawl-sql/pawl/bench/internal/rig"
	"github.com/pawl-sql/pawl/internal/verify"
)

// killAll does what pawl verify does to each sink in turn, with a freeze for every ten kills.
func killAll(ctx context.Context, sinks []sink) error {
	var results []verify.Result
	var all verify.Result
	for i, s := range sinks {
		r, err := s.kill(ctx, (*kills+i)/len(sinks), *seed+uint64(i))
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		results, all = append(results, r), sum(all, r)
	}
	rig.PrintHeader("Sink", "Kills", "Freezes", "Rows", "Lost", "Repeated", "Miscounted")
	row := func(name string, r verify.Result) {
		rig.PrintRow(name, r.Kills, r.Freezes, r.Rows, r.Lost, r.Repeated, r.Miscounted)
	}
	for i, s := range sinks {
		row(s.name, results[i])
	}
	if row("All", all); !all.ExactlyOnce() {
		return errNotOnce
	}
	return nil
}

func (s sink) kill(ctx context.Context, kills int, seed uint64) (_ verify.Result, err error) {
	server, err := s.launch()
	if err != nil {
		return verify.Result{}, err
	}
	defer server.close()
	trial, err := newTrial(ctx, verify.Config{Options: server.options, Seed: seed})
	if err != nil {
		return verify.Result{}, err
	}
	defer func() { err = errors.Join(err, trial.Close()) }()
	began := time.Now()
	if err := trial.Suffer(ctx, kills, kills/10, func(verify.Result) {}); err != nil {
		return verify.Result{}, err
	}
	result, err := trial.Audit(ctx)
	log.Printf("%s: %+v in %v", s.name, result, time.Since(began).Round(time.Second))
	return result, err
}

func sum(a, b verify.Result) verify.Result {
	return verify.Result{
		Kills: a.Kills + b.Kills, Freezes: a.Freezes + b.Freezes, Rows: a.Rows + b.Rows,
		Lost: a.Lost + b.Lost, Repeated: a.Repeated + b.Repeated, Miscounted: a.Miscounted + b.Miscounted,
	}
}
