package simulation

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// plantedBug breaks a rule of the protocol by an edit of the real code, which only this test compiles.
// In the new text, PLANTED holds when the bug is chosen and OLD is the text that it replaces.
type plantedBug struct{ name, file, old, new string }

const commitAtHome = "return c.home.commit(c.ctx, b.txn, b.Attempt, changes, to)"

// commitInTwo commits first without what leaveOut removes, and then that.
func commitInTwo(leaveOut string) string {
	return `if PLANTED {
		first, partial, rest := changes, to, connector.Commit{}
		` + leaveOut + `
		if err := c.home.commit(c.ctx, b.txn, b.Attempt, first, partial); err != nil { return err }
		txn, err := c.home.ledger.Begin(c.ctx, b.Attempt+"-rest")
		if err != nil { return err }
		return c.home.commit(c.ctx, txn, b.Attempt+"-rest", rest, to)
	}; OLD`
}

var plantedBugs = []plantedBug{
	{"no fence", "commit/book.go", "c.Expect = b.version",
		"if PLANTED { if stored, err := b.ledger.Load(ctx); err == nil { b.version = stored.Version } }; OLD"},
	{"no fence in the embedded store", "store/commit.go", "size := c.size()", "if PLANTED { c.Conditions = nil }; OLD"},
	{"offsets outside the transaction", "commit/coordinator.go", commitAtHome, commitInTwo("partial.Offsets = c.durable.Offsets")},
	{"state outside the transaction", "commit/coordinator.go", commitAtHome, commitInTwo(`if !to.hasParcels() {
		partial.Progress, first.Put, first.Delete, rest.Put, rest.Delete = c.durable.Progress, nil, nil, changes.Put, changes.Delete }`)},
	{"an unknown outcome taken as failure", "commit/coordinator.go", "c.durable, c.durableBatch = at,",
		"if PLANTED && c.sealed != nil { at = c.durable }; OLD"},
	{"a write retried in place", "run/writer.go", "faults, err := o.staging.Write(ctx, rows)",
		"OLD; if PLANTED && err != nil { faults, err = o.staging.Write(ctx, rows) }"},
	{"no sync", "store/database.go", "d.logged += batch.Len()", "OLD; if PLANTED { return d.db.Apply(batch, pebble.NoSync) }"},
	{"an outbox entry resumed from its start", "commit/follower.go", "f.claimedUnder = epoch", "OLD; if PLANTED { f.done.Rows = 0 }"},
	{"a consumer moved before the commit", "commit/coordinator.go", "c.acknowledged, c.acknowledging = c.durableBatch, true",
		"OLD; if PLANTED { defer func(was position) { c.durable = was }(c.durable); c.durable = c.ahead }"},
}

const plantedVariable = "PAWL_PLANTED_BUG"

// One binary holds all the bugs, and each is switched on in turn.
func TestPlantedBugsAreCaught(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	binary := filepath.Join(folder, "planted.test")
	if out, err := exec.Command("go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-overlay", plant(t, folder), "-o", binary).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	simulate := func(bug, seeds string) ([]byte, error) {
		command := exec.Command(binary, "-test.run", "^TestSimulation$", "-seeds", seeds)
		command.Env = append(os.Environ(), plantedVariable+"="+bug)
		return command.CombinedOutput()
	}
	if out, err := simulate("", "100"); err != nil {
		t.Fatalf("with no bug switched on: %v\n%s", err, out)
	}
	table := "| Planted bug | First seed that shows it | Violation |\n|---|--:|---|\n"
	for _, bug := range plantedBugs {
		out, _ := simulate(bug.name, "3000") // what it printed decides
		caught := regexp.MustCompile(`: seed (\d+): (.*)`).FindSubmatch(out)
		if caught == nil || strings.Contains(string(caught[2]), "internal error") {
			t.Errorf("%q was not caught:\n%s", bug.name, out)
			continue
		}
		table += fmt.Sprintf("| %s | %s | %s |\n", bug.name, caught[1], caught[2])
	}
	t.Log("\n" + table)
}

// plant writes the edited files, and returns the overlay that has the compiler read them.
func plant(t *testing.T, folder string) string {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	texts := map[string]string{}
	for _, bug := range plantedBugs {
		path, err := filepath.Abs(filepath.Join("..", bug.file))
		check(err)
		if texts[path] == "" {
			text, err := os.ReadFile(path)
			check(err)
			texts[path] = string(text)
		}
		if n := strings.Count(texts[path], bug.old); n != 1 {
			t.Fatalf("%s holds %q %d times: plant %q anew", bug.file, bug.old, n, bug.name)
		}
		edit := strings.NewReplacer("PLANTED", fmt.Sprintf("(plantedBug == %q)", bug.name), "OLD", bug.old).Replace(bug.new)
		texts[path] = strings.Replace(texts[path], bug.old, edit, 1)
		texts[filepath.Join(filepath.Dir(path), "planted.go")] = fmt.Sprintf(
			"package %s\nimport \"os\"\nvar plantedBug = os.Getenv(%q)\n", filepath.Dir(bug.file), plantedVariable)
	}
	replace := map[string]string{}
	for path, text := range texts {
		replace[path] = filepath.Join(folder, fmt.Sprintf("%d.go", len(replace)))
		check(os.WriteFile(replace[path], []byte(text), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	check(err)
	path := filepath.Join(folder, "overlay.json")
	check(os.WriteFile(path, overlay, 0o600))
	return path
}
