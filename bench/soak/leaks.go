package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pawl-sql/pawl/bench/internal/rig"
	"github.com/pawl-sql/pawl/internal/clock"
	"github.com/pawl-sql/pawl/internal/testserver"
	"github.com/pawl-sql/pawl/internal/verify"
)

const (
	// round is the least time between two samples. Each round also has a cut, and a kill or a freeze.
	round = 10 * time.Second
	// longFreeze outlasts the time for which any of the servers keeps an idle transaction.
	longFreeze = 70 * time.Second
)

// soak is two jobs on one server. The steady one is a single process from start to end, which is
// only frozen and cut off, so that a leak shows. The mortal one is also killed and replaced.
type soak struct {
	sink
	server
	random         *rand.Rand
	steady, mortal job
	// address is that of the steady job's metrics.
	address string
	reader  reader
	cuts    atomic.Int64
	err     error
}

type job struct {
	*verify.Trial
	flags   []string
	history history
	result  verify.Result
}

func soakAll(ctx context.Context, sinks []sink) error {
	var soaks []*soak
	for i, s := range sinks {
		server, err := s.launch()
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		defer server.close()
		soaks = append(soaks, &soak{sink: s, server: server, random: rand.New(rand.NewPCG(*seed, uint64(i)))})
	}
	log.Printf("soaking for %v", *duration)
	var running sync.WaitGroup
	for _, s := range soaks {
		running.Go(func() {
			if s.err = s.run(ctx); s.err != nil {
				log.Printf("%s: %v", s.name, s.err)
			}
		})
	}
	running.Wait()
	return errors.Join(report(soaks), writeSamples(soaks))
}

