package pubsub

import (
	"cmp"
	"errors"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A ConnectSpec is what a client asks for when it connects.
type ConnectSpec struct {
	ClientID   string // at most MaxClientID bytes
	CleanStart bool
	Expiry     uint32 // how many seconds its session outlives the connection, or Never
	Will       *Publication
	WillDelay  uint32 // in seconds
	Window     int    // how many deliveries it may have to answer at once
	Output     Output
}

// Connect gives a connection its client's session, from whoever has it, and reports whether that existed.
// It and all methods of the client are called inside [session.Connection.Do]. [Client.Start] follows.
func (s *Service) Connect(conn *session.Connection, v *topology.VHost, asked ConnectSpec) (c *Client, resumed bool, err error) {
	h, err := s.hostOf(v)
	if err != nil {
		return nil, false, err
	}
	conn.SetClientID(swapped(asked.ClientID))
	c = &Client{host: h, conn: conn, scope: conn.In(v), out: asked.Output, window: min(asked.Window, maxWindow)}
	if c.channel, err = conn.OpenChannel(1, (*outlet)(c)); err != nil {
		return nil, false, err
	}
	next := record{ClientID: asked.ClientID, User: conn.User().Name, Expiry: asked.Expiry, WillDelay: asked.WillDelay}
	if asked.Will != nil {
		if next.Will, err = c.draftWill(asked.Will, asked.ClientID); err != nil {
			return nil, false, err
		}
	}
	if c.session, err = h.hold(asked.ClientID, conn, ErrTakenOver, c.mayTake); err != nil {
		return nil, false, err
	}
	conn.OnClose(c.leave)
	resumed, err = c.open(next, asked.CleanStart)
	return c, resumed, err
}

func (c *Client) draftWill(will *Publication, clientID string) ([]byte, error) {
	m, err := c.newMessage(will, []byte(clientID))
	if err != nil {
		return nil, err
	}
	return m, c.channel.Admit(c.host.vhost, m, false)
}

// mayTake lets one user disconnect another's client, or end its session, only if it could delete that session's queue.
func (c *Client) mayTake(s *state, user string) error {
	if user == c.conn.User().Name {
		return nil
	}
	return c.scope.AllowQueue(auth.Configure, s.queueName(1))
}

// open makes the held session this client's. It returns once that is stored: after a crash,
// an old session must not come back to a client that was told of a new one, and a will must not be missing.
func (c *Client) open(next record, cleanStart bool) (resumed bool, err error) {
	s := c.session
	wasDurable := s.record.Durable
	if err := c.withEffects(func(fx *queue.Effects) error { return c.clear(cleanStart, fx) }); err != nil {
		return false, err
	}
	// Queues with no session have come with definitions, such as RabbitMQ's.
	adopted := !s.exists && (s.hasQueue(0) || s.hasQueue(1))
	resumed = s.exists || adopted
	next.Durable = resumed || next.Expiry > 0
	if err := s.admit(next.cost() - s.record.cost()); err != nil && !resumed {
		return false, err
	}
	var found []*subscription
	if adopted {
		found = s.subscriptionsInBindings()
	}
	if resumed {
		if err := c.reclaim(found, s.record.User == next.User); err != nil {
			return false, err
		}
	}
	if err := s.begin(next, found); err != nil {
		return false, err
	}
	if err := s.releaseLost(); err != nil {
		return false, err
	}
	if wasDurable || next.stored() {
		err = c.conn.AwaitJournal()
	}
	if resumed && err == nil {
		err = c.replaceForeignBindings()
	}
	return resumed, err
}

// clear ends the session if it is over, or the client wants a new one.
func (c *Client) clear(cleanStart bool, fx *queue.Effects) error {
	s := c.session
	if err := s.tend(fx); err != nil {
		return err
	}
	if s.exists && cleanStart {
		if err := s.end(events.ByRequest, fx); err != nil {
			return err
		}
	}
	if !cleanStart || !s.hasQueue(0) && !s.hasQueue(1) {
		return nil
	}
	if err := cmp.Or(c.scope.AllowQueue(auth.Configure, s.queueName(0)), c.scope.AllowQueue(auth.Configure, s.queueName(1))); err != nil {
		return err
	}
	return s.discardQueues(events.ByRequest, fx)
}

// reclaim claims a session's queues, and makes what a crash or an operator has left missing of its subscriptions.
// Another user than the last needs the rights to all of them. The same user keeps what it has, as with any binding.
func (c *Client) reclaim(found []*subscription, sameUser bool) error {
	s := c.session
	for _, sub := range append(s.subscriptions.all(), found...) {
		if !sameUser {
			if err := c.scope.AllowBinding(s.bindingOf(sub)); err != nil {
				return err
			}
		}
	}
	for qos := range uint8(2) {
		if !s.hasQueue(qos) {
			continue
		}
		if err := c.checkConsumable(s.queueName(qos)); err != nil {
			return err
		}
		if err := c.declareOwnQueue(qos); err != nil {
			return err
		}
	}
	for _, sub := range s.subscriptions.all() {
		if err := c.repair(sub); err != nil {
			return err
		}
	}
	return nil
}

// repair also finds what would keep the subscription from being consumed, while the client can still be refused.
func (c *Client) repair(sub *subscription) error {
	name := c.session.bindingOf(sub).Destination
	if err := c.checkConsumable(name); err != nil {
		return err
	}
	if c.host.vhost.FindQueue(name) == nil {
		if err := c.declareQueueOf(sub); err != nil {
			return err
		}
	}
	return unlessRefused(c.bind(sub))
}

func unlessRefused(err error) error {
	if err != nil && fault.Of(err).Kind == fault.AccessRefused {
		return nil
	}
	return err
}

// Start follows the answer to the client. It sends again what the client had not answered, and then all else that waits.
func (c *Client) Start() error {
	c.hasWill = true
	c.resendReleases()
	s := c.session
	for qos := range uint8(2) {
		if s.record.Durable && s.hasQueue(qos) {
			if err := c.consumeOwn(qos); err != nil {
				return err
			}
		}
	}
	for _, sub := range s.subscriptions.all() {
		if sub.filter.shared {
			if err := c.consumeGroup(sub.filter); err != nil {
				return err
			}
		}
	}
	return nil
}

// Disconnect says that the client leaves in good order. expiry, unless nil, replaces the one that it connected with.
func (c *Client) Disconnect(withWill bool, expiry *uint32) {
	c.hasWill, c.newExpiry = withWill, expiry
}

// leave follows the close of the connection, which has requeued what was not acked.
func (c *Client) leave() {
	s, env := c.session, c.host.env
	var err error
	defer func() { s.letGo(err) }()
	if !s.exists || s.record.LeftAt != 0 { // it never became this client's
		return
	}
	r := s.record
	r.Expiry = *cmp.Or(c.newExpiry, &r.Expiry)
	if !c.hasWill {
		r.Will = nil
	}
	if r.Expiry > 0 {
		err = c.noteUnanswered()
	}
	s.change(func() { c.flights = nil })
	if env.Gate.Stopping() { // the next start goes on from here, when subscribers can be served again
		if !c.hasWill || c.newExpiry != nil {
			err = errors.Join(err, s.setRecord(r))
		}
		return
	}
	err = errors.Join(err, c.withEffects(func(fx *queue.Effects) error {
		r.LeftAt = fx.Now()
		failure := s.setRecord(r)
		if failure != nil { // it is absent all the same
			s.adoptRecord(r, s.row)
		}
		return errors.Join(failure, s.tend(fx))
	}))
}
