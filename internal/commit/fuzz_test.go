package commit

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"testing"

	"github.com/pawl-sql/pawl/connector"
)

// oneBlob is a ledger in which every name holds the same bytes, and no chunk follows a second.
type oneBlob struct {
	connector.Ledger
	data []byte
	gets *int
}

func (l oneBlob) Blob(context.Context, string) ([]byte, error) {
	if *l.gets++; *l.gets > 2 {
		return nil, connector.ErrTransient
	}
	return l.data, nil
}

type namedSource struct{ connector.Source }

func (namedSource) ID() string { return "topic" }

// Each input is read as it is, and again under a right checksum, which would hide all else.
func FuzzCheckpoint(f *testing.F) {
	const content = `{"attempt":"a-1","now":"2025-01-01T00:00:00Z","offsets":{"topic":{"0\\xff":"AQ=="}},"readers":{"topic":{"source":"topic","table":"t"}},` +
		`"outboxes":{"s":{"ledger":"l","entry":"a-1","parcels":[{"sink":"k","table":"t","blob":"b"}]}}}`
	spilled := cut(connector.Blob{Data: []byte(content)}, 0)[0].Data
	f.Add([]byte(`{"owner":"a","batch":1,"content":`+content+`}`), []byte{})
	f.Add([]byte(`{"owner":"a","chunks":{"b":2},"spilled":"b"}`), spilled)
	f.Add(envelope{Owner: "a", Spilled: "b"}.encode(), spilled)
	f.Fuzz(func(t *testing.T, text, blob []byte) {
		header := binary.BigEndian.AppendUint32(append([]byte(magic), formatVersion), crc32.Checksum(text, castagnoli))
		for _, body := range [][]byte{text, append(header, text...)} {
			b := &book{ledger: oneBlob{data: blob, gets: new(int)}}
			var at position
			if b.read(t.Context(), connector.Checkpoint{Version: connector.Version{Epoch: 1, Batch: 1}, Body: body}, &at) != nil {
				continue
			}
			sources := []Source{{Source: namedSource{}, Table: "t"}, {Source: namedSource{}, Table: "u"}}
			if at.keySources(sources); sources[0].key == sources[1].key {
				t.Fatalf("two tables share the offsets under %q", sources[0].key)
			}
			moved := position{Offsets: at.advanced(sources, []connector.Offsets{{"0": {7}}})}
			if got := moved.offsets(sources[0])["0"]; len(got) != 1 || got[0] != 7 {
				t.Fatalf("the offset is %v", got)
			}
		}
	})
}
