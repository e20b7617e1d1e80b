package jdbc

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/scratch"
)

// Scratch implements scratch.Sink. If the database had no bookkeeping tables, those go too.
func (s *sink) Scratch(ctx context.Context) (scratch.Remover, error) {
	if err := scratch.Check(s.name[len(s.name)-1].text); err != nil {
		return nil, err
	}
	_, hadLedger, err := (&ledger{db: s.db}).load(ctx)
	if err != nil {
		return nil, err
	}
	name, definition := s.scratchDDL()
	run := func(ctx context.Context, sql string) error {
		return s.db.with(ctx, func(c *conn) error {
			_, err := c.exec(ctx, statementOf(sql))
			return err
		})
	}
	remove := func(ctx context.Context) error {
		if err := run(ctx, "DROP TABLE IF EXISTS "+name); err != nil || hadLedger {
			return err
		}
		if err := s.db.with(ctx, func(c *conn) error { return dropUnusedLedger(ctx, c) }); !s.db.dialect.lacksTable(err) {
			return err
		}
		return nil
	}
	if err = run(ctx, "CREATE TABLE "+name+definition); err == nil {
		return remove, nil
	}
	if !errors.Is(err, connector.ErrTransient) {
		remove = nil
	}
	return remove, fmt.Errorf("create the table %s: %w", name, err)
}

func (s *sink) scratchDDL() (name, definition string) {
	quote, engine := `"`, ""
	if s.db.dialect == (mysql{}) {
		quote, engine = "`", " ENGINE = InnoDB"
	}
	parts := each(s.name, func(_ int, part namePart) string {
		if !part.quoted && s.db.dialect == (postgres{}) {
			part.text = strings.ToLower(part.text)
		}
		return quoteWith(quote, part.text)
	})
	definition = commas(s.Columns, func(_ int, f connector.Field) string { return quoteWith(quote, f.Name) + " BIGINT" })
	if key := s.Fields(s.PrimaryKey); len(key) > 0 {
		definition += ", PRIMARY KEY (" + commas(key, func(_ int, f connector.Field) string { return quoteWith(quote, f.Name) }) + ")"
	}
	return strings.Join(parts, "."), " (" + definition + ")" + engine
}

// dropUnusedLedger drops the bookkeeping tables if they hold no job. The lock keeps one from arriving meanwhile.
func dropUnusedLedger(ctx context.Context, c *conn) error {
	lock, unlock := "BEGIN ISOLATION LEVEL READ COMMITTED; LOCK TABLE pawl_checkpoints, pawl_blobs", "COMMIT"
	if c.to.dialect == (mysql{}) {
		lock, unlock = "LOCK TABLES pawl_checkpoints WRITE, pawl_blobs WRITE", "UNLOCK TABLES"
	}
	const anyJob = "SELECT 1 FROM pawl_checkpoints LIMIT 1"
	// Looking first spares the jobs of others the lock.
	if jobs, err := c.all(ctx, statementOf(anyJob)); err != nil || len(jobs) > 0 {
		return err
	}
	if _, err := c.exec(ctx, statementOf(lock)); err != nil {
		return err
	}
	jobs, err := c.all(ctx, statementOf(anyJob))
	if err == nil && len(jobs) == 0 {
		_, err = c.exec(ctx, statementOf("DROP TABLE pawl_checkpoints, pawl_blobs"))
	}
	if err == nil {
		_, err = c.exec(ctx, statementOf(unlock))
	}
	return err
}
