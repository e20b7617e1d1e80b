package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pawl-sql/pawl/internal/clock"
)

// The queries that the steady job's process runs beside it. Those that look up print no row.
const (
	follow      = "SELECT id FROM copies;"
	followFiles = "SELECT id FROM copies /*+ OPTIONS('source.monitor-interval' = '1 s') */;"
	// fillBuffers takes the embedded store's write buffers to their full size. They start small, and at
	// the soak's rate they would still be doubling at its end.
	fillBuffers = `
CREATE TABLE filler (text STRING) WITH ('connector' = 'datagen', 'rows-per-second' = '1000000', 'number-of-rows' = '150000', 'fields.text.length' = '1000');
CREATE TABLE ballast (text STRING);
INSERT INTO ballast SELECT text FROM filler;
`
	lookUpWhere = `
CREATE TABLE probes (id BIGINT, seen AS PROCTIME()) WITH (
  'connector' = 'datagen', 'rows-per-second' = '2', 'fields.id.min' = '0', 'fields.id.max' = '200');
SELECT c.n FROM probes LEFT JOIN counts FOR SYSTEM_TIME AS OF probes.seen AS c ON c.id = probes.id %s WHERE COALESCE(c.n, 0) < 0;
`
)

var lookUp, lookUpField = fmt.Sprintf(lookUpWhere, ""), fmt.Sprintf(lookUpWhere, "AND c.name = ''")

// reader counts how often the query that follows the copy has printed each number.
type reader struct {
	mu       sync.Mutex
	seen     map[int64]bool
	repeated int
}

func (r *reader) hear(line string) {
	id, err := strconv.ParseInt(line[strings.LastIndexByte(line, ',')+1:], 10, 64)
	if err != nil {
		return // a header
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil {
		r.seen = map[int64]bool{}
	}
	if r.seen[id] {
		r.repeated++
	}
	r.seen[id] = true
}

func (r *reader) tally(rows int64) (unseen, repeated int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id := range rows {
		if !r.seen[id] {
			unseen++
		}
	}
	return unseen, r.repeated
}

// checkReader waits until the query has printed all that the job has read so far, each once.
func (s *soak) checkReader(ctx context.Context) error {
	if !strings.Contains(s.reads, "FROM copies") {
		return nil
	}
	run, err := s.steady.Running(ctx)
	if err != nil {
		return err
	}
	for rows, deadline := run.Highest(), time.Now().Add(2*time.Minute); ; {
		unseen, repeated := s.reader.tally(rows)
		if unseen+repeated == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the query that follows the copy missed %d of %d rows, and repeated %d", unseen, rows, repeated)
		}
		if err := clock.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}
