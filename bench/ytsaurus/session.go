package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pawl-sql/pawl/internal/testserver"
)

const (
	sparkMaster = "local-cluster[2,1,1024]"
	executors   = 2
	onSpark     = "Spark 4, `" + sparkMaster + "`"
)

// session runs script after script in one driver, a process that it starts when there is none.
// It implements drill.Driver.
type session struct {
	// master is empty for local workers.
	master   string
	settings []string
	folder   string

	driver  *exec.Cmd
	scripts io.WriteCloser
	said    *bufio.Reader
	// tables are those that the last script declared.
	tables []string
	// orphans were Spark's processes under a driver that has ended.
	orphans []process
	// executorKilled is when that last happened.
	executorKilled time.Time
}

func withSession(master string, use func(*session) error, settings ...string) (err error) {
	s := &session{master: master, settings: append(settings, "spark.ui.enabled=false")}
	if s.folder, err = os.MkdirTemp(*workDir, "pawl-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.folder)
	if s.folder, err = filepath.Abs(s.folder); err != nil {
		return err
	}
	if master != "" {
		// A local cluster writes into Spark's home, so it gets one of its own.
		installed, err := testserver.InstallSpark()
		if err != nil {
			return err
		}
		for _, part := range []string{"bin", "jars"} {
			if err := os.Symlink(filepath.Join(installed, part), filepath.Join(s.folder, part)); err != nil {
				return err
			}
		}
	}
	defer s.close()
	return use(s)
}

func (s *session) start() (err error) {
	driver := exec.Command(pawl()[0], append([]string{driverArgument, s.master}, s.settings...)...)
	driver.Dir, driver.Env, driver.Stderr = s.folder, append(os.Environ(), "SPARK_HOME="+s.folder), os.Stderr
	if *profiles != "" {
		driver.Env = append(driver.Env, profileVariable+"="+filepath.Join(*profiles, "executor"))
	}
	if s.scripts, err = driver.StdinPipe(); err != nil {
		return err
	}
	said, err := driver.StdoutPipe()
	if err == nil {
		err = driver.Start()
	}
	if err == nil {
		s.driver, s.said, s.tables = driver, bufio.NewReader(said), nil
	}
	return err
}

func (s *session) close() {
	if s.driver != nil {
		s.scripts.Close()
		_ = s.driver.Wait() // its work is done
	}
	const patience = 30 * time.Second
	for deadline := time.Now().Add(patience); len(s.orphans) > 0 && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		s.orphans = slices.DeleteFunc(s.orphans, func(p process) bool { return p.commandLine() == "" })
	}
}

// outcome is an answer, with what the job said and took.
type outcome struct {
	answer
	said string
	cpu  cpuSplit
}

var declaredTable = regexp.MustCompile(`CREATE TABLE (\w+)`)

// ask runs a script that inherits no table or setting from the one before.
func (s *session) ask(ctx context.Context, script string) (o outcome, err error) {
	if s.driver == nil {
		if err := s.start(); err != nil {
			return o, err
		}
	}
	forget := "RESET;"
	for _, table := range s.tables {
		forget += "DROP TABLE " + table + ";"
	}
	s.tables = each(declaredTable.FindAllStringSubmatch(script, -1), func(found []string) string { return found[1] })
	before, driver, killed := s.cpu(), s.driver.Process, make(chan []process, 1)
	spare := context.AfterFunc(ctx, func() {
		killed <- family(driver.Pid)
		_ = driver.Kill() // it may have ended
	})
	if err = json.NewEncoder(s.scripts).Encode(forget + script); err == nil {
		err = s.hear(&o)
	}
	if !spare() {
		s.orphans, err = append(s.orphans, <-killed...), context.Cause(ctx)
	}
	if err != nil {
		s.scripts.Close()
		err, s.driver = errors.Join(err, s.driver.Wait()), nil
		return o, fmt.Errorf("the driver has ended: %w", err)
	}
	after := s.cpu()
	if o.cpu = (cpuSplit{after.driver - before.driver, after.executors - before.executors}); o.Failure != "" {
		return o, errors.New(o.Failure)
	}
	return o, nil
}

func (s *session) hear(o *outcome) error {
	for {
		line, err := s.said.ReadString('\n')
		if text, isAnswer := strings.CutPrefix(line, answerMark); isAnswer {
			return json.Unmarshal([]byte(text), &o.answer)
		}
		if o.said += line; err != nil {
			return err
		}
	}
}

// Run waits first for any executor that was killed to be replaced, so that each job begins on a whole cluster.
func (s *session) Run(ctx context.Context, script string) (said string, err error) {
	if s.driver != nil && !s.executorKilled.IsZero() {
		if _, err := s.awaitReplacement(ctx); err != nil {
			return "", err
		}
	}
	o, err := s.ask(ctx, script)
	return o.said, err
}

// drain runs a job, which must write the given number of rows at the first try.
func (s *session) drain(ctx context.Context, j job, script string, rows int64) (outcome, error) {
	o, err := s.ask(ctx, fmt.Sprintf("SET 'parallelism.default' = '%d'; SET 'pawl.delivery' = '%s';", j.writers, j.mode)+script)
	if err != nil || o.Written != rows || strings.Contains(o.said, "warning") {
		return o, errors.Join(fmt.Errorf("%s should write %d rows, and said: %s", j.table(), rows, o.said), err)
	}
	return o, nil
}

// hosts returns Pawl's processes on the executors. The parent of each is its executor.
func (s *session) hosts() []process {
	return slices.DeleteFunc(family(s.driver.Process.Pid), func(p process) bool { return !p.isHost() })
}

func (p process) isHost() bool {
	return strings.HasSuffix(p.commandLine(), "\x00"+executorArgument+"\x00")
}

// KillExecutor takes the one whose Pawl has the most connections: to its task, and to the proxy.
func (s *session) KillExecutor() error {
	hosts := s.hosts()
	if len(hosts) != executors {
		return fmt.Errorf("there are %d executors, and should be %d", len(hosts), executors)
	}
	busiest := slices.MaxFunc(hosts, func(a, b process) int { return cmp.Compare(a.openFiles(), b.openFiles()) })
	s.executorKilled = time.Now()
	return syscall.Kill(busiest.parent, syscall.SIGKILL)
}

// awaitReplacement returns the time since an executor was killed, once Pawl runs on another.
func (s *session) awaitReplacement(ctx context.Context) (time.Duration, error) {
	for len(s.hosts()) < executors {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return 0, fmt.Errorf("wait for Spark to replace an executor: %w", context.Cause(ctx))
		}
	}
	took := time.Since(s.executorKilled)
	s.executorKilled = time.Time{}
	return took, nil
}

// cpuSplit is in seconds. Each part has both a JVM's and Pawl's.
type cpuSplit struct{ driver, executors float64 }

func (s *session) cpu() (used cpuSplit) {
	all := family(s.driver.Process.Pid)
	for _, p := range all {
		if slices.ContainsFunc(all, func(host process) bool { return (host.pid == p.pid || host.parent == p.pid) && host.isHost() }) {
			used.executors += p.cpuSeconds()
		} else {
			used.driver += p.cpuSeconds()
		}
	}
	return used
}
