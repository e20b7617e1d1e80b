package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/internal/cli/clitest"
	"github.com/pawl-sql/pawl/internal/connectors/jdbc/jdbctest"
	"github.com/pawl-sql/pawl/internal/testserver"
)

// mistake is one wrong edit of a script that works.
type mistake struct {
	name         string
	right, wrong string
	exitCode     int
	cause, fix   string
}

const workingScript = `SET 'parallelism.default' = '2';
CREATE TABLE orders (id INT, customer_id INT, total DECIMAL(9, 2), placed TIMESTAMP(3), note STRING)
WITH ('connector' = 'filesystem', 'path' = 'orders.json', 'format' = 'json');
CREATE TABLE customers (id INT, name STRING)
WITH ('connector' = 'filesystem', 'path' = 'customers.csv', 'format' = 'csv');
CREATE TABLE report (who STRING, amount DECIMAL(9, 2))
WITH ('connector' = 'filesystem', 'path' = 'report', 'format' = 'csv', 'csv.header' = 'true');
INSERT INTO report
SELECT UPPER(name), total FROM orders AS o JOIN customers AS c ON customer_id = c.id
WHERE note = 'paid' AND placed > TIMESTAMP '2025-01-01 00:00:00' + INTERVAL '1' DAY;
`

var workingFiles = map[string]string{
	"orders.json":    `{"id":1,"customer_id":7,"total":12.5,"placed":"2025-03-01 10:00:00","note":"paid"}` + "\n",
	"epoch.json":     `{"placed":1740823200000}` + "\n",
	"customers.csv":  "id,name\n7,Ada\n",
	"semicolons.csv": "id;name\n7;Ada\n",
	"german.csv":     "Nummer,Kunde\n7,Ada\n",
	"latin1.csv":     "id,name\n7,Ren\xe9\n",
}

func runScript(t *testing.T, script string) (stderr string, exitCode int) {
	folder := t.TempDir()
	writeFiles(t, folder, workingFiles)
	writeFiles(t, folder, map[string]string{"job.sql": script})
	p := clitest.Start(t, folder, "run", "job.sql")
	exitCode = p.Wait()
	if _, err := os.Stat(filepath.Join(folder, "report")); exitCode == 2 && err == nil {
		t.Error("a wrong script has begun to run")
	}
	return p.Stderr(), exitCode
}

func (m mistake) check(t *testing.T, script string) {
	t.Run(m.name, func(t *testing.T) {
		t.Parallel()
		if !strings.Contains(script, m.right) {
			t.Fatalf("the script has no %q", m.right)
		}
		said, exitCode := runScript(t, strings.Replace(script, m.right, m.wrong, 1))
		if exitCode != m.exitCode || !strings.Contains(said, m.cause) || !strings.Contains(said, m.fix) || strings.Contains(said, jdbctest.Password) {
			t.Errorf("want exit code %d, %q and %q; got %d and\n%s", m.exitCode, m.cause, m.fix, exitCode, said)
		}
	})
}

