package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// testdata/flink.txt holds the digests of what Flink 2.2.0 wrote for 60,000 events. Batches are small
// here, so that every query goes through its state many times.
func TestQueriesGiveFlinksRows(t *testing.T) {
	input := t.TempDir()
	if err := generate(input, 60_000, 2); err != nil {
		t.Fatal(err)
	}
	queries := regexp.MustCompile(`(?m)^-- q\d+:.*`).Split(read(t, "queries.sql"), -1)[1:]
	answers := strings.Split(strings.TrimSpace(read(t, "testdata/flink.txt")), "\n")
	if len(queries) != len(answers) {
		t.Fatalf("%d queries have %d answers", len(queries), len(answers))
	}
	for i, answer := range answers {
		name, want, _ := strings.Cut(answer, " ")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			out := filepath.Join(t.TempDir(), "out")
			files := "'connector' = 'filesystem', 'path' = '" + out + "', 'format' = "
			script := strings.NewReplacer("$input", input, "$out", "result_"+name, "$rows", files+"'json'", "$changes", files+"'debezium-json'", "$csv", files+"'csv'").
				Replace(read(t, "tables.sql") + queries[i])
			config := pawl.Config{Store: t.TempDir(), Settings: map[string]string{"pawl.batch.max-rows": "9000"}, Stderr: io.Discard}
			if err := pawl.Run(t.Context(), script, config); err != nil {
				t.Fatal(err)
			}
			if got, err := digestFolder(out); err != nil || got.String() != want {
				t.Errorf("got %v and %v, want %s", got, err, want)
			}
		})
	}
}

func TestDigestIsThatOfTheFinalRows(t *testing.T) {
	of := func(files map[string]string) digest {
		folder := t.TempDir()
		for name, text := range files {
			path := filepath.Join(folder, name)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
				t.Fatal(err)
			}
		}
		d, err := digestFolder(folder)
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	create := func(row string) string { return `{"before":null,"after":` + row + `,"op":"c"}` + "\n" }
	want := of(map[string]string{"a": "1\n2\n2\n"})
	changes := map[string]string{"a": create("2") + `{"before":3,"after":null,"op":"d"}`, "b": create("3") + create("1") + create("2"), ".c": "4", "_d/e": "5"}
	if got := of(changes); got != want || got.rows != 3 {
		t.Errorf("the changes come to %v, want %v", got, want)
	}
	for _, other := range []map[string]string{{"a": "1\n2\n"}, {"a": "1\n1\n2\n"}, {"p=1/a": "1\n2\n2\n"}} {
		if of(other) == want {
			t.Errorf("%q has the same digest", other)
		}
	}
}
