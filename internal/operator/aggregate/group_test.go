package aggregate_test

import (
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/operator/aggregate"
	"github.com/pawl-sql/pawl/internal/operator/operatortest"
	"github.com/pawl-sql/pawl/internal/types"
)

var fields = []connector.Field{
	{Name: "k", Type: types.Of(types.Int)},
	{Name: "i", Type: types.Of(types.Int)},
	{Name: "d", Type: types.DecimalOf(8, 2)},
	{Name: "x", Type: types.Of(types.Double)},
	{Name: "s", Type: types.String()},
	{Name: "b", Type: types.Of(types.Boolean)},
}

// bind reads calls such as "SUM distinct filter i", where the filter is column b.
func bind(t *testing.T, texts ...string) (calls []aggregate.Call) {
	for _, text := range texts {
		words := strings.Fields(text)
		m := aggregate.Modifiers{Distinct: slices.Contains(words, "distinct")}
		var args []expr.Expr
		var columns []int
		for i, f := range fields {
			if slices.Contains(words, f.Name) {
				args, columns = append(args, expr.NewColumn(i, f.Name, f.Type)), append(columns, i)
			}
		}
		if slices.Contains(words, "filter") {
			m.Filter, columns = expr.NewColumn(5, "b", fields[5].Type), append(columns, 5)
		}
		if words[0] == "PERCENTILE" {
			half, _ := expr.Number("0.5")
			args = append(args, half)
		}
		f, _, err := aggregate.Bind(words[0], args, m)
		if err != nil {
			t.Fatal(err)
		}
		calls = append(calls, aggregate.Call{Function: f, Args: columns})
	}
	return calls
}

var (
	unordered = []string{
		"COUNT", "COUNT i s", "SUM i", "SUM0 filter i", "SUM d", "SUM x", "AVG i", "AVG d", "AVG x", "MIN s", "MAX d", "MIN filter x",
		"VAR_POP i", "VAR_SAMP d", "STDDEV_POP d", "VAR_POP x", "COLLECT s", "PERCENTILE x",
	}
	distincts = []string{"COUNT distinct i s", "SUM distinct d", "AVG distinct filter i", "COLLECT distinct i"}
	ordered   = []string{"FIRST_VALUE s", "LAST_VALUE i", "LISTAGG s", "ARRAY_AGG i"}
)

// randomRow has doubles whose sums are exact, so that their order does not matter.
func randomRow(random *rand.Rand) []any {
	row := []any{
		random.IntN(6), random.IntN(9) - 4, fmt.Sprintf("%d.%02d", random.IntN(7)-3, random.IntN(3)*25),
		float64(random.IntN(16)) / 4, strings.Repeat("ab", random.IntN(4)), random.IntN(2) == 0,
	}
	for i := range row {
		if random.IntN(6) == 0 {
			row[i] = nil
		}
	}
	return row
}

// fromScratch aggregates rows with no state, retraction or merge.
func fromScratch(t *testing.T, calls []aggregate.Call, rows [][]any) []string {
	groups := map[any][][]any{}
	for _, row := range rows {
		groups[row[0]] = append(groups[row[0]], row)
	}
	var lines []string
	for key, members := range groups {
		a := aggregate.NewAccumulators(calls, aggregate.Options{})
		a.Resize(1)
		a.Add(make([]int32, len(members)), contract.Rows(fields, members...))
		lines = append(lines, contract.Lines(contract.Rows(fields[:1], []any{key}))[0]+" "+result(t, a, 0))
	}
	slices.Sort(lines)
	return lines
}

func result(t *testing.T, a *aggregate.Accumulators, slot int32) string {
	results := a.NewResults()
	if err := a.AppendResult(results, slot); err != nil {
		t.Fatal(err)
	}
	return contract.Lines(operator.Batch{Columns: results.Finish(), Rows: 1})[0]
}

