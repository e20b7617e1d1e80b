package jdbc

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

func (postgres) numbered(sql string) string {
	for n := 1; strings.Contains(sql, "?"); n++ {
		sql = strings.Replace(sql, "?", fmt.Sprint("$", n), 1)
	}
	return sql
}

func (postgres) beyond(s *statement, key []*storedColumn, op string, values [][]byte) string {
	bound := commas(key, func(i int, c *storedColumn) string {
		s.args = append(s.args, string(values[i]))
		return fmt.Sprintf("$%d::%s", len(s.args), c.cast)
	})
	return fmt.Sprintf("(%s) %s (%s)", commas(key, quotedName), op, bound)
}

// unnested selects the rows that textArrays holds. The casts name no length, because an explicit
// cast would cut a value that an assignment refuses.
func unnested(columns []*storedColumn) string {
	return fmt.Sprintf("SELECT %s FROM unnest(%s) AS given(%s)",
		commas(columns, func(i int, c *storedColumn) string { return fmt.Sprintf("v%d::%s", i, c.cast) }),
		commas(columns, func(i int, _ *storedColumn) string { return fmt.Sprintf("$%d::text[]", i+1) }),
		commas(columns, func(i int, _ *storedColumn) string { return fmt.Sprint("v", i) }))
}

func postgresIn(key []*storedColumn) string {
	return fmt.Sprintf(" WHERE (%s) IN (%s)", commas(key, quotedName), unnested(key))
}

func (postgres) among(selection string, key []*storedColumn, keys tuples) statement {
	compared := each(key, func(_ int, c *storedColumn) *storedColumn {
		if c.family == other || c.family == jsonText || c.family == jsonbText {
			// A key that is no value of the type would fail the cast, and the other keys with it.
			return &storedColumn{quoted: "concat(" + c.quoted + ")", cast: "text"}
		}
		return c
	})
	filter := postgresIn(compared)
	if c := compared[0]; len(compared) == 1 && c.leadsIndex && c.family != list {
		// This reads the index in order, which costs less than a join. With no index it would cost far more.
		filter = fmt.Sprintf(" WHERE %s = ANY (ARRAY(%s))", c.quoted, unnested(compared))
	}
	return statement{selection + filter, textArrays(keys.values(), len(key))}
}

func (postgres) write(ctx context.Context, c *conn, l *layout, deletes, puts tuples) error {
	columns, key := columnsOf(l.columns), columnsOf(l.key)
	if l.form == binaryForm {
		return copyIn(ctx, c, l.target(), puts)
	}
	insert := postgresInsert(l, unnested(columns))
	for values := range deletes.chunks(math.MaxInt) {
		if _, err := c.exec(ctx, statement{"DELETE FROM " + l.table.quoted + postgresIn(key), textArrays(values, len(key))}); err != nil {
			return err
		}
	}
	for values := range puts.chunks(math.MaxInt) {
		if _, err := c.exec(ctx, statement{insert, textArrays(values, len(columns))}); err != nil {
			return err
		}
	}
	return nil
}

func (d postgres) writePart(ctx context.Context, c *conn, l *layout, filter statement) error {
	values := commas(l.columns, func(i int, b binding) string { return fmt.Sprintf("(v->>%d)::%s", i, b.cast) })
	rows := "SELECT " + values + " FROM pawl_staging, jsonb_array_elements(data) AS given(v)" + d.numbered(filter.sql)
	_, err := c.exec(ctx, statement{postgresInsert(l, rows), filter.args})
	return err
}

// postgresInsert puts the rows of a query. Like COPY, it writes a declared identity column as given.
func postgresInsert(l *layout, rows string) string {
	insert, key := "INSERT INTO "+l.target()+" OVERRIDING SYSTEM VALUE "+rows, columnsOf(l.key)
	if len(key) == 0 {
		return insert
	}
	action := "NOTHING"
	if rest := slices.DeleteFunc(columnsOf(l.columns), func(c *storedColumn) bool { return slices.Contains(key, c) }); len(rest) > 0 {
		action = "UPDATE SET " + commas(rest, func(_ int, c *storedColumn) string { return c.quoted + " = EXCLUDED." + c.quoted })
	}
	return insert + fmt.Sprintf(" ON CONFLICT (%s) DO %s", commas(key, quotedName), action)
}

func copyIn(ctx context.Context, c *conn, target string, rows tuples) error {
	const header, trailer = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00", "\xff\xff"
	data := io.MultiReader(strings.NewReader(header), bytes.NewReader(rows), strings.NewReader(trailer))
	return c.timed(ctx, c.to.statementTimeout, func(ctx context.Context) error {
		_, err := c.driver.(postgresConn).CopyFrom(ctx, data, "COPY "+target+" FROM STDIN (FORMAT binary)")
		return err
	})
}

func (postgres) bookkeeping() []string {
	return []string{`
		CREATE TABLE IF NOT EXISTS pawl_blobs (job text, name text, data bytea NOT NULL, PRIMARY KEY (job, name));
		CREATE TABLE IF NOT EXISTS pawl_checkpoints (
			job text PRIMARY KEY, claim text NOT NULL, epoch bigint NOT NULL, batch bigint NOT NULL, body bytea NOT NULL)`}
}

// staging does not compress parts, which live for a moment, and is vacuumed at every chance.
func (postgres) staging() stagingSQL {
	return stagingSQL{
		create: `
			CREATE TABLE pawl_staging (
				job text, epoch bigint, attempt text, writer text, part integer, data jsonb NOT NULL,
				PRIMARY KEY (job, epoch, attempt, writer, part))
			WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_cost_delay = 0);
			ALTER TABLE pawl_staging ALTER data SET STORAGE EXTERNAL`,
		usable:   "SELECT 1 WHERE has_table_privilege(to_regclass('pawl_staging'), 'DELETE')",
		rowCount: "jsonb_array_length(data)",
	}
}

// begin also makes the commit wait for the disk, because sources and other stores act on it.
func (postgres) begin(ctx context.Context, c *conn, lock uint64) error {
	_, err := c.exec(ctx, statementOf(fmt.Sprintf(`
		BEGIN ISOLATION LEVEL READ COMMITTED;
		SET LOCAL idle_in_transaction_session_timeout = %d;
		SET LOCAL lock_timeout = %d;
		SELECT pg_advisory_xact_lock(%d, %d),
			CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'local', true) END;
		SET LOCAL lock_timeout = %d`,
		sessionPatience.Milliseconds(), lockPatience.Milliseconds(), lock>>33, lock&math.MaxInt32, c.to.statementTimeout.Milliseconds())))
	if postgresCode(err) == "55P03" {
		return errLocked
	}
	return err
}

func (postgres) commit(ctx context.Context, c *conn, _ uint64) error {
	_, err := c.exec(ctx, statementOf("COMMIT"))
	return err
}

func (postgres) evict(ctx context.Context, c *conn, lock uint64) error {
	_, err := c.exec(ctx, statementOf(`
		SELECT pg_terminate_backend(pid) FROM pg_locks
		WHERE locktype = 'advisory' AND granted AND classid = $1 AND objid = $2 AND objsubid = 2
			AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`, lock>>33, lock&math.MaxInt32))
	return err
}
