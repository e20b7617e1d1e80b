package contract

import (
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/types"
)

// Lookups is the harness of a connector's lookup table.
type Lookups struct {
	// New makes a table that holds rows. It fills in the table's options itself.
	New func(t *testing.T, table connector.Table, rows connector.Batch) Dimension
	// Holds reports whether a column may have the type. Nil means any.
	Holds func(connector.Type) bool
	// Keys reports whether a key may have the type. Nil means any that it holds, apart from
	// nested and floating ones.
	Keys func(connector.Type) bool
	// SingleKey is set if a key has only one column.
	SingleKey bool
	// AnyColumn is set if rows can be found by columns that are not the primary key.
	AnyColumn bool
}

// Dimension is one table.
type Dimension struct {
	Open func(connector.Probe) connector.Lookup
	// Break makes the table unreadable, say by dropping it or cutting its connections.
	// It is nil if nothing can.
	Break func()
}

// Test checks all that the engine assumes of a lookup table.
func (h Lookups) Test(t *testing.T) {
	t.Run("hits and misses", h.hitsAndMisses)
	t.Run("many keys in calls that overlap", h.manyKeys)
	t.Run("composite keys", h.compositeKeys)
	t.Run("several rows for a key", h.severalRows)
	t.Run("every type as a value", h.everyValue)
	t.Run("every type as a key", h.everyKey)
	t.Run("remote: each worker has a lookup of its own", h.remoteWorkers)
	t.Run("a failure is never a miss", h.failure)
}

func openFetcher(t *testing.T, d Dimension, keys, columns []int) connector.Fetcher {
	t.Helper()
	f, err := d.Open(connector.Probe{Keys: keys, Columns: columns}).Open(testContext(t), connector.Task{Parallelism: 1, MaxParallelism: 128})
	check(t, "open", err)
	t.Cleanup(func() { f.Close() })
	return f
}

// finds checks that the rows of want, and no others, answer the keys at the indexes in answers.
func finds(t *testing.T, f connector.Fetcher, keys, want connector.Batch, answers ...int32) {
	t.Helper()
	got, err := f.Fetch(testContext(t), keys)
	check(t, "fetch", err)
	sameMatches(t, got, connector.Matches{Rows: want, Keys: answers})
}

func sameMatches(t *testing.T, got, want connector.Matches) {
	t.Helper()
	if len(got.Keys) != got.Rows.Rows {
		t.Fatalf("%d rows answer %d keys", got.Rows.Rows, len(got.Keys))
	}
	spell := func(m connector.Matches) []string {
		lines := Lines(m.Rows)
		for i := range lines {
			lines[i] = fmt.Sprintf("key %d: %s", m.Keys[i], lines[i])
		}
		return lines
	}
	if extra, missing := difference(spell(got), spell(want)); len(extra)+len(missing) > 0 {
		t.Fatalf("too many:\n  %s\nmissing:\n  %s", sample(extra), sample(missing))
	}
}

func project(b connector.Batch, columns ...int) connector.Batch {
	return connector.Batch{Columns: b.Pick(columns), Rows: b.Rows}
}

func (h Lookups) hitsAndMisses(t *testing.T) {
	rows := numbered(0, 10)
	d := h.New(t, tableOf(numberedFields, 0), rows)
	keys := Rows(numberedFields[:1], []any{7}, []any{-1}, []any{2}, []any{10})
	for _, columns := range [][]int{{0, 1}, {1}, {0}} {
		f := openFetcher(t, d, []int{0}, columns)
		finds(t, f, keys, project(rows, columns...).Take([]int32{7, 2}), 0, 2)
		finds(t, f, keys.Slice(1, 2), connector.Batch{})
	}
}

func (h Lookups) manyKeys(t *testing.T) {
	const calls, hits = 4, 600
	f := openFetcher(t, h.New(t, tableOf(numberedFields, 0), numbered(0, calls*hits)), []int{0}, []int{0, 1})
	got, ctx := make([]connector.Matches, calls), testContext(t)
	var fetches errgroup.Group
	for i := range calls {
		fetches.Go(func() (err error) {
			got[i], err = f.Fetch(ctx, project(numbered(i*hits, (i+1)*hits), 0))
			return err
		})
	}
	check(t, "fetch", fetches.Wait())
	for i := range calls {
		want := connector.Matches{Rows: numbered(i*hits, (i+1)*hits)}
		for key := range int32(hits) {
			want.Keys = append(want.Keys, key)
		}
		sameMatches(t, got[i], want)
	}
}

