// Package seek is what the sources whose records are numbered share, to be a connector.Seeker.
package seek

import (
	"fmt"
	"strconv"

	"github.com/pawl-sql/pawl/connector"
)

// Partition names a split that has only a number.
func Partition(number int) string { return "partition " + strconv.Itoa(number) }

// Standing describes a split that holds the offsets from first up to end.
func Standing(split string, next, first, end int64) connector.Standing {
	return connector.Standing{Split: split, Next: strconv.FormatInt(next, 10), Behind: max(end-max(next, first), 0), Unit: "records"}
}

// Offset finds a target that is not a time among the offsets from first up to end.
func Offset(to connector.Target, first, end int64) (int64, error) {
	switch {
	case to.End:
		return end, nil
	case to.Offset == "":
		return first, nil
	}
	offset, err := strconv.ParseInt(to.Offset, 10, 64)
	if err != nil || offset < first || offset > end {
		return 0, fmt.Errorf("it has no offset %q; give a whole number from %d to %d", to.Offset, first, end)
	}
	return offset, nil
}
