package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/types"
)

var textColumn = []connector.Field{named("text", types.String())}

// columnFile has one optional column with no NULL, and no dictionary unless the options ask for one.
func columnFile[T any](stored schema.Node, values []T, options ...pq.WriterProperty) []byte {
	var data bytes.Buffer
	root := must(schema.NewGroupNode("schema", pq.Repetitions.Required, schema.FieldList{stored}, -1))
	properties := pq.NewWriterProperties(append([]pq.WriterProperty{pq.WithDictionaryDefault(false)}, options...)...)
	w := file.NewParquetWriter(&data, root, file.WithWriterProps(properties))
	chunk := must(must(w.AppendBufferedRowGroupChecked()).Column(0)).(interface {
		WriteBatch([]T, []int16, []int16) (int64, error)
	})
	must(chunk.WriteBatch(values, slices.Repeat([]int16{1}, len(values)), nil))
	return must(&data, w.Close()).Bytes()
}

// textFile has one page of 300 strings, which fill more than one block of a delta encoding.
func textFile(options ...pq.WriterProperty) []byte {
	values := make([]pq.ByteArray, 300)
	for i := range values {
		values[i] = bytes.Repeat([]byte("a"), i%7)
	}
	return columnFile(schema.NewByteArrayNode("text", pq.Repetitions.Optional, -1), values, options...)
}

// overwritten returns a file with other bytes from the nth place, counted from 0, where a mark begins.
func overwritten(data []byte, mark string, nth int, other []byte) []byte {
	parts := bytes.SplitN(data, []byte(mark), nth+2)
	data = slices.Clone(data)
	copy(data[len(data)-len(parts[nth+1])-len(mark):], other)
	return data
}

// schemaFile has only a schema, in Thrift's compact form, whose elements have the given numbers of children.
// The one after the root has the given name.
func schemaFile(name string, children ...int64) []byte {
	footer := binary.AppendUvarint([]byte("\x15\x02\x19\xfc"), uint64(len(children)))
	for i, n := range children {
		name := name
		if i != 1 {
			name = "c"
		}
		footer = append(binary.AppendUvarint(append(footer, "\x15\x02\x25\x00\x18"...), uint64(len(name))), name...)
		footer = append(binary.AppendVarint(append(footer, 0x15), n), 0)
	}
	footer = append(footer, "\x16\x00\x19\x0c\x00"...)
	return slices.Concat([]byte(magic), footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer))), []byte(magic))
}

func varints(numbers ...uint64) (data []byte) {
	for _, n := range numbers {
		data = binary.AppendUvarint(data, n)
	}
	return data
}

func TestFalseSizesAreRefusedWithoutTakingMemory(t *testing.T) {
	const deltaHeader, zstdFrame = "\x80\x01\x04\xac\x02", "\x28\xb5\x2f\xfd"
	lengths, prefixes := pq.WithEncoding(pq.Encodings.DeltaLengthByteArray), pq.WithEncoding(pq.Encodings.DeltaByteArray)
	hugeBlock := varints(1<<28, 1, 300, 0, 0, 0)
	// Snappy data begins with its unpacked length: that of the levels, and of each value with its own length.
	snappyLength := string(varints(7 + 4*300 + 897))
	integers := make([]int32, 300)
	for i := range integers {
		integers[i] = int32(i % 7)
	}
	deltas := columnFile(schema.NewInt32Node("tiny", pq.Repetitions.Optional, -1), integers, pq.WithEncoding(pq.Encodings.DeltaBinaryPacked))
	// Zstd allocates no more than its input could hold, so that must not be tiny.
	noise := make([]byte, 64<<10)
	must(rand.NewChaCha8([32]byte{}).Read(noise))
	largeZstd := fileOf(t, textColumn, with{"parquet.compression": "zstd"}, time.UTC, contract.Rows(textColumn, list{hex.EncodeToString(noise)}))
	for name, c := range map[string]struct {
		data    []byte
		refusal string
	}{
		"children":          {schemaFile("s", 1<<26, 0), "fewer fields than it says"},
		"children in sum":   {schemaFile("s", slices.Concat(slices.Repeat([]int64{20_000}, 1000), make([]int64, 20_000))...), "fewer fields than it says"},
		"negative children": {schemaFile("s", -1, 0), "fewer fields than it says"},
		"depth":             {schemaFile("s", append(slices.Repeat([]int64{1}, 1_000_000), 0)...), "limit of 64 MiB"},
		"paths":             {schemaFile(strings.Repeat("s", 1<<20), append([]int64{1, 1000}, make([]int64, 1000)...)...), "limit of 64 MiB"},
		"snappy":            {overwritten(textFile(pq.WithCompression(compress.Codecs.Snappy)), snappyLength, 0, varints(1<<30)), "limit of 256 MiB"},
		"zstd":              {overwritten(largeZstd, zstdFrame, 0, []byte(zstdFrame+"\x80\x00\x00\x00\x00\x40")), "limit of 256 MiB"},
		"block of integers": {overwritten(deltas, deltaHeader, 0, hugeBlock), "blocks of 268435456"},
		"block of lengths":  {overwritten(textFile(lengths), deltaHeader, 0, hugeBlock), "blocks of 268435456"},
		"block of prefixes": {overwritten(textFile(prefixes), deltaHeader, 0, hugeBlock), "blocks of 268435456"},
		"block of suffixes": {overwritten(textFile(prefixes), deltaHeader, 1, hugeBlock), "blocks of 268435456"},
		"block in a page of version 2": {
			overwritten(textFile(prefixes, pq.WithDataPageVersion(pq.DataPageV2)), deltaHeader, 1, hugeBlock), "blocks of 268435456",
		},
		"count of lengths": {overwritten(textFile(lengths), deltaHeader, 0, varints(128, 4, 1<<30)), "1073741824 values"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := readFrom(c.data, append(textColumn, named("tiny", types.Of(types.Int))), time.UTC, 0)
		runtime.ReadMemStats(&after)
		if taken := (after.TotalAlloc - before.TotalAlloc) >> 20; taken > 32 || err == nil || !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: took %d MiB and gave the error %.150v, want %q", name, taken, err, c.refusal)
		}
	}
}

func TestBatchesStaySmallWhenRowsSuddenlyGrow(t *testing.T) {
	const short, long, longBytes = 30_000, 1000, 64 << 10
	values := slices.Concat(slices.Repeat([]pq.ByteArray{{'a'}}, short), slices.Repeat([]pq.ByteArray{bytes.Repeat([]byte("b"), longBytes)}, long))
	data := columnFile(schema.NewByteArrayNode("text", pq.Repetitions.Optional, -1), values, pq.WithDictionaryDefault(true))
	row := 0
	for _, batch := range must(readFrom(data, textColumn, time.UTC, 0)) {
		texts := batch.Columns[0].(*array.String)
		if size := len(texts.ValueBytes()); size > 8<<20 {
			t.Errorf("the batch from row %d holds %d MiB", row, size>>20)
		}
		for i := range batch.Rows {
			if texts.Value(i) != string(values[row+i]) {
				t.Fatalf("row %d differs", row+i)
			}
		}
		row += batch.Rows
	}
	if row != len(values) {
		t.Errorf("read %d rows, want %d", row, len(values))
	}
}
