package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pawl-sql/pawl/internal/yt/drill"
)

func TestEverySectionHasItsPlaceInThePage(t *testing.T) {
	for _, s := range sections {
		if _, err := newReport(filepath.Join("../..", *pagePath), s.name); err != nil {
			t.Error(err)
		}
	}
}

func TestResultsReplaceOnlyTheirSection(t *testing.T) {
	const before, after = "<!-- begin a -->\nkept<!-- end a -->\n<!-- begin b -->\n", "<!-- end b -->\nprose\n"
	page := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(page, []byte(before+"old\n"+after), 0o644); err != nil {
		t.Fatal(err)
	}
	r, err := newReport(page, "b")
	if err != nil {
		t.Fatal(err)
	}
	r.say("new")
	if err := r.save(); err != nil {
		t.Fatal(err)
	}
	if got, _ := os.ReadFile(page); string(got) != before+"\nnew\n\n"+after {
		t.Errorf("the page is now %q", got)
	}
}

func TestKnee(t *testing.T) {
	for _, c := range []struct {
		taken []float64
		knee  float64
	}{{[]float64{80, 195, 210, 220}, 200}, {[]float64{100, 200}, 0}, {[]float64{50, 50}, 0}} {
		var rates []point
		for i, taken := range c.taken {
			rates = append(rates, point{offer: offer{rate: float64(100 * (i + 1))}, taken: taken})
		}
		if at, found := knee(rates); found != (c.knee > 0) || found && at.rate != c.knee {
			t.Errorf("%v has its knee at %v, %v", c.taken, at.rate, found)
		}
	}
}

func TestVerdicts(t *testing.T) {
	for want, rival := range map[string][]cost{
		"+20%, met":               {{seconds: 1.2}},
		"+10%, **missed**":        {{seconds: 1.1}},
		"+20%, met, within noise": {{seconds: 1}, {seconds: 1.2}, {seconds: 1.3}},
	} {
		h := heat{race: race{1000, map[job][]cost{}}, writers: 2}
		h.costs[h.job(drill.ExactlyOnce)], h.costs[h.job(drill.Idempotent)] = []cost{{seconds: 1}}, rival
		if got := aims[0].verdict(h); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestCeilings(t *testing.T) {
	m := model{knee: 150_000, perTask: 0.002}
	m.jobs[1].perBatch, m.jobs[1].perRow = 0.1, 10e-6
	got := strings.Join(each(m.ceilings(100, 2), number), " ")
	if want := "10,000,000 150,000 503,000 126,000"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
