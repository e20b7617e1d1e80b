package main

import (
	"encoding/json"
	"os"
	"sync"
	"time"

	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/client"
)

// callsFile is where a job leaves its callTimes, in its working folder.
const callsFile = "calls.json"

// callTimes holds, by method, the calls that a job made and the time in which any of them was open.
type callTimes map[string]*callTime

type callTime struct {
	Calls int
	Open  time.Duration

	open  int
	since time.Time
}

// watch times this process's calls, and returns what saves the result.
func (times callTimes) watch() (save func() error) {
	var mu sync.Mutex
	client.Watch = func(method string) func() {
		mu.Lock()
		defer mu.Unlock()
		t := times.of(method)
		if t.Calls, t.open = t.Calls+1, t.open+1; t.open == 1 {
			t.since = time.Now()
		}
		return func() {
			mu.Lock()
			defer mu.Unlock()
			if t.open--; t.open == 0 {
				t.Open += time.Since(t.since)
			}
		}
	}
	return func() error {
		mu.Lock()
		defer mu.Unlock()
		text, err := json.Marshal(times)
		if err != nil || len(times) == 0 {
			return err
		}
		return os.WriteFile(callsFile, text, 0o644)
	}
}

func (times callTimes) of(method string) *callTime {
	if times[method] == nil {
		times[method] = &callTime{}
	}
	return times[method]
}

func (times callTimes) add(path string) error {
	var more callTimes
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &more)
	}
	for method, t := range more {
		times.of(method).Calls += t.Calls
		times.of(method).Open += t.Open
	}
	return err
}

func (times callTimes) table() [][]string {
	batches := float64(times.of(string(api.CommitTransaction)).Calls)
	table := [][]string{{"Step", "Calls a transaction", "Milliseconds a transaction"}}
	for _, step := range [][2]string{
		{"Read, beside the steps of the batch before", string(api.PullQueueConsumer)}, {"Begin", string(api.StartTransaction)},
		{"Attach", string(api.AttachTransaction)}, {"Write", string(api.ModifyRows)},
		{"Offset", string(api.AdvanceQueueConsumer)}, {"Commit", string(api.CommitTransaction)},
	} {
		t := times.of(step[1])
		table = append(table, []string{step[0], number(float64(t.Calls) / batches), number(1000 * t.Open.Seconds() / batches)})
	}
	return table
}
