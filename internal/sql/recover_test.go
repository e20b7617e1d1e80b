package sql

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// However one statement is mangled, it has the fault that Parse finds and the others are all kept.
func TestAFaultSpoilsOnlyItsOwnStatement(t *testing.T) {
	statements := []string{
		"CREATE TABLE a ( id INT , name STRING ) WITH ( 'connector' = 'x' )",
		"CREATE VIEW v AS SELECT id + 1 AS n FROM a WHERE name <> 'x'",
		"INSERT INTO b SELECT n , COUNT ( * ) FROM v GROUP BY n",
		"DROP TABLE IF EXISTS c",
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		script, spoilt := slices.Clone(statements), random.IntN(len(statements))
		words := strings.Fields(script[spoilt])
		words[random.IntN(len(words))] = []string{"", "#", ")", "(", "FROM", "é€", `"`}[random.IntN(7)]
		script[spoilt] = strings.Join(words, " ")
		text := strings.Join(script, ";\n") + ";"
		_, want := Parse("s", text)
		var kept []string
		var faults []error
		for _, piece := range ParseAll("s", text) {
			if piece.Fault != nil {
				faults = append(faults, piece.Fault)
			} else {
				kept = append(kept, piece.Statement.Text())
			}
		}
		if want == nil {
			if len(faults) > 0 {
				t.Fatalf("%s\nis sound, and got %v", text, faults)
			}
			continue
		}
		if len(faults) != 1 || faults[0].Error() != want.Error() || !slices.Equal(kept, slices.Delete(script, spoilt, spoilt+1)) {
			t.Fatalf("%s\nkept %q with the faults %v, want only %v", text, kept, faults, want)
		}
	}
}
