package simulation

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// killedMidway returns a job that has stored one of everything: a checkpoint in each store, state,
// and an outbox entry that is not yet delivered. With blobBytes, they are in chunks.
func killedMidway(t *testing.T, blobBytes int) scene {
	s := newScene(t, 12, into("home", totals), elsewhere)
	s.job.maxRows, s.store("home").limits.BlobBytes = 2, blobBytes
	p := s.launch()
	for s.memory("home").load(totals.name).Batch < 2 {
		s.step()
	}
	p.kill()
	s.settle()
	return s
}

// Each stored thing is cut short and has a bit flipped at each place in turn. A run must then name
// it, or say that it is from a newer release, and write nothing that comes from it.
func TestDamageIsNeverReadAsData(t *testing.T) {
	t.Parallel()
	for _, blobBytes := range []int{0, 200} {
		s := killedMidway(t, blobBytes)
		home, other := s.memory("home"), s.memory("other")
		spoil := func(name string, stored []byte, put func([]byte)) {
			for i := range stored {
				flipped := slices.Clone(stored)
				flipped[i] ^= 1 << (i % 8)
				for _, damaged := range [][]byte{flipped, stored[:i]} {
					s.store("home").disk, s.store("other").disk = home.backup(), other.backup()
					put(damaged)
					err := s.run().outcome
					if err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "damaged") && !strings.Contains(err.Error(), "newer Pawl") {
						t.Fatalf("%s with damage at byte %d: got %v", name, i, err)
					}
					if delivered := s.ids(elsewhere); len(s.memory("home").changes) != len(home.changes) || !slices.Equal(delivered, upTo(int64(len(delivered)))) {
						t.Fatalf("%s with damage at byte %d: rows were written", name, i)
					}
				}
			}
		}
		for store, disk := range map[string]*memoryDisk{"home": home, "other": other} {
			for job, stored := range disk.checkpoints {
				spoil(store, stored.Body, func(damaged []byte) {
					stored.Body = damaged
					s.memory(store).checkpoints[job] = stored
				})
			}
		}
		kinds := map[string]bool{}
		for key, stored := range home.blobs {
			name := strings.TrimRight(key[1], "0123456789") // a chunk is reported as its blob
			spoil(strings.TrimSuffix(name, "."), stored, func(damaged []byte) { s.memory("home").blobs[key] = damaged })
			kinds[name[:strings.IndexAny(name, ".-")]] = true
		}
		if !kinds["state"] || !kinds["outbox"] || kinds["checkpoint"] != (blobBytes > 0) {
			t.Errorf("the job stored only %v", slices.Sorted(maps.Keys(kinds)))
		}
	}
}

func TestDamagedBatchNumberIsRefused(t *testing.T) {
	s := killedMidway(t, 0)
	stored := s.memory("home").checkpoints[totals.name]
	stored.Batch--
	s.memory("home").checkpoints[totals.name] = stored
	s.mustFail("the checkpoint is damaged")
}

func TestNewerFormatsAreRefusedByName(t *testing.T) {
	s := killedMidway(t, 0)
	refused := func(version *byte, what string) {
		home, other := s.memory("home").backup(), s.memory("other").backup()
		*version = 9
		s.mustFail(what + " has format 9")
		*version, s.store("home").disk, s.store("other").disk = 1, home, other
	}
	refused(&s.memory("home").checkpoints[totals.name].Body[4], "in home: the checkpoint")
	refused(&s.memory("other").checkpoints[elsewhere.table+outboxSuffix].Body[4], "deliver to other: the checkpoint")
	for key, blob := range s.memory("home").backup().blobs {
		refused(&blob[0], `"`+key[1]+`"`)
	}
	s.mustRun()
	s.expect(elsewhere, upTo(12))
}
