package parquet

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/types"
)

const (
	// levelsAtOnce is how many entries are asked of the library in one call.
	levelsAtOnce = 2048
	// mostLevels and mostBytes bound one column of a batch, which is mostly far smaller.
	mostLevels, mostBytes = 64 << 20, 1 << 30
)

// leaf is one of the file's columns. It has an entry, with its two levels, for each value, NULL and empty list.
type leaf struct {
	path   string
	index  int
	depth  depth
	chunk  file.ColumnChunkReader
	values values
	// The entries from taken up to fetched have been decoded, and belong to later rows.
	aheadDefs, aheadReps []int16
	taken, fetched       int

	// The entries of the batch, and those of its values that are not NULL.
	defs, reps []int16
	decoded    decoded
}

// decoded collects values. One that does not fit is a NULL, with a fault whose Row is its index.
type decoded struct {
	*column.Builder
	faults []connector.RowError
	bytes  int
}

func (d *decoded) refuse(err error) {
	d.faults = append(d.faults, connector.RowError{Row: d.Len(), Err: err})
	d.AppendNull()
}

func newLeaf(n *node, index int, at depth) *leaf {
	return &leaf{path: n.path, index: index, depth: at, decoded: decoded{Builder: column.NewBuilder(n.typ.Arrow())}}
}

func (l *leaf) open(chunk file.ColumnChunkReader) {
	l.chunk, l.taken, l.fetched = chunk, 0, 0
	if l.aheadDefs == nil {
		l.aheadDefs, l.aheadReps = make([]int16, levelsAtOnce), make([]int16, levelsAtOnce)
	}
}

func (l *leaf) beginBatch() {
	l.defs, l.reps, l.decoded.faults, l.decoded.bytes = l.defs[:0], l.reps[:0], nil, 0
}

// read adds the entries of the next rows to the batch.
func (l *leaf) read(rows int) (err error) {
	// A row of lists is known to be whole only when the next begins.
	for rows > 0 || l.depth.rep > 0 {
		if l.taken == l.fetched {
			l.taken = 0
			if l.fetched, err = l.values.fetch(l.chunk, l.aheadDefs, l.aheadReps); err != nil {
				return err
			}
		}
		end := l.taken
		for ; end < l.fetched && (rows > 0 || l.aheadReps[end] > 0); end++ {
			if l.aheadReps[end] == 0 {
				rows--
			}
		}
		if end == l.taken {
			break
		}
		l.take(end)
		if len(l.defs) > mostLevels || l.decoded.bytes > mostBytes {
			return fmt.Errorf("some rows hold more than the limit of %d values or %d MiB", mostLevels, mostBytes>>20)
		}
	}
	if rows > 0 {
		return errors.Join(errors.New("it has fewer rows than its row group"), l.chunk.Err())
	}
	return nil
}

func (l *leaf) take(end int) {
	defs, present := l.aheadDefs[l.taken:end], 0
	for _, def := range defs {
		if def == l.depth.def {
			present++
		}
	}
	l.defs, l.reps, l.taken = append(l.defs, defs...), append(l.reps, l.aheadReps[l.taken:end]...), end
	l.values.convert(present, &l.decoded)
}

// assembly makes a batch's columns of what the leaves have read.
type assembly struct {
	faults []connector.RowError
	err    error
}

// build returns the n values of a node. The depth is that of the elements of the nearest list around it:
// each entry that reaches that depth, and repeats no deeper list, begins a value.
func (a *assembly) build(node *node, n int, within depth) arrow.Array {
	l := node.leaf
	if l == nil {
		return column.AllNull(node.typ.Arrow(), n)
	}
	if !node.typ.IsNested() && l.depth.rep == 0 && l.decoded.Len() == n && l.decoded.faults == nil {
		return l.decoded.Finish()
	}
	valid := a.validity(node, n, within)
	switch {
	case a.err != nil:
		return column.AllNull(node.typ.Arrow(), n)
	case !node.typ.IsNested():
		return a.scalars(node, n, valid)
	case node.typ.Kind == types.Row:
		fields := make([]arrow.Array, len(node.children))
		for i, child := range node.children {
			fields[i] = a.build(child, n, within)
		}
		return column.OfFields(node.typ.Arrow(), n, fields, valid)
	}
	offsets, elements := make([]int32, 0, n+1), int32(0)
	for i, def := range l.defs {
		if def >= within.def && l.reps[i] <= within.rep {
			offsets = append(offsets, elements)
		}
		if def >= node.element.def && l.reps[i] <= node.element.rep {
			elements++
		}
	}
	return column.OfList(append(offsets, elements), a.build(node.children[0], int(elements), node.element), valid)
}

func (a *assembly) validity(node *node, n int, within depth) []byte {
	l, valid, count, row := node.leaf, column.AllValid(n), 0, -1
	for i, def := range l.defs {
		if l.reps[i] == 0 {
			row++
		}
		if def < within.def || l.reps[i] > within.rep {
			continue
		}
		if def < node.defined && count < n {
			bitutil.ClearBit(valid, count)
			if node.typ.NotNull && def >= node.parent {
				a.faults = append(a.faults, connector.RowError{Row: row, Err: fmt.Errorf("column %s is NOT NULL, and the file has a NULL", node.path)})
			}
		}
		count++
	}
	if count != n || len(l.reps) > 0 && l.reps[0] != 0 {
		a.err = fmt.Errorf("the levels of column %s do not agree with those beside it", l.path)
	}
	return valid
}

func (a *assembly) scalars(node *node, n int, valid []byte) arrow.Array {
	l := node.leaf
	for i, row, value, faults := 0, -1, 0, l.decoded.faults; len(faults) > 0; i++ {
		if l.reps[i] == 0 {
			row++
		}
		if l.defs[i] != l.depth.def {
			continue
		}
		if faults[0].Row == value {
			a.faults = append(a.faults, connector.RowError{Row: row, Err: fmt.Errorf("column %s is declared %s: %w", node.path, node.typ, faults[0].Err)})
			faults = faults[1:]
		}
		value++
	}
	places, next := make([]int32, n), int32(0)
	for i := range places {
		if places[i] = -1; bitutil.BitIsSet(valid, i) {
			places[i] = next
			next++
		}
	}
	return column.Take(l.decoded.Finish(), places)
}
