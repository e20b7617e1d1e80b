package cli_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/hinshun/vt10x"
	"golang.org/x/term"
)

const (
	up, left     = "\x1b[A", "\x1b[D"
	ctrlC, ctrlD = "\x03", "\x04"
	// atPrompt matches the end of a screen that waits for a statement.
	atPrompt = `\npawl>$`
)

func TestShellEditsAndCompletes(t *testing.T) {
	s := startShell(t, t.TempDir(), nil)
	s.send("CREATE TABLE orders (\rid INT, total INT, totem STRING);\r", `pawl> CREATE TABLE orders \(\n +id INT, total INT, totem STRING\);`+atPrompt)
	s.send("\x1b[200~INSERT INTO orders\r\tVALUES (1, 40, 'é;');\x1b[201~", `VALUES \(1, 40, 'é;'\);$`)
	s.send("\r", `1 row inserted`+atPrompt)

	s.send("sel\t * from or\t AS o where o.to\t", `pawl> SELECT \* from orders AS o where o.tot\n(?s:.*)total +totem`)
	s.send("a\t = 40 limit 1;\r", `\| +1 \| +40 \| é; +\|(?s:.*)1 row`+atPrompt)

	// The cursor goes up into an earlier line, and stays in place among wide characters.
	s.send("SELECT 'ab'\r     AS text;"+up+"\x05"+left+left+"日本\r", `\| a日本b +\|(?s:.*)`+atPrompt)
	s.send("SELECT 'dropped"+ctrlC, `dropped.*`+atPrompt)
	s.send("SELECT nothing;\r", `error: prompt:1:8: no column "nothing"(?s:.*)`+atPrompt)
	s.send("help\r", `Ctrl-R(?s:.*)`+atPrompt)

	// On the screen's last line, a statement of several must scroll what is above it.
	s.send("SELECT 1\r+ 2\r+ 3 AS six;", `history file.\npawl> SELECT 1\n +\+ 2\n +\+ 3 AS six;$`)
	s.send("\r", `\| +6 \|(?s:.*)`+atPrompt)
	s.send("SET 'pawl.b\t", `1 row\npawl> SET 'pawl.batch.\n(?s:.*)'pawl.batch.max-rows'`)
	s.send("\t", `1 row\npawl> SET 'pawl.batch.interval'\n`)
	s.send(" = '2 s';\r", `1 row\npawl> SET 'pawl.batch.interval' = '2 s';`+atPrompt)
	s.leave(ctrlD)
}

func TestShellKeepsHistoryBetweenSessions(t *testing.T) {
	folder := t.TempDir()
	s := startShell(t, folder, nil)
	s.send("SELECT 6 * 7\rAS answer;\r", `42(?s:.*)`+atPrompt)
	s.send("CREATE TABLE t (n INT) WITH ('connector' = 'jdbc', 'password' = 'hunter2');\r", `hunter2'\);`+atPrompt)
	s.send(up, `hunter2'\);\npawl> .*hunter2'\);$`)
	s.send(ctrlC, atPrompt)
	s.leave("quit\r")

	s = startShell(t, folder, nil)
	s.send(up, `pawl> SELECT 6 \* 7\n +AS answer;$`)
	s.send("\r", `42(?s:.*)`+atPrompt)
	s.send("\x12answ", `pawl> SELECT 6 \* 7`)
	if err := s.command.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	s.leave("")
}

