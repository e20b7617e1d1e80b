package types

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"unsafe"
)

// The parsers here allocate nothing and accept no surrounding space. They fail in two ways.
var (
	// ErrSyntax means that the text does not spell a value of the type.
	ErrSyntax = errors.New("invalid syntax")
	// ErrRange means that it spells one that the type cannot hold.
	ErrRange = errors.New("value out of range")
)

// cutSign takes a leading '+' or '-' off text.
func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

// ParseInt reads an optional sign and digits, as an integer of the given number of bits.
func ParseInt(text []byte, bits int) (int64, error) {
	digits, negative := cutSign(text)
	if len(digits) == 0 {
		return 0, ErrSyntax
	}
	var n uint64
	for _, c := range digits {
		if c -= '0'; c > 9 {
			return 0, ErrSyntax
		}
		n = min(n, math.MaxInt64/10+1)*10 + uint64(c) // sticks above the range, and never wraps
	}
	limit := uint64(1) << (bits - 1)
	switch {
	case negative && n <= limit:
		return int64(-n), nil
	case n < limit:
		return int64(n), nil
	}
	return 0, ErrRange
}

// ParseFloat reads a number of 32 or 64 bits, or NaN or Infinity spelt as in Java. For one that is
// too large it returns an infinity with ErrRange.
func ParseFloat(text []byte, bits int) (float64, error) {
	digits, negative := cutSign(text)
	switch string(digits) {
	case "NaN":
		return math.NaN(), nil
	case "Infinity":
		if negative {
			return math.Inf(-1), nil
		}
		return math.Inf(1), nil
	}
	if _, ok := splitNumber(digits); !ok {
		return 0, ErrSyntax
	}
	f, err := strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), bits)
	if err != nil {
		return f, ErrRange
	}
	return f, nil
}

// numberParts is whole.fraction × 10^exponent.
type numberParts struct {
	whole, fraction []byte
	exponent        int
}

func splitNumber(text []byte) (parts numberParts, ok bool) {
	parts.whole, text = cutDigits(text)
	if len(text) > 0 && text[0] == '.' {
		parts.fraction, text = cutDigits(text[1:])
	}
	if len(text) > 0 && text[0]|0x20 == 'e' {
		rest, negative := cutSign(text[1:])
		var digits []byte
		if digits, text = cutDigits(rest); len(digits) == 0 {
			return parts, false
		}
		for _, c := range digits {
			parts.exponent = min(parts.exponent, 1e8)*10 + int(c-'0')
		}
		if negative {
			parts.exponent = -parts.exponent
		}
	}
	return parts, len(text) == 0 && len(parts.whole)+len(parts.fraction) > 0
}

// IsWhole reports whether text spells a number with no fraction, however small.
func IsWhole(text []byte) bool {
	digits, _ := cutSign(text)
	parts, ok := splitNumber(digits)
	places := len(bytes.TrimRight(parts.fraction, "0"))
	if places == 0 {
		significant := bytes.TrimRight(parts.whole, "0")
		if len(significant) == 0 {
			return ok
		}
		places = len(significant) - len(parts.whole)
	}
	return ok && places <= parts.exponent
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return text[:n], text[n:]
}

// AppendFloat prints a number of 32 or 64 bits as Java does: 1.0, 0.001, 1.0E7, NaN, -Infinity.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size == 0 || 1e-3 <= size && size < 1e7:
		dst = strconv.AppendFloat(dst, f, 'f', -1, bits)
		if f == math.Trunc(f) {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	var buffer [32]byte
	text := strconv.AppendFloat(buffer[:0], f, 'e', -1, bits)
	if bytes.IndexByte(text, '.') < 0 {
		text = strconv.AppendFloat(buffer[:0], f, 'e', 1, bits) // Java prints the nearest two digits: 4.9E-324
	}
	e := bytes.IndexByte(text, 'e')
	exponent, _ := ParseInt(text[e+1:], 32)
	return AppendInt(append(append(dst, text[:e]...), 'E'), exponent)
}
