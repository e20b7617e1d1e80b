package engine

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/pawl-sql/pawl/connector"
	"github.com/pawl-sql/pawl/internal/clock"
	"github.com/pawl-sql/pawl/internal/results"
)

// ShowResultsLive has an endless query whose rows change shown as one table that is redrawn in
// place, if the session prints tables to a terminal.
func (e *Engine) ShowResultsLive() {
	e.console.live = e.config.Style == results.Table && e.console.terminal != nil && terminalOf(e.config.Stdout) != nil
}

func (j *job) newResults(query results.Query) (*results.Sink, error) {
	if j.live = j.engine.console.live && query.Endless && query.Changes != connector.InsertOnly; j.live {
		return results.NewLiveSink(query), nil
	}
	return results.NewSink(j.engine.console.stdout(), j.engine.config.Style, query)
}

// drawLive keeps a live query's table on the screen. end leaves the last one there for good.
func (j *job) drawLive() (end func() error) {
	c := j.engine.console
	table := func() (string, error) {
		_, height := c.size()
		return j.shown.Table(height - 2)
	}
	ctx, stop := context.WithCancel(context.Background())
	var drawing sync.WaitGroup
	drawing.Go(func() {
		// A large result is drawn less often, so that drawing takes little of the query's time.
		for pause := redrawEvery; clock.Sleep(ctx, pause) == nil; {
			began := time.Now()
			if text, err := table(); err == nil { // end reports an error that lasts
				c.showTable(text)
			}
			pause = max(redrawEvery, 10*time.Since(began))
		}
	})
	return func() error {
		stop()
		drawing.Wait()
		c.showTable("")
		text, err := table()
		if err == nil {
			_, err = io.WriteString(c.stdout(), text+"\n")
		}
		return err
	}
}
