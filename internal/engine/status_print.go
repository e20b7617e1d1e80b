package engine

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/pawl-sql/pawl/internal/results"
	"github.com/pawl-sql/pawl/internal/wording"
)

// shownSplits is the most splits of one table that are listed for people.
const shownSplits = 20

func printStatus(out io.Writer, style results.Style, jobs []JobStatus) error {
	switch style {
	case results.JSONL:
		for _, job := range jobs {
			if err := json.NewEncoder(out).Encode(job); err != nil {
				return err
			}
		}
		return nil
	case results.CSV:
		lines := [][]string{{"job", "table", "split", "next", "behind", "unit"}}
		for _, job := range jobs {
			for _, source := range job.Sources {
				for _, s := range source.Splits {
					lines = append(lines, []string{job.Job, source.Table, s.Split, s.Next, strconv.FormatInt(s.Behind, 10), s.Unit})
				}
			}
		}
		return csv.NewWriter(out).WriteAll(lines)
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for i, job := range jobs {
		if i > 0 {
			fmt.Fprintln(w)
		}
		job.print(w)
	}
	return w.Flush()
}

func (s JobStatus) print(w io.Writer) {
	fmt.Fprintf(w, "job %q\n  writes\t%s\n  home\t%s\n", s.Job, strings.Join(s.Sinks, ", "), s.Home)
	if s.Error != "" {
		fmt.Fprintln(w, "  commit\tunknown")
		return
	}
	if s.Owner != nil {
		fmt.Fprintf(w, "  owner\t%s; started %s\n", s.Owner, moment(s.Owner.Started))
	}
	if s.Batch == 0 {
		fmt.Fprintln(w, "  commit\tnone yet")
	} else {
		fmt.Fprintf(w, "  commit\tbatch %s at %s, %v ago\n", wording.Grouped(int64(s.Batch)), moment(s.LastCommit), max(time.Since(s.LastCommit), 0).Round(time.Second))
	}
	if s.SQLChanged {
		fmt.Fprintln(w, "  script\tits SQL has changed since that commit")
	}
	if len(s.Operators) == 0 {
		fmt.Fprintln(w, "  state\tnone")
	} else {
		fmt.Fprintf(w, "  state\t%s, for %s\n", amount(s.StateBytes, "bytes"), strings.Join(s.Operators, ", "))
	}
	if !s.Watermark.IsZero() {
		fmt.Fprintf(w, "  watermark\t%s\n", s.Watermark.Format("2006-01-02 15:04:05.000"))
	}
	fmt.Fprint(w, "\n  TABLE\tSPLIT\tNEXT\tBEHIND\n")
	for _, source := range s.Sources {
		source.print(w)
	}
}

func (s SourceStatus) print(w io.Writer) {
	switch {
	case s.Error != "":
		fmt.Fprintf(w, "  %s\t-\t-\tunknown\n", s.Table)
	case s.Splits == nil:
		fmt.Fprintf(w, "  %s\t-\t-\tit has no offsets to show\n", s.Table)
	case len(s.Splits) == 0:
		fmt.Fprintf(w, "  %s\t-\t-\tit is empty\n", s.Table)
	}
	splits, total := slices.Clone(s.Splits), int64(0)
	if len(splits) > shownSplits {
		slices.SortStableFunc(splits, func(a, b SplitStatus) int { return cmp.Compare(b.Behind, a.Behind) })
	}
	for i, split := range splits {
		if total += split.Behind; i < shownSplits {
			fmt.Fprintf(w, "  %s\t%s\t%s\t%s\n", s.Table, plainly(split.Split), split.Next, amount(split.Behind, split.Unit))
		}
	}
	if len(splits) > 1 {
		fmt.Fprintf(w, "  %s\tall %s\t\t%s\n", s.Table, wording.Grouped(int64(len(splits))), amount(total, splits[0].Unit))
	}
}

func moment(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") }

func amount(n int64, unit string) string {
	return wording.Plural(n, strings.TrimSuffix(unit, "s"), unit)
}

// plainly quotes a name, such as a file's, that would disturb a terminal.
func plainly(name string) string {
	if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return strconv.Quote(name)
	}
	return name
}
