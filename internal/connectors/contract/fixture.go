package contract

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/connector"
)

// Fixture is a declared table, for the tests that a connector has beside this suite. Its methods
// fail the test on an error, unless they return one.
type Fixture struct {
	T         *testing.T
	Connector connector.Connector
	Table     connector.Table
	// Given is the options, and Job the name that it is written under.
	Given map[string]string
	Job   string
}

// DDL returns a table with columns a, b, c and so on.
func DDL(columns ...connector.Type) connector.Table {
	table := connector.Table{Name: "t", Zone: time.UTC}
	for i, c := range columns {
		table.Columns = append(table.Columns, connector.Field{Name: string(rune('a' + i)), Type: c})
	}
	return table
}

// With returns the table under more options, given as names and values.
func (f Fixture) With(options ...string) Fixture {
	given := map[string]string{}
	maps.Copy(given, f.Given)
	for pair := range slices.Chunk(options, 2) {
		given[pair[0]] = pair[1]
	}
	f.Given = given
	return f
}

// WithClause returns what stands in the parentheses of the table's WITH.
func (f Fixture) WithClause() string {
	clause := "'connector' = '" + f.Connector.Name + "'"
	for name, value := range f.Given {
		clause += ", '" + name + "' = '" + value + "'"
	}
	return clause
}

// Declared returns the table with its options.
func (f Fixture) Declared() connector.Table {
	var err error
	f.Table.Options, err = connector.ParseOptions(f.Connector.Options, f.Given)
	check(f.T, "parse the options", err)
	return f.Table
}

// Sink makes a new sink.
func (f Fixture) Sink(feed connector.Feed) connector.Sink {
	sink, err := f.Connector.NewSink(f.Declared(), feed)
	check(f.T, "make a sink", err)
	return sink
}

// Source makes a new source.
func (f Fixture) Source(scan connector.Scan) connector.Source {
	source, err := f.Connector.NewSource(f.Declared(), scan)
	check(f.T, "make a source", err)
	return source
}

// Lookup makes a new lookup.
func (f Fixture) Lookup(probe connector.Probe) connector.Lookup {
	lookup, err := f.Connector.NewLookup(f.Declared(), probe)
	check(f.T, "make a lookup", err)
	return lookup
}

// Start claims the job in a new run.
func (f Fixture) Start() *Run { return Open(f.T, f.Sink(connector.Feed{}), f.Job).Claim() }

// Insert commits rows in a run of their own.
func (f Fixture) Insert(rows connector.Batch) { f.Start().Write(rows) }

// Batch makes rows of the table, as Rows does.
func (f Fixture) Batch(rows ...[]any) connector.Batch { return Rows(f.Table.Columns, rows...) }

// Columns indexes all columns.
func (f Fixture) Columns() []int { return allColumns(f.Table) }

// Reader reads all columns, from the offsets up to what the table holds.
func (f Fixture) Reader(at connector.Offsets) *Reader {
	return Read(f.T, f.Source(connector.Scan{Columns: f.Columns(), UntilDrained: true}), at)
}

// Rows returns all that the table holds.
func (f Fixture) Rows() []connector.Batch { return f.Reader(nil).Drain() }

// Fetch looks keys up, and returns the Lines of what it found in the order of their text.
func (f Fixture) Fetch(keys []int, values ...[]any) ([]string, error) {
	fetcher, err := f.Lookup(connector.Probe{Keys: keys, Columns: f.Columns()}).Open(f.T.Context(), connector.Task{})
	if err != nil {
		return nil, err
	}
	defer fetcher.Close()
	found, err := fetcher.Fetch(f.T.Context(), Rows(f.Table.Fields(keys), values...))
	return slices.Sorted(slices.Values(Lines(found.Rows))), err
}

// Fails checks that an error has all the parts, and not the word s3cret, which tests put in passwords.
func Fails(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "s3cret") {
			t.Fatalf("got the error %v; want one with %q and no password", err, part)
		}
	}
}

// Same checks values and their order.
func Same[T comparable](t testing.TB, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}
