package main

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// shape is a job with one thing that grows. prepare writes its input, and returns a script whose
// last query gives one number, and that number.
type shape struct {
	name    string
	size    int
	prepare func(in folder, n int) (script string, want int)
}

type folder string

// write makes a file of n parts.
func (f folder) write(name string, n int, part func(i int) string) {
	path := filepath.Join(string(f), name)
	made := os.MkdirAll(filepath.Dir(path), 0o777)
	file, err := os.Create(path)
	if err != nil {
		log.Fatal(errors.Join(made, err))
	}
	var to io.WriteCloser = file
	if strings.HasSuffix(name, ".gz") {
		defer file.Close()
		to, _ = gzip.NewWriterLevel(file, gzip.BestSpeed) // fails only for a wrong level
	}
	buffer := bufio.NewWriter(to)
	for i := range n {
		_, _ = buffer.WriteString(part(i)) // Flush reports a failure
	}
	if err := errors.Join(buffer.Flush(), to.Close()); err != nil {
		log.Fatal(err)
	}
}

// table declares a table on a file or folder, whose name tells its format.
func table(name, columns, path string) string {
	format := "json"
	if strings.Contains(path, ".csv") {
		format = "csv"
	}
	return fmt.Sprintf("CREATE TABLE %s (%s) WITH ('connector' = 'filesystem', 'path' = '%s', 'format' = '%s');\n", name, columns, path, format)
}

// each joins n copies of a pattern, in which # is the copy's number and @ the one before.
func each(n int, pattern, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = strings.ReplaceAll(strings.ReplaceAll(pattern, "#", fmt.Sprint(i+1)), "@", fmt.Sprint(i))
	}
	return strings.Join(parts, separator)
}

// numbers makes the table t, of the ids from 1 to n.
func (f folder) numbers(n int) string {
	f.write("t.csv", n, func(i int) string { return fmt.Sprintln(i + 1) })
	return table("t", "id INT, pt AS PROCTIME()", "t.csv")
}

func order(i int) string {
	return fmt.Sprintf(`{"id":%d,"note":"left with a neighbour","total":12.5}`+"\n", i)
}

const (
	orderColumns = "id INT, note STRING, total DECIMAL(9, 2)"
	countOrders  = "SELECT COUNT(*) FROM t WHERE id >= 0 AND note LIKE '%left%' AND total > 0"
	// smallBudget is for jobs that use what memory they are given.
	smallBudget = "SET 'pawl.memory' = '128 mb';"
	spilling    = smallBudget + "SET 'execution.runtime-mode' = 'batch';"
	// wide is the size of a value that a fan-out repeats.
	wide = 100_000
)

