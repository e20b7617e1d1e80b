package ytsaurus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/refuse"
	"github.com/pawl-sql/pawl/internal/types"
	"github.com/pawl-sql/pawl/internal/yt/client"
	"github.com/pawl-sql/pawl/internal/yt/wire"
	"github.com/pawl-sql/pawl/internal/yt/yson"
)

// filler is the one value column of a table that is declared with keys alone, which YTsaurus cannot write.
const filler = "pawl_filler"

// sourceKey is the key of a table that is written idempotently.
var sourceKey = []connector.Field{
	{Name: "source_partition", Type: types.Of(types.Int).Required()},
	{Name: "source_offset", Type: types.Of(types.BigInt).Required()},
}

type sink struct {
	*table
	// fields describe the columns of a batch, and key indexes them.
	fields []connector.Field
	key    []int
	// partition is the column that chooses each row's tablet, or -1.
	partition int
	delivery  connector.Delivery
	// attributes are those that the options give the table if it is missing.
	attributes yson.Map
	// workers holds each worker's own client.
	workers map[int]*client.Client
}

func (r *registry) newSink(declared connector.Table, feed connector.Feed) (connector.Sink, error) {
	t, err := r.bind(declared)
	if err != nil {
		return nil, err
	}
	s := &sink{table: t, fields: slices.Clone(t.Columns), key: t.PrimaryKey, partition: -1, delivery: feed.Delivery, workers: map[int]*client.Client{}}
	if s.attributes, err = sinkAttributes(t.Options); err != nil {
		return nil, err
	}
	if len(feed.Metadata) > 0 {
		s.partition, s.fields = len(s.fields), append(s.fields, connector.Field{Name: wire.TabletIndex})
	}
	if feed.Delivery == connector.Idempotent {
		for _, field := range sourceKey {
			if slices.Contains(types.Names(s.fields), field.Name) {
				return nil, fmt.Errorf("idempotent delivery adds the column %s by itself, so it cannot be declared", field.Name)
			}
		}
		s.key, s.fields = []int{len(s.fields), len(s.fields) + 1}, append(s.fields, sourceKey...)
	}
	switch {
	case len(s.key) > 0 && s.partition >= 0:
		return nil, fmt.Errorf("a sorted table has no '%s' to write: its key chooses the tablet", partitionMetadata)
	case len(t.PrimaryKey) > 0 && t.Options.Has(partitionsOption):
		return nil, refuse.Option(partitionsOption, "it is for queues, and a table with a primary key is a sorted table")
	}
	return s, nil
}

func (s *sink) Changes() connector.ChangeMode {
	if len(s.PrimaryKey) > 0 {
		return connector.Upsert
	}
	return connector.InsertOnly
}

func (s *sink) Store() connector.Store { return s.home() }

func (s *sink) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.table.Close()
	for _, c := range s.workers {
		err = errors.Join(err, c.Close())
	}
	return err
}

func (s *sink) clientOf(worker int) *client.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.workers[worker] == nil {
		s.workers[worker] = s.cluster.NewClient()
	}
	return s.workers[worker]
}

// newSchema returns the schema of the table that the DDL describes.
func (s *sink) newSchema() (schema wire.Schema) {
	for _, i := range s.key {
		schema = append(schema, wire.Column{Name: s.fields[i].Name, Type: wire.Stored(s.fields[i].Type), Key: true})
	}
	for i, field := range s.fields {
		c := wire.Column{Name: field.Name, Type: wire.Stored(field.Type)}
		if field.Name == wire.Timestamp {
			c.Type = wire.Of("uint64").Optional()
		}
		if i != s.partition && !slices.Contains(s.key, i) {
			schema = append(schema, c)
		}
	}
	if len(schema) == len(s.key) {
		schema = append(schema, wire.Column{Name: filler, Type: wire.Of("bool").Optional()})
	}
	return schema
}

func (s *sink) Prepare(ctx context.Context) error {
	attributes := yson.Map{}
	if len(s.key) == 0 && !s.Options.Has(schemaOption) {
		// Strong ordering keeps $timestamp rising, which the Queue Agent relies on.
		attributes["commit_ordering"] = "strong"
	}
	if len(s.key) == 0 && s.Options.Has(partitionsOption) {
		attributes["tablet_count"] = s.Options.Int(partitionsOption)
	}
	maps.Copy(attributes, s.attributes)
	if err := s.client.Ensure(ctx, s.path, s.newSchema(), attributes); err != nil {
		return s.fail(err)
	}
	_, err := s.layout(ctx)
	return s.fail(err)
}

// layout says how the columns of a batch become the values of a stored row.
type layout struct {
	client.Table
	// fields are what is written, keys first, and columns their places in a batch, or -1 for the filler.
	fields  []connector.Field
	columns []int
	keys    int
}

func (s *sink) layout(ctx context.Context) (l layout, err error) {
	if l.Table, err = s.describe(ctx, descriptionLife); err != nil {
		return l, err
	}
	if err := s.checkKey(l.Schema); err != nil {
		return l, err
	}
	declared := types.Names(s.fields)
	for i, name := range declared {
		if _, err := l.Schema.Find(name); err != nil && i != s.partition {
			return l, err
		}
	}
	l.keys = len(l.Schema.Keys().Given())
	for _, c := range l.Schema.Given() {
		switch i := slices.Index(declared, c.Name); {
		case i >= 0:
			l.fields, l.columns = append(l.fields, s.fields[i]), append(l.columns, i)
		case c.Key, !c.Type.Nullable():
			return l, fmt.Errorf("the table requires the column %q, which %s does not declare", c.Name, s.Name)
		case c.Name == filler:
			l.fields, l.columns = append(l.fields, connector.Field{Name: filler, Type: types.Of(types.Null)}), append(l.columns, -1)
		}
	}
	if len(l.fields) == l.keys {
		return l, errors.New("YTsaurus cannot write keys alone: declare one more of the table's columns")
	}
	_, err = wire.NewEncoder(l.fields, column.NewBuilders(types.Forms(l.fields)).Finish(), l.Schema)
	return l, err
}

func (s *sink) checkKey(stored wire.Schema) error {
	have := stored.Keys().Given().Names()
	var want []string
	for _, i := range s.key {
		want = append(want, s.fields[i].Name)
	}
	switch {
	case len(have) > 0 && s.partition >= 0:
		return fmt.Errorf("it is a sorted table, and so has no '%s' to write", partitionMetadata)
	case len(want) == 0, slices.Equal(slices.Sorted(slices.Values(have)), slices.Sorted(slices.Values(want))):
		return nil
	case s.delivery == connector.Idempotent:
		return fmt.Errorf("idempotent delivery needs a sorted table with the key %q, and this one has %q; write to a new path", want, have)
	case len(have) == 0:
		return errors.New("it is an ordered table, which has no key: take PRIMARY KEY out of the DDL, or write to a new path")
	}
	return fmt.Errorf("the table's key is %q, and the declared PRIMARY KEY is %q", have, want)
}
