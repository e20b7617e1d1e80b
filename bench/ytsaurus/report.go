package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pawl-sql/pawl/bench/internal/rig"
	"github.com/pawl-sql/pawl/internal/wording"
)

// report is one section's results. They replace what stands between that section's marks in the page.
type report struct {
	// page is empty if the results are only printed.
	page, section string
	text          strings.Builder
	pictures      map[string]string
}

// newReport makes sure that the results will have a place, before they take minutes to get.
func newReport(page, section string) (*report, error) {
	r := &report{page: page, section: section, pictures: map[string]string{}}
	if page == "" {
		return r, nil
	}
	_, _, err := r.surroundings()
	return r, err
}

func (r *report) surroundings() (before, after string, err error) {
	text, err := os.ReadFile(r.page)
	if err != nil {
		return "", "", fmt.Errorf("%w; run from the repository's root, or give -page", err)
	}
	begin, end := "<!-- begin "+r.section+" -->\n", "<!-- end "+r.section+" -->"
	before, rest, _ := strings.Cut(string(text), begin)
	_, after, found := strings.Cut(rest, end)
	if !found {
		return "", "", fmt.Errorf("%s has no place marked for %s", r.page, r.section)
	}
	return before + begin, end + after, nil
}

func (r *report) say(format string, args ...any) { fmt.Fprintf(&r.text, format+"\n\n", args...) }

// table is a grid of measured figures.
func (r *report) table(rows [][]string) {
	r.grid(rows)
	r.say("*%s*", measuredOn())
}

// grid takes the header as its first row.
func (r *report) grid(rows [][]string) {
	for i, row := range rows {
		fmt.Fprintf(&r.text, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&r.text, "|%s\n", strings.Repeat("---|", len(row)))
		}
	}
	r.text.WriteString("\n")
}

func (r *report) plot(name, title string, panels ...panel) {
	path := filepath.Join(strings.TrimSuffix(filepath.Base(r.page), ".md"), name+".svg")
	r.pictures[path] = draw(title, measuredOn(), panels)
	r.say("![%s](%s)", title, filepath.ToSlash(path))
}

func (r *report) save() error {
	if fmt.Print(r.text.String()); r.page == "" {
		return nil
	}
	for path, picture := range r.pictures {
		path = filepath.Join(filepath.Dir(r.page), path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(picture), 0o644); err != nil {
			return err
		}
	}
	before, after, err := r.surroundings()
	if err != nil {
		return err
	}
	return os.WriteFile(r.page, []byte(before+"\n"+r.text.String()+after), 0o644)
}

// number writes three significant digits, with thousands set apart.
func number(x float64) string {
	if math.IsNaN(x) {
		return "not measured"
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	if rounded < 1000 {
		return strconv.FormatFloat(rounded, 'f', -1, 64)
	}
	return wording.Grouped(int64(rounded))
}

// quantile is NaN, which is printed as "not measured", if there are no values.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	return rig.Quantile(values, q)
}

func median(values []float64) float64 { return quantile(values, 0.5) }

func each[T, U any](items []T, of func(T) U) []U {
	values := make([]U, len(items))
	for i, item := range items {
		values[i] = of(item)
	}
	return values
}
