package operator_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/expr"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/types"
)

var integer = types.Of(types.Int)

// runOnce gives an operator one micro-batch, and returns what it emitted and the rows that it rejected.
func runOnce(t rapid.TB, spec operator.Spec, batches ...operator.Batch) (out []operator.Batch, rejected []int) {
	op, err := spec.Open(context.Background(), operator.Env{
		Clock: &operator.Clock{},
		Emit:  func(b operator.Batch) error { out = append(out, b); return nil },
		Reject: func(_ operator.Batch, _ []connector.Field, faults []connector.RowError) error {
			for _, fault := range faults {
				rejected = append(rejected, fault.Row)
			}
			return nil
		},
	})
	for _, b := range batches {
		if err == nil {
			err = op.Process(context.Background(), 0, b)
		}
	}
	if err == nil {
		err = op.Flush(context.Background())
	}
	if err != nil {
		t.Fatal(err)
	}
	return out, rejected
}

func TestCalcRejectsRowsThatFailEitherStep(t *testing.T) {
	fields := []connector.Field{{Name: "tested", Type: types.String()}, {Name: "shown", Type: types.String()}}
	tested, _ := expr.Cast(expr.NewColumn(0, "tested", types.String()), types.Of(types.Boolean))
	shown, _ := expr.Cast(expr.NewColumn(1, "shown", types.String()), integer)
	rows := contract.Rows(fields, []any{"false", "never computed"}, []any{"true", "bad"}, []any{"bad", "2"}, []any{"true", "3"}, []any{nil, "4"})
	rows.Changes = []connector.Change{0, 0, 0, connector.UpdateBefore, connector.UpdateAfter}
	out, rejected := runOnce(t, &operator.Calc{Input: fields, Conditions: []expr.Expr{tested}, Outputs: []expr.Expr{shown}, Zone: time.UTC}, rows)
	want := contract.Rows([]connector.Field{{Type: integer}}, []any{3})
	want.Changes = []connector.Change{connector.UpdateBefore}
	if !slices.Equal(contract.Lines(out...), contract.Lines(want)) || !slices.Equal(rejected, []int{1, 2}) {
		t.Errorf("emitted %q and rejected %v", contract.Lines(out...), rejected)
	}
}

func TestNotNull(t *testing.T) {
	fields := []connector.Field{{Type: integer.Required()}, {Type: integer}, {Type: integer.Required()}}
	rows := contract.Rows(fields, []any{1, 1, nil}, []any{2, nil, 2}, []any{nil, 3, nil})
	for drop, want := range map[bool][]int{false: {0, 2}, true: nil} {
		out, rejected := runOnce(t, &operator.NotNull{Fields: fields, Drop: drop}, rows)
		if !slices.Equal(contract.Lines(out...), contract.Lines(rows.Slice(1, 2))) || !slices.Equal(rejected, want) {
			t.Errorf("drop=%v: emitted %q and rejected %v", drop, contract.Lines(out...), rejected)
		}
	}
}

func TestKeySetNumbersKeysInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		field := connector.Field{Type: rapid.SampledFrom([]types.Type{integer, types.Of(types.BigInt), types.String()}).Draw(t, "type")}
		var set operator.KeySet
		var keys operator.Keys
		model := map[any]int32{}
		for range 6 {
			var rows [][]any
			for _, n := range rapid.SliceOfN(rapid.IntRange(-40, 40), 0, 50).Draw(t, "keys") {
				var key any = n
				if n == 7 {
					key = nil
				} else if field.Type.IsText() {
					key = fmt.Sprint(n)
				}
				rows = append(rows, []any{key})
			}
			step, apply := rapid.SampledFrom([]string{"add", "find", "reset"}).Draw(t, "step"), set.Add
			switch step {
			case "find":
				apply = set.Find
			case "reset":
				set.Reset()
				clear(model)
			}
			keys.Load(contract.Rows([]connector.Field{field}, rows...).Columns, len(rows))
			for i, got := range apply(&keys) {
				want, known := model[rows[i][0]]
				if !known && step == "find" {
					want = -1
				} else if !known {
					want = int32(len(model))
					model[rows[i][0]] = want
				}
				if got != want {
					t.Fatalf("key %v is %d, want %d", rows[i][0], got, want)
				}
			}
		}
	})
}

func TestKeySetGivesItsBytesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set operator.KeySet
		for _, keys := range rapid.SliceOfN(rapid.SliceOfN(rapid.StringMatching("[ab]{0,8}"), 0, 400), 3, 3).Draw(t, "keys") {
			var seen []string
			for _, key := range keys {
				if !slices.Contains(seen, key) {
					seen = append(seen, key)
				}
				if n := set.AddBytes([]byte(key)); int(n) != slices.Index(seen, key) || string(set.Key(n)) != key || set.Len() != len(seen) {
					t.Fatalf("%q is number %d of %d, after %q", key, n, set.Len(), seen)
				}
			}
			set.Reset()
		}
	})
}

func TestFoldLeavesEachKeyItsFinalRow(t *testing.T) {
	fields := []connector.Field{{Type: integer}, {Type: integer}}
	rapid.Check(t, func(t *rapid.T) {
		unordered := rapid.Bool().Draw(t, "unordered")
		stored := map[int]int{0: 0, 1: 0}
		want := maps.Clone(stored)
		// Unordered rows come through two workers, by their value, and one worker's rows come first.
		var rows [2][][]any
		var changes [2][]connector.Change
		add := func(change connector.Change, key, value int) {
			worker := 0
			if unordered {
				worker = value % 2
			}
			rows[worker], changes[worker] = append(rows[worker], []any{key, value}), append(changes[worker], change)
		}
		for range rapid.IntRange(0, 12).Draw(t, "changes") {
			key, value := rapid.IntRange(0, 3).Draw(t, "key"), rapid.IntRange(-1, 3).Draw(t, "value")
			if old, ok := want[key]; ok {
				add(connector.UpdateBefore, key, old)
			}
			if delete(want, key); value >= 0 {
				add(connector.UpdateAfter, key, value)
				want[key] = value
			}
		}
		var batches []operator.Batch
		for worker := range rows {
			b := contract.Rows(fields, rows[worker]...)
			b.Changes = changes[worker]
			batches = append(batches, b)
		}
		out, _ := runOnce(t, &operator.Fold{Key: []int{0}, Unordered: unordered}, batches...)
		seen := map[int]bool{}
		for _, b := range out {
			for i := range b.Rows {
				key := int(column.Values[int32](b.Columns[0])[i])
				if seen[key] || b.Change(i) == connector.UpdateBefore {
					t.Fatalf("not upserts: %q", contract.Lines(out...))
				}
				seen[key], stored[key] = true, int(column.Values[int32](b.Columns[1])[i])
				if b.Change(i) == connector.Delete {
					delete(stored, key)
				}
			}
		}
		if !maps.Equal(stored, want) {
			t.Fatalf("the table is %v, want %v", stored, want)
		}
	})
}
