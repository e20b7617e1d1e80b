package redis

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/valkey-io/valkey-go"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/format"
	"github.com/pawl-sql/pawl/internal/refuse"
	"github.com/pawl-sql/pawl/internal/types"
)

// pipelineDepth is how many commands are sent before their replies are read.
const pipelineDepth = 1024

type lookup struct {
	*table
	probe connector.Probe
	// stored lists the columns that are decoded from a reply. The rest are the key's own.
	stored  []int
	readers []reader
}

func newLookup(ddl connector.Table, probe connector.Probe) (connector.Lookup, error) {
	t, err := newTable(ddl)
	if err != nil {
		return nil, err
	}
	if t.get == "" {
		return nil, refuse.Option(optCommand, "'%s' finds no row by key; a lookup takes 'get', 'hget', 'hgetall' or 'zadd'", t.Options.Text(optCommand))
	}
	l := &lookup{table: t, probe: probe}
	for _, c := range t.identity() {
		if !slices.Contains(probe.Keys, c) {
			return nil, fmt.Errorf("%s needs a value for column %q; compare it with = in the join's condition", t.get, t.Columns[c].Name)
		}
	}
	for c := range t.Columns {
		if !slices.Contains(t.identity(), c) && (slices.Contains(probe.Keys, c) || slices.Contains(probe.Columns, c)) {
			l.stored = append(l.stored, c)
		}
	}
	l.readers = readers(t.Fields(l.stored))
	return l, nil
}

func (l *lookup) Open(context.Context, connector.Task) (connector.Fetcher, error) {
	client, err := l.server.connect()
	if err != nil {
		return nil, err
	}
	return &fetcher{l, client}, nil
}

type fetcher struct {
	*lookup
	client valkey.Client
}

func (f *fetcher) Close() error {
	f.client.Close()
	return nil
}

// Fetch sends a command for each key. MGET would be shorter, but it answers a key of the wrong type
// as it does a missing one, and cannot span a cluster.
func (f *fetcher) Fetch(ctx context.Context, keys connector.Batch) (connector.Matches, error) {
	names, members := f.spellKeys(keys)
	values := column.NewBuilders(types.Forms(f.Fields(f.stored)))
	var found []int32
	pipeline := make(valkey.Commands, 0, min(keys.Rows, pipelineDepth))
	for from := 0; from < keys.Rows; from += pipelineDepth {
		pipeline = pipeline[:0]
		for row := from; row < min(from+pipelineDepth, keys.Rows); row++ {
			command := f.client.B().Arbitrary(f.get).Keys(names.Text(row))
			if members.Offsets != nil {
				command = command.Args(members.Text(row))
			}
			pipeline = append(pipeline, command.Build())
		}
		for i, result := range f.client.DoMulti(ctx, pipeline...) {
			hit, err := f.decode(result, values)
			if err != nil {
				return connector.Matches{}, fmt.Errorf("key %s: %w", format.Quote(names.At(from+i)), err)
			}
			if hit {
				found = append(found, int32(from+i))
			}
		}
	}
	return f.match(keys.Take(found), connector.Batch{Columns: values.Finish(), Rows: len(found)}, found), nil
}

// spellKeys returns each row's Redis key and, if the command takes one, its field or member.
func (f *fetcher) spellKeys(keys connector.Batch) (names, members column.Strings) {
	text := func(c int, prefix string) column.Strings {
		print := printer(f.Columns[c].Type, keys.Columns[slices.Index(f.probe.Keys, c)])
		all := column.Strings{Offsets: make([]int32, 1, keys.Rows+1)}
		for row := range keys.Rows {
			all.Data = print(append(all.Data, prefix...), row)
			all.Offsets = append(all.Offsets, int32(len(all.Data)))
		}
		return all
	}
	if identity := f.identity(); len(identity) > 1 {
		members = text(identity[1], "")
	}
	return text(0, f.prefix), members
}

func (f *fetcher) decode(result valkey.ValkeyResult, to column.Builders) (hit bool, err error) {
	reply, err := result.ToMessage()
	switch {
	case valkey.IsValkeyNil(err):
		return false, nil
	case err != nil:
		return false, f.server.explain(err)
	case f.layout == hashOfColumns:
		return f.decodeHash(reply, to)
	}
	var value []byte
	if reply.IsFloat64() {
		score, _ := reply.ToFloat64()
		value = []byte(strings.Replace(strconv.FormatFloat(score, 'f', -1, 64), "Inf", "Infinity", 1))
	} else if value, err = reply.AsBytes(); err != nil {
		return false, err
	}
	if f.joined {
		return true, f.decodeJoined(value, to)
	}
	if len(to) == 0 {
		return true, nil
	}
	return true, f.readers[0].read(to[0], value, true)
}

func (f *fetcher) decodeHash(reply valkey.ValkeyMessage, to column.Builders) (hit bool, err error) {
	fields, err := reply.AsStrMap()
	if len(fields) == 0 {
		return false, err
	}
	for i := range f.readers {
		value, present := fields[f.readers[i].Name]
		if err := f.readers[i].read(to[i], []byte(value), present); err != nil {
			return false, err
		}
	}
	return true, nil
}

func (f *fetcher) decodeJoined(value []byte, to column.Builders) error {
	c, more := 0, true
	for i, wanted := range f.stored {
		var part []byte
		var present bool
		for ; c <= wanted; c++ {
			present = more
			part, value, more = bytes.Cut(value, []byte{separator})
		}
		present = present && (f.readers[i].Type.IsText() || string(part) != joinedNull)
		if err := f.readers[i].read(to[i], part, present); err != nil {
			return err
		}
	}
	return nil
}

// match lays out the rows that were found, and drops those that differ from their key in a column
// that Redis was not asked about.
func (f *fetcher) match(keys, values connector.Batch, found []int32) connector.Matches {
	rows := connector.Batch{Rows: len(found)}
	for _, c := range f.probe.Columns {
		if i := slices.Index(f.stored, c); i >= 0 {
			rows.Columns = append(rows.Columns, values.Columns[i])
		} else {
			rows.Columns = append(rows.Columns, keys.Columns[slices.Index(f.probe.Keys, c)])
		}
	}
	var asked, held []int
	for k, c := range f.probe.Keys {
		if i := slices.Index(f.stored, c); i >= 0 {
			asked, held = append(asked, k), append(held, i)
		}
	}
	if asked == nil {
		return connector.Matches{Rows: rows, Keys: found}
	}
	want := column.EncodeRows(column.Strings{}, keys.Pick(asked), rows.Rows)
	got := column.EncodeRows(column.Strings{}, values.Pick(held), rows.Rows)
	var kept []int32
	for row := range rows.Rows {
		if bytes.Equal(want.At(row), got.At(row)) {
			kept = append(kept, int32(row))
		}
	}
	return connector.Matches{Rows: rows.Take(kept), Keys: column.Gather(found, kept)}
}
