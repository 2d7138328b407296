package session

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A Peer is a connection's protocol. Any goroutine may call it, and it never waits for the client.
type Peer interface {
	// Flush starts sending what has been written.
	Flush()
	// FlushSoon may first wait a few milliseconds for more.
	FlushSoon()
	// Interrupt asks for the connection to be closed with this error.
	Interrupt(cause error)
	// Interrupted is closed once it has been, and Cause then says why.
	Interrupted() <-chan struct{}
	Cause() error
	// Blocked and Unblocked write a notice about publishing.
	Blocked(reason string)
	Unblocked()
}

// A ConnectionSpec is what differs between connections and their protocols.
type ConnectionSpec struct {
	User      *auth.User
	Peer      Peer
	Client    Client
	Lifecycle spec.Lifecycle // the defaults for its queues
	// Reserve, unless nil, waits for room to answer a pull with a message of about this
	// size. Its result is called once the answer is written, or will not be.
	Reserve func(size int) (done func(), err error)
	// OrderedConfirms keeps a confirm that needs no disk behind earlier ones that do.
	OrderedConfirms bool
	// LateConfirms sends a confirm even if its channel has closed meanwhile.
	LateConfirms bool
	// AckByID keeps what [Channel.FindDelivery] needs.
	AckByID bool
	// LacksRelease says that its clients can give back a message that they never used only by refusing it.
	LacksRelease bool
	// UncountedRequeue says that nothing it gives back is a failed delivery.
	UncountedRequeue bool
}

// A Connection is a client that has signed in.
type Connection struct {
	registry     *Registry
	env          *topology.Env
	user         *auth.User
	rights       rights
	peer         Peer
	reserve      func(size int) (done func(), err error)
	client       Client
	who          spec.Actor
	since        time.Time
	ackByID      bool
	lacksRelease bool
	uncounted    bool            // see ConnectionSpec.UncountedRequeue
	home         *topology.VHost // that it is tied to, if any; under Registry.mu

	autoAcks atomic.Bool

	turn          sync.Mutex
	actor         topology.Actor
	channels      map[*Channel]struct{} // written under mu as well
	batch         *batch                // nil between reads
	deferred      []deferredRefusal
	runTimer      *time.Timer // ends a run of refusals
	txSize        int         // bytes that its open transactions hold
	opened        bool        // the event exchange would have been told of it, and not yet of its close
	posting       bool        // it has a place in Registry.posters
	hasJournalled bool        // some message of its own has gone to the journal
	onClose       func()
	published     int // bytes since the disk was last seen to keep up; only the reader uses it

	mu           sync.Mutex
	closed       bool
	consumers    int
	unacked      int
	borrowed     int      // how many more than its allowance it may have, from the broker's pool
	awaitingRoom waitList // in the socket's output
	awaitingAcks waitList // because the connection or the broker is at its limit of unacked deliveries
	confirms     confirms
}

func (r *Registry) newConnection(s ConnectionSpec) *Connection {
	c := &Connection{
		registry: r, env: r.env, user: s.User, rights: rights{user: s.User}, peer: s.Peer, reserve: s.Reserve, client: s.Client, who: s.Client.actor(s.User.Name),
		since: time.Now(), ackByID: s.AckByID, lacksRelease: s.LacksRelease, uncounted: s.UncountedRequeue, channels: map[*Channel]struct{}{},
	}
	c.confirms = confirms{conn: c, ordered: s.OrderedConfirms, late: s.LateConfirms}
	c.actor.Owner, c.actor.Rights, c.actor.Defaults = c, &c.rights, s.Lifecycle
	c.actor.Effects = r.env.NewEffects(&c.who)
	return c
}

// User returns who signed in.
func (c *Connection) User() *auth.User { return c.user }

// AutoAcks reports whether the client has ever asked for messages that it need not ack. Closing its connection could lose some.
func (c *Connection) AutoAcks() bool { return c.autoAcks.Load() }

