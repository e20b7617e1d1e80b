package sql

import "fmt"

// The limits of one statement.
const (
	// maxDepth bounds the nesting of expressions, queries and types, and a chain of operators or joins.
	maxDepth = 1000
	// maxSetOperations is apart from that, because programs write long chains of UNION ALL.
	// It and maxTokens leave room for the 12,500 queries and 2,000,000 values that the planner takes.
	maxSetOperations = 5000
	maxTokens        = 10_000_000
)

var (
	errTooDeep = fmt.Errorf("the statement is nested or chained more than %d deep; split it, or use a function of many arguments such as CONCAT", maxDepth)
	errTooWide = fmt.Errorf("the statement has more than %d of UNION, INTERSECT and EXCEPT; write constant rows as VALUES, or read them through a table", maxSetOperations)
	errTooLong = fmt.Errorf("the statement has more than %d words and symbols; read data through a table", maxTokens)
)
