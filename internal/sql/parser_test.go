package sql

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var update = flag.Bool("update", false, "rewrite the answers in testdata")

// spell prints an expression with every call in prefix form.
func spell(e Expr) string {
	var head string
	var parts []string
	switch e := e.(type) {
	case *Name:
		return e.String()
	case *Star:
		return e.Qualifier.String() + "*"
	case *Symbol:
		return e.Name
	case *Literal:
		return fmt.Sprintf([]string{"NULL%.0s", "%s", "%s", "%q", "x%q", "DATE %q", "TIME %q", "TIMESTAMP %q", "LTZ %q"}[e.Kind], e.Text)
	case *Interval:
		return fmt.Sprintf("INTERVAL(negative=%v %q %s %s)", e.Negative, e.Text, e.From, e.To)
	case *Descriptor:
		return fmt.Sprint("DESCRIPTOR", Names(e.Columns))
	case *TableArg:
		return fmt.Sprintf("TABLE(partition keys=%d)", len(e.PartitionBy))
	case *Cast:
		head = fmt.Sprintf("CAST<%s>", e.Type)
	case *Field:
		head = "." + e.Name
	case *NamedArg:
		head = e.Name + "=>"
	case *Subquery:
		head = []string{"SCALAR", "EXISTS", "IN", "SOME", "ALL"}[e.Kind] + e.Operator + "QUERY"
	case *Call:
		head = e.Name
		for _, clause := range e.Clauses {
			head += fmt.Sprintf("[%s %s]", clause.Choice, clause.Name)
		}
		if e.Over != nil && e.Over.Frame != nil {
			head += fmt.Sprintf("[rows=%v %d..%d]", e.Over.Frame.Rows, e.Over.Frame.Start.Kind, e.Over.Frame.End.Kind)
		}
	}
	Walk(e, func(part Expr) bool {
		if part != e {
			parts = append(parts, spell(part))
		}
		return part == e
	})
	return head + "(" + strings.Join(parts, ", ") + ")"
}

func answer(script string) string {
	statements, err := Parse("test.sql", script)
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, s := range statements {
		lines = append(lines, strings.TrimPrefix(fmt.Sprintf("%T", s), "*sql."))
		if q, ok := s.(*QueryStatement); ok {
			if block, ok := q.Query.(*Select); ok && block.From == nil {
				lines = lines[:len(lines)-1]
				for _, item := range block.Items {
					lines = append(lines, spell(item.Expr))
				}
			}
		}
	}
	return strings.Join(lines, "\n")
}

func readCases(t testing.TB) []string {
	text, err := os.ReadFile("testdata/parse.txt")
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(text)), "\n\n")
}

// TestScripts reads cases of a script, a line "----", and the error or what was parsed.
func TestScripts(t *testing.T) {
	cases := readCases(t)
	for i, c := range cases {
		script, want, _ := strings.Cut(c, "\n----\n")
		got := answer(script)
		if cases[i] = script + "\n----\n" + got; got != want && !*update {
			t.Errorf("%s\ngot:\n%s\nwant:\n%s", script, got, want)
		}
		if saved := "\ufeff" + strings.ReplaceAll(script, "\n", "\r\n"); answer(saved) != got {
			t.Errorf("with a BOM and CRLF:\n%s\nwant:\n%s", answer(saved), got)
		}
	}
	if *update {
		if err := os.WriteFile("testdata/parse.txt", []byte(strings.Join(cases, "\n\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestIncomplete(t *testing.T) {
	for text, want := range map[string]bool{
		"": false, "-- a note": false, "SELECT 1;": false, "SELECT 1; -- done": false, "SELECT FROM;": false, `SELECT "a`: false,
		"SELECT 1": true, "SELECT 1 -- ;": true, "SELECT ';": true, "SELECT 1; /* ;": true, "SELECT `a;": true,
		"BEGIN STATEMENT SET;": true, "EXECUTE STATEMENT SET BEGIN INSERT INTO t VALUES (1);": true,
		"EXECUTE STATEMENT SET BEGIN INSERT INTO t VALUES (1); END;": false,
	} {
		if Incomplete(text) != want {
			t.Errorf("Incomplete(%q) is %v", text, !want)
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	for _, parts := range [][2]string{
		{"SELECT ", "("}, {"SELECT ", "NOT "}, {"SELECT ", "- "}, {"SELECT ", "1 + "}, {"SELECT ", "ARRAY["}, {"SELECT a", "[1]"},
		{"SELECT ", "CASE WHEN "}, {"SELECT a", " IS NULL"}, {"SELECT CAST(1 AS ", "ARRAY<"}, {"SELECT CAST(1 AS INT", " ARRAY"},
		{"SELECT 1 FROM ", "t, "},
	} {
		if _, err := Parse("", parts[0]+strings.Repeat(parts[1], 2*maxDepth)); !errors.Is(err, errTooDeep) {
			t.Errorf("%q: %v", parts, err)
		}
	}
}

func TestOtherEncodingsAreNamed(t *testing.T) {
	for text, want := range map[string]string{"\xff\xfeS\x00": "UTF-16", "SELECT 'caf\xe9'": "1:12: this byte is not UTF-8"} {
		if _, err := Parse("", text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestDamagedScriptsGetErrorsWithPositions(t *testing.T) {
	cases := readCases(t)
	rapid.Check(t, func(t *rapid.T) {
		script, _, _ := strings.Cut(rapid.SampledFrom(cases).Draw(t, "case"), "\n----\n")
		from := rapid.IntRange(0, len(script)).Draw(t, "from")
		to := rapid.IntRange(from, len(script)).Draw(t, "to")
		if _, err := Parse("f", script[:from]+script[to:]); err != nil && !strings.HasSuffix(err.Error(), "^") {
			t.Fatal(err)
		}
	})
}
