package kafka

import (
	"bytes"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestABatchThatUnpacksPastTheLimitIsRefused(t *testing.T) {
	var w batchBuilder
	w.add(&record{value: []byte("v")})
	w.seal(nil, nil)
	// As a Java producer frames it: a header, and then blocks that each follow their length.
	block := snappy.Encode(nil, make([]byte, 1<<20))
	block = append(bigEndian.AppendUint32(nil, uint32(len(block))), block...)
	b := batch(append(append(w.data[:headerSize], "\x82SNAPPY\x00\x00\x00\x00\x01\x00\x00\x00\x01"...), bytes.Repeat(block, maxUnpackedBatch>>20+1)...))
	b[attributesAt+1] |= byte(kgo.CodecSnappy)
	b.stamp(1, 0, 0)
	if err := b.each(0, 1, nil); err == nil || !strings.Contains(err.Error(), "offsets 0 to 0 unpacks to more than the limit of 256 MiB") {
		t.Error(err)
	}
}
