package web

import (
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/pawl-sql/pawl/internal/monitor"
)

func metricsHandler(board *monitor.Board, version string) http.Handler {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "pawl_build_info", Help: "Always 1, with Pawl's version as a label.", ConstLabels: prometheus.Labels{"version": version},
	})
	build.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(build, jobCollector{board}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// jobCollector reads the board at each scrape, so that metrics cost a running job nothing.
type jobCollector struct{ board *monitor.Board }

// Describe says nothing, which lets jobs come and go.
func (jobCollector) Describe(chan<- *prometheus.Desc) {}

func (c jobCollector) Collect(out chan<- prometheus.Metric) {
	for _, job := range c.board.Jobs() {
		status := job.Status()
		// Prometheus keeps the label "job" for itself.
		s := series{out, prometheus.Labels{"pipeline": status.Name}}
		s.job(status)
		s.sources(status.Sources)
		for _, cache := range status.Caches {
			s.with("table", cache.Table).cache(cache)
		}
	}
}

func (s series) job(job monitor.Status) {
	s.counter("rows_read_total", "Source records in committed batches.", job.Read)
	s.counter("rows_written_total", "Rows committed to sinks, apart from dead letters.", job.Written)
	s.counter("dead_letters_total", "Records committed to the dead-letter table.", job.DeadLetters)
	s.counter("late_rows_total", "Rows that came too late for the watermark.", job.Late)
	s.counter("batches_total", "Committed batches.", int64(job.Commits.Count))
	for reason, n := range job.Aborts {
		s.with("reason", reason).counter("aborts_total", "Tries that failed and were thrown away.", n)
	}
	for i, step := range job.Steps {
		s.with("step", strconv.Itoa(i)).with("kind", step.Kind).with("table", step.Table).
			counter("step_rows_total", "Rows that a step of the plan emitted, or a sink took, in committed batches.", step.Rows)
	}
	s.gauge("state_bytes", "The size of the stored state.", float64(job.StateBytes))
	s.gauge("failing_seconds", "How long every try has failed, or 0.", failingFor(job).Seconds())
	s.time("last_commit_timestamp_seconds", "When the last batch committed.", job.CommittedAt)

	buckets := map[float64]uint64{}
	for i, bound := range monitor.CommitBounds {
		buckets[bound] = job.Commits.Within[i]
	}
	s.out <- prometheus.MustNewConstHistogram(s.describe("commit_duration_seconds", "How long commits took."), job.Commits.Count, job.Commits.Seconds, buckets)
}

// sources joins those of one name, as when hints have a table read twice.
func (s series) sources(sources []monitor.Source) {
	byTable := map[string]monitor.Source{}
	for _, source := range sources {
		if other, twice := byTable[source.Table]; twice {
			if source.Lag += other.Lag; other.Watermark.Before(source.Watermark) {
				source.Watermark = other.Watermark
			}
		}
		byTable[source.Table] = source
	}
	for table, source := range byTable {
		s := s.with("table", table)
		s.with("unit", source.Unit).gauge("source_lag", "About how much of a source is left to read.", float64(source.Lag))
		s.time("watermark_timestamp_seconds", "A source's committed watermark.", source.Watermark)
	}
}

func (s series) cache(cache monitor.Cache) {
	s.counter("lookup_cache_hits_total", "Rows that were joined with no fetch of their own.", cache.Hits)
	s.counter("lookup_cache_misses_total", "Keys that were fetched.", cache.Misses)
	s.counter("lookup_cache_loads_total", "Fetches of a partial cache, and whole loads of a full one.", cache.Loads)
	s.counter("lookup_cache_load_failures_total", "Loads that failed.", cache.Failures)
	s.gauge("lookup_cache_entries", "Keys in a partial cache, or rows in a full one.", float64(cache.Entries))
	s.gauge("lookup_cache_bytes", "The memory that a cache takes.", float64(cache.Bytes))
}

// series sends metrics that share their labels.
type series struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (s series) with(label, value string) series {
	labels := prometheus.Labels{label: value}
	maps.Copy(labels, s.labels)
	return series{s.out, labels}
}

func (s series) describe(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("pawl_"+name, help, nil, s.labels)
}

func (s series) counter(name, help string, value int64) {
	s.out <- prometheus.MustNewConstMetric(s.describe(name, help), prometheus.CounterValue, float64(value))
}

func (s series) gauge(name, help string, value float64) {
	s.out <- prometheus.MustNewConstMetric(s.describe(name, help), prometheus.GaugeValue, value)
}

func (s series) time(name, help string, at time.Time) {
	if !at.IsZero() {
		s.gauge(name, help, float64(at.UnixMilli())/1000)
	}
}
