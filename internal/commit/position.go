package commit

import (
	"encoding/json"
	"maps"
	"strconv"
	"time"

	"github.com/pawl-sql/pawl/connector"
)

// position is the content of a job's checkpoint: all that the next batch starts from.
// It is never changed once made, so the committed one and the one ahead of it share maps.
type position struct {
	// Attempt is the one that made this position.
	Attempt  string    `json:"attempt"`
	Now      time.Time `json:"now"`
	TextHash string    `json:"sql"`
	// Offsets are by source. Those of a source that left the job stay, in case it comes back.
	Offsets byName[byName[[]byte]] `json:"offsets"`
	// Readers are the tables that the last batch read, by the key of their offsets.
	Readers  byName[reader] `json:"readers,omitempty"`
	Progress []byte         `json:"progress,omitempty"`
	Wake     time.Time      `json:"wake,omitzero"`
	More     bool           `json:"more,omitempty"`
	// Outboxes are by store.
	Outboxes byName[outbox] `json:"outboxes,omitempty"`
}

func (p position) offsets(source Source) connector.Offsets {
	for _, key := range source.offsetsKeys() {
		if offsets, stored := p.Offsets[key]; stored {
			return connector.Offsets(offsets)
		}
	}
	return nil
}

// offsetsKeys returns all that the source's offsets are stored under; the first that is there counts.
// A detour finds its records by the table's name, so its offsets must follow that name to another
// path or topic, as well as the source to another name.
func (s Source) offsetsKeys() []string {
	if s.Detour == "" {
		return []string{s.key}
	}
	way := " by way of " + s.Detour
	if s.namesake {
		return []string{s.key + way}
	}
	return []string{"table " + s.Table + way, s.key + way}
}

func (p position) hasParcels() bool {
	for _, box := range p.Outboxes {
		if len(box.Parcels) > 0 {
			return true
		}
	}
	return false
}

// advanced returns the offsets after the changes in moves, in which nil forgets a split.
func (p position) advanced(sources []Source, moves ...[]connector.Offsets) byName[byName[[]byte]] {
	all := byName[byName[[]byte]]{}
	maps.Copy(all, p.Offsets)
	for _, move := range moves {
		for i, changes := range move {
			if len(changes) == 0 {
				continue
			}
			offsets := byName[[]byte]{}
			maps.Copy(offsets, position{Offsets: all}.offsets(sources[i]))
			maps.Copy(offsets, changes)
			maps.DeleteFunc(offsets, func(_ string, offset []byte) bool { return offset == nil })
			for _, key := range sources[i].offsetsKeys() {
				if all[key] = offsets; len(offsets) == 0 {
					delete(all, key)
				}
			}
		}
	}
	return all
}

// byName is a map whose keys survive JSON even if they are not UTF-8, as a file's name may not be.
type byName[V any] map[string]V

func escape(name string) string {
	quoted := strconv.Quote(name)
	return quoted[1 : len(quoted)-1]
}

func (m byName[V]) MarshalJSON() ([]byte, error) {
	escaped := make(map[string]V, len(m))
	for name, value := range m {
		escaped[escape(name)] = value
	}
	return json.Marshal(escaped)
}

func (m *byName[V]) UnmarshalJSON(text []byte) error {
	var escaped map[string]V
	if err := json.Unmarshal(text, &escaped); err != nil {
		return err
	}
	*m = make(byName[V], len(escaped))
	for key, value := range escaped {
		name, err := strconv.Unquote(`"` + key + `"`)
		if err != nil {
			return err
		}
		(*m)[name] = value
	}
	return nil
}