func TestCtrlCEndsTheQueryAndNotTheShell(t *testing.T) {
	s := startShell(t, t.TempDir(), nil)
	s.send("CREATE TABLE t (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100', 'fields.n.min' = '0', 'fields.n.max' = '99');\r", `;`+atPrompt)
	s.send("SELECT n FROM t; SELECT 'never';\r", `\| \+I \| +\d+ \|`)
	s.send(ctrlC, `\d+ rows?\nStopped.`+atPrompt)

	// A result that changes is one table, redrawn below the statement.
	table := `GROUP BY n % 2;\n\+-.*\n\| k \| +rows_ \|\n\+-.*\n\| 0 \| +\d\d+ \|\n\| 1 \| +\d\d+ \|\n\+-.*\n2 rows`
	s.send("SELECT n % 2 AS k, COUNT(*) AS rows_ FROM t GROUP BY n % 2;\r", table+`$`)
	s.send(ctrlC, table+`\nStopped.`+atPrompt)
	s.send("SELECT n, COUNT(*) FROM t GROUP BY n;\r", `\n17 rows of \d\d+$`)
	s.send(ctrlC, `Stopped.`+atPrompt)
	s.leave(ctrlD)
}

func TestShellKeepsItsPromptOutOfTheResults(t *testing.T) {
	for _, kind := range []string{"xterm", "dumb"} {
		var results strings.Builder
		s := startShell(t, t.TempDir(), func(command *exec.Cmd) {
			command.Args, command.Env, command.Stdout = append(command.Args, "--format", "csv"), append(command.Env, "TERM="+kind), &results
		})
		s.send("SELECT 1\rAS one;\r", `(?s)one;.*pawl>$`)
		if s.leave("exit\r"); results.String() != "one\n1\n" {
			t.Errorf("on a terminal of type %s the results are %q", kind, results.String())
		}
	}
}

// shell is pawl sql on a pseudo-terminal, whose screen an emulator keeps.
type shell struct {
	t        *testing.T
	command  *exec.Cmd
	terminal *os.File
	cooked   term.State
	screen   vt10x.Terminal
}

func startShell(t *testing.T, folder string, adjust func(*exec.Cmd)) *shell {
	t.Helper()
	const width, height = 120, 24
	s := &shell{t: t, command: exec.Command("pawl", "sql"), screen: vt10x.New(vt10x.WithSize(width, height))}
	s.command.Dir = folder
	s.command.Env = append(os.Environ(), "TERM=xterm", "INPUTRC="+os.DevNull, "PAWL_HISTORY="+filepath.Join(folder, "history"))
	if adjust != nil {
		adjust(s.command)
	}
	s.cooked = freshTerminalState(t)
	var err error
	if s.terminal, err = pty.StartWithSize(s.command, &pty.Winsize{Cols: width, Rows: height}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = s.command.Process.Kill() // it has ended, unless the test failed
		s.terminal.Close()
	})
	go func() {
		for output := bufio.NewReader(s.terminal); s.screen.Parse(output) == nil; {
		}
	}()
	s.send("", atPrompt)
	return s
}

func freshTerminalState(t *testing.T) term.State {
	t.Helper()
	terminal, device, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	defer device.Close()
	state, err := term.GetState(int(terminal.Fd()))
	if err != nil {
		t.Fatal(err)
	}
	return *state
}

// send types keys, and waits until the screen matches a pattern.
func (s *shell) send(keys, pattern string) {
	s.t.Helper()
	if _, err := s.terminal.WriteString(keys); err != nil {
		s.t.Fatal(err)
	}
	want := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		lines := strings.Split(s.screen.String(), "\n")
		for i := range lines {
			lines[i] = strings.TrimRight(lines[i], " ")
		}
		screen := strings.TrimSpace(strings.Join(lines, "\n"))
		if want.MatchString(screen) {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("after %q the screen does not match %s:\n%s", keys, pattern, screen)
		}
	}
}

// leave types keys, after which the shell must end well and leave the terminal as it found it.
func (s *shell) leave(keys string) {
	s.t.Helper()
	s.send(keys, "")
	defer time.AfterFunc(time.Minute, func() { _ = s.command.Process.Kill() }).Stop()
	if err := s.command.Wait(); err != nil {
		s.t.Fatal(err)
	}
	if state, err := term.GetState(int(s.terminal.Fd())); err != nil || *state != s.cooked {
		s.t.Errorf("the terminal is left in another mode: %v", err)
	}
}
