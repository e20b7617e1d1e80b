package kafka

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
)

func ids(p Topic) fixture { return p.plain(idAndName[:1]).with("value.format", "csv") }

// transact leaves a transaction open, and returns what ends it.
func (p Topic) transact(values ...string) (end func(kgo.TransactionEndTry)) {
	client := p.connect(kgo.TransactionalID(p.Name + values[0]))
	check(p.t, client.BeginTransaction())
	for _, value := range values {
		check(p.t, client.ProduceSync(p.t.Context(), kgo.StringRecord(value)).FirstErr())
	}
	return func(how kgo.TransactionEndTry) { check(p.t, client.EndTransaction(p.t.Context(), how)) }
}

func (p Topic) awaitEnd(offset int64) {
	eventually(p.t, "the markers", func() bool { return must(p.offsets(atEnd))[place{p.Name, 0}] == offset })
}

func (p Topic) deleteBefore(partition int32, offset int64) {
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: p.Name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Partition: partition, Offset: offset}}}}
	p.client.ForceMetadataRefresh()
	eventually(p.t, "the deletion", func() bool {
		response, err := request.RequestWith(p.t.Context(), p.client)
		return err == nil && response.Topics[0].Partitions[0].ErrorCode == 0
	})
}

func readRows(t *testing.T, r *contract.Reader, count int) (all []connector.Batch) {
	t.Helper()
	eventually(t, "rows", func() bool {
		_, rows, err := r.Next()
		check(t, err)
		all = append(all, rows...)
		return len(contract.Lines(all...)) >= count
	})
	return all
}

func TestMarkersAndAbortedRecords(t *testing.T) {
	p := NewTopic(t, 1)
	p.transact("0", "1", "2")(kgo.TryCommit)
	p.awaitEnd(4)
	p.transact("4", "5")(kgo.TryAbort)
	p.awaitEnd(7)
	f := ids(p).with(bounded+".mode", latestOffset, groupOption, p.Name)
	r := contract.Read(t, f.source(f.scan(false)), nil)
	shows(t, r.Drain(), "0", "1", "2")
	check(t, r.Source.(connector.Consumer).Acknowledge(t.Context(), "job", r.Request.At))
	check(t, r.Source.Close())
	g := group{name: p.Name, cluster: p.admin}
	if got := must(g.stored(t.Context(), must(p.admin.describe(t.Context(), p.Name))))[place{p.Name, 0}]; got != 7 {
		t.Fatalf("the group is at offset %d, want 7, which is no lag", got)
	}

	end := p.transact("7")
	p.Send(0, "8")
	shows(t, f.reader(nil).Drain())
	shows(t, ids(p).with(isolationOption, "read_uncommitted").reader(nil).Drain(), "0", "1", "2", "4", "5", "7", "8")
	end(kgo.TryCommit)
	p.awaitEnd(10)
	shows(t, f.reader(nil).Drain(), "7", "8")
}

func TestStartAndEnd(t *testing.T) {
	p, base := NewTopic(t, 1), time.Now().UnixMilli()
	for i := range 5 {
		p.send(&kgo.Record{Value: fmt.Append(nil, i), Timestamp: time.UnixMilli(base + int64(i))})
	}
	g := group{name: p.Name, cluster: p.admin}
	check(t, g.publish(t.Context(), connector.Offsets{place{p.Name, 0}.String(): position{offset: 3}.encode()}))
	at := func(millis int64) string { return fmt.Sprint(base + millis) }
	for _, c := range []struct {
		want    string
		options []string
	}{
		{"0 1 2 3 4", nil},
		{"3 4", []string{groupOption, p.Name}},
		{"0 1 2 3 4", []string{groupOption, "new"}},
		{"", []string{groupOption, "new", resetOption, "latest"}},
		{"", []string{startup + ".mode", latestOffset}},
		{"2 3 4", []string{startup + ".mode", byTimestamp, startup + ".timestamp-millis", at(2)}},
		{"", []string{startup + ".mode", byTimestamp, startup + ".timestamp-millis", at(9)}},
		{"1 2 3 4", []string{startup + ".mode", specificOffsets, startup + ".specific-offsets", "partition:0,offset:1"}},
		{"0 1", []string{bounded + ".mode", byTimestamp, bounded + ".timestamp-millis", at(2)}},
		{"0 1 2 3", []string{bounded + ".mode", specificOffsets, bounded + ".specific-offsets", "partition:0,offset:4"}},
		{"0 1 2", []string{startup + ".mode", earliestOffset, bounded + ".mode", groupOffsets, groupOption, p.Name}},
	} {
		t.Log(c.options)
		shows(t, ids(p).with(c.options...).reader(nil).Drain(), strings.Fields(c.want)...)
	}
	_, _, err := ids(p).with(groupOption, "new", resetOption, "none").reader(nil).Next()
	failsWith(t, err, "group new has no offset")
	_, _, err = ids(p).with(startup+".mode", specificOffsets, startup+".specific-offsets", "partition:1,offset:0").reader(nil).Next()
	failsWith(t, err, "partition 1, which does not exist")
	_, _, err = ids(p).with(topicOption, p.Name+"x").reader(nil).Next()
	failsWith(t, err, p.Name+"x: it does not exist")
}

