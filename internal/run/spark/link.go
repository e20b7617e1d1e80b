package spark

import (
	"bufio"
	"context"
	"encoding/gob"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/pawl-sql/pawl/internal/clock"
	"github.com/pawl-sql/pawl/internal/commit"
)

const (
	heartbeat = 2 * time.Second
	// longestSilence is how long a peer may be frozen or out of reach before it counts as lost.
	longestSilence = 30 * time.Second
)

// link is the connection between the driver and an executor's process. Either end calls the other,
// any number of times at once. Both run the same program, so what they send needs no version.
type link struct {
	// ctx ends when the link breaks, with a transient cause.
	ctx   context.Context
	sever context.CancelCauseFunc
	peer  string
	conn  net.Conn

	sending sync.Mutex
	buffer  *bufio.Writer
	encoder *gob.Encoder

	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan frame
	serving map[uint64]context.CancelFunc
}

// frame is a heartbeat unless its Kind says otherwise.
type frame struct {
	Kind    frameKind
	ID      uint64
	Body    any
	Failure *failure
}

type frameKind uint8

const (
	callFrame frameKind = iota + 1
	replyFrame
	cancelFrame
)

// handler answers a call. Its reply is delivered with an error too.
type handler func(ctx context.Context, request any) (reply any, err error)

// newLink returns a link that lasts until ctx ends. Its calls get replies once it is served.
func newLink(ctx context.Context, conn net.Conn, peer string) *link {
	registerMessages()
	l := &link{peer: peer, conn: conn, buffer: bufio.NewWriter(conn), waiting: map[uint64]chan frame{}, serving: map[uint64]context.CancelFunc{}}
	l.encoder = gob.NewEncoder(l.buffer)
	l.ctx, l.sever = context.WithCancelCause(ctx)
	context.AfterFunc(l.ctx, func() { conn.Close() })
	return l
}

// serve answers the peer's calls until the link breaks.
func (l *link) serve(handle handler) {
	go func() {
		for clock.Sleep(l.ctx, heartbeat) == nil {
			l.send(frame{})
		}
	}()
	decoder := gob.NewDecoder(impatient{l.conn})
	for {
		var f frame
		if err := decoder.Decode(&f); err != nil {
			l.sever(transient("lost %s: %v", l.peer, err))
			return
		}
		l.mu.Lock()
		switch f.Kind {
		case callFrame:
			ctx, cancel := context.WithCancel(l.ctx)
			l.serving[f.ID] = cancel
			go l.answer(ctx, f, handle)
		case replyFrame:
			if reply := l.waiting[f.ID]; reply != nil {
				reply <- f
			}
			delete(l.waiting, f.ID)
		case cancelFrame:
			if cancel := l.serving[f.ID]; cancel != nil {
				cancel()
			}
		}
		l.mu.Unlock()
	}
}

func (l *link) answer(ctx context.Context, call frame, handle handler) {
	reply := frame{Kind: replyFrame, ID: call.ID}
	reply.Failure = failureOf(commit.Guard(func() (err error) {
		reply.Body, err = handle(ctx, call.Body)
		return err
	}))
	l.mu.Lock()
	l.serving[call.ID]()
	delete(l.serving, call.ID)
	l.mu.Unlock()
	// A handler that the link's end has cut short would pass that off as its own, lasting failure.
	if l.ctx.Err() == nil {
		l.send(reply)
	}
}

func (l *link) send(f frame) {
	l.sending.Lock()
	defer l.sending.Unlock()
	err := l.encoder.Encode(&f)
	if err == nil {
		err = l.buffer.Flush()
	}
	if err != nil {
		l.sever(transient("lost %s: %v", l.peer, err))
	}
}

// call passes the end of ctx on to the handler, and still waits for its reply. So once call has
// returned the handler has too, unless the link broke.
func call[Reply any](ctx context.Context, l *link, request any) (Reply, error) {
	replies := make(chan frame, 1)
	l.mu.Lock()
	l.lastID++
	id := l.lastID
	l.waiting[id] = replies
	l.mu.Unlock()
	l.send(frame{Kind: callFrame, ID: id, Body: request})
	defer context.AfterFunc(ctx, func() { l.send(frame{Kind: cancelFrame, ID: id}) })()
	select {
	case f := <-replies:
		reply, _ := f.Body.(Reply)
		return reply, f.Failure.err()
	case <-l.ctx.Done():
		return *new(Reply), context.Cause(l.ctx)
	}
}

// tell is call with no reply.
func tell(ctx context.Context, l *link, request any) error {
	_, err := call[any](ctx, l, request)
	return err
}

func unknownRequest(request any) error {
	return fmt.Errorf("internal error: no answer to a %T", request)
}

// impatient fails a read that hears nothing, not even a heartbeat, for too long.
type impatient struct{ net.Conn }

func (c impatient) Read(into []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(longestSilence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(into)
}
