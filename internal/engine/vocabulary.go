package engine

import (
	"io"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/plan"
	"github.com/pawl-sql/pawl/internal/sql"
)

// Tables returns the names of the session's tables and views.
func (e *Engine) Tables() []string { return e.names("SHOW TABLES") }

// Columns returns the names of a table's or a view's columns, or none if there is no such table.
func (e *Engine) Columns(table string) []string { return e.names("DESCRIBE " + sql.QuoteName(table)) }

// Functions returns the names of the functions.
func (e *Engine) Functions() []string { return e.names("SHOW FUNCTIONS") }

// Connectors returns those that a table may name.
func (e *Engine) Connectors() []connector.Connector {
	return slices.Concat(e.config.Connectors, builtinConnectors(io.Discard, io.Discard))
}

// names returns the first column of the answer to a question. They are only hints, so a failure gives none.
func (e *Engine) names(question string) (names []string) {
	statements, err := sql.Parse("", question)
	if err != nil {
		return nil
	}
	actions, err := e.session.Prepare(statements[0])
	if err != nil {
		return nil
	}
	rows := actions[0].(*plan.Rows).Batch
	for row := range rows.Rows {
		names = append(names, column.StringsOf(rows.Columns[0]).Text(row))
	}
	return names
}
