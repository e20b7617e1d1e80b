// Package commit is the batch protocol: it claims a job, plans its batches, and commits each one's
// output, state and offsets in one transaction. It knows no SQL and no connector.
package commit

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/pawl-sql/pawl/connector"
)

// ErrReplaced ends a run that a newer run of the same job has fenced.
var ErrReplaced = errors.New("a newer run of this job has taken over; this one has committed nothing since, and stops")

// Job is what the protocol needs to know of a job.
type Job struct {
	// Name is pipeline.name. If it is empty the job is named after a sink.
	Name string
	// Text is the job's SQL. Only its hash is stored.
	Text string
	// Once is set for a job that starts afresh each time and leaves no checkpoint.
	Once    bool
	Sources []Source
	Sinks   []Sink
	// Fallback is the home of a job whose sinks have no transactions.
	Fallback connector.Store
	Bounds   Bounds
}

// Source is one of a job's sources.
type Source struct {
	connector.Source
	Table string
	// Detour, if set, names what is read in the table's place, such as its dead letters. That has
	// offsets of its own, and the table's stay as they are.
	Detour string
	// key is what its offsets are stored under.
	key string
	// namesake is set if an earlier source has the same Table, as when a hint changes its options.
	namesake bool
}

// Sink is one of a job's sinks.
type Sink struct {
	connector.Sink
	Table  string
	Fields []connector.Field
	// DeadLetters is set for the table that takes only dead letters. It is never home.
	DeadLetters bool
}

// Bounds limit a job's batches and its patience.
type Bounds struct {
	Workers int
	// MaxRecords is 0 for no bound.
	MaxRecords   int64
	MaxBytes     int64
	Interval     time.Duration
	RetryTimeout time.Duration
	// KeepsDeadLetters is set if a row that fails does not stop the job.
	KeepsDeadLetters bool
}

// Env is the world outside the protocol, which a simulation replaces.
type Env struct {
	Workers  Workers
	Observer Observer
	Random   *rand.Rand
	Sleep    func(context.Context, time.Duration) error
	// ShowRow renders a row that has no source record, for a dead letter.
	ShowRow func(fields []connector.Field, rows connector.Batch, row int) []byte
	// Process is stored with each claim. Run sets it.
	Process Process
}

// Workers computes batches, in goroutines or on a cluster. Only Begun overlaps another call.
type Workers interface {
	// Check refuses a checkpoint whose Progress the job no longer fits. It comes before any write.
	Check(progress []byte) error
	// Open readies the workers, before the first claim.
	Open(ctx context.Context, home Home) error
	// Run computes one attempt. With an error it still returns Counts.Read and Sole, as far as it got.
	Run(ctx context.Context, a Assignment) (Result, error)
	// Begun says that the attempt's parent has committed and its own transaction is open.
	// It may come before Run or after it.
	Begun(attempt string, handle []byte)
}

// Home is where a job's checkpoint lives.
type Home struct {
	Job string
	// Blob returns a blob that a committed Result put.
	Blob func(ctx context.Context, name string) ([]byte, error)
}

// Assignment is one attempt at a batch.
type Assignment struct {
	Attempt string
	// Parent is the attempt whose result this one builds on, or empty at the very start. A worker
	// whose last attempt was another must first take its state back to Progress.
	Parent string
	Epoch  uint64
	// Batch is this batch's number, and Durable the last one known to be committed.
	Batch, Durable uint64
	// Now is the batch's processing time. It never goes back, even across runs.
	Now time.Time
	// Progress is the workers' part of the checkpoint, as the parent left it.
	Progress []byte
	// Reads has an entry for each source.
	Reads []Read
	// Outbox says for each sink whether its rows come back as parcels, instead of being staged.
	Outbox []bool
	// Letters are for the dead-letter table: rows that a store rejected from the last batch's outbox.
	Letters []Letter
	// OneRecord is set when halving has left the batch one source record, which Result.Sole then names.
	OneRecord bool
	// LastResort is set when the batch cannot be made smaller, so the workers must not ask for that.
	LastResort bool
}

// Read is what a batch takes from one source.
type Read struct {
	Spans  []connector.Span
	Splits []connector.Split
	// Done is set when this run has read all that it will of the source.
	Done bool
}

// Result is what the workers made of an assignment.
type Result struct {
	// Offsets holds, for each source, the new offsets of the splits that were read.
	Offsets  []connector.Offsets
	Receipts []Receipt
	Parcels  []Parcel
	Progress []byte
	// Put and Delete change the job's blobs. They may have any size, and names of up to 80 bytes.
	Put    []connector.Blob
	Delete []string
	// Wake, if set, is when another batch is due even with no input.
	Wake time.Time
	// More keeps the job from ending: another batch is due at Wake, or else at once.
	More   bool
	Counts Counts
	Gauges Gauges
	// Sole is the source record of an Assignment with OneRecord.
	Sole *connector.Record
	// Overhead is the part of Run's time that no smaller batch would save, such as a cluster's scheduling.
	Overhead time.Duration
}

// Receipt is what a writer of the numbered sink returned.
type Receipt struct {
	Sink int
	Data []byte
}

// Counts says how much a batch did.
type Counts struct {
	// Read counts source records, and Written the rows given to sinks other than for dead letters.
	Read, Written int64
	DeadLetters   int64
	Late          int64
	// WrittenBytes is the size of the rows written, as columns.
	WrittenBytes int64
	// Steps counts the rows that each step of the plan emitted, by its place.
	Steps map[int]int64
	// SomeLetters are the first few of the dead letters.
	SomeLetters []Letter
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Read += other.Read
	c.Written += other.Written
	c.DeadLetters += other.DeadLetters
	c.Late += other.Late
	c.WrittenBytes += other.WrittenBytes
	if c.Steps == nil {
		c.Steps = map[int]int64{}
	}
	for step, rows := range other.Steps {
		c.Steps[step] += rows
	}
	c.Sample(other.SomeLetters)
}

// Observer hears what a job does, one call at a time.
type Observer interface {
	Started(Start)
	Committed(Committed)
	// Retrying reports a failure that does not end the job, and the pause before the next try.
	Retrying(err error, pause time.Duration)
}

// Start describes a job's first claim.
type Start struct {
	Job string
	// Batch is the last committed batch, and 0 for a new job.
	Batch       uint64
	TextChanged bool
	// NewSources are the tables that a resumed job has not read before.
	NewSources []string
}

// Committed describes a committed batch.
type Committed struct {
	Batch  uint64
	Counts Counts
	// Took is the time from the start of the commit to its end.
	Took   time.Duration
	Gauges Gauges
}
