package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
)

// Of every five orders, one cannot be decoded, one fails for the files and one for the sums. Every
// 97th is not JSON, and so fails in each replay too.
func TestEveryDeadLetterIsReplayedOnceAfterKills(t *testing.T) {
	s := newShop(t, "")
	script := func(idType, name, amount string) string {
		return fmt.Sprintf(`
CREATE TABLE orders (id %s, k BIGINT, name STRING, amount STRING) WITH ('connector' = 'filesystem', 'path' = 'orders', 'format' = 'json');
CREATE TABLE in_files (id BIGINT, name STRING) WITH ('connector' = 'filesystem', 'path' = 'out', 'format' = 'csv');
CREATE TABLE sums (k BIGINT PRIMARY KEY NOT ENFORCED, total BIGINT);
SET 'pawl.dead-letter.table' = 'letters';
EXECUTE STATEMENT SET BEGIN
INSERT INTO in_files SELECT CAST(TRIM('#' FROM CAST(id AS STRING)) AS BIGINT), %s FROM orders;
INSERT INTO sums SELECT k, COUNT(*) FROM orders WHERE %s > 0 GROUP BY k;
END;`, idType, name, amount)
	}
	s.write("job.sql", script("BIGINT", "CAST(CAST(name AS INT) AS STRING)", "CAST(amount AS BIGINT)"))
	s.write("fixed.sql", script("STRING", "TRIM('#' FROM name)", "CAST(TRIM('#' FROM amount) AS BIGINT)"))
	feed := func() {
		var text strings.Builder
		for id := s.orders; id < s.orders+300; id++ {
			values := [5]string{}
			if values[id%5] = "#"; id%97 == 0 {
				text.WriteString("broken\n")
			} else {
				fmt.Fprintf(&text, `{"id":"%s%d","k":%d,"name":"%s7","amount":"%s1"}`+"\n", values[0], id, id, values[1], values[2])
			}
		}
		s.write(fmt.Sprintf("orders/%09d.jsonl", s.orders), text.String())
		s.orders += 300
		clitest.Run(t, s.folder, "run", "job.sql")
	}
	clitest.KillRepeatedly(t, s.folder, 8, feed, "replay", "fixed.sql", "--set", "pawl.batch.max-rows=5")
	clitest.Run(t, s.folder, "replay", "fixed.sql")

	last := clitest.Start(t, s.folder, "replay", "fixed.sql")
	if want := fmt.Sprintf(" %d read, 0 written, %[1]d dead letters", (s.orders+96)/97); last.Wait() != 0 || !strings.Contains(last.Stderr(), want) {
		t.Errorf("the last replay did not say %q:\n%s", want, last.Stderr())
	}
	for table, value := range map[string]string{"in_files": "7", "sums": "1"} {
		s.expectOnce("SELECT * FROM "+table, func(id int) string {
			if id%97 == 0 {
				return ""
			}
			return fmt.Sprint(id, ",", value)
		})
	}
}

// A run that sat idle while its job was forgotten and run again must not take the new checkpoint for its own.
func TestLookingDisturbsNoRunAndForgettingFencesIt(t *testing.T) {
	s := newShop(t, "")
	s.write("job.sql", `CREATE TABLE orders (id INT) WITH ('connector' = 'filesystem', 'path' = 'orders', 'format' = 'csv', 'source.monitor-interval' = '10 ms');
CREATE TABLE copies (id INT); INSERT INTO copies SELECT * FROM orders;`)
	s.write("orders/1.csv", "1\n")
	old := clitest.Start(t, s.folder, "run", "job.sql")
	status := func() string { return clitest.Run(t, s.folder, "status", "job.sql", "--format", "jsonl") }
	old.Await("a commit", func() bool { return strings.Contains(status(), `"batch":1,`) })
	clitest.Run(t, s.folder, "check", "job.sql")
	s.write("orders/2.csv", "2\n")
	old.Await("a commit after the check", func() bool { return strings.Contains(status(), `"batch":2,`) })
	if said := status(); !strings.Contains(said, `"running":true`) {
		t.Errorf("the status is %s", said)
	}

	clitest.Run(t, s.folder, "reset", "job.sql", "--forget", "--yes")
	fresh := clitest.Start(t, s.folder, "run", "job.sql", "--set", "pawl.batch.max-rows=1")
	fresh.Await("the batch at which the old run is", func() bool { return strings.Contains(status(), `"batch":2,`) })
	fresh.Kill()
	s.write("orders/3.csv", "3\n")
	if code := old.Wait(); code != 1 || !strings.Contains(old.Stderr(), "newer run") {
		t.Errorf("the old run exited %d:\n%s", code, old.Stderr())
	}
	if got := strings.Join(s.query("SELECT * FROM copies"), " "); got != "1 2 1 2" {
		t.Errorf("the copies are %s", got)
	}
}

func TestResettingDeliversAPendingOutbox(t *testing.T) {
	const tables = `CREATE TABLE events (id INT); CREATE TABLE home (id INT);
CREATE TABLE other (id INT) WITH ('connector' = 'filesystem', 'path' = 'other', 'format' = 'csv');`
	for _, how := range []string{"--to-end", "--forget"} {
		s := newShop(t, "")
		s.write("job.sql", tables+"EXECUTE STATEMENT SET BEGIN INSERT INTO home SELECT * FROM events; INSERT INTO other SELECT * FROM events; END;")
		clitest.Run(t, s.folder, "sql", "-e", tables+"INSERT INTO events VALUES (1), (2)")
		// An idle run keeps its last entry. Without the other store, it is as if killed before the delivery.
		p := clitest.Start(t, s.folder, "run", "job.sql")
		p.Await("a commit", func() bool { return strings.Contains(clitest.Run(t, s.folder, "status", "job.sql"), "batch 1 ") })
		p.Kill()
		if err := os.RemoveAll(filepath.Join(s.folder, "other")); err != nil {
			t.Fatal(err)
		}
		if clitest.Run(t, s.folder, "reset", "job.sql", how, "--yes"); how != "--forget" {
			clitest.Run(t, s.folder, "run", "job.sql", "--until-drained")
		}
		if got := strings.Join(s.query(tables+"SELECT * FROM other"), " "); got != "1 2" {
			t.Errorf("after %s the other store holds %q", how, got)
		}
	}
}

