package mongodb_test

import (
	"bytes"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/testserver"
	"github.com/pawl-sql/pawl/internal/types"
)

func TestDocumentsAreLaidOutAsFlinkDoes(t *testing.T) {
	point := types.RowOf(connector.Field{Name: "n", Type: types.Of(types.TinyInt)}, connector.Field{Name: "at", Type: types.Sized(types.TimestampLTZ, 6)})
	table := keyed(contract.DDL(text, types.Of(types.BigInt), types.DecimalOf(38, 6), types.Sized(types.Timestamp, 3), types.ArrayOf(point), text, types.MapOf(text, text)), 1, 0)
	table.Zone = must(types.ParseZone("Europe/Berlin"))
	f := declare(t, table)
	row := f.Batch([]any{"k", 1, "-100000000000000000000000000000.5", 3_600_001_000, []any{[]any{-128, 1000}, nil},
		`{"_value": {"x": [{"$numberInt": "1"}, "a,b"]}}`, []any{[]any{"$gt", `{"_value": 1}`}}})
	f.Insert(row)
	contract.Same(t, f.stored(), `{"_id":{"b":{"$numberLong":"1"},"a":"k"},"a":"k","b":{"$numberLong":"1"},"c":{"$numberDecimal":"-100000000000000000000000000000.5000"},`+
		`"d":{"$date":{"$numberLong":"1"}},"e":[{"n":{"$numberInt":"-128"},"at":{"$date":{"$numberLong":"1"}}},null],`+
		`"f":{"x":[{"$numberInt":"1"},"a,b"]},"g":{"$gt":"{\"_value\": 1}"}}`)
	contract.SameRows(t, "the scan", f.Rows(), row)
}

func TestAnUpsertKeepsOtherFields(t *testing.T) {
	const id = "65e079f0aabbccddeeff0011"
	table := keyed(contract.DDL(text, text), 0)
	table.Columns[0].Name, table.PartitionBy = "_id", []int{1}
	f := create(t, table)
	f.put(`{"_id": {"$oid": "` + id + `"}, "b": "x", "other": true}`)
	f.Insert(f.Batch([]any{id, "x"}, []any{strings.ToUpper(id), "$b"}))
	contract.Same(t, f.stored(), `{"_id":"`+strings.ToUpper(id)+`","b":"$b"}`, `{"_id":{"$oid":"`+id+`"},"b":"x","other":true}`)
	contract.Same(t, must(f.Fetch([]int{0}, []any{id})), `"`+id+`" "x"`)
}

const (
	operator = `{"_value": {"$ne": null}}`
	pattern  = `{"_value": {"$regularExpression": {"pattern": ".*", "options": ""}}}`
)

func TestAValueIsNeverAnOperator(t *testing.T) {
	f := create(t, keyed(contract.DDL(text, text), 0))
	f.Insert(f.Batch([]any{"k", "v"}))
	rows := f.Batch([]any{operator, nil}, []any{pattern, nil}, []any{`{"$ne": null}`, nil}, []any{"$_id", nil})
	rows.Changes = []connector.Change{connector.Delete, connector.Delete, connector.Delete, connector.Delete}
	for row := range 2 {
		contract.Fails(t, f.Start().TryWrite(rows.Slice(row, row+1)), `column "a": an _id cannot be`)
	}
	f.Insert(rows.Slice(2, 4))
	contract.Same(t, contract.Lines(f.Rows()...), `"k" "v"`)
	for _, key := range []string{operator, pattern, "$a", "/.*/"} {
		contract.Same(t, must(f.Fetch([]int{0}, []any{key})))
		contract.Same(t, must(f.Fetch([]int{0, 1}, []any{"k", key})))
	}
	const document = `{"_value": {"x": {"$ne": null}}}`
	f.put(`{"a": {"x": 1}, "b": "not this"}`, `{"a": {"x": {"$ne": null}}, "b": "this"}`)
	contract.Same(t, must(f.Fetch([]int{0}, []any{document})), strconv.Quote(document)+` "this"`)
}

func TestRowsThatCannotBeWritten(t *testing.T) {
	table := contract.DDL(types.Sized(types.Timestamp, 6), types.DecimalOf(38, 0), types.MapOf(text, text), text)
	table.Zone = must(types.ParseZone("Europe/Berlin"))
	f := declare(t, table)
	w := must(f.Sink(connector.Feed{}).NewWriter(t.Context(), connector.Attempt{}))
	faults := must(w.Write(t.Context(), f.Batch(
		[]any{1, nil, nil, nil},
		[]any{int(time.Date(2024, 3, 31, 2, 30, 0, 0, time.UTC).UnixMicro()), nil, nil, nil},
		[]any{nil, "12345678901234567890123456789012345", nil, nil},
		[]any{nil, nil, []any{[]any{"a\x00b", "v"}}, nil},
		[]any{nil, nil, nil, strings.Repeat("x", 16<<20)},
		[]any{0, "1", []any{}, "a\x00b"},
	)))
	contract.Same(t, []int{len(faults)}, 5)
	for i, want := range []string{`column "a": 1970-01-01 00:00:00.000001 is finer`, "skip 2024-03-31 02:30:00", `column "b"`, `column "c"`, "a document at most"} {
		contract.Fails(t, faults[i].Err, want)
	}
}

