package spark

import "slices"

// place returns each worker's host. A worker stays where it was, with its state and caches, unless
// that host is gone or, with rebalance, another has more cores to spare.
func place(before, live []*member, rebalance bool) []*member {
	places, load := slices.Clone(before), map[*member]int{}
	for worker, m := range places {
		if slices.Contains(live, m) {
			load[m]++
		} else {
			places[worker] = nil
		}
	}
	// lighter reports whether a, with one more worker, has fewer for each core than b has with so many.
	lighter := func(a, b *member, onB int) bool { return (load[a]+1)*b.cores < onB*a.cores }
	lightest := func() *member {
		best := live[0]
		for _, m := range live {
			if lighter(m, best, load[best]+1) {
				best = m
			}
		}
		return best
	}
	for worker, m := range places {
		if m == nil {
			places[worker] = lightest()
			load[places[worker]]++
		}
	}
	for rebalance {
		heaviest := 0
		for worker, m := range places {
			if h := places[heaviest]; load[m]*h.cores >= load[h]*m.cores {
				heaviest = worker
			}
		}
		from, to := places[heaviest], lightest()
		if rebalance = lighter(to, from, load[from]); rebalance {
			places[heaviest] = to
			load[from]--
			load[to]++
		}
	}
	return places
}
