package pawl

import "github.com/pawl-sql/pawl/internal/plan"

// Function is a scalar SQL function written in Go.
type Function struct {
	// Name is what SQL calls it, in any case. It hides a built-in scalar function of that name.
	Name string
	// Func returns a value, or a value and an error. Its Go types give the SQL signature:
	//
	//	bool                             BOOLEAN
	//	int8, int16, int32, int64, int   TINYINT, SMALLINT, INT, BIGINT, BIGINT
	//	float32, float64                 FLOAT, DOUBLE
	//	string, []byte                   STRING, BYTES
	//	*big.Rat                         DECIMAL(38, 18)
	//	time.Time                        TIMESTAMP_LTZ(6)
	//	[]T, struct                      ARRAY<T>, ROW
	//	*T                               T, with nil for NULL
	//
	// A NULL for a parameter that is not a pointer gives NULL without a call. An error or a panic
	// makes the row's record a bad one. Workers call Func at once, and again if a batch is tried
	// again: only its result is exactly once.
	Func any
	// Volatile says that equal arguments may give different results.
	Volatile bool
}

func (c Config) functions() []plan.Function {
	functions := make([]plan.Function, len(c.Functions))
	for i, f := range c.Functions {
		functions[i] = plan.Function(f)
	}
	return functions
}
