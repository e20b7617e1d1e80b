package process

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/scratch"
)

// Verify runs pawl verify on a sink's options. It must find each row once, and leave nothing behind.
// holdings names the system's tables, and the jobs that it has a checkpoint or a blob of.
func Verify(t *testing.T, with string, holdings func() []string) {
	t.Helper()
	before := holdings()
	said := clitest.Run(t, t.TempDir(), "verify", "--kills", "3", "--freezes", "1", "--seed", "1", "--with", with)
	if !regexp.MustCompile(`^[1-9]\d{2,} rows through 3 kills and 1 freezes: 0 lost, 0 repeated, 0 miscounted\n$`).MatchString(said) {
		t.Errorf("pawl verify printed %q", said)
	}
	// A cluster may take a moment to tell of a removal.
	isScratch := func(name string) bool { return strings.Contains(name, scratch.Mark) }
	after := holdings()
	for deadline := time.Now().Add(30 * time.Second); slices.ContainsFunc(after, isScratch); after = holdings() {
		if time.Sleep(50 * time.Millisecond); time.Now().After(deadline) {
			t.Fatalf("pawl verify left some of its own among %q", after)
		}
	}
	for _, name := range before {
		if !slices.Contains(after, name) {
			t.Errorf("pawl verify removed %s", name)
		}
	}
}
