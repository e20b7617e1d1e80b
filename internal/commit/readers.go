package commit

import (
	"fmt"
	"slices"
)

// reader is a table that reads a source. Several may read one, each at its own offsets.
type reader struct {
	Source string `json:"source"`
	Table  string `json:"table"`
}

// readerOf quotes the names, since JSON would change bytes that are not UTF-8.
func readerOf(source Source) reader { return reader{escape(source.ID()), escape(source.Table)} }

func readersOf(sources []Source) byName[reader] {
	readers := byName[reader]{}
	for _, source := range sources {
		readers[source.key] = readerOf(source)
	}
	return readers
}

// keysOf returns the keys under which the last batch read what source reads.
func (p position) keysOf(source Source) []string {
	var keys []string
	read := readerOf(source).Source
	for key, reader := range p.Readers {
		if reader.Source == read {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (p position) knows(source Source) bool {
	return len(p.keysOf(source)) > 0 || len(p.Offsets[source.ID()]) > 0 || len(p.Offsets[secondKey(source)]) > 0
}

// sharesSource reports whether the job reads something that p has read, if it has any offsets.
func (p position) sharesSource(sources []Source) bool {
	return len(p.Offsets) == 0 || slices.ContainsFunc(sources, p.knows)
}

// newSources returns the tables that a resumed job has not read before.
func (p position) newSources(sources []Source) (tables []string) {
	for _, source := range sources {
		if len(p.Readers) > 0 && !p.knows(source) {
			tables = append(tables, source.Table)
		}
	}
	return tables
}

// keySources decides what each source's offsets are stored under, so that no edit of the script
// has a table read again what it has read. A table keeps its key; a renamed one takes a key that
// was left over; and a further table over the same thing starts where the others stand.
func (p position) keySources(sources []Source) {
	keys, taken := make([]string, len(sources)), map[string]bool{}
	for _, sameName := range []bool{true, false} {
		for i, source := range sources {
			for _, key := range p.keysOf(source) {
				if keys[i] == "" && !taken[key] && (!sameName || p.Readers[key] == readerOf(source)) {
					keys[i], taken[key] = key, true
				}
			}
		}
	}
	named := map[string]bool{}
	for i, source := range sources {
		sources[i].namesake, named[source.Table] = named[source.Table], true
		if keys[i] == "" {
			keys[i] = p.newKey(source, taken)
		}
		sources[i].key, taken[keys[i]] = keys[i], true
	}
}

// newKey returns the key of a table that the last batch did not read, and gives it offsets if it should have any.
func (p position) newKey(source Source, taken map[string]bool) string {
	key, siblings := secondKey(source), p.keysOf(source)
	if p.Offsets[key] == nil && len(siblings) == 0 && !taken[source.ID()] {
		return source.ID()
	}
	if taken[key] {
		key += " again"
	}
	for n := len(taken); taken[key]; n++ { // each SELECT with no FROM is such a source, so there may be thousands
		key = fmt.Sprint(secondKey(source), " again ", n)
	}
	if p.Offsets[key] == nil && len(siblings) > 0 && p.Offsets[siblings[0]] != nil {
		p.Offsets[key] = p.Offsets[siblings[0]]
	}
	return key
}

func secondKey(source Source) string { return source.ID() + " as " + source.Table }
