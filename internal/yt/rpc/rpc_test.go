package rpc

import (
	"bytes"
	"fmt"
	"testing"
)

var codecs = []Codec{None, Snappy, Zlib, LZ4, Zstd}

func TestPayloadsComeBack(t *testing.T) {
	sent := Payload{[]byte("body"), [][]byte{bytes.Repeat([]byte("row "), 50_000), {}, {1}}}
	headers := []RequestHeader{{}} // with no codec, the body has an envelope
	for _, codec := range codecs {
		headers = append(headers, RequestHeader{RequestCodec: &codec, ResponseCodec: &codec})
	}
	for i, header := range headers {
		parts := header.Request(sent)
		if size := len(parts[2]); i > 1 && size > len(sent.Attachments[0])/10 {
			t.Errorf("codec %d leaves %d bytes", *header.RequestCodec, size)
		}
		request, err := header.Payload(parts)
		if err != nil {
			t.Fatal(err)
		}
		response, err := ReadResponse(header.Response(request, nil))
		if err != nil {
			t.Fatal(err)
		}
		if got, err := response.Result(); err != nil || fmt.Sprint(got) != fmt.Sprint(sent) {
			t.Errorf("header %d: the payload has changed: %v", i, err)
		}
	}
}

func TestInnerCodesAreFound(t *testing.T) {
	response, _ := ReadResponse(RequestHeader{}.Response(Payload{}, fmt.Errorf("commit: %w", Errorf(TransactionLockConflict, "Conflict"))))
	_, err := response.Result()
	if !Has(err, TransactionLockConflict) || Has(err, Timeout) || err.Error() != "commit: Conflict (code 1700)" {
		t.Fatalf("got %v", err)
	}
}

func TestSizeIsCheckedBeforeDecompressing(t *testing.T) {
	for _, codec := range codecs[1:] {
		if _, err := codec.decompress(codec.compress(make([]byte, 1001)), 1000); err == nil {
			t.Errorf("codec %d passes its limit", codec)
		}
	}
}

func FuzzDecompress(f *testing.F) {
	for _, codec := range codecs {
		f.Add(int32(codec), codec.compress([]byte("some rows, some rows")))
	}
	f.Fuzz(func(t *testing.T, codec int32, data []byte) {
		const limit = 1 << 16
		if out, err := Codec(codec).decompress(data, limit); err == nil && len(out) > max(limit, len(data)) {
			t.Fatalf("%d bytes came out", len(out))
		}
		if _, err := Codec(codec).family(); err == nil {
			if out, err := Codec(codec).decompress(Codec(codec).compress(data), len(data)); err != nil || !bytes.Equal(out, data) {
				t.Fatalf("it comes back as %q, %v", out, err)
			}
		}
	})
}
