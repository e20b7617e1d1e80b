package sql

import (
	"strings"

	"github.com/pawl-sql/pawl/internal/types"
)

// Node is any part of a tree.
type Node interface{ At() Pos }

// Ident is a name. Case counts.
type Ident struct {
	Pos
	Name string
}

// Path is a name with its qualifiers, such as catalog.database.table.
type Path []Ident

// At returns the position of the first part.
func (p Path) At() Pos { return p[0].Pos }

// Last returns the name without its qualifiers.
func (p Path) Last() Ident { return p[len(p)-1] }

func (p Path) String() string { return strings.Join(Names(p), ".") }

// Names returns the text of each name.
func Names(idents []Ident) []string {
	names := make([]string, len(idents))
	for i, ident := range idents {
		names[i] = ident.Name
	}
	return names
}

// Option is 'name' = 'value'.
type Option struct {
	Pos
	Name, Value string
	value       span
}

// Hint is one hint of a /*+ … */ comment. It has Options or Args.
type Hint struct {
	Pos
	// Name is in capitals.
	Name    string
	Options []Option
	Args    []Ident
}

// Statement is one of the pointer types below that embed statement.
type Statement interface {
	Node
	// Text returns the statement as it was written, secrets and all.
	Text() string
	setText(at Pos, text string)
}

type statement struct {
	Pos
	text string
}

func (s *statement) Text() string                { return s.text }
func (s *statement) setText(at Pos, text string) { s.Pos, s.text = at, text }

type (
	// CreateTable is CREATE TABLE, with LIKE or AS if they are set.
	CreateTable struct {
		statement
		Name                   Path
		Temporary, IfNotExists bool
		Columns                []ColumnDef
		PrimaryKey             []Ident
		Watermark              *Watermark
		Comment                string
		// Distribution is set for DISTRIBUTED BY and DISTRIBUTED INTO.
		Distribution *Distribution
		PartitionBy  []Ident
		Options      []Option
		Like         *Like
		As           Query
	}

	// CreateView is CREATE VIEW.
	CreateView struct {
		statement
		Name                   Path
		Temporary, IfNotExists bool
		Columns                []Ident
		Query                  Query
	}

	// CreateFunction is CREATE FUNCTION, without its class, language and jars.
	CreateFunction struct {
		statement
		Name Path
	}

	// Drop is DROP TABLE or DROP VIEW.
	Drop struct {
		statement
		Name                      Path
		View, Temporary, IfExists bool
	}

	// Set is SET. With no Option it lists the settings.
	Set struct {
		statement
		Option *Option
	}

	// Reset is RESET. With no Key it resets every setting.
	Reset struct {
		statement
		Key string
	}

	// Use is USE or USE CATALOG.
	Use struct {
		statement
		Catalog bool
		Name    Path
	}

	// Show lists names.
	Show struct {
		statement
		// What is TABLES, VIEWS, COLUMNS, FUNCTIONS, CATALOGS, DATABASES, CURRENT CATALOG or CURRENT DATABASE.
		What string
		From Path
		// Match is "", LIKE, NOT LIKE, ILIKE or NOT ILIKE.
		Match, Pattern string
	}

	// ShowCreate is SHOW CREATE TABLE or SHOW CREATE VIEW.
	ShowCreate struct {
		statement
		View bool
		Name Path
	}

	// Describe is DESCRIBE.
	Describe struct {
		statement
		Name Path
	}

	// Explain is EXPLAIN of a query, an insert, a statement set or CREATE TABLE AS.
	Explain struct {
		statement
		Statement Statement
	}

	// Insert is INSERT INTO.
	Insert struct {
		statement
		Table     Path
		Hints     []Hint
		Partition []PartitionValue
		Columns   []Ident
		Query     Query
	}

	// StatementSet is several inserts that run as one job.
	StatementSet struct {
		statement
		Inserts []*Insert
	}

	// QueryStatement is a query whose rows go to the user.
	QueryStatement struct {
		statement
		Query Query
	}
)

// ColumnDef declares a physical, computed or metadata column.
type ColumnDef struct {
	Ident
	Type types.Type
	// Untyped is set for a bare name, which only CREATE TABLE AS allows.
	Untyped  bool
	Computed *Formula
	// Metadata is the key of a metadata column.
	Metadata string
	Virtual  bool
	Comment  string
}

// Formula is an expression of the DDL, with its text.
type Formula struct {
	Expr Expr
	Text string
}

// Watermark is WATERMARK FOR column AS formula.
type Watermark struct {
	Column Ident
	Formula
}

// Distribution is how a table is bucketed.
type Distribution struct {
	Pos
	Columns []Ident
	Text    string
}

// Like names the table that a new one is based on.
type Like struct {
	Table   Path
	Options []LikeOption
}

// LikeOption says how one part of the base table is merged.
type LikeOption struct {
	Pos
	// Strategy is INCLUDING, EXCLUDING or OVERWRITING.
	Strategy string
	// Part is ALL, CONSTRAINTS, DISTRIBUTION, GENERATED, METADATA, OPTIONS, PARTITIONS or WATERMARKS.
	Part string
}

// PartitionValue is one entry of INSERT's PARTITION clause. Value is nil if the query gives it.
type PartitionValue struct {
	Column Ident
	Value  Expr
}

// Insert returns the statement that fills the given columns of CREATE TABLE AS.
func (s *CreateTable) Insert(columns []Ident) *Insert {
	return &Insert{statement: s.statement, Table: s.Name, Columns: columns, Query: s.As}
}
