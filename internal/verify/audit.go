package verify

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/pawl-sql/pawl/internal/sql"
)

// Result is what a trial did, and what it found.
type Result struct {
	Kills, Freezes int
	Rows           int64
	// Lost and Repeated count rows of the copy. Miscounted is by how many rows the counts are off.
	Lost, Repeated, Miscounted int64
}

// ExactlyOnce reports whether the guarantee held.
func (r Result) ExactlyOnce() bool { return r.Lost+r.Repeated+r.Miscounted == 0 }

// Audit lets the job finish, and reads its tables back.
//
// The input ends just past the highest number that any run has read. So what the tables should
// hold is known without asking them or the checkpoint.
func (t *Trial) Audit(ctx context.Context) (Result, error) {
	if err := t.killCurrent(); err != nil {
		return t.result, err
	}
	t.Beside, t.result.Rows = "", max(t.highest+t.config.BatchRows, groups)
	if err := t.start(t.result.Rows, fullSpeed); err != nil {
		return t.result, err
	}
	if code, err := t.current.awaitExit(ctx); err != nil {
		return t.result, err
	} else if code != 0 {
		return t.result, t.current.failure("failed")
	}
	t.retire(&t.current)
	copies, err := t.read(ctx, "SELECT id FROM copies")
	if err == nil {
		t.result.Lost, t.result.Repeated, err = Tally(copies, t.result.Rows)
	}
	if err != nil {
		return t.result, fmt.Errorf("read the copy: %w", err)
	}
	counts, err := t.read(ctx, t.layout.selectCounts())
	if err == nil {
		t.result.Miscounted, err = miscounted(counts, t.result.Rows)
	}
	if err != nil {
		return t.result, fmt.Errorf("read the counts: %w", err)
	}
	return t.result, nil
}

func (t *Trial) read(ctx context.Context, query string) (csv []byte, err error) {
	var out bytes.Buffer
	release, err := t.query(ctx, query, &out)
	if err != nil {
		return nil, err
	}
	// A query that is stopped has no error, and only a part of its rows.
	return out.Bytes(), errors.Join(ctx.Err(), release())
}

// query declares the tables in this process and runs a query. The embedded store, if they are in it,
// is held until release.
func (t *Trial) query(ctx context.Context, query string, out io.Writer) (release func() error, err error) {
	statements, err := sql.Parse("verify", t.layout.tables()+query)
	if err != nil {
		return nil, err
	}
	e, err := t.session(out, nil)
	if err != nil {
		return nil, err
	}
	if err := e.Run(ctx, statements); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e.Close, nil
}

// lines returns the rows of a query's result in CSV.
func lines(csv []byte) []string {
	_, rows, _ := bytes.Cut(csv, []byte("\n"))
	return strings.Fields(string(rows))
}

// Tally compares a column in CSV, under its header, with the numbers from 0 up to, but without, rows.
func Tally(csv []byte, rows int64) (lost, repeated int64, err error) {
	seen := make([]bool, rows)
	lost = rows
	for _, line := range lines(csv) {
		id, err := strconv.ParseInt(line, 10, 64)
		switch {
		case err != nil || id < 0 || id >= rows:
			return 0, 0, fmt.Errorf("it holds %q, which was never written", line)
		case seen[id]:
			repeated++
		default:
			seen[id], lost = true, lost-1
		}
	}
	return lost, repeated, nil
}

func miscounted(csv []byte, rows int64) (off int64, err error) {
	var counts [groups]int64
	for _, line := range lines(csv) {
		var group, n int64
		if _, err := fmt.Sscanf(line, "%d,%d", &group, &n); err != nil || group < 0 || group >= groups || n < 1 {
			return 0, fmt.Errorf("they hold %q, which was never written", line)
		}
		counts[group] += n
	}
	for group, n := range counts {
		want := (rows - int64(group) + groups - 1) / groups
		off += max(n-want, want-n)
	}
	return off, nil
}
