package mongodb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
)

// A command may hold 100,000 statements, and take 16 KiB more than the largest document.
const (
	maxDocumentBytes = 16 << 20
	commandBytes     = 4 << 20
	maxStatements    = 100_000
)

// commands packs statements into insert, update or delete commands, laid end to end.
type commands struct {
	// head is how each command begins, up to the name of its array of statements.
	head []byte
	data []byte
	// start is where the open command begins, and count how many statements it has.
	start, count int
	// passed is the commands that a remote writer has taken out of data, or their stubs.
	passed []byte
}

func newCommands(verb, collection, statements string, bypass bool) commands {
	_, head := bsoncore.AppendDocumentStart(nil)
	if head = bsoncore.AppendStringElement(head, verb, collection); bypass {
		head = bsoncore.AppendBooleanElement(head, "bypassDocumentValidation", true)
	}
	return commands{head: bsoncore.AppendHeader(head, bsoncore.TypeArray, statements)}
}

func (c *commands) add(statement []byte) {
	if c.count == maxStatements || len(c.data)-c.start+len(statement) > commandBytes {
		c.close()
	}
	if c.count == 0 {
		c.start = len(c.data)
		_, c.data = bsoncore.AppendArrayStart(append(c.data, c.head...))
	}
	c.data = append(appendIndex(c.data, bsoncore.TypeEmbeddedDocument, c.count), statement...)
	c.count++
}

func (c *commands) close() []byte {
	if c.count > 0 {
		c.data, c.count = closeDocument(closeDocument(c.data, int32(c.start+len(c.head))), int32(c.start)), 0
	}
	return c.data
}

// takeClosed passes on the commands that are whole, and keeps the open one.
func (c *commands) takeClosed(pass func(to, commands []byte) ([]byte, error)) (err error) {
	if c.count == 0 {
		c.start = len(c.data)
	}
	if c.start > 0 {
		c.passed, err = pass(c.passed, c.data[:c.start])
		c.data, c.start = append(c.data[:0], c.data[c.start:]...), 0
	}
	return err
}

// writer's receipt is the commands that write its rows. None is run before the commit.
type writer struct {
	*sink
	attempt       connector.Attempt
	puts, deletes commands
	statement     []byte
}

func (s *sink) NewWriter(_ context.Context, attempt connector.Attempt) (connector.Writer, error) {
	w := &writer{sink: s, attempt: attempt, deletes: newCommands("delete", s.collection, "deletes", false)}
	if w.puts = newCommands("insert", s.collection, "documents", s.Options.Bool(optBypass)); len(s.PrimaryKey) > 0 {
		w.puts = newCommands("update", s.collection, "updates", s.Options.Bool(optBypass))
	}
	return w, nil
}

// Finish puts deletes first, since they may free a value of a unique index.
func (w *writer) Finish(ctx context.Context) ([]byte, error) {
	deletes, puts := w.deletes.close(), w.puts.close()
	if w.attempt.Remote {
		err := w.stageClosed(ctx)
		return append(w.deletes.passed, w.puts.passed...), err
	}
	if deletes == nil {
		return puts, nil
	}
	return append(deletes, puts...), nil
}

func (w *writer) stageClosed(ctx context.Context) error {
	stage := func(to, commands []byte) ([]byte, error) { return w.stage(ctx, w.attempt, to, commands) }
	if err := w.deletes.takeClosed(stage); err != nil {
		return err
	}
	return w.puts.takeClosed(stage)
}

func (w *writer) Discard() { w.puts.data, w.deletes.data = nil, nil }

func (w *writer) Write(ctx context.Context, rows connector.Batch) (faults []connector.RowError, _ error) {
	s := w.newStatements(rows)
	for row := range rows.Rows {
		var err error
		to := &w.puts
		switch {
		case len(w.PrimaryKey) == 0:
			w.statement, _, err = s.document(w.statement[:0], row)
		case rows.Change(row).Retracts():
			to = &w.deletes
			w.statement, err = s.delete(w.statement[:0], row)
		default:
			w.statement, err = s.upsert(w.statement[:0], row)
		}
		if err == nil && len(w.statement) > maxDocumentBytes {
			err = fmt.Errorf("the row takes %d bytes, and a document at most %d", len(w.statement), maxDocumentBytes)
		}
		if err != nil {
			faults = append(faults, connector.RowError{Row: row, Err: err})
		} else {
			to.add(w.statement)
		}
		if len(to.data) > maxReceiptBytes {
			return nil, connector.Mark(errors.New("the rows are too many for one MongoDB transaction"), connector.ErrTooLarge)
		}
	}
	if w.attempt.Remote {
		return faults, w.stageClosed(ctx)
	}
	return faults, nil
}

