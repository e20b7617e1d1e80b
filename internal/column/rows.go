package column

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// The row encoding turns the values of a row into bytes that compare as the values do, with NULL
// first, so one encoding serves hash keys, sort keys, state and the embedded store. No encoding
// is a prefix of another, so inverting its bytes reverses its order. It is a stored format:
//
//	NULL      00
//	value     01, then
//	  boolean   00 or 01
//	  integer   big-endian with the sign bit flipped; a decimal is its unscaled 128 bits
//	  floating  big-endian IEEE 754 with the sign bit flipped, or all bits if negative; one NaN
//	  string    its bytes, with 00 as 00 ff, then 00 01
//	  list      01 before each element, then 00
//	  row       its fields
const (
	absent     = 0
	present    = 1
	escapedNul = 0xff
	stringEnd  = 1
)

// ErrDamagedRow reports bytes that are not the encoding of a row of the expected form.
var ErrDamagedRow = errors.New("an encoded row is damaged or has other columns")

// EncodeRows encodes the n rows of columns. It reuses the memory of reuse, which may be zero.
func EncodeRows(reuse Strings, columns []arrow.Array, n int) Strings {
	if n == 0 || slices.ContainsFunc(columns, isIrregular) {
		return encodeByRow(reuse, columns, n)
	}
	return encodeByColumn(reuse, columns, n)
}

func encodeByRow(reuse Strings, columns []arrow.Array, n int) Strings {
	encoders, size := make([]encoder, len(columns)), 0
	for i, c := range columns {
		encoders[i] = encoderOf(c)
		size += Size(c) + n
	}
	offsets := append(slices.Grow(reuse.Offsets[:0], n+1), 0)
	data := slices.Grow(reuse.Data[:0], size)
	for row := range n {
		for _, encode := range encoders {
			data = encode(data, row)
		}
		offsets = append(offsets, int32(len(data)))
	}
	return Strings{offsets, data}
}

type encoder func(dst []byte, row int) []byte

func encoderOf(a arrow.Array) encoder {
	encode, nulls := valueEncoderOf(a), NullsOf(a)
	if !nulls.Any() {
		return encode
	}
	return func(dst []byte, row int) []byte {
		if nulls.At(row) {
			return append(dst, absent)
		}
		return encode(dst, row)
	}
}

func valueEncoderOf(a arrow.Array) encoder {
	switch layoutOf(a.DataType()) {
	case bitLayout:
		values := a.(*array.Boolean)
		return func(dst []byte, row int) []byte {
			if values.Value(row) {
				return append(dst, present, 1)
			}
			return append(dst, present, 0)
		}
	case fixedLayout:
		return fixedEncoderOf(a)
	case stringLayout:
		values := StringsOf(a)
		return func(dst []byte, row int) []byte { return appendEscaped(append(dst, present), values.At(row)) }
	case listLayout:
		offsets, elements := ListOf(a)
		encode := encoderOf(elements)
		return func(dst []byte, row int) []byte {
			dst = append(dst, present)
			for i := offsets[row]; i < offsets[row+1]; i++ {
				dst = encode(append(dst, present), int(i))
			}
			return append(dst, absent)
		}
	case structLayout:
		var fields []encoder
		for _, field := range FieldsOf(a) {
			fields = append(fields, encoderOf(field))
		}
		return func(dst []byte, row int) []byte {
			dst = append(dst, present)
			for _, encode := range fields {
				dst = encode(dst, row)
			}
			return dst
		}
	}
	return nil
}

var be = binary.BigEndian

