package parquet

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// maxDeltaBlock is far above the 128 to 2,048 values that writers put in a block.
const maxDeltaBlock = 1 << 20

var errFixedDeltas = errors.New("DELTA_BYTE_ARRAY is not supported for values of fixed length; write the file with another encoding, or as Parquet version 1")

// checkedPages stops at a page whose delta encoding states sizes that the library would allocate unseen.
// Other damage is left for the library to report.
type checkedPages struct {
	file.PageReader
	column *schema.Column
	err    error
}

func (p *checkedPages) Err() error { return cmp.Or(p.err, p.PageReader.Err()) }

func (p *checkedPages) Next() bool {
	if p.err != nil || !p.PageReader.Next() {
		return false
	}
	switch pq.Encoding(p.Page().Encoding()) {
	case pq.Encodings.DeltaBinaryPacked:
		p.err = checkBlock(p.values().number())
	case pq.Encodings.DeltaLengthByteArray:
		p.err = p.values().skipLengths()
	case pq.Encodings.DeltaByteArray:
		if p.column.PhysicalType() == pq.Types.FixedLenByteArray {
			p.err = errFixedDeltas
			break
		}
		values := p.values()
		prefixes := values.skipLengths()
		p.err = cmp.Or(prefixes, values.skipLengths())
	}
	return p.err == nil
}

// values returns what follows the page's levels.
func (p *checkedPages) values() *cursor {
	c := cursor(p.Page().Data())
	switch page := p.Page().(type) {
	case *file.DataPageV1:
		c.skipLevels(page.RepetitionLevelEncoding(), p.column.MaxRepetitionLevel(), page.NumValues())
		c.skipLevels(page.DefinitionLevelEncoding(), p.column.MaxDefinitionLevel(), page.NumValues())
	case *file.DataPageV2:
		c.take(uint64(page.RepetitionLevelByteLen()) + uint64(page.DefinitionLevelByteLen()))
	}
	return &c
}

// cursor is the unread part of a page. Past its end there are no bytes, and numbers are 0.
type cursor []byte

func (c *cursor) take(n uint64) (taken []byte) {
	n = min(n, uint64(len(*c)))
	taken, *c = (*c)[:n], (*c)[n:]
	return taken
}

func (c *cursor) number() uint64 {
	value, size := binary.Uvarint(*c)
	if size <= 0 {
		size = len(*c)
	}
	c.take(uint64(size))
	return value
}

func (c *cursor) skipLevels(encoding pq.Encoding, deepest int16, entries int32) {
	switch {
	case deepest == 0:
	case encoding == pq.Encodings.BitPacked:
		c.take((uint64(entries)*uint64(bits.Len16(uint16(deepest))) + 7) / 8)
	case len(*c) >= 4:
		c.take(uint64(binary.LittleEndian.Uint32(c.take(4))))
	}
}

func checkBlock(values uint64) error {
	if values > maxDeltaBlock {
		return fmt.Errorf("a page has blocks of %d values, and the limit is %d", values, maxDeltaBlock)
	}
	return nil
}

// skipLengths passes the delta-encoded lengths of a page's strings, which the library decodes all at once.
func (c *cursor) skipLengths() error {
	block, miniblocks, count := c.number(), c.number(), c.number()
	if count > mostLevels {
		return fmt.Errorf("a page has %d values, and the limit is %d", count, mostLevels)
	}
	c.number() // the first value, which is in no block
	for passed := uint64(1); passed < count && miniblocks > 0 && len(*c) > 0; {
		c.number() // the block's least delta
		for _, width := range c.take(miniblocks) {
			if passed < count {
				c.take(block / miniblocks * uint64(width) / 8)
				passed += block / miniblocks
			}
		}
	}
	return checkBlock(block)
}
