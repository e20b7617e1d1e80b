package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/pawl-sql/pawl/internal/wording"
)

const (
	pointTime = 1500 * time.Millisecond
	// keepsUp is the share of the offered rows that must be committed, below the knee.
	keepsUp = 0.95
	// margin is the share of the knee that the sizing rule allows.
	margin = 0.7
)

var (
	// offeredShares are of what the proxy takes when it is offered no end of rows.
	offeredShares = []float64{0.1, 0.25, 0.5, 0.7, 0.85, 1, 1.25, 1.5}
	rowSizes      = []int{100, 1000, 10_000, 100_000}
	loadWriters   = []int{1, 2, 4, 8, 16}
	batchSizes    = []int{100, 1000, 4000, 16_000, 48_000}
)

// point is one offer to a proxy.
type point struct {
	offer
	// taken is in rows a second, and the times in milliseconds. A delay is that of a batch's first row.
	taken, batchMiB, commit, commit95, delay float64
	cores, cpuPerRow, memoryMiB              float64
}

func (p point) mibPerSecond() float64 { return p.taken * float64(p.rowBytes) / (1 << 20) }

// measure starts a server for each point, so that its peak of memory is that point's.
func measure(ctx context.Context, o offer) (p point, err error) {
	o.duration = time.Duration(scaled(int64(pointTime)))
	err = withCluster(ctx, func(c *cluster) error {
		before := c.cpuSeconds()
		t, err := c.write(ctx, o, c.Proxies[:1])
		if err != nil {
			return err
		}
		if len(t.batches) < 2 {
			return errors.Join(append(t.failures, errors.New("fewer than two batches were committed"))...)
		}
		p = summarise(o, t.batches, c.cpuSeconds()-before)
		p.memoryMiB = c.peakMiB()
		return nil
	})
	return p, err
}

func summarise(o offer, batches []batch, cpuSeconds float64) point {
	var rows float64
	var delays []float64
	for _, b := range batches {
		if o.rate > 0 {
			delays = append(delays, 1000*(b.at.Seconds()-rows/o.rate))
		}
		rows += float64(b.rows)
	}
	first, last := batches[0], batches[len(batches)-1]
	commits := each(batches, func(b batch) float64 { return 1000 * b.commit.Seconds() })
	return point{
		offer: o, taken: (rows - float64(first.rows)) / (last.at - first.at).Seconds(),
		batchMiB: median(each(batches, func(b batch) float64 { return float64(b.rows) * float64(o.rowBytes) / (1 << 20) })),
		commit:   median(commits), commit95: quantile(commits, 0.95), delay: median(delays),
		cores: cpuSeconds / last.at.Seconds(), cpuPerRow: cpuSeconds / rows,
	}
}

// sweep varies one thing about the usual offer.
type sweep struct {
	name, axis string
	labels     []string
	offers     []offer
	points     []point
}

var usualOffer = offer{rowBytes: rowBytes, writers: usualWriters}

func sweepOf(name, axis string, values []int, set func(*offer, int)) *sweep {
	s := &sweep{name: name, axis: axis}
	for _, value := range values {
		o := usualOffer
		set(&o, value)
		s.labels, s.offers = append(s.labels, wording.Grouped(int64(value))), append(s.offers, o)
	}
	return s
}

func (s *sweep) run(ctx context.Context) error {
	for i, o := range s.offers {
		p, err := measure(ctx, o)
		if err != nil {
			return fmt.Errorf("%s %s: %w", s.axis, s.labels[i], err)
		}
		s.points = append(s.points, p)
	}
	return nil
}

func criticalLoad(ctx context.Context, r *report) error {
	sizes := sweepOf("row-size", "Bytes in a row", rowSizes, func(o *offer, n int) { o.rowBytes = n })
	writers := sweepOf("writers", "Writers", loadWriters, func(o *offer, n int) { o.writers = n })
	batches := sweepOf("batch-size", "Most rows in a batch", batchSizes, func(o *offer, n int) { o.batchRows = n })
	for _, s := range []*sweep{sizes, writers, batches} {
		if err := s.run(ctx); err != nil {
			return err
		}
	}
	ceiling := median(each(writers.points, func(p point) float64 { return p.taken }))
	thousands := each(offeredShares, func(share float64) int { return int(math.Ceil(share * ceiling / 1000)) })
	rates := sweepOf("rate", "Thousands of rows offered a second", thousands, func(o *offer, n int) { o.rate = 1000 * float64(n) })
	if err := rates.run(ctx); err != nil {
		return err
	}
	r.sizingRule(rates.points, sizes.points, batches.points)
	for _, s := range []*sweep{rates, sizes, writers, batches} {
		r.sweep(s)
	}
	return nil
}