func TestOrdinaryMistakes(t *testing.T) {
	if said, exitCode := runScript(t, workingScript); exitCode != 0 || strings.Contains(said, "warning") {
		t.Fatal(said)
	}
	for _, m := range []mistake{
		{"a typo in a column", "total FROM", "totl FROM", 2, `job.sql:9:21: no column "totl"`, `did you mean "total"`},
		{"a typo in a table", "FROM orders", "FROM oders", 2, `no table "oders"`, `did you mean "orders"`},
		{"a table in capitals", "FROM orders", "FROM ORDERS", 2, `no table "ORDERS"`, `did you mean "orders"`},
		{"a typo in a function", "UPPER(", "UPER(", 2, `no function is named "UPER"`, `did you mean "UPPER"`},
		{"a typo in an aggregate", "UPPER(name)", "COUTN(*)", 2, `no function is named "COUTN"`, `did you mean "COUNT"`},
		{"another database's function", "UPPER(", "LEN(", 2, `no function is named "LEN"`, "use CHAR_LENGTH"},
		{"a typo in a keyword", "total FROM", "total FORM", 2, `found "orders"`, `did you mean "FROM" for "FORM"`},
		{"a typo in a type", "note STRING", "note STRNG", 2, `expected a type but found "STRNG"`, `did you mean "STRING"`},
		{"a typo in an option", "'path'", "'pth'", 2, "option 'pth': no such option", `did you mean "path"`},
		{"an option without its prefix", "'csv.header'", "'header'", 2, "option 'header': no such option", `did you mean "csv.header"`},
		{"an option by half its name", "'csv.header' = 'true'", "'csv.delimiter' = ';'", 2, "no such option", `did you mean "csv.field-delimiter"`},
		{"a typo in a setting", "parallelism.", "paralelism.", 2, "no such setting", `did you mean "parallelism.default"`},
		{"a typo in a format", "= 'json'", "= 'jsonl'", 2, `no format "jsonl"`, `did you mean "json"`},
		{"a typo in a connector", "filesystem", "filesytem", 2, `no connector "filesytem"`, `did you mean "filesystem"`},
		{"a missing option", "'path' = 'orders.json', ", "", 2, "option 'path': it is required", "the file or folder to read"},
		{"a wrong value of an option", "'true'", "'yes'", 2, "option 'csv.header': 'yes' is not", "true or false"},
		{"an option without quotes", "'true'", "true", 2, `found "true"`, "put single quotes around it"},
		{"a variable that is not set", "'orders.json'", "'${NOT_SET_ANYWHERE}'", 2, "NOT_SET_ANYWHERE is not set", "export it"},
		{"a variable without braces", "'orders.json'", "'$HOME/orders.json'", 1, "there is no file or folder", "${NAME}"},

		{"double quotes", "'paid'", `"paid"`, 2, "double quotes mean nothing here", "write a string as 'text'"},
		{"a string left open", "'1' DAY", "'1 DAY", 2, "this string is never closed", "end it with '"},
		{"a missing semicolon", "'json');", "'json')", 2, `job.sql:4:1: expected ";"`, "end the statement before it with a semicolon"},
		{"a missing comma between columns", "id INT, name", "id INT name", 2, `found "name"`, "add a comma before it"},
		{"a missing comma between options", "'orders.json',", "'orders.json'", 2, "found a string", "add a comma before it"},
		{"a comma too many", "total FROM", "total, FROM", 2, `found "FROM"`, "remove the comma"},
		{"a parenthesis left open", "'json');", "'json';", 2, `found ";"`, "close the parenthesis"},
		{"a keyword as a name", "note STRING", "order STRING", 2, "the keyword ORDER", "`order`"},
		{"two equals signs", "note =", "note ==", 2, `found "="`, "write = in place of =="},
		{"another database's interval", "'1' DAY", "'1 day'", 2, "expected YEAR", "INTERVAL '1' DAY"},
		{"text joined with a plus", "UPPER(name)", "name + note", 2, "+ cannot take (STRING, STRING)", "join text with ||"},
		{"an ambiguous column", "= c.id", "= id", 2, `column "id" is ambiguous`, "write o.id or c.id"},
		{"no GROUP BY", "total FROM", "MAX(total) FROM", 2, `"name" is neither in GROUP BY`, "group by it"},
		{"a wrong type for the sink", "total FROM", "note FROM", 2, `column "amount" of the table: STRING does not convert`, "CAST"},
		{"too few columns for the sink", ", total FROM", " FROM", 2, "the query gives 1 column", "select as many"},
		{"updates into an append sink", "AS o JOIN", "AS o LEFT JOIN", 2, "table report only takes inserts", "PRIMARY KEY"},
		{"a lookup with no processing time", "customers AS c", "customers FOR SYSTEM_TIME AS OF placed AS c", 2, "takes a time attribute", "AS PROCTIME()"},

		{"a typo in a file", "orders.json", "order.json", 1, "there is no file or folder", `did you mean "orders.json"`},
		{"a missing file", "orders.json", "data/orders.json", 1, "there is no file or folder", "correct 'path'"},
		{"a file as a sink", "'report'", "'german.csv'", 1, "german.csv is a file", "needs a folder as its 'path'"},
		{"a wrong type for a function", "name STRING", "name INT", 2, "UPPER cannot take (INT)", "it takes (STRING)"},
		{"a type too narrow", "total DECIMAL(9, 2)", "total DECIMAL(3, 2)", 1, `orders.json, line 1: column "total": "12.5" does not fit`, "declare a wider type"},
		{"milliseconds for a timestamp", "orders.json", "epoch.json", 1, `line 1: column "placed"`, "TO_TIMESTAMP_LTZ"},
		{"CSV with semicolons", "customers.csv", "semicolons.csv", 1, "separated by ';'", "set 'csv.field-delimiter' = ';'"},
		{"CSV with a header of other names", "customers.csv", "german.csv", 1, `line 1: column "id": "Nummer"`, "if this line is a header, give the table's columns the names"},
		{"CSV in Windows-1252", "customers.csv", "latin1.csv", 1, "line 2: the text is not valid UTF-8", "iconv"},
		{"CSV read as JSON", "orders.json", "customers.csv", 1, "line 1: invalid JSON", "set 'format' to 'csv'"},
		{"JSON read as CSV", "customers.csv", "orders.json", 1, "line 1: the line is JSON", "set 'format' = 'json'"},
		{"JSON read as Parquet", "= 'json'", "= 'parquet'", 1, "the file is not Parquet", "set 'format'"},
		{"JSON names in another case", "orders (id", "orders (ID", 0, `warning: table orders: the field "id" is not read as column "ID"`, `name the column "id"`},
	} {
		m.check(t, workingScript)
	}
}

