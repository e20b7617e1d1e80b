package drill

import (
	"slices"
	"sync"
	"time"

	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/yttest"
)

// beat times a job's batches by the commits that move its consumer.
type beat struct {
	mu       sync.Mutex
	advanced bool
	last     time.Time
	gaps     []time.Duration
}

func (b *beat) hear(r yttest.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.Method == string(api.AdvanceQueueConsumer) {
		b.advanced = true
	} else if r.Method == string(api.CommitTransaction) && b.advanced {
		now := time.Now()
		if !b.last.IsZero() {
			b.gaps = append(b.gaps, now.Sub(b.last))
		}
		b.advanced, b.last = false, now
	}
}

// Gaps returns the times from each batch's commit to the next, as Suffer saw them.
func (l *Lab) Gaps() []time.Duration {
	l.beat.mu.Lock()
	defer l.beat.mu.Unlock()
	return slices.Clone(l.beat.gaps)
}
