package spark_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/jdbc/jdbctest"
	"github.com/pawl-sql/pawl/internal/testserver"
)

// shop runs two jobs side by side: from a YTsaurus queue to dynamic tables, and from Kafka to
// PostgreSQL. Order n is of customer n%9, who lives in country "c" + n%9%4.
type shop struct {
	*testing.T
	folder, tables string
	producer       *kgo.Client
	database       *pgx.Conn
	orders         int
}

var shopJobs = []string{"yt", "pg"}

// shopJob springs its trap in the last stage, when the enriched rows are written and uncommitted.
const shopJob = `
EXECUTE STATEMENT SET BEGIN
INSERT INTO JOB_enriched SELECT * FROM JOB_joined;
INSERT INTO JOB_totals SELECT country, COUNT(*), trap('JOB', SUM(id)) FROM JOB_joined GROUP BY country;
END;`

const (
	shopPartitions = 3
	shopCustomers  = 9
)

func country(order int) string { return fmt.Sprint("c", order%shopCustomers%4) }

func newShop(t *testing.T) *shop {
	s := &shop{T: t, folder: t.TempDir(), tables: string(must(os.ReadFile("testdata/shop.sql")))}
	broker, postgres := kafka(t), testserver.Lazy(jdbctest.Postgres())(t)
	serveYTsaurus(t)
	t.Setenv("KAFKA", broker.Address())
	t.Setenv("DB_URL", fmt.Sprintf("jdbc:postgresql://%s/%s?user=%s&password=%s", postgres.Address(), jdbctest.Database, jdbctest.User, jdbctest.Password))

	s.producer = must(kgo.NewClient(kgo.SeedBrokers(broker.Address()), kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner())))
	t.Cleanup(s.producer.Close)
	create := kmsg.NewPtrCreateTopicsRequest()
	create.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: "orders", NumPartitions: shopPartitions, ReplicationFactor: 1}}
	must(create.RequestWith(t.Context(), s.producer))

	s.database = must(pgx.Connect(t.Context(), jdbctest.PostgresURL(postgres)))
	t.Cleanup(func() { _ = s.database.Close(context.Background()) })
	var customers []string
	for id := range shopCustomers {
		customers = append(customers, fmt.Sprintf("(%d, '%s')", id, country(id)))
	}
	must(s.database.Exec(t.Context(), `CREATE TABLE customers (id bigint PRIMARY KEY, country text);
		CREATE TABLE enriched (id bigint, country text, padding text); CREATE TABLE totals (country text PRIMARY KEY, n bigint, total bigint);
		INSERT INTO customers VALUES `+strings.Join(customers, ", ")))
	query(t, s.folder, s.tables+"INSERT INTO yt_customers VALUES "+strings.Join(customers, ", "))

	script := s.tables + "SET 'pawl.batch.max-rows' = '40';"
	for _, job := range shopJobs {
		script += strings.ReplaceAll(shopJob, "JOB", job)
	}
	write(t, filepath.Join(s.folder, "job.sql"), script)
	return s
}

// feed gives each job a few batches.
func (s *shop) feed() {
	var rows []string
	var records []*kgo.Record
	for range 120 {
		s.orders++
		id, customer, partition := s.orders, s.orders%shopCustomers, s.orders/10%shopPartitions
		rows = append(rows, fmt.Sprintf("(%d, %d, %d)", id, customer, partition))
		records = append(records, &kgo.Record{Partition: int32(partition), Value: fmt.Appendf(nil, "%d,%d", id, customer)})
	}
	check(s.T, s.producer.ProduceSync(s.Context(), records...).FirstErr())
	query(s.T, s.folder, s.tables+"INSERT INTO yt_orders VALUES "+strings.Join(rows, ", "))
}

// expectAll waits until p has taken every order, and checks that each has counted once.
func (s *shop) expectAll(p *clitest.Process, after string) {
	s.Helper()
	var enriched, totals []string
	counts, sums := map[string]int{}, map[string]int{}
	for id := 1; id <= s.orders; id++ {
		enriched = append(enriched, fmt.Sprint(id, ",", country(id)))
		counts[country(id)]++
		sums[country(id)] += id
	}
	for country := range counts {
		totals = append(totals, fmt.Sprint(country, ",", counts[country], ",", sums[country]))
	}
	for _, job := range shopJobs {
		rows := func(table, columns string) []string {
			return query(s.T, s.folder, s.tables+"SELECT "+columns+" FROM "+job+"_"+table)
		}
		if job == "pg" {
			rows = func(table, columns string) []string {
				return must(pgx.CollectRows(must(s.database.Query(s.Context(), "SELECT concat_ws(',', "+columns+") FROM "+table)), pgx.RowTo[string]))
			}
		}
		await(s.T, p, "the orders after "+after, func() bool { return len(rows("enriched", "id")) >= s.orders })
		contract.SameLines(s.T, job+"_enriched after "+after, rows("enriched", "id, country"), enriched)
		contract.SameLines(s.T, job+"_totals after "+after, rows("totals", "country, n, total"), totals)
	}
}

func (s *shop) staged() (parts int) {
	check(s.T, s.database.QueryRow(s.Context(), "SELECT count(*) FROM pawl_staging").Scan(&parts))
	return parts
}

// caught is a worker in a trap.
type caught struct{ host, executor int }

// hold stops both jobs in the middle of a batch, until release.
func (s *shop) hold(p *clitest.Process) (workers []caught) {
	s.Helper()
	for _, job := range shopJobs {
		write(s.T, filepath.Join(s.folder, job+".set"), "")
	}
	s.feed()
	for _, job := range shopJobs {
		var c caught
		sprung := filepath.Join(s.folder, job+".sprung")
		await(s.T, p, "the trap of "+job, func() bool { return exists(sprung) })
		must(fmt.Sscan(string(must(os.ReadFile(sprung))), &c.host, &c.executor))
		workers = append(workers, c)
	}
	return workers
}

