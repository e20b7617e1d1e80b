package cli_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// memoryCap is a small part of what each case below would need without its limit.
const memoryCap = 640 << 20

// runCapped runs a script in a process that the system lets have only memoryCap.
func runCapped(t *testing.T, files map[string]string, script string) (output string, exitCode int) {
	folder := t.TempDir()
	writeFiles(t, folder, files)
	limit := fmt.Sprint(memoryCap >> 10)
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		limit = "unlimited"
	}
	command := exec.CommandContext(t.Context(), "sh", "-c", "ulimit -d "+limit+" && exec pawl sql --format csv --parallelism 2 --until-drained")
	command.Dir, command.Stdin, command.Env = folder, strings.NewReader(script), append(os.Environ(), "GOMAXPROCS=2")
	out, _ := command.CombinedOutput() // the exit code tells
	return string(out), command.ProcessState.ExitCode()
}

// joined joins n copies of a pattern, in which # is the copy's number and @ the one before.
func joined(n int, pattern, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(strings.ReplaceAll(pattern, "#", fmt.Sprint(i+1)), "@", fmt.Sprint(i))
	}
	return strings.Join(parts, separator)
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // a buffer takes everything
	_ = w.Close()
	return packed.String()
}

func TestLimitsHoldUnderAMemoryCap(t *testing.T) {
	table := func(name, columns, format string) string {
		return fmt.Sprintf("CREATE TABLE %s (%s) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = '%s');\n", name[:strings.Index(name, ".")], columns, name, format)
	}
	wide, gigabyte := strings.Repeat("x", 200_000), strings.Repeat(gzipped(strings.Repeat("x", 1<<20)), 1<<10)
	files := map[string]string{
		"ids.csv":       joined(4000, "#\n", ""),
		"notes.csv":     "0," + wide + "\n" + joined(4000, "#,n\n", ""),
		"order.json":    `{"s":"` + wide + `","ts":"2025-01-01 00:00:00","a":[` + joined(4000, "#", ",") + "]}\n",
		"versions.json": `{"k":0,"s":"` + wide + `","ts":"2025-01-01 00:00:00"}` + "\n",
		"widest.json":   `{"c1":1}` + "\n",
		"sparse.json":   strings.Repeat("{}\n", 60_000),
		"hollow.json":   `{"a":[` + strings.Repeat("{},", 5<<20) + "{}]}\n",
		"deep.json":     `{"other":` + strings.Repeat("[", 1<<20) + "\n",
		"bomb.gz":       gzipped("{\"n\":1}\n{\"s\":\"") + gigabyte + gzipped("\"}\n{\"n\":2}\n"),
	}
	tables := table("ids.csv", "id INT, pt AS PROCTIME()", "csv") + table("notes.csv", "k INT, s STRING", "csv") +
		table("deep.json", "n INT", "json") + table("bomb.gz", "n INT", "json") +
		strings.Replace(table("order.json", "s STRING, a ARRAY<INT>, ts TIMESTAMP(3), WATERMARK FOR ts AS ts", "json"), "order", "orders", 1)
	widest := table("widest.json", joined(1000, "c# INT", ", "), "json")
	const spilling = "SET 'execution.runtime-mode' = 'batch'; SET 'pawl.memory' = '128 mb';"
	for _, c := range []struct {
		name, script string
		exitCode     int
		want         string
	}{
		{"UNNEST of a wide row", "SELECT COUNT(*) FROM orders, UNNEST(a) AS u (e) WHERE s <> CAST(e AS STRING)", 0, "\n4000\n"},
		{"windows of a wide row", "SELECT COUNT(*) FROM TABLE(HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '4000' SECOND)) WHERE s <> CAST(window_end AS STRING)", 0, "\n4000\n"},
		{"lookups of one wide row", "SELECT COUNT(*) FROM ids JOIN notes FOR SYSTEM_TIME AS OF pt ON k = id * 0 WHERE s <> CAST(id AS STRING)", 0, "\n4000\n"},
		{"a join with one wide row", "SELECT COUNT(*) FROM (SELECT id * 0 AS z FROM ids) JOIN notes ON k = z WHERE s > CAST(z AS STRING)", 0, "\n4000\n"},
		{"a temporal join with one wide row", table("versions.json", "k INT PRIMARY KEY, s STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts", "json") +
			"CREATE TABLE timed (ts AS TIMESTAMPADD(SECOND, id, TIMESTAMP '2025-01-01 00:00:00'), WATERMARK FOR ts AS ts) LIKE ids;" +
			"SELECT COUNT(*) FROM timed JOIN versions FOR SYSTEM_TIME AS OF timed.ts ON k = id * 0 WHERE s <> CAST(id AS STRING)", 0, "\n4000\n"},
		{"values that grow", "SELECT COUNT(s) FROM (SELECT '" + wide + "' || CAST(id AS STRING) AS s FROM ids)", 0, "\n4000\n"},
		{"values that grow in WHERE", "SELECT COUNT(*) FROM ids WHERE REPEAT(REPEAT(CAST(id / 5000 AS STRING), 1000), 200) > '0'", 0, "\n4000\n"},
		{"a bad row among values that grow", "SELECT COUNT(s) FROM (SELECT RPAD('', 20000 + 1 / (id - 3456), 'padding ') AS s FROM ids)", 1, "ids.csv, line 3456: "},
		{"columns that records lack", table("sparse.json", joined(1000, "c# BIGINT", ", "), "json") + "SELECT SUM(COALESCE(1, " + joined(1000, "c#", ", ") + ")) FROM sparse", 0, "\n60000\n"},
		{"a gigabyte on one line", "CREATE TABLE kept (n INT); SET 'pawl.dead-letter.table' = 'rejects'; INSERT INTO kept TABLE bomb; RESET;" +
			"SELECT SUM(n) FROM (TABLE kept UNION ALL SELECT `position` * 100 FROM rejects)", 0, "\n203\n"},
		{"a long UNION ALL", "SELECT SUM(n) FROM (" + joined(4800, "SELECT # AS n", " UNION ALL ") + ")", 0, "\n11522400\n"},
		{"a long UNION", "SELECT COUNT(*) FROM (" + joined(4999, "SELECT # / 2", " UNION ") + ")", 0, "\n2500\n"},
		{"a chain of window joins", "CREATE VIEW w AS SELECT window_start AS b, window_end AS e, COUNT(*) AS n FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' SECOND)) GROUP BY window_start, window_end;" +
			"SELECT SUM(w30.n) FROM w w0 " + joined(30, "JOIN w w# ON w#.b = w@.b AND w#.e = w@.e", " "), 0, "\n1\n"},
		{"wide groups", spilling + "SELECT COUNT(s) FROM (SELECT LISTAGG(RPAD('', 100000, '" + wide[:1000] + "') || CAST(id AS STRING)) AS s FROM ids GROUP BY id)", 0, "\n4000\n"},
		{"the longest chain of joins", "SELECT COUNT(*) FROM orders t0 " + joined(990, "JOIN (SELECT 1 AS one) t# ON t#.one > 0", " "), 0, "\n1\n"},
		{"a long EXCEPT", "SELECT COUNT(*) FROM (SELECT id FROM ids WHERE id < 9 EXCEPT " + joined(4990, "SELECT # + 1", " EXCEPT ") + ")", 0, "\n1\n"},
		{"joins of many wide tables", widest + "SELECT COUNT(*) FROM widest t0 " + joined(60, "JOIN widest t# ON t#.c1 = t@.c1", " "), 0, "\n1\n"},
		{"a long WITH", "WITH s0 AS (TABLE ids), " + joined(500, "s# AS (SELECT id + 1 AS id FROM s@)", ", ") + " SELECT MIN(id) FROM s500", 0, "\n501\n"},

		{"deep JSON", "TABLE deep", 1, "deeper than the limit of 1000"},
		{"elements that lack their fields", table("hollow.json", "a ARRAY<ROW<"+joined(50, "c# BIGINT", ", ")+">>", "json") + "TABLE hollow", 1, "limit of 128 MiB once decoded"},
		{"CAST", "SELECT CAST(CAST(id AS STRING) AS CHAR(2000000000)) FROM ids", 1, "longer than 16 MiB"},
		{"an array that doubles", "WITH s0 AS (SELECT ARRAY[s] AS a FROM orders), " + joined(40, "s# AS (SELECT ARRAY_CONCAT(a, a) AS a FROM s@)", ", ") + " SELECT CARDINALITY(a) FROM s40", 1, "longer than 128 MiB"},
		{"the deepest type", "SELECT CAST(NULL AS " + strings.Repeat("ARRAY<", 63) + "INT" + strings.Repeat(">", 63) + "), 7", 0, ",7\n"},
		{"a deeper type", "SELECT CAST(NULL AS " + strings.Repeat("MAP<INT, ", 32) + "INT" + strings.Repeat(">", 32) + ")", 1, "nested more than 63 deep"},
		{"REPEAT", "SELECT REPEAT('ab', 2000000000)", 1, "longer than 16 MiB"},
		{"LPAD", "SELECT LPAD('a', 2000000000, 'b')", 1, "longer than 16 MiB"},
		{"CONCAT", "SELECT CONCAT(" + joined(20_000, "s", ", ") + ") FROM orders", 1, "longer than 128 MiB"},
		{"deep SQL", "SELECT " + strings.Repeat("(", 1<<20), 2, "more than 1000 deep"},
		{"long SQL", "VALUES " + strings.Repeat("1,", 20<<20), 2, "more than 10000000 words"},
		{"a WITH that doubles", "WITH s0 AS (TABLE ids), " + joined(60, "s# AS (TABLE s@ UNION ALL TABLE s@)", ", ") + " TABLE s60", 2, "the statement is too large"},
		{"a type that doubles", "WITH s0 AS (TABLE ids), " + joined(60, "s# AS (SELECT ROW(id, id) AS id FROM s@)", ", ") + " TABLE s60", 2, "more than"},
		{"columns that double", "WITH s0 AS (TABLE ids), " + joined(60, "s# AS (SELECT *, * FROM s@)", ", ") + " TABLE s60", 2, "more than"},
		{"joins of too many wide tables", widest + "SELECT 1 FROM widest t0 " + joined(990, "JOIN widest t# ON t#.c1 = t@.c1", " "), 2, "they see more than 2000000"},
		{"subqueries of a wide table", widest + "SELECT 1 FROM widest WHERE " + joined(9000, "c1 IN (SELECT #)", " AND "), 2, "they see more than 2000000"},
		{"CUBE", "SELECT 1 FROM ids GROUP BY CUBE (" + joined(60, "id + #", ", ") + ")", 2, "1024"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if out, code := runCapped(t, files, tables+c.script); code != c.exitCode || !strings.Contains(out, c.want) || len(out) > 2000 {
				t.Errorf("exited %d with %d bytes of output:\n%.2000s", code, len(out), out)
			}
		})
	}
}

func writeFiles(t *testing.T, folder string, files map[string]string) {
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}
