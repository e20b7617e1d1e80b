package jdbc

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/refuse"
)

// partitions is the 'scan.partition.*' options. Without them there is one, which is the whole table.
type partitions struct {
	column       string
	count        int
	lower, upper int64
}

const mostPartitions = 10_000

func parsePartitions(o connector.Options) (partitions, error) {
	all := []string{partitionColumn, partitionCount, partitionLower, partitionUpper}
	if !slices.ContainsFunc(all, o.Has) {
		return partitions{count: 1}, nil
	}
	p := partitions{o.Text(partitionColumn), int(o.Int(partitionCount)), o.Int(partitionLower), o.Int(partitionUpper)}
	switch missing := slices.IndexFunc(all, func(name string) bool { return !o.Has(name) }); {
	case missing >= 0:
		return p, refuse.Option(all[missing], "it is required with the other 'scan.partition.*' options")
	case p.count < 1 || p.count > mostPartitions:
		return p, refuse.Option(partitionCount, "it must be from 1 to %d", mostPartitions)
	case p.lower > p.upper:
		return p, refuse.Option(partitionLower, "it is above '%s'", partitionUpper)
	}
	return p, nil
}

// condition picks the rows of one partition, or of all. It leaves no gap for a fraction to fall in.
func (p partitions) condition(column string, partition int, all bool) string {
	if all || partition == p.count-1 {
		return fmt.Sprintf("%s BETWEEN %d AND %d", column, p.start(partition), p.upper)
	}
	return fmt.Sprintf("%s >= %d AND %[1]s < %[3]d", column, p.start(partition), p.start(partition+1))
}

func (p partitions) start(partition int) int64 {
	high, low := bits.Mul64(uint64(p.upper-p.lower), uint64(partition))
	share, _ := bits.Div64(high, low, uint64(p.count))
	return p.lower + int64(share)
}