func TestNewPartitionsAreReadFromTheirBeginning(t *testing.T) {
	p := NewTopic(t, 1)
	p.Send(0, "0")
	f := ids(p).with(startup+".mode", latestOffset, discoveryOption, "50 ms")
	r := contract.Read(t, f.source(f.scan(false)), nil)
	_, rows, err := r.Next()
	check(t, err)
	shows(t, rows)
	p.grow(2)
	p.Send(1, "1", "2", "3")
	shows(t, readRows(t, r, 3), "1", "2", "3")

	p.grow(3)
	p.Send(2, "4", "5", "6")
	shows(t, f.reader(r.Request.At).Drain(), "4", "5", "6")
}

func TestPatternsAndLists(t *testing.T) {
	one := NewTopic(t, 1)
	two := one
	two.Name += "-2"
	f := ids(one).with(topicOption, "-", patternOption, one.Name+`-\d`, startup+".mode", latestOffset)
	r := f.reader(nil)
	shows(t, r.Drain())
	two.create(1)
	one.Send(0, "1")
	two.Send(0, "2")
	shows(t, f.reader(r.Request.At).Drain(), "2")
	both := contract.Lines(ids(one).with(topicOption, two.Name+"; "+one.Name).reader(nil).Drain()...)
	if slices.Sort(both); !slices.Equal(both, []string{"1", "2"}) {
		t.Fatalf("two topics gave %v", both)
	}
}

func TestCompactionGaps(t *testing.T) {
	p := NewTopic(t, 1, cleanupPolicy, "compact", "segment.ms", "1", "min.cleanable.dirty.ratio", "0")
	var records []*kgo.Record
	for offset := range 41 {
		key := "same"
		if offset < 2 || offset == 7 {
			key = fmt.Sprint(offset)
		}
		records = append(records, kgo.KeyStringRecord(key, fmt.Sprint(offset)))
	}
	p.send(records...)
	p.send(&kgo.Record{Key: []byte("roll"), Value: []byte("41"), Timestamp: time.Now().Add(time.Second)})
	eventually(t, "compaction", func() bool { return len(p.Records()) == 5 })
	f, at := ids(p), connector.Offsets{place{p.Name, 0}.String(): position{offset: 2}.encode()}
	for _, r := range []*contract.Reader{f.reader(at), f.reader(at).Remotely(func() connector.Source { return f.source(f.scan(true)) })} {
		r.Request.MaxRecords = 4
		shows(t, r.Drain(), "7", "40", "41")
	}
}

func TestLossIsReported(t *testing.T) {
	p := NewTopic(t, 1)
	p.Send(0, "0", "1")
	first := ids(p).reader(nil)
	first.Drain()
	at := first.Request.At
	p.Send(0, "2", "3", "4")
	p.deleteBefore(0, 4)
	_, _, err := ids(p).reader(at).Next()
	failsWith(t, err, p.Name+" partition 0: offsets 2 to 3 were deleted", skipOption)
	shows(t, ids(p).with(skipOption, "true").reader(at).Drain(), "4")

	running := contract.Read(t, ids(p).source(ids(p).scan(false)), nil)
	readRows(t, running, 1)
	p.drop()
	p.create(1)
	p.Send(0, "5", "6", "7", "8", "9", "10")
	_, _, err = ids(p).reader(at).Next()
	failsWith(t, err, "deleted and created again", "offset 2")
	shows(t, ids(p).with(skipOption, "true").reader(at).Drain(), "5", "6", "7", "8", "9", "10")
	eventually(t, "the running source to notice", func() bool {
		_, rows, err := running.Next()
		shows(t, rows)
		return err != nil && strings.Contains(err.Error(), "deleted and created again")
	})
}

