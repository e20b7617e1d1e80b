package spark

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/run"
	"github.com/pawl-sql/pawl/internal/types"
)

type numberedLines struct{}

func (n numberedLines) Keep() connector.Records { return n }
func (numberedLines) Record(i int) connector.Record {
	return connector.Record{Split: "file", Unit: "line", Position: int64(i + 1)}
}

func TestBlockCrossesTheShuffleWholeOrNotAtAll(t *testing.T) {
	fields := []connector.Field{{Name: "word", Type: types.String()}}
	rows := contract.Rows(fields, []any{"private"}, []any{nil}, []any{"third"})
	rows.Changes, rows.Origin.Records = []connector.Change{connector.Insert, connector.Delete, connector.UpdateAfter}, numberedLines{}
	rows = rows.Take([]int32{2, 1, 0})
	ticket := run.Ticket{Stage: 1, From: 2, Number: 3, HasOrigin: true}
	sender, err := newDepot([]byte("secret"), "attempt-1", nil)
	check(t, err)
	parts, err := sender.pack(run.Block{Rows: rows, Ticket: ticket})
	check(t, err)
	block := slices.Concat(parts...)
	if bytes.Contains(block, []byte("private")) {
		t.Error("the block shows its rows")
	}
	receiver := func(secret, attempt string, blocks ...[]byte) *depot {
		d, err := newDepot([]byte(secret), attempt, sender.record)
		check(t, err)
		d.unload(blocks)
		return d
	}

	d := receiver("secret", "attempt-1", slices.Clone(block), slices.Clone(block))
	got, err := d.redeem(ticket)
	check(t, err)
	if !slices.Equal(contract.Lines(got), contract.Lines(rows)) {
		t.Errorf("got %q", contract.Lines(got))
	}
	if record, _ := got.Origin.Of(0); !reflect.DeepEqual(record, numberedLines{}.Record(2)) || d.err() != nil {
		t.Errorf("the first row came from %+v; %v", record, d.err())
	}
	clear(sender.origins)
	if got.Origin.Of(0); !errors.Is(d.err(), connector.ErrTransient) {
		t.Errorf("a record that cannot be had gives %v", d.err())
	}

	changed := slices.Clone(block)
	changed[len(changed)/2]++
	for what, d := range map[string]*depot{
		"taken before":       d,
		"missing":            receiver("secret", "attempt-1"),
		"changed":            receiver("secret", "attempt-1", changed),
		"cut short":          receiver("secret", "attempt-1", slices.Clone(block[:len(block)-1]), block[:3]),
		"of another attempt": receiver("secret", "attempt-2", slices.Clone(block)),
		"of another job":     receiver("other", "attempt-1", slices.Clone(block)),
	} {
		if _, err := d.redeem(ticket); !errors.Is(err, connector.ErrTransient) {
			t.Errorf("a block that is %s gives %v", what, err)
		}
	}
}
