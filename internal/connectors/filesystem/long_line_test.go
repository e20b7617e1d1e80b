package filesystem

import (
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
	"github.com/pawl-sql/pawl/internal/format"
)

func TestALineThatIsTooLongIsOneBadRecord(t *testing.T) {
	long := `{"name":"` + strings.Repeat("x", format.MaxRecordSize) + `"}`
	for _, c := range []struct {
		name, before, after string
		maxRecords, line    int64
	}{
		{"middle", jsonLines(0, 2), "\n" + jsonLines(2, 4), 0, 3},
		{"middle.zst", jsonLines(0, 2), "\n" + jsonLines(2, 4), 0, 3},
		{"first", "", "\r\n" + jsonLines(0, 4), 1, 1},
		{"last", jsonLines(0, 4), "", 0, 5},
		{"last.zst", jsonLines(0, 4), "", 1, 5},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := t.TempDir() + "/" + c.name
			replace(t, path, c.before+long+c.after)
			r := reader(t, tableAt(path, nil), nil)
			r.Request.MaxRecords = c.maxRecords
			contract.SameRows(t, "the other lines", r.Drain(), rows(0, 4))
			if len(r.Rejected) != 1 {
				t.Fatalf("%d records are bad", len(r.Rejected))
			}
			bad := r.Rejected[0]
			wantError(t, bad, "the limit is 64 MiB", "only its first 64 KiB")
			if bad.Position != c.line || string(bad.Raw) != long[:keptOfLongLine]+cutMark {
				t.Errorf("line %d is named, with %d bytes", bad.Position, len(bad.Raw))
			}
			wantRun(t, tableAt(path, nil), &r.Request.At)
		})
	}
}

type rejections struct {
	connector.Output
	bad []*connector.BadRecord
}

func (r *rejections) Reject(bad *connector.BadRecord) error {
	r.bad = append(r.bad, bad)
	return nil
}

func TestTheStartOfALongLineIsNeverReplayedAsARecord(t *testing.T) {
	path := t.TempDir() + "/in"
	add(t, path, "text\n")
	source := sourceOf(at(connector.Table{Columns: fields[1:]}, path, with{"format": "raw"}), connector.Scan{Columns: []int{0}})
	var out rejections
	check(t, source.(connector.Rereader).Reread(t.Context(), connector.Record{Split: path, Raw: []byte("the start" + cutMark)}, &out))
	if len(out.bad) != 1 {
		t.Fatalf("%d records are bad", len(out.bad))
	}
	wantError(t, out.bad[0], "only the start of a line")
}
