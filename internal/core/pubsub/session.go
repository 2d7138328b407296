package pubsub

import (
	"errors"
	"math"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/durable"
	"github.com/leveret-mq/leveret/internal/core/events"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
)

// Never is the expiry of a session that has none.
const Never = math.MaxUint32

const (
	// These are RabbitMQ's names, which permissions and policies may rely on.
	queuePrefix, queueSuffixSize = "mqtt-subscription-", len("qos0")
	// MaxClientID is what leaves room for the names of a session's queues.
	MaxClientID = spec.MaxNameSize - len(queuePrefix) - queueSuffixSize

	// The memory that each takes beside its text.
	sessionCost, subscriptionCost, packetCost = 768, 192, 64

	// retryDelay is how long a session waits after it could not be ended.
	retryDelay = 5 * time.Second
)

// A state is an MQTT session. At any time at most one holds it: its client's connection, a timer or an operator.
//
//	vacant     it is held, and does not exist yet or any more
//	connected  exists, and LeftAt == 0
//	absent     exists, and its timer is set for its will or its end, unless it has neither
type state struct {
	host     *host
	clientID string

	// Under host.mu.
	held   chan struct{}       // nil while nobody holds it; closed when that ends
	holder *session.Connection // nil unless a client does
	timer  *time.Timer
	stale  bool // one of its queues has gone since it was last held

	// Only its holder changes the rest. It does so under mu, since deliveries and operators read it.
	mu            sync.Mutex
	exists        bool
	record        record
	row           durable.Row
	subscriptions subscriptions
	received      map[uint16]durable.Row // the ids of its client's QoS 2 messages, until they are released
	released      map[uint16]release
	unanswered    int // how many of those wait for their message to be sent again

	cost int // what it has been charged
}

// A release is a packet id of a QoS 2 delivery that the client may still hold.
type release struct {
	row durable.Row
	// number is 0 if the message will not be sent again. Otherwise the client left
	// before it answered, and this is the message's sequence number plus 1.
	number uint64
}

// queueName returns that of the queue for subscriptions of a QoS.
func (s *state) queueName(qos uint8) string {
	return queuePrefix + s.clientID + [...]string{"qos0", "qos1", "qos1"}[qos]
}

func (s *state) hasQueue(qos uint8) bool { return s.host.vhost.FindQueue(s.queueName(qos)) != nil }

func (s *state) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

func (s *state) charge(bytes int) {
	s.cost += bytes
	s.host.account.add(bytes)
}

func (s *state) admit(bytes int) error { return s.host.account.admit(bytes, "sessions") }

func (r *record) stored() bool { return r.Durable || r.Will != nil }

func (r *record) cost() int {
	if !r.stored() { // then the limit on connections bounds it
		return 0
	}
	return sessionCost + len(r.ClientID) + len(r.Will)
}

// setRecord changes the record, and stores it if need be.
func (s *state) setRecord(r record) (err error) {
	var row durable.Row
	if r.stored() {
		if row, err = s.host.addRow(sessionsTable, encode(r)); err != nil {
			return err
		}
	}
	return s.host.removeRow(sessionsTable, s.adoptRecord(r, row))
}

func (s *state) adoptRecord(r record, row durable.Row) (replaced durable.Row) {
	s.charge(r.cost() - s.record.cost())
	s.change(func() { replaced, s.record, s.row, s.exists = s.row, r, row, true })
	return replaced
}

// after returns the time that is so many seconds after its client left.
func (r *record) after(seconds uint32) int64 {
	if seconds == Never {
		return math.MaxInt64
	}
	return r.LeftAt + 1000*int64(seconds)
}

// nextEvent returns when an absent client's session must be looked at.
func (r *record) nextEvent() int64 {
	if r.Will != nil {
		return r.after(min(r.WillDelay, r.Expiry))
	}
	return r.after(r.Expiry)
}

// tend does what is due to an absent client's session. The caller holds it.
func (s *state) tend(fx *queue.Effects) error {
	switch now := fx.Now(); {
	case !s.exists || s.record.LeftAt == 0:
		return nil
	case s.lostItsQueues():
	case now < s.record.nextEvent():
		return nil
	case now < s.record.after(s.record.Expiry):
		return s.publishWill(fx)
	}
	return s.end(events.ByExpiry, fx)
}

// publishWill publishes the will, if there is one. Its publisher's rights were checked when it connected.
func (s *state) publishWill(fx *queue.Effects) error {
	if s.record.Will == nil {
		return nil
	}
	h, r := s.host, s.record
	m, err := message.Parse(r.Will)
	if err != nil {
		return err
	}
	m = append(message.Message(nil), m...) // an operator may be reading the record
	if NoteOf(m).Retain {
		m.Stamp(fx.Now())
		if err := h.retain(m); err != nil {
			h.env.Logger.Warn("an MQTT will is published, but not retained", "vhost", h.vhost.Name(), "client", s.clientID, "reason", err.Error())
		}
	}
	r.Will = nil
	var row durable.Row
	// With a row that says that it is published, so that a crash neither repeats nor loses it.
	h.vhost.PublishAccepted(m, func() { row, _, err = h.vhost.Tables().Add(sessionsTable, encode(r)) }, fx)
	return errors.Join(err, h.removeRow(sessionsTable, s.adoptRecord(r, row)))
}

// end ends the session, with its queues and their messages. The caller holds it.
//
// The queues go first, since a session whose queues are gone counts as ended. Then
// its own row goes, since a start drops the rows that belong to no session.
func (s *state) end(why events.Rule, fx *queue.Effects) error {
	h := s.host
	if s.record.Durable {
		if err := s.discardQueues(why, fx); err != nil {
			return err
		}
	}
	errs := []error{s.publishWill(fx)}
	errs = append(errs, h.removeRow(sessionsTable, s.row))
	for _, sub := range s.subscriptions.byText {
		errs = append(errs, h.removeRow(subscriptionsTable, sub.row))
		if sub.filter.shared {
			h.leaveGroup(sub.filter, fx)
		}
	}
	for _, row := range s.received {
		errs = append(errs, h.removeRow(receivedTable, row))
	}
	for _, r := range s.released {
		errs = append(errs, h.removeRow(releasedTable, r.row))
	}
	s.charge(-s.cost)
	s.change(func() {
		s.exists, s.record, s.row, s.subscriptions, s.received, s.released = false, record{}, 0, subscriptions{}, nil, nil
		s.unanswered = 0
	})
	return errors.Join(errs...)
}

func (s *state) discardQueues(why events.Rule, fx *queue.Effects) error {
	v := s.host.vhost
	return errors.Join(v.Discard(s.queueName(0), why, fx), v.Discard(s.queueName(1), why, fx))
}

// lostItsQueues reports whether an operator or a policy has deleted the queues that its subscriptions had.
func (s *state) lostItsQueues() bool {
	s.mu.Lock()
	hadSome := s.subscriptions.withQoS != [3]int{}
	s.mu.Unlock()
	return hadSome && !s.hasQueue(0) && !s.hasQueue(1)
}
