package kafka

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
)

// batch is a record batch of message format 2, as it lies in a log.
type batch []byte

// Where each field of a batch's header begins.
const (
	lengthAt        = 8
	leaderEpochAt   = 12
	magicAt         = 16
	checksumAt      = 17
	attributesAt    = 21
	lastDeltaAt     = 23
	firstTimeAt     = 27
	maxTimeAt       = 35
	producerAt      = 43
	producerEpochAt = 51
	sequenceAt      = 53
	countAt         = 57
	headerSize      = 61
)

// The bits of a batch's attributes.
const (
	codecBits        = 0x07
	appendTimeBit    = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

var (
	bigEndian  = binary.BigEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

const maxUnpackedBatch = 256 << 20

// decompressor is taken from a client that cannot connect, because only a client makes one with a limit.
var decompressor = sync.OnceValue(func() kgo.Decompressor {
	never := func(context.Context, string, string) (net.Conn, error) { return nil, net.ErrClosed }
	client, _ := kgo.NewClient(kgo.MaxDecompressBatchBytes(maxUnpackedBatch), kgo.Dialer(never)) // fails only for a wrong option
	defer client.Close()
	return client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
})

func (b batch) first() int64       { return int64(bigEndian.Uint64(b)) }
func (b batch) end() int64         { return b.first() + int64(int32(bigEndian.Uint32(b[lastDeltaAt:]))) + 1 }
func (b batch) count() int32       { return int32(bigEndian.Uint32(b[countAt:])) }
func (b batch) producer() int64    { return int64(bigEndian.Uint64(b[producerAt:])) }
func (b batch) has(bits byte) bool { return b[attributesAt+1]&bits != 0 }

// weight is about how large the records are once decompressed.
func (b batch) weight() int64 {
	if b.has(codecBits) {
		return 4 * int64(len(b))
	}
	return int64(len(b))
}

// cutBatches returns the whole batches of data. A broker may cut the last one short.
func cutBatches(data []byte) (batches []batch, err error) {
	for len(data) > magicAt {
		size := leaderEpochAt + int(bigEndian.Uint32(data[lengthAt:]))
		switch {
		case size > len(data):
			return batches, nil
		case data[magicAt] != 2:
			return nil, fmt.Errorf("offset %d is in message format %d, and only format 2 (Kafka 0.11 and later) is read", batch(data).first(), data[magicAt])
		case size < headerSize:
			return nil, fmt.Errorf("the batch at offset %d is damaged", batch(data).first())
		}
		batches, data = append(batches, data[:size:size]), data[size:]
	}
	return batches, nil
}

// record points into its batch. A key or value that is null is nil.
type record struct {
	offset, millis int64
	key, value     []byte
	// headers is their count and then each key and value, as on the wire.
	headers []byte
	batch   batch
}

// each visits the records whose offsets are from from up to to. The record is reused.
func (b batch) each(from, to int64, visit func(*record) error) error {
	damaged := func(cause error) error { return fmt.Errorf("the batch at offset %d is damaged: %w", b.first(), cause) }
	if crc32.Checksum(b[attributesAt:], castagnoli) != bigEndian.Uint32(b[checksumAt:]) {
		return damaged(errors.New("its checksum is wrong"))
	}
	all := kbin.Reader{Src: b[headerSize:]}
	if b.has(codecBits) && b.count() > 0 {
		var err error
		all.Src, err = decompressor().Decompress(all.Src, kgo.CompressionCodecType(b[attributesAt+1]&codecBits))
		if errors.Is(err, kgo.ErrMaxDecompress) {
			return fmt.Errorf("the batch of offsets %d to %d unpacks to more than the limit of %d MiB; produce its records again in smaller batches, and move the job past it",
				b.first(), b.end()-1, maxUnpackedBatch>>20)
		} else if err != nil {
			return damaged(err)
		}
	}
	r, first, firstTime := record{batch: b}, b.first(), int64(bigEndian.Uint64(b[firstTimeAt:]))
	for range b.count() {
		one := kbin.Reader{Src: all.VarintBytes()}
		one.Int8()
		r.millis = firstTime + one.Varlong()
		r.offset = first + int64(one.Varint())
		r.key, r.value = one.VarintBytes(), one.VarintBytes()
		if r.headers = one.Src; !one.Ok() {
			return damaged(kbin.ErrNotEnoughData)
		}
		if b.has(appendTimeBit) {
			r.millis = int64(bigEndian.Uint64(b[maxTimeAt:]))
		}
		if r.offset >= to {
			break
		}
		if r.offset >= from {
			if err := visit(&r); err != nil {
				return err
			}
		}
	}
	return nil
}

// outcome reads a control batch. One that is empty, or is no transaction's marker, ends nothing.
func (b batch) outcome() (ends, commits bool, err error) {
	err = b.each(b.first(), b.end(), func(r *record) error {
		if len(r.key) >= 4 {
			kind := bigEndian.Uint16(r.key[2:])
			ends, commits = kind <= 1, kind == 1
		}
		return nil
	})
	return ends, commits, err
}

func (r *record) eachHeader() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		in := kbin.Reader{Src: r.headers}
		for range in.Varint() {
			if key, value := in.VarintBytes(), in.VarintBytes(); !in.Ok() || !yield(key, value) {
				return
			}
		}
	}
}

