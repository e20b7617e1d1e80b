package ytsaurus_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/contract/process"
	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/wire"
)

func TestOperating(t *testing.T) {
	s := localSite(t)
	options := func(name string) string {
		return fmt.Sprintf("'connector' = 'ytsaurus', 'proxy' = '%s', 'path' = '%s/%s'", s.options["proxy"], s.folder, name)
	}
	schema := wire.Schema{{Name: "n", Type: wire.Of("utf8").Optional()}, {Name: wire.Timestamp, Type: wire.Of("uint64").Optional()}}
	check(t, s.admin.Ensure(t.Context(), s.folder+"/events", schema, nil))
	consumer := s.folder + "/consumer"
	process.Queue{
		Write: options("events"), Read: options("events") + ", 'consumer' = '" + consumer + "'", Letters: options("letters"), Timed: true,
		Consumer: func() string {
			if !must(client.Call(t.Context(), s.admin, api.ExistsNode, api.Path{Path: consumer})).Body.Exists {
				return ""
			}
			query := "CREATE TABLE c (`offset` BIGINT) WITH (" + options("consumer") + "); SELECT * FROM c"
			return strings.Fields(clitest.Run(t, t.TempDir(), "sql", "--until-drained", "--format", "csv", "-e", query))[1]
		},
	}.Test(t)
}

func TestResettingBringsAConsumerThatIsAheadBack(t *testing.T) {
	s, folder := localSite(t), t.TempDir()
	table := func(name, more string) string {
		return fmt.Sprintf("CREATE TABLE %s (n INT) WITH ('connector' = 'ytsaurus', 'proxy' = '%s', 'path' = '%s/%[1]s', 'checkpoint-path' = '%[3]s/pawl'%s);\n",
			name, s.options["proxy"], s.folder, more)
	}
	tables := table("events", ", 'consumer' = '"+s.folder+"/consumer'") + table("copies", "") + table("others", "")
	check(t, os.WriteFile(filepath.Join(folder, "job.sql"), []byte(tables+"INSERT INTO copies SELECT * FROM events"), 0o644))
	sql := func(text string) string {
		return clitest.Run(t, folder, "sql", "--until-drained", "--format", "csv", "-e", tables+text)
	}
	sql("INSERT INTO events VALUES (1); INSERT INTO copies SELECT * FROM events")
	sql("INSERT INTO events VALUES (2); INSERT INTO others SELECT * FROM events")
	for _, command := range []string{"check", "run"} {
		p := clitest.Start(t, folder, command, "job.sql", "--until-drained")
		if p.Wait() != 1 || !strings.Contains(p.Stderr(), "pawl reset --to-offset 0=2 (skips) or 0=1 (skips nothing)") {
			t.Fatalf("pawl %s said:\n%s", command, p.Stderr())
		}
	}
	clitest.Run(t, folder, "reset", "job.sql", "--to-offset", "0=1", "--yes")
	clitest.Run(t, folder, "run", "job.sql", "--until-drained")
	if got := sql("SELECT * FROM copies"); got != "n\n1\n2\n" {
		t.Errorf("the copies are %q", got)
	}
}
