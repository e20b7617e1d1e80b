package connector

import (
	"context"
	"time"
)

// The interfaces in this file are optional. They serve the commands that look after a job.

// Seeker is a Source whose offsets people can read and choose, with pawl status and pawl reset.
// Its methods change nothing, and do not overlap Plan or Wait.
type Seeker interface {
	// Standings describes each split, in order. With no offsets it tells where a new job starts.
	Standings(ctx context.Context, at Offsets) ([]Standing, error)
	// Seek returns the offsets that follow from moving at to a target: all of them, moved or not.
	// It refuses a target that the source does not hold, or cannot find.
	Seek(ctx context.Context, at Offsets, to Target) (Offsets, error)
}

// Standing is how far a split has been read.
type Standing struct {
	// Split is its name as people know it, and as Target.Split takes it.
	Split string
	// Next is where reading goes on, as Target.Offset takes it.
	Next string
	// Behind is how much is unread, in Unit: "records" or "bytes".
	Behind int64
	Unit   string
}

// Target is a place in a source. With no Offset, Time or End, it is the oldest record held.
type Target struct {
	// Split, if set, is the only one that moves.
	Split string
	// Offset names the next record to read.
	Offset string
	// Time stands for the first record that is no older.
	Time time.Time
	// End stands for the place after the newest record.
	End bool
}

// Rewinder is a [Consumer] that lets no job move its position back.
type Rewinder interface {
	// Rewind sets the position to at, wherever it is.
	Rewind(ctx context.Context, job string, at Offsets) error
}

// Rereader is a Source whose dead letters can be replayed.
type Rereader interface {
	// Reread hands out one record again, as Read would now. The record has the Split, Position and
	// Raw of its dead letter. If Raw is not enough and the source has dropped the record, that is
	// for Output.Reject. Calls may overlap.
	Reread(ctx context.Context, record Record, out Output) error
}

// Checker is a Sink that pawl check can try.
type Checker interface {
	// Check finds the faults that Prepare would, and creates nothing. It reports whether the table
	// exists: one that Prepare would create is no fault.
	Check(ctx context.Context) (exists bool, err error)
}
