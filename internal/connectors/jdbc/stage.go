package jdbc

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/pawl-sql/pawl/connector"
)

// stage is one writer's rows of pawl_staging. Each is a part: about a statement's worth of the
// sink's rows, as a JSON array of arrays of their values in text form.
//
// One table of that shape serves every sink, so it needs one grant and no care when a sink's table
// is altered, and a part is deleted at the cost of one row. The server parses the JSON on the
// writers' connections, which run side by side. It checks the values only when they move, so a row
// is rejected just as if it had come in a receipt.
type stage struct {
	Job     string
	Epoch   int64
	Attempt string
	// Writer is random. So a worker that runs twice makes a second stage, which no receipt lists.
	Writer string
	Parts  []stagedPart
}

type stagedPart struct {
	Rows int
	// After is how many bytes of the receipt's own puts come before the part.
	After int
}

func newStage(attempt connector.Attempt) *stage {
	return &stage{Job: attempt.Job, Epoch: int64(attempt.Epoch), Attempt: attempt.ID, Writer: rand.Text()}
}

const (
	ofStage = " WHERE job = ? AND epoch = ? AND attempt = ? AND writer = ?"
	ofPart  = ofStage + " AND part = ?"
)

// statement begins its arguments with those of ofStage.
func (s *stage) statement(sql string, more ...any) statement {
	return statement{sql, append([]any{s.Job, s.Epoch, s.Attempt, s.Writer}, more...)}
}

// appendPart encodes the first rows of from, and returns how many those are and how many bytes they took there.
func appendPart(dst []byte, columns []binding, from tuples) (_ []byte, rows, size int) {
	var row [][]byte
	dst = append(dst, '[')
	for rest := from; len(rest) > 0 && size < statementBytes; rows, size = rows+1, len(from)-len(rest) {
		row, rest = rest.next(row[:0])
		dst = append(dst, '[')
		for i, value := range row {
			switch {
			case value == nil:
				dst = append(dst, "null,"...)
			case columns[i].family == rawBytes:
				dst = append(hex.AppendEncode(append(dst, '"'), value), `",`...)
			default:
				dst = append(appendEscaped(append(dst, '"'), value), `",`...)
			}
		}
		dst = append(dst[:len(dst)-1], "],"...)
	}
	return append(dst[:len(dst)-1], ']'), rows, size
}

// appendEscaped leaves alone bytes that are not UTF-8, which an encoder of JSON would replace.
func appendEscaped(dst, text []byte) []byte {
	from := 0
	for i, c := range text {
		if c < ' ' || c == '"' || c == '\\' {
			dst, from = hex.AppendEncode(append(append(dst, text[from:i]...), `\u00`...), text[i:i+1]), i+1
		}
	}
	return append(dst, text[from:]...)
}

// canStage reports whether a part is JSON, and fits the packet of a MySQL server that is set low.
func canStage(part []byte) bool { return len(part) <= 3*statementBytes && utf8.Valid(part) }

// add commits one more part. The first writer that misses the table creates it.
func (s *stage) add(ctx context.Context, db *pool, data []byte, part stagedPart) error {
	d := db.dialect
	err := db.with(ctx, func(c *conn) error {
		insert := s.statement(d.numbered("INSERT INTO pawl_staging (job, epoch, attempt, writer, part, data) VALUES (?, ?, ?, ?, ?, ?)"), int64(len(s.Parts)), string(data))
		_, err := c.exec(ctx, insert)
		if d.lacksTable(err) {
			// Writers race to do so, which PostgreSQL reports as an error.
			_, refusal := c.exec(ctx, statementOf(d.staging().create))
			if _, err = c.exec(ctx, insert); err != nil && refusal != nil {
				return refusal
			}
		}
		return blameRows(c, err)
	})
	if err != nil {
		return fmt.Errorf("load pawl_staging: %w", err)
	}
	s.Parts = append(s.Parts, part)
	return nil
}

var errStageLost = connector.Mark(errors.New("pawl_staging does not hold just the rows that a worker staged; all workers must reach one server, as one user"), connector.ErrTransient)

// move applies a receipt's deletes, and then its puts and the parts in the order of their writing.
// It takes the parts away, so a stage that is listed twice is found lost.
func (s *stage) move(ctx context.Context, c *conn, l *layout, deletes, puts tuples) error {
	d := c.to.dialect
	held, err := c.all(ctx, s.statement(d.numbered("SELECT "+d.staging().rowCount+" FROM pawl_staging"+ofStage+" ORDER BY part FOR UPDATE")))
	if err != nil && !d.lacksTable(err) {
		return err
	}
	if !slices.EqualFunc(held, s.Parts, func(row []string, p stagedPart) bool { return row[0] == strconv.Itoa(p.Rows) }) {
		return errStageLost
	}
	written := 0
	for i, p := range s.Parts {
		if err := d.write(ctx, c, l, deletes, puts[written:p.After]); err != nil {
			return err
		}
		if err := d.writePart(ctx, c, l, s.statement(ofPart, int64(i))); err != nil {
			return err
		}
		deletes, written = nil, p.After
	}
	if err := d.write(ctx, c, l, nil, puts[written:]); err != nil {
		return err
	}
	_, err = c.exec(ctx, s.statement(d.numbered("DELETE FROM pawl_staging"+ofStage)))
	return err
}

// clearStrays ends a commit that moved the stage. It deletes what else the attempt staged, and what
// workers that lag behind a claim have. The next attempt is staging meanwhile.
func (s *stage) clearStrays(ctx context.Context, c *conn) error {
	// Each is a range of the primary key, so that MySQL waits for no part that is being loaded.
	for _, filter := range []statement{statementOf("epoch <> ?", s.Job, s.Epoch), statementOf("epoch = ? AND attempt = ?", s.Job, s.Epoch, s.Attempt)} {
		filter.sql = c.to.dialect.numbered("DELETE FROM pawl_staging WHERE job = ? AND " + filter.sql)
		if _, err := c.exec(ctx, filter); err != nil {
			return err
		}
	}
	return nil
}

// clearStages deletes what the job staged before an epoch. A job that runs in one process needs
// neither the table nor a grant on it.
func (l *ledger) clearStages(ctx context.Context, before int64) error {
	return l.db.with(ctx, func(c *conn) error {
		usable, err := c.all(ctx, statementOf(l.db.dialect.staging().usable))
		if err == nil && len(usable) > 0 {
			_, err = c.exec(ctx, l.statement("DELETE FROM pawl_staging WHERE job = ? AND epoch < ?", l.job, before))
		}
		return err
	})
}
