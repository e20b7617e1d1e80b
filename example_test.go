package pawl_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/pawl-sql/pawl"
	"github.com/pawl-sql/pawl/connector"
)

func ExampleRun() {
	const script = `
		SELECT city, SUM(fare) AS fares
		FROM (VALUES ('Oslo', 12), ('Lima', 7), ('Oslo', 30)) AS rides (city, fare)
		GROUP BY city ORDER BY city`
	if err := pawl.Run(context.Background(), script, pawl.Config{Format: "csv", Stderr: io.Discard}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// city,fares
	// Lima,7
	// Oslo,42
}

func ExampleFunction() {
	mask := func(card string) (string, error) {
		if len(card) < 12 {
			return "", fmt.Errorf("a card number has at least 12 digits, not %d", len(card))
		}
		return strings.Repeat("*", len(card)-4) + card[len(card)-4:], nil
	}
	err := pawl.Run(context.Background(), `SELECT mask('4242424242424242') AS card`, pawl.Config{
		Functions: []pawl.Function{{Name: "mask", Func: mask}},
		Format:    "jsonl", Stderr: io.Discard,
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: {"card":"************4242"}
}

// A lookup table answers "these keys, please". Caches, batching and retries are the engine's.
func ExampleConfig_connectors() {
	currencies := connector.Connector{
		Name: "currencies",
		NewLookup: func(_ connector.Table, probe connector.Probe) (connector.Lookup, error) {
			return names{probe.Columns, map[string]string{"NOK": "krone", "PEN": "sol"}}, nil
		},
	}
	const script = `
		CREATE TABLE currencies (code STRING, name STRING) WITH ('connector' = 'currencies');
		SELECT p.amount, c.name
		FROM (SELECT *, PROCTIME() AS paid FROM (VALUES (42, 'NOK')) AS t (amount, code)) AS p
		JOIN currencies FOR SYSTEM_TIME AS OF p.paid AS c ON p.code = c.code`
	err := pawl.Run(context.Background(), script, pawl.Config{
		Connectors: []connector.Connector{currencies},
		Format:     "jsonl", Stderr: io.Discard,
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: {"amount":42,"name":"krone"}
}

type names struct {
	wanted []int
	byCode map[string]string
}

func (n names) Open(context.Context, connector.Task) (connector.Fetcher, error) { return n, nil }

func (n names) Fetch(_ context.Context, keys connector.Batch) (matches connector.Matches, _ error) {
	codes, names := array.NewStringBuilder(memory.DefaultAllocator), array.NewStringBuilder(memory.DefaultAllocator)
	for i := range keys.Rows {
		code := keys.Columns[0].(*array.String).Value(i)
		if name, found := n.byCode[code]; found {
			codes.Append(code)
			names.Append(name)
			matches.Keys = append(matches.Keys, int32(i))
		}
	}
	all := connector.Batch{Columns: []arrow.Array{codes.NewArray(), names.NewArray()}}
	matches.Rows = connector.Batch{Columns: all.Pick(n.wanted), Rows: len(matches.Keys)}
	return matches, nil
}

func (names) Close() error { return nil }
