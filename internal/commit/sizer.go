package commit

import (
	"time"

	"github.com/pawl-sql/pawl/connector"
)

// budget is the most input that a batch may take. With records 0, only bytes bound it.
type budget struct{ records, bytes int64 }

// sizer learns how much input fits a batch. It starts small, so that the first commit comes at
// once, grows while batches are quick, and keeps clear of the home store's limits.
type sizer struct {
	bounds Bounds
	bytes  int64
	// squeezed is the bound on records since a batch was refused, or 0.
	squeezed int64
	// hunting is set if that was for a rejected row, which says nothing against large batches.
	hunting bool
	// What the last batch wrote for each record and each byte that it read.
	rowsPerRecord, bytesPerByte float64
}

const (
	firstBatchBytes = 4 << 20
	leastBatchBytes = 16 << 10
	// headroom is the share of a store's limit to aim for.
	headroom = 0.75
)

func newSizer(bounds Bounds) sizer {
	return sizer{bounds: bounds, bytes: min(firstBatchBytes, bounds.MaxBytes), rowsPerRecord: 1, bytesPerByte: 1}
}

func (s *sizer) next(limits connector.Limits) budget {
	fit := func(limit int64, ratio float64) int64 {
		if limit == 0 {
			return 0
		}
		return max(int64(headroom*float64(limit)/ratio), 1)
	}
	return budget{
		records: tightest(s.bounds.MaxRecords, s.squeezed, fit(limits.Rows, s.rowsPerRecord)),
		bytes:   tightest(s.bytes, fit(limits.Bytes, s.bytesPerByte)),
	}
}

// tightest returns the least of the bounds that are not 0.
func tightest[T int64 | time.Duration](bounds ...T) (least T) {
	for _, bound := range bounds {
		if bound > 0 && (least == 0 || bound < least) {
			least = bound
		}
	}
	return least
}

// worked learns from a batch that was computed in the given time.
func (s *sizer) worked(b *batch, took time.Duration, limits connector.Limits) {
	counts, weight := b.result.Counts, b.weight()
	took -= b.result.Overhead
	if counts.Read == 0 || weight == 0 {
		return
	}
	// A ratio is never taken as under a quarter, since the next rows may not be filtered as these were.
	s.rowsPerRecord = max(float64(counts.Written+counts.DeadLetters)/float64(counts.Read), 0.25)
	written := counts.WrittenBytes
	for _, blob := range b.result.Put {
		written += int64(len(blob.Data))
	}
	s.bytesPerByte = max(float64(written)/float64(weight), 0.25)
	if target := tightest(s.bounds.Interval, limits.Age/4); target > 0 {
		// Aim at half the target, and move in steps so that one stall does not shrink batches to nothing.
		scale := min(float64(target/2)/float64(max(took, time.Microsecond)), 4)
		if took > target {
			s.bytes = min(s.bytes, int64(float64(weight)*max(scale, 0.25)))
		} else {
			s.bytes = max(s.bytes, int64(float64(weight)*scale))
		}
	}
	s.bytes = min(max(s.bytes, leastBatchBytes), s.bounds.MaxBytes)
}

// committed loosens a squeeze.
func (s *sizer) committed(b *batch) {
	switch {
	case s.squeezed == 0:
	case s.hunting && b.budget.records > 2*b.result.Counts.Read:
		s.squeezed = 0
	case s.hunting:
		s.squeezed *= 2
	case b.result.Counts.Read >= s.squeezed/2:
		s.squeezed += s.squeezed/8 + 1
	}
}

// halve makes the next try at a refused batch smaller, and reports false if it cannot be.
func (s *sizer) halve(b *batch, hunting bool) bool {
	s.hunting = hunting
	if b.OneRecord || !b.hasInput() {
		s.squeezed = 1
		return false
	}
	s.squeezed = max(tightest(b.result.Counts.Read, b.budget.records)/2, 1)
	return true
}
