package plan

import (
	"errors"
	"slices"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/refuse"
	"github.com/pawl-sql/pawl/internal/sql"
	"github.com/pawl-sql/pawl/internal/suggest"
)

// The options of a lookup table that are the engine's.
const (
	lookupCache          = "lookup.cache"
	cacheFollows         = "lookup.cache.follow-changes"
	lookupMaxRetries     = "lookup.max-retries"
	partialMaxRows       = "lookup.partial-cache.max-rows"
	partialAfterWrite    = "lookup.partial-cache.expire-after-write"
	partialAfterAccess   = "lookup.partial-cache.expire-after-access"
	partialMissingKey    = "lookup.partial-cache.cache-missing-key"
	fullReloadStrategy   = "lookup.full-cache.reload-strategy"
	fullReloadInterval   = "lookup.full-cache.periodic-reload.interval"
	fullReloadMode       = "lookup.full-cache.periodic-reload.schedule-mode"
	fullReloadTime       = "lookup.full-cache.timed-reload.iso-time"
	fullReloadDays       = "lookup.full-cache.timed-reload.interval-in-days"
	legacyCacheMaxRows   = "lookup.cache.max-rows"
	legacyCacheTTL       = "lookup.cache.ttl"
	legacyCacheOfMissing = "lookup.cache.caching-missing-key"
)

var lookupOptions = []connector.Option{
	{Name: lookupCache, Default: "NONE", Choices: []string{"NONE", "PARTIAL", "FULL"}, Doc: "the cache of a lookup join"},
	{Name: cacheFollows, Type: connector.BoolOption, Doc: "whether the cache follows the table's changes, and so needs no expiry"},
	{Name: lookupMaxRetries, Type: connector.IntOption, Default: "3", Doc: "how often a lookup that failed is made again"},
	{Name: partialMaxRows, Type: connector.IntOption, Doc: "the most keys in a partial cache; a key counts once, with 500 rows or with none"},
	{Name: partialAfterWrite, Type: connector.DurationOption, Doc: "how long a key stays cached after it was fetched, which bounds how stale a row can be"},
	{Name: partialAfterAccess, Type: connector.DurationOption, Doc: "how long a key stays cached after its last use; with this alone, a busy key is never fetched again"},
	{Name: partialMissingKey, Type: connector.BoolOption, Default: "true", Doc: "whether a key with no rows is cached"},
	{Name: fullReloadStrategy, Default: "PERIODIC", Choices: []string{"PERIODIC", "TIMED"}, Doc: "when a full cache is loaded again"},
	{Name: fullReloadInterval, Type: connector.DurationOption, Doc: "the time between periodic loads; PERIODIC needs it"},
	{Name: fullReloadMode, Default: "FIXED_DELAY", Choices: []string{"FIXED_DELAY", "FIXED_RATE"}, Doc: "whether the interval runs from the end of a load or from its start"},
	{Name: fullReloadTime, Doc: "the time of day of a load, as 10:15 in the session's zone or 10:15+07:00; TIMED needs it"},
	{Name: fullReloadDays, Type: connector.IntOption, Default: "1", Doc: "the days between timed loads"},
	{Name: legacyCacheMaxRows, Aliases: []string{"cache.max-rows"}, Type: connector.IntOption, Default: "-1", Doc: "the older name of " + partialMaxRows},
	{Name: legacyCacheTTL, Aliases: []string{"cache.ttl"}, Type: connector.DurationOption, Doc: "the older name of " + partialAfterWrite},
	{Name: legacyCacheOfMissing, Aliases: []string{"cache.caching-missing-key"}, Type: connector.BoolOption, Default: "true", Doc: "the older name of " + partialMissingKey},
}

// requirePositive checks those of the named numbers and durations that were given.
func requirePositive(o connector.Options, names ...string) error {
	for _, name := range names {
		if o.Has(name) && o.Int(name) <= 0 && o.Duration(name) <= 0 {
			return refuse.Option(name, "it must be more than 0")
		}
	}
	return nil
}

