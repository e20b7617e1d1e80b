package kafka

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/connectors/contract"
)

// transaction returns what the coordinator knows of a run's.
func (p Topic) transaction(r *contract.Run) kmsg.DescribeTransactionsResponseTransactionState {
	request := kmsg.NewPtrDescribeTransactionsRequest()
	request.TransactionalIDs = []string{r.Ledger.(*ledger).name}
	return must(request.RequestWith(p.t.Context(), p.client)).TransactionStates[0]
}

// Under the second protocol of KIP-890 each commit raises the epoch, and a producer that kept its
// own would be fenced by itself. Brokers go by the versions of its requests.
func TestABrokerWithTheSecondTransactionProtocol(t *testing.T) {
	f := NewTopic(t, 1).plain(idAndName)
	versions := kmsg.NewPtrApiVersionsRequest()
	versions.ClientSoftwareName, versions.ClientSoftwareVersion = "test", "1"
	features := must(versions.RequestWith(t.Context(), f.client)).FinalizedFeatures
	if !slices.ContainsFunc(features, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
	}) {
		t.Fatalf("the broker's features are %+v", features)
	}
	r := contract.Open(t, f.sink(connector.Feed{}), f.Name).Claim()
	r.Write(numbered(1))
	r.Write(numbered(1))
	p, at := r.Ledger.(*ledger).producer, place{f.Name, 0}
	if epoch := f.transaction(r).ProducerEpoch; epoch != p.epoch {
		t.Fatalf("the coordinator is at epoch %d, and the producer at %d", epoch, p.epoch)
	}

	// A batch that arrives after its transaction has ended would hold readers back for ever.
	var late batchBuilder
	late.add(&record{value: []byte(`{"id":-1}`)})
	late.seal(nil, nil)
	batch(late.data).stamp(p.id, p.epoch, p.sequences[at])
	err := p.send(t.Context(), p.leaders[at], load{at: {late.data}})
	if !errors.Is(err, kerr.TransactionAbortable) || !errors.Is(err, connector.ErrTransient) {
		t.Fatalf("a batch outside any transaction gave %v", err)
	}
	r.Claim().Write(numbered(1))
	contract.SameRows(t, "the topic", f.rows(), numbered(1), numbered(1), numbered(1))
}

func TestATightQuotaMakesBatchesSmaller(t *testing.T) {
	f := NewTopic(t, 1).plain(idAndName)
	r := contract.Open(t, f.with(clientIDOption, f.Name).sink(connector.Feed{}), f.Name).Claim()
	f.setQuota("producer_byte_rate", 1000)
	// Each record takes a request, after which the broker wants a pause of ten minutes.
	rows := contract.Rows(idAndName, slices.Repeat([][]any{{1, strings.Repeat("x", 600_000)}}, 3)...)
	var err error
	eventually(t, "the quota to hold", func() bool {
		r.Ledger.(*ledger).journal.cluster.close() // the quota may have come in time for the last request alone
		r.Ledger.(*ledger).journal.cluster.quota = throttle{}
		err = r.TryWrite(rows)
		return err != nil
	})
	if failsWith(t, err, "quota"); !errors.Is(err, connector.ErrTooLarge) {
		t.Fatalf("%v is not ErrTooLarge", err)
	}

	l := r.Ledger.(*ledger)
	must(l.fence(t.Context()))
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	err = l.write(ctx, load{}, connector.Commit{}, head{r.At, l.name}.encode())
	if state := f.transaction(r).State; err == nil || state == "Ongoing" {
		t.Fatalf("during the pause, the next commit gave %v and its transaction is %s", err, state)
	}
}
