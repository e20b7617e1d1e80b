package kafka

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
)

// fetchMeter counts the bytes of the answers to fetches.
type fetchMeter struct{ atomic.Int64 }

func (m *fetchMeter) OnBrokerRead(_ kgo.BrokerMetadata, key int16, size int, _, _ time.Duration, _ error) {
	if key == kmsg.Fetch.Int16() {
		m.Add(int64(size))
	}
}

// remoteReader has read one record, which is how a source learns that its workers are elsewhere.
func (f fixture) remoteReader(t *testing.T, planning, reading *fetchMeter) *contract.Reader {
	open := func(meter *fetchMeter) connector.Source {
		s := f.source(f.scan(false))
		s.(*source).cluster.client = f.connect(kgo.WithHooks(meter))
		return s
	}
	r := contract.Read(t, open(planning), nil).Remotely(func() connector.Source { return open(reading) })
	readRows(t, r, 1)
	_, _, err := r.Next()
	check(t, err)
	return r
}

func TestRemoteWorkersReadEachRecordOnce(t *testing.T) {
	const records, size = 12_000, 1000
	p := NewTopic(t, 3)
	p.Send(0, "first")
	var planning, reading fetchMeter
	r := p.plain(idAndName[1:]).with("value.format", "raw").remoteReader(t, &planning, &reading)
	var all []*kgo.Record
	for i := range records {
		all = append(all, &kgo.Record{Partition: int32(i % 3), Value: fmt.Appendf(nil, "%0*d", size, i)})
	}
	producer := p.connect(kgo.ProducerBatchMaxBytes(16<<10), kgo.ProducerBatchCompression(kgo.NoCompression()))
	check(t, producer.ProduceSync(t.Context(), all...).FirstErr())

	r.Request.MaxBytes = 4 << 20
	seen := map[string]bool{}
	for len(seen) < records {
		plan, rows, err := r.Next()
		check(t, err)
		lines := contract.Lines(rows...)
		if len(lines)*size > int(r.Request.MaxBytes)*5/4 || len(seen) == 0 && len(plan.Spans) < 3 || len(lines) == 0 {
			t.Fatalf("a plan has %d records in %d spans", len(lines), len(plan.Spans))
		}
		for _, line := range lines {
			if seen[line] {
				t.Fatalf("record %s came twice", strings.TrimLeft(line, `"0`))
			}
			seen[line] = true
		}
	}
	if planning.Load() > records*size/20 || reading.Load() > records*size*6/5 {
		t.Fatalf("of %d bytes, the coordinator fetched %d and the workers %d", records*size, planning.Load(), reading.Load())
	}
}

func TestRemoteWorkersMeetMarkersNewPartitionsAndLoss(t *testing.T) {
	p := NewTopic(t, 1)
	p.Send(0, "0")
	r := ids(p).with(discoveryOption, "50 ms").remoteReader(t, new(fetchMeter), new(fetchMeter))
	p.transact("1", "2")(kgo.TryAbort)
	p.awaitEnd(4)
	end := p.transact("4")
	p.Send(0, "5")
	plan, rows, err := r.Next()
	check(t, err)
	if shows(t, rows); plan.Splits[0].Backlog != 0 {
		t.Fatalf("an open transaction counts as a backlog: %+v", plan.Splits)
	}
	end(kgo.TryCommit)
	shows(t, readRows(t, r, 2), "4", "5")
	p.grow(2)
	p.Send(1, "6")
	shows(t, readRows(t, r, 1), "6")

	p.Send(1, "7", "8")
	p.deleteBefore(1, 2)
	// A worker may be the first to meet the loss. The plan after that names it.
	if _, _, err = r.Next(); errors.Is(err, connector.ErrTransient) {
		_, _, err = r.Next()
	}
	failsWith(t, err, "partition 1: offsets 1 to 1 were deleted")
}
