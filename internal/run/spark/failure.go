package spark

import (
	"context"
	"errors"
	"fmt"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/commit"
)

// classes are the errors that decide what a job does next, and so must survive a journey.
var classes = []error{
	connector.ErrTransient, connector.ErrFenced, connector.ErrTooLarge, connector.ErrRejected,
	commit.ErrBadRecord, context.Canceled, context.DeadlineExceeded,
}

// failure is an error on its way to another process.
type failure struct {
	Text string
	// Classes index classes.
	Classes []int
}

func failureOf(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Text: err.Error()}
	for i, class := range classes {
		if errors.Is(err, class) {
			f.Classes = append(f.Classes, i)
		}
	}
	return f
}

func (f *failure) err() error {
	if f == nil {
		return nil
	}
	err := errors.New(f.Text)
	for _, class := range f.Classes {
		err = connector.Mark(err, classes[class])
	}
	return err
}

// transient returns an error that aborts the batch and has it tried again.
func transient(format string, args ...any) error {
	return connector.Mark(fmt.Errorf(format, args...), connector.ErrTransient)
}
