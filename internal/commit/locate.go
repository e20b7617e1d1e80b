package commit

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/connector"
)

// place is where a job's checkpoint may be.
type place struct {
	store connector.Store
	name  string
}

// places lists where the job's checkpoint may be, given that its sinks may have been added to or
// reordered. The first is where a new job puts it.
func (j *Job) places() []place {
	var own, fallback []place
	for _, sink := range j.Sinks {
		switch store := sink.Store(); {
		case sink.DeadLetters:
		case store == nil:
			fallback = append(fallback, place{j.Fallback, j.nameAfter(sink)})
		default:
			own = append(own, place{store, j.nameAfter(sink)})
		}
	}
	var places []place
	for _, p := range slices.Concat(own, fallback) {
		if !slices.ContainsFunc(places, func(q place) bool { return q.name == p.name && q.store.ID() == p.store.ID() }) {
			places = append(places, p)
		}
	}
	return places
}

func (j *Job) nameAfter(sink Sink) string {
	const longest = 160
	name := j.Name
	if name == "" {
		name = sink.ID()
	}
	if len(name) > longest {
		name = hash(name) + "-" + strings.ToValidUTF8(name[len(name)-longest+17:], "")
	}
	return name
}

func hash(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// SharedName returns a name that both jobs might take, which would make each resume the other.
func SharedName(a, b *Job) (string, bool) {
	if a.Once || b.Once {
		return "", false
	}
	for _, p := range a.places() {
		for _, q := range b.places() {
			if p.name == q.name && (a.Name != "" || p.store.ID() == q.store.ID()) {
				return p.name, true
			}
		}
	}
	return "", false
}

type found struct {
	place
	at position
}

// locate finds the job's home and last position, and writes nothing.
func (j *Job) locate(ctx context.Context) (found, error) {
	places := j.places()
	all, err := search(ctx, places)
	if err == nil && len(all) == 0 {
		if orphans := refuseOrphans(ctx, places); orphans != nil {
			// Another run may have begun the job since the search.
			if all, err = search(ctx, places); err == nil && len(all) == 0 {
				err = orphans
			}
		}
	}
	if err != nil || len(all) == 0 {
		return found{place: places[0]}, err
	}
	ours := slices.DeleteFunc(slices.Clone(all), func(f found) bool { return !f.at.sharesSource(j.Sources) })
	switch len(ours) {
	case 0:
		return all[0], j.foreign(all[0].name, all[0].at)
	case 1:
		return ours[0], nil
	}
	return ours[0], fmt.Errorf("the sinks belong to two jobs, %q in %s and %q in %s, whose positions cannot be merged: "+
		"run them apart, or SET 'pipeline.name' to a new name to start from the beginning",
		ours[0].name, ours[0].store.ID(), ours[1].name, ours[1].store.ID())
}

func search(ctx context.Context, places []place) (all []found, err error) {
	for _, p := range places {
		f := found{place: p}
		if exists, err := peek(ctx, p, &f.at); err != nil {
			return nil, err
		} else if exists {
			all = append(all, f)
		}
	}
	return all, nil
}

func (j *Job) foreign(name string, at position) error {
	return fmt.Errorf("job %q has read %s, and this script reads none of that: if files have moved, give their table "+
		"the old path as 'moved-from'; if this is another job, SET 'pipeline.name' to a name of its own",
		name, strings.Join(slices.Sorted(maps.Keys(at.Offsets)), ", "))
}

// refuseOrphans stops a job that looks new from repeating rows into a sink that its outbox fed.
func refuseOrphans(ctx context.Context, places []place) error {
	for _, p := range places {
		var fed delivered
		if exists, err := peek(ctx, place{p.store, p.name + outboxSuffix}, &fed); err != nil {
			return err
		} else if exists {
			return fmt.Errorf("%s holds rows from a job whose checkpoint was in %s, and this script finds none there: "+
				"put that sink back, or start from the beginning with pawl reset --forget", p.store.ID(), fed.Home)
		}
	}
	return nil
}

func peek(ctx context.Context, p place, content any) (exists bool, err error) {
	b, err := openBook(ctx, p.store, p.name)
	if err == nil {
		exists, err = b.load(ctx, content)
		err = errors.Join(err, closeBooks(b))
	}
	if err != nil {
		return false, fmt.Errorf("read the checkpoint of %q in %s: %w", p.name, p.store.ID(), err)
	}
	return exists, nil
}