// maxReceiptBytes keeps positions in a receipt within the 32 bits of BSON's lengths.
const maxReceiptBytes = 1 << 30

// statements encodes the rows of one batch.
type statements struct {
	// document has every column but _id.
	document, id encoder
	shardNames   []string
	shardKeys    []encoder
}

func (w *writer) newStatements(rows connector.Batch) statements {
	var others []int
	var s statements
	for i, c := range w.Columns {
		if c.Name == idField {
			continue
		}
		if others = append(others, i); slices.Contains(w.PartitionBy, i) {
			s.shardNames, s.shardKeys = append(s.shardNames, c.Name), append(s.shardKeys, newEncoder(c.Type, rows.Columns[i], w.Zone))
		}
	}
	s.document = documentEncoder(w.Fields(others), rows.Pick(others), w.Zone, "column")
	s.id = w.idEncoder(rows)
	return s
}

// idEncoder makes _id as Flink does: of a key's one column, or a document of its several.
func (w *writer) idEncoder(rows connector.Batch) encoder {
	if len(w.PrimaryKey) != 1 {
		return documentEncoder(w.Fields(w.PrimaryKey), rows.Pick(w.PrimaryKey), w.Zone, "column")
	}
	key, values := w.Columns[w.PrimaryKey[0]], rows.Columns[w.PrimaryKey[0]]
	encode := newEncoder(key.Type, values, w.Zone)
	return func(dst []byte, row int) ([]byte, bsoncore.Type, error) {
		if key.Type.IsText() {
			if id, ok := objectID(column.StringsOf(values).At(row)); ok {
				return bsoncore.AppendObjectID(dst, id), bsoncore.TypeObjectID, nil
			}
		}
		start := len(dst)
		dst, kind, err := encode(dst, row)
		if err == nil && (kind == bsoncore.TypeArray || !isPlain(bsoncore.Value{Type: kind, Data: dst[start:]})) {
			err = errors.New("an _id cannot be an array, a pattern, or a document with a name that begins with $")
		}
		if err != nil {
			err = fmt.Errorf("column %q: %w", key.Name, err)
		}
		return dst, kind, err
	}
}

// appendEqual appends "name: {$eq: value}", under which no value is read as an operator or a pattern.
func appendEqual(dst []byte, name string, value encoder, row int) ([]byte, error) {
	start, dst := bsoncore.AppendDocumentElementStart(dst, name)
	dst, err := value.element(dst, "$eq", row)
	return closeDocument(dst, start), err
}

func (s statements) delete(dst []byte, row int) ([]byte, error) {
	start, dst := bsoncore.AppendDocumentStart(dst)
	filter, dst := bsoncore.AppendDocumentElementStart(dst, "q")
	dst, err := appendEqual(dst, idField, s.id, row)
	return closeDocument(bsoncore.AppendInt32Element(closeDocument(dst, filter), "limit", 1), start), err
}

// upsert sets the declared fields, and leaves a document's others alone.
func (s statements) upsert(dst []byte, row int) ([]byte, error) {
	start, dst := bsoncore.AppendDocumentStart(dst)
	update, dst := bsoncore.AppendDocumentElementStart(dst, "u")
	dst, err := s.document.element(dst, "$set", row)
	filter, dst := bsoncore.AppendDocumentElementStart(closeDocument(dst, update), "q")
	if err == nil {
		dst, err = appendEqual(dst, idField, s.id, row)
	}
	for i := 0; i < len(s.shardKeys) && err == nil; i++ {
		dst, err = appendEqual(dst, s.shardNames[i], s.shardKeys[i], row)
	}
	return closeDocument(bsoncore.AppendBooleanElement(closeDocument(dst, filter), "upsert", true), start), err
}