// VHost returns a virtual host that the connection's user has a permission in.
func (c *Connection) VHost(name string) (*topology.VHost, error) {
	v := c.registry.hosts.Find(name)
	if v == nil {
		return nil, c.registry.hosts.NotFound(name)
	}
	if err := c.rights.allowVHost(name); err != nil {
		return nil, err
	}
	return v, nil
}

// Enter ties the connection to one virtual host, so that erasing that closes it.
func (c *Connection) Enter(name string) (*topology.VHost, error) {
	v, err := c.VHost(name)
	if err != nil {
		return nil, err
	}
	return v, c.registry.enter(c, v)
}

// Do runs work as the connection, then applies what it published and acked,
// and flushes the output. A panic becomes an error that closes the connection.
func (c *Connection) Do(work func() error) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	err := fault.Contain(c.env.Logger, func() error {
		err := work()
		c.applyBatch()
		c.peer.Flush()
		return err
	})
	if errors.Is(err, fault.ErrPanicked) {
		// What it had acked or given back, and what others are to be sent, must not hang.
		c.contain(c.Apply)
		c.endPosting()
		c.batch, c.actor.Effects = nil, c.env.NewEffects(&c.who)
	}
	return err
}

// doUnasked is Do for work that the client did not ask for, so that nobody waits for its error.
func (c *Connection) doUnasked(work func()) {
	err := c.Do(func() error {
		work()
		return nil
	})
	if err != nil {
		c.peer.Interrupt(err)
	}
}

// contain runs work for the connection on a goroutine that may be another's.
// A panic then closes this connection, and not the one whose goroutine it is.
func (c *Connection) contain(work func()) {
	err := fault.Contain(c.env.Logger, func() error {
		work()
		return nil
	})
	if err != nil {
		c.peer.Interrupt(err)
	}
}

// Disconnect closes the connection with an operator's reason.
func (c *Connection) Disconnect(reason string) {
	c.peer.Interrupt(fault.New(fault.ConnectionForced, "%s", reason))
}

// Interrupt asks for the connection to be closed with this error. Any goroutine may call it, under any lock.
func (c *Connection) Interrupt(cause error) { c.peer.Interrupt(cause) }

// Interrupted is closed once the connection is about to be.
func (c *Connection) Interrupted() <-chan struct{} { return c.peer.Interrupted() }

// OnClose sets what is called inside Do once the connection has released all that it held, even after a panic.
func (c *Connection) OnClose(f func()) { c.onClose = f }

// Close closes the channels and releases the exclusive queues. It is called
// inside Do. Calling it again does nothing.
func (c *Connection) Close() {
	if f := c.onClose; f != nil {
		c.onClose = nil
		defer f()
	}
	c.Apply()
	if c.env.Gate.Stopping() {
		c.confirms.drainFor(time.Second)
	}
	c.mu.Lock()
	c.closed = true // or one channel's requeued messages would go to the next
	c.mu.Unlock()
	for ch := range c.channels {
		ch.Close()
	}
	if !c.env.Gate.Stopping() { // A2
		c.actor.ReleaseQueues()
	}
	c.announceClosed()
	c.env.Alarm.Forget((*alarmListener)(c))
	c.registry.remove(c)
}

// closeForbiddenChannels closes those with a consumer that the user could no longer start.
func (c *Connection) closeForbiddenChannels() {
	for ch := range c.channels {
		if links, ok := ch.out.(LinkOutput); ok {
			links.RightsChanged()
			continue
		}
		if _, takesChunks := ch.out.(ChunkOutput); takesChunks {
			ch.endForbiddenStreams()
			continue
		}
		for _, k := range ch.Consumers() {
			err := c.rights.allow(auth.Read, k.queue.Label())
			needsNoRight := k == ch.replyConsumer && c.rights.allowVHost(k.VHost()) == nil
			if err != nil && !needsNoRight {
				ch.fail(err)
				break
			}
		}
	}
}