// apply plays changes onto a table. It fails if a key changes twice, or a retraction has no row.
func apply(t *testing.T, table map[string]string, batches []operator.Batch) {
	written := map[string]bool{}
	for _, batch := range batches {
		for row, line := range contract.Lines(batch) {
			key, _, _ := strings.Cut(line, " ")
			if held, ok := table[key]; written[key] || batch.Change(row).Retracts() != ok || ok && held != line {
				t.Fatalf("%v %s comes while the table holds %q", batch.Change(row), line, held)
			} else if ok {
				delete(table, key)
			} else {
				table[key], written[key] = line, true
			}
		}
	}
}

func groupBy(calls []aggregate.Call) *aggregate.Group {
	return &aggregate.Group{Keys: []int{0}, KeyTypes: []types.Type{fields[0].Type}, Calls: calls}
}

// Large batches are sifted for repeats, and their groups are taken a few at a time.
func TestDistinctOverLargeBatches(t *testing.T) {
	random, group := rand.New(rand.NewPCG(1, 0)), groupBy(bind(t, distincts...))
	h, table := operatortest.New(t, group, group.Keys), map[string]string{}
	var all [][]any
	for _, size := range []int{100, 3 * operator.ChunkRows, 500} {
		for range size {
			row := randomRow(random)
			row[0] = max(random.IntN(400)-200, 0)
			all = append(all, row)
		}
		apply(t, table, h.Run(0, contract.Rows(fields, all[len(all)-size:]...)))
		if got, want := slices.Sorted(maps.Values(table)), fromScratch(t, group.Calls, all); !slices.Equal(got, want) {
			t.Fatalf("after %d rows: got %q, want %q", len(all), got, want)
		}
	}
}

func TestChangesAddUpToTheResultFromScratch(t *testing.T) {
	for seed := range uint64(12) {
		random, retracts := rand.New(rand.NewPCG(seed, 0)), seed%3 > 0
		// Only if the oldest row always goes first does a retraction say which of two equal values it means.
		texts, oldestFirst := slices.Concat(unordered, distincts), seed%3 != 2
		if oldestFirst {
			texts = append(texts, ordered...)
		}
		group := groupBy(bind(t, texts...))
		group.Retracts = retracts
		h, table := operatortest.New(t, group, group.Keys), map[string]string{}
		var live [][]any
		for step := range 40 {
			var rows [][]any
			var changes []connector.Change
			for range random.IntN(12) {
				if retracts && len(live) > 0 && random.IntN(10) < 3+step/8 {
					i := 0
					if !oldestFirst {
						i = random.IntN(len(live))
					}
					rows, changes = append(rows, live[i]), append(changes, connector.Delete)
					live = slices.Delete(live, i, i+1)
				} else {
					live = append(live, randomRow(random))
					rows, changes = append(rows, live[len(live)-1]), append(changes, connector.Insert)
				}
			}
			batch := contract.Rows(fields, rows...)
			batch.Changes = changes
			switch random.IntN(8) {
			case 0:
				h.Memory = []int64{0, 1 << 20, 1 << 20, 1 << 20}[random.IntN(4)]
				h.Restart(1 + random.IntN(3))
			case 1:
				if err := h.Try(operator.NoWatermark, batch); err != nil {
					t.Fatal(err)
				}
			}
			apply(t, table, h.Run(operator.NoWatermark, batch))
			if got, want := slices.Sorted(maps.Values(table)), fromScratch(t, group.Calls, live); !slices.Equal(got, want) {
				t.Fatalf("seed %d, step %d:\n%s\nwant\n%s", seed, step, strings.Join(got, "\n"), strings.Join(want, "\n"))
			}
		}
	}
}

func TestMergedAndSlidingSlotsAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	calls := bind(t, slices.Concat(unordered, distincts, ordered)...)
	var rows [][]any
	for range 60 {
		rows = append(rows, append([]any{1}, randomRow(random)[1:]...))
	}
	const width = 7
	a := aggregate.NewAccumulators(calls, aggregate.Options{Retracts: true})
	a.Resize(3)
	prepared := a.Prepare(contract.Rows(fields, rows...))
	for i := range rows {
		if a.AddRow(0, prepared, i); i >= width {
			a.RetractRow(0, prepared, i-width)
		}
		a.Clear(1)
		first := max(i-width+1, 0)
		for part := first; part <= i; part += 3 {
			a.Clear(2)
			for row := part; row <= min(part+2, i); row++ {
				a.AddRow(2, prepared, row)
			}
			if err := a.Merge(1, a.Save(nil, 2)); err != nil {
				t.Fatal(err)
			}
		}
		want := fromScratch(t, calls, rows[first:i+1])[0]
		if sliding, merged := "1 "+result(t, a, 0), "1 "+result(t, a, 1); sliding != want || merged != want {
			t.Fatalf("row %d:\nsliding %s\nmerged  %s\nwant    %s", i, sliding, merged, want)
		}
	}
	saved := a.Save(nil, 0)
	for cut := range saved {
		if a.Clear(1); a.Merge(1, saved[:cut]) == nil {
			t.Fatalf("the first %d of %d bytes were taken as whole", cut, len(saved))
		}
	}
}

func TestRetractingEverythingLeavesNoState(t *testing.T) {
	group := groupBy(bind(t, "MAX i", "COUNT distinct s"))
	group.Retracts = true
	h, batch := operatortest.New(t, group, group.Keys), contract.Rows(fields, []any{1, 2, nil, nil, "a", nil})
	h.Run(operator.NoWatermark, batch)
	batch.Changes = []connector.Change{connector.Delete}
	for _, want := range []int{1, 0} {
		if got := contract.Lines(h.Run(operator.NoWatermark, batch)...); len(got) != want || h.Stored() > 0 {
			t.Fatalf("emitted %v, and %d bytes are stored", got, h.Stored())
		}
	}
}