var shapes = []shape{
	{"Rows of JSON", 500_000, func(in folder, n int) (string, int) {
		in.write("t.json", n, order)
		return table("t", orderColumns, "t.json") + countOrders, n
	}},
	{"Rows of gzipped CSV", 500_000, func(in folder, n int) (string, int) {
		in.write("t.csv.gz", n, func(i int) string { return fmt.Sprintf("%d,\"left, outside\",12.5\n", i) })
		return table("t", orderColumns, "t.csv.gz") + countOrders, n
	}},
	{"Files", 4000, func(in folder, n int) (string, int) {
		for i := range n {
			in.write(fmt.Sprintf("t/%d/%d.json", i/1000, i), 3, order)
		}
		return table("t", orderColumns, "t") + countOrders, 3 * n
	}},
	{"Bad records", 100_000, func(in folder, n int) (string, int) {
		in.write("t.json", n, order)
		return table("t", "note INT", "t.json") + table("copied", "note INT", "out/copied") + table("rejects", "`raw` STRING, reason STRING", "out/rejects") +
			smallBudget + "SET 'pawl.dead-letter.table' = 'rejects'; INSERT INTO copied TABLE t; RESET; SELECT COUNT(*) FROM rejects", n
	}},
	{"KiB in each of 10 records", 3000, func(in folder, n int) (string, int) {
		// A record is written in parts, because a child's peak memory starts from its parent's.
		parts := slices.Concat([]string{`{"note":"`}, slices.Repeat([]string{strings.Repeat("x", 1<<10)}, n), []string{"\"}\n"})
		in.write("t.json", 10*len(parts), func(i int) string { return parts[i%len(parts)] })
		return table("t", "note STRING", "t.json") + "SELECT SUM(CHAR_LENGTH(note)) FROM t", 10 * n << 10
	}},
	{"Columns, from CSV to JSON", 1000, func(in folder, n int) (string, int) {
		header, row, columns := each(n, "c#", ",")+"\n", each(n, "#", ",")+"\n", each(n, "c# INT", ", ")
		in.write("t.csv", 501, func(i int) string { return []string{header, row}[min(i, 1)] })
		return table("t", columns, "t.csv") + table("copied", columns, "out/copied") +
			fmt.Sprintf("INSERT INTO copied SELECT %s FROM t; SELECT SUM(c%d) FROM copied", each(n, "c# + 1", ", "), n), 500 * (n + 1)
	}},
	{"Columns that records lack", 200, func(in folder, n int) (string, int) {
		in.write("t.json", 50_000, func(int) string { return "{\"c1\":1}\n" })
		return table("t", each(n, "c# BIGINT", ", "), "t.json") + "SELECT SUM(COALESCE(" + each(n, "c#", ", ") + ")) FROM t", 50_000
	}},
	{"Values of `IN`", 20_000, func(in folder, n int) (string, int) {
		return in.numbers(1000) + "SELECT COUNT(*) FROM t WHERE id IN (" + each(n, "#", ", ") + ")", min(n, 1000)
	}},
	{"Rows of `VALUES`", 10_000, func(_ folder, n int) (string, int) {
		return "SELECT COUNT(DISTINCT s) FROM (VALUES " + each(n, "(#, 'name #')", ", ") + ") AS v (id, s)", n
	}},
	{"Terms of `OR`", 3000, func(in folder, n int) (string, int) {
		return in.numbers(1000) + "SELECT COUNT(*) FROM t WHERE " + each(n, "id = -#", " OR ") + " OR id = 1", 1
	}},
	{"Terms of `AND`", 3000, func(in folder, n int) (string, int) {
		return in.numbers(1000) + "SELECT COUNT(*) FROM t WHERE " + each(n, "id <> -#", " AND "), 1000
	}},
	{"Branches of `CASE`", 3000, func(in folder, n int) (string, int) {
		return in.numbers(1000) + "SELECT SUM(CASE id " + each(n, "WHEN -# THEN #", " ") + " ELSE 1 END) FROM t", 1000
	}},
	{"Branches of `UNION ALL`", 400, func(in folder, n int) (string, int) {
		return in.numbers(1000) + "SELECT COUNT(x) FROM (" + each(n, "SELECT id + # AS x FROM t", " UNION ALL ") + ")", 1000 * n
	}},
	{"Constant branches of `UNION ALL`", 400, func(_ folder, n int) (string, int) {
		return "SELECT MAX(x) FROM (" + each(n, "SELECT # AS x", " UNION ALL ") + ")", n
	}},
	{"Constant branches of `UNION`", 400, func(_ folder, n int) (string, int) {
		return "SELECT COUNT(*) FROM (" + each(n, "SELECT # AS x", " UNION ") + ")", n
	}},
	{"Joins in a chain", 20, func(in folder, n int) (string, int) {
		return in.numbers(1000) + "SELECT COUNT(*) FROM t t0 " + each(n, "JOIN t t# ON t#.id = t@.id", " "), 1000
	}},
	{"Joins in a chain, up to the limit", 99, func(in folder, n int) (string, int) {
		return in.numbers(10) + "SELECT COUNT(*) FROM t t0 " + each(n, "JOIN t t# ON t#.id = t@.id", " "), 10
	}},
	{"Lookups in a chain, up to the limit", 99, func(in folder, n int) (string, int) {
		return in.numbers(10) + "SELECT COUNT(*) FROM t t0 " + each(n, "JOIN t FOR SYSTEM_TIME AS OF t0.pt t# ON t#.id = t@.id", " "), 10
	}},
	{"Branches of `EXCEPT`", 400, func(_ folder, n int) (string, int) {
		return "SELECT COUNT(*) FROM (SELECT 0 EXCEPT " + each(n, "SELECT #", " EXCEPT ") + ")", 1
	}},
	{"Steps of `WITH`", 300, func(in folder, n int) (string, int) {
		return in.numbers(1000) + "WITH s0 AS (TABLE t), " + each(n, "s# AS (SELECT id + 1 AS id FROM s@ WHERE id > 0)", ", ") +
			fmt.Sprintf(" SELECT MIN(id) FROM s%d", n), n + 1
	}},
	{"Tables in a script", 1000, func(in folder, n int) (string, int) {
		return in.numbers(1000) + each(n, table("t#", "id INT", "t.csv"), "") + fmt.Sprintf("SELECT COUNT(*) FROM t%d", n), 1000
	}},
	{"Elements that `UNNEST` gives a 100 kB row", 2000, func(in folder, n int) (string, int) {
		in.write("t.json", 1, func(int) string { return `{"s":"` + strings.Repeat("x", wide) + `","a":[` + each(n, "#", ",") + "]}\n" })
		return table("t", "s STRING, a ARRAY<INT>", "t.json") + "SELECT COUNT(*) FROM t, UNNEST(a) AS u (e) WHERE s <> CAST(e AS STRING)", n
	}},
	{"Lookups that find one 100 kB row", 2000, func(in folder, n int) (string, int) {
		in.write("d.csv", 1000, func(i int) string { return fmt.Sprintf("%d,%s\n", i, strings.Repeat("x", max(1-i, 0)*wide)) })
		return in.numbers(n) + table("d", "k INT, s STRING", "d.csv") +
			"SELECT COUNT(*) FROM t JOIN d FOR SYSTEM_TIME AS OF t.pt ON d.k = t.id * 0 WHERE s <> CAST(id AS STRING)", n
	}},
	{"Rows that a join matches with each of 1,000", 2000, func(in folder, n int) (string, int) {
		in.write("d.csv", 1000, func(i int) string { return fmt.Sprintf("0,%d\n", i+1) })
		return in.numbers(n) + table("d", "k INT, v INT", "d.csv") + "SELECT COUNT(*) FROM t JOIN d ON d.k = t.id * 0 WHERE v + id > 0", 1000 * n
	}},
	{"Sorted rows of 100 kB", 500, func(in folder, n int) (string, int) {
		return in.numbers(n) + fmt.Sprintf(spilling+"SELECT id FROM t ORDER BY LPAD(CAST(id AS STRING), %d, '00000000')", wide), n
	}},
	{"Groups that each keep 100 kB", 500, func(in folder, n int) (string, int) {
		return in.numbers(n) + fmt.Sprintf(spilling+"SELECT COUNT(*) FROM "+
			"(SELECT id, LISTAGG(RPAD(CAST(id AS STRING), %d, 'padding ')) AS s FROM t GROUP BY id) WHERE s <> CAST(id AS STRING)", wide), n
	}},
	{"Rows that `RPAD` makes 100 kB", 500, func(in folder, n int) (string, int) {
		return in.numbers(n) + fmt.Sprintf("SELECT COUNT(*) FROM t WHERE CHAR_LENGTH(RPAD(CAST(id AS STRING), %d, 'padding ')) = %[1]d", wide), n
	}},
}