func fixedEncoderOf(a arrow.Array) encoder {
	switch id, width := a.DataType().ID(), widthOf(a.DataType()); {
	case id == arrow.FLOAT32:
		values := Values[float32](a)
		return func(dst []byte, row int) []byte {
			bits := math.Float32bits(values[row])
			if math.IsNaN(float64(values[row])) {
				bits = 0x7fc00000
			}
			return be.AppendUint32(append(dst, present), bits^(uint32(int32(bits)>>31)|1<<31))
		}
	case id == arrow.FLOAT64:
		values := Values[float64](a)
		return func(dst []byte, row int) []byte {
			bits := math.Float64bits(values[row])
			if math.IsNaN(values[row]) {
				bits = 0x7ff8000000000000
			}
			return be.AppendUint64(append(dst, present), bits^(uint64(int64(bits)>>63)|1<<63))
		}
	case width == 1:
		values := Values[int8](a)
		return func(dst []byte, row int) []byte { return append(dst, present, byte(values[row])^1<<7) }
	case width == 2:
		values := Values[int16](a)
		return func(dst []byte, row int) []byte {
			return be.AppendUint16(append(dst, present), uint16(values[row])^1<<15)
		}
	case width == 4:
		values := Values[int32](a)
		return func(dst []byte, row int) []byte {
			return be.AppendUint32(append(dst, present), uint32(values[row])^1<<31)
		}
	case width == 8:
		values := Values[int64](a)
		return func(dst []byte, row int) []byte {
			return be.AppendUint64(append(dst, present), uint64(values[row])^1<<63)
		}
	}
	values := Values[decimal128.Num](a)
	return func(dst []byte, row int) []byte {
		dst = be.AppendUint64(append(dst, present), uint64(values[row].HighBits())^1<<63)
		return be.AppendUint64(dst, values[row].LowBits())
	}
}

func appendEscaped(dst, value []byte) []byte {
	for {
		nul := bytes.IndexByte(value, 0)
		if nul < 0 {
			return append(append(dst, value...), 0, stringEnd)
		}
		dst, value = append(append(dst, value[:nul+1]...), escapedNul), value[nul+1:]
	}
}

// Decode appends one encoded row and returns the bytes that follow it.
// After an error the builders hold part of a row: truncate or drop them.
func (bs Builders) Decode(row []byte) (rest []byte, err error) {
	for _, b := range bs {
		if row, err = b.Decode(row); err != nil {
			return nil, err
		}
	}
	return row, nil
}

// Decode appends one encoded value and returns the bytes that follow it.
func (b *Builder) Decode(src []byte) (rest []byte, err error) {
	if len(src) > 0 && src[0] == absent {
		b.AppendNull()
		return src[1:], nil
	}
	if len(src) <= b.width || src[0] != present {
		return nil, ErrDamagedRow
	}
	src = src[1:]
	switch b.layout {
	case bitLayout:
		b.AppendBool(src[0] != 0)
		return src[1:], nil
	case fixedLayout:
		b.decodeFixed(src)
		return src[b.width:], nil
	case stringLayout:
		return b.decodeString(src)
	case listLayout:
		for len(src) > 0 && src[0] == present {
			if src, err = b.children[0].Decode(src[1:]); err != nil {
				return nil, err
			}
		}
		if len(src) == 0 || src[0] != absent {
			return nil, ErrDamagedRow
		}
		b.Close()
		return src[1:], nil
	case structLayout:
		if src, err = Builders(b.children).Decode(src); err != nil {
			return nil, err
		}
		b.Close()
		return src, nil
	}
	return nil, ErrDamagedRow
}

func (b *Builder) decodeFixed(src []byte) {
	switch b.width {
	case 1:
		Append(b, int8(src[0]^1<<7))
	case 2:
		Append(b, int16(be.Uint16(src)^1<<15))
	case 4:
		bits := int32(be.Uint32(src) ^ 1<<31)
		if bits < 0 && b.form.ID() == arrow.FLOAT32 {
			bits ^= math.MaxInt32
		}
		Append(b, bits)
	case 8:
		bits := int64(be.Uint64(src) ^ 1<<63)
		if bits < 0 && b.form.ID() == arrow.FLOAT64 {
			bits ^= math.MaxInt64
		}
		Append(b, bits)
	default:
		Append(b, decimal128.New(int64(be.Uint64(src)^1<<63), be.Uint64(src[8:])))
	}
}

func (b *Builder) decodeString(src []byte) ([]byte, error) {
	for {
		nul := bytes.IndexByte(src, 0)
		if nul < 0 || nul+1 == len(src) {
			return nil, ErrDamagedRow
		}
		switch src[nul+1] {
		case stringEnd:
			b.AppendBytes(src[:nul])
			return src[nul+2:], nil
		case escapedNul:
			b.data, src = append(b.BeginString(nul+1), src[:nul+1]...), src[nul+2:]
		default:
			return nil, ErrDamagedRow
		}
	}
}
