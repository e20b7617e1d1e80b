package avro

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/format"
)

const (
	containerMagic = "Obj\x01"
	syncSize       = 16
)

// container is the layout of an object container file. Each block is one record of many rows.
type container struct {
	sync  []byte
	codec string
	row   rowParser
}

func inspect(head []byte, final bool, fields []connector.Field, tableColumns int) (format.Layout, error) {
	c := container{codec: "null"}
	rest, isAvro := bytes.CutPrefix(head, []byte(containerMagic))
	if !isAvro && len(head) >= len(containerMagic) {
		return format.Layout{}, errors.New("the file is not an Avro container file")
	}
	in, text := input{data: rest, items: spareItems}, ""
	for count := in.block(); count > 0; count = in.block() {
		for ; count > 0 && in.fault == nil; count-- {
			switch key, value := string(in.bytes()), string(in.bytes()); key {
			case "avro.schema":
				text = value
			case "avro.codec":
				c.codec = value
			}
		}
	}
	switch c.sync = bytes.Clone(in.fixed(syncSize)); {
	case in.fault != nil && !final:
		return format.Layout{}, format.ErrShort
	case in.fault != nil && len(head) > 0:
		return format.Layout{}, errors.New("the Avro file ends inside its header")
	case in.fault != nil:
		text = `"null"`
	case c.codec != "null" && c.codec != "deflate" && c.codec != "snappy" && c.codec != "zstandard":
		return format.Layout{}, fmt.Errorf("the Avro file's codec is %q; those read are null, deflate, snappy and zstandard", c.codec)
	}
	s, err := parseWritten(text)
	if err != nil {
		return format.Layout{}, fmt.Errorf("the Avro file's schema: %w", err)
	}
	c.row = newRowParser(s, expected{}, fields, tableColumns)
	return format.Layout{Start: len(head) - len(in.data), Framing: c, Packed: c.codec != "null", NewParser: func() format.Parser { return c }}, nil
}

func (container) Skip([]byte) int { return 0 }

func (container) Next(data []byte, final bool) (format.Range, int) {
	in := input{data: data}
	in.long()
	in.bytes()
	if in.fixed(syncSize); in.fault != nil && !final {
		return format.Range{}, 0
	}
	size := len(data) - len(in.data)
	return format.Range{End: size}, size
}

func (c container) Parse(block []byte, to *format.Rows) error {
	in := input{data: block}
	rows, packed := in.long(), in.bytes()
	if !bytes.Equal(in.data, c.sync) {
		return errors.New("a block of the Avro file is damaged or cut short")
	}
	data, err := c.unpack(packed)
	if err == nil && len(data) > format.MaxRecordSize {
		err = errBlockSize
	}
	if err != nil {
		return fmt.Errorf("a block of the Avro file cannot be unpacked: %w", err)
	}
	return in.whole(data, rows, c.row, to)
}

var errBlockSize = fmt.Errorf("it is larger than the limit of %d MiB", format.MaxRecordSize>>20)

func (c container) unpack(packed []byte) ([]byte, error) {
	switch c.codec {
	case "deflate":
		return io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), format.MaxRecordSize+1))
	case "zstandard":
		decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(format.MaxRecordSize))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		return decoder.DecodeAll(packed, nil)
	case "snappy":
		end := max(len(packed)-crc32.Size, 0)
		if size, _ := s2.DecodedLen(packed[:end]); size > format.MaxRecordSize {
			return nil, errBlockSize
		}
		data, err := s2.Decode(nil, packed[:end])
		if err == nil && crc32.ChecksumIEEE(data) != binary.BigEndian.Uint32(packed[end:]) {
			err = errors.New("its checksum is wrong")
		}
		return data, err
	}
	return packed, nil
}
