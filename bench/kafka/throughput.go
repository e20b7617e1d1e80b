package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/pawl-sql/pawl/bench/internal/rig"
)

const leastSpeedUp = 2

func (b *bench) throughput(ctx context.Context) error {
	if err := b.loadOrders(ctx); err != nil {
		return err
	}
	seconds := map[string][]float64{}
	for round := range b.rounds {
		for _, engine := range []string{"Pawl", "Flink"} {
			took, err := b.enrich(ctx, engine, fmt.Sprint(engine, round))
			if err != nil {
				return fmt.Errorf("%s: %w", engine, err)
			}
			fmt.Fprintf(os.Stderr, "%s: %.2f s\n", engine, took)
			seconds[engine] = append(seconds[engine], took)
		}
	}
	median := func(engine string) float64 { return rig.Median(seconds[engine]) }
	speedUp := median("Flink") / median("Pawl")
	fmt.Printf("| Rows | Pawl | Flink | Flink ÷ Pawl |\n|---|---|---|---|\n| %d | %.2f s | %.2f s | %.1f |\n", b.rows, median("Pawl"), median("Flink"), speedUp)
	if speedUp < leastSpeedUp {
		return errors.New("missed: twice Flink's rate")
	}
	return nil
}

func (b *bench) loadOrders(ctx context.Context) error {
	paths, _ := filepath.Glob(filepath.Join(b.folder, "orders", "*"))
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		var records []*kgo.Record
		for line := range bytes.Lines(text) {
			records = append(records, kgo.SliceRecord(bytes.TrimSpace(line)))
		}
		if err := b.client.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return err
		}
		b.rows += len(records)
	}
	return nil
}

// enrich runs the workload's job between two topics, checks the output, and returns the seconds:
// for Pawl those of the whole process, and for Flink those of the job alone.
func (b *bench) enrich(ctx context.Context, engine, topic string) (seconds float64, err error) {
	text, err := os.ReadFile(filepath.Join(b.folder, "job.sql"))
	if err != nil {
		return 0, err
	}
	onFiles := func(name string) string {
		return fmt.Sprintf("'connector' = 'filesystem', 'path' = '%s'", filepath.Join(b.folder, name))
	}
	onKafka := "'connector' = 'kafka', 'properties.bootstrap.servers' = '" + b.broker + "', "
	script := filepath.Join(b.folder, topic+".sql")
	job := strings.NewReplacer(
		onFiles("orders"), onKafka+"'topic' = 'orders', 'scan.startup.mode' = 'earliest-offset', 'scan.bounded.mode' = 'latest-offset'",
		// Flink's producer gets the large batches that a tuned job would have.
		onFiles("out"), onKafka+fmt.Sprintf("'topic' = '%s', 'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = '%[1]s', ", topic)+
			"'properties.transaction.timeout.ms' = '600000', 'properties.batch.size' = '262144', 'properties.linger.ms' = '20'",
	).Replace(string(text))
	if err := errors.Join(os.WriteFile(script, []byte(job), 0o644), b.createTopic(ctx, topic)); err != nil {
		return 0, err
	}
	command := exec.Command(b.pawl, "run", script)
	if engine == "Flink" {
		command = exec.Command(b.flink, "job", script, strconv.Itoa(runtime.NumCPU()))
	}
	var said bytes.Buffer
	command.Dir, command.Env, command.Stderr = b.folder, append(os.Environ(), "FLINK_LIB="+b.flinkLib), &said
	began := time.Now()
	output, err := command.Output()
	seconds = time.Since(began).Seconds()
	if words := strings.Fields(string(output)); err == nil && engine == "Flink" && len(words) > 0 {
		seconds, err = strconv.ParseFloat(words[len(words)-1], 64)
	}
	if err != nil {
		return 0, fmt.Errorf("%w\n%s", err, &said)
	}
	return seconds, b.check(ctx, topic)
}

// check copies what a read-committed consumer sees to a file, for the workload's checker.
func (b *bench) check(ctx context.Context, topic string) error {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(b.broker), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return err
	}
	defer consumer.Close()
	var text []byte
	for rows, before := 0, -1; rows > before; {
		patience := time.Minute
		if before = rows; rows >= b.rows {
			patience = time.Second // only repeats can follow
		}
		waiting, cancel := context.WithTimeout(ctx, patience)
		for r := range consumer.PollFetches(waiting).RecordsAll() {
			text, rows = append(append(text, r.Value...), '\n'), rows+1
		}
		cancel()
	}
	out := filepath.Join(b.folder, "seen")
	if err := errors.Join(os.MkdirAll(out, 0o755), os.WriteFile(filepath.Join(out, "rows"), text, 0o644)); err != nil {
		return err
	}
	checker := exec.Command("python3", "bench/workload.py", "check", b.folder, out)
	checker.Stdout, checker.Stderr = os.Stderr, os.Stderr
	return checker.Run()
}
