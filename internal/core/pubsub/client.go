package pubsub

import (
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/session"
)

// An Output writes to a client. Any goroutine may call it, under the broker's locks, but never two at once.
type Output interface {
	// Send does not keep d.
	Send(d *Delivery) Sent
	// Answer sends acknowledgements, in order. Each receipt's ID is from [Step.Of], and its error may be a refusal.
	Answer(receipts []session.Receipt)
}

// Sent is what became of a delivery.
type Sent uint8

// The results of [Output.Send].
const (
	Written  Sent = iota
	NoRoom        // [session.Connection.Resume] follows
	TooLarge      // for what the client has said that it takes
)

// A Step is a kind of acknowledgement. Its value is that of its packet's type.
type Step uint8

// The steps: the one of QoS 1, and the three of QoS 2.
const (
	Accepted Step = iota + 4
	Received
	Released
	Completed
)

// Of returns the id of a receipt.
func (s Step) Of(packetID uint16) uint64 { return uint64(s)<<16 | uint64(packetID) }

// StepOf undoes [Step.Of].
func StepOf(r session.Receipt) (s Step, packetID uint16) { return Step(r.ID >> 16), uint16(r.ID) }

// A Client is a connection that holds a session.
type Client struct {
	host    *host
	session *state
	conn    *session.Connection
	scope   session.Scope
	channel *session.Channel
	out     Output
	window  int

	// Under the connection's turn.
	hasWill   bool // it has been accepted, and has not withdrawn the one that it may have
	newExpiry *uint32
	claimed   [2]bool              // its session's queues, by QoS
	consumers [2]*session.Consumer // of those
	key       []byte               // room for the publish at hand
	origin    message.Origin
	unstored  []uint16 // of session.received: those whose messages are still in the connection's batch
	arrived   []uint16 // QoS 2 deliveries that the client has just said it has
	inherited int      // releases from earlier connections that it has yet to complete
	answers   []session.Receipt
	unsent    []*subscription // that are owed retained messages

	// Under session.mu.
	flights      map[uint16]flight
	lastSharedID uint16
	stored       storedPart
	delivery     Delivery // room for the one at hand
	warnedOfSize bool
}

// withEffects runs work, after all that the client has asked for so far, and then what follows from it.
func (c *Client) withEffects(work func(*queue.Effects) error) error {
	c.conn.Apply()
	fx := c.host.env.NewEffects(c.conn.Actor())
	defer fx.Run()
	return work(&fx)
}

// Flush follows the last request of each read. It answers those that have gathered.
func (c *Client) Flush() error {
	err := c.releaseArrived()
	c.sendAnswers()
	return err
}

// answer adds an acknowledgement that no publish's receipt stands for.
func (c *Client) answer(step Step, packetID uint16, refusal error) {
	c.answers = append(c.answers, session.Receipt{ID: step.Of(packetID), Err: refusal})
}

// sendAnswers has them wait for the journal, if that holds the session: each may speak of a row that has just come or gone.
func (c *Client) sendAnswers() {
	if len(c.answers) > 0 {
		c.channel.Answer(c.session.record.Durable, c.answers...)
		c.answers = c.answers[:0]
	}
}