func TestLargeBatchesAreSplitIntoCommands(t *testing.T) {
	f := declare(t, contract.DDL(text))
	var rows [][]any
	for _, size := range []int{3 << 20, 16<<20 - 100, 3 << 20, 1} {
		rows = append(rows, []any{strings.Repeat("x", size)})
	}
	f.Insert(f.Batch(rows...))
	contract.Same(t, []int32{f.do(`{"count": "@"}`).Lookup("n").Int32()}, 4)
}

func TestARejectedRowLeavesNothingWritten(t *testing.T) {
	for _, table := range []connector.Table{contract.DDL(integer, integer), keyed(contract.DDL(integer, integer), 0)} {
		f := create(t, table, `"validator": {"b": {"$gte": 0}}`)
		f.do(`{"createIndexes": "@", "indexes": [{"key": {"b": 1}, "name": "b", "unique": true}]}`)
		r := f.Start()
		for cause, b := range map[string]int{"failed validation": -1, "duplicate key": 1} {
			err := r.TryWrite(f.Batch([]any{1, 1}), f.Batch([]any{2, b}))
			if contract.Fails(t, err, cause); !errors.Is(err, connector.ErrRejected) || errors.Is(err, connector.ErrTransient) {
				t.Fatalf("%v is not just ErrRejected", err)
			}
			contract.Same(t, f.stored())
			contract.Same(t, []uint64{r.Claim().At.Batch}, 0)
		}
		f.with("sink.bypass-document-validation", "true").Insert(f.Batch([]any{1, -1}))
	}
}

func TestDeclaredColumnsAreHeldAgainstTheValidator(t *testing.T) {
	f := create(t, contract.DDL(integer, text), `"validator": {"$jsonSchema": {"required": ["a", "b"], "additionalProperties": false,
		"properties": {"_id": {}, "a": {"bsonType": ["int", "null"]}, "b": {"bsonType": "string"}}}}`)
	f.Insert(f.Batch([]any{1, "x"}))
	for want, table := range map[string]connector.Table{
		`requires the field "b"`:    contract.DDL(integer),
		`column "c" is not a field`: contract.DDL(integer, text, text),
		"long in MongoDB, but the collection's validator wants int or null": contract.DDL(types.Of(types.BigInt), text),
	} {
		f.Table = table
		contract.Fails(t, f.prepare(), want)
	}
	f.Table = contract.DDL(types.Of(types.BigInt))
	contract.Same(t, must(f.Fetch([]int{0}, []any{1})), "1")
	f.Table = contract.DDL(integer, integer)
	_, err := f.Fetch([]int{0}, []any{1})
	contract.Fails(t, err, `column "b" is INT`, "wants string")
}

func TestCollectionsWithNoTransactionsAreRefused(t *testing.T) {
	for kind, with := range map[string]string{"capped": `"capped": true, "size": 4096`, "view": `"viewOn": "other"`, "timeseries": `"timeseries": {"timeField": "t"}`} {
		contract.Fails(t, create(t, contract.DDL(text), with).prepare(), "is a "+kind, "no transaction can write")
	}
}

// The old run has written the checkpoint and a row, and stalls before it commits. The server would
// leave its transaction open for longer than the test waits.
func TestAClaimEndsAFrozenTransaction(t *testing.T) {
	f := create(t, keyed(contract.DDL(integer, text), 0))
	relay := must(testserver.NewRelay(testserver.Framing{}, replicaSet(t).Address()))
	defer relay.Close()
	frozen, thaw := make(chan struct{}), make(chan struct{})
	var once atomic.Bool
	relay.Judge(func(request []byte) testserver.Fate {
		if bytes.Contains(request, []byte("commitTransaction")) && !once.Swap(true) {
			close(frozen)
			<-thaw
		}
		return testserver.Pass
	})
	old, outcome := f.with("uri", uri(testserver.MongoDBLogin, relay.Address())).Start(), make(chan error)
	go func() { outcome <- old.TryWrite(f.Batch([]any{1, "old"})) }()
	<-frozen
	func() {
		defer close(thaw)
		r := contract.Open(t, f.Sink(connector.Feed{}), f.name)
		ctx, cancel := context.WithTimeout(t.Context(), 45*time.Second)
		defer cancel()
		r.At = must(r.Ledger.Claim(ctx, func(c connector.Checkpoint) (connector.Checkpoint, error) { c.Epoch++; return c, nil }))
		r.Write(f.Batch([]any{1, "new"}))
	}()
	if err := <-outcome; !errors.Is(err, connector.ErrTransient) {
		t.Fatalf("the frozen commit gave %v", err)
	}
	contract.Same(t, contract.Lines(f.Rows()...), `1 "new"`)
}
