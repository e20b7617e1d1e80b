package spark_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/pawl-sql/pawl"
	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/testserver"
)

// The pawl of these tests is a user's program, with functions and a connector of its own.
func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"pawl": func() {
		pawl.Main(pawl.Config{
			Functions:  []pawl.Function{{Name: "trap", Func: trap}, {Name: "parent", Func: func(int64) string { return parent() }}},
			Connectors: []connector.Connector{{Name: "parents", NewLookup: newParents}},
		})
	}})
}

var kafka = testserver.Kafka()

// parent names the program that started this process.
func parent() string {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", os.Getppid()))
	return strings.TrimSpace(string(name))
}

// parents is a lookup table in which every key has one STRING, the parent.
type parents struct{ fields []connector.Field }

func newParents(t connector.Table, probe connector.Probe) (connector.Lookup, error) {
	return parents{t.Fields(probe.Columns)}, nil
}

func (p parents) Open(context.Context, connector.Task) (connector.Fetcher, error) { return p, nil }
func (parents) Close() error                                                      { return nil }

func (p parents) Fetch(_ context.Context, keys connector.Batch) (found connector.Matches, _ error) {
	found.Rows = contract.Rows(p.fields, slices.Repeat([][]any{{parent()}}, keys.Rows)...)
	for key := range keys.Rows {
		found.Keys = append(found.Keys, int32(key))
	}
	return found, nil
}

// trap returns value. If the file NAME.set exists, one call takes it, writes its process and that
// one's parent to NAME.sprung, and waits until that file is removed.
func trap(name string, value int64) (int64, error) {
	if os.Rename(name+".set", name+".taken") != nil {
		return value, nil
	}
	err := os.WriteFile(name+".taken", fmt.Append(nil, os.Getpid(), os.Getppid()), 0o644)
	if err == nil {
		err = os.Rename(name+".taken", name+".sprung")
	}
	for exists(name + ".sprung") {
		time.Sleep(20 * time.Millisecond)
	}
	return value, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o644))
}

func absolute(path string) string { return must(filepath.Abs(path)) }

// useSpark lets pawl find Spark, in a home of the test's own: a local cluster writes there.
func useSpark(t *testing.T) (home string) {
	installed, home := testserver.SparkHome(t), t.TempDir()
	for _, part := range []string{"bin", "jars"} {
		check(t, os.Symlink(filepath.Join(installed, part), filepath.Join(home, part)))
	}
	t.Setenv("SPARK_HOME", home)
	t.Setenv("SPARK_LOCAL_IP", "127.0.0.1")
	return home
}

// onSpark returns the flags for a master, with JVMs that start quickly.
func onSpark(master string, settings ...string) []string {
	const quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
	flags := []string{"--spark", master}
	for _, setting := range append(settings, "spark.ui.enabled=false", "spark.driver.extraJavaOptions="+quick, "spark.executor.extraJavaOptions="+quick) {
		flags = append(flags, "--spark-conf", setting)
	}
	return flags
}

const twoExecutors = "local-cluster[2,1,1024]"

// await waits for what takes the start of a JVM or two, and is costly to ask.
func await(t *testing.T, p *clitest.Process, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(8 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		over := p.HasEnded() || time.Now().After(deadline)
		if holds() {
			return
		} else if over {
			t.Fatalf("gave up waiting for %s:\n%s", what, ownWords(p))
		}
	}
}

// ownWords is what pawl has said, without Spark's log.
func ownWords(p *clitest.Process) string {
	return regexp.MustCompile(`(?m)^(\d\d/\d\d/\d\d |\s+at ).*\n`).ReplaceAllString(p.Stderr(), "")
}

func expectExit(t *testing.T, p *clitest.Process, code int, saying string) {
	t.Helper()
	await(t, p, "pawl to end", p.HasEnded)
	if got := p.Wait(); got != code || !strings.Contains(p.Stderr(), saying) {
		t.Fatalf("pawl exited %d, want %d and %q:\n%s", got, code, saying, ownWords(p))
	}
}

const token = "t0ken-that-nobody-may-see"

// serveYTsaurus runs pawl serve, and sets YT_PROXY and YT_TOKEN.
func serveYTsaurus(t *testing.T) (proxy string) {
	t.Setenv("PAWL_SERVE_TOKEN", token)
	p, address := clitest.Start(t, t.TempDir(), "serve", "--listen", "127.0.0.1:0"), regexp.MustCompile(`'proxy' = '(.*?)';`)
	p.Await("the server", func() bool { return address.MatchString(p.Stderr()) })
	proxy = address.FindStringSubmatch(p.Stderr())[1]
	t.Setenv("YT_PROXY", proxy)
	t.Setenv("YT_TOKEN", token)
	return proxy
}

// query runs SQL on this machine, and returns the lines of CSV that follow the first header.
func query(t *testing.T, folder, text string) []string {
	t.Helper()
	_, rows, _ := strings.Cut(clitest.Run(t, folder, "sql", "--until-drained", "--format", "csv", "-e", text), "\n")
	return lines(rows)
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
}

// commandLine is empty for a process that has ended.
func commandLine(pid int) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return string(text)
}

// processesNaming returns the processes whose command lines hold all the words.
func processesNaming(words ...string) (pids []int) {
	for _, entry := range must(os.ReadDir("/proc")) {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if line := commandLine(pid); !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) }) {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
