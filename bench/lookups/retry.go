package main

import (
	"fmt"
	"time"

	"github.com/pawl-sql/pawl/bench/internal/rig"
)

const retryHint = ", 'retry-predicate' = 'lookup_miss', 'retry-strategy' = 'fixed_delay', 'fixed-delay' = '1 s', 'max-attempts' = '10'"

// newCustomers gives each customer eight orders, so that late ones keep coming for as long as the job runs.
func newCustomers(order int64) int64 {
	const active, orders = 4096, 8
	return order/(active*orders)*active + order%active
}

// measureRetry counts the rows until the last that was on time. The job then idles until the last
// late keys come, which takes the same time however long it has run.
func measureRetry() {
	rig.PrintHeader("Cache", "None late: rows/s", "1% late: rows/s", "Share", "Wait for the last late rows")
	for _, cache := range []struct{ name, table string }{{"Off", slowTable}, {"Partial", partial(100_000)}} {
		var punctual, delayed, waits []float64
		for range *rounds {
			j := job{length: 2 * *length, customerOf: newCustomers, table: cache.table, hint: retryHint, store: store{perRequest: time.Millisecond}}
			none := j.run()
			j.store.lateBy = 2 * time.Second
			some := j.run()
			punctual = append(punctual, none.rows/none.onTime.Seconds())
			// Rows still parked at that time have not been delivered, so the late ones are left out altogether.
			delayed = append(delayed, 0.99*some.rows/some.onTime.Seconds())
			waits = append(waits, (some.whole - some.onTime).Seconds())
		}
		before, after := rig.Median(punctual), rig.Median(delayed)
		rig.PrintRow(cache.name, rounded(before), rounded(after), fmt.Sprintf("%.0f%%", 100*after/before), fmt.Sprintf("%.1f s", rig.Median(waits)))
	}
}
