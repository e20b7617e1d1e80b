package plan

import (
	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/sql"
)

// FollowChanges is the option by which a lookup table's cache follows its changes.
const FollowChanges = cacheFollows

// TableUse is a table as one statement uses it.
type TableUse struct {
	// At is the table's name in its CREATE TABLE.
	At        sql.Pos
	Connector connector.Connector
	Table     connector.Table
	Metadata  []MetadataColumn
}

// MetadataColumn has the name of its column, and the type that the connector gives.
type MetadataColumn struct {
	connector.Field
	Key string
}

// Config returns what the session began with, from which another can be made.
func (s *Session) Config() Config { return s.config }

// adapt lets Config.Adapt see a table, and replace its connector.
func (b *binder) adapt(t *table) {
	if b.config.Adapt == nil {
		return
	}
	use := TableUse{At: t.ddl.Name.At(), Connector: t.connector, Table: t.Table}
	for i, m := range t.metadata {
		use.Metadata = append(use.Metadata, MetadataColumn{t.stored[len(t.Columns)+i], m.Key})
	}
	t.connector = b.config.Adapt(use)
}

// NoTable is the class of the error for a name that is neither a table nor a view.
type NoTable string

func (name NoTable) Error() string { return "no table " + string(name) }
