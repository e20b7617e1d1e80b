package engine

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/results"
	"github.com/pawl-sql/pawl/internal/run/spark"
	"github.com/pawl-sql/pawl/internal/sql"
)

// recipeOf plans a script whose last statement is a job, for a cluster of 2 executors with 3 cores each.
func recipeOf(t *testing.T, script string) recipe {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	e, err := New(Config{Store: t.TempDir(), Style: results.Table, Stdout: io.Discard, Stderr: io.Discard})
	check(err)
	defer e.Close()
	statements, err := sql.Parse("script", script)
	check(err)
	_, err = e.prepare(statements[:len(statements)-1])
	check(err)
	last := statements[len(statements)-1]
	actions, err := e.session.Prepare(last)
	check(err)
	j, err := e.newJob(actions[len(actions)-1].(*plan.Job))
	check(err)
	j.statements = e.transcript.add(last, actions)
	r, err := j.spreadOver(spark.Size{Executors: 2, Cores: 6})
	check(err)
	return r
}

func workersOnExecutor(r recipe) (int, error) {
	replica, err := r.follow(Config{Stdout: io.Discard, Stderr: io.Discard})
	if err != nil {
		return 0, err
	}
	return replica.Graph.Workers(), replica.Close()
}

const relativeTables = `
CREATE TABLE i (n INT) WITH ('connector' = 'filesystem', 'path' = '${FOLDER}in', 'format' = 'csv');
CREATE TABLE copy WITH ('connector' = 'blackhole') AS SELECT * FROM i;
SELECT * FROM i;
`

func TestExecutorPlansWhatTheDriverHas(t *testing.T) {
	for job, want := range map[string]int{
		"INSERT INTO copy SELECT * FROM i":                       6,
		"CREATE VIEW v AS SELECT n + 1 FROM i; SELECT * FROM v":  6,
		"SET 'parallelism.default' = '9'; SELECT * FROM i":       9,
		"SET 'pipeline.max-parallelism' = '4'; SELECT * FROM i":  4,
		"SET 'pawl.delivery' = 'single-writer'; SELECT * FROM i": 1,
	} {
		t.Chdir(t.TempDir())
		t.Setenv("FOLDER", "data/")
		t.Setenv("YT_TOKEN", "the driver's")
		t.Setenv("UNRELATED_SECRET", "stays")
		t.Setenv("PGP_UNRELATED", "stays")
		t.Setenv("PGPASSWORD", "goes")
		r := recipeOf(t, relativeTables+"SET 'pipeline.name' = 'last';"+job)
		t.Chdir(t.TempDir())
		t.Setenv("FOLDER", "elsewhere/")
		t.Setenv("YT_TOKEN", "")
		if got, err := workersOnExecutor(r); got != want || err != nil || os.Getenv("YT_TOKEN") != "the driver's" {
			t.Errorf("%s: %d workers, want %d; error %v; token %q", job, got, want, err, os.Getenv("YT_TOKEN"))
		}
		if len(r.Variables) != 1 || !slices.Contains(r.Environment, "PGPASSWORD=goes") || strings.Contains(strings.Join(r.Environment, " "), "UNRELATED") {
			t.Errorf("executors are sent %q and %q", r.Variables, r.Environment)
		}
	}
}

func TestExecutorThatLacksTheFolder(t *testing.T) {
	for prefix, complaint := range map[string]string{"": "give absolute paths on a disk that all machines share", "/shared/": ""} {
		t.Chdir(t.TempDir())
		t.Setenv("FOLDER", prefix)
		r := recipeOf(t, relativeTables+"SELECT * FROM i")
		t.Chdir(t.TempDir())
		r.Folder = filepath.Join(r.Folder, "missing")
		if _, err := workersOnExecutor(r); (err == nil) != (complaint == "") || err != nil && !strings.Contains(err.Error(), complaint) {
			t.Errorf("with paths under %q: %v", prefix, err)
		}
	}
}

func TestExecutorInAnotherTimeZone(t *testing.T) {
	defer func(before *time.Location) { time.Local = before }(time.Local)
	moveTo := func(name string) {
		var err error
		if time.Local, err = time.LoadLocation(name); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("FOLDER", "/")
	for set, refused := range map[string]bool{"": false, "SET 'table.local-time-zone' = 'default';": true} {
		moveTo("Europe/Belgrade")
		r := recipeOf(t, relativeTables+set+"SELECT * FROM i")
		moveTo("Asia/Tokyo")
		if _, err := workersOnExecutor(r); (err != nil) != refused {
			t.Errorf("after %q: %v", set, err)
		}
	}
}
