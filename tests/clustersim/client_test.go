package clustersim_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/shutdown"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/testkit/streamledger"
)

// A term is one broker with its clients, who stay for as long as it lets them. It is a [cluster.Service].
type term struct {
	*process
	broker *broker.Broker
	number uint64 // raft's, or 0 for a single node

	ctx     context.Context
	stop    context.CancelCauseFunc
	clients shutdown.Group
	// changing stands in for the virtual host's lock, which a change holds while it waits for its commit.
	// A publish needs that lock only if its queue is being deleted, so there is a second for those two.
	changing, deleting idleLock
}

// An idleLock lets simulated time pass while someone waits for it.
type idleLock chan struct{}

func (l idleLock) lock() (unlock func()) {
	l <- struct{}{}
	return func() { <-l }
}

func (p *process) lead(b *broker.Broker) (cluster.Service, error) {
	return p.newTerm(b, b.Cluster.Status().Term), nil
}

func (p *process) idleTerm(b *broker.Broker, number uint64) *term {
	t := &term{process: p, broker: b, number: number, changing: make(idleLock, 1), deleting: make(idleLock, 1)}
	t.ctx, t.stop = context.WithCancelCause(context.Background())
	return t
}

func (p *process) newTerm(b *broker.Broker, number uint64) *term {
	t := p.idleTerm(b, number)
	p.mu.Lock()
	p.terms = append(p.terms, t)
	p.mu.Unlock()
	t.startWorkload()
	return t
}

func (*term) Accept(conn net.Conn) { _ = conn.Close() }

func (t *term) Stop(cause error) {
	t.stop(cause)
	t.clients.Close()
}

// latestTerm returns the one that began last, or nil if that is over.
func (w *world) latestTerm() *term {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.terms) == 0 {
		return nil
	}
	if t := w.terms[len(w.terms)-1]; t.ctx.Err() == nil && !t.dead.Load() {
		return t
	}
	return nil
}

// onLeader makes one request on a connection of its own.
func (w *world) onLeader(request func(*client) error) error {
	t := w.latestTerm()
	if t == nil {
		return errors.New("nobody serves")
	}
	return t.visit(func(c *client) error { return c.request(func() error { return request(c) }) })
}

// visit runs work with a new connection.
func (t *term) visit(work func(*client) error) error {
	if !t.clients.Enter() {
		return errGone
	}
	defer t.clients.Leave()
	c, err := t.connect()
	if err != nil {
		return err
	}
	defer c.close()
	err = work(c)
	if errors.Is(err, fault.ErrPanicked) {
		t.fail("a request to %s panicked", t.name)
	}
	return err
}

// A client is a connection with one channel, and no protocol in between.
type client struct {
	*term
	dice
	conn    *session.Connection
	channel *session.Channel
	vhost   *topology.VHost

	ctx       context.Context
	interrupt context.CancelCauseFunc
	claims    bool                 // it may own a queue
	streamer  *streamledger.Client // nil until it works on streams

	mu       sync.Mutex
	receipts []func(error)
	unacked  []delivery
}

type delivery struct {
	tag  uint64
	copy *copyOf
}

func (t *term) connect() (*client, error) {
	user, err := t.broker.Sessions.SignIn(session.Credentials{User: "guest", Certified: true, From: netip.IPv6Loopback()}, nil)
	if err != nil {
		return nil, err
	}
	c := &client{term: t}
	c.ctx, c.interrupt = context.WithCancelCause(t.ctx)
	c.conn, err = t.broker.Sessions.Connect(session.ConnectionSpec{User: user, Peer: c, Lifecycle: spec.Lifecycle{AutoDelete: spec.Drained, OwnerExit: spec.Park}})
	if err != nil {
		return nil, err
	}
	return c, c.conn.Do(func() (err error) {
		if c.vhost, err = c.conn.Enter("/"); err == nil {
			c.channel, err = c.conn.OpenChannel(1, c)
		}
		return err
	})
}

func (c *client) close() {
	c.interrupt(errGone)
	c.ledger.closing(c)
	if c.claims {
		defer c.changing.lock()()
	}
	_ = c.conn.Do(func() error { // which only fails if the work does
		c.conn.Close()
		return nil
	})
}

func (c *client) scope() session.Scope { return c.conn.In(c.vhost) }

// request serves one as the driver would. It returns nil only if the client gets a positive answer.
func (c *client) request(serve func() error) error {
	err := c.broker.AwaitLease(c.ctx.Done())
	if err == nil {
		err = context.Cause(c.ctx)
	}
	if err == nil {
		err = c.conn.Do(serve)
	}
	if err == nil && c.dead.Load() {
		return errGone
	}
	return err
}

// change is request for one that changes definitions or owners.
func (c *client) change(serve func(session.Scope) error) error {
	return c.request(func() error {
		defer c.changing.lock()()
		return serve(c.scope())
	})
}

func (*client) Flush()                         {}
func (*client) FlushSoon()                     {}
func (c *client) Interrupt(cause error)        { c.interrupt(cause) }
func (c *client) Interrupted() <-chan struct{} { return c.ctx.Done() }
func (c *client) Cause() error                 { return context.Cause(c.ctx) }
func (*client) Blocked(string)                 {}
func (*client) Unblocked()                     {}
func (*client) Cancelled(*session.Consumer)    {}
func (*client) Return(message.Message, string) {}
func (c *client) Closed(cause error)           { c.interrupt(cause) }

func (c *client) Deliver(k *session.Consumer, d session.Delivery) bool {
	c.take(k.Queue(), d)
	return true
}

func (c *client) take(queue string, d session.Delivery) {
	if c.dead.Load() {
		return
	}
	taken := c.ledger.delivered(c, queue, d.Body(), d.Redelivered)
	c.mu.Lock()
	defer c.mu.Unlock()
	if taken != nil {
		c.unacked = append(c.unacked, delivery{d.Tag, taken})
	}
}

func (c *client) Confirm(receipts []session.Receipt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range receipts {
		if !c.dead.Load() {
			c.receipts[r.ID](r.Err)
		}
	}
}

// publish is a part of a request. With no receipt to call, it asks for none.
func (c *client) publish(exchange, key string, properties message.Properties, body []byte, receipt func(error)) error {
	if err := c.conn.CheckUnblocked(); err != nil {
		return err
	}
	c.mu.Lock()
	options := session.PublishOptions{Mandatory: exchange == "amq.direct", Confirm: receipt != nil, ID: uint64(len(c.receipts))}
	c.receipts = append(c.receipts, receipt)
	c.mu.Unlock()
	properties.Flags |= message.HasDeliveryMode
	properties.DeliveryMode = message.PersistentMode
	m, err := c.channel.NewMessage(&session.Draft{
		Exchange: []byte(exchange), RoutingKey: []byte(key), Properties: properties.Append(nil), BodySize: uint64(len(body)),
	})
	if err != nil {
		return err
	}
	return c.channel.Publish(c.vhost, m.AppendBody(body, 0), options)
}

// pull is a part of a request.
func (c *client) pull(queue string) error {
	_, err := c.channel.Pull(c.vhost, queue, false, func(d session.Delivery, _ int) { c.take(queue, d) })
	return err
}
