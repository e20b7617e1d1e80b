package plan

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/operator/lookup"
	"github.com/pawl-sql/pawl/internal/refuse"
	"github.com/pawl-sql/pawl/internal/settings"
)

// cacheShare is the part of pawl.memory that a job's caches may take.
const cacheShare = 3

// leastReload keeps the short expiry of a partial cache from having a whole file read without pause.
const leastReload = time.Second

// lookupSide is where a join's rows come from.
type lookupSide struct {
	rows lookup.Table
	// columns are those of the table that the rows hold.
	columns []int
	// keyed is nil for a connector that finds no rows by key.
	keyed connector.Lookup
	// fixed is set if the rows cannot change during a run.
	fixed bool
	// text says in EXPLAIN how the rows are had.
	text string
}

// side chooses the cache, from the table's options and what its connector can do.
func (j *lookupJoin) side(l *lowering, wanted []int) (side lookupSide, err error) {
	t := j.table
	if t.connector.LookupByScan {
		return j.scanned(l, wanted)
	}
	keyed, err := t.connector.NewLookup(t.Table, connector.Probe{Keys: j.tableKeys(), Columns: wanted})
	if err != nil {
		return side, err
	}
	full, follows := cacheOf(t.Options) == "FULL", t.Options.Bool(cacheFollows)
	watcher, watches := keyed.(connector.Watcher)
	switch scans := t.connector.NewSource != nil; {
	case follows && watches && full:
		return side, refuse.Option(cacheFollows, "for this table it caches keys as they are asked for, with no reloads; remove '%s' = 'FULL'", lookupCache)
	case follows && !watches && !scans:
		return side, cannotFollow(t)
	case scans && (full || follows && !watches):
		side, err = j.scanned(l, wanted)
		side.keyed = keyed
		return side, err
	}
	remote := j.remote(l.settings, keyed, wanted)
	if _, resident := keyed.(lookup.Resident); resident {
		remote.Held = l.caches.NewAccount(t.Name)
	}
	side = lookupSide{rows: remote, columns: wanted, keyed: keyed, text: "fetched by key"}
	partial := partialCache(t.Options)
	if full {
		side.text += ", with no full cache: the connector cannot scan"
	}
	if full || partial == nil {
		return side, nil
	}
	partial.Remote, partial.Account = remote, l.caches.NewAccount(t.Name)
	side.rows, side.text = partial, "partial cache"
	if follows {
		partial.Watcher, side.text = watcher, side.text+" that follows changes"
	}
	return side, nil
}

func cannotFollow(t *table) error {
	return refuse.Option(cacheFollows, "the %s connector cannot tell what changes in this table; use a cache that expires or is loaded again", t.connector.Name)
}

func (j *lookupJoin) remote(s settings.Settings, keyed connector.Lookup, wanted []int) *lookup.Remote {
	t := j.table
	r := &lookup.Remote{
		Name: t.Name, Lookup: keyed, Fields: t.Fields(wanted), MaxRetries: int(t.Options.Int(lookupMaxRetries)),
		Timeout: s.Duration(settings.LookupTimeout), Capacity: lookup.DefaultCapacity, Serial: j.hint.Has(hintAsync) && !j.hint.Bool(hintAsync),
	}
	if j.hint.Has(hintTimeout) {
		r.Timeout = j.hint.Duration(hintTimeout)
	}
	if j.hint.Has(hintCapacity) {
		r.Capacity = int(j.hint.Int(hintCapacity))
	} else if s.Has(settings.LookupCapacity) {
		r.Capacity = int(s.Int(settings.LookupCapacity))
	}
	return r
}

