package jdbc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/pawl-sql/pawl/connector"
)

func (mysql) numbered(sql string) string { return sql }

// mysqlValue binds numbers as numbers, because MySQL compares a number with text as DOUBLE.
func mysqlValue(c *storedColumn, text []byte) any {
	switch {
	case text == nil:
		return nil
	case c.family == integer && text[0] == '-':
		n, _ := strconv.ParseInt(string(text), 10, 64)
		return n
	case c.family == integer:
		n, _ := strconv.ParseUint(string(text), 10, 64)
		return n
	case c.family == float4 || c.family == float8:
		f, _ := strconv.ParseFloat(string(text), 64)
		return f
	}
	return text
}

func mysqlValues(columns []*storedColumn, values [][]byte) []any {
	return each(values, func(i int, text []byte) any { return mysqlValue(columns[i%len(columns)], text) })
}

func mysqlPlaceholder(_ int, c *storedColumn) string {
	switch c.family {
	case decimal:
		return fmt.Sprintf("CAST(? AS DECIMAL(%d, %d))", c.length, c.scale)
	case clock: // midnight becomes NULL if the server takes the parameter itself for a TIME
		return "CAST(CAST(? AS CHAR) AS TIME(6))"
	}
	return "?"
}

// beyond spells the comparison out, because MySQL finds no range of an index for one of rows.
func (d mysql) beyond(s *statement, key []*storedColumn, op string, values [][]byte) string {
	compare := func(op string) string {
		s.args = append(s.args, mysqlValue(key[0], notNil(values[0])))
		return key[0].quoted + " " + op + " " + mysqlPlaceholder(0, key[0])
	}
	if len(key) == 1 {
		return compare(op)
	}
	return "(" + compare(op[:1]) + " OR " + compare("=") + " AND " + d.beyond(s, key[1:], op, values[1:]) + ")"
}

func repeatRow(row string, count int) string {
	return "(" + row + strings.Repeat("), ("+row, count-1) + ")"
}

// mysqlIn is the condition that a key is one of so many.
func mysqlIn(key []*storedColumn, row string, count int) string {
	columns := commas(key, quotedName)
	if len(key) == 1 && key[0].family == clock { // IN misses rows of an indexed TIME column
		return " WHERE " + columns + " = " + row + strings.Repeat(" OR "+columns+" = "+row, count-1)
	}
	return fmt.Sprintf(" WHERE (%s) IN (%s)", columns, repeatRow(row, count))
}

func (mysql) among(selection string, key []*storedColumn, keys tuples) statement {
	// The last key is repeated up to a power of two, so that a few prepared statements serve all counts.
	values := keys.values()
	for rows := len(values) / len(key); rows&(rows-1) != 0; rows++ {
		values = append(values, values[len(values)-len(key):]...)
	}
	row := commas(key, func(i int, c *storedColumn) string { return cmp.Or(c.cast, mysqlPlaceholder(i, c)) })
	return statement{selection + mysqlIn(key, row, len(values)/len(key)), mysqlValues(key, values)}
}

func (mysql) write(ctx context.Context, c *conn, l *layout, deletes, puts tuples) error {
	columns, key := columnsOf(l.columns), columnsOf(l.key)
	err := runForRows(ctx, c, key, deletes, func(row string, count int) string { return "DELETE FROM " + l.table.quoted + mysqlIn(key, row, count) })
	if err != nil {
		return err
	}
	err = runForRows(ctx, c, columns, puts, func(row string, count int) string {
		return "INSERT INTO " + l.target() + " VALUES " + repeatRow(row, count) + onDuplicate(columns, key)
	})
	return explainClash(l, err)
}

// writePart selects from a derived table, so that onDuplicate sees no column of pawl_staging.
func (mysql) writePart(ctx context.Context, c *conn, l *layout, filter statement) error {
	columns := columnsOf(l.columns)
	fields := commas(columns, func(i int, _ *storedColumn) string {
		return fmt.Sprintf("pawl_%d LONGTEXT CHARACTER SET utf8mb4 PATH '$[%[1]d]' ERROR ON ERROR", i)
	})
	rows := "SELECT given.* FROM pawl_staging, JSON_TABLE(data, '$[*]' COLUMNS (pawl_place FOR ORDINALITY, " + fields + ")) AS given" + filter.sql
	insert := "INSERT INTO " + l.target() + " SELECT " + commas(columns, mysqlStagedValue) + " FROM (" + rows + ") AS staged ORDER BY pawl_place"
	_, err := c.exec(ctx, statement{insert + onDuplicate(columns, columnsOf(l.key)), filter.args})
	return explainClash(l, err)
}

// mysqlStagedValue makes of a part's text what mysqlValue makes of a receipt's.
func mysqlStagedValue(i int, c *storedColumn) string {
	form := "pawl_%d"
	switch {
	case c.family == integer && c.least < 0:
		form = "CAST(pawl_%d AS SIGNED)"
	case c.family == integer:
		form = "CAST(pawl_%d AS UNSIGNED)"
	case c.family == float4 || c.family == float8:
		form = "CAST(pawl_%d AS DOUBLE)"
	case c.family == rawBytes:
		form = "UNHEX(pawl_%d)"
	}
	return fmt.Sprintf(form, i)
}

