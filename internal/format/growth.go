package format

import (
	"fmt"

	"github.com/pawl-sql/pawl/internal/column"
)

const maxGrowth = 128 << 20

var errGrowth = fmt.Errorf("the record's arrays and maps take more than the limit of %d MiB once decoded; declare fewer fields in them, or read them as STRING", maxGrowth>>20)

// Growth counts what the elements of one record take in columns. Two bytes of input can stand for
// a row of a thousand NULLs.
type Growth int

// Add counts one element that is about to be appended.
func (g *Growth) Add(elements *column.Builder) error {
	if *g += Growth(elements.LeastBytes()); *g > maxGrowth {
		return errGrowth
	}
	return nil
}
