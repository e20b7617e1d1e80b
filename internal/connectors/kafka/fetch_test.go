package kafka

import (
	"crypto/rand"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type onThrottle func()

func (f onThrottle) OnBrokerThrottle(kgo.BrokerMetadata, time.Duration, bool) { f() }

// setQuota limits the client that is named after the topic. A rate of 0 lifts the limit.
func (p Topic) setQuota(name string, rate int) {
	request := kmsg.NewPtrAlterClientQuotasRequest()
	request.Entries = []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id", Name: &p.Name}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: name, Value: float64(rate), Remove: rate == 0}},
	}}
	if response, err := request.RequestWith(p.t.Context(), p.client); err != nil || response.Entries[0].ErrorCode != 0 {
		p.t.Errorf("alter the quota: %v, %+v", err, response)
	}
}

// Checkpoints and lookup tables are read afresh after a failure, so one that outweighs a quota would never load.
func TestAScanWaitsOutAQuota(t *testing.T) {
	p, value := NewTopic(t, 1), make([]byte, 100<<10)
	must(rand.Read(value))
	p.send(&kgo.Record{Value: value})
	p.setQuota("consumer_byte_rate", len(value))
	var throttled atomic.Bool
	limited := &cluster{client: p.connect(kgo.ClientID(p.Name), kgo.WithHooks(onThrottle(func() {
		if !throttled.Swap(true) {
			p.setQuota("consumer_byte_rate", 0) // spares the test the rest of the quota's window
		}
	})))}
	start := cursor{partition: must(p.admin.describe(t.Context(), p.Name))[0]}
	eventually(t, "the broker to throttle", func() bool {
		var records int32
		_, err := limited.scan(t.Context(), start, 1, allData, scanBytes, func(b batch) error { records += b.count(); return nil })
		if check(t, err); records != 1 {
			t.Fatalf("read %d records, want 1", records)
		}
		return throttled.Load()
	})
}
