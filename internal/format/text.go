package format

import (
	"bytes"
	"errors"
	"fmt"
)

// BOM is the byte-order mark that some editors put before UTF-8 text.
const BOM = "\xef\xbb\xbf"

// ErrNotUTF8 is the fault of text in another encoding.
var ErrNotUTF8 = errors.New("the text is not valid UTF-8; if it is in another encoding, such as Windows-1252, convert it with iconv")

// Lines frames one record a line. End is '\n', or '\r' in a file that has no other line ends.
type Lines struct {
	End byte
	// KeepSpaces makes the spaces at the end of a line part of its record.
	KeepSpaces bool
}

// Next implements Framing.
func (l Lines) Next(data []byte, final bool) (Range, int) {
	end := bytes.IndexByte(data, l.End)
	advance := end + 1
	if end < 0 {
		if !final {
			return Range{}, 0
		}
		end, advance = len(data), len(data)
	}
	if l.KeepSpaces {
		return Range{0, len(bytes.TrimSuffix(data[:end], []byte("\r")))}, advance
	}
	for end > 0 && (data[end-1] == '\r' || data[end-1] == '\n' || data[end-1] == ' ' || data[end-1] == '\t') {
		end--
	}
	return Range{0, end}, advance
}

// Skip implements Framing.
func (l Lines) Skip(data []byte) int { return bytes.LastIndexByte(data, l.End) + 1 }

// checkSignature refuses a file that by its first bytes is not UTF-8 text.
func checkSignature(head []byte) error {
	begins := func(prefix string) bool { return bytes.HasPrefix(head, []byte(prefix)) }
	wide := ""
	switch {
	case begins("\xff\xfe\x00\x00"), begins("\x00\x00\xfe\xff"):
		wide = "UTF-32"
	case begins("\xff\xfe"), begins("\xfe\xff"):
		wide = "UTF-16"
	case len(head) >= 4 && head[0] != 0 && head[1] == 0 && head[3] == 0:
		wide = "UTF-16LE"
	case len(head) >= 4 && head[0] == 0 && head[1] != 0 && head[2] == 0:
		wide = "UTF-16BE"
	case begins("\x1f\x8b"), begins("\x28\xb5\x2f\xfd"):
		return errors.New("the file is compressed; give it a name that ends in .gz or .zst, or unpack it")
	case begins("PK\x03\x04"):
		return errors.New("the file is a zip archive or a spreadsheet; unpack it, or save it as UTF-8 text")
	default:
		return nil
	}
	return fmt.Errorf("the file is %s text; save it as UTF-8, or convert it with iconv -f %[1]s -t UTF-8", wide)
}

// LineEnd tells how a file's lines end, from text that begins at its first line end. It returns
// [ErrShort] if more is needed.
func LineEnd(text []byte, final bool) (byte, error) {
	rest := bytes.TrimLeft(text, "\r")
	switch {
	case len(rest) == 0 && !final:
		return 0, ErrShort
	case len(text) == 0 || len(rest) > 0 && rest[0] == '\n':
		return '\n', nil
	}
	return '\r', nil
}
