package spark

import (
	"encoding/gob"
	"log/slog"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/operator/lookup"
	"github.com/pawl-sql/pawl/internal/run"
)

// jobID tells the jobs of a run apart.
type jobID int

// What the driver asks of a host.
type (
	// openJob has the host plan a job, unless it has.
	openJob struct {
		Job    jobID
		Recipe []byte
		// Name is commit.Home.Job, and Secret seals the job's blocks.
		Name   string
		Secret []byte
	}

	// staffJob has the host open the workers that are here and close the others.
	staffJob struct {
		Job  jobID
		Here []bool
	}

	// order is a worker's task. It runs inside the Spark task of the same place, and gives an outcome.
	order struct {
		Job   jobID
		Place taskPlace
		Task  run.Task
	}

	outcome struct {
		Report run.Report
		// Busy is the time from the start of the Spark task to its end.
		Busy   time.Duration
		Caches []lookup.Stats
	}

	closeJob struct{ Job jobID }
)

// What a host asks of the driver.
type (
	askHandle struct {
		Job     jobID
		Attempt string
	}

	askBlob struct {
		Job  jobID
		Name string
	}

	// askRecord is passed on to the host that sent the block.
	askRecord struct {
		Job    jobID
		Ticket run.Ticket
		Row    int
	}

	logLine struct {
		Level   slog.Level
		Message string
		// Attrs are keys and values in turn, all strings.
		Attrs []any
	}

	// printText is the rows of a 'print' table.
	printText struct {
		Text   []byte
		Stderr bool
	}
)

// taskPlace names one task of one Spark job.
type taskPlace struct {
	Batch         uint64
	Stage, Worker int32
}

func registerMessages() {
	for _, message := range []any{
		openJob{}, staffJob{}, order{}, outcome{}, closeJob{}, askHandle{}, askBlob{}, askRecord{}, logLine{}, printText{},
		connector.Record{},
	} {
		gob.Register(message)
	}
}
