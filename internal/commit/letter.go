package commit

import (
	"errors"
	"fmt"

	"github.com/pawl-sql/pawl/connector"
)

// ErrBadRecord marks the error of a job that a record stopped.
var ErrBadRecord = errors.New("bad record")

// Letter is a dead letter: a record that could not be decoded, computed or written.
type Letter struct {
	Record connector.Record `json:"record"`
	Reason string           `json:"reason"`
	// Sink is the only table that missed the record, if others may have got it.
	Sink string `json:"sink,omitempty"`
}

// Stop returns the error that ends a job which cannot keep the letter.
func (l Letter) Stop() error {
	const shown = 200
	err := error(&connector.BadRecord{Record: l.Record, Err: errors.New(l.Reason)})
	if l.Record.Split == "" && len(l.Record.Raw) > 0 {
		err = fmt.Errorf("%w; the row is %.*s", err, shown, l.Record.Raw)
	}
	return connector.Mark(err, ErrBadRecord)
}
