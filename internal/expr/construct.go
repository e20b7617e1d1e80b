package expr

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/suggest"
	"github.com/pawl-sql/pawl/internal/types"
)

func constructionFunctions() []function {
	bracketed := func(c *Call, args []string) string { return c.Name + "[" + strings.Join(args, ", ") + "]" }
	indexed := func(_ *Call, args []string) string { return args[0] + "[" + args[1] + "]" }
	return []function{
		{name: "ARRAY", args: "ANY, ANY...", operator: true, spell: bracketed, coerce: unify, nulls: neverNull, kernel: bindArray,
			returns: func(args []Expr) (types.Type, error) { return types.ArrayOf(sharedType(args)), nil },
			doc:     "`ARRAY[a, …]`: an array of the values, in their common type."},
		{name: "MAP", args: "ANY, ANY, ANY...", operator: true, spell: bracketed, coerce: coerceEntries, nulls: neverNull, kernel: bindMap,
			returns: func(args []Expr) (types.Type, error) {
				return types.MapOf(sharedType(everyOther(args)), sharedType(everyOther(args[1:]))), nil
			},
			doc: "`MAP[key, value, …]`: a map. A repeated key has its last value."},
		{name: "ROW", args: "ANY, ANY...", returns: rowType, nulls: neverNull, doc: "A row of the values, named EXPR$0, EXPR$1 and so on.",
			kernel: plain(func(f *frame, form arrow.DataType, args []arrow.Array) arrow.Array {
				return column.OfFields(form, f.rows, spreadAll(args, f.rows), nil)
			})},
		{name: "ITEM", args: "ARRAY, BIGINT", operator: true, spell: indexed, coerce: checkIndex, returns: elementOfFirst, nulls: maybeNull,
			kernel: pooled(1, false, arrayItem), doc: "`array[n]`: the element at a position from 1, or NULL."},
		{name: "ITEM", args: "MAP|MULTISET, ANY", operator: true, spell: indexed, coerce: coerceKey, nulls: maybeNull, kernel: bindMapItem,
			returns: func(args []Expr) (types.Type, error) { return args[0].Type().Value(), nil },
			doc:     "`map[key]`: the key's value, or NULL."},
		{name: "ITEM", args: "ROW, STRING|INTEGER", operator: true, returns: fieldType, nulls: asReturned, kernel: bindField,
			spell: func(c *Call, args []string) string {
				i, _ := fieldIndex(c.Args)
				return args[0] + "." + c.Args[0].Type().Fields[i].Name
			},
			doc: "`row.name`, `row['name']` or `row[n]`: a field."},
	}
}

// NewField returns the named field of a row.
func NewField(row Expr, name string) (Expr, error) {
	if row.Type().Kind != types.Row {
		return nil, fmt.Errorf("%s has no field %q: it is %s, not a ROW", row, name, row.Type().Optional())
	}
	args := []Expr{row, Text(name)}
	if _, err := fieldIndex(args); err != nil {
		return nil, err
	}
	return NewCall("ITEM", args...)
}

// FieldPath returns the column that e is, or is a field of, and the names that lead from it to e.
func FieldPath(e Expr) (root *Column, names []string, ok bool) {
	item, ok := AsCall(e, "ITEM")
	if !ok || item.Args[0].Type().Kind != types.Row {
		root, ok = e.(*Column)
		return root, nil, ok
	}
	root, names, ok = FieldPath(item.Args[0])
	i, _ := fieldIndex(item.Args)
	return root, append(names, item.Args[0].Type().Fields[i].Name), ok
}

// sharedType returns the type of unified values.
func sharedType(args []Expr) types.Type {
	t := args[0].Type()
	t.NotNull = allRequired(args)
	return t
}

func everyOther[T any](all []T) []T {
	var half []T
	for i := 0; i < len(all); i += 2 {
		half = append(half, all[i])
	}
	return half
}

func spreadAll(args []arrow.Array, rows int) []arrow.Array {
	columns := make([]arrow.Array, len(args))
	for i, arg := range args {
		columns[i] = spread(arg, rows)
	}
	return columns
}

func coerceEntries(args []Expr) ([]Expr, error) {
	if len(args)%2 != 0 {
		return nil, errors.New("the last key has no value")
	}
	for side := range 2 {
		unified, err := unify(everyOther(args[side:]))
		if err != nil {
			return nil, err
		}
		for i, e := range unified {
			args[2*i+side] = e
		}
	}
	return args, nil
}

func rowType(args []Expr) (types.Type, error) {
	fields := make([]types.Field, len(args))
	for i, arg := range args {
		fields[i] = types.Field{Name: "EXPR$" + strconv.Itoa(i), Type: arg.Type()}
	}
	return types.RowOf(fields...), nil
}

func (p *pool) appendAll(dst []int32, row int) ([]int32, error) {
	for i := range p.lists {
		dst = p.lists[i].appendTo(dst, row)
	}
	return dst, nil
}

