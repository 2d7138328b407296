package client

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// A Conn is a connection to a broker or a cluster that outlives the sockets under it. It
// owns the exclusive queues that its channels declare.
type Conn struct {
	addresses []string
	vhost     string // for a channel that names none
	config    Config
	lastID    atomic.Uint64
	current   atomic.Pointer[epoch] // changes with mu held
	asking    chan struct{}         // full during a call of Config.Credentials

	life        context.Context // its cause is why the Conn ended
	end         context.CancelCauseFunc
	sockets     context.Context // outlasts life by a clean close
	dropSockets context.CancelFunc
	workers     sync.WaitGroup // each link's goroutines
	stopped     chan struct{}  // closed once they have all returned

	mu       sync.Mutex
	channels map[string]*Channel
	declared map[string]*topology // by virtual host
}

// An epoch is a link's time in service.
type epoch struct {
	link     *link
	replaced chan struct{}
	// setback is why the last attempt to replace the link failed, once one has.
	setback atomic.Pointer[error]
}

func newEpoch(l *link) *epoch { return &epoch{link: l, replaced: make(chan struct{})} }

// An Event is something that happened outside any call.
type Event struct {
	Kind EventKind
	Err  error // the cause; nil for Reconnected and Unblocked
}

// An EventKind says what an [Event] is.
type EventKind string

// The kinds of event. More may be added.
const (
	Disconnected EventKind = "disconnected" // also after each failed attempt to reconnect
	Reconnected  EventKind = "reconnected"
	Blocked      EventKind = "blocked" // publishes fail with ErrBlocked until Unblocked
	Unblocked    EventKind = "unblocked"
	// Failed is the refusal of something that nobody waits for: an unconfirmed
	// publish, a Delivery's ack, a declare after a reconnection, a whole channel,
	// the renewal of a token.
	Failed EventKind = "failed"
)

func (c *Conn) emit(kind EventKind, err error) {
	select {
	case c.config.Events <- Event{kind, err}:
	default:
	}
}

// idBase is a power of two, whose digits take no division.
const idBase = 32

// nextID returns a request or channel id that this Conn has never used.
func (c *Conn) nextID() string { return strconv.FormatUint(c.lastID.Add(1), idBase) }

// idNumber returns the number that an id stands for, or one that no id has.
func idNumber(id string) uint64 {
	n, _ := strconv.ParseUint(id, idBase, 64)
	return n
}

// Close sends what is buffered and waits for the broker to answer it and to
// release the connection's exclusive queues. If ctx ends first, the socket is
// dropped. Either way the Conn is closed.
func (c *Conn) Close(ctx context.Context) (err error) {
	c.mu.Lock()
	first := c.life.Err() == nil
	for _, ch := range c.channels {
		ch.release()
	}
	c.end(ErrClosed)
	l := c.current.Load().link
	c.mu.Unlock()
	if first {
		r := &pb.CloseConnectionRequest{ReqId: c.nextID()}
		_, err = c.callOn(ctx, l, call{id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_CloseConnection{CloseConnection: r}}})
		c.dropSockets()
	}
	<-c.stopped
	if errors.Is(err, errLinkDown) {
		return nil
	}
	return err
}

// Done is closed when the Conn has ended: by Close, by a lost connection with
// NoReconnect set, or by a sign-in refused on reconnecting, unless Credentials is set.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Err says why Done is closed, and is nil until then. It matches [ErrClosed].
func (c *Conn) Err() error { return context.Cause(c.life) }

// DeclareVirtualHost makes a virtual host unless it exists. It needs an
// administrator.
func (c *Conn) DeclareVirtualHost(ctx context.Context, name string) error {
	r := &pb.DeclareVirtualHostRequest{ReqId: c.nextID(), VhostName: name}
	return c.call(ctx, call{id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_DeclareVhost{DeclareVhost: r}}})
}

// EraseVirtualHost deletes a virtual host and all that is in it. It needs an
// administrator.
func (c *Conn) EraseVirtualHost(ctx context.Context, name string) error {
	r := &pb.EraseVirtualHostRequest{ReqId: c.nextID(), VhostName: name}
	return c.call(ctx, call{
		id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_EraseVhost{EraseVhost: r}},
		accepted: func(*link, *pb.Response) { delete(c.declared, name) },
	})
}
