package lookup

import (
	"log/slog"
	"sync/atomic"
)

// Budget is the memory of a job's caches in one process. Each cache is sure of an equal share, and
// may take more while the others leave it unused.
type Budget struct {
	Bytes    int64
	accounts int64
	used     atomic.Int64
}

// Account is one cache's part of a Budget, and its counters.
type Account struct {
	budget                              *Budget
	table                               string
	hits, misses, loads, failures, size atomic.Int64
	bytes                               atomic.Int64
	spilled, warned                     atomic.Bool
}

// NewAccount adds the cache of the named table. It is called while planning.
func (b *Budget) NewAccount(table string) *Account {
	b.accounts++
	return &Account{budget: b, table: table}
}

func (a *Account) share() int64 { return a.budget.Bytes / a.budget.accounts }

// fits reports whether the cache may hold so many bytes, in place of what it holds now.
func (a *Account) fits(bytes int64) bool {
	return bytes <= a.share() || a.budget.used.Load()-a.bytes.Load()+bytes <= a.budget.Bytes
}

func (a *Account) hold(size, bytes int64) {
	a.size.Store(size)
	a.budget.used.Add(bytes - a.bytes.Swap(bytes))
}

// Resident is a connector's Lookup that keeps rows in memory by itself, and cannot give them up.
type Resident interface{ ResidentBytes() int64 }

// charge counts such rows, so that the caches leave room for them. It warns once if there is none.
func (a *Account) charge(r Resident) {
	bytes := r.ResidentBytes()
	if a.hold(0, bytes); !a.fits(bytes) && !a.warned.Swap(true) {
		slog.Warn("a lookup table takes more memory than the job's caches have, and cannot spill; raise 'pawl.memory', or shuffle it among processes",
			"table", a.table, "bytes", bytes, "budget", a.budget.Bytes)
	}
}

// Stats is what a cache has done in this run and process, aborted batches included.
type Stats struct {
	Table string
	// Hits counts the rows that were joined with no fetch of their own, and Misses the keys fetched.
	Hits, Misses int64
	// Loads counts the fetches of a partial cache and the whole loads of a full one.
	Loads, Failures int64
	// Size is the keys in a partial cache or the rows in a full one, and Bytes the memory it takes.
	Size, Bytes   int64
	Full, Spilled bool
}

func (a *Account) stats() Stats {
	return Stats{
		Table: a.table, Hits: a.hits.Load(), Misses: a.misses.Load(), Loads: a.loads.Load(), Failures: a.failures.Load(),
		Size: a.size.Load(), Bytes: a.bytes.Load(), Spilled: a.spilled.Load(),
	}
}

// Cache is a Table that keeps counters. Any goroutine may read them at any time.
type Cache interface{ Stats() Stats }
