package spark_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/testserver"
	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/wire"
	"github.com/pawl-sql/pawl/internal/yt/yson"
)

func TestWorkloadRunsUnedited(t *testing.T) {
	home, folder, temporary := useSpark(t), t.TempDir(), t.TempDir()
	workload := func(args ...string) string {
		said, err := exec.Command("python3", append([]string{"../../../bench/workload.py"}, args...)...).CombinedOutput()
		if err != nil {
			t.Fatalf("workload.py: %v\n%s", err, said)
		}
		return string(said)
	}
	workload("make", folder, "--rows", "20000")
	t.Setenv("TMPDIR", temporary)
	expectExit(t, clitest.Start(t, folder, "run", "job.sql", "--spark", twoExecutors), 0, "executors: 2")
	if verdict := workload("check", folder, filepath.Join(folder, "out")); verdict != "20000 rows: 0 lost, 0 repeated, 0 wrong\n" {
		t.Error(verdict)
	}
	if left := processesNaming(home); len(left) > 0 {
		t.Errorf("the run has left %q", commandLine(left[0]))
	}
	if left := must(filepath.Glob(filepath.Join(temporary, "pawl-*"))); len(left) > 0 {
		t.Errorf("the run has left %q", left)
	}
}

// tour runs testdata/tour.sql, and returns all that comes of it.
func tour(t *testing.T, site, parent string, flags ...string) (results []string) {
	const events = 400
	t.Setenv("SITE", site)
	folder, tables := must(filepath.EvalSymlinks(t.TempDir())), string(must(os.ReadFile("testdata/tables.sql")))
	write(t, filepath.Join(folder, "job.sql"), tables+string(must(os.ReadFile("testdata/tour.sql"))))
	var text strings.Builder
	for id := range events {
		amount := fmt.Sprint(id)
		if id%29 == 0 {
			amount += " or so"
		}
		at := time.Unix(int64(id), 0).UTC().Format(time.DateTime)
		fmt.Fprintf(&text, `{"id":%d,"customer":%d,"amount":%q,"ts":%q,"tags":["t%[1]d",null]}`+"\n", id, id%7, amount, at)
		if id%150 == 149 {
			text.WriteString("not JSON\n")
		}
	}
	write(t, filepath.Join(folder, "events", "all.jsonl"), text.String())

	p := clitest.Start(t, folder, append([]string{"run", "job.sql", "--until-drained", "--format", "csv"}, flags...)...)
	expectExit(t, p, 1, "all.jsonl, line 151: ")
	if want := fmt.Sprintf("%s,%[1]s,%d\n", parent, events); !strings.Contains(p.Stdout(), want) {
		t.Errorf("the program's function and connector did not all run in a child of %s:\n%s", parent, p.Stdout())
	}
	for _, printed := range regexp.MustCompile(`(?m)^seen:\d> (.*)`).FindAllStringSubmatch(p.Stdout(), -1) {
		results = append(results, "printed "+printed[1])
	}
	results = append(results, regexp.MustCompile(`cache of customers: \d+ hits, \d+ misses|\d+ read, [\d,]+ written[^i]*`).FindAllString(p.Stderr(), -1)...)
	for table, rows := range map[string]int{
		"ids": events, "single_writer": events, "at_least_once": events, "idempotent": events, "in_kafka": events, "in_redis": events,
		"parsed": events - 10, "rejects": 12, "minutes": 49,
	} {
		got := lines(clitest.Run(t, folder, "sql", "--until-drained", "--format", "jsonl", "-e", tables+"SELECT * FROM "+table))
		if len(got) != rows {
			t.Errorf("%s has %d rows, want %d", table, len(got), rows)
		}
		for _, row := range got {
			results = append(results, table+" "+strings.ReplaceAll(row, folder, ""))
		}
	}
	return results
}

func TestScriptDoesWhatItDoesOnOneMachine(t *testing.T) {
	useSpark(t)
	serveYTsaurus(t)
	t.Setenv("KAFKA", kafka(t).Address())
	t.Setenv("REDIS_PORT", fmt.Sprint(testserver.Lazy(testserver.Valkey())(t).Ports[0]))
	t.Setenv("REDIS_PASSWORD", testserver.ValkeyPassword)
	want := tour(t, "alone", strings.TrimSpace(string(must(os.ReadFile("/proc/self/comm")))))
	for _, kind := range []string{"printed +I[301]", "cache of customers: 393 hits, 7 misses", `"position":30,"raw":"{\"id\":29,`} {
		if !strings.Contains(strings.Join(want, "\n"), kind) {
			t.Errorf("the results hold nothing like %s", kind)
		}
	}
	contract.SameLines(t, "on Spark", tour(t, "spark", "java", onSpark(twoExecutors)...), want)
}

