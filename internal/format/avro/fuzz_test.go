package avro

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// FuzzMessages checks that a row that is read is the one that another implementation reads.
func FuzzMessages(f *testing.F) {
	tb := tableOf(Format(), "b BOOLEAN, i INT NOT NULL, c STRING, y BYTES, a ARRAY<ROW<x INT>>, m MAP<STRING, ARRAY<STRING>>")
	every := tableOf(Format(), everyColumn)
	f.Add(must(tb.write(`{"b":true,"i":-1,"c":"é","y":"AP8=","a":[{"x":1},null],"m":{"k":["v"]}}`)))
	f.Add(must(every.write(everyValue)))
	library := avro.MustParse(must(derive(tb.config.Columns, true)).text)
	f.Fuzz(func(t *testing.T, message []byte) {
		if row, err := every.read(message); err == nil && row != "" {
			if again, err := every.write(row); err == nil && must(every.read(again)) != row {
				t.Fatalf("%s comes back as %s", row, must(every.read(again)))
			}
		}
		row, err := tb.read(message)
		var theirs, got, want any
		if rest, refused := library.Decode(message, &theirs); err != nil || refused != nil || len(rest) > 0 {
			return
		}
		must(0, stdjson.Unmarshal([]byte(row), &got))
		if must(0, stdjson.Unmarshal(must(stdjson.Marshal(theirs)), &want)); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %s, want %v", row, want)
		}
	})
}

// FuzzContainer checks that a file's rows and bad blocks are the same wherever it is cut.
func FuzzContainer(f *testing.F) {
	written := avro.MustParse(recordOf(`{"name":"extra","type":{"type":"array","items":"string"}},{"name":"id","type":["null","int"]}`))
	for _, codec := range [][]ocf.WriterOpt{nil, {ocf.WithCodec(ocf.DeflateCodec(1))}, {ocf.WithCodec(ocf.SnappyCodec())}, {ocf.WithCodec(must(ocf.ZstdCodec(nil, nil)))}} {
		var out bytes.Buffer
		w := must(ocf.NewWriter(&out, written, append(codec, ocf.WithBlockCount(2))...))
		for id := range 3 {
			must(0, w.Encode(object{"extra": []string{"a"}, "id": id}))
		}
		must(0, w.Close())
		f.Add(out.Bytes(), uint(20))
	}
	tb := tableOf(Format(), "id BIGINT")
	input := must(tb.NewInput(tb.config, tb.scan))
	f.Fuzz(func(t *testing.T, data []byte, cut uint) {
		file, err := input.Open(data, true)
		if err != nil {
			return
		}
		data = data[file.Start:]
		read := func(parts ...[]byte) (rows string, bad int) {
			for _, part := range parts {
				chunk := file.NewDecoder().Decode(part)
				rows, bad = strings.TrimSpace(rows+"\n"+show(input.Fields, chunk.Batch)), bad+len(chunk.Bad)
			}
			return rows, bad
		}
		at := file.Cut(data[:cut%uint(len(data)+1)], false)
		whole, wholeBad := read(data)
		if parts, partsBad := read(data[:at], data[at:]); whole != parts || wholeBad != partsBad {
			t.Fatalf("whole it gives %q and %d bad, and cut at %d %q and %d", whole, wholeBad, at, parts, partsBad)
		}
	})
}

func TestRecordsOfNothingThatDoubleAreRefused(t *testing.T) {
	doubling := `{"type":"record","name":"r0","fields":[]}`
	for i := range 50 {
		doubling = fmt.Sprintf(`{"type":"record","name":"r%d","fields":[{"name":"a","type":%s},{"name":"b","type":"r%d"}]}`, i+1, doubling, i)
	}
	s, in := must(parseWritten(doubling)), input{items: spareItems}
	s.skip(&in, s.root, 0)
	failsWith(t, in.fault, "does not fit")
}
