package cli_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
)

// A block that creates no table is planned over those of testdata/manual-tables.sql.
func TestManualSQLIsPlanned(t *testing.T) {
	usualTables := readFromRoot(t, "internal/cli/testdata/manual-tables.sql")
	for name, page := range manualPages(t) {
		for _, script := range blocks(page, "sql") {
			for _, variable := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(script, -1) {
				t.Setenv(variable[1], "value")
			}
			if !strings.Contains(script, "CREATE TABLE") {
				script = usualTables + script
			}
			folder := t.TempDir()
			if err := os.WriteFile(filepath.Join(folder, "block.sql"), []byte(script), 0o644); err != nil {
				t.Fatal(err)
			}
			if p := clitest.Start(t, folder, "explain", "block.sql"); p.Wait() != 0 {
				t.Errorf("%s: %s", name, p.Stderr())
			}
		}
	}
}

func TestManualFirstCommandPrintsWhatIsShown(t *testing.T) {
	readme := readFromRoot(t, "README.md")
	command, _, _ := strings.Cut(blocks(readme, "sh")[0], "\n")
	openTerminal(t).expect(strings.Replace(command, "go run ./cmd/pawl", "pawl", 1), blocks(readme, "text")[0])
}

func TestManualTutorial(t *testing.T) {
	session := "\n" + strings.Join(blocks(readFromRoot(t, "docs/tutorial.md"), "console"), "")
	steps := strings.Split(session, "\n$ ")[1:]
	if len(steps) == 0 {
		t.Fatal("the tutorial has no commands")
	}
	terminal := openTerminal(t)
	for _, step := range steps {
		command, shown, _ := strings.Cut(step, "\n")
		terminal.expect(command, shown)
	}
}

// terminal is a shell in a folder that has the repository's examples.
type terminal struct {
	t         *testing.T
	typed     io.Writer
	exitCodes *bufio.Scanner
}

func openTerminal(t *testing.T) terminal {
	if _, err := exec.LookPath("bash"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("the manual's commands need bash")
	}
	shell := exec.Command("bash")
	shell.Dir, shell.SysProcAttr = t.TempDir(), &syscall.SysProcAttr{Setpgid: true}
	if err := os.CopyFS(filepath.Join(shell.Dir, "examples"), os.DirFS(repository+"examples")); err != nil {
		t.Fatal(err)
	}
	typed, err := shell.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	exitCodes, err := shell.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) // with any job that is left in the background
		_ = shell.Wait()
	})
	return terminal{t, typed, bufio.NewScanner(exitCodes)}
}

var (
	onlyLooks  = regexp.MustCompile(`^(cat |pawl status |pawl sql .*'SELECT )`)
	killNotice = regexp.MustCompile(`(?m)^.* Killed\b.*\n`)
)

// expect runs a command, and compares all that it prints with shown, in which … stands for any text
// on a line. A command that only looks is repeated until a job in the background has caught up.
func (term terminal) expect(command, shown string) {
	term.t.Helper()
	shown = strings.TrimSpace(shown)
	want := regexp.MustCompile(`\A` + strings.ReplaceAll(regexp.QuoteMeta(shown), "…", ".*") + `\z`)
	output := filepath.Join(term.t.TempDir(), "output")
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if _, err := fmt.Fprintf(term.typed, "{ %s\n} </dev/null >'%s' 2>&1; echo $?\n", command, output); err != nil || !term.exitCodes.Scan() {
			term.t.Fatalf("the shell ended at: %s", command)
		}
		printed, err := os.ReadFile(output)
		if err != nil {
			term.t.Fatal(err)
		}
		got, exitCode := strings.TrimSpace(killNotice.ReplaceAllString(string(printed), "")), term.exitCodes.Text()
		if want.MatchString(got) && (exitCode != "0") == strings.Contains(shown, "error: ") {
			return
		}
		if !onlyLooks.MatchString(command) || time.Now().After(deadline) {
			term.t.Fatalf("$ %s\nexited %s, and printed:\n%s\n\nThe manual shows:\n%s", command, exitCode, got, shown)
		}
	}
}