func (s *soak) run(ctx context.Context) (err error) {
	if s.address, err = testserver.FreeAddress(); err != nil {
		return err
	}
	s.steady.flags = []string{"--http", s.address}
	for _, j := range []*job{&s.steady, &s.mortal} {
		config := verify.Config{Options: s.options, Seed: s.random.Uint64(), Rate: *rate, BatchRows: max(*rate/4, 2), Flags: j.flags}
		if j.Trial, err = newTrial(ctx, config); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, j.Close()) }()
		// The first run makes the tables that the next can read.
		if err := j.Kill(ctx); err != nil {
			return err
		}
	}
	s.steady.Beside, s.steady.Hear = s.reads, s.reader.hear
	// Rounds begin at different times on each server, so that the machine's load is even.
	next, frozeLong := time.Now().Add(time.Duration(s.random.Int64N(int64(round)))), false
	for began := time.Now(); time.Since(began) < *duration; {
		if err := clock.Sleep(ctx, time.Until(next)); err != nil {
			return err
		}
		next = time.Now().Add(round)
		if err := s.sample(ctx); err != nil {
			return fmt.Errorf("sample: %w", err)
		}
		if !frozeLong && time.Since(began) > *duration/2 && *duration > 4*longFreeze {
			frozeLong, err = true, s.steady.Pause(ctx, longFreeze)
		} else {
			err = s.strike(ctx)
		}
		if err != nil {
			return err
		}
	}
	if err := s.checkReader(ctx); err != nil {
		return err
	}
	for _, j := range []*job{&s.steady, &s.mortal} {
		if j.result, err = j.Audit(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *soak) sample(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for _, j := range []*job{&s.steady, &s.mortal} {
		began := time.Now()
		run, err := j.Running(ctx)
		if err != nil {
			return err
		}
		if took := time.Since(began); took > round {
			log.Printf("%s: a job took %v to commit again:\n%s", s.name, took.Round(time.Second), run.Said())
		}
		kept, err := s.weigh(ctx, j.Trial)
		if err != nil {
			return err
		}
		if kept.entries == 0 {
			return errors.New("the job's bookkeeping was not found")
		}
		j.history.add(entriesGauge, float64(kept.entries))
		j.history.add(bytesGauge, float64(kept.bytes))
	}
	return s.steady.history.scrape(ctx, s.address)
}

// strike leaves both jobs running.
func (s *soak) strike(ctx context.Context) (err error) {
	if err := s.cut(ctx); err != nil {
		return err
	}
	switch s.random.IntN(6) {
	case 0:
		return s.steady.Pause(ctx, time.Duration(s.random.Int64N(int64(round/2))))
	case 1:
		return s.mortal.Replace(ctx)
	}
	if err := s.mortal.Kill(ctx); err != nil {
		return err
	}
	_, err = s.mortal.Running(ctx)
	return err
}

// cut drops the connection at each request, or at each reply, for up to half a second.
func (s *soak) cut(ctx context.Context) error {
	if s.relay == nil {
		return nil
	}
	fate := []testserver.Fate{testserver.DropRequest, testserver.DropReply}[s.random.IntN(2)]
	// Some requests pass first, or it would always be the first of a commit that is lost.
	var passes atomic.Int64
	passes.Store(s.random.Int64N(20))
	begun := make(chan struct{})
	s.relay.Judge(func([]byte) testserver.Fate {
		left := passes.Add(-1)
		if left >= 0 {
			return testserver.Pass
		}
		if s.cuts.Add(1); left == -1 {
			close(begun)
		}
		return fate
	})
	defer s.relay.Judge(nil)
	select {
	case <-begun:
	case <-time.After(round): // the jobs are stuck, as the next step will say
	}
	return clock.Sleep(ctx, time.Duration(s.random.Int64N(int64(time.Second/2))))
}

func report(soaks []*soak) error {
	var faults []error
	rig.PrintHeader("Sink", "Kills", "Freezes", "Cuts", "Rows", "Lost", "Repeated", "Miscounted")
	for _, s := range soaks {
		if s.err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", s.name, s.err))
			continue
		}
		r := sum(s.steady.result, s.mortal.result)
		if rig.PrintRow(s.name, r.Kills, r.Freezes, s.cuts.Load(), r.Rows, r.Lost, r.Repeated, r.Miscounted); !r.ExactlyOnce() {
			faults = append(faults, fmt.Errorf("%s: %w", s.name, errNotOnce))
		}
	}
	names := []string{"Sink"}
	for _, g := range gauges {
		names = append(names, g.name)
	}
	rig.PrintHeader(names...)
	for _, s := range soaks {
		if n := len(s.steady.history[0]); n < leastSamples {
			faults = append(faults, fmt.Errorf("%s: %d samples are too few to show growth", s.name, n))
			continue
		}
		cells := []any{s.name}
		for g, gauge := range gauges {
			early, late, grew := gauge.trend(s.steady.history[g])
			if cells = append(cells, fmt.Sprintf("%.3g → %.3g", early, late)); grew {
				faults = append(faults, fmt.Errorf("%s: %s grew from %.4g to %.4g", s.name, gauge.name, early, late))
			}
			if g < entriesGauge {
				continue
			}
			if early, late, grew = gauge.trend(s.mortal.history[g]); grew {
				faults = append(faults, fmt.Errorf("%s: %s of the job that is killed grew from %.4g to %.4g", s.name, gauge.name, early, late))
			}
		}
		rig.PrintRow(cells...)
	}
	return errors.Join(faults...)
}

func writeSamples(soaks []*soak) error {
	if *samples == "" {
		return nil
	}
	var text strings.Builder
	for _, s := range soaks {
		for i, j := range []*job{&s.steady, &s.mortal} {
			for g, values := range j.history {
				fmt.Fprintf(&text, "%s,%s,%q", s.name, []string{"steady", "mortal"}[i], gauges[g].name)
				for _, value := range values {
					fmt.Fprintf(&text, ",%.4g", value)
				}
				text.WriteByte('\n')
			}
		}
	}
	return os.WriteFile(*samples, []byte(text.String()), 0o644)
}
