package rank_test

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/operator/operatortest"
	"github.com/pawl-sql/pawl/internal/operator/rank"
	"github.com/pawl-sql/pawl/internal/operator/window"
	"github.com/pawl-sql/pawl/internal/types"
)

var (
	fields = []connector.Field{
		{Name: "k", Type: types.Of(types.Int)}, {Name: "a", Type: types.Of(types.Int)}, {Name: "s", Type: types.String()},
		{Name: "id", Type: types.Of(types.Int)}, {Name: "ts", Type: types.Sized(types.Timestamp, 3)},
	}
	numbered = append(slices.Clone(fields), connector.Field{Name: "rank", Type: types.Of(types.BigInt)})
	byKey    = []int{0}
)

func randomRow(random *rand.Rand, id, millis int) []any {
	row := []any{random.IntN(3), random.IntN(7) - 3, []string{"", "a", "a\x00", "ab"}[random.IntN(4)], id, millis * 1000}
	for i := range 3 {
		if random.IntN(7) == 0 {
			row[i] = nil
		}
	}
	return row
}

func randomRanking(random *rand.Rand) rank.Ranking {
	r := rank.Ranking{Input: fields, Partition: byKey, NewestFirst: random.IntN(2) == 0, Numbered: random.IntN(2) == 0}
	for _, c := range random.Perm(2)[:random.IntN(3)] {
		r.Order = append(r.Order, rank.SortKey{Column: c + 1, Descending: random.IntN(2) == 0, NullsFirst: random.IntN(2) == 0})
	}
	return r
}

func compare(key rank.SortKey, a, b any) (order int) {
	switch {
	case a == b:
		return 0
	case a == nil && key.NullsFirst, b == nil && !key.NullsFirst:
		return -1
	case a == nil, b == nil:
		return 1
	}
	if text, ok := a.(string); ok {
		order = cmp.Compare(text, b.(string))
	} else {
		order = cmp.Compare(a.(int), b.(int))
	}
	if key.Descending {
		return -order
	}
	return order
}

// ranked sorts rows, which are in the order of their arrival, and numbers them in each group.
func ranked(r rank.Ranking, from, to int64, rows [][]any, group func([]any) any) operator.Batch {
	if rows = slices.Clone(rows); r.NewestFirst {
		slices.Reverse(rows)
	}
	slices.SortStableFunc(rows, func(a, b []any) (order int) {
		for _, key := range r.Order {
			order = cmp.Or(order, compare(key, a[key.Column], b[key.Column]))
		}
		return order
	})
	var kept [][]any
	seen := map[any]int64{}
	for _, row := range rows {
		if seen[group(row)]++; from <= seen[group(row)] && seen[group(row)] <= to {
			kept = append(kept, append(slices.Clone(row), int(seen[group(row)])))
		}
	}
	out := contract.Rows(numbered, kept...)
	if !r.Numbered {
		out.Columns = out.Columns[:len(fields)]
	}
	return out
}

func keyOf(row []any) any { return row[0] }

// table folds changes, and fails on one that takes back a row that is not there.
type table map[string]int

func (rows table) apply(t *testing.T, batches ...operator.Batch) table {
	for _, b := range batches {
		for i, line := range contract.Lines(operator.Batch{Columns: b.Columns, Rows: b.Rows}) {
			if !b.Change(i).Retracts() {
				rows[line]++
			} else if rows[line]--; rows[line] < 0 {
				t.Fatalf("%s was taken back, and never given", line)
			} else if rows[line] == 0 {
				delete(rows, line)
			}
		}
	}
	return rows
}

// shake runs a batch, perhaps after an abort or a restart.
func shake(t *testing.T, h *operatortest.Harness, random *rand.Rand, watermark int64, rows operator.Batch) []operator.Batch {
	switch h.Room = 1 + random.IntN(5); random.IntN(5) {
	case 0:
		h.Restart(1 + random.IntN(3))
	case 1:
		if err := h.Try(watermark, rows); err != nil {
			t.Fatal(err)
		}
	}
	return h.Run(watermark, rows)
}

// changes returns a random batch, and the rows that are live after it.
func changes(random *rand.Rand, live [][]any, retracts bool, millis int) (operator.Batch, [][]any) {
	var rows [][]any
	var kinds []connector.Change
	for range random.IntN(12) {
		if i := random.IntN(2*len(live) + 1); retracts && i < len(live) && live[i][4].(int) >= millis*1000 {
			rows, kinds = append(rows, live[i]), append(kinds, connector.Delete)
			live = slices.Delete(live, i, i+1)
			continue
		}
		row := randomRow(random, random.IntN(1<<30), millis+random.IntN(3)*10)
		rows, kinds, live = append(rows, row), append(kinds, connector.Insert), append(live, row)
	}
	batch := contract.Rows(fields, rows...)
	batch.Changes = kinds
	return batch, live
}

