package javaregex

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestLandmarksChangeNoMatch(t *testing.T) {
	pieces := strings.Fields(`ab ab é b= (^|&) (?m)^ \b \B . [&é] a? a{0,3} (b|éé) (a)? b* (?i:B) $ (ab)`)
	letters := strings.Fields("a ab ab b b= é & 😀 ------ =")
	rapid.Check(t, func(t *rapid.T) {
		for _, parts := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 4), 10, 10).Draw(t, "patterns") {
			re, err := Compile(strings.Join(parts, ""))
			if err != nil {
				t.Fatal(err)
			}
			plain := *re
			plain.landmark = landmark{}
			for _, text := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(append(letters, "\n")), 0, 12), 10, 10).Draw(t, "texts") {
				s := strings.Join(text, "")
				all, _ := plain.Find(s, re.Groups(), All)
				for _, limit := range []int{1, All} {
					want := all
					if limit == 1 {
						want = all[:min(len(all), 2)]
					}
					matches, _ := re.Match(s)
					if got, _ := re.Find(s, re.Groups(), limit); !slices.Equal(got, want) || matches != (len(all) > 0) {
						t.Fatalf("%q on %q: %v and %v, want %v", parts, s, got, matches, want)
					}
				}
			}
		}
	})
}

func TestLandmarkSkipsWhatCannotMatch(t *testing.T) {
	re, err := Compile(`(^|&)key=([^&]*)`)
	if err != nil {
		t.Fatal(err)
	}
	if none, late := re.landmark.start("a=1&b=2"), re.landmark.start(strings.Repeat("x", 100)+"&key=1"); none != -1 || late < 90 {
		t.Errorf("the searches start at %d and %d", none, late)
	}
}