// batchBuilder makes one batch at a time, at the end of a buffer that holds those before it.
type batchBuilder struct {
	data []byte
	// start is where the open batch begins, if count is not 0.
	start              int
	count              int32
	firstTime, maxTime int64
}

// recordOverhead is the most that a record takes beside its key, value and headers.
const recordOverhead = 5 + 1 + 10 + 5 + 5 + 5 + 1

func (w *batchBuilder) openSize() int {
	if w.count == 0 {
		return 0
	}
	return len(w.data) - w.start
}

func (w *batchBuilder) add(r *record) {
	if w.count == 0 {
		w.start, w.firstTime, w.maxTime = len(w.data), r.millis, r.millis
		w.data = append(w.data, make([]byte, headerSize)...)
	}
	headers := r.headers
	if headers == nil {
		headers = []byte{0}
	}
	delta := r.millis - w.firstTime
	size := 1 + kbin.VarlongLen(delta) + kbin.VarintLen(w.count) + fieldSize(r.key) + fieldSize(r.value) + len(headers)
	out := append(kbin.AppendVarint(w.data, int32(size)), 0)
	out = kbin.AppendVarint(kbin.AppendVarlong(out, delta), w.count)
	w.data = append(kbin.AppendVarintBytes(kbin.AppendVarintBytes(out, r.key), r.value), headers...)
	w.count, w.maxTime = w.count+1, max(w.maxTime, r.millis)
}

func fieldSize(field []byte) int { return kbin.VarintLen(int32(len(field))) + len(field) }

// seal ends the open batch, if there is one. It lacks only what stamp adds.
func (w *batchBuilder) seal(compressor kgo.Compressor, scratch *bytes.Buffer) {
	if w.count == 0 {
		return
	}
	attributes := uint16(transactionalBit)
	if compressor != nil {
		scratch.Reset()
		plain := w.data[w.start+headerSize:]
		if packed, codec := compressor.Compress(scratch, plain); codec > 0 && len(packed) < len(plain) {
			w.data, attributes = append(w.data[:w.start+headerSize], packed...), attributes|uint16(codec)
		}
	}
	b := w.data[w.start:]
	bigEndian.PutUint32(b[lengthAt:], uint32(len(b)-leaderEpochAt))
	bigEndian.PutUint32(b[leaderEpochAt:], ^uint32(0))
	b[magicAt] = 2
	bigEndian.PutUint16(b[attributesAt:], attributes)
	bigEndian.PutUint32(b[lastDeltaAt:], uint32(w.count-1))
	bigEndian.PutUint64(b[firstTimeAt:], uint64(w.firstTime))
	bigEndian.PutUint64(b[maxTimeAt:], uint64(w.maxTime))
	bigEndian.PutUint32(b[countAt:], uint32(w.count))
	w.count = 0
}

// stamp makes a sealed batch a producer's.
func (b batch) stamp(producer int64, epoch int16, sequence int32) {
	bigEndian.PutUint64(b[producerAt:], uint64(producer))
	bigEndian.PutUint16(b[producerEpochAt:], uint16(epoch))
	bigEndian.PutUint32(b[sequenceAt:], uint32(sequence))
	bigEndian.PutUint32(b[checksumAt:], crc32.Checksum(b[attributesAt:], castagnoli))
}
