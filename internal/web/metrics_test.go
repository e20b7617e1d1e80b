package web

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/blackhole"
	"github.com/pawl-sql/pawl/internal/monitor"
)

// mortalSink takes no rows while it is down.
type mortalSink struct {
	connector.Sink
	down *atomic.Bool
}

func (s mortalSink) NewWriter(ctx context.Context, attempt connector.Attempt) (connector.Writer, error) {
	if s.down.Load() {
		return nil, connector.Mark(errors.New("the sink is down"), connector.ErrTransient)
	}
	return s.Sink.NewWriter(ctx, attempt)
}

func TestLagGrowsWhileTheSinkIsDown(t *testing.T) {
	var down atomic.Bool
	down.Store(true)
	mortal := blackhole.Connector()
	mortal.Name, mortal.NewSink = "mortal", func(table connector.Table, feed connector.Feed) (connector.Sink, error) {
		sink, err := blackhole.Connector().NewSink(table, feed)
		return mortalSink{sink, &down}, err
	}
	var board monitor.Board
	await := func(series string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
			response := httptest.NewRecorder()
			metricsHandler(&board, "").ServeHTTP(response, httptest.NewRequest("GET", "/metrics", nil))
			if regexp.MustCompile(`(?m)^` + series + `$`).Match(response.Body.Bytes()) {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("no series like %s:\n%s", series, response.Body)
			}
		}
	}
	folder := t.TempDir()
	add := func(name string) {
		if err := os.WriteFile(filepath.Join(folder, name), []byte("{\"n\": 10}\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	add("a")
	runScript(t, &board, fmt.Sprintf(`
		CREATE TABLE a (n INT) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'json', 'source.monitor-interval' = '50 ms');
		CREATE TABLE b (n INT) WITH ('connector' = 'mortal');
		INSERT INTO b SELECT n FROM a;`, folder), mortal)

	await(`pawl_source_lag{pipeline="b",table="a",unit="bytes"} 10`)
	add("b")
	await(`pawl_source_lag{.*} 20`)
	await(`pawl_aborts_total{pipeline="b",reason="transient"} [1-9]\d*`)
	await(`pawl_failing_seconds{pipeline="b"} \d+\.\d+`)
	await(`pawl_step_rows_total{kind="Read",.*} 0`)
	down.Store(false)
	await(`pawl_rows_written_total{pipeline="b"} 2`)
	await(`pawl_step_rows_total{kind="Read",.*} 2`)
	await(`pawl_source_lag{.*} 0`)
	await(`pawl_failing_seconds{pipeline="b"} 0`)
}
