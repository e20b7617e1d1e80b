package plan_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/blackhole"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/connectors/embedded"
	"github.com/pawl-sql/pawl/internal/connectors/filesystem"
	"github.com/pawl-sql/pawl/internal/connectors/print"
	"github.com/pawl-sql/pawl/internal/format/builtin"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/sql"
)

var update = flag.Bool("update", false, "rewrite the answers in testdata")

type idleLookup struct{}

func (idleLookup) Open(context.Context, connector.Task) (connector.Fetcher, error) {
	return nil, errors.New("planning must not connect")
}

// remote stands for a server that finds rows by key.
var remote = connector.Connector{
	Name:      "remote",
	Options:   []connector.Option{{Name: "url", Required: true, Doc: "the server"}, {Name: "pin", Secret: true}, {Name: "pool", Type: connector.IntOption}},
	NewLookup: func(connector.Table, connector.Probe) (connector.Lookup, error) { return idleLookup{}, nil },
}

func newSession(t *testing.T, out io.Writer, stored func() (map[string]string, error)) *plan.Session {
	store := embedded.New(filepath.Join(t.TempDir(), "store")).Connector()
	return plan.NewSession(plan.Config{
		Connectors: []connector.Connector{filesystem.Connector(builtin.Formats()), blackhole.Connector(), print.Connector(out, out), remote, bucketed, store},
		Stored:     store.Name, StoredTables: stored,
		Getenv: func(name string) (string, bool) { return "json", name == "FORMAT" },
		Notice: func(text string) { fmt.Fprintln(out, "notice:", text) },
	})
}

// prepare prints what each statement of a script comes to, and goes on after one that fails.
func prepare(session *plan.Session, out io.Writer, script string) {
	statements, err := sql.Parse("test.sql", script)
	if err != nil {
		fmt.Fprintln(out, err)
	}
	for _, statement := range statements {
		actions, err := session.Prepare(statement)
		if fault := (*sql.Error)(nil); errors.As(err, &fault) {
			fmt.Fprintln(out, err)
		} else if err != nil {
			fmt.Fprintln(out, "with no position:", err)
		}
		for _, action := range actions {
			switch action := action.(type) {
			case *plan.Job:
				fmt.Fprint(out, action.Explain())
			case *plan.Text:
				fmt.Fprint(out, action.Text)
			case *plan.Rows:
				fmt.Fprintln(out, strings.Join(contract.Lines(action.Batch), "\n"))
			case *plan.CreateStored:
				fmt.Fprintln(out, "store:", strings.Join(strings.Fields(action.DDL), " "))
			case *plan.DropStored:
				fmt.Fprintln(out, "drop:", action.Name)
			}
		}
	}
}

// TestScripts runs the cases of testdata/*.txt, each in a new session after testdata/tables.sql.
// A case is a script, a line "----" and the answer; a blank line ends it.
func TestScripts(t *testing.T) {
	tables, err := os.ReadFile("testdata/tables.sql")
	if err != nil {
		t.Fatal(err)
	}
	stored := func() (map[string]string, error) {
		return map[string]string{"kept": "CREATE TABLE `kept` (`id` INT, `v` STRING, PRIMARY KEY (`id`) NOT ENFORCED)"}, nil
	}
	files, _ := filepath.Glob("testdata/*.txt")
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			var cases []string
			for c := range strings.SplitSeq(strings.TrimSpace(string(text)), "\n\n") {
				script, want, _ := strings.Cut(c, "\n----")
				var out strings.Builder
				session := newSession(t, &out, stored)
				prepare(session, &out, string(tables))
				prepare(session, &out, script)
				got := strings.TrimRight("\n"+out.String(), "\n")
				if cases = append(cases, script+"\n----"+got); got != want && !*update {
					t.Errorf("%s\ngot:%s\nwant:%s", script, got, want)
				}
			}
			if *update {
				if err := os.WriteFile(file, []byte(strings.Join(cases, "\n\n")+"\n"), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

func TestScriptWithNoStoredTableLeavesTheStoreAlone(t *testing.T) {
	var out strings.Builder
	session := newSession(t, &out, func() (map[string]string, error) {
		t.Error("the stored tables were listed")
		return nil, nil
	})
	prepare(session, &out, `CREATE TABLE t (a INT) WITH ('connector' = 'blackhole'); CREATE VIEW v AS SELECT 1; INSERT INTO t TABLE v; DROP TABLE t`)
	if !strings.HasPrefix(out.String(), "Write t") {
		t.Error(out.String())
	}
}

func TestEachInsertMayJoinAsManyColumnsAsAQuery(t *testing.T) {
	view := "CREATE TABLE t (n INT) WITH ('connector' = 'blackhole'); CREATE VIEW pair AS SELECT 1 AS a, 2 AS b; CREATE VIEW v AS SELECT p.a FROM pair p"
	for i := range 900 { // which see 812,700 columns
		view += fmt.Sprintf(", pair p%d", i)
	}
	statements, err := sql.Parse("test.sql", view+"; EXECUTE STATEMENT SET BEGIN"+strings.Repeat(" INSERT INTO t TABLE v;", 3)+" END;"+
		"TABLE v UNION ALL TABLE v UNION ALL TABLE v")
	if err != nil {
		t.Fatal(err)
	}
	session := newSession(t, io.Discard, nil)
	for i, statement := range statements {
		if _, err := session.Prepare(statement); (i == len(statements)-1) != (err != nil) || err != nil && !strings.Contains(err.Error(), "the query is too large") {
			t.Errorf("statement %d: %v", i+1, err)
		}
	}
}

func TestPlanThatDoublesAtEachLevelIsRefused(t *testing.T) {
	views, sums := "CREATE VIEW v0 AS SELECT 1 AS x;", "CREATE TABLE v0 (x INT) WITH ('connector' = 'remote', 'url' = 'u');"
	for i := range 40 {
		views += fmt.Sprintf("CREATE VIEW v%d AS SELECT x FROM v%d UNION ALL SELECT x FROM v%[2]d;\n", i+1, i)
		sums += fmt.Sprintf("CREATE VIEW v%d AS SELECT x + x AS x FROM v%d;\n", i+1, i)
	}
	sums += "SELECT * FROM (SELECT PROCTIME() AS pt) JOIN v40 FOR SYSTEM_TIME AS OF pt ON x = 1"
	cases := "SELECT " + strings.Repeat("CASE ", 60) + "1" + strings.Repeat(" WHEN 1 THEN 2 WHEN 2 THEN 1 END", 60)
	for script, want := range map[string]string{views: "the statement is too large", sums: "the statement is too large", cases: "more than"} {
		var out strings.Builder
		if prepare(newSession(t, &out, nil), &out, script); !strings.Contains(out.String(), want) {
			t.Error(out.String())
		}
	}
}
