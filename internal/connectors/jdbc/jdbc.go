// Package jdbc reads, looks up and writes tables of PostgreSQL and MySQL, under the DDL of Flink's
// JDBC connector. What differs between the two is behind [dialect].
package jdbc

import (
	"context"
	"errors"

	"github.com/pawl-sql/pawl/connector"
)

const (
	urlOption       = "url"
	tableOption     = "table-name"
	userOption      = "username"
	passwordOption  = "password"
	partitionColumn = "scan.partition.column"
	partitionCount  = "scan.partition.num"
	partitionLower  = "scan.partition.lower-bound"
	partitionUpper  = "scan.partition.upper-bound"
)

var options = []connector.Option{
	{Name: urlOption, Required: true, Secret: true, Doc: "the database, as jdbc:postgresql://host:5432/name or jdbc:mysql://host:3306/name"},
	{Name: tableOption, Required: true, Doc: "the table, perhaps after its schema and a dot"},
	{Name: userOption, Doc: "the user to connect as"},
	{Name: passwordOption, Secret: true, Doc: "the user's password"},
	{Name: partitionColumn, Doc: "a numeric column; a scan reads only rows in which it is within the bounds"},
	{Name: partitionCount, Type: connector.IntOption, Doc: "how many parts a table with no unique key is read in"},
	{Name: partitionLower, Type: connector.IntOption, Doc: "the least value that a scan reads"},
	{Name: partitionUpper, Type: connector.IntOption, Doc: "the greatest value that a scan reads"},
	{Name: "driver", Ignored: true, Doc: "the URL picks the driver"},
	{Name: "connection.max-retry-timeout", Ignored: true, Doc: "pawl.retry.timeout bounds retries"},
	{Name: "filter.handling.policy", Ignored: true, Doc: "filters run in Pawl"},
	{Name: "scan.fetch-size", Ignored: true, Doc: "rows are streamed"},
	{Name: "scan.auto-commit", Ignored: true, Doc: "rows are streamed"},
	{Name: "scan.parallelism", Ignored: true, Doc: "a job has one set of workers"},
	{Name: "sink.parallelism", Ignored: true, Doc: "a job has one set of workers"},
	{Name: "sink.buffer-flush.max-rows", Ignored: true, Doc: "rows are written with their batch"},
	{Name: "sink.buffer-flush.interval", Ignored: true, Doc: "rows are written with their batch"},
	{Name: "sink.max-retries", Ignored: true, Doc: "pawl.retry.timeout bounds retries"},
}

// Connector returns the 'jdbc' connector.
func Connector() connector.Connector {
	return connector.Connector{
		Name:      "jdbc",
		Doc:       "Tables of PostgreSQL and MySQL.",
		Options:   options,
		NewSource: newSource,
		NewLookup: newLookup,
		NewSink:   newSink,
	}
}

// dialect is one kind of database.
type dialect interface {
	connect(ctx context.Context, to *address) (driverConn, error)
	// explain adds the remedy to a driver's error, and marks it if it is transient.
	explain(err error) error
	// refusal returns ErrRejected or ErrTooLarge if the rows being written are to blame, or else nil.
	refusal(err error) error
	// timedOut reports whether the server ended a write for taking longer than its settings allow.
	timedOut(err error) bool
	// lacksTable reports whether a statement failed for naming a table that does not exist.
	lacksTable(err error) bool

	// describe reads a table's definition. It returns nil if there is no such table.
	describe(ctx context.Context, c *conn, name []namePart) (*storedTable, error)
	// shape is a cheap query whose rows change whenever the type of a column does.
	shape(t *storedTable) statement

	// numbered gives the placeholders of a fixed statement the database's spelling.
	numbered(sql string) string
	// beyond is the condition that a key's columns, in order, compare with values by op: ">" or "<=".
	beyond(s *statement, key []*storedColumn, op string, values [][]byte) string
	// among selects from a table at least the rows that have one of the keys.
	among(selection string, key []*storedColumn, keys tuples) statement
	// write applies rows of a receipt.
	write(ctx context.Context, c *conn, l *layout, deletes, puts tuples) error
	// writePart puts the rows of the part of pawl_staging that a WHERE clause finds, in their order.
	writePart(ctx context.Context, c *conn, l *layout, filter statement) error
	staging() stagingSQL

	// bookkeeping returns the statements that create the ledger's tables.
	bookkeeping() []string
	// begin takes a job's lock and starts a transaction. It fails with errLocked after lockPatience.
	begin(ctx context.Context, c *conn, lock uint64) error
	// commit ends the transaction and lets go of the lock.
	commit(ctx context.Context, c *conn, lock uint64) error
	// evict ends the connection that holds a job's lock.
	evict(ctx context.Context, c *conn, lock uint64) error
}

// stagingSQL is how a database keeps the table pawl_staging.
type stagingSQL struct {
	create string
	// usable returns a row if the table exists and has been granted to this user.
	usable string
	// rowCount is the expression that counts the rows in a part.
	rowCount string
}

var errLocked = connector.Mark(errors.New("another connection holds the job's lock"), connector.ErrTransient)

// statement is SQL with its arguments.
type statement struct {
	sql  string
	args []any
}

func statementOf(sql string, args ...any) statement { return statement{sql, args} }