func TestAServerThatIsDown(t *testing.T) {
	const script = "SET 'pawl.retry.timeout' = '100 ms'; CREATE TABLE t (id INT) WITH ('connector' = OPTIONS); TABLE t"
	address := testserver.RefusingAddress(t)
	for name, options := range map[string]string{
		"PostgreSQL": "'jdbc', 'url' = 'jdbc:postgresql://%s/shop', 'table-name' = 't'",
		"MySQL":      "'jdbc', 'url' = 'jdbc:mysql://%s/shop', 'table-name' = 't'",
		"Kafka":      "'kafka', 'properties.bootstrap.servers' = '%s', 'topic' = 't', 'format' = 'json', 'scan.startup.mode' = 'earliest-offset'",
		"YTsaurus":   "'ytsaurus', 'rpc-proxy' = '%s', 'path' = '//t'",
	} {
		mistake{name, "OPTIONS", fmt.Sprintf(options, address), 1, address + ": connect: connection refused", "Start the server, or correct its address"}.check(t, script)
	}
}

var mistakenDatabase = testserver.Lazy(jdbctest.Postgres())

func TestMistakesAboutADatabase(t *testing.T) {
	script := fmt.Sprintf(`CREATE TABLE t (extname STRING) WITH ('connector' = 'jdbc', 'url' = 'jdbc:postgresql://%s/%s',
		'username' = '%s', 'password' = '%s', 'table-name' = 'pg_catalog.pg_extension'); TABLE t`,
		mistakenDatabase(t).Address(), jdbctest.Database, jdbctest.User, jdbctest.Password)
	if said, exitCode := runScript(t, script); exitCode != 0 {
		t.Fatal(said)
	}
	for _, m := range []mistake{
		{"a wrong password", jdbctest.Password, jdbctest.Password + "!", 1, "password authentication failed", "check 'username' and 'password'"},
		{"a password without quotes", "'" + jdbctest.Password + "'", jdbctest.Password, 2, "expected a string", "put a secret in single quotes"},
		{"a wrong database", "/" + jdbctest.Database, "/shoop", 1, `database "shoop" does not exist`, "correct 'url'"},
		{"a wrong table", "pg_extension", "pg_extnsion", 1, "pg_extnsion", "'table-name'"},
		{"a wrong column", "extname", "extnam", 1, "no column extnam", `did you mean "extname"`},
		{"a wrong type", "extname STRING", "extname DATE", 1, "column extname is declared DATE", "declare it STRING"},
		{"user for username", "'username'", "'user'", 2, "no such option", `did you mean "username"`},
		{"a URL of another form", "jdbc:postgresql://", "", 2, "option 'url'", "must begin with jdbc:postgresql://"},
	} {
		m.check(t, script)
	}
}
