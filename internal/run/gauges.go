package run

import (
	"time"

	"github.com/pawl-sql/pawl/internal/commit"
	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
)

// gauges says where the attempt leaves the job's state and watermarks.
func (t *timeline) gauges(manifest state.Manifest) commit.Gauges {
	gauges := commit.Gauges{Watermarks: make([]time.Time, len(t.graph.sources))}
	_, gauges.StateBytes = manifest.Size()
	for step, n := range t.graph.nodes {
		if mark := t.flows[step].mark; n.Read != nil && mark != operator.NoWatermark {
			gauges.Watermarks[n.port] = time.UnixMilli(mark)
		}
	}
	return gauges
}
