package client

import (
	"context"
	"fmt"
	"sync"

	"github.com/pawl-sql/pawl/internal/yt/api"
	"github.com/pawl-sql/pawl/internal/yt/proto"
	"github.com/pawl-sql/pawl/internal/yt/rpc"
)

// proxiesToTry bounds the search for a live proxy within one call.
const proxiesToTry = 4

// Client holds at most one connection to each proxy. Any goroutine may use it.
type Client struct {
	cluster *Cluster

	mu    sync.Mutex
	conns map[string]*conn
	// home is the proxy that takes the calls which may go anywhere.
	home string
}

// NewClient returns a client that connects when it is first used.
func (c *Cluster) NewClient() *Client { return &Client{cluster: c, conns: map[string]*conn{}} }

// Close ends the client's connections. A later call opens another.
func (c *Client) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for address, conn := range c.conns {
		conn.close()
		delete(c.conns, address)
	}
	return nil
}

func (c *Client) connect(ctx context.Context, address string) (*conn, error) {
	c.mu.Lock()
	open := c.conns[address]
	c.mu.Unlock()
	if open != nil && open.alive() {
		return open, nil
	}
	fresh, err := dial(ctx, address, c.cluster.config)
	if err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		c.cluster.rediscover()
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if open = c.conns[address]; open != nil && open.alive() {
		fresh.close()
		return open, nil
	}
	c.conns[address] = fresh
	return fresh, nil
}

// Reply is the answer to a call.
type Reply[Response any] struct {
	Body        Response
	Attachments [][]byte
}

// Watch, if set before any call, hears when each begins and ends. Benchmarks time a batch's steps by it.
var Watch func(method string) (ended func())

// CallAt makes one call to the given proxy.
func CallAt[Request, Response any](ctx context.Context, c *Client, address string, method api.Method[Request, Response],
	request Request, attachments ...[]byte) (reply Reply[Response], err error) {
	if Watch != nil {
		defer Watch(string(method))()
	}
	config := &c.cluster.config
	header := rpc.RequestHeader{
		ID: proto.NewGUID(), Method: string(method), UserAgent: "pawl", TimeoutMicros: new(callTimeout.Microseconds()),
		RequestCodec: &config.Codec, ResponseCodec: &config.Codec,
	}
	header.Service, header.Major = method.Service()
	if config.Token != "" {
		header.Credentials = &rpc.Credentials{Token: config.Token}
	}
	var answer rpc.Payload
	conn, err := c.connect(ctx, address)
	if err == nil {
		answer, err = conn.call(ctx, header, rpc.Payload{Body: proto.Append(nil, request), Attachments: attachments})
	}
	if err == nil {
		reply.Attachments, err = answer.Attachments, proto.Unmarshal(answer.Body, &reply.Body)
	}
	if proxyFault(err) {
		c.cluster.Avoid(address)
	}
	if err != nil {
		return reply, fmt.Errorf("%s at proxy %s: %w", method, address, err)
	}
	return reply, nil
}

// Call makes a call that is safe to repeat, and moves to another proxy if one fails.
func Call[Request, Response any](ctx context.Context, c *Client, method api.Method[Request, Response],
	request Request, attachments ...[]byte) (reply Reply[Response], err error) {
	c.mu.Lock()
	home := c.home
	c.mu.Unlock()
	home, err = c.anywhere(ctx, home, func(address string) (err error) {
		reply, err = CallAt(ctx, c, address, method, request, attachments...)
		return err
	})
	c.mu.Lock()
	c.home = home
	c.mu.Unlock()
	return reply, err
}

func (c *Client) anywhere(ctx context.Context, preferred string, try func(address string) error) (address string, err error) {
	for range proxiesToTry {
		if address, err = c.cluster.pick(ctx, preferred); err != nil {
			return "", err
		}
		if err = try(address); !proxyFault(err) {
			break
		}
	}
	return address, err
}
