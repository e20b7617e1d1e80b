package spark

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestWorkersStayUnlessTheyMustMove(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		places := make([]*member, rapid.IntRange(1, 24).Draw(t, "workers"))
		var live []*member
		for range 8 {
			if len(live) > 1 && rapid.Bool().Draw(t, "lose") {
				lost := rapid.IntRange(0, len(live)-1).Draw(t, "lost")
				live = slices.Delete(live, lost, lost+1)
			} else {
				live = append(live, &member{cores: rapid.IntRange(1, 4).Draw(t, "cores")})
			}
			rebalance := rapid.Bool().Draw(t, "rebalance")
			after := place(places, live, rebalance)
			load := map[*member]int{}
			for worker, m := range after {
				if load[m]++; !slices.Contains(live, m) {
					t.Fatalf("worker %d has no live host", worker)
				}
				if !rebalance && m != places[worker] && slices.Contains(live, places[worker]) {
					t.Fatalf("worker %d has left a live host", worker)
				}
			}
			for _, from := range live {
				for _, to := range live {
					if rebalance && (load[to]+1)*from.cores < load[from]*to.cores {
						t.Fatalf("%d workers have %d cores, and %d have %d", load[from], from.cores, load[to], to.cores)
					}
				}
			}
			if !slices.Equal(place(after, live, rebalance), after) {
				t.Fatal("workers moved though no host came or went")
			}
			places = after
		}
	})
}
