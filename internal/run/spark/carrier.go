package spark

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
	"net"
	"time"
)

// carrier is a Spark task, as its connection to the host: it brings a worker the blocks that were
// shuffled to it, and takes away those that the worker sends. Stage.java is the other end.
//
//	in    taskPlace, then blocks
//	out   blocks
//
// A block is its worker, its length and its bytes, and a worker of -1 ends a list. Numbers are
// big-endian, and 32 bits but for the batch.
type carrier struct {
	// ctx ends when Spark ends the task.
	ctx    context.Context
	place  taskPlace
	began  time.Time
	blocks [][]byte
	conn   net.Conn
	out    *bufio.Writer
}

const endOfBlocks = -1

// receive reads all that a task brings.
func receive(ctx context.Context, conn net.Conn) (*carrier, error) {
	c, in := &carrier{began: time.Now(), conn: conn, out: bufio.NewWriterSize(conn, 64<<10)}, bufio.NewReaderSize(conn, 64<<10)
	if err := binary.Read(in, binary.BigEndian, &c.place); err != nil {
		return nil, err
	}
	for {
		var worker, size int32
		if err := binary.Read(in, binary.BigEndian, &worker); err != nil {
			return nil, err
		} else if worker == endOfBlocks {
			break
		}
		if err := binary.Read(in, binary.BigEndian, &size); err != nil {
			return nil, err
		}
		block := make([]byte, max(size, 0))
		if _, err := io.ReadFull(in, block); err != nil {
			return nil, err
		}
		c.blocks = append(c.blocks, block)
	}
	ctx, hungUp := context.WithCancel(ctx)
	c.ctx = ctx
	go func() {
		defer hungUp()
		_, _ = in.ReadByte() // the task sends no more
	}()
	return c, nil
}

// send keeps its errors for end.
func (c *carrier) send(worker int, parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	_ = binary.Write(c.out, binary.BigEndian, []int32{int32(worker), int32(size)})
	for _, part := range parts {
		_, _ = c.out.Write(part)
	}
}

// hurry keeps a frozen executor from holding up a worker that is no longer wanted.
func (c *carrier) hurry() { _ = c.conn.SetWriteDeadline(time.Now().Add(time.Second)) }

// end lets the task succeed.
func (c *carrier) end() error {
	_ = binary.Write(c.out, binary.BigEndian, int32(endOfBlocks)) // Flush repeats the error
	return c.out.Flush()
}
