package cli_test

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
)

const watchedJob = `
SET 'pawl.dead-letter.table' = 'rejects';
CREATE TABLE countries (id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED) WITH ('lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '10');
INSERT INTO countries VALUES (1, 'KZ'), (2, 'DE');
CREATE TABLE orders (country INT, ts TIMESTAMP(3), pt AS PROCTIME(), WATERMARK FOR ts AS ts)
  WITH ('connector' = 'filesystem', 'path' = 'orders', 'format' = 'json', 'source.monitor-interval' = '50 ms');
CREATE TABLE totals (name STRING, n BIGINT, PRIMARY KEY (name) NOT ENFORCED);
INSERT INTO totals SELECT c.name, COUNT(*) FROM orders AS o
JOIN countries FOR SYSTEM_TIME AS OF o.pt AS c ON o.country = c.id GROUP BY c.name, TUMBLE(o.ts, INTERVAL '1' SECOND);
`

const watchedOrders = `{"country": 1, "ts": "2026-01-01 00:00:01"}
{"country": 1, "ts": "2026-01-01 00:00:02"}
not JSON
{"country": 2, "ts": "2026-01-01 00:00:03"}
{"country": 9, "ts": "2026-01-01 00:00:03.500"}
`

func TestMetricsAndJSONLogs(t *testing.T) {
	folder := t.TempDir()
	if err := os.Mkdir(filepath.Join(folder, "orders"), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(folder, "orders", "a.jsonl"), []byte(watchedOrders), 0o644); err != nil {
		t.Fatal(err)
	}
	p := clitest.Start(t, folder, "sql", "-e", watchedJob, "--http", ":0", "--log-format", "json", "--parallelism", "2")
	listening := regexp.MustCompile(`"url":"(http://127\.0\.0\.1:\d+/)"`)
	p.Await("the address", func() bool { return listening.MatchString(p.Stderr()) })
	url := listening.FindStringSubmatch(p.Stderr())[1]

	var metrics string
	p.Await("the watermark", func() bool {
		metrics = fetch(t, url+"metrics")
		return strings.Contains(metrics, `pawl_watermark_timestamp_seconds{pipeline="totals",table="orders"} 1.7672256035e+09`)
	})
	for _, want := range []string{
		`pawl_rows_written_total{pipeline="totals"} [12]`,
		`pawl_dead_letters_total{pipeline="totals"} 1`,
		`pawl_batches_total{pipeline="totals"} [1-9]\d*`,
		`pawl_commit_duration_seconds_bucket{pipeline="totals",le="\+Inf"} [1-9]\d*`,
		`pawl_aborts_total{pipeline="totals",reason="transient"} 0`,
		`pawl_step_rows_total{kind="Read",pipeline="totals",step="0",table="orders"} 4`,
		`pawl_step_rows_total{kind="LookupJoin",.*} 3`,
		`pawl_step_rows_total{kind="Write",.*table="rejects"} 1`,
		`pawl_source_lag{pipeline="totals",table="orders",unit="bytes"} 0`,
		`pawl_rows_read_total{pipeline="totals"} 5`,
		`pawl_state_bytes{pipeline="totals"} [1-9]\d*`,
		`pawl_lookup_cache_misses_total{pipeline="totals",table="countries"} 3`,
		`pawl_lookup_cache_hits_total{pipeline="totals",table="countries"} 1`,
		`pawl_lookup_cache_entries{pipeline="totals",table="countries"} 3`,
		`go_goroutines \d+`,
	} {
		if !regexp.MustCompile(`(?m)^` + want + `$`).MatchString(metrics) {
			t.Errorf("the metrics have no line like %s", want)
		}
	}
	if t.Failed() {
		t.Log(metrics)
	}
	if got := fetch(t, url+"healthz"); got != "ok\n" {
		t.Errorf("/healthz says %q", got)
	}

	p.Signal(syscall.SIGTERM)
	if code := p.Wait(); code != 0 {
		t.Fatalf("exited %d:\n%s", code, p.Stderr())
	}
	if end := events(t, p.Stderr())["ended"]; end["pipeline"] != "totals" || end["state"] != "stopped" || end["read"] != 5.0 || end["dead_letters"] != 1.0 {
		t.Errorf("the job's end is logged as %v", end)
	}
}

func TestNoticesAndErrorsAsJSON(t *testing.T) {
	p := clitest.Start(t, t.TempDir(), "sql", "--log-format", "json", "-e", "SET 'execution.checkpointing.interval' = '1 s'; SELECT nothing")
	code := p.Wait()
	logged := events(t, p.Stderr())
	if last := logged["error"]; code != 2 || last["level"] != "ERROR" || last["exit_code"] != 2.0 || !strings.Contains(p.Stderr(), "nothing") || logged["notice"] == nil {
		t.Errorf("exited %d, and logged:\n%s", code, p.Stderr())
	}
}

// events returns the last record of each event in a log, all of which must be JSON.
func events(t *testing.T, log string) map[any]map[string]any {
	t.Helper()
	last := map[any]map[string]any{}
	for line := range strings.Lines(log) {
		var record map[string]any
		if err := json.Unmarshal([]byte(line), &record); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		last[record["event"]] = record
	}
	return last
}

func fetch(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("GET %s: %s, %v: %s", url, response.Status, err, body)
	}
	return string(body)
}
