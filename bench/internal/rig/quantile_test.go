package rig

import (
	"testing"
	"time"
)

func TestQuantile(t *testing.T) {
	for q, want := range map[float64]float64{0: 10, 0.25: 17.5, 0.5: 25, 1: 70} {
		if got := Quantile([]float64{30, 70, 10, 20}, q); got != want {
			t.Errorf("quantile %v is %v, want %v", q, got, want)
		}
	}
	if got := Median([]time.Duration{time.Second}); got != time.Second {
		t.Errorf("the median of one second is %v", got)
	}
}
