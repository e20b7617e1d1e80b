// Package embedded serves the tables that name no connector from the embedded store: queues, and
// sorted tables for those with a primary key.
package embedded

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/store"
	"github.com/pawl-sql/pawl/internal/types"
)

const (
	connectorName = "embedded"

	partitionsOption = "partitions"
	retentionOption  = "retention"
	consumerOption   = "consumer"
	startupOption    = "scan.startup.mode"
	skipOption       = "scan.skip-missing"

	untilConsumed  = "until-consumed"
	groupOffsets   = "group-offsets"
	earliestOffset = "earliest-offset"
	latestOffset   = "latest-offset"

	partitionMetadata = "partition"
	offsetMetadata    = "offset"

	// batchBytes is how much is read from the store at a time.
	batchBytes = 1 << 20
	// leastSpanBytes is the least that is worth handing to another worker.
	leastSpanBytes = 64 << 10
)

var options = []connector.Option{
	{Name: partitionsOption, Type: connector.IntOption, Default: "1", Doc: "the number of a queue's partitions; it can be raised later"},
	{Name: retentionOption, Default: "forever", Choices: []string{"forever", untilConsumed}, Doc: "whether a queue drops the rows that all its consumers have read"},
	{Name: consumerOption, Doc: "the name under which a queue keeps the reading job's position; by default each job has one of its own"},
	{Name: startupOption, Default: groupOffsets, Choices: []string{groupOffsets, earliestOffset, latestOffset},
		Doc: "where a job with no checkpoint starts in a queue; group-offsets is at the named consumer, or else at the earliest row"},
	{Name: skipOption, Type: connector.BoolOption, Default: "false", Doc: "go on when unread rows were trimmed, or the table was dropped and created again"},
}

// Store is the embedded store as SQL sees it.
type Store struct{ db *store.Store }

// New returns the store in dir. It opens nothing, and makes the folder only when something is written.
func New(dir string) *Store { return NewOn(dir, vfs.Default) }

// NewOn is New on any file system, such as one that simulates a power cut.
func NewOn(dir string, files vfs.FS) *Store { return &Store{store.New(dir, files)} }

// Close leaves the store to other processes.
func (s *Store) Close() error { return s.db.Close() }

// Home returns the store that commits these tables, which also keeps the checkpoints of jobs
// whose sinks have no transactions.
func (s *Store) Home() connector.Store { return home{s.db} }

// Connector returns the connector of the store's tables.
func (s *Store) Connector() connector.Connector {
	return connector.Connector{
		Name:    connectorName,
		Doc:     "Queues and sorted tables in the embedded store. A table that names no connector lives here.",
		Options: options,
		Metadata: func(connector.Options) []connector.Metadata {
			return []connector.Metadata{
				{Key: partitionMetadata, Type: types.Of(types.Int).Required()},
				{Key: offsetMetadata, Type: types.Of(types.BigInt).Required()},
			}
		},
		NewSource: s.newSource,
		NewLookup: s.newLookup,
		NewSink:   s.newSink,
	}
}

func (s *Store) newSource(declared connector.Table, scan connector.Scan) (connector.Source, error) {
	t, err := s.bind(declared)
	switch {
	case err != nil:
		return nil, err
	case !t.sorted():
		return &queueSource{table: t, scan: scan}, nil
	case len(scan.Metadata) > 0:
		return nil, fmt.Errorf("table %s has a primary key, and so no '%s': only a queue has metadata", t.Name, scan.Metadata[0])
	}
	return &sortedSource{table: t, columns: scan.Columns}, nil
}

func checkOptions(t connector.Table) error {
	if len(t.PrimaryKey) > 0 {
		for _, name := range []string{partitionsOption, retentionOption, consumerOption, startupOption} {
			if t.Options.Has(name) {
				return &connector.OptionError{Name: name, Err: errors.New("it is for queues, and a table with a primary key is a sorted table")}
			}
		}
	}
	if n := t.Options.Int(partitionsOption); t.Options.Has(partitionsOption) && (n < 1 || n > store.MaxPartitions) {
		return &connector.OptionError{Name: partitionsOption, Err: fmt.Errorf("a queue has 1 to %d partitions", store.MaxPartitions)}
	}
	return nil
}
