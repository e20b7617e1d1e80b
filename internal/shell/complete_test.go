package shell

import (
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/results"
	"github.com/pawl-sql/pawl/internal/sql"
)

func newSession(t *testing.T) *engine.Engine {
	t.Helper()
	e, err := engine.New(engine.Config{Store: t.TempDir(), Style: results.Table, Stdout: io.Discard, Stderr: io.Discard})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.Close() })
	statements, err := sql.Parse("", "CREATE TABLE orders (order_id INT, total INT, `from` STRING, `unit price` INT);"+
		"CREATE VIEW customers AS SELECT 1 AS id, 'x' AS town")
	if err == nil {
		err = e.Run(t.Context(), statements)
	}
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestCompletion(t *testing.T) {
	e := newSession(t)
	// A | marks the cursor.
	for text, want := range map[string]string{
		"sel|":                                  "SELECT",
		"SELECT 1; de|":                         "DESCRIBE",
		"SELECT * FROM |":                       "customers orders",
		"INSERT INTO or|":                       "orders",
		"SELECT tot| FROM orders":               "total",
		"SELECT tow| FROM orders":               "",
		"SELECT tow|":                           "town",
		"SELECT | FROM orders":                  "order_id total `from` `unit price`",
		"SELECT * FROM orders WHERE `un|":       "`unit price`",
		"SELECT c.| FROM orders o, customers c": "id town",
		"SELECT * FROM orders AS o JOIN customers AS c ON o.t|": "total",
		"SELECT * FROM orders WHERE orders.o|":                  "order_id",
		"SELECT * FROM orders wher|":                            "WHERE",
		"SELECT 1 + char_l|":                                    "CHAR_LENGTH",
		"SELECT 'sel|":                                          "",
		"SET 'pawl.batch.|":                                     "'pawl.batch.interval' 'pawl.batch.max-rows'",
		"SET 'execution.runtime-mode' = 'b|":                    "'batch'",
		"CREATE TABLE t (n INT) WITH ('conn|":                   "'connector'",
		"CREATE TABLE t (n INT) WITH ('connector' = 'files|":    "'filesystem'",
		"CREATE TABLE t (n INT) WITH ('connector' = 'filesystem', 'format' = 'csv', 'csv.field-d|": "'csv.field-delimiter'",
	} {
		before, after, _ := strings.Cut(text, "|")
		var got []string
		for _, choice := range complete(e, before, after).list {
			got = append(got, choice.text)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestAnyTextCanBeCompletedAndHighlighted(t *testing.T) {
	e := newSession(t)
	pieces := rapid.SampledFrom([]string{"SET", "CREATE", "FROM", "orders", "o", ".", ";", "'", "`", "=", " ", "\n", "--", "/*", "(", "é", "日本"})
	text := rapid.Map(rapid.SliceOfN(pieces, 0, 8), func(parts []string) string { return strings.Join(parts, "") })
	uncoloured := strings.NewReplacer("\x1b[2m", "", "\x1b[32m", "", "\x1b[1;34m", "", "\x1b[0m", "")
	rapid.Check(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		if prefix := menu(before, complete(e, before, after)).PREFIX; !strings.HasSuffix(before, prefix) {
			t.Errorf("a choice would replace %q", prefix)
		}
		if got := uncoloured.Replace(highlight(before)); got != before {
			t.Errorf("highlighted as %q", got)
		}
	})
}
