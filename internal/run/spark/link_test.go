package spark

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pawl-sql/pawl/connector"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// linked returns the two ends of a link, the second of which answers with handle.
func linked(t *testing.T, handle handler) (near, far *link) {
	one, other := net.Pipe()
	near, far = newLink(t.Context(), one, "the far end"), newLink(t.Context(), other, "the near end")
	go near.serve(nil)
	go far.serve(handle)
	return near, far
}

func TestErrorsKeepTheirTextAndClasses(t *testing.T) {
	var failure error
	l, _ := linked(t, func(context.Context, any) (any, error) { return []byte("so far"), failure })
	for _, given := range append([][]error{nil, classes}, slices.Collect(slices.Chunk(classes, 1))...) {
		failure = errors.New("the text")
		for _, class := range given {
			failure = fmt.Errorf("%w", connector.Mark(failure, class))
		}
		reply, err := call[[]byte](t.Context(), l, closeJob{})
		if string(reply) != "so far" || err == nil || err.Error() != "the text" {
			t.Fatalf("got %q and %v", reply, err)
		}
		for _, class := range classes {
			if errors.Is(err, class) != slices.Contains(given, class) {
				t.Errorf("an error of %v is, or is not, %v", given, class)
			}
		}
	}
}

func TestCancelledCallWaitsForItsHandler(t *testing.T) {
	l, _ := linked(t, func(ctx context.Context, _ any) (any, error) {
		<-ctx.Done()
		return []byte("has ended"), ctx.Err()
	})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if reply, err := call[[]byte](ctx, l, closeJob{}); string(reply) != "has ended" || !errors.Is(err, context.Canceled) {
		t.Errorf("got %q and %v", reply, err)
	}
}

func TestBrokenLinkEndsBothSidesOfACall(t *testing.T) {
	called, ended := make(chan struct{}), make(chan struct{})
	near, _ := linked(t, func(ctx context.Context, _ any) (any, error) {
		close(called)
		<-ctx.Done()
		close(ended)
		return nil, nil
	})
	go func() {
		<-called
		near.conn.Close()
	}()
	if err := tell(t.Context(), near, closeJob{}); !errors.Is(err, connector.ErrTransient) || !strings.Contains(err.Error(), "lost the far end") {
		t.Errorf("got %v", err)
	}
	<-ended
}

type slowToClose struct{ net.Conn }

func (c slowToClose) Close() error {
	time.Sleep(time.Second)
	return c.Conn.Close()
}

// So ends a host whose executor is killed.
func TestPeerThatEndsDuringACallIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		one, other := net.Pipe()
		ctx, end := context.WithCancel(t.Context())
		near, far := newLink(t.Context(), one, "the far end"), newLink(ctx, slowToClose{other}, "the near end")
		go near.serve(nil)
		go far.serve(func(ctx context.Context, _ any) (any, error) {
			end()
			return nil, ctx.Err()
		})
		if err := tell(t.Context(), near, closeJob{}); !errors.Is(err, connector.ErrTransient) {
			t.Errorf("got %v, which is not transient", err)
		}
		time.Sleep(2 * time.Second) // for the far end to close
	})
}

func TestOnlyASilentPeerIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow, _ := linked(t, func(context.Context, any) (any, error) {
			time.Sleep(10 * longestSilence)
			return nil, nil
		})
		check(t, tell(t.Context(), slow, closeJob{}))

		conn, frozen := net.Pipe()
		go func() { _, _ = io.Copy(io.Discard, frozen) }() // as its kernel does
		l, began := newLink(t.Context(), conn, "the frozen end"), time.Now()
		go l.serve(nil)
		if err := tell(t.Context(), l, closeJob{}); !errors.Is(err, connector.ErrTransient) || time.Since(began) != longestSilence {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

func TestOnlyKnownKeysConnect(t *testing.T) {
	var driver, host, stranger identity
	for _, id := range []*identity{&driver, &host, &stranger} {
		var err error
		*id, err = newIdentity()
		check(t, err)
	}
	ctx, closeLobby := context.WithCancel(t.Context())
	defer closeLobby()
	l, err := openLobby(ctx, driver, "127.0.0.1:0")
	check(t, err)
	address := l.listener.Addr().String()
	if _, err := host.dial(ctx, address, stranger.key); err == nil {
		t.Error("a host took the driver for another")
	}
	unknown, err := stranger.dial(ctx, address, driver.key)
	check(t, err)
	defer unknown.Close()
	known, err := host.dial(ctx, address, driver.key)
	check(t, err)
	defer known.Close()
	admitted, err := l.admit(ctx, host.key)
	check(t, err)
	_, err = io.WriteString(admitted, "secret")
	check(t, errors.Join(err, admitted.Close()))
	closeLobby()
	for conn, want := range map[net.Conn]string{known: "secret", unknown: ""} {
		if heard, _ := io.ReadAll(conn); string(heard) != want {
			t.Errorf("heard %q, want %q", heard, want)
		}
	}
}

func TestWarningsReachTheDriver(t *testing.T) {
	var heard []any
	l, _ := linked(t, func(_ context.Context, request any) (any, error) {
		heard = append(heard, request)
		return nil, nil
	})
	log := farLog(l).With("table", "t")
	log.Info("not worth the journey")
	log.Warn("slow", "error", io.EOF)
	if want := []any{logLine{slog.LevelWarn, "slow", []any{"table", "t", "error", "EOF"}}}; !reflect.DeepEqual(heard, want) {
		t.Errorf("got %v", heard)
	}
}
