package main

import "testing"

func TestGrowthIsToldFromNoise(t *testing.T) {
	for name, c := range map[string]struct {
		at   func(sample int) int
		grew bool
	}{
		"flat":                    {func(int) int { return 20 }, false},
		"a sawtooth":              {func(i int) int { return 20 + i%7*5 }, false},
		"a warm-up":               {func(i int) int { return min(i, 25) }, false},
		"one late spike":          {func(i int) int { return 20 + i/119*100 }, false},
		"one more in ten samples": {func(i int) int { return 20 + i/10 }, true},
		"a sawtooth that rises":   {func(i int) int { return i + i%7*5 }, true},
	} {
		var samples []float64
		for i := range 120 {
			samples = append(samples, float64(c.at(i)))
		}
		if _, _, grew := (gauge{slack: 1}).trend(samples); grew != c.grew {
			t.Errorf("%s: grew is %v", name, grew)
		}
	}
}
