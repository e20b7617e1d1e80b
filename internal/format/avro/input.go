package avro

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/pawl-sql/pawl/internal/format"
)

// input is bytes being decoded. After a fault it yields zeros, so that callers need not check each step.
type input struct {
	data  []byte
	fault error
	// items is how many more elements may come. Some take no bytes, so the data alone is no bound.
	items  int64
	growth format.Growth
}

const (
	spareItems = 1 << 20
	maxDepth   = 200
)

var errMalformed = errors.New("the data does not fit its Avro schema")

func (in *input) fail(err error) {
	if in.data = nil; in.fault == nil {
		in.fault = err
	}
}

func (in *input) long() int64 {
	n, size := binary.Varint(in.data)
	if size <= 0 {
		in.fail(errMalformed)
		return 0
	}
	in.data = in.data[size:]
	return n
}

func (in *input) fixed(size int64) []byte {
	if size < 0 || size > int64(len(in.data)) {
		in.fail(errMalformed)
		return nil
	}
	value := in.data[:size]
	in.data = in.data[size:]
	return value
}

func (in *input) bytes() []byte { return in.fixed(in.long()) }

// choice reads the index of a union's branch or an enum's symbol.
func (in *input) choice(among int) (int, bool) {
	i := in.long()
	if i < 0 || i >= int64(among) {
		in.fail(errMalformed)
	}
	return int(i), in.fault == nil
}

// block returns how many elements of an array or map come next, and 0 at its end.
func (in *input) block() int64 {
	count := in.long()
	if count < 0 {
		count = -count
		in.long() // the block's size
	}
	if in.items -= count; count < 0 || in.items < 0 {
		in.fail(errMalformed)
		return 0
	}
	return count
}

// whole decodes data, which must be just so many rows.
func (in *input) whole(data []byte, rows int64, row rowParser, to *format.Rows) error {
	*in = input{data: data, items: int64(len(data)) + spareItems}
	if rows < 0 || rows > in.items {
		return errMalformed
	}
	for range rows {
		in.growth = 0
		err := row(in, to)
		if in.fault != nil {
			err = in.fault
		}
		if err != nil {
			return err
		}
	}
	if len(in.data) > 0 {
		return fmt.Errorf("%w: %d bytes are left over; with a schema registry, the format is avro-confluent", errMalformed, len(in.data))
	}
	return nil
}

// skip passes over a value.
func (s *schema) skip(in *input, n *node, depth int) {
	if depth > maxDepth {
		in.fail(fmt.Errorf("the record is nested more than %d deep", maxDepth))
	}
	if in.fault != nil {
		return
	}
	switch n.Type {
	case "null":
	case "boolean":
		in.fixed(1)
	case "int", "long", "enum":
		in.long()
	case "float":
		in.fixed(4)
	case "double":
		in.fixed(8)
	case "string", "bytes":
		in.bytes()
	case "fixed":
		in.fixed(int64(n.Size))
	case "union":
		if i, ok := in.choice(len(n.Branches)); ok {
			s.skip(in, &n.Branches[i], depth+1)
		}
	case "array", "map":
		for count := in.block(); count > 0; count = in.block() {
			for ; count > 0 && in.fault == nil; count-- {
				if n.Type == "array" {
					s.skip(in, n.Items, depth+1)
					continue
				}
				in.bytes()
				s.skip(in, n.Values, depth+1)
			}
		}
	default:
		if definition := s.resolve(n); definition != n {
			s.skip(in, definition, depth+1)
			return
		}
		left := len(in.data)
		for i := range n.Fields {
			s.skip(in, &n.Fields[i].Type, depth+1)
		}
		if len(in.data) == left { // records of nothing can double at each level of a schema
			if in.items--; in.items < 0 {
				in.fail(errMalformed)
			}
		}
	}
}
