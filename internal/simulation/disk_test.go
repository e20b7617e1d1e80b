package simulation

import (
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-sql/pawl/connector"
)

// disk is what a store has committed.
type disk interface {
	load(job string) connector.Checkpoint
	blob(job, name string) ([]byte, error)
	// commit fails with connector.ErrFenced unless c.Expect is stored.
	commit(job string, c connector.Commit, changes []change) error
	forget(job string) error
	// visible returns the changes of all tables, in order.
	visible() []change
}

type memoryDisk struct {
	checkpoints map[string]connector.Checkpoint
	// blobs are by job and name.
	blobs   map[[2]string][]byte
	changes []change
}

func newMemoryDisk() *memoryDisk {
	return &memoryDisk{checkpoints: map[string]connector.Checkpoint{}, blobs: map[[2]string][]byte{}}
}

func (d *memoryDisk) backup() *memoryDisk {
	return &memoryDisk{maps.Clone(d.checkpoints), maps.Clone(d.blobs), slices.Clone(d.changes)}
}

func (d *memoryDisk) load(job string) connector.Checkpoint { return d.checkpoints[job] }
func (d *memoryDisk) visible() []change                    { return d.changes }

func (d *memoryDisk) blob(job, name string) ([]byte, error) {
	data, ok := d.blobs[[2]string{job, name}]
	if !ok {
		return nil, fmt.Errorf("no blob %s", name)
	}
	return data, nil
}

func (d *memoryDisk) commit(job string, c connector.Commit, changes []change) error {
	if d.checkpoints[job].Version != c.Expect {
		return connector.ErrFenced
	}
	for _, blob := range c.Put {
		d.blobs[[2]string{job, blob.Name}] = blob.Data
	}
	for _, name := range c.Delete {
		delete(d.blobs, [2]string{job, name})
	}
	d.checkpoints[job], d.changes = c.Checkpoint, append(d.changes, changes...)
	return nil
}

func (d *memoryDisk) forget(job string) error {
	delete(d.checkpoints, job)
	maps.DeleteFunc(d.blobs, func(key [2]string, _ []byte) bool { return key[0] == job })
	return nil
}
