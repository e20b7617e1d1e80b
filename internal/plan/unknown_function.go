package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator/aggregate"
	"github.com/pawl-sql/pawl/internal/suggest"
)

// functionsOfOtherDatabases gives what to write in place of each.
var functionsOfOtherDatabases = map[string]string{
	"LEN": "CHAR_LENGTH", "LENGTH": "CHAR_LENGTH", "NVL": "COALESCE", "ISNULL": "COALESCE, or IS NULL", "IIF": "IF",
	"STRING_AGG": "LISTAGG", "GROUP_CONCAT": "LISTAGG", "COLLECT_LIST": "ARRAY_AGG", "COUNT_IF": "COUNT(*) FILTER (WHERE …)",
	"GETDATE": "NOW()", "DATEADD": "TIMESTAMPADD", "DATE_ADD": "TIMESTAMPADD", "DATEDIFF": "TIMESTAMPDIFF",
	"DATE_TRUNC": "FLOOR(time TO unit)", "TO_CHAR": "DATE_FORMAT or CAST", "SPLIT_PART": "SPLIT_INDEX, which counts from 0",
	"JSON_EXTRACT": "JSON_VALUE or JSON_QUERY", "GET_JSON_OBJECT": "JSON_VALUE or JSON_QUERY",
	"EXPLODE": "CROSS JOIN UNNEST", "SIZE": "CARDINALITY", "ARRAY_LENGTH": "CARDINALITY",
}

// checkFunction refuses a name that is no scalar function or operator, before its arguments can mislead.
func (s *Session) checkFunction(name string) error {
	if expr.Exists(name) || s.config.Functions[name] != nil || strings.HasPrefix(name, "IS ") {
		return nil
	}
	if ours, ok := functionsOfOtherDatabases[name]; ok {
		return fmt.Errorf("no function is named %q; use %s", name, ours)
	}
	advice := suggest.DidYouMean(name, slices.Concat(s.FunctionNames(), aggregate.Names()))
	return fmt.Errorf("no function is named %q%s", name, cmp.Or(advice, "; SHOW FUNCTIONS lists them"))
}