// partialCache returns the bounds that the options set, or nil if they ask for no such cache.
func partialCache(o connector.Options) *lookup.Partial {
	ttl := o.Duration(legacyCacheTTL)
	if option, _ := o.Declaration(legacyCacheTTL); option.Type == connector.IntOption {
		ttl *= 1000 // a connector that declares it as a bare number means seconds, not milliseconds
	}
	switch {
	case cacheOf(o) != "PARTIAL" && o.Int(legacyCacheMaxRows) > 0 && ttl > 0:
		return &lookup.Partial{MaxKeys: o.Int(legacyCacheMaxRows), AfterWrite: ttl, KeepsMisses: o.Bool(legacyCacheOfMissing)}
	case cacheOf(o) == "PARTIAL", o.Bool(cacheFollows):
		return &lookup.Partial{
			MaxKeys: o.Int(partialMaxRows), AfterWrite: o.Duration(partialAfterWrite), AfterAccess: o.Duration(partialAfterAccess),
			KeepsMisses: o.Bool(partialMissingKey),
		}
	}
	return nil
}

// reloads returns when a table that is held whole is loaded again, or nil for never.
func reloads(t *table) (lookup.Schedule, string) {
	o := t.Options
	periodic := lookup.Periodic{Interval: o.Duration(fullReloadInterval), FixedRate: o.Text(fullReloadMode) == "FIXED_RATE"}
	switch partial := partialCache(o); {
	case cacheOf(o) == "FULL" && o.Text(fullReloadStrategy) == "TIMED":
		at, _ := timeOfDay(o.Text(fullReloadTime), t.Zone)
		return lookup.Timed{At: at, Days: int(o.Int(fullReloadDays))}, "full cache, loaded again at " + o.Text(fullReloadTime)
	case cacheOf(o) == "FULL" && periodic.Interval > 0:
	case partial != nil && partial.AfterWrite > 0:
		periodic = lookup.Periodic{Interval: max(partial.AfterWrite, leastReload)}
	default:
		return nil, "loaded once"
	}
	return periodic, fmt.Sprint("full cache, loaded again every ", periodic.Interval)
}

func (j *lookupJoin) scanned(l *lowering, wanted []int) (side lookupSide, err error) {
	t := j.table
	s := &lookup.Scanned{Name: t.Name, Account: l.caches.NewAccount(t.Name), MaxRetries: int(t.Options.Int(lookupMaxRetries))}
	columns := merged(wanted, j.tableKeys())
	s.NewSource = func() (connector.Source, error) {
		return t.connector.NewSource(t.Table, connector.Scan{Columns: columns, UntilDrained: !s.Follows})
	}
	source, err := s.NewSource()
	if err != nil {
		return side, err
	}
	if source.Changes() != connector.InsertOnly {
		columns = merged(columns, t.PrimaryKey)
		s.PrimaryKey = placesIn(columns, t.PrimaryKey)
	}
	s.Fields, s.Keys = t.Fields(columns), placesIn(columns, j.tableKeys())
	s.Reload, side.text = reloads(t)
	asked := t.Options.Bool(cacheFollows)
	switch {
	case source.Changes() == connector.Upsert && len(t.PrimaryKey) == 0:
		err = errors.New("its source gives upserts, so it needs a PRIMARY KEY")
	case asked && source.Bounded():
		err = cannotFollow(t)
	case asked, !t.Options.Has(cacheFollows) && !source.Bounded() && s.Reload == nil:
		s.Follows, s.Reload, side.text = true, nil, "full cache that follows changes"
	}
	side.rows, side.columns, side.fixed = s, slices.Clone(columns), s.Reload == nil && !s.Follows
	return side, errors.Join(err, source.Close())
}

// Caches returns the job's lookup caches, apart from the tables that are loaded once into memory.
func (j *Job) Caches() (all []lookup.Stats) {
	for _, step := range j.Steps {
		join, ok := step.Operator.(*lookup.Join)
		if !ok {
			continue
		}
		if s, ok := join.Table.(*lookup.Scanned); ok && s.Reload == nil && !s.Stats().Spilled {
			continue
		}
		if cache, ok := join.Table.(lookup.Cache); ok {
			all = append(all, cache.Stats())
		}
	}
	return all
}
