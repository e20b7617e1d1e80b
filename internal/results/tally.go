package results

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/column"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/types"
)

// tally folds changes into the rows that they leave, in the order in which those last arrived.
type tally struct {
	fields  []connector.Field
	rows    map[string]entry
	arrived int
	// unmatched counts retractions of rows that never came, as when a changelog is read from its middle.
	unmatched int
	encoded   column.Strings
}

type entry struct{ count, arrived int }

func newTally(fields []connector.Field) *tally {
	return &tally{fields: fields, rows: map[string]entry{}}
}

func (t *tally) apply(rows connector.Batch) {
	t.encoded = column.EncodeRows(t.encoded, rows.Columns, rows.Rows)
	for i := range rows.Rows {
		row := t.encoded.At(i)
		e := t.rows[string(row)]
		switch {
		case !rows.Change(i).Retracts():
			t.arrived++
			e.count, e.arrived = e.count+1, t.arrived
		case e.count == 0:
			t.unmatched++
		default:
			e.count--
		}
		if e.count == 0 {
			delete(t.rows, string(row))
		} else {
			t.rows[string(row)] = e
		}
	}
}

func (t *tally) each(show func(connector.Batch) error) error {
	rows := slices.SortedFunc(maps.Keys(t.rows), func(a, b string) int { return cmp.Compare(t.rows[a].arrived, t.rows[b].arrived) })
	for chunk := range slices.Chunk(rows, operator.ChunkRows) {
		var repeated []string
		for _, row := range chunk {
			for range t.rows[row].count {
				repeated = append(repeated, row)
			}
		}
		if err := t.decode(repeated, show); err != nil {
			return err
		}
	}
	if t.unmatched > 0 {
		slog.Warn("the input takes back rows that it never gave; for the whole result, read the changelog from its start", "rows", t.unmatched)
	}
	return nil
}

func (t *tally) decode(rows []string, show func(connector.Batch) error) error {
	if len(rows) == 0 {
		return nil
	}
	columns := column.NewBuilders(types.Forms(t.fields))
	for _, row := range rows {
		if _, err := columns.Decode([]byte(row)); err != nil {
			return err
		}
	}
	return show(connector.Batch{Rows: len(rows), Columns: columns.Finish()})
}