func (s *shop) release() {
	for _, job := range shopJobs {
		check(s.T, os.Remove(filepath.Join(s.folder, job+".sprung")))
	}
}

func (s *shop) awaitEnd(pids ...int) {
	s.Helper()
	for deadline := time.Now().Add(3 * time.Minute); len(pids) > 0; time.Sleep(50 * time.Millisecond) {
		if pids = slices.DeleteFunc(pids, func(pid int) bool { return commandLine(pid) == "" }); len(pids) > 0 && time.Now().After(deadline) {
			s.Fatalf("%q is still there", commandLine(pids[0]))
		}
	}
}

func (s *shop) expectNoSecret(where, text string) {
	s.Helper()
	if strings.Contains(text, token) || strings.Contains(text, jdbctest.Password) {
		s.Errorf("%s shows a secret", where)
	}
}

// One test, because each Spark application takes long to start.
func TestFaultsOnAStandaloneCluster(t *testing.T) {
	home, events := useSpark(t), t.TempDir()
	// The cluster comes first, so that it inherits no secret.
	master, logs := must(testserver.Launch(testserver.SparkMaster(home))), []string{events}
	defer master.Stop()
	for _, host := range []string{"127.0.0.1", "127.0.0.2"} {
		worker := must(testserver.Launch(testserver.SparkWorker(home, master, host)))
		defer worker.Stop()
		logs = append(logs, worker.Folder)
	}
	s, temporary := newShop(t), t.TempDir()
	if plan := clitest.Run(t, s.folder, "explain", "job.sql"); !strings.Contains(plan, "shuffle=custom") {
		t.Fatalf("the lookup has no custom shuffle:\n%s", plan)
	}
	runAlone := func(after string) {
		s.feed()
		p := clitest.Start(t, s.folder, "run", "job.sql", "--until-drained", "--parallelism", "2")
		expectExit(t, p, 0, "120 read")
		s.expectAll(p, after)
	}
	drive := func() *clitest.Process {
		t.Setenv("TMPDIR", temporary)
		p := clitest.Start(t, s.folder, append([]string{"run", "job.sql", "--parallelism", "3"}, onSpark("spark://"+master.Address(),
			"spark.cores.max=4", "spark.executor.cores=2", "spark.executor.memory=512m", "spark.log.level=INFO",
			"spark.speculation=true", "spark.speculation.quantile=0.3", "spark.speculation.multiplier=1",
			"spark.eventLog.enabled=true", "spark.eventLog.compress=false", "spark.eventLog.dir="+events)...)...)
		await(t, p, "both jobs to resume", func() bool { return strings.Count(p.Stderr(), "resuming job") == len(shopJobs) })
		return p
	}
	launchers := func() []int { return processesNaming("pawl.Launcher", temporary) }
	kill := func(pid int) { check(t, syscall.Kill(pid, syscall.SIGKILL)) }

	runAlone("a run on one machine")
	first := drive()
	s.feed()
	s.expectAll(first, "the move to Spark")

	copies := func() int { return len(regexp.MustCompile(`Starting task \d+\.1 `).FindAllString(first.Stderr(), -1)) }
	held := s.hold(first)
	await(t, first, "a speculative copy of a task", func() bool { return copies() > 0 })
	for _, pid := range append(launchers(), held[0].host, held[0].executor) {
		s.expectNoSecret("a command line", commandLine(pid))
	}
	s.release()
	s.expectAll(first, "speculation")
	if strings.Contains(first.Stderr(), "trying again") {
		t.Errorf("a batch was aborted with nothing lost:\n%s", ownWords(first))
	}

	kill(s.hold(first)[1].host)
	s.release()
	s.expectAll(first, "the death of an executor's Pawl")

	held = s.hold(first)
	kill(held[0].executor)
	s.awaitEnd(held[0].host)
	s.release()
	s.expectAll(first, "the death of an executor")

	held, doomed := s.hold(first), launchers()
	first.Kill()
	s.awaitEnd(append(doomed, held[0].host, held[0].executor, held[1].host, held[1].executor)...)
	s.release()
	if s.staged() == 0 {
		t.Error("the driver died with nothing in staging")
	}
	second := drive()
	s.expectAll(second, "the death of the driver")

	s.hold(second)
	third := drive()
	s.expectAll(third, "a second driver's start")
	s.release()
	expectExit(t, second, 1, "a newer run of this job has taken over")
	s.expectAll(third, "the fenced driver's end")

	held = s.hold(third)
	kill(launchers()[0])
	s.awaitEnd(held[0].executor, held[1].executor)
	s.release()
	s.expectAll(third, "the death of Spark's own driver")

	third.Signal(syscall.SIGTERM)
	expectExit(t, third, 0, "stopped")
	runAlone("the move back to one machine")

	if left := must(filepath.Glob(filepath.Join(temporary, "pawl-spark-*"))); len(left)+len(launchers()) > 0 {
		t.Errorf("the drivers have left %q and the processes %d", left, launchers())
	}
	if parts := s.staged(); parts > 0 {
		t.Errorf("dead runs have left %d parts in staging", parts)
	}
	s.expectNoSecret("the drivers' log", first.Stderr()+second.Stderr()+third.Stderr())
	for _, folder := range logs {
		check(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, _ error) error {
			if text, err := os.ReadFile(path); err == nil && entry.Name() != "pawl" && !strings.HasSuffix(path, "_cache") {
				s.expectNoSecret(path, string(text)) // the program is this test, which holds them
			}
			return nil
		}))
	}
}