func bindArray(s *site) (kernel, error) {
	element := s.result.Element().Arrow()
	return func(f *frame, args []arrow.Array) arrow.Array {
		p, err := poolOf(f, element, args)
		if err != nil {
			return f.failAll(s.result, err)
		}
		return listRows(f, p.elements, f.present(), p.appendAll)
	}, nil
}

func bindMap(s *site) (kernel, error) {
	entry := entryType(s.result).Arrow()
	return func(f *frame, args []arrow.Array) arrow.Array {
		var entries []arrow.Array
		for pair := range slices.Chunk(args, 2) {
			rows := max(pair[0].Len(), pair[1].Len())
			entries = append(entries, column.OfFields(entry, rows, spreadAll(pair, rows), nil))
		}
		p, err := poolOf(f, entry, entries)
		if err != nil {
			return f.failAll(s.result, err)
		}
		p.compareBy(s.result)
		return p.union(f, f.present(), true)
	}, nil
}

// union lists the distinct elements of all the arguments.
func (p *pool) union(f *frame, valid bitmap, lastWins bool) arrow.Array {
	return listRows(f, p.elements, valid, func(dst []int32, row int) ([]int32, error) {
		all, err := p.appendAll(dst, row)
		return p.distinct(all, len(dst), lastWins), err
	})
}

func elementOfFirst(args []Expr) (types.Type, error) { return args[0].Type().Element(), nil }

func checkIndex(args []Expr) ([]Expr, error) {
	if index, ok := Constant[int64](Fold(args[1], time.UTC)); ok && index < 1 {
		return nil, fmt.Errorf("an array has no element %d: the first is 1", index)
	}
	return args, nil
}

func arrayItem(f *frame, p *pool, args []arrow.Array) arrow.Array {
	index := viewOf[int64](args[1])
	return pickRows(f, p.elements, f.present(args...), func(row int) int32 {
		if from, to := p.lists[0].span(row); 1 <= index.at(row) && index.at(row) <= int64(to-from) {
			return from + int32(index.at(row)) - 1
		}
		return -1
	})
}

// coerceKey gives a map's keys and the key sought one form.
func coerceKey(args []Expr) ([]Expr, error) {
	t := args[0].Type()
	key, ok := types.Common(t.Element(), args[1].Type())
	if !ok {
		return nil, fmt.Errorf("the keys are %s, not %s", t.Element().Optional(), args[1].Type().Optional())
	}
	t.Fields = []types.Field{{Name: t.Fields[0].Name, Type: key}, t.Fields[1]}
	return []Expr{reformed(args[0], t), reformed(args[1], key)}, nil
}

// reformed converts e only if its Arrow form is not the type's.
func reformed(e Expr, t types.Type) Expr {
	if arrow.TypeEqual(e.Type().Arrow(), t.Arrow()) {
		return e
	}
	return convert(e, t)
}

func bindMapItem(s *site) (kernel, error) {
	t := s.args[0].Type().Element()
	return func(f *frame, args []arrow.Array) arrow.Array {
		maps, entries := listOf(args[0])
		parts := column.FieldsOf(entries)
		keys, nulls := comparableBytes(parts[0], t), column.NullsOf(parts[0])
		sought, mask := comparableBytes(args[1], t), maskOf(args[1])
		return pickRows(f, parts[1], f.present(args...), func(row int) int32 {
			from, to := maps.span(row)
			for i := int(to) - 1; i >= int(from); i-- {
				if keys.Text(i) == sought.Text(row&mask) && !nulls.At(i) {
					return int32(i)
				}
			}
			return -1
		})
	}, nil
}

func fieldIndex(args []Expr) (int, error) {
	fields := args[0].Type().Fields
	if n, ok := Constant[int64](args[1]); ok && 1 <= n && n <= int64(len(fields)) {
		return int(n - 1), nil
	}
	name, ok := Constant[string](args[1])
	if !ok {
		return 0, fmt.Errorf("a field is chosen by a constant name, or a number from 1 to %d", len(fields))
	}
	names := make([]string, len(fields))
	for i, field := range fields {
		if names[i] = field.Name; field.Name == name {
			return i, nil
		}
	}
	return 0, fmt.Errorf("%s has no field %q%s", args[0], name, suggest.DidYouMean(name, names))
}

func fieldType(args []Expr) (types.Type, error) {
	i, err := fieldIndex(args)
	if err != nil {
		return types.Type{}, err
	}
	t := args[0].Type().Fields[i].Type
	t.NotNull = t.NotNull && args[0].Type().NotNull
	return t, nil
}

func bindField(s *site) (kernel, error) {
	i, err := fieldIndex(s.args)
	return func(_ *frame, args []arrow.Array) arrow.Array { return column.FieldsOf(args[0])[i] }, err
}
