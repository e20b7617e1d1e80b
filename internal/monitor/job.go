package monitor

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/operator/lookup"
	"github.com/pawl-sql/pawl/internal/plan"
)

// Job records one run of a job. It implements commit.Monitor.
type Job struct {
	planned *plan.Job
	now     func() time.Time

	mu      sync.Mutex
	caches  func() []lookup.Stats
	status  Status
	history History
	// backlogs are what the latest plan left of each source.
	backlogs []int64
}

// reasons names the classes of failure. One with no class is "fatal".
var reasons = []struct {
	name  string
	class error
}{
	{"fenced", commit.ErrReplaced}, {"rejected", connector.ErrRejected}, {"too_large", connector.ErrTooLarge},
	{"fenced", connector.ErrFenced}, {"transient", connector.ErrTransient},
}

const fatal = "fatal"

func newJob(name string, planned *plan.Job, now func() time.Time) *Job {
	status := Status{Name: name, State: Starting, Began: now(), Workers: planned.Settings.Workers(), Aborts: map[string]int64{fatal: 0}}
	for _, reason := range reasons {
		status.Aborts[reason.name] = 0
	}
	places := planned.Places()
	for _, from := range planned.Steps {
		var step Step
		step.Kind, step.Detail, _ = strings.Cut(from.Label, " ")
		for _, in := range from.Inputs {
			step.Inputs = append(step.Inputs, Input{places[in.From], in.Exchange != nil})
		}
		if from.Read != nil {
			step.Table = from.Read.Table
			status.Sources = append(status.Sources, Source{Table: step.Table, Unit: lagUnit(from.Read.Source)})
		} else if from.Write != nil {
			step.Table = from.Write.Table
		}
		status.Steps = append(status.Steps, step)
	}
	return &Job{planned: planned, now: now, caches: planned.Caches, status: status, backlogs: make([]int64, len(status.Sources))}
}

// ReadCaches has the caches' counters come from elsewhere, for workers in other processes.
func (j *Job) ReadCaches(from func() []lookup.Stats) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.caches = from
}

// Planned notes each source's backlog.
func (j *Job) Planned(reads []commit.Read, idle bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for i, read := range reads {
		var lag int64
		for _, split := range read.Splits {
			lag += split.Backlog
		}
		if j.backlogs[i] = lag; j.status.State == Retrying && !idle { // what is planned again is still not committed
			lag = max(lag, j.status.Sources[i].Lag)
		}
		j.setLag(i, lag)
	}
	if idle || j.status.State == Starting {
		j.recovered()
	}
}

// Stalled notes the lag of a job that makes no headway.
func (j *Job) Stalled(source int, behind int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.setLag(source, behind)
}

func (j *Job) setLag(source int, lag int64) {
	second := j.second()
	j.status.Sources[source].Lag, second.Lags[source] = lag, lag
	second.Peaks[source] = max(second.Peaks[source], lag)
}

// Resumed notes the batch that earlier runs came to.
func (j *Job) Resumed(batch uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.status.Batch = batch
}

// Committed counts a batch.
func (j *Job) Committed(batch commit.Committed) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.recovered()
	for i, lag := range j.backlogs {
		j.setLag(i, lag)
	}
	s, second, counts, took := &j.status, j.second(), batch.Counts, batch.Took.Seconds()
	s.Batch, s.CommittedAt, s.StateBytes = batch.Batch, j.now(), batch.Gauges.StateBytes
	s.Read += counts.Read
	s.Written += counts.Written
	s.DeadLetters += counts.DeadLetters
	s.Late += counts.Late
	s.Commits.add(took)
	for i, mark := range batch.Gauges.Watermarks {
		s.Sources[i].Watermark = mark
	}
	for i := range s.Steps {
		rows := counts.Steps[i]
		if j.planned.Steps[i].Write != nil {
			for _, in := range s.Steps[i].Inputs {
				rows += counts.Steps[in.From]
			}
		}
		s.Steps[i].Rows += rows
		second.Steps[i] += rows
	}
	second.Read += counts.Read
	second.Written += counts.Written
	second.Batches++
	second.Committing += took
	second.Slowest = max(second.Slowest, took)
	j.history.Batches = keep(j.history.Batches, Batch{batch.Batch, s.CommittedAt, counts.Read, counts.Written, counts.DeadLetters, took}, keptEvents)
	for _, letter := range counts.SomeLetters {
		j.history.addLetter(s.CommittedAt, letter)
	}
}

// Aborted counts a try that failed.
func (j *Job) Aborted(batch uint64, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	abort := Abort{Batch: batch, At: j.now(), Reason: fatal, Message: cut(err.Error()), Times: 1}
	for _, reason := range reasons {
		if errors.Is(err, reason.class) {
			abort.Reason = reason.name
			break
		}
	}
	j.status.Aborts[abort.Reason]++
	j.second().Aborts++
	j.history.addAbort(abort)
	j.failing(Retrying, err)
}

// End notes how the run ended.
func (j *Job) End(how State, failure error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if failure != nil {
		j.failing(how, failure)
	} else {
		j.recovered()
	}
	j.status.State, j.status.Ended = how, j.now()
}

func (j *Job) failing(state State, err error) {
	if j.status.State, j.status.Problem = state, cut(err.Error()); j.status.FailingSince.IsZero() {
		j.status.FailingSince = j.now()
	}
}

func (j *Job) recovered() {
	j.status.State, j.status.Problem, j.status.FailingSince = Running, "", time.Time{}
}

func (j *Job) ended() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return !j.status.Ended.IsZero()
}

// second returns the present second's entry. If the clock was set back, that is the latest.
func (j *Job) second() *Second {
	seconds, now := j.history.Seconds, j.now().Unix()
	if len(seconds) == 0 || seconds[len(seconds)-1].Unix < now {
		next := Second{Unix: now, Steps: make([]int64, len(j.status.Steps))}
		for _, source := range j.status.Sources {
			next.Lags = append(next.Lags, source.Lag)
		}
		next.Peaks = slices.Clone(next.Lags)
		j.history.Seconds = keep(seconds, next, keptSeconds)
	}
	return &j.history.Seconds[len(j.history.Seconds)-1]
}

// Status returns the job as it is now.
func (j *Job) Status() Status {
	j.mu.Lock()
	s, caches := j.status, j.caches
	s.Aborts, s.Steps, s.Sources = maps.Clone(s.Aborts), slices.Clone(s.Steps), slices.Clone(s.Sources)
	j.mu.Unlock()
	for i, source := range s.Sources {
		if !source.Watermark.IsZero() {
			s.Sources[i].WatermarkText = source.Watermark.UTC().Format("2006-01-02 15:04:05.000")
		}
	}
	for _, stats := range caches() {
		at := slices.IndexFunc(s.Caches, func(c Cache) bool { return c.Table == stats.Table })
		if at < 0 {
			at, s.Caches = len(s.Caches), append(s.Caches, Cache{Table: stats.Table, Full: stats.Full})
		}
		c := &s.Caches[at]
		c.Hits += stats.Hits
		c.Misses += stats.Misses
		c.Loads += stats.Loads
		c.Failures += stats.Failures
		c.Entries += stats.Size
		c.Bytes += stats.Bytes
	}
	return s
}

// History returns the job's recent past.
func (j *Job) History() History {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.history.clone()
}

func lagUnit(source connector.Source) string {
	if other, ok := source.(interface{ BacklogUnit() string }); ok {
		return other.BacklogUnit()
	}
	return "records"
}
