package store

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"time"

	"github.com/pawl-sql/pawl/connector"
)

type nothing struct{}

// effect says what a method needs of the store, and whether it may be sent twice.
type effect uint8

const (
	// peeks reads the catalog, for which the store is opened only for a moment.
	peeks effect = iota
	reads
	writes
	// creates makes the store if there is none. Doing it twice is the same as once.
	creates
)

// method is something that the holder does, for its own process or for another.
type method[In, Out any] struct {
	name   string
	effect effect
	run    func(*database, context.Context, In) (Out, error)
}

var (
	listTables    = method[nothing, []Table]{"tables", peeks, (*database).tables}
	findTable     = method[string, Table]{"table", reads, (*database).table}
	createTable   = method[Table, Table]{"create", creates, (*database).create}
	alterTable    = method[Table, nothing]{"alter", writes, (*database).alter}
	commit        = method[Commit, nothing]{"commit", writes, (*database).commit}
	describeQueue = method[ID, QueueState]{"queue", reads, (*database).queue}
	readQueue     = method[queueRequest, Run]{"read", reads, (*database).read}
	measureQueue  = method[queueRequest, Extent]{"measure", reads, (*database).measure}
	awaitRows     = method[waitRequest, nothing]{"wait", reads, (*database).wait}
	awaitChanges  = method[changesRequest, Changes]{"changes", reads, (*database).changes}
	getRows       = method[getRequest, Found]{"get", reads, (*database).get}
	scanRows      = method[scanRequest, Page]{"scan", reads, (*database).scan}

	served = []servedMethod{listTables, findTable, createTable, alterTable, commit, describeQueue, readQueue, measureQueue, awaitRows, awaitChanges, getRows, scanRows}
)

// servedMethod is a method of any types, as the server sees it.
type servedMethod interface {
	named(name string) bool
	// receive reads a request, and returns the work that it asks for.
	receive(*gob.Decoder, *database) (func(context.Context) (any, error), error)
}

func (m method[In, Out]) named(name string) bool { return m.name == name }

func (m method[In, Out]) receive(from *gob.Decoder, d *database) (func(context.Context) (any, error), error) {
	var in In
	err := from.Decode(&in)
	return func(ctx context.Context) (any, error) { return m.runOn(ctx, d, in) }, err
}

func (m method[In, Out]) runOn(ctx context.Context, d *database, in In) (out Out, err error) {
	d.calls.RLock()
	defer d.calls.RUnlock()
	if d.closed {
		return out, errClosed
	}
	defer d.reportDamage(&err)
	return m.run(d, ctx, in)
}

// call runs the method wherever the store is held, and follows the store to its next holder.
func (m method[In, Out]) call(ctx context.Context, s *Store, in In) (Out, error) {
	var none Out
	giveUp := time.Now().Add(s.patience)
	for pause := time.Millisecond; ctx.Err() == nil; pause = min(2*pause, 50*time.Millisecond) {
		out, err := m.try(ctx, s, in)
		switch {
		case ctx.Err() != nil && err != nil:
			return none, ctx.Err()
		case errors.Is(err, errHolderDied) && m.effect == writes:
			return none, connector.Mark(fmt.Errorf("the process that held the embedded store in %s ended during a write, which may or may not have happened", s.dir), connector.ErrTransient)
		case errors.Is(err, errHolderDied), errors.Is(err, errHolderLeft):
			giveUp = time.Now().Add(s.patience)
		case errors.Is(err, errSilent), errors.Is(err, errNotListening) && time.Now().After(giveUp):
			return none, s.frozen()
		case !errors.Is(err, errNotListening):
			return out, err
		}
		time.Sleep(pause)
	}
	return none, ctx.Err()
}

func (m method[In, Out]) try(ctx context.Context, s *Store, in In) (out Out, err error) {
	held, c, err := s.reach(m.effect)
	if err != nil {
		return out, err
	}
	if held != nil {
		out, err = m.runOn(ctx, held.database, in)
		if held.brief {
			err = errors.Join(err, held.release())
		}
		return out, err
	}
	if c == nil {
		if c, err = dial(ctx, s.dir, s.patience); err != nil {
			return out, err
		}
	}
	err = c.exchange(ctx, m.name, in, &out)
	s.keep(c)
	return out, err
}