func TestSPYTPortStartsFromItsConsumer(t *testing.T) {
	const queue, consumer = "//home/shop/payments", "//home/shop/payments-consumer"
	useSpark(t)
	yt := client.NewCluster(client.Config{Proxy: serveYTsaurus(t), Token: token}).NewClient()
	defer yt.Close()
	folder, job := t.TempDir(), absolute("../../../examples/spyt/job.sql")
	tables, _, _ := strings.Cut(string(must(os.ReadFile(job))), "INSERT INTO")

	// What SPYT leaves: it has read two rows of one partition and one of the other.
	query(t, folder, tables+`
CREATE TABLE feed (part INT METADATA FROM 'partition') WITH ('partitions' = '2') LIKE payments;
INSERT INTO feed (part, id, payer, cents, status) VALUES (0, 1, 'Ada', 150, 'ok'), (0, 2, 'Ada', 1, 'declined'), (0, 3, 'Boris', 325, 'ok'),
  (1, 4, 'Chen', 450, 'ok'), (1, 5, 'Dana', 2, 'declined'), (1, 6, 'Emre', 675, 'ok');
INSERT INTO settled VALUES (1, 'ada', 1.5), (4, 'chen', 4.5);`)
	check(t, yt.Ensure(t.Context(), consumer, wire.ConsumerSchema(), yson.Map{"treat_as_queue_consumer": true}))
	must(client.Call(t.Context(), yt, api.RegisterQueueConsumer, api.Registration{Queue: queue, Consumer: consumer, Vital: new(true)}))
	check(t, yt.Transact(t.Context(), func(tx *client.Transaction) error {
		check(t, tx.Advance(t.Context(), api.AdvanceRequest{Consumer: consumer, Queue: queue, Partition: 0, New: 2}))
		return tx.Advance(t.Context(), api.AdvanceRequest{Consumer: consumer, Queue: queue, Partition: 1, New: 1})
	}))

	expectExit(t, clitest.Start(t, folder, append([]string{"run", job, "--until-drained"}, onSpark("local[2]")...)...), 0, "3 read, 2 written")
	contract.SameLines(t, "settled", query(t, folder, tables+"SELECT * FROM settled"), []string{"1,ada,1.5", "3,boris,3.25", "4,chen,4.5", "6,emre,6.75"})
	contract.SameLines(t, "past the consumer", query(t, folder, tables+"SELECT id FROM payments"), nil)
}

func TestRefusals(t *testing.T) {
	const endless = "CREATE TABLE g (n INT) WITH ('connector' = 'datagen');"
	t.Setenv("SPARK_HOME", t.TempDir())
	for _, c := range []struct {
		script, flags string
		code          int
		saying        string
	}{
		{endless + "CREATE TABLE t (n INT); INSERT INTO t SELECT * FROM g", "--spark local", 2, "run `pawl serve --listen HOST:PORT`"},
		{"CREATE TABLE t (n INT); SELECT * FROM t", "--spark local", 2, "cannot open the embedded store"},
		{endless + "CREATE TABLE t (n INT) WITH ('connector' = 'print'); SET 'pawl.dead-letter.table' = 'd'; INSERT INTO t SELECT * FROM g",
			"--spark local", 2, "cannot open the embedded store"},
		{endless + "SELECT * FROM g", "--spark local", 1, "has no bin/spark-submit"},
		{"SELECT 1", "--spark-conf spark.cores.max=2", 2, "name the Spark cluster"},
		{"SELECT 1", "--spark local --spark-conf spark.cores.max", 2, "KEY=VALUE"},
		{"SELECT 1", "--spark local --spark-conf cores.max=2", 2, "begin with 'spark.'"},
		{"SELECT 1", "--spark yarn --spark-conf spark.submit.deployMode=cluster", 2, "run pawl there"},
		{"SELECT 1", "--spark local --spark-conf spark.task.maxFailures=4", 2, "never a task"},
	} {
		expectExit(t, clitest.Start(t, t.TempDir(), append([]string{"sql", "-e", c.script}, strings.Fields(c.flags)...)...), c.code, c.saying)
	}
	// An executor would plan the script's own sources, and not their dead letters.
	expectExit(t, clitest.Start(t, t.TempDir(), "replay", "job.sql", "--spark", "local"), 2, "unknown flag: --spark")
}

func TestSparkThatCannotStartSaysWhy(t *testing.T) {
	useSpark(t)
	script := "CREATE TABLE g (n INT) WITH ('connector' = 'datagen'); SELECT * FROM g"
	expectExit(t, clitest.Start(t, t.TempDir(), "sql", "-e", script, "--spark", "nowhere"), 1, "Master must either be yarn or start with spark")
}
