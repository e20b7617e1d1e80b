package spark

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// playedCluster is one whose spark-submit is a shell script.
func playedCluster(t *testing.T, script string) *Cluster {
	home := t.TempDir()
	t.Setenv("SPARK_HOME", home)
	check(t, os.Mkdir(filepath.Join(home, "bin"), 0o755))
	check(t, os.WriteFile(filepath.Join(home, "bin", "spark-submit"), []byte("#!/bin/sh\n"+script), 0o755))
	c, err := New(Config{Master: "local", Notice: func(string) {}})
	check(t, err)
	t.Cleanup(c.Close)
	return c
}

// failingExecutor plays a launcher whose one executor fails every job in the given words.
func failingExecutor(words string) string {
	return `echo 'pawl: ready app 127.0.0.1 127.0.0.1 0 1 1'; echo 'pawl: added 0 127.0.0.1 1'
		while read -r kind job rest; do echo "pawl: failed $job Lost task 0.0: ` + words + `"; done`
}

func TestFailedStartNamesItsCause(t *testing.T) {
	platform := "which is for " + runtime.GOOS + "/" + runtime.GOARCH
	for name, c := range map[string]struct{ script, want, unwanted string }{
		"Spark 3": {
			"echo 'Error: Unrecognized option: --load-spark-defaults' >&2; yes '  --queue QUEUE_NAME' | cat -n | head -90 >&2",
			"spark-submit is older than Spark 4", "QUEUE_NAME",
		},
		"Java 11": {"echo 'java.lang.UnsupportedClassVersionError: org/apache/spark/launcher/Main' >&2", "needs Java 17", "older than"},
		"no master": {
			"echo 'ERROR Application has been killed. Reason: All masters are unresponsive! Giving up.'; echo 'pawl: fatal a stopped SparkContext'",
			"check the address in --spark", "SparkContext",
		},
		"another processor": {failingExecutor("Pawl ended as it started: pawl: 1: Syntax error"), platform, "Spark 4"},
		"no route":          {failingExecutor("Pawl ended as it started: error: cannot reach the driver"), "cannot reach the driver", platform},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := playedCluster(t, c.script).Start(t.Context(), 0)
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), c.unwanted) {
				t.Errorf("got %v", err)
			}
		})
	}
}

type lineChannel chan string

func (c lineChannel) Write(line []byte) (int, error) {
	c <- string(line)
	return len(line), nil
}

func TestExecutorThatFailsBeforeOthersStartIsReported(t *testing.T) {
	warnings := make(lineChannel, 1)
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(warnings, nil)))
	a, err := playedCluster(t, failingExecutor("no space left")).application()
	check(t, err)
	if _, err := a.await(t.Context()); err == nil {
		t.Fatal("the executor has started")
	}
	late, _ := linked(t, nil)
	a.mu.Lock()
	a.executors = append(a.executors, &executor{member: &member{link: late}})
	a.mu.Unlock()
	select {
	case warning := <-warnings:
		if !strings.Contains(warning, "executor 0") || !strings.Contains(warning, "no space left") {
			t.Errorf("got %s", warning)
		}
	case <-time.After(time.Minute):
		t.Error("the run goes on without an executor, and does not say so")
	}
}

func TestNextRunRemovesTheFolderOfAKilledOne(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	killed, unrelated := filepath.Join(temporary, folderPrefix+"1"), filepath.Join(temporary, folderPrefix+"notes")
	check(t, errors.Join(os.Mkdir(killed, 0o700), os.Mkdir(unrelated, 0o700), os.WriteFile(filepath.Join(killed, jarName), nil, 0o644)))
	var running []string
	for range 2 {
		a, err := playedCluster(t, "cat").application()
		check(t, err)
		jar := a.launcher.command.Args[slices.Index(a.launcher.command.Args, "pawl.Launcher")+1]
		running = append(running, jar)
	}
	for _, path := range append(running, unrelated, killed) {
		if _, err := os.Stat(path); (err != nil) != (path == killed) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
