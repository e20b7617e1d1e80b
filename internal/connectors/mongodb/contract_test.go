package mongodb_test

import (
	"slices"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/types"
)

func holds(t connector.Type) bool {
	return t.Kind != types.Time && t.Kind != types.Multiset && (!t.IsTimestamp() || t.Precision <= 3) &&
		!slices.ContainsFunc(t.Fields, func(f connector.Field) bool { return !holds(f.Type) })
}

func TestContract(t *testing.T) {
	t.Run("sink", contract.Sinks{Holds: holds, Upserts: true, New: func(t *testing.T, table connector.Table) contract.Destination {
		f := declare(t, table)
		return contract.Destination{Open: f.Sink, Visible: f.Rows, Staged: func(job string) int { return len(f.staged(job)) }, Lose: f.loseStaged}
	}}.Test)
	t.Run("source", contract.Sources{Holds: holds, Snapshot: true, New: func(t *testing.T, table connector.Table) contract.Input {
		f := create(t, table)
		return contract.Input{Open: f.Source, Append: f.Insert}
	}}.Test)
	t.Run("lookup", contract.Lookups{Holds: holds, AnyColumn: true, New: func(t *testing.T, table connector.Table, rows connector.Batch) contract.Dimension {
		f := declare(t, table)
		f.Insert(rows)
		return contract.Dimension{Open: f.Lookup, Break: func() { f.do(`{"drop": "@"}`) }}
	}}.Test)
}
