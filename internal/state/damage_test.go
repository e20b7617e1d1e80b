package state

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestNoDamageToAPieceGoesUnnoticed(t *testing.T) {
	stored := packPiece("name", []byte("\x032/a\x01\x03\akey\x00\x03value\x00"))
	for i := range 8 * len(stored) {
		flipped := slices.Clone(stored)
		flipped[i/8] ^= 1 << (i % 8)
		for _, damaged := range [][]byte{flipped, stored[:i/8]} {
			if _, err := unpackPiece("name", damaged); err == nil {
				t.Fatalf("damage at bit %d went unnoticed", i)
			}
		}
	}
	if _, err := unpackPiece("another", stored); err == nil {
		t.Fatal("a piece was read under another's name")
	}
}

func TestNewerListOfPiecesIsRefused(t *testing.T) {
	if err := new(Manifest).UnmarshalBinary([]byte{2, 0, 0, 0}); err == nil || !strings.Contains(err.Error(), "list of state pieces has format version 2") {
		t.Fatalf("got %v", err)
	}
}

func TestDamagedSpillFailsTheBatchAndIsRebuilt(t *testing.T) {
	const keys = 2000
	for name, spoil := range map[string]func([]byte) []byte{
		"flipped": func(b []byte) []byte { b[len(b)/2] ^= 1; return b },
		"cut":     func(b []byte) []byte { return b[:len(b)/2] },
	} {
		j, random := newJob(t, 0, 1), rand.New(rand.NewPCG(1, 2))
		j.run(func(v version) {
			for i := range keys {
				j.put(v, 0, numbered(i), noise(random))
			}
		})
		v, err := j.begin()
		j.check(err)
		folder := j.stores[0].disk.folder
		files, err := filepath.Glob(filepath.Join(folder, "db", "*.sst"))
		j.check(err)
		for _, path := range files {
			data, err := os.ReadFile(path)
			j.check(err)
			j.check(os.WriteFile(path, spoil(data), 0o600))
		}
		for key, want := range v.model[0] {
			if got, _ := j.tables[0][0].Get([]byte(key)); string(got) != want && j.stores[0].Err() == nil {
				t.Fatalf("%s: key %s reads as %q", name, key, got)
			}
		}
		if _, err := j.stores[0].Seal(t.Context()); err == nil || !strings.Contains(err.Error(), folder) {
			t.Fatalf("%s: got %v, want the folder's name", name, err)
		}
		j.versions = j.versions[:1]
		j.run(j.compare)
	}
}

// The body gets a right checksum, which would hide all else. What a store accepts, it must be able
// to change and store again.
func FuzzPiece(f *testing.F) {
	f.Add([]byte("\x01\x01\x01\x00\b\xd8\xe2\xe3\xfc\b!\n\x00\x00"), []byte("\x032/a\x01\x03\akey\x00\x03value\x00"))
	f.Add([]byte("\x01\x02\x01\x00\b\x01!\n\x02\x00\b\x01!\n\x08\x01\x00\x01\x00\b\x02\x032/a\x01k"),
		[]byte("\x032/a\x01\x03\x0bkey\x80\x03\x00\x00\x00\x00\x00\x00\x00\x01v\x02\x01\x00z\x00"))
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, list, body []byte) {
		_, _ = unpackPiece("name", body) // must not panic
		attempt := Attempt{ID: "new", Parent: "stored", Spaces: []string{"2"}, Batch: 1 << 62}
		if attempt.Manifest.UnmarshalBinary(list) != nil {
			return
		}
		blobs := map[string][]byte{}
		restore := func() (*Store, *Table, error) {
			s := Open(Options{Shards: 8, Owned: Shards{0, 8}, Memory: 1 << 30, Folder: folder, Load: func(_ context.Context, name string) ([]byte, error) {
				if blobs[name] == nil {
					blobs[name] = packPiece(name, body)
				}
				return blobs[name], nil
			}})
			table := s.Space(0).Table("a", 0)
			return s, table, s.Begin(t.Context(), attempt)
		}
		s, table, err := restore()
		if err != nil {
			return
		}
		var last []byte
		for e := range table.Range(nil, nil) {
			if last != nil && bytes.Compare(last, e.Key) >= 0 {
				t.Fatalf("key %q follows %q", e.Key, last)
			}
			last = e.Key
		}
		table.Put(0, []byte("added"), []byte("value"))
		change, err := s.Seal(t.Context())
		if err == nil {
			blobs[change.Name] = change.Data
			attempt.Manifest, _, err = attempt.Manifest.Apply([][]byte{change.Edit})
		}
		if err == nil {
			_, _, err = restore()
		}
		if err != nil {
			t.Fatal(err)
		}
	})
}
