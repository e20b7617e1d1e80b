package main

import (
	"fmt"
	"time"

	"github.com/pawl-sql/pawl/bench/internal/rig"
)

const slowTable = "'connector' = 'slow'"

func partial(keys int) string {
	return fmt.Sprintf("%s, 'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '%d'", slowTable, keys)
}

func measureCaches() {
	const customers = 100_000
	slow := store{rows: customers, perRequest: 2 * time.Millisecond, perKey: 10 * time.Microsecond, perScanned: time.Microsecond}
	expiring := func(after string) string {
		return partial(customers) + ", 'lookup.partial-cache.expire-after-write' = '" + after + "'"
	}
	skews := []func(int64) int64{uniform(customers), zipf(customers, 1.1)}
	rig.PrintHeader("Cache", "Even keys: rows/s", "Fetched per 1,000 rows", "Skewed keys: rows/s", "Fetched per 1,000 rows")
	for _, cache := range []struct{ name, table string }{
		{"Off", slowTable},
		{"Partial, 10% of the keys", partial(customers / 10)},
		{"Partial, 50% of the keys", partial(customers / 2)},
		{"Partial, all keys", partial(customers)},
		{"Partial, all keys, expiry 1 s", expiring("1 s")},
		{"Partial, all keys, expiry 100 ms", expiring("100 ms")},
		{"Full, loaded every 1 s", slowTable + ", 'lookup.cache' = 'FULL', 'lookup.full-cache.periodic-reload.interval' = '1 s'"},
	} {
		cells := []any{cache.name}
		for _, customerOf := range skews {
			got := job{length: *length, customerOf: customerOf, table: cache.table, store: slow}.run()
			cells = append(cells, rounded(got.rate()), rounded(1000*got.fetched/got.rows))
		}
		rig.PrintRow(cells...)
	}
}
