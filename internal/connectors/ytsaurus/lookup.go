package ytsaurus

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/wire"
)

// keysPerRequest keeps a request and its answer within what a proxy takes.
const keysPerRequest = 4096

type lookup struct {
	*table
	keys, wanted []connector.Field
}

func (r *registry) newLookup(declared connector.Table, probe connector.Probe) (connector.Lookup, error) {
	t, err := r.bind(declared)
	return lookup{t, declared.Fields(probe.Keys), declared.Fields(probe.Columns)}, err
}

type fetcher struct {
	lookup
	client *client.Client
	schema wire.Schema
	// read is the wanted fields, and then for a query the keys, which tell whose row it is.
	read []connector.Field
	// query is empty if the keys are the table's whole key. Else it lacks only their values.
	query string
	// order lists the keys as the table has them, so that a query on its first ones reads no more.
	order    []int
	decoders sync.Pool
}

func (l lookup) Open(ctx context.Context, _ connector.Task) (connector.Fetcher, error) {
	f := &fetcher{lookup: l, client: l.cluster.NewClient(), read: l.wanted}
	if err := f.prepare(ctx); err != nil {
		_ = f.Close()
		return nil, l.fail(err)
	}
	return f, nil
}

func (f *fetcher) prepare(ctx context.Context) error {
	description, err := f.client.Describe(ctx, f.path)
	if err != nil {
		return err
	}
	if f.schema = description.Schema; len(f.schema.Keys()) == 0 {
		return fmt.Errorf("it is an ordered table, and rows can be looked up only in a sorted one")
	}
	if _, err := wire.NewEncoder(f.keys, column.NewBuilders(types.Forms(f.keys)).Finish(), f.schema); err != nil {
		return err
	}
	var names []string
	for _, name := range f.schema.Names() {
		if i := slices.Index(types.Names(f.keys), name); i >= 0 {
			f.order, names = append(f.order, i), append(names, name)
		}
	}
	if !slices.Equal(names, f.schema.Keys().Given().Names()) {
		f.read = slices.Concat(f.wanted, f.keys)
		columns, err := quoteNames(slices.Compact(slices.Sorted(slices.Values(types.Names(f.read)))))
		if err != nil {
			return err
		}
		keys, _ := quoteNames(names) // they are among the columns
		f.query = fmt.Sprintf("%s from [%s] where (%s) in (", columns, f.path, keys)
	}
	_, err = wire.NewDecoder(f.read, f.schema)
	return err
}

func (f *fetcher) Close() error { return f.client.Close() }

func (f *fetcher) Fetch(ctx context.Context, keys connector.Batch) (matches connector.Matches, err error) {
	defer func() { err = f.fail(err) }()
	encoder, err := wire.NewEncoder(f.keys, keys.Columns, f.schema)
	if err != nil {
		return matches, err
	}
	decoder, _ := f.decoders.Get().(*wire.Decoder)
	if decoder == nil {
		if decoder, err = wire.NewDecoder(f.read, f.schema); err != nil {
			return matches, err
		}
	}
	for from := 0; from < keys.Rows && err == nil; from += keysPerRequest {
		if to := min(from+keysPerRequest, keys.Rows); f.query == "" {
			matches.Keys, err = f.byKey(ctx, encoder, from, to, decoder, matches.Keys)
		} else {
			err = f.byQuery(ctx, encoder, from, to, decoder)
		}
	}
	matches.Rows.Columns, matches.Rows.Rows = decoder.Finish()
	if f.decoders.Put(decoder); f.query != "" {
		matches = f.assign(keys, matches.Rows)
	}
	return matches, err
}

// byKey adds the keys that have a row to found. A key that its column cannot hold has none.
func (f *fetcher) byKey(ctx context.Context, keys *wire.Encoder, from, to int, into *wire.Decoder, found []int32) ([]int32, error) {
	rowset, asked := wire.AppendCount(make([]byte, 0, 32*len(f.keys)*(to-from)), 0), make([]int32, 0, to-from)
	for key := from; key < to; key++ {
		var err error
		if rowset, err = keys.AppendRow(rowset, key, len(f.keys)); err == nil {
			asked = append(asked, int32(key))
		}
	}
	wire.SetCount(rowset, len(asked))
	request := api.LookupRequest{Path: f.path, Columns: types.Names(f.read), KeepMissing: new(true), Descriptor: wire.NameTable(types.Names(f.keys))}
	reply, err := client.Call(ctx, f.client, api.LookupRows, request, rowset)
	if err != nil {
		return nil, err
	}
	count, err := decodeAll(into, reply.Body.Descriptor, reply.Attachments, func(i int) {
		if i < len(asked) {
			found = append(found, asked[i])
		}
	})
	if err == nil && count != len(asked) {
		err = fmt.Errorf("%d rows answer %d keys", count, len(asked))
	}
	return found, err
}

func (f *fetcher) byQuery(ctx context.Context, keys *wire.Encoder, from, to int, into *wire.Decoder) error {
	query, values := []byte(f.query), make([]wire.Value, len(f.order))
next:
	for key := from; key < to; key++ {
		for i, field := range f.order {
			v, err := keys.Value(field, key)
			if err != nil || v.Kind == wire.Double && math.IsNaN(math.Float64frombits(v.Bits)) {
				continue next
			}
			values[i] = v
		}
		query = append(appendTuple(query, values), ',')
	}
	if len(query) == len(f.query) {
		return nil
	}
	query[len(query)-1] = ')'
	reply, err := f.client.Select(ctx, string(query))
	if err == nil {
		_, err = decodeAll(into, reply.Body.Descriptor, reply.Attachments, func(int) {})
	}
	return err
}

// decodeAll decodes the rows of a reply that are not null, and returns the count of all.
func decodeAll(into *wire.Decoder, descriptor api.Descriptor, attachments [][]byte, present func(i int)) (int, error) {
	count, data, err := wire.OpenRowset(attachments)
	if err == nil {
		err = into.Expect(wire.NamesOf(descriptor))
	}
	var row, reuse []wire.Value
	for i := 0; i < count && err == nil; i++ {
		if row, data, err = wire.ReadRow(reuse, data); row != nil {
			reuse, err = row, into.Append(row)
			present(i)
		}
	}
	return count, err
}

// assign finds the key that each row of a query answers.
func (f *fetcher) assign(keys, rows connector.Batch) connector.Matches {
	asked := column.EncodeRows(column.Strings{}, keys.Columns, keys.Rows)
	places := make(map[string]int32, keys.Rows)
	for i := range keys.Rows {
		places[asked.Text(i)] = int32(i)
	}
	answered := column.EncodeRows(column.Strings{}, rows.Columns[len(f.wanted):], rows.Rows)
	var kept, owners []int32
	for i := range rows.Rows {
		if key, ok := places[answered.Text(i)]; ok {
			kept, owners = append(kept, int32(i)), append(owners, key)
		}
	}
	rows.Columns = rows.Columns[:len(f.wanted)]
	return connector.Matches{Rows: rows.Take(kept), Keys: owners}
}
