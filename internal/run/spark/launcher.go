package spark

import (
	"bufio"
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode/utf16"
)

// launcherJar is made of the Java in launcher/ by: go test ./internal/run/spark -run Jar -update
//
//go:embed launcher.jar
var launcherJar []byte

// answerPrefix marks our lines among whatever else a process prints.
const answerPrefix = "pawl: "

// loadDefaultsFlag came with Spark 4.0.
const loadDefaultsFlag = "--load-spark-defaults"

// launcher is spark-submit running Launcher.java, which ends when this process does.
type launcher struct {
	// events holds the launcher's lines, and is closed once it has ended.
	events   chan string
	command  *exec.Cmd
	commands io.WriteCloser
	ended    chan struct{}
	log      tail
}

func findSparkSubmit() (string, error) {
	if home := os.Getenv("SPARK_HOME"); home != "" {
		path, err := exec.LookPath(filepath.Join(home, "bin", "spark-submit"))
		if err != nil {
			return "", fmt.Errorf("SPARK_HOME is %s, which has no bin/spark-submit", home)
		}
		return path, nil
	}
	path, err := exec.LookPath("spark-submit")
	if err != nil {
		return "", errors.New("--spark needs Spark 4: set SPARK_HOME, or put spark-submit on the PATH")
	}
	return path, nil
}

func launch(config Config, memory int64) (_ *launcher, err error) {
	submit, err := findSparkSubmit()
	if err != nil {
		return nil, err
	}
	folder, remove, err := newFolder()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			remove()
		}
	}()
	// Settings go by a file, since anyone may read a command line and some of Spark's are secret.
	program, jar, settings := filepath.Join(folder, programName()), filepath.Join(folder, jarName), filepath.Join(folder, "spark.properties")
	if err := errors.Join(copyProgram(program), os.WriteFile(jar, launcherJar, 0o644), os.WriteFile(settings, properties(config.Settings), 0o600)); err != nil {
		return nil, err
	}
	l := &launcher{events: make(chan string), ended: make(chan struct{})}
	if config.has("spark.log.level") {
		l.log.copy = config.Stderr
	}
	l.command = exec.Command(submit, "--master", config.Master, "--deploy-mode", "client", "--properties-file", settings,
		loadDefaultsFlag, "--class", "pawl.Launcher", jar, program, strconv.FormatInt(memory>>20, 10))
	l.command.Env = append(defaultEnvironment(config.Master, submit), os.Environ()...) // the last of a name counts
	// In a group of its own, Spark outlasts a Ctrl-C for as long as the open batch needs.
	l.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	output, printed := io.Pipe()
	l.command.Stdout, l.command.Stderr, l.command.WaitDelay = printed, &l.log, time.Second
	if l.commands, err = l.command.StdinPipe(); err != nil {
		return nil, err
	}
	if err := l.command.Start(); err != nil {
		return nil, err
	}
	go l.read(output)
	go func() {
		_ = l.command.Wait() // its last words say more than its exit code
		remove()
		printed.Close()
		close(l.ended)
	}()
	return l, nil
}

func defaultEnvironment(master, submit string) (variables []string) {
	if strings.HasPrefix(master, "local") {
		variables = append(variables, "SPARK_LOCAL_IP=127.0.0.1")
	}
	// The spark-submit of pip and conda asks Python where Spark is.
	if python, err := exec.LookPath(filepath.Join(filepath.Dir(submit), "python3")); err == nil {
		variables = append(variables, "PYSPARK_DRIVER_PYTHON="+python)
	}
	return variables
}

// programName keeps this program's name, which it may act on, if that is safe in a URI.
func programName() string {
	if name := filepath.Base(os.Args[0]); regexp.MustCompile(`^\w[\w.-]*$`).MatchString(name) {
		return name
	}
	return "pawl"
}

// copyProgram makes the copy that executors fetch, which an upgrade during the run cannot change.
func copyProgram(to string) error {
	from, err := os.Open("/proc/self/exe")
	if err != nil {
		var path string
		if path, err = os.Executable(); err == nil {
			from, err = os.Open(path)
		}
	}
	if err != nil {
		return err
	}
	defer from.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	return errors.Join(err, file.Close())
}

// properties writes a Java properties file, with every sign escaped.
func properties(settings []Setting) (text []byte) {
	escape := func(s string) {
		for _, unit := range utf16.Encode([]rune(s)) {
			if unit == '.' || '0' <= unit && unit <= '9' || 'a' <= unit|' ' && unit|' ' <= 'z' {
				text = append(text, byte(unit))
			} else {
				text = fmt.Appendf(text, `\u%04x`, unit)
			}
		}
	}
	for _, s := range settings {
		escape(s.Key)
		text = append(text, '=')
		escape(s.Value)
		text = append(text, '\n')
	}
	return text
}

func (l *launcher) read(output io.Reader) {
	defer close(l.events)
	for lines := bufio.NewReader(output); ; {
		line, err := lines.ReadString('\n')
		if event, ours := strings.CutPrefix(line, answerPrefix); ours {
			l.events <- strings.TrimSpace(event)
		} else if line != "\n" {
			_, _ = io.WriteString(&l.log, line)
		}
		if err != nil {
			return
		}
	}
}

// ending is the error of a Spark that has ended so. For common mistakes, Spark's last words are beside the point.
func (l *launcher) ending(said string) error {
	switch {
	case l.log.holds("Unrecognized option: " + loadDefaultsFlag):
		return transient("%s is older than Spark 4, which --spark needs; set SPARK_HOME to a newer one", l.command.Path)
	case l.log.holds("UnsupportedClassVersionError"):
		said = "Spark 4 needs Java 17 or later; set JAVA_HOME to one"
	case l.log.holds("All masters are unresponsive"):
		said = "Spark's master does not answer; check the address in --spark, and that the master runs the same release as spark-submit"
	}
	return transient("%s%s", said, &l.log)
}

// send fails only if the launcher has ended, which events tells.
func (l *launcher) send(line string) { _, _ = io.WriteString(l.commands, line+"\n") }

// stopPatience is more than the launcher gives Spark to stop.
const stopPatience = 30 * time.Second

// stop returns once Spark has ended.
func (l *launcher) stop() {
	l.commands.Close()
	select {
	case <-l.ended:
	case <-time.After(stopPatience):
		_ = syscall.Kill(-l.command.Process.Pid, syscall.SIGKILL) // it may just have ended
		<-l.ended
	}
}

// tail keeps the end of Spark's log.
type tail struct {
	mu   sync.Mutex
	text []byte
	// copy, if set, gets all of it.
	copy io.Writer
}

func (t *tail) Write(text []byte) (int, error) {
	const kept = 64 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text = append(t.text, text...); len(t.text) > 2*kept {
		t.text = slices.Delete(t.text, 0, len(t.text)-kept)
	}
	if t.copy != nil {
		_, _ = t.copy.Write(text) // Spark must not stall on it
	}
	return len(text), nil
}

func (t *tail) holds(words string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return bytes.Contains(t.text, []byte(words))
}

var logNoise = regexp.MustCompile(`^\s+(at |\.\.\. )| INFO |^WARNING: Using incubator|log4j profile|log level|NativeCodeLoader|^\s*$`)

// String gives the last few complaints, each on a new line.
func (t *tail) String() string {
	const shown = 6
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := slices.Compact(slices.DeleteFunc(strings.Split(string(t.text), "\n"), logNoise.MatchString))
	var text strings.Builder
	for _, line := range lines[max(len(lines)-shown, 0):] {
		fmt.Fprintf(&text, "\n  spark: %.400s", line)
	}
	return text.String()
}