func (r *report) sweep(s *sweep) {
	r.say("### %s", s.axis)
	table := [][]string{{s.axis, "Rows/s taken", "MiB/s", "Batch, MiB", "Commit, ms", "Commit, 95% within", "Proxy's cores", "Proxy's peak MiB"}}
	of := func(name string, value func(point) float64) line { return line{name, each(s.points, value)} }
	times := []line{of("median", func(p point) float64 { return p.commit }), of("95%", func(p point) float64 { return p.commit95 })}
	paced := s.offers[0].rate > 0
	if paced {
		table[0], times = append(table[0], "Row's delay, ms"), append(times, of("a row's delay", func(p point) float64 { return p.delay }))
	}
	for i, p := range s.points {
		values := []float64{p.taken, p.mibPerSecond(), p.batchMiB, p.commit, p.commit95, p.cores, p.memoryMiB}
		if paced {
			values = append(values, p.delay)
		}
		table = append(table, append([]string{s.labels[i]}, each(values, number)...))
	}
	r.table(table)
	r.plot("load-"+s.name, "One proxy's load: "+s.axis,
		panel{"Throughput, MiB a second", s.axis, s.labels, []line{of("", point.mibPerSecond)}},
		panel{"Commit latency, ms", s.axis, s.labels, times},
		panel{"Proxy's CPU, cores", s.axis, s.labels, []line{of("", func(p point) float64 { return p.cores })}},
		panel{"Proxy's peak memory, MiB", s.axis, s.labels, []line{of("", func(p point) float64 { return p.memoryMiB })}})
}

// knee returns the highest of the rising rates that is kept up with, so that one stall below it does not count.
func knee(rates []point) (_ point, found bool) {
	for i, p := range slices.Backward(rates) {
		if p.taken >= keepsUp*p.rate {
			return p, i < len(rates)-1
		}
	}
	return point{}, false
}

// between returns the line through the first and the last point, which never falls.
func between(points []point, x, y func(point) float64) (base, slope float64) {
	first, last := points[0], points[len(points)-1]
	slope = max((y(last)-y(first))/(x(last)-x(first)), 0)
	return max(y(first)-slope*x(first), 0), slope
}

func (r *report) sizingRule(rates, sizes, batches []point) {
	at, found := knee(rates)
	if !found {
		r.say("**No knee was found** between %s and %s rows a second. Run again on a quiet machine.", number(rates[0].rate), number(rates[len(rates)-1].rate))
		return
	}
	mib := at.rate * rowBytes / (1 << 20)
	last := rates[len(rates)-1]
	r.say("**The knee is at %s rows a second (%s MiB/s)**, the highest rate of which the proxy takes %s%%. "+
		"A row's delay is %s ms at the lowest rate, %s ms at the knee, and %s ms and rising at the highest.",
		number(at.rate), number(mib), number(100*keepsUp), number(rates[0].delay), number(at.delay), number(last.delay))
	rule := fmt.Sprintf("**The sizing rule.**\n\n- Give one job at most %s MiB/s (%s%% of the knee) and %s rows a second (as much of what was taken of the smallest rows). "+
		"More proxies do not raise that, since a batch goes through one: split the job.\n- Have one proxy for each %[1]s MiB/s of all jobs together, and one to spare.",
		number(margin*mib), strconv.Itoa(100*margin), number(margin*sizes[0].taken))
	perRow, perByte := between(sizes, func(p point) float64 { return float64(p.rowBytes) }, func(p point) float64 { return p.cpuPerRow })
	base, perMiB := between(batches, func(p point) float64 { return p.batchMiB }, func(p point) float64 { return p.memoryMiB })
	if !math.IsNaN(perByte) {
		rule += fmt.Sprintf("\n- A proxy needs %s cores for each million rows a second, plus %s for each 100 MiB/s."+
			"\n- It needs %s MiB of memory, plus %s for each MiB of the batches that are open on it. A job has one, of at most 64 MiB.",
			number(perRow*1e6), number(perByte*100*(1<<20)), number(base), number(perMiB))
	}
	r.say("%s\n\n*%s*", rule, measuredOn())
}
