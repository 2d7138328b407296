// Package cost_test guards the hot paths by counting, never by timing: what
// they allocate, and how often they write to sockets and sync the disk.
package cost_test

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/protocol/amqp"
	"github.com/leveret-mq/leveret/internal/protocol/amqp/wire"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/storage/format"
	"github.com/leveret-mq/leveret/internal/storage/vfs"
	"github.com/leveret-mq/leveret/internal/testkit/check"
)

// A disk counts what is done to the journal's numbered files, and how segments are read.
type disk struct {
	vfs.FS
	writes, syncs atomic.Int64
	stall         atomic.Pointer[chan struct{}] // syncs wait for it to close

	opens, closes, reads, bytesRead atomic.Int64
}

type journalFile struct {
	vfs.File
	disk *disk
}

func (d *disk) Open(name string) (vfs.File, error) {
	f, err := d.FS.Open(name)
	if numbered, _ := path.Match("journal/[0-9]", name); numbered && err == nil {
		return journalFile{f, d}, nil
	}
	if path.Dir(name) == format.SegmentDir && err == nil {
		d.opens.Add(1)
		return segmentFile{f, d}, nil
	}
	return f, err
}

type segmentFile struct {
	vfs.File
	disk *disk
}

func (f segmentFile) ReadAt(b []byte, at int64) (int, error) {
	f.disk.reads.Add(1)
	f.disk.bytesRead.Add(int64(len(b)))
	return f.File.ReadAt(b, at)
}

func (f segmentFile) Close() error {
	f.disk.closes.Add(1)
	return f.File.Close()
}

func (f journalFile) WriteAt(b []byte, at int64) (int, error) {
	f.disk.writes.Add(1)
	return f.File.WriteAt(b, at)
}

func (f journalFile) Sync() error {
	if stall := f.disk.stall.Load(); stall != nil {
		<-*stall
	}
	f.disk.syncs.Add(1)
	return f.File.Sync()
}

// A rig is a broker whose clock stands still.
type rig struct {
	t      *testing.T
	disk   *disk
	driver *driver.Driver
	amqp   driver.Protocol
	broker *broker.Broker
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		fs, err := vfs.OpenDisk(t.TempDir())
		check.OK(t, err)
		d := &disk{FS: fs}
		b, err := broker.Open(broker.Config{FS: d, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
		check.OK(t, err)
		t.Cleanup(func() { check.OK(t, b.Close()) })
		test(t, &rig{t, d, driver.New(b, 1000), amqp.Protocol(b, false), b})
	})
}

// A client is the far end of a socket. It counts what it is sent, and allocates nothing.
type client struct {
	net.Conn
	input  chan []byte
	unread []byte

	mu                          sync.Mutex
	writes, delivered, confirms int
	confirmed                   uint64
}

func (c *client) Read(b []byte) (int, error) {
	if len(c.unread) == 0 {
		if c.unread = <-c.input; c.unread == nil {
			return 0, io.EOF
		}
	}
	n := copy(b, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *client) Write(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writes++
	for rest := b; len(rest) > 0; {
		f, size, err := wire.ParseFrame(rest, frameMax)
		if err != nil || size > len(rest) {
			return 0, io.ErrShortWrite
		}
		switch rest = rest[size:]; {
		case f.Type != wire.FrameMethod:
		case wire.IDOf(f.Payload) == wire.BasicDeliverID:
			c.delivered++
		case wire.IDOf(f.Payload) == wire.BasicAckID:
			c.confirms++
			c.confirmed, _, _ = wire.ParseAck(f.Payload)
		}
	}
	return len(b), nil
}

func (*client) RemoteAddr() net.Addr            { return &net.TCPAddr{IP: net.IPv6loopback} }
func (*client) LocalAddr() net.Addr             { return &net.TCPAddr{IP: net.IPv6loopback} }
func (*client) SetDeadline(time.Time) error     { return nil }
func (*client) SetReadDeadline(time.Time) error { return nil }
func (*client) Close() error                    { return nil }

const frameMax = 128 << 10

func frames(channel uint16, methods ...wire.Method) (b []byte) {
	for _, m := range methods {
		b = wire.AppendMethod(b, channel, m)
	}
	return b
}

// connect signs a client in and has it call some methods.
func (r *rig) connect(methods ...wire.Method) *client {
	c, done := &client{input: make(chan []byte)}, make(chan struct{})
	go func() {
		defer close(done)
		r.driver.ServeConn(r.t.Context(), c, r.amqp)
	}()
	r.t.Cleanup(func() { close(c.input); <-done })
	c.send(slices.Concat([]byte(wire.ProtocolHeader), frames(0,
		&wire.ConnectionStartOk{Mechanism: "PLAIN", Response: "\x00guest\x00guest"},
		&wire.ConnectionTuneOk{ChannelMax: 1, FrameMax: frameMax},
		&wire.ConnectionOpen{VirtualHost: "/"},
	), frames(1, &wire.ChannelOpen{}), frames(1, methods...)))
	c.send(bytes.Repeat(wire.AppendHeartbeat(nil), 100_000)) // so that the broker's input buffer has grown
	c.take()
	return c
}

// send returns once the broker has done all that it can.
func (c *client) send(b []byte) {
	c.input <- b
	synctest.Wait()
}

type tally struct{ Writes, Delivered, Confirms int }

// take returns the counts since the last time.
func (c *client) take() tally {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := tally{c.writes, c.delivered, c.confirms}
	c.writes, c.delivered, c.confirms = 0, 0, 0
	return t
}

const transient, persistent = "\x10\x00\x01", "\x10\x00\x02"

func publishes(n int, exchange, key, properties string) []byte {
	const size = 256
	b := wire.AppendHeader(frames(1, &wire.BasicPublish{Exchange: exchange, RoutingKey: key}), 1, size, []byte(properties))
	b = append(append(wire.AppendFrameHead(b, wire.FrameBody, 1, size), make([]byte, size)...), wire.FrameEnd)
	return bytes.Repeat(b, n)
}

// acks is one for each of n deliveries after the given number.
func acks(after, n int) (b []byte) {
	for tag := after + 1; tag <= after+n; tag++ {
		b = wire.AppendMethod(b, 1, &wire.BasicAck{DeliveryTag: uint64(tag)})
	}
	return b
}

func (r *rig) consumer(queue string, autoAck bool, more ...wire.Method) *client {
	return r.connect(append([]wire.Method{
		&wire.QueueDeclare{Queue: queue, Durable: true}, &wire.BasicConsume{Queue: queue, NoAck: autoAck},
	}, more...)...)
}
