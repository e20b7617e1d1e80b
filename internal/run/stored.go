package run

import (
	"encoding/json"
	"time"

	"github.com/pawl-sql/pawl/internal/operator"
	"github.com/pawl-sql/pawl/internal/state"
)

// State sums up the workers' part of a checkpoint.
type State struct {
	// Operators are the kinds of the steps that keep state.
	Operators []string
	// Bytes is the size of the stored pieces, garbage included.
	Bytes int64
	// Watermark is the least of the sources', and zero if none has one.
	Watermark time.Time
}

// StateOf reads a checkpoint's Progress.
func StateOf(data []byte) (s State, err error) {
	stored, err := readProgress(data)
	if err != nil {
		return s, err
	}
	for _, op := range stored.Operators {
		s.Operators = append(s.Operators, op.Kind)
	}
	for _, clock := range stored.Sources {
		if mark := time.UnixMilli(clock.Mark).UTC(); clock.Mark != operator.NoWatermark && (s.Watermark.IsZero() || mark.Before(s.Watermark)) {
			s.Watermark = mark
		}
	}
	var manifest state.Manifest
	err = manifest.UnmarshalBinary(stored.Manifest)
	_, s.Bytes = manifest.Size()
	return s, err
}

// WithoutState returns a Progress with no operators and no watermarks. The pieces stay listed, so
// that later batches delete them.
func WithoutState(data []byte) ([]byte, error) {
	stored, err := readProgress(data)
	if err != nil || len(data) == 0 {
		return nil, err
	}
	stored.Operators, stored.Sources = nil, nil
	return json.Marshal(stored)
}

// Fit says which state the job would drop or start without, and refuses a Progress that it no longer fits.
func (g *Graph) Fit(data []byte) (notices []string, err error) {
	stored, err := readProgress(data)
	if err == nil {
		_, notices, err = g.adopt(stored)
	}
	return notices, err
}