func TestRanksEqualSortingFromScratchAfterEachBatch(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		r, from := randomRanking(random), 1+random.Int64N(2)
		top := &rank.Top{Ranking: r, From: from, To: from + random.Int64N(4), Retracts: seed%3 == 0, Match: []int{0, 1, 2, 3, 4}}
		var spec operator.Spec = top
		if seed%3 == 1 {
			top.From, top.To, spec = 1, 1, &rank.Best{Ranking: r, EachVersion: seed%2 == 0}
			if r.Order == nil && !r.NewestFirst {
				spec = &rank.First{Ranking: r}
			}
		}
		h, got := operatortest.New(t, spec, byKey), table{}
		var live [][]any
		for range 10 {
			var rows operator.Batch
			rows, live = changes(random, live, top.Retracts, 0)
			got.apply(t, shake(t, h, random, operator.NoWatermark, rows)...)
			if want := (table{}).apply(t, ranked(r, top.From, top.To, live, keyOf)); !maps.Equal(got, want) {
				t.Fatalf("seed %d:\ngot  %v\nwant %v", seed, got, want)
			}
		}
	}
}

func TestWindowsAreRankedOnceWhenTheyClose(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 1))
		top := &rank.Top{
			Ranking: randomRanking(random), From: 1 + random.Int64N(2), To: []int64{2, 4, rank.Unlimited}[random.IntN(3)],
			Retracts: seed%2 == 0, Match: []int{0, 1, 2, 3, 4}, Due: &window.Due{Column: 4},
		}
		h := operatortest.New(t, top, byKey)
		var live [][]any
		var got []operator.Batch
		for end := 10; end < 90; end += 10 {
			var rows operator.Batch
			rows, live = changes(random, live, top.Retracts, end)
			got = append(got, shake(t, h, random, int64(end-1), rows)...)
		}
		got = append(got, h.Run(operator.EndOfTime, contract.Rows(fields, randomRow(random, 0, 80)))...)
		contract.SameRows(t, "ranks", got, ranked(top.Ranking, top.From, top.To, live, func(row []any) any { return [2]any{row[0], row[4]} }))
		if h.Late != 1 {
			t.Fatalf("seed %d: %d late rows, want 1", seed, h.Late)
		}
	}
}

func TestSortEmitsInOrderOverSeveralBatches(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 2))
		top := &rank.Top{Ranking: randomRanking(random), From: 3, To: rank.Unlimited, Due: &window.Due{At: window.InputEnd}}
		top.Partition = nil
		h := operatortest.New(t, top, nil)
		var live [][]any
		var got []operator.Batch
		for _, watermark := range []int64{0, 10, 20, operator.EndOfTime} {
			var rows operator.Batch
			rows, live = changes(random, live, false, 0)
			got = append(got, shake(t, h, random, watermark, rows)...)
		}
		if want := ranked(top.Ranking, 3, rank.Unlimited, live, func([]any) any { return nil }); !slices.Equal(contract.Lines(got...), contract.Lines(want)) {
			t.Fatalf("seed %d:\ngot  %v\nwant %v", seed, contract.Lines(got...), contract.Lines(want))
		}
	}
}

func TestWideRowsAreSortedIntoSmallChunks(t *testing.T) {
	const rows, width = 40, operator.ChunkBytes / 8
	var input [][]any
	for id := range rows {
		input = append(input, []any{0, 0, strings.Repeat("x", width), id, 0})
	}
	r := rank.Ranking{Input: fields, Order: []rank.SortKey{{Column: 3}}}
	h := operatortest.New(t, &rank.Top{Ranking: r, From: 1, To: rank.Unlimited, Due: &window.Due{At: window.InputEnd}}, nil)
	h.Run(0, contract.Rows(fields, input...))
	chunks := h.Run(operator.EndOfTime)
	for _, chunk := range chunks {
		if chunk.Size() > operator.ChunkBytes+2*width {
			t.Errorf("a chunk of %d rows takes %d bytes", chunk.Rows, chunk.Size())
		}
	}
	if !slices.Equal(contract.Lines(chunks...), contract.Lines(contract.Rows(fields, input...))) {
		t.Error("the rows are not those that were given, in order")
	}
}

func TestEarliestWaitsForTheWatermark(t *testing.T) {
	r := rank.Ranking{Input: fields, Partition: byKey, Order: []rank.SortKey{{Column: 4}}}
	row := func(key, id, millis int) []any { return []any{key, 0, "", id, millis * 1000} }
	h := operatortest.New(t, &rank.Earliest{Ranking: r}, byKey)
	contract.SameRows(t, "before it", h.Run(5, contract.Rows(fields, row(1, 1, 20))))
	contract.SameRows(t, "at it", h.Run(10, contract.Rows(fields, row(1, 2, 10), row(1, 3, 10))), contract.Rows(fields, row(1, 2, 10)))
	contract.SameRows(t, "after it", h.Run(30, contract.Rows(fields, row(1, 4, 9), row(1, 5, 11), row(2, 6, 1))), contract.Rows(fields, row(2, 6, 1)))
	if h.Late != 1 {
		t.Errorf("%d late rows, want the one that would have won", h.Late)
	}
}

func TestAKeyIsForgottenAfterItsTimeToLive(t *testing.T) {
	h := operatortest.New(t, &rank.First{Ranking: rank.Ranking{Input: fields, Partition: byKey, TTL: time.Minute}}, byKey)
	rows := contract.Rows(fields, []any{1, 0, "", 0, 0})
	for i, want := range []int{1, 0, 1} {
		if got := len(h.Run(operator.NoWatermark, rows)); got != want {
			t.Errorf("batch %d emitted %d rows, want %d", i, got, want)
		}
		h.Now = h.Now.Add(40 * time.Second)
	}
}
