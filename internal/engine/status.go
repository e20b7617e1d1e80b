package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/run"
	"github.com/pawl-sql/pawl/internal/sql"
)

// answerTime is how long a command that someone waits for gives a server to answer.
const answerTime = 30 * time.Second

// JobStatus is what pawl status says of a job. Its JSON form is public: only add to it.
type JobStatus struct {
	Job   string   `json:"job"`
	Home  string   `json:"home"`
	Sinks []string `json:"sinks"`
	// Batch is 0 for a job that has committed nothing.
	Batch      uint64         `json:"batch"`
	LastCommit time.Time      `json:"last_commit,omitzero"`
	SQLChanged bool           `json:"sql_changed"`
	Owner      *Owner         `json:"owner"`
	StateBytes int64          `json:"state_bytes"`
	Operators  []string       `json:"stateful_operators,omitempty"`
	Watermark  time.Time      `json:"watermark,omitzero"`
	Sources    []SourceStatus `json:"sources"`
	Error      string         `json:"error,omitempty"`
}

// Owner is the process that last claimed a job.
type Owner struct {
	commit.Process
	// Running is nil if the process is on another host.
	Running *bool `json:"running"`
}

// SourceStatus is how far a job has read a table. Splits is nil for one that has no offsets to show.
type SourceStatus struct {
	Table  string        `json:"table"`
	Splits []SplitStatus `json:"splits"`
	Error  string        `json:"error,omitempty"`
}

// SplitStatus is a connector.Standing.
type SplitStatus struct {
	Split  string `json:"split"`
	Next   string `json:"next"`
	Behind int64  `json:"behind"`
	Unit   string `json:"unit"`
}

// Status prints where each job of a script stands, or only one. It disturbs no run.
func (e *Engine) Status(ctx context.Context, statements []sql.Statement, only string) error {
	s, err := e.survey(statements, only)
	if err != nil {
		return err
	}
	var all []JobStatus
	var faults []error
	for _, j := range s.jobs {
		status, err := s.status(ctx, j)
		all, faults = append(all, status), append(faults, err)
	}
	return errors.Join(printStatus(e.console.stdout(), e.config.Style, all), errors.Join(faults...), s.close())
}

func (s *survey) status(ctx context.Context, j *job) (JobStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	stored, err := commit.Inspect(ctx, j.protocol)
	status := JobStatus{
		Job: stored.Job, Home: stored.Home, Sinks: j.sinkNames(), Batch: stored.Batch, LastCommit: stored.BatchTime,
		SQLChanged: stored.TextChanged, Owner: ownerOf(stored.Owner), Sources: []SourceStatus{},
	}
	var state run.State
	if err == nil {
		state, err = run.StateOf(stored.Progress)
	}
	if err != nil {
		status.Error = err.Error()
		return status, err
	}
	status.StateBytes, status.Operators, status.Watermark = state.Bytes, state.Operators, state.Watermark
	var faults []error
	for i, source := range j.protocol.Sources {
		shown := SourceStatus{Table: source.Table}
		standings, err := standingsOf(ctx, source, stored.Offsets[i])
		switch {
		case errors.Is(err, errors.ErrUnsupported), err != nil && willCreate(s.creates, source.Table):
		case err != nil:
			shown.Error, faults = err.Error(), append(faults, fmt.Errorf("table %s: %w", source.Table, err))
		default:
			shown.Splits = []SplitStatus{}
			for _, standing := range standings {
				shown.Splits = append(shown.Splits, SplitStatus(standing))
			}
		}
		status.Sources = append(status.Sources, shown)
	}
	return status, errors.Join(faults...)
}

// standingsOf fails with errors.ErrUnsupported for a source that has no offsets for people.
func standingsOf(ctx context.Context, source commit.Source, at connector.Offsets) ([]connector.Standing, error) {
	seeker, seeks := source.Source.(connector.Seeker)
	if !seeks {
		return nil, errors.ErrUnsupported
	}
	return seeker.Standings(ctx, at)
}

func ownerOf(p commit.Process) *Owner {
	if p.PID <= 0 {
		return nil
	}
	owner := &Owner{Process: p}
	if host, _ := os.Hostname(); host == p.Host {
		// In a container, the pid of an earlier run is often our own.
		owner.Running = new(p.PID != os.Getpid() && !errors.Is(syscall.Kill(p.PID, 0), syscall.ESRCH))
	}
	return owner
}

func (o *Owner) String() string {
	how := "which cannot be seen from here"
	if o.Running != nil {
		how = map[bool]string{true: "running", false: "not running"}[*o.Running]
	}
	return fmt.Sprintf("pid %d on %s, %s", o.PID, o.Host, how)
}
