package monitor

import "time"

// State is what a job is doing.
type State string

// The states.
const (
	Starting State = "starting"
	Running  State = "running"
	Retrying State = "retrying"
	Done     State = "done"
	Stopped  State = "stopped"
	Failed   State = "failed"
)

// Status is a job at one moment. Its counts are of what this run has committed.
type Status struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	// Problem is why the job is retrying or has failed, and FailingSince when that began.
	Problem      string    `json:"problem,omitempty"`
	FailingSince time.Time `json:"failingSince,omitzero"`
	Began        time.Time `json:"began"`
	Ended        time.Time `json:"ended,omitzero"`
	Workers      int       `json:"workers"`

	// Batch is the number of the last committed batch, earlier runs included.
	Batch       uint64    `json:"batch"`
	CommittedAt time.Time `json:"committedAt,omitzero"`
	Read        int64     `json:"read"`
	Written     int64     `json:"written"`
	DeadLetters int64     `json:"deadLetters"`
	Late        int64     `json:"late"`
	StateBytes  int64     `json:"stateBytes"`
	Commits     Histogram `json:"commits"`
	// Aborts has a count for each reason.
	Aborts map[string]int64 `json:"aborts"`

	Steps   []Step   `json:"steps"`
	Sources []Source `json:"sources"`
	Caches  []Cache  `json:"caches"`
}

// CommitBounds are the upper bounds of a Histogram's buckets, in seconds.
var CommitBounds = [...]float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30}

// Histogram counts commits by how long they took.
type Histogram struct {
	Count   uint64  `json:"count"`
	Seconds float64 `json:"seconds"`
	// Within counts those that took at most each of CommitBounds.
	Within [len(CommitBounds)]uint64 `json:"-"`
}

func (h *Histogram) add(seconds float64) {
	h.Count++
	h.Seconds += seconds
	for i, bound := range CommitBounds {
		if seconds <= bound {
			h.Within[i]++
		}
	}
}

// Step is a step of the plan. Steps come after their inputs.
type Step struct {
	// Kind is the first word of the step's line in EXPLAIN, and Detail the rest.
	Kind   string  `json:"kind"`
	Detail string  `json:"detail"`
	Table  string  `json:"table,omitempty"`
	Inputs []Input `json:"inputs,omitempty"`
	// Rows counts what the step has emitted, or for a sink taken.
	Rows int64 `json:"rows"`
}

// Input is an edge of the plan.
type Input struct {
	From     int  `json:"from"`
	Shuffled bool `json:"shuffled,omitempty"`
}

// Source is how far a table has been read.
type Source struct {
	Table string `json:"table"`
	// Lag is about how much is left to read, in Unit.
	Lag       int64     `json:"lag"`
	Unit      string    `json:"unit"`
	Watermark time.Time `json:"-"`
	// WatermarkText is for JSON, whose times end with the year 9999.
	WatermarkText string `json:"watermark,omitempty"`
}

// Cache sums the lookup caches of one table. See lookup.Stats.
type Cache struct {
	Table    string `json:"table"`
	Full     bool   `json:"full"`
	Hits     int64  `json:"hits"`
	Misses   int64  `json:"misses"`
	Loads    int64  `json:"loads"`
	Failures int64  `json:"failures"`
	Entries  int64  `json:"entries"`
	Bytes    int64  `json:"bytes"`
}
