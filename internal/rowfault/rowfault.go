// Package rowfault is what operators and connectors both do with the faults of single rows.
package rowfault

import "github.com/pawl-sql/pawl/connector"

// Without returns the rows that have no fault. The faults are in rising order, one to a row.
func Without(rows connector.Batch, faults []connector.RowError) connector.Batch {
	if len(faults) == 0 {
		return rows
	}
	kept := make([]int32, 0, rows.Rows-len(faults))
	for row := range rows.Rows {
		if len(faults) > 0 && faults[0].Row == row {
			faults = faults[1:]
		} else {
			kept = append(kept, int32(row))
		}
	}
	return rows.Take(kept)
}
