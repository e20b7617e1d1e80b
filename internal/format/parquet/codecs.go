package parquet

import (
	"errors"
	"fmt"
	"sync"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

var errPageSize = fmt.Errorf("it unpacks to more than the limit of %d MiB", maxPage>>20)

// Snappy and zstd data state their own unpacked length. The library allocates that much
// before it compares it with the page's header, and takes its codecs only from its registry.
func init() {
	bound(compress.Codecs.Snappy, unpackSnappy)
	bound(compress.Codecs.Zstd, unpackZstd)
}

// boundedCodec is one of the library's codecs, with another way to unpack a page.
type boundedCodec struct {
	compress.Codec
	compress.StreamingCodec
	unpack func(dst, src []byte) ([]byte, error)
}

func (c boundedCodec) DecodeWithError(dst, src []byte) ([]byte, error) { return c.unpack(dst, src) }

func bound(id compress.Compression, unpack func(dst, src []byte) ([]byte, error)) {
	if codec, err := compress.GetCodec(id); err == nil {
		compress.RegisterCodec(id, boundedCodec{codec, codec.(compress.StreamingCodec), unpack})
	}
}

func unpackSnappy(dst, src []byte) ([]byte, error) {
	if size, _ := snappy.DecodedLen(src); size > maxPage {
		return nil, errPageSize
	}
	return snappy.Decode(dst, src)
}

var zstdDecoder = sync.OnceValues(func() (*zstd.Decoder, error) {
	return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxPage))
})

func unpackZstd(dst, src []byte) ([]byte, error) {
	decoder, err := zstdDecoder()
	if err != nil {
		return nil, err
	}
	if dst, err = decoder.DecodeAll(src, dst[:0]); errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, errPageSize
	}
	return dst, err
}
