package spark

import (
	"slices"
	"sync"

	"github.com/pawl-sql/pawl/internal/operator/lookup"
)

// caches holds the last word of each host on its lookup caches.
type caches struct {
	mu     sync.Mutex
	byHost map[*member][]lookup.Stats
	// lost holds the counts of the hosts that are gone.
	lost []lookup.Stats
}

func (c *caches) hear(m *member, stats []lookup.Stats) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byHost == nil {
		c.byHost = map[*member][]lookup.Stats{}
	}
	// The reports of a host's workers may overtake each other.
	if activity(stats) >= activity(c.byHost[m]) && len(stats) > 0 {
		c.byHost[m] = stats
	}
	for other, stats := range c.byHost {
		if other != m && other.ctx.Err() != nil && m.ctx.Err() == nil {
			for i := range stats {
				stats[i].Size, stats[i].Bytes, stats[i].Spilled = 0, 0, false
			}
			c.lost = addCaches(c.lost, stats)
			delete(c.byHost, other)
		}
	}
}

func activity(stats []lookup.Stats) (n int64) {
	for _, s := range stats {
		n += s.Hits + s.Misses + s.Loads + s.Failures
	}
	return n
}

func (c *caches) sum() []lookup.Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	total := slices.Clone(c.lost)
	for _, stats := range c.byHost {
		total = addCaches(total, stats)
	}
	return total
}

// addCaches pairs caches by table, and those of one table in order.
func addCaches(total, more []lookup.Stats) []lookup.Stats {
	next := map[string]int{}
	for _, s := range more {
		i := next[s.Table]
		for i < len(total) && total[i].Table != s.Table {
			i++
		}
		if next[s.Table] = i + 1; i == len(total) {
			total = append(total, lookup.Stats{Table: s.Table, Full: s.Full})
		}
		t := &total[i]
		t.Hits, t.Misses, t.Loads, t.Failures = t.Hits+s.Hits, t.Misses+s.Misses, t.Loads+s.Loads, t.Failures+s.Failures
		t.Size, t.Bytes, t.Spilled = t.Size+s.Size, t.Bytes+s.Bytes, t.Spilled || s.Spilled
	}
	return total
}
