package verify_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract/process"
	"github.com/pawl-sql/pawl/internal/testserver"
	"github.com/pawl-sql/pawl/internal/verify"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// ownFolder returns a folder that holds a user's file, and is also the temporary one.
func ownFolder(t *testing.T) (folder string, list func() []string) {
	folder = t.TempDir()
	t.Setenv("TMPDIR", folder)
	if err := os.WriteFile(filepath.Join(folder, "own.csv"), []byte("1\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	return folder, func() []string {
		names, err := fs.Glob(os.DirFS(folder), "*")
		if err != nil {
			t.Fatal(err)
		}
		return names
	}
}

func TestEmbedded(t *testing.T) {
	_, list := ownFolder(t)
	process.Verify(t, "'partitions' = '2'", list)
}

func TestFiles(t *testing.T) {
	for _, format := range []string{"csv", "parquet"} {
		t.Run(format, func(t *testing.T) {
			folder, list := ownFolder(t)
			t.Setenv("DATA", folder)
			process.Verify(t, "'connector' = 'filesystem', 'path' = '${DATA}/not/yet', 'format' = '"+format+"'", list)
			if len(list()) != 1 {
				t.Errorf("the folder is left with %q", list())
			}
		})
	}
}

func TestASignalRemovesAllThatWasMade(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGHUP} {
		folder, list := ownFolder(t)
		p := clitest.Start(t, folder, "verify", "--with", "connector=filesystem", "--with", "path=.", "--kills", "0", "--freezes", "60000")
		p.Await("a run to commit", func() bool {
			counts, _ := filepath.Glob(filepath.Join(folder, "_pawl_verify_*", "counts", "_pawl"))
			return len(counts) > 0
		})
		p.Signal(signal)
		if code := p.Wait(); code != 1 || p.Stdout() != "" || !strings.Contains(p.Stderr(), "stopped before") || len(list()) != 1 {
			t.Errorf("after %v: exit %d, and the folder is left with %q:\n%s%s", signal, code, list(), p.Stdout(), p.Stderr())
		}
	}
}

func TestMistakes(t *testing.T) {
	folder, list := ownFolder(t)
	const login = "'connector' = 'jdbc', 'password' = 'hunter2', 'url' = "
	for _, c := range []struct {
		with string
		code int
		says string
	}{
		{"connector=kafak", 2, `did you mean "kafka"`},
		{"connector=print", 2, "none of the sinks that promise exactly once"},
		{"connector=filesystem", 2, "option 'path': it is required"},
		{"connector=mongodb", 2, "it is required"},
		{"hunter2", 2, "NAME=VALUE"},
		{"'password' = 'hunter2' 'url'", 2, "--with:"},
		{"'partitions' = '2'); DROP TABLE a; CREATE TABLE b WITH ('partitions' = '2'", 2, "only the inside"},
		{login + "'${NOT_SET}'", 2, "NOT_SET is not set"},
		{login + "'jdbc:postgresql://127.0.0.1/shop', 'usrname' = 'me'", 2, `did you mean "username"`},
		{login + "'jdbc:postgresql://" + hangingUp(t) + "/shop'", 1, "connect to jdbc:postgresql://127.0.0.1"},
	} {
		p := clitest.Start(t, folder, "verify", "--with", c.with)
		if code := p.Wait(); code != c.code || !strings.Contains(p.Stderr(), c.says) || strings.Contains(p.Stderr(), "hunter2") || len(list()) != 1 {
			t.Errorf("%s: exit %d, and the folder is left with %q:\n%s", c.with, code, list(), p.Stderr())
		}
	}
}

// hangingUp returns the address of a server that is down.
func hangingUp(t *testing.T) string {
	relay, err := testserver.NewRelay(testserver.Framing{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(relay.Close)
	return relay.Address()
}

func TestASecretIsOnNoChildsCommandLine(t *testing.T) {
	folder, _ := ownFolder(t)
	const spy = `echo "$@" >>"$0/arguments"; cat >>"$0/input"; exit 3`
	trial, err := verify.New(verify.Config{
		Pawl:    []string{"sh", "-c", spy, folder},
		Options: map[string]string{"connector": "redis", "host": "127.0.0.1", "password": "hunter2"},
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := trial.Kill(t.Context()); err == nil || !strings.Contains(err.Error(), "ended by itself, with exit status 3") {
		t.Errorf("a run that fails gave %v", err)
	}
	for name, holds := range map[string]bool{"arguments": false, "input": true} {
		text, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil || strings.Contains(string(text), "hunter2") != holds {
			t.Errorf("the run's %s: %v\n%s", name, err, text)
		}
	}
}

// TestDamageIsCounted changes the tables behind the job's back.
func TestDamageIsCounted(t *testing.T) {
	for damage, want := range map[string]verify.Result{
		"INSERT INTO copies VALUES (3), (3), (5)": {Rows: 124, Repeated: 3},
		"DROP TABLE copies":                       {Rows: 124, Lost: 100},
		"INSERT INTO counts VALUES (70, 5)":       {Rows: 124, Miscounted: 4},
	} {
		trial, err := verify.New(verify.Config{Pawl: []string{"pawl"}, Store: t.TempDir()})
		if err == nil {
			err = trial.Create(t.Context())
		}
		if err != nil {
			t.Fatal(err)
		}
		if r, err := trial.Audit(t.Context()); err != nil || r.Rows != 100 || !r.ExactlyOnce() {
			t.Fatalf("before the damage: %+v, %v", r, err)
		}
		clitest.Run(t, trial.Folder(), "sql", "--store", "store", "-e", damage)
		r, err := trial.Audit(t.Context())
		if err != nil || r.ExactlyOnce() || r != want {
			t.Errorf("after %s: %+v, %v", damage, r, err)
		}
		if err := trial.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestARowThatWasNeverWrittenIsNamed(t *testing.T) {
	for _, row := range []string{"-1", "3", "x"} {
		if _, _, err := verify.Tally([]byte("id\n0\n"+row+"\n"), 3); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("%q", row)) {
			t.Errorf("%s gave %v", row, err)
		}
	}
}
