package operator_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
)

func TestKeyOrderIsStableAndMarksEachKey(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var order operator.KeyOrder
	for range 200 {
		rows, spread := random.IntN(1<<random.IntN(12)), 1+random.IntN(300)
		texts, numbers := column.NewBuilder(arrow.BinaryTypes.String), column.NewBuilder(arrow.PrimitiveTypes.Int64)
		for range rows {
			if n := random.IntN(spread); n%7 == 3 {
				texts.AppendNull()
			} else {
				texts.AppendString(strings.Repeat("ab\x00"[n%3:], n%11))
			}
			column.Append(numbers, int64(random.IntN(spread)-9)<<(spread%50))
		}
		keys := column.EncodeRows(column.Strings{}, []arrow.Array{texts.Finish(), numbers.Finish()}[random.IntN(3):], rows)
		want := make([]int, rows)
		for i := range want {
			want[i] = i
		}
		slices.SortStableFunc(want, func(a, b int) int { return bytes.Compare(keys.At(a), keys.At(b)) })
		for i, item := range order.Sort(keys) {
			if first := i == 0 || !bytes.Equal(keys.At(want[i]), keys.At(want[i-1])); int(item.Row) != want[i] || item.First != first {
				t.Fatalf("place %d of %d has %+v, want row %d and first %v", i, rows, item, want[i], first)
			}
		}
	}
}
