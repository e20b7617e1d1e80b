package filesystem

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
)

// A receipt holds all but large output, so these sinks are made to stage early. Each commit rolls
// its parts, which leaves only the writers' files in the staging folder.
func TestStagedFilesContract(t *testing.T) {
	contract.Sinks{New: func(t *testing.T, table connector.Table) contract.Destination {
		root := t.TempDir()
		table = at(table, root, with{rolloverOption: "0 s"})
		staged := func(job string) []string {
			return must(filepath.Glob(filepath.Join(newJournal(disk{}, root, job).staging, "*")))
		}
		return contract.Destination{
			Open: func(connector.Feed) connector.Sink {
				s := sinkOn(vfs.Default, table)
				s.(*sink).spillAt = 16 << 10
				return s
			},
			Visible: func() []connector.Batch { return readAll(t, table) },
			Staged:  func(job string) int { return len(staged(job)) },
			Lose:    func(job string) { check(t, os.Remove(staged(job)[0])) },
		}
	}}.Test(t)
}

func TestWorkersThatSeeOtherFilesAreToldSo(t *testing.T) {
	here := t.TempDir()
	table, elsewhere := tableAt(here, nil), tableAt(t.TempDir(), with{movedOption: here})
	rows := contract.Rows(fields, []any{1, strings.Repeat("x", 100)})
	run := contract.Open(t, sinkOn(vfs.Default, table), "job").Claim()
	run.Write(rows)
	err := run.Remotely(func() connector.Sink { return sinkOn(vfs.Default, elsewhere) }).TryWrite(rows)
	wantError(t, err, "same absolute path")
	check(t, run.Close())

	_, _, err = reader(t, table, nil).Remotely(func() connector.Source { return sourceOf(elsewhere, connector.Scan{}) }).Next()
	if wantError(t, err, "same absolute path"); !errors.Is(err, os.ErrNotExist) {
		t.Fatalf("the read gave %v", err)
	}
}
