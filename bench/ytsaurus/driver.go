package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/pawl-sql/pawl/internal/engine"
	"github.com/pawl-sql/pawl/internal/monitor"
	"github.com/pawl-sql/pawl/internal/results"
	"github.com/pawl-sql/pawl/internal/run/spark"
	"github.com/pawl-sql/pawl/internal/sql"
)

const (
	// driverArgument makes this program the far end of a session. Spark starts it with executorArgument.
	driverArgument, executorArgument = "as-driver", "spark-worker"
	// answerMark sets a driver's answers apart from what its jobs say.
	answerMark = "answer: "
)

// answer tells how a script's last job went.
type answer struct {
	monitor.Status
	Failure string
}

// beDriver is `pawl sql --until-drained --spark MASTER` for a program to talk to: it takes scripts as
// JSON strings, and answers each. With no master its workers are local.
func beDriver(master string, settings []string) int {
	config := engine.Config{
		Store: engine.DefaultStore, UntilDrained: true, OwnsProcess: true, Style: results.Table,
		Stdout: os.Stdout, Stderr: os.Stdout, Board: &monitor.Board{}, Spark: spark.Config{Master: master},
	}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		config.Spark.Settings = append(config.Spark.Settings, spark.Setting{Key: key, Value: value})
	}
	e, err := engine.New(config)
	if err == nil {
		err = errors.Join(answerScripts(e, config.Board), e.Close())
	}
	if err != nil {
		fmt.Println(err)
		return 1
	}
	return 0
}

func answerScripts(e *engine.Engine, board *monitor.Board) error {
	for scripts := json.NewDecoder(os.Stdin); ; {
		var script string
		if err := scripts.Decode(&script); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var a answer
		statements, err := sql.Parse("script", script)
		if err == nil {
			err = e.Run(context.Background(), statements)
		}
		if jobs := board.Jobs(); err != nil {
			a.Failure = err.Error()
		} else if len(jobs) > 0 {
			a.Status = jobs[len(jobs)-1].Status()
		}
		text, err := json.Marshal(a)
		if err != nil {
			return err
		}
		fmt.Printf("%s%s\n", answerMark, text)
	}
}
