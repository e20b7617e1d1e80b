package commit

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/pawl-sql/pawl/connector"
)

// Process says where a run is, or was.
type Process struct {
	Host    string    `json:"host"`
	PID     int       `json:"pid"`
	Started time.Time `json:"started"`
}

func thisProcess() Process {
	host, _ := os.Hostname() // it is only shown
	return Process{host, os.Getpid(), time.Now().Round(0)}
}

// Stored is what a job's checkpoint says.
type Stored struct {
	// Job is the job's name, and Home the ID of the store that holds the checkpoint, or would.
	Job, Home string
	// Batch is the last committed batch, and 0 for a job that has none.
	Batch uint64
	// BatchTime is that batch's processing time.
	BatchTime time.Time
	// Owner is the last run that claimed the job. It is zero if there was none, or it did not say.
	Owner       Process
	TextChanged bool
	// Offsets has an entry for each source, and NewSources are the tables that were not read before.
	Offsets    []connector.Offsets
	NewSources []string
	Progress   []byte
	// Outbox lists the sinks that committed rows may still be on their way to.
	Outbox []string
}

// Inspect reads a job's checkpoint. It changes nothing, and disturbs no run. It fails where a run
// would refuse the checkpoint for another reason than its Progress.
func Inspect(ctx context.Context, job *Job) (Stored, error) {
	home, err := job.locate(ctx)
	if err != nil {
		return Stored{Job: home.name, Home: home.store.ID()}, err
	}
	b, err := openBook(ctx, home.store, home.name)
	if err != nil {
		return Stored{}, err
	}
	var at position
	_, err = b.load(ctx, &at)
	stored, _ := job.describe(b, at)
	return stored, errors.Join(err, closeBooks(b))
}

// describe also returns the job's sources with their keys.
func (j *Job) describe(home *book, at position) (Stored, []Source) {
	stored := Stored{
		Job: home.name, Home: home.store.ID(), Batch: home.version.Batch, BatchTime: at.Now, Owner: home.stored.Process,
		TextChanged: at.TextHash != "" && at.TextHash != hash(j.Text), NewSources: at.newSources(j.Sources), Progress: at.Progress,
	}
	sources := slices.Clone(j.Sources)
	at.keySources(sources)
	for _, source := range sources {
		stored.Offsets = append(stored.Offsets, at.offsets(source))
	}
	for _, store := range slices.Sorted(maps.Keys(at.Outboxes)) {
		for _, parcel := range at.Outboxes[store].Parcels {
			if !slices.Contains(stored.Outbox, parcel.Table) {
				stored.Outbox = append(stored.Outbox, parcel.Table)
			}
		}
	}
	return stored, sources
}
