package pubsub

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/auth"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// This file is what an operator sees of sessions, and does to them.

// A Session is one that an operator can look at. It may end at any time.
type Session struct{ state *state }

// knownHost returns nil if no client has used the virtual host.
func (s *Service) knownHost(v *topology.VHost) *host {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hosts[v]
}

// InUse reports whether any virtual host has had a client, or has stored something for one.
func (s *Service) InUse() bool { return len(s.allHosts()) > 0 }

// Sessions returns those of a virtual host, in order of client id.
func (s *Service) Sessions(v *topology.VHost) (all []Session) {
	h := s.knownHost(v)
	if h == nil {
		return nil
	}
	for _, one := range h.allSessions() {
		if one.user() != "" {
			all = append(all, Session{one})
		}
	}
	slices.SortFunc(all, func(a, b Session) int { return cmp.Compare(a.ClientID(), b.ClientID()) })
	return all
}

// FindSession returns that of a client id.
func (s *Service) FindSession(v *topology.VHost, clientID string) (Session, error) {
	if h := s.knownHost(v); h != nil {
		if found, user := h.find(clientID); user != "" {
			return Session{found}, nil
		}
	}
	return Session{}, noSession(v, clientID)
}

func noSession(v *topology.VHost, clientID string) error {
	return fault.New(fault.NotFound, "no MQTT session %s in vhost %s", fault.Quote(clientID), fault.Quote(v.Name()))
}

// ClientID returns the session's name in its virtual host.
func (s Session) ClientID() string { return s.state.clientID }

// QueueName returns that of its queue for QoS 1 and 2, which need not exist.
func (s Session) QueueName() string { return s.state.queueName(1) }

// SessionDetails describe a session.
type SessionDetails struct {
	VHost, ClientID, User string
	Connection            *session.Connection // nil while its client is away
	Lasting               bool                // it outlives its connection
	Expiry                uint32              // in seconds, or Never
	LeftAt, EndsAt        time.Time           // zero if its client is connected; EndsAt also if it never ends
	WillTopic             string              // "" for none
	Subscriptions         int
	Queues                []string // its own that exist
	Messages              int      // in those
}

// Details describes the session.
func (s Session) Details() SessionDetails {
	one, h := s.state, s.state.host
	h.mu.Lock()
	holder := one.holder
	h.mu.Unlock()
	one.mu.Lock()
	r, subscriptions := one.record, len(one.subscriptions.byText)
	one.mu.Unlock()

	d := SessionDetails{VHost: h.vhost.Name(), ClientID: one.clientID, User: r.User, Lasting: r.Expiry > 0, Expiry: r.Expiry, Subscriptions: subscriptions}
	if r.LeftAt == 0 {
		d.Connection = holder
	} else {
		d.LeftAt = h.env.Clock.Wall(r.LeftAt)
		if end := r.after(r.Expiry); end != math.MaxInt64 {
			d.EndsAt = h.env.Clock.Wall(end)
		}
	}
	if will, err := message.Parse(r.Will); err == nil {
		d.WillTopic = swapped(will.RoutingKey())
	}
	for qos := range uint8(2) {
		if q := h.vhost.FindQueue(one.queueName(qos)); q != nil {
			d.Queues, d.Messages = append(d.Queues, q.Name()), d.Messages+q.Stats().Messages
		}
	}
	return d
}

// SubscriptionDetails describe a subscription.
type SubscriptionDetails struct {
	Filter, Queue string
	Options
}

// Subscriptions returns the session's, in order of filter.
func (s Session) Subscriptions() (all []SubscriptionDetails) {
	s.state.mu.Lock()
	defer s.state.mu.Unlock()
	for _, sub := range s.state.subscriptions.all() {
		all = append(all, SubscriptionDetails{sub.filter.Text, s.state.bindingOf(sub).Destination, sub.Options})
	}
	return all
}

var errEndedByOperator = fault.New(fault.ConnectionForced, "an operator has ended the session")

// EndSession closes a session's connection, if it has one, and ends it durably. That needs the
// right to delete its queues. It is called inside [session.Connection.Do].
func (s *Service) EndSession(by *session.Connection, v *topology.VHost, clientID string) (err error) {
	found, err := s.FindSession(v, clientID)
	if err != nil {
		return err
	}
	allow := func(qos uint8) error { return by.In(v).AllowQueue(auth.Configure, found.state.queueName(qos)) }
	if err := cmp.Or(allow(0), allow(1)); err != nil {
		return err
	}
	held, err := found.state.host.hold(clientID, by, errEndedByOperator, func(*state, string) error { return nil })
	if err != nil {
		return err
	}
	defer held.letGo(nil)
	fx := s.env.NewEffects(by.Actor())
	defer fx.Run()
	if err := held.end(events.ByRequest, &fx); err != nil {
		return err
	}
	return by.AwaitJournal()
}

// Totals are the figures of all virtual hosts together.
type Totals struct {
	Connected, Absent, Subscriptions int
	Retained                         int
	SessionMemory, RetainedMemory    Usage
}

// A Usage is bytes of a limit.
type Usage struct{ Used, Limit int64 }

// Totals counts what there is now.
func (s *Service) Totals() Totals {
	t := Totals{
		SessionMemory:  Usage{s.sessionPool.Limit - s.sessionPool.Left(), s.sessionPool.Limit},
		RetainedMemory: Usage{s.retainedPool.Limit - s.retainedPool.Left(), s.retainedPool.Limit},
	}
	for _, h := range s.allHosts() {
		for _, one := range h.allSessions() {
			one.addTo(&t)
		}
		h.retained.mu.Lock()
		t.Retained += h.retained.count
		h.retained.mu.Unlock()
	}
	return t
}

func (s *state) addTo(t *Totals) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.Subscriptions += len(s.subscriptions.byText)
	switch {
	case !s.exists:
	case s.record.LeftAt == 0:
		t.Connected++
	default:
		t.Absent++
	}
}