// cacheOf returns the kind of cache that the engine keeps: none where a connector has taken the option for itself.
func cacheOf(o connector.Options) string {
	if option, _ := o.Declaration(lookupCache); option.Ignored {
		return ""
	}
	return o.Text(lookupCache)
}

func checkLookupOptions(o connector.Options) error {
	if err := requirePositive(o, partialMaxRows, partialAfterWrite, partialAfterAccess, fullReloadInterval, fullReloadDays); err != nil {
		return err
	}
	cache, timed := cacheOf(o), o.Text(fullReloadStrategy) == "TIMED"
	_, isTime := timeOfDay(o.Text(fullReloadTime), time.UTC)
	switch {
	case o.Int(lookupMaxRetries) < 0:
		return refuse.Option(lookupMaxRetries, "it cannot be negative")
	case o.Bool(cacheFollows) && cache == "NONE" && o.Has(lookupCache):
		return refuse.Option(cacheFollows, "it needs a cache, and '%s' is 'NONE'", lookupCache)
	case o.Bool(cacheFollows):
	case cache == "PARTIAL" && !o.Has(partialMaxRows) && !o.Has(partialAfterWrite) && !o.Has(partialAfterAccess):
		return refuse.Option(lookupCache, "a PARTIAL cache would grow without end; set '%s', '%s' or '%s'", partialMaxRows, partialAfterWrite, partialAfterAccess)
	case cache == "FULL" && !timed && !o.Has(fullReloadInterval):
		return refuse.Option(lookupCache, "a FULL cache needs '%s'", fullReloadInterval)
	case cache == "FULL" && timed && !o.Has(fullReloadTime):
		return refuse.Option(fullReloadStrategy, "TIMED needs '%s'", fullReloadTime)
	case o.Has(fullReloadTime) && !isTime:
		return refuse.Option(fullReloadTime, "'%s' is not a time of day such as 10:15, 10:15:30 or 10:15+07:00", o.Text(fullReloadTime))
	}
	return nil
}

