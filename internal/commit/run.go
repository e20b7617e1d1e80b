package commit

import (
	"context"
	"time"
)

// stopGrace is how long the batches under way get to commit after a request to stop.
const stopGrace = 10 * time.Second

// Run drives a job until its input ends, it fails, or ctx ends. Ending ctx is a clean stop.
func Run(ctx context.Context, job *Job, env Env) error {
	effects, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	env.Process = thisProcess()
	c := New(effects, job, env)
	events, stop := make(chan Event), ctx.Done()
	var event Event
	for {
		for _, effect := range c.Step(time.Now(), event) {
			go func() { events <- effect.Run() }()
		}
		if done, err := c.Ended(); done {
			return err
		}
		select {
		case event = <-events:
		case <-stop:
			event, stop = Stop, nil
			defer time.AfterFunc(stopGrace, abandon).Stop()
		}
	}
}
