package process

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/engine"
)

// operated checks, inspects, rewinds and forgets a job whose checkpoint is in the sink's store.
func (j *job) operated() {
	pawl := func(command string, flags ...string) string {
		j.Helper()
		return clitest.Run(j, j.TempDir(), slices.Concat([]string{command}, j.command()[1:], flags)...)
	}
	expect := func(said, want string) {
		j.Helper()
		if !strings.Contains(said, want) {
			j.Fatalf("%q is not in:\n%s", want, said)
		}
	}
	j.feed(batchRows)
	expect(pawl("check"), "is new")
	j.finish()
	expect(pawl("check"), "resumes after batch")

	// Events that are skipped, and then read after all, are there once.
	j.feed(3)
	expect(pawl("reset", "--to-end", "--yes"), "skipped: 9 bytes")
	expect(pawl("status"), "all 2")
	j.events -= 3
	j.finish()
	expect(pawl("reset", "--to-offset", fmt.Sprintf("%09d.csv=0", j.events), "--state", "keep", "--yes"), "read again: 9 bytes")
	j.events += 3
	j.finish()

	pawl("reset", "--forget", "--yes")
	expect(pawl("status"), "none yet")
	if pawl("run"); j.Upserts {
		j.holds("sums", j.sums.Rows(), j.totals())
	}
	if got, want := len(j.copies.Rows()), 2*j.events; !j.NeedsKey && got != want {
		j.Errorf("a job that was forgotten and run again left %d copies, want %d", got, want)
	}
}

// Queue is the harness of a source that has offsets: an empty table of one STRING column, n, and one split.
type Queue struct {
	// Write and Read are the inside of WITH (…), for inserting and for the job. Letters, if set, is
	// that of an empty place for dead letters.
	Write, Read, Letters string
	// Timed is set if the source knows when its records came, to a second at least.
	Timed bool
	// Consumer, if set, returns the position that the source keeps, or "" if it keeps none yet.
	Consumer func() string
}

type queueJob struct {
	*testing.T
	Queue
	folder string
}

func with(options string) string {
	if options == "" {
		return ""
	}
	return " WITH (" + options + ")"
}

func (j queueJob) script(value string) {
	text := "CREATE TABLE events (n STRING)" + with(j.Read) + ";\n" +
		"CREATE TABLE letters (job STRING, source STRING, `position` BIGINT, `raw` BYTES, replay_from STRING, replay_into STRING)" + with(j.Letters) + ";\n" +
		"CREATE TABLE printed (n INT) WITH ('connector' = 'print');\n" +
		"SET 'pawl.dead-letter.table' = 'letters'; SET 'parallelism.default' = '1';\n" +
		"INSERT INTO printed SELECT CAST(" + value + " AS INT) FROM events;"
	if err := os.WriteFile(filepath.Join(j.folder, "job.sql"), []byte(text), 0o644); err != nil {
		j.Fatal(err)
	}
}

func (j queueJob) pawl(command string, flags ...string) string {
	j.Helper()
	return clitest.Run(j, j.folder, append([]string{command, "job.sql"}, flags...)...)
}

func (j queueJob) send(values string) {
	clitest.Run(j, j.folder, "sql", "-e", "CREATE TABLE events (n STRING)"+with(j.Write)+"; INSERT INTO events VALUES ('"+strings.ReplaceAll(values, " ", "'), ('")+"')")
}

func (j queueJob) prints(command, want string) {
	j.Helper()
	if got := strings.Join(strings.Fields(strings.NewReplacer("+I[", "", "]", "").Replace(j.pawl(command, "--until-drained"))), " "); got != want {
		j.Fatalf("pawl %s printed %q, want %q", command, got, want)
	}
}

func (j queueJob) standing() engine.SplitStatus {
	j.Helper()
	var status engine.JobStatus
	if err := json.Unmarshal([]byte(j.pawl("status", "--format", "jsonl")), &status); err != nil || len(status.Sources[0].Splits) != 1 {
		j.Fatalf("the status is %+v: %v", status, err)
	}
	return status.Sources[0].Splits[0]
}

func (j queueJob) reset(flags ...string) {
	j.Helper()
	j.pawl("reset", append(flags, "--yes")...)
	if j.Consumer != nil {
		if got, want := j.Consumer(), j.standing().Next; got != want {
			j.Fatalf("after reset %s the consumer is at %q, and the job at %q", flags, got, want)
		}
	}
}

// Test takes a job over the queue through check, status, replay and reset.
func (q Queue) Test(t *testing.T) {
	j := queueJob{t, q, t.TempDir()}
	j.script("n")
	j.send("1 2 #3")
	// Kafka counts the marker of a transaction too.
	if said, at := j.pawl("check"), j.standing(); !strings.Contains(said, "decoded the next 3 records") || at.Behind < 3 || at.Behind > 4 {
		t.Fatalf("a new job stands at %+v, and its check says:\n%s", at, said)
	}
	if j.Consumer != nil && j.Consumer() != "" {
		t.Fatal("looking at the job made its consumer")
	}
	j.prints("run", "1 2")
	middle := j.standing()
	if middle.Behind != 0 {
		t.Fatalf("a drained job stands at %+v", middle)
	}
	j.prints("replay", "")
	j.script("TRIM('#' FROM n)")
	j.prints("replay", "3")
	j.prints("replay", "")

	since := time.Now().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(since))
	j.send("4 5")
	j.prints("run", "4 5")
	j.reset("--to-offset", middle.Next)
	j.prints("run", "4 5")
	if j.Timed {
		j.reset("--to-time", since.Format(time.RFC3339))
		j.prints("run", "4 5")
	}
	j.reset("--to-start")
	j.prints("run", "1 2 3 4 5")
	j.send("6")
	j.reset("--to-end")
	j.send("7")
	j.prints("run", "7")
	if p := clitest.Start(t, j.folder, "reset", "job.sql", "--to-offset", "9999999999999999", "--yes"); p.Wait() != 1 || !strings.Contains(p.Stderr(), "has no") {
		t.Errorf("an offset past the end got:\n%s", p.Stderr())
	}
}
