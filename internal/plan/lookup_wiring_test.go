package plan_test

import (
	"fmt"
	"testing"

	"github.com/pawl-sql/pawl/internal/operator/lookup"
)

func TestHintsAndOptionsReachTheLookup(t *testing.T) {
	const partial = ", 'lookup.cache' = 'PARTIAL', 'lookup.partial-cache."
	const settings = "SET 'table.exec.async-lookup.buffer-capacity' = '9'; SET 'table.exec.async-lookup.timeout' = '8 s';"
	for _, c := range []struct{ settings, options, hint, want string }{
		{want: "retries=3 timeout=3m0s capacity=4096 serial=false"},
		{settings: settings, options: ", 'lookup.max-retries' = '0'", want: "retries=0 timeout=8s capacity=9 serial=false"},
		{settings: settings, hint: ", 'async'='false', 'capacity'='7', 'timeout'='2 s'", want: "retries=3 timeout=2s capacity=7 serial=true"},
		{options: ", 'partitioner' = 'resident'", want: "its memory is counted"},
		{options: partial + "max-rows' = '5', 'lookup.partial-cache.expire-after-write' = '1 s'", want: "keys=5 write=1s access=0s misses=true"},
		{options: partial + "expire-after-access' = '2 s', 'lookup.partial-cache.cache-missing-key' = 'false'", want: "keys=0 write=0s access=2s misses=false"},
		{options: ", 'cache.max-rows' = '6', 'cache.ttl' = '3 s', 'cache.caching-missing-key' = 'false'", want: "keys=6 write=3s access=0s misses=false"},
	} {
		job := lastJob(t, fmt.Sprintf(`%s
			CREATE TABLE o (id INT, pt AS PROCTIME()) WITH ('connector' = 'filesystem', 'path' = 'o', 'format' = 'json');
			CREATE TABLE c (id INT, name STRING) WITH ('connector' = 'bucketed'%s);
			SELECT /*+ LOOKUP('table'='c'%s) */ name FROM o JOIN c FOR SYSTEM_TIME AS OF o.pt ON o.id = c.id`, c.settings, c.options, c.hint))
		got := ""
		for _, step := range job.Steps {
			if join, ok := step.Operator.(*lookup.Join); ok {
				got = bounds(join.Table)
			}
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func bounds(table lookup.Table) string {
	if p, ok := table.(*lookup.Partial); ok {
		return fmt.Sprintf("keys=%d write=%v access=%v misses=%v", p.MaxKeys, p.AfterWrite, p.AfterAccess, p.KeepsMisses)
	}
	r := table.(*lookup.Remote)
	if r.Held != nil {
		return "its memory is counted"
	}
	return fmt.Sprintf("retries=%d timeout=%v capacity=%d serial=%v", r.MaxRetries, r.Timeout, r.Capacity, r.Serial)
}

type residentLookup struct{ idleLookup }

func (residentLookup) ResidentBytes() int64 { return 0 }