// explainClash puts the overflow of onDuplicate into words.
func explainClash(l *layout, err error) error {
	if len(l.key) > 0 && mysqlCode(err) == 1690 && strings.Contains(err.Error(), "~(0)") {
		return connector.Mark(errors.New("a row clashes with one of another key in some other unique index"), connector.ErrRejected)
	}
	return err
}

// onDuplicate makes an upsert. MySQL takes a clash in any unique index for a duplicate, and would
// overwrite a row with another key: an overflow is the one way for an expression to refuse that.
func onDuplicate(columns, key []*storedColumn) string {
	if len(key) == 0 {
		return ""
	}
	given := func(_ int, c *storedColumn) string { return "VALUES(" + c.quoted + ")" }
	guard := fmt.Sprintf("%s = IF(~0 + (NOT (%s) <=> (%s)), %[1]s, NULL), ", key[0].quoted, commas(key, quotedName), commas(key, given))
	return " ON DUPLICATE KEY UPDATE " + guard + commas(columns, func(i int, c *storedColumn) string { return c.quoted + " = " + given(i, c) })
}

// runForRows runs a statement for rows, a power of two at a time.
func runForRows(ctx context.Context, c *conn, columns []*storedColumn, rows tuples, sql func(row string, count int) string) error {
	const mostPlaceholders, mostRows = 1<<16 - 1, 1 << 10
	if len(rows) == 0 {
		return nil
	}
	row := commas(columns, mysqlPlaceholder)
	for values := range rows.chunks(min(mostRows, mostPlaceholders/len(columns))) {
		for len(values) > 0 {
			count := 1 << (bits.Len(uint(len(values)/len(columns))) - 1)
			if _, err := c.exec(ctx, statement{sql(row, count), mysqlValues(columns, values[:count*len(columns)])}); err != nil {
				return err
			}
			values = values[count*len(columns):]
		}
	}
	return nil
}

// bookkeeping makes pawl_checkpoints last, since it is the one that is looked for.
func (mysql) bookkeeping() []string {
	return []string{
		`CREATE TABLE IF NOT EXISTS pawl_blobs (
			job VARBINARY(255), name VARBINARY(128), data LONGBLOB NOT NULL, PRIMARY KEY (job, name)) ENGINE = InnoDB`,
		`CREATE TABLE IF NOT EXISTS pawl_checkpoints (
			job VARBINARY(255) PRIMARY KEY, claim VARBINARY(64) NOT NULL, epoch BIGINT NOT NULL, batch BIGINT NOT NULL,
			body LONGBLOB NOT NULL) ENGINE = InnoDB`,
	}
}

func (mysql) staging() stagingSQL {
	return stagingSQL{
		create: `CREATE TABLE pawl_staging (
			job VARBINARY(255), epoch BIGINT, attempt VARBINARY(128), writer VARBINARY(64), part INT, data JSON NOT NULL,
			PRIMARY KEY (job, epoch, attempt, writer, part)) ENGINE = InnoDB`,
		usable: `SELECT 1 FROM information_schema.COLUMNS
			WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 'pawl_staging' AND COLUMN_NAME = 'data' AND PRIVILEGES LIKE '%update%'`,
		rowCount: "JSON_LENGTH(data)",
	}
}

func lockName(lock uint64) string { return fmt.Sprintf("pawl-%016x", lock) }

func (mysql) begin(ctx context.Context, c *conn, lock uint64) error {
	rows, err := c.all(ctx, statementOf("SELECT GET_LOCK(?, ?)", lockName(lock), int64(lockPatience.Seconds())))
	if err != nil {
		return err
	}
	if rows[0][0] != "1" {
		return errLocked
	}
	_, err = c.exec(ctx, statementOf("START TRANSACTION"))
	return err
}

func (mysql) commit(ctx context.Context, c *conn, lock uint64) (err error) {
	if _, err = c.exec(ctx, statementOf("COMMIT AND NO CHAIN NO RELEASE")); err == nil {
		_, err = c.exec(ctx, statementOf("DO RELEASE_LOCK(?)", lockName(lock)))
	}
	return err
}

func (mysql) evict(ctx context.Context, c *conn, lock uint64) error {
	const unknownThread = 1094
	rows, err := c.all(ctx, statementOf("SELECT IS_USED_LOCK(?)", lockName(lock)))
	if err != nil || rows[0][0] == "" {
		return err
	}
	holder, err := strconv.ParseUint(rows[0][0], 10, 64)
	if err == nil {
		_, err = c.exec(ctx, statementOf(fmt.Sprint("KILL CONNECTION ", holder)))
	}
	if mysqlCode(err) == unknownThread {
		return nil
	}
	return err
}