func TestMovingFencesARun(t *testing.T) {
	s := newShop(t, "")
	s.write("job.sql", "CREATE TABLE events (id INT); CREATE TABLE copies (id INT); INSERT INTO copies SELECT * FROM events;")
	old := clitest.Start(t, s.folder, "run", "job.sql")
	old.Await("a commit", func() bool { return strings.Contains(clitest.Run(t, s.folder, "status", "job.sql"), "batch 1 ") })
	if said := clitest.Run(t, s.folder, "reset", "job.sql", "--to-end", "--yes"); !strings.Contains(said, "running) commits nothing more") {
		t.Errorf("the reset said:\n%s", said)
	}
	s.query("INSERT INTO events VALUES (1); SELECT 1")
	if code := old.Wait(); code != 1 || len(s.query("SELECT * FROM copies")) > 0 {
		t.Errorf("the old run went on, and exited %d:\n%s", code, old.Stderr())
	}
}

func TestAReplayedLetterStaysReplayedThroughEdits(t *testing.T) {
	s := newShop(t, "")
	script := func(table, path, value string) {
		s.write("job.sql", fmt.Sprintf(`CREATE TABLE %s (v STRING) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = 'csv');
CREATE TABLE steady (v INT) WITH ('connector' = 'filesystem', 'path' = 'steady', 'format' = 'csv');
CREATE TABLE copies (v INT); SET 'pawl.dead-letter.table' = 'letters';
INSERT INTO copies SELECT CAST(%s AS INT) FROM %[1]s UNION ALL SELECT v FROM steady;`, table, path, value))
	}
	s.write("steady/1.csv", "0\n")
	for i, edit := range [][2]string{{"monthly", "january"}, {"monthly", "february"}, {"renamed", "february"}, {"renamed", "january"}} {
		s.write(fmt.Sprintf("%s/%d.csv", edit[1], i), fmt.Sprintf("#%d\n", i+1))
		script(edit[0], edit[1], "v")
		clitest.Run(t, s.folder, "run", "job.sql")
		script(edit[0], edit[1], "TRIM('#' FROM v)")
		clitest.Run(t, s.folder, "replay", "job.sql")
		if got, want := strings.Join(s.query("SELECT * FROM copies"), ""), "01234"[:i+2]; got != want {
			t.Fatalf("with %s at %s the copies are %s, want %s", edit[0], edit[1], got, want)
		}
	}
	for how, want := range map[string]string{"--to-start": "a later replay repeats", "--forget": "even those replayed before"} {
		p := clitest.Start(t, s.folder, "reset", "job.sql", how)
		if p.Wait() != 2 || !strings.Contains(p.Stdout(), want) {
			t.Errorf("%s did not say %q:\n%s", how, want, p.Stdout())
		}
	}
}

func TestATableWithoutTheReplayColumnsTakesLettersAndSaysWhatToDo(t *testing.T) {
	s := newShop(t, "")
	s.write("job.sql", `CREATE TABLE orders (id INT) WITH ('connector' = 'filesystem', 'path' = 'orders', 'format' = 'csv'); CREATE TABLE copies (id INT);
CREATE TABLE letters (job STRING, source STRING, `+"`position` BIGINT, `raw`"+` BYTES, reason STRING, failed_at TIMESTAMP_LTZ(3));
SET 'pawl.dead-letter.table' = 'letters'; INSERT INTO copies SELECT * FROM orders;`)
	s.write("orders/1.csv", "1\nx\n")
	clitest.Run(t, s.folder, "run", "job.sql")
	if got := strings.Join(s.query("SELECT `position` FROM letters"), " "); got != "2" {
		t.Errorf("the letters are of lines %s", got)
	}
	p := clitest.Start(t, s.folder, "replay", "job.sql")
	if p.Wait() != 2 || !strings.Contains(p.Stderr(), "no column replay_from, replay_into. For later letters, give") {
		t.Errorf("the replay said:\n%s", p.Stderr())
	}
}

func TestCheckKnowsThatADroppedSinkTakesItsJobAlong(t *testing.T) {
	s := newShop(t, "")
	s.write("job.sql", "CREATE TABLE first (id INT); CREATE TABLE copies (id INT); INSERT INTO first VALUES (1); INSERT INTO copies SELECT * FROM first;")
	clitest.Run(t, s.folder, "run", "job.sql", "--until-drained")
	s.write("job.sql", "CREATE TABLE other (id INT); DROP TABLE copies; CREATE TABLE copies (id INT); INSERT INTO copies SELECT * FROM other;")
	if said := clitest.Run(t, s.folder, "check", "job.sql"); !strings.Contains(said, "starts from the beginning") {
		t.Errorf("the check said:\n%s", said)
	}
	if got := strings.Join(s.query("SELECT * FROM copies"), " "); got != "1" {
		t.Errorf("after the check the copies are %q", got)
	}
	clitest.Run(t, s.folder, "run", "job.sql", "--until-drained")
}
