package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/pawl-sql/pawl/internal/connectors/contract/process"
	"github.com/pawl-sql/pawl/internal/connectors/kafka"
)

func TestVerify(t *testing.T) {
	address, own := kafka.Broker(t).Address(), kafka.NewTopic(t, 1)
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.DisableClientMetrics())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	with := fmt.Sprintf("'connector' = 'kafka', 'topic' = '%s', 'properties.bootstrap.servers' = '%s', 'format' = 'csv', 'csv.field-delimiter' = ';', "+
		"'scan.startup.mode' = 'latest-offset', 'properties.isolation.level' = 'read_uncommitted'", own.Name, address)
	process.Verify(t, with, func() (names []string) {
		cluster, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), client)
		if err != nil {
			t.Fatal(err)
		}
		for _, topic := range cluster.Topics {
			// The topics of other tests may still be on their way out.
			if name := *topic.Topic; name == own.Name || !strings.HasPrefix(name, "t-") {
				names = append(names, name)
			}
		}
		return names
	})
}