// remoteWorkers routes keys by one process's partitioner, if there is one, and fetches them in others.
func (h Lookups) remoteWorkers(t *testing.T) {
	const workers = 3
	rows, ctx, probe := numbered(0, 60), testContext(t), connector.Probe{Keys: []int{0}, Columns: []int{0, 1}}
	d, keys := h.New(t, tableOf(numberedFields, 0), rows), project(rows, 0)
	route := func(l connector.Lookup) []int32 {
		partitioned, ok := l.(connector.Partitioned)
		if !ok {
			return nil
		}
		p, err := partitioned.Partitioner()
		if check(t, "get the partitioner", err); p == nil || !p.Deterministic() {
			return nil
		}
		owners, err := p.Partition(ctx, keys, workers)
		check(t, "partition", err)
		return owners
	}
	var first []int32
	for worker := range workers {
		l := d.Open(probe)
		owners := route(l)
		if worker == 0 {
			first = owners
		} else if !slices.Equal(owners, first) {
			t.Fatalf("one process routes the keys to %v, and another to %v", first, owners)
		}
		f, err := l.Open(ctx, connector.Task{Index: worker, Parallelism: workers, MaxParallelism: 128, Partitioned: owners != nil})
		check(t, "open", err)
		t.Cleanup(func() { f.Close() })
		var own, answers []int32
		for row := range int32(rows.Rows) {
			if owners == nil || int(owners[row]) == worker {
				own, answers = append(own, row), append(answers, int32(len(own)))
			}
		}
		if len(own) > 0 {
			finds(t, f, keys.Take(own), rows.Take(own), answers...)
		}
	}
}

var stockFields = []connector.Field{
	{Name: "region", Type: types.Sized(types.VarChar, 20).Required()},
	{Name: "sku", Type: types.Of(types.Int).Required()},
	{Name: "label", Type: types.String()},
}

func stock() connector.Batch {
	return Rows(stockFields, []any{"eu", 5, "a"}, []any{"eu", 15, "b"}, []any{"eu1", 5, "c"}, []any{"us", 6, nil})
}

func (h Lookups) compositeKeys(t *testing.T) {
	if h.SingleKey {
		t.Skip("a key has one column")
	}
	f := openFetcher(t, h.New(t, tableOf(stockFields, 0, 1), stock()), []int{0, 1}, []int{0, 1, 2})
	keys := Rows(stockFields[:2], []any{"us", 5}, []any{"eu1", 5}, []any{"us", 6}, []any{"eu", 6}, []any{"eu", 15}, []any{"' or ''='", 5})
	finds(t, f, keys, stock().Take([]int32{2, 3, 1}), 1, 2, 4)
}

func (h Lookups) severalRows(t *testing.T) {
	if !h.AnyColumn {
		t.Skip("rows are found by their primary key alone")
	}
	f := openFetcher(t, h.New(t, tableOf(stockFields, 0, 1), stock()), []int{1}, []int{0, 1, 2})
	finds(t, f, Rows(stockFields[1:2], []any{7}, []any{5}, []any{6}), stock().Take([]int32{0, 2, 3}), 1, 1, 2)
}

func (h Lookups) everyValue(t *testing.T) {
	fields, rows := everyType(h.Holds)
	table := tableOf(fields, 0)
	finds(t, openFetcher(t, h.New(t, table, rows), []int{0}, allColumns(table)), project(rows, 0), rows, 0, 1, 2, 3)
}

func (h Lookups) everyKey(t *testing.T) {
	for _, s := range typeSamples() {
		if s.typ.IsNested() || s.typ.IsFloating() || h.Holds != nil && !h.Holds(s.typ) || h.Keys != nil && !h.Keys(s.typ) {
			continue
		}
		t.Run(s.typ.String(), func(t *testing.T) {
			fields := []connector.Field{{Name: "k", Type: s.typ.Required()}, numberedFields[1]}
			var all [][]any
			for i, key := range s.values {
				if key != nil {
					all = append(all, []any{key, fmt.Sprint("row ", i)})
				}
			}
			rows := Rows(fields, all...)
			stored := rows.Slice(1, rows.Rows)
			f := openFetcher(t, h.New(t, tableOf(fields, 0), stored), []int{0}, []int{0, 1})
			finds(t, f, project(rows, 0), stored, []int32{1, 2}[:stored.Rows]...)
		})
	}
}

func (h Lookups) failure(t *testing.T) {
	rows := numbered(0, 1)
	d := h.New(t, tableOf(numberedFields, 0), rows)
	if d.Break == nil {
		t.Skip("the table cannot be broken")
	}
	f := openFetcher(t, d, []int{0}, []int{0, 1})
	finds(t, f, project(rows, 0), rows, 0)
	d.Break()
	if got, err := f.Fetch(testContext(t), project(rows, 0)); err == nil {
		t.Fatalf("a fetch from a broken table gave %d rows and no error", got.Rows.Rows)
	}
}
