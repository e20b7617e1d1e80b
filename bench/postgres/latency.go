package main

import (
	"fmt"
	"log"
	"os"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pawl-sql/pawl/bench/internal/rig"
	"github.com/pawl-sql/pawl/internal/testserver"
)

const (
	warmUp    = 10 * time.Second
	pollEvery = 2 * time.Millisecond
	customers = 10_000

	latencyJob = `
	CREATE TABLE orders (id BIGINT, customer INT, pt AS PROCTIME()) WITH ('connector' = 'kafka',
	  'properties.bootstrap.servers' = '%s', 'topic' = 'orders', 'scan.startup.mode' = 'earliest-offset', 'format' = 'json');
	CREATE TABLE customers (id INT, name STRING) %s;
	CREATE TABLE enriched (id BIGINT, name STRING) %s;
	INSERT INTO enriched SELECT o.id, c.name FROM orders o JOIN customers FOR SYSTEM_TIME AS OF o.pt c ON o.customer = c.id`
)

// measureLatency counts from when each order was due, so a producer that falls behind hides nothing.
// The topic has one partition, so the greatest visible id vouches for those before it.
func measureLatency(db database) {
	broker := rig.Must(testserver.LaunchKafka())
	db.query(fmt.Sprintf(`
		CREATE TABLE customers (id int PRIMARY KEY, name text);
		INSERT INTO customers SELECT n, md5(n::text) FROM generate_series(0, %d) n;
		ANALYZE customers;
		CREATE TABLE enriched (id bigint PRIMARY KEY, name text)`, customers))
	client := rig.Must(kgo.NewClient(kgo.SeedBrokers(broker.Address()), kgo.DefaultProduceTopic("orders"), kgo.AllowAutoTopicCreation(), kgo.ProducerLinger(0)))
	defer client.Close()
	order := func(id int) *kgo.Record {
		return &kgo.Record{Value: fmt.Appendf(nil, `{"id":%d,"customer":%d}`, id, id*7919%customers)}
	}
	rig.Check(client.ProduceSync(ctx, order(0)).FirstErr())
	job := db.pawl(fmt.Sprintf(latencyJob, broker.Address(), db.with("customers"), db.with("enriched")))
	job.Stderr = os.Stderr
	rig.Check(job.Start())

	total, began := *rate*(*seconds+int(warmUp.Seconds())), time.Now()
	due := func(id int) time.Duration { return time.Duration(id) * time.Second / time.Duration(*rate) }
	go func() {
		for id := 1; id <= total; id++ {
			time.Sleep(due(id) - time.Since(began))
			client.Produce(ctx, order(id), func(_ *kgo.Record, err error) { rig.Check(err) })
		}
	}()
	var waits []time.Duration
	for seen := 0; seen < total && time.Since(began) < due(total)+time.Minute; time.Sleep(pollEvery) {
		visible := rig.Must(strconv.Atoi(string(db.query("SELECT coalesce(max(id), 0) FROM enriched")[0][0])))
		for now := time.Since(began); seen < visible; {
			if seen++; due(seen) > warmUp {
				waits = append(waits, now-due(seen))
			}
		}
	}
	rig.Check(job.Process.Signal(os.Interrupt))
	rig.Check(job.Wait())
	if count := string(db.query("SELECT count(*) FROM enriched")[0][0]); count != strconv.Itoa(total+1) {
		log.Fatalf("%s rows arrived, want %d", count, total+1)
	}
	at := func(share float64) time.Duration {
		return rig.Quantile(waits, share).Round(100 * time.Microsecond)
	}
	fmt.Printf("%d rows at %d a second: median %v, p99 %v, greatest %v\n", len(waits), *rate, at(0.5), at(0.99), at(1))
}