// timeOfDay reads a time that is in the given zone unless it has an offset.
func timeOfDay(text string, zone *time.Location) (time.Time, bool) {
	for _, layout := range []string{"15:04", "15:04:05"} {
		if t, err := time.Parse(layout, text); err == nil {
			return time.Date(2000, 1, 1, t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone), true
		}
		if t, err := time.ParseInLocation(layout+"Z07:00", text, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// The options of the LOOKUP hint.
const (
	hintTable          = "table"
	hintAsync          = "async"
	hintOutputMode     = "output-mode"
	hintCapacity       = "capacity"
	hintTimeout        = "timeout"
	hintRetryPredicate = "retry-predicate"
	hintRetryStrategy  = "retry-strategy"
	hintFixedDelay     = "fixed-delay"
	hintMaxAttempts    = "max-attempts"
	hintShuffle        = "shuffle"
	hintSpread         = "spread-hot-keys"
)

var lookupHintOptions = []connector.Option{
	{Name: hintTable, Required: true, Doc: "the alias or name of the lookup table"},
	{Name: hintAsync, Type: connector.BoolOption, Doc: "if false, each worker makes one request at a time"},
	{Name: hintOutputMode, Choices: []string{"ordered", "allow_unordered"}, Doc: "whether an inserted row may pass those of its key that wait for a retry; by default table.exec.async-lookup.output-mode"},
	{Name: hintCapacity, Type: connector.IntOption, Doc: "the most keys that a worker has in flight; by default table.exec.async-lookup.buffer-capacity"},
	{Name: hintTimeout, Type: connector.DurationOption, Doc: "how long one request may take, with its retries after errors; by default table.exec.async-lookup.timeout"},
	{Name: hintRetryPredicate, Choices: []string{"lookup_miss"}, Doc: "which rows are looked up again; a retry needs this and the next three"},
	{Name: hintRetryStrategy, Choices: []string{"fixed_delay"}, Doc: "how the retries are spaced"},
	{Name: hintFixedDelay, Type: connector.DurationOption, Doc: "the time between retries"},
	{Name: hintMaxAttempts, Type: connector.IntOption, Doc: "how often a row is looked up again, at most"},
	{Name: hintShuffle, Type: connector.BoolOption, Doc: "send rows to workers by their keys before the join"},
	{Name: hintSpread, Type: connector.BoolOption, Doc: "with a shuffle, deal the rows of a hot key to all workers"},
}

// LookupOptions returns the options that the engine adds to every table, and those of the LOOKUP hint.
func LookupOptions() (table, hint []connector.Option) { return engineOptions, lookupHintOptions }

// lookupHint is a checked LOOKUP hint. A join that has none gets the defaults.
type lookupHint struct {
	connector.Options
	at      sql.Pos
	claimed bool
}

// readHints checks the hints of a SELECT.
func (b *binder) readHints(blk *block) error {
	for _, hint := range blk.Hints {
		switch hint.Name {
		case "LOOKUP":
			options, err := b.parseLookupHint(hint)
			if err != nil {
				return blameOption(hint.Pos, hint.Options, "the LOOKUP hint", err)
			}
			blk.lookupHints = append(blk.lookupHints, lookupHint{Options: options, at: hint.Pos})
		case "STATE_TTL": // see stateTTL
		case "OPTIONS":
			return hint.Errorf("the OPTIONS hint follows the name of a table")
		default:
			b.ignoreHint(hint)
		}
	}
	return nil
}

func (s *Session) ignoreHint(hint sql.Hint) {
	s.notice("%s: the hint %s is ignored%s", hint.Pos, hint.Name, suggest.DidYouMean(hint.Name, slices.DeleteFunc(
		[]string{"LOOKUP", "OPTIONS", "STATE_TTL"}, func(name string) bool { return name == hint.Name })))
}

func (b *binder) parseLookupHint(hint sql.Hint) (connector.Options, error) {
	if len(hint.Args) > 0 {
		return connector.Options{}, errors.New("it takes options, as in LOOKUP('table'='c', 'shuffle'='true')")
	}
	var known []string
	for _, option := range lookupHintOptions {
		known = append(known, option.Name)
	}
	given := map[string]string{}
	for _, option := range hint.Options {
		if slices.Contains(known, option.Name) {
			given[option.Name] = option.Value
		} else {
			b.notice("%s: the LOOKUP hint has no option '%s', which is ignored%s", option.Pos, option.Name, suggest.DidYouMean(option.Name, known))
		}
	}
	o, err := connector.ParseOptions(lookupHintOptions, given)
	if err != nil {
		return o, err
	}
	retry := []string{hintRetryPredicate, hintRetryStrategy, hintFixedDelay, hintMaxAttempts}
	for _, name := range retry {
		if !o.Has(name) && slices.ContainsFunc(retry, o.Has) {
			return o, refuse.Option(name, "it is missing; a retry needs all of 'retry-predicate', 'retry-strategy', 'fixed-delay' and 'max-attempts'")
		}
	}
	if o.Bool(hintSpread) && !o.Bool(hintShuffle) {
		return o, refuse.Option(hintSpread, "it needs 'shuffle'='true'; with no shuffle, no key has a worker of its own")
	}
	return o, requirePositive(o, hintCapacity, hintTimeout, hintMaxAttempts)
}

// claimHint returns the first hint for a lookup table, by the first of its names that has one.
func (blk *block) claimHint(names ...string) lookupHint {
	var claimed []lookupHint
	for _, name := range names {
		for i, hint := range blk.lookupHints {
			if hint.Text(hintTable) == name {
				blk.lookupHints[i].claimed, claimed = true, append(claimed, hint)
			}
		}
	}
	if len(claimed) > 0 {
		return claimed[0]
	}
	defaults, _ := connector.ParseOptions(lookupHintOptions, map[string]string{hintTable: names[0]})
	return lookupHint{Options: defaults}
}

func (blk *block) refuseUnclaimedHints(s *scope) error {
	for _, hint := range blk.lookupHints {
		if name := hint.Text(hintTable); !hint.claimed {
			others := slices.DeleteFunc(s.tables(), func(table string) bool { return table == name })
			return hint.at.Errorf("the LOOKUP hint names %q, which this SELECT does not join FOR SYSTEM_TIME AS OF a processing time%s",
				name, suggest.DidYouMean(name, others))
		}
	}
	return nil
}
