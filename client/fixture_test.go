package client_test

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/client"
	"github.com/leveret-mq/leveret/leverettest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fixture is a broker, and a connection to it through a proxy.
type fixture struct {
	t      *testing.T
	ctx    context.Context // turns a hang into a failure
	broker *leverettest.Broker
	proxy  *proxy
	conn   *client.Conn
	ch     *client.Channel
	events chan client.Event
}

func start(t *testing.T, config client.Config, options ...func(*leveret.Config)) *fixture {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	f := &fixture{t: t, ctx: ctx, broker: leverettest.Start(t, options...), events: make(chan client.Event, 1000)}
	f.proxy = startProxy(t, f.broker.NativeAddr())
	config.Events = f.events
	f.conn, f.ch = f.dial(f.proxy.listener.Addr().String(), config)
	return f
}

func (f *fixture) dial(address string, config client.Config) (*client.Conn, *client.Channel) {
	f.t.Helper()
	conn, err := client.Dial(f.ctx, address, config)
	f.ok(err)
	f.t.Cleanup(func() { _ = conn.Close(f.ctx) })
	ch, err := conn.Channel(f.ctx, "")
	f.ok(err)
	return conn, ch
}

// other returns a channel of another connection, which avoids the proxy.
func (f *fixture) other() *client.Channel {
	f.t.Helper()
	_, ch := f.dial(f.broker.NativeURL(), client.Config{NoReconnect: true})
	return ch
}

func (f *fixture) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) is(err error, targets ...error) {
	f.t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			f.t.Fatalf("got %v, want %v", err, target)
		}
	}
}

// failure keeps the error of a call that also has a result.
func failure[T any](_ T, err error) error { return err }

func (f *fixture) declare(q client.Queue) string {
	f.t.Helper()
	info, err := f.ch.DeclareQueue(f.ctx, q)
	f.ok(err)
	return info.Name
}

func to(queue, body string) client.Message {
	return client.Message{RoutingKey: queue, Body: []byte(body), Persistent: true}
}

func (f *fixture) publish(queue string, bodies ...string) {
	f.t.Helper()
	for _, body := range bodies {
		f.ok(failure(f.ch.Publish(f.ctx, to(queue, body))))
	}
}

func (f *fixture) consume(queue string, options client.ConsumeOptions) *client.Consumer {
	f.t.Helper()
	c, err := f.ch.Consume(f.ctx, queue, options)
	f.ok(err)
	return c
}

func (f *fixture) next(c *client.Consumer, body string) client.Delivery {
	f.t.Helper()
	d, err := c.Next(f.ctx)
	if err != nil || string(d.Body) != body {
		f.t.Fatalf("got %q, %v; want %q", d.Body, err, body)
	}
	return d
}

func (f *fixture) pull(queue string) client.Delivery {
	f.t.Helper()
	d, ok, err := f.ch.Pull(f.ctx, queue, client.PullOptions{})
	if err != nil || !ok {
		f.t.Fatalf("nothing to pull from %s: %v", queue, err)
	}
	return d
}

func (f *fixture) waiting(queue string, want int) {
	f.t.Helper()
	if info, err := f.ch.InspectQueue(f.ctx, queue); err != nil || info.Messages != want {
		f.t.Fatalf("%s has %d messages, %v; want %d", queue, info.Messages, err, want)
	}
}

// until asks the broker about the queue "q" until the answer is the one awaited.
func (f *fixture) until(ch *client.Channel, awaited func(client.QueueInfo, error) bool) {
	f.t.Helper()
	for !awaited(ch.InspectQueue(f.ctx, "q")) {
		f.ok(f.ctx.Err())
	}
}

// await returns the next event of a kind. A Failed one is never passed over.
func (f *fixture) await(kind client.EventKind) error {
	f.t.Helper()
	for {
		select {
		case e := <-f.events:
			if e.Kind == kind {
				return e.Err
			}
			if e.Kind == client.Failed {
				f.t.Fatal(e.Err)
			}
		case <-f.ctx.Done():
			f.t.Fatalf("no %s event", kind)
		}
	}
}

func (f *fixture) reconnect() {
	f.t.Helper()
	f.proxy.cut()
	f.ok(f.await(client.Reconnected))
}

func (f *fixture) restart() {
	f.t.Helper()
	f.proxy.aim("")
	f.broker.Restart()
	f.proxy.aim(f.broker.NativeAddr())
	f.ok(f.await(client.Reconnected))
}

// A proxy carries connections to a broker, and can break them.
type proxy struct {
	listener net.Listener

	mu     sync.Mutex
	target string // with none, connections are turned away
	pipes  []*pipe
}

type pipe struct {
	client, broker net.Conn
	deaf           atomic.Bool // the broker's bytes are dropped
	mute           atomic.Bool // the client's bytes are dropped
	severed        atomic.Bool // the broker is not told that the client has gone
	held           sync.Mutex  // the broker's bytes wait for it
}

func startProxy(t *testing.T, target string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{listener: listener, target: target}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			p.carry(conn)
		}
	}()
	t.Cleanup(func() { listener.Close(); p.aim(""); p.cut() })
	return p
}

func (p *proxy) carry(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.target == "" {
		conn.Close()
		return
	}
	broker, err := net.Dial("tcp", p.target)
	if err != nil {
		conn.Close()
		return
	}
	pipe := &pipe{client: conn, broker: broker}
	p.pipes = append(p.pipes, pipe)
	go func() {
		if _, _ = io.Copy(toBroker{pipe}, conn); !pipe.severed.Load() {
			broker.Close()
		}
	}()
	go func() {
		_, _ = io.Copy(pipe, broker)
		conn.Close()
	}()
}

func (p *pipe) Write(b []byte) (int, error) {
	p.held.Lock()
	defer p.held.Unlock()
	if p.deaf.Load() {
		return len(b), nil
	}
	return p.client.Write(b)
}

type toBroker struct{ *pipe }

func (p toBroker) Write(b []byte) (int, error) {
	if p.mute.Load() {
		return len(b), nil
	}
	return p.broker.Write(b)
}

func (p *proxy) aim(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

func (p *proxy) latest() *pipe {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pipes[len(p.pipes)-1]
}

func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, pipe := range p.pipes {
		pipe.client.Close()
		pipe.broker.Close()
	}
}

// briefly is the context of a call that cannot complete.
func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}
