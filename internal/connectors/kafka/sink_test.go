package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/testserver"
	"github.com/pawl-sql/pawl/internal/types"
)

func numbered(count int) connector.Batch {
	var rows [][]any
	for id := range count {
		rows = append(rows, []any{id, "n"})
	}
	return contract.Rows(idAndName, rows...)
}

func TestKeysAndMetadata(t *testing.T) {
	p, millis := NewTopic(t, 1), int(time.Now().UnixMilli())-5000
	columns := []connector.Field{{Name: "k_id", Type: types.Of(types.Int)}, idAndName[1]}
	f := p.plain(columns).with("key.format", "json", keyFieldsOption, "k_id", keyPrefixOption, "k_", includeOption, "EXCEPT_KEY", topicOption, "-", patternOption, p.Name)
	fields := append(slices.Clone(columns),
		connector.Field{Type: types.String()}, connector.Field{Type: types.Sized(types.TimestampLTZ, 3)}, connector.Field{Type: types.MapOf(types.String(), types.Bytes())})
	r := contract.Open(t, f.sink(connector.Feed{Metadata: []string{"topic", "timestamp", "headers"}}), p.Name).Claim()
	row := contract.Rows(fields, []any{1, "a", p.Name, millis * 1000, []any{[]any{"h", "v"}, []any{"empty", ""}, []any{"none", nil}}})
	r.Write(row)
	got := p.Records()[0]
	if text := fmt.Sprintf("%s %s %d %q", got.Key, got.Value, got.Timestamp.UnixMilli(), got.Headers); text != fmt.Sprintf(`{"id":1} {"name":"a"} %d [{"h" "v"} {"empty" ""} {"none" ""}]`, millis) {
		t.Fatalf("the record is %s", text)
	}
	shows(t, f.reader(nil, "topic", "timestamp", "headers", "partition", "offset", "timestamp-type", "leader-epoch").Drain(), contract.Lines(row)[0]+` 0 0 "CreateTime" 0`)
	failsWith(t, r.TryWrite(contract.Rows(fields, []any{1, "a", "other", nil, nil})), `"other" is not one of the table's`)
	failsWith(t, r.TryWrite(contract.Rows(fields, []any{1, "a", nil, nil, nil})), "topic is NULL")
	if err := r.TryWrite(contract.Rows(fields, []any{1, "a", p.Name, millis * 2000, nil})); !errors.Is(err, connector.ErrRejected) {
		t.Fatalf("a timestamp that the broker refuses gave %v", err)
	}
	r.Claim().Write(row)
	if n := len(p.Records()); n != 2 {
		t.Fatalf("the topic has %d records, want 2", n)
	}
}

func TestPartitioners(t *testing.T) {
	write := func(options ...string) (counts [3]int, records []*kgo.Record) {
		f := NewTopic(t, 3).plain(idAndName).with(options...)
		f.insert(numbered(30))
		for _, r := range f.Records() {
			counts[r.Partition]++
			records = append(records, r)
		}
		return counts, records
	}
	if counts, _ := write(partitionerOption, "fixed"); counts != [3]int{30, 0, 0} {
		t.Errorf("fixed gave %v", counts)
	}
	if counts, _ := write(partitionerOption, "round-robin"); counts != [3]int{10, 10, 10} {
		t.Errorf("round-robin gave %v", counts)
	}
	counts, records := write("key.format", "raw", keyFieldsOption, "id")
	for _, r := range records {
		if want := kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(r, 3); int(r.Partition) != want || slices.Contains(counts[:], 0) {
			t.Fatalf("key %q is in partition %d of %v, want %d", r.Key, r.Partition, counts, want)
		}
	}
}

func TestOversizedRecordIsARowFault(t *testing.T) {
	f := NewTopic(t, 1, "max.message.bytes", "1000").plain(idAndName)
	rows := contract.Rows(idAndName, []any{1, "a"}, []any{2, strings.Repeat("x", 1000)}, []any{3, strings.Repeat("y", 900)})
	r := contract.Open(t, f.sink(connector.Feed{}), f.Name).Claim()
	w := must(r.Sink.NewWriter(t.Context(), connector.Attempt{}))
	faults := must(w.Write(t.Context(), rows))
	if len(faults) != 1 || faults[0].Row != 1 {
		t.Fatalf("the faults are %v", faults)
	}
	failsWith(t, faults[0].Err, "takes up to 1000")
	commit := connector.Commit{Expect: r.At.Version, Checkpoint: r.At, Receipts: []connector.Receipt{{Sink: r.Sink, Data: must(w.Finish(t.Context()))}}}
	check(t, must(r.Ledger.Begin(t.Context(), "a")).Commit(t.Context(), commit))
	r.Write(numbered(500))
	f.with(compressionOption, "gzip").insert(rows.Slice(1, 2))
	contract.SameRows(t, "the topic", f.rows(), rows, numbered(500))
}