func TestNullValues(t *testing.T) {
	key := []byte(`{"id":1}`)
	changes := NewTopic(t, 1)
	changes.send(
		&kgo.Record{Key: key, Value: []byte(`{"op":"c","after":{"id":1,"name":"a"},"source":{"table":"t"}}`)},
		&kgo.Record{Key: key, Value: []byte(`{"op":"d","before":{"id":1,"name":"a"},"source":{"table":"t"}}`)},
		&kgo.Record{Key: key})
	shows(t, changes.plain(idAndName).with("value.format", "debezium-json").reader(nil, "value.source.table", "offset").Drain(), `1 "a" "t" 0`, `-D 1 "a" "t" 1`)

	p := NewTopic(t, 1)
	p.send(&kgo.Record{Key: key, Value: []byte(`{"name":"a"}`)}, &kgo.Record{Key: key}, &kgo.Record{Value: []byte(`{"name":"b"}`)})
	r := p.upsert(idAndName, 0).reader(nil)
	shows(t, r.Drain(), `+U 1 "a"`, "-D 1 NULL")
	failsWith(t, r.Rejected[0], "offset 2", "no key")
	shows(t, p.plain(idAndName).reader(nil).Drain(), `NULL "a"`, `NULL "b"`)
	shows(t, p.plain(idAndName).with("key.format", "json", keyFieldsOption, "id", includeOption, "EXCEPT_KEY").reader(nil).Drain(), `1 "a"`, `NULL "b"`)
	shows(t, p.plain(idAndName[1:]).with("value.format", "raw").reader(nil).Drain(), `"{\"name\":\"a\"}"`, "NULL", `"{\"name\":\"b\"}"`)
}

func TestEveryCodec(t *testing.T) {
	p, long := NewTopic(t, 1), strings.Repeat("a", 500)
	f := p.plain(idAndName[1:]).with("value.format", "raw")
	for name, codec := range map[string]kgo.CompressionCodec{"gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression()} {
		check(t, p.connect(kgo.ProducerBatchCompression(codec)).ProduceSync(t.Context(), kgo.StringRecord(long)).FirstErr())
		f.with(compressionOption, name).insert(contract.Rows(idAndName[1:], []any{long}))
	}
	shows(t, f.rows(), slices.Repeat([]string{`"` + long + `"`}, 8)...)
	for _, r := range p.Records() {
		if string(r.Value) != long || r.Attrs.CompressionType() == 0 {
			t.Fatalf("offset %d has codec %d and the value %q", r.Offset, r.Attrs.CompressionType(), r.Value)
		}
	}
}

func TestLookupKeepsItselfFresh(t *testing.T) {
	f := NewTopic(t, 2).upsert(idAndName, 0)
	f.insert(contract.Rows(idAndName, []any{1, "a"}, []any{2, "b"}))
	open := func(key int) connector.Fetcher {
		fetcher := must(f.lookup(connector.Probe{Keys: []int{key}, Columns: []int{0, 1}}).Open(t.Context(), connector.Task{}))
		t.Cleanup(func() { check(t, fetcher.Close()) })
		return fetcher
	}
	byID, byName := open(0), open(1)
	finds := func(fetcher connector.Fetcher, keys connector.Batch, want ...string) {
		t.Helper()
		shows(t, []connector.Batch{must(fetcher.Fetch(t.Context(), keys)).Rows}, want...)
	}
	numbers := contract.Rows(idAndName[:1], []any{1}, []any{2}, []any{3})
	finds(byID, numbers, `1 "a"`, `2 "b"`)
	changes := contract.Rows(idAndName, []any{1, "x"}, []any{2, nil}, []any{3, "a"})
	changes.Changes = []connector.Change{connector.UpdateAfter, connector.Delete, connector.Insert}
	f.insert(changes)
	finds(byID, numbers, `1 "x"`, `3 "a"`)
	finds(byName, contract.Rows(idAndName[1:], []any{"a"}, []any{"b"}, []any{"x"}), `3 "a"`, `1 "x"`)
}

// The backlog is over what is fetched ahead, and each partition ends in the middle of a batch.
func TestBacklogOfManyPartitions(t *testing.T) {
	const partitions, each = 40, 12
	p, value := NewTopic(t, partitions), slices.Repeat([]byte("x"), 100<<10)
	var records []*kgo.Record
	var stops []string
	for partition := range int32(partitions) {
		stops = append(stops, fmt.Sprintf("partition:%d,offset:%d", partition, each-1))
		for range each {
			records = append(records, &kgo.Record{Partition: partition, Value: value})
		}
	}
	check(t, p.connect(kgo.ProducerBatchCompression(kgo.NoCompression())).ProduceSync(t.Context(), records...).FirstErr())
	f := p.plain(idAndName[1:]).with("value.format", "raw", bounded+".mode", specificOffsets, bounded+".specific-offsets", strings.Join(stops, ";"))
	r := contract.Read(t, f.source(connector.Scan{Metadata: []string{"partition", "offset"}}), nil)
	rows := contract.Lines(r.Drain()...)
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(rows)))); len(rows) != partitions*(each-1) || distinct != len(rows) {
		t.Fatalf("read %d rows, %d of them distinct", len(rows), distinct)
	}
}
