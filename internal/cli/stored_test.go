package cli_test

import (
	"archive/zip"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/filesystem"
	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/format/builtin"
	"github.com/pawl-sql/pawl/internal/sql"
)

// Each folder holds the store that a released Pawl left after job.sql, before.sql and job.sql again.
// It pins all that is stored: the spelling of expressions and types in layouts, the hash that gives a
// key its shard, and each operator's bytes. If this fails, users' jobs would not resume: mend the code.
func TestStoredJobsResume(t *testing.T) {
	archives, err := filepath.Glob("testdata/stored-*/store.zip")
	if err != nil || len(archives) == 0 {
		t.Fatalf("no stored jobs: %v", err)
	}
	for _, archive := range archives {
		scripts, stored, fresh := filepath.Dir(archive), t.TempDir(), t.TempDir()
		run := func(store string, names ...string) (notices string) {
			for _, name := range names {
				p := clitest.Start(t, scripts, "run", name, "--store", store, "--until-drained", "--parallelism", "3")
				if p.Wait() != 0 {
					t.Fatalf("%s in %s:\n%s", name, scripts, p.Stderr())
				}
				notices += p.Stderr()
			}
			return notices
		}
		results := func(store string) []string {
			return strings.Split(clitest.Run(t, scripts, "sql", "--store", store, "--until-drained", "--format", "csv", "-e", "TABLE results"), "\n")
		}

		unzip(t, archive, stored)
		before := len(results(stored))
		if said := run(stored, "after.sql", "job.sql"); !strings.Contains(said, "resuming") || strings.Contains(said, "notice") {
			t.Errorf("%s did not resume with all its state:\n%s", scripts, said)
		}
		run(fresh, "job.sql", "before.sql", "job.sql", "after.sql", "job.sql")
		want := results(fresh)
		if len(want) <= before {
			t.Errorf("%s: the new rows add no result", scripts)
		}
		expectLines(t, scripts, results(stored), want)
	}
}

// stored-midway holds what stored-v1 lacks, as a release left it after before.sql, in-files.sql and
// a killed job.sql: a sort, an upsert source, parked lookup rows, an outbox entry, the manifests of
// two folders, and the seal of a closed store.
func TestKilledJobResumes(t *testing.T) {
	scripts, err := filepath.Abs("testdata/stored-midway")
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	unzip(t, filepath.Join(scripts, "folder.zip"), folder)
	t.Chdir(folder)
	// Pears leave the price that they shared with apples.
	if err := os.WriteFile("prices/later.csv", []byte("pear,7\nplum,8\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	runWithUpserts(t, scripts, "after.sql", "")
	for _, name := range []string{"job.sql", "in-files.sql"} {
		if _, said := runWithUpserts(t, scripts, name, ""); !strings.Contains(said, "resuming") || strings.Contains(said, "notice") {
			t.Errorf("%s did not resume with all its state:\n%s", name, said)
		}
	}
	for table, want := range map[string]string{
		"results":  "parked,1,Cork|parked,2,Oslo|parked,3,Oslo|parked,4,Cork|parked,5,Rome|parked,6,Oslo|watermark,5,2020-01-01 00:00:07.000",
		"in_order": "1|2|4|3|5",
		"cheapest": "1,apple|3,fig|7,pear|8,plum",
		"copies":   "1,west|2,north|3,north|4,west|5,south|6,north",
		"firsts":   "north,2|south,5|west,1",
	} {
		rows, _ := runWithUpserts(t, scripts, "", "TABLE "+table)
		got := strings.Split(strings.ReplaceAll(strings.TrimSpace(rows), `"`, ""), "\n")[1:]
		if table != "in_order" {
			slices.Sort(got)
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s holds %q, want %q", table, got, want)
		}
	}
}

// upserts is files read as upserts, which among the built-in sources only Kafka gives.
type upserts struct{ connector.Source }

func (upserts) Changes() connector.ChangeMode { return connector.Upsert }

// runWithUpserts runs tables.sql, and then a script or a query, in the working directory.
func runWithUpserts(t *testing.T, scripts, name, query string) (stdout, stderr string) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%s%s: %v", name, query, err)
		}
	}
	tables, err := os.ReadFile(filepath.Join(scripts, "tables.sql"))
	check(err)
	text := []byte(query)
	if name != "" {
		text, err = os.ReadFile(filepath.Join(scripts, name))
		check(err)
	}
	statements, err := sql.Parse(name, string(tables)+string(text))
	check(err)

	files := filesystem.Connector(builtin.Formats())
	own := files
	own.Name = "upserts"
	own.NewSource = func(table connector.Table, scan connector.Scan) (connector.Source, error) {
		source, err := files.NewSource(table, scan)
		return upserts{source}, err
	}
	var out, notices strings.Builder
	session, err := engine.New(engine.Config{
		Store: "store", UntilDrained: true, Style: "csv", Connectors: []connector.Connector{own}, Stdout: &out, Stderr: &notices,
		Settings: []engine.Setting{{Key: "parallelism.default", Value: "2"}},
	})
	check(err)
	check(errors.Join(session.Run(t.Context(), statements), session.Close()))
	return out.String(), notices.String()
}

func unzip(t *testing.T, archive, folder string) {
	t.Helper()
	files, err := zip.OpenReader(archive)
	if err != nil {
		t.Fatal(err)
	}
	defer files.Close()
	if err := os.CopyFS(folder, files); err != nil {
		t.Fatal(err)
	}
}