func TestExpiredGroupStartsAgain(t *testing.T) {
	group := groupBy(bind(t, "COUNT", "COUNT distinct s"))
	group.TTL = time.Hour
	h, batch := operatortest.New(t, group, group.Keys), contract.Rows(fields, []any{1, 2, nil, nil, "a", nil})
	var got []string
	for _, minutes := range []time.Duration{0, 59, 60} {
		h.Now = h.Now.Add(minutes * time.Minute)
		got = append(got, contract.Lines(h.Run(operator.NoWatermark, batch)...)...)
	}
	if want := []string{"1 1 1", "1 1 1", "1 2 1", "1 1 1"}; !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestAtEndDrainsEachGroupOnce(t *testing.T) {
	random, group := rand.New(rand.NewPCG(1, 0)), groupBy(bind(t, slices.Concat(unordered, distincts)...))
	group.AtEnd = true
	h := operatortest.New(t, group, group.Keys)
	h.Room = 2
	var rows [][]any
	for range 50 {
		rows = append(rows, randomRow(random))
	}
	if early := h.Run(operator.NoWatermark, contract.Rows(fields, rows[:30]...)); len(early) > 0 {
		t.Fatal("rows came before the end")
	}
	table := map[string]string{}
	apply(t, table, h.Run(operator.EndOfTime, contract.Rows(fields, rows[30:]...)))
	if got, want := slices.Sorted(maps.Values(table)), fromScratch(t, group.Calls, rows); !slices.Equal(got, want) || h.Stored() > 0 {
		t.Fatalf("got %v, want %v; %d bytes are stored", got, want, h.Stored())
	}
}

func TestPartialsMergeToTheSameResult(t *testing.T) {
	const keys = 40_000 // enough that the partial stops combining
	calls := bind(t, "COUNT", "SUM i", "MAX i")
	var rows, want [][]any
	for i := range 2 * keys {
		rows = append(rows, []any{i % keys, i})
	}
	for key := range keys {
		want = append(want, []any{key, 2, 2*key + keys, key + keys})
	}
	var chunks []operator.Batch
	for chunk := range slices.Chunk(rows, operator.ChunkRows) {
		chunks = append(chunks, contract.Rows(fields[:2], chunk...))
	}
	// The harness takes one batch for each input, and these operators do not tell inputs apart.
	partials := operatortest.New(t, &aggregate.Partial{Keys: []int{0}, Calls: calls}, make([][]int, len(chunks))...).Run(operator.NoWatermark, chunks...)
	group := groupBy(calls)
	group.Merges = true
	h := operatortest.New(t, group, slices.Repeat([][]int{group.Keys}, len(partials))...)
	h.Restart(2)
	contract.SameRows(t, "totals", h.Run(operator.NoWatermark, partials...), contract.Rows(slices.Repeat(fields[:1], 4), want...))
}

func TestResultsAtTheEdgesOfTypes(t *testing.T) {
	nines := strings.Repeat("9", 38)
	for _, c := range []struct {
		name   string
		of     types.Type
		values []any
		want   string
	}{
		{"SUM", types.DecimalOf(38, 0), []any{nines, nines, nines, "-" + nines, "-" + nines}, nines},
		{"SUM", types.DecimalOf(38, 0), []any{nines, "1"}, "NULL"},
		{"SUM", types.DecimalOf(38, 0), []any{nines, nines, nines, nines}, "NULL"},
		{"AVG", types.DecimalOf(5, 0), []any{"-1", "-1", "0"}, "-0.666667"},
		{"AVG", types.Of(types.BigInt), []any{math.MinInt64, math.MinInt64, math.MinInt64 + 3}, fmt.Sprint(math.MinInt64 + 1)},
		{"STDDEV_POP", types.Of(types.Int), []any{2_000_000_000, -2_000_000_000}, "2000000000"},
		{"VAR_SAMP", types.Of(types.Double), []any{1e15 + 1, 1e15 + 2, 1e15 + 3}, "1"},
		{"MIN", types.Of(types.Double), []any{math.NaN(), -1.5, math.Inf(1)}, "-1.5"},
	} {
		f, _, err := aggregate.Bind(c.name, []expr.Expr{expr.NewColumn(0, "v", c.of)}, aggregate.Modifiers{})
		if err != nil {
			t.Fatal(err)
		}
		a := aggregate.NewAccumulators([]aggregate.Call{{Function: f, Args: []int{0}}}, aggregate.Options{})
		a.Resize(2)
		a.Add(make([]int32, len(c.values)), contract.Rows([]connector.Field{{Type: c.of}}, slices.Collect(slices.Chunk(c.values, 1))...))
		if err := a.Merge(1, a.Save(nil, 0)); err != nil || result(t, a, 1) != c.want {
			t.Errorf("%s of %v is %s (%v), want %s", c.name, c.values, result(t, a, 1), err, c.want)
		}
	}
}

// The bytes of version 1, which must always load.
func TestSavedFormLoads(t *testing.T) {
	calls := bind(t, slices.Concat(unordered, distincts, ordered)...)
	rows := [][]any{{1, -2, "1.25", 0.5, "a", true}, {1, 7, "-3.00", 2.0, "b", true}}
	a := aggregate.NewAccumulators(calls, aggregate.Options{Retracts: true})
	a.Resize(1)
	text, err := os.ReadFile("testdata/saved-v1.hex")
	if err != nil {
		t.Fatal(err)
	}
	saved, _ := hex.DecodeString(strings.TrimSpace(string(text)))
	if err := a.Merge(0, saved); err != nil || "1 "+result(t, a, 0) != fromScratch(t, calls, rows)[0] {
		t.Fatalf("got %s, %v", result(t, a, 0), err)
	}
}