// freeze leaves a run's transaction open, with a checkpoint and a row in it.
func freeze(t *testing.T, r *contract.Run, topic string) {
	l := r.Ledger.(*ledger)
	var checkpoint, row batchBuilder
	checkpoint.add(&record{key: l.journal.key(""), value: head{connector.Checkpoint{Version: connector.Version{Epoch: 99}}, l.name}.encode()})
	row.add(&record{value: []byte(`{"id":-1}`)})
	open := load{}
	for at, b := range map[place]*batchBuilder{{l.journal.topic, 0}: &checkpoint, {topic, 0}: &row} {
		b.seal(nil, nil)
		batch(b.data).stamp(l.producer.id, l.producer.epoch, l.producer.sequences[at])
		open[at] = []batch{b.data}
	}
	check(t, l.producer.begin(t.Context(), open))
	check(t, l.producer.send(t.Context(), 1, open))
}

func TestOpenTransactionsHoldNobodyBack(t *testing.T) {
	other, f := NewTopic(t, 1).plain(idAndName), NewTopic(t, 1).plain(idAndName)
	frozen := contract.Open(t, other.sink(connector.Feed{}), other.Name).Claim()
	freeze(t, frozen, other.Name)

	first := contract.Open(t, f.sink(connector.Feed{}), f.Name).Claim()
	first.Write(numbered(1))
	freeze(t, first, f.Name)
	second := contract.Open(t, f.with(prefixOption, "changed").sink(connector.Feed{}), f.Name)
	if got := must(second.Ledger.Load(t.Context())).Version; got != first.At.Version {
		t.Fatalf("the checkpoint is %+v, want %+v", got, first.At.Version)
	}
	if got := second.Claim().At.Version; got != (connector.Version{Epoch: 2, Batch: 1}) {
		t.Fatalf("the claim gave %+v", got)
	}
	if err := first.Ledger.(*ledger).producer.end(t.Context()); !errors.Is(err, connector.ErrFenced) {
		t.Fatalf("the late commit of a run with another prefix gave %v", err)
	}
	second.Write(numbered(1))
	contract.SameRows(t, "the topic", f.rows(), numbered(1), numbered(1))
	check(t, frozen.Ledger.(*ledger).producer.abort(t.Context()))
}

func TestStaleRunLeavesTheOwnerAlone(t *testing.T) {
	f := NewTopic(t, 1).plain(idAndName)
	stale := contract.Open(t, f.sink(connector.Feed{}), f.Name).Claim()
	owner := contract.Open(t, f.sink(connector.Feed{}), f.Name).Claim()
	_, err := stale.Ledger.Claim(t.Context(), func(c connector.Checkpoint) (connector.Checkpoint, error) { return c, errors.New("not ours") })
	failsWith(t, err, "not ours")
	owner.Write(numbered(1))
}

func TestTopicsThatBreakThePromise(t *testing.T) {
	f := NewTopic(t, 1, cleanupPolicy, "compact").plain(idAndName)
	keyless := f.sink(connector.Feed{})
	defer keyless.Close()
	failsWith(t, keyless.Prepare(t.Context()), "needs a key")

	r := contract.Open(t, NewTopic(t, 1).plain(idAndName).with(ledgerOption, NewTopic(t, 1).Name).sink(connector.Feed{}), "job")
	_, err := r.Ledger.Claim(t.Context(), func(c connector.Checkpoint) (connector.Checkpoint, error) { return c, nil })
	failsWith(t, err, "cleanup.policy=delete", "expire")
}

func TestCheckpointSurvivesCompaction(t *testing.T) {
	checkpoints := NewTopic(t, 1, cleanupPolicy, "compact", "segment.ms", "1", "min.cleanable.dirty.ratio", "0", "delete.retention.ms", "1")
	f := NewTopic(t, 1).plain(idAndName).with(ledgerOption, checkpoints.Name)
	r := contract.Open(t, f.sink(connector.Feed{}), "job").Claim()
	commit := connector.Commit{Expect: r.At.Version, Checkpoint: r.At, Put: []connector.Blob{{Name: "state", Data: []byte("kept")}}}
	check(t, must(r.Ledger.Begin(t.Context(), "a")).Commit(t.Context(), commit))
	r.Write(numbered(1))
	freeze(t, r, f.Name)
	check(t, r.Ledger.(*ledger).producer.abort(t.Context()))
	other := contract.Open(t, f.sink(connector.Feed{}), "other").Claim()
	eventually(t, "compaction", func() bool {
		other.Write()
		return checkpoints.Records()[0].Offset > 0
	})
	later := contract.Open(t, f.sink(connector.Feed{}), "job")
	if got, blob := must(later.Ledger.Load(t.Context())), must(later.Ledger.Blob(t.Context(), "state")); got.Version != r.At.Version || string(blob) != "kept" {
		t.Fatalf("found %+v and %q, want %+v", got.Version, blob, r.At.Version)
	}
}

func TestFailedRunLeavesNoOpenTransaction(t *testing.T) {
	f := NewTopic(t, 1).plain(idAndName)
	r := contract.Open(t, f.with(serversOption, Broker(t).Relay.Address()).sink(connector.Feed{}), f.Name).Claim()
	Broker(t).Relay.Judge(func(request []byte) testserver.Fate {
		if Commits(request) {
			return testserver.DropRequest
		}
		return testserver.Pass
	})
	defer Broker(t).Relay.Judge(nil)
	if err := r.TryWrite(numbered(3)); !errors.Is(err, connector.ErrTransient) {
		t.Fatalf("a lost commit gave %v", err)
	}
	check(t, r.Close())
	if state := f.transaction(r).State; !strings.HasSuffix(state, "Abort") {
		t.Fatalf("the transaction is %s", state)
	}
}
