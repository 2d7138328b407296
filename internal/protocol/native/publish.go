package native

import (
	"crypto/rand"
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// The status texts of a publish that did not fail.
const (
	statusConfirmed = "confirmed"
	statusHeld      = "awaiting commit"
)

// messageIDs makes ids from 80 random bits and a count, which is unique enough
// and cheaper than new random bits for each message.
type messageIDs struct {
	text []byte
	last uint64
}

// next returns an id that is valid until the next call.
func (ids *messageIDs) next() []byte {
	const random = 16 // characters of five bits
	const digits = "0123456789abcdefghijklmnopqrstuvwxyz"
	const base = uint64(len(digits))
	ids.last++
	switch {
	case ids.text == nil:
		ids.text = []byte(rand.Text())
	case ids.last%base != 0: // only the last digit changes
		ids.text[len(ids.text)-1] = digits[ids.last%base]
		return ids.text
	}
	ids.text = strconv.AppendUint(append(ids.text[:random], '-'), ids.last, len(digits))
	return ids.text
}

// A burst is what the publishes of one read share.
type burst struct {
	vhost   *topology.VHost // of the last, if no other kind of request has come since
	tickets tickets
	stored  []byte // room for one's properties, in AMQP's form
}

// end leaves an idle connection with little memory, and has the next read check its access again.
func (b *burst) end() {
	b.vhost, b.tickets = nil, tickets{}
	if cap(b.stored) > 1<<10 {
		b.stored = nil
	}
}

// publish serves a publish. An error closes the connection.
func (c *connection) publish(p *publication) error {
	if err := checkIDSizes(len(p.reqID), len(p.channelID)); err != nil {
		return err
	}
	if s := &p.properties; len(s.MessageID) == 0 {
		s.MessageID, s.Flags = c.ids.next(), s.Flags|message.HasMessageID
	}
	t := c.burst.tickets.issue(p)
	held, err := c.route(p, t)
	if held && !t.noResponse || err != nil { // no receipt will come, so the answer is due now
		c.Append(func(b []byte) []byte { return appendConfirm(b, string(p.channelID), t, statusHeld, err) })
	}
	return nil
}

// locatePublish is [connection.locate], without the locks of finding the same virtual host again.
func (c *connection) locatePublish(p *publication) (ch *channel, v *topology.VHost, err error) {
	ch, v = c.channels[string(p.channelID)], c.burst.vhost
	if ch == nil || v == nil || v.Name() != string(p.vhost) {
		ch, v, err = c.locate(string(p.channelID), string(p.vhost))
		c.burst.vhost = v
	}
	return ch, v, err
}

// route hands a message to the broker, and reports whether a transaction holds it.
func (c *connection) route(p *publication, t ticket) (held bool, err error) {
	ch, v, err := c.locatePublish(p)
	switch {
	case err != nil:
		return false, err
	case len(p.producerTag) > maxShort:
		return false, tooLong("a producer_tag", len(p.producerTag))
	case len(p.body) > c.maxBody:
		return false, refuse(contentTooLarge, "a body of %d bytes is over the limit of %d", len(p.body), c.maxBody)
	case p.choice < 0 || p.choice > pb.DeliveryChoice_DELIVERY_CHOICE_PULL:
		return false, fault.New(fault.PreconditionFailed, "delivery choice %d is not any, push or pull", p.choice)
	}
	if err := c.core.CheckUnblocked(); err != nil {
		return false, err
	}
	c.burst.stored, err = p.appendStored(c.burst.stored[:0])
	if err != nil {
		return false, err
	}
	m, err := ch.core.NewMessage(&session.Draft{
		Exchange: p.exchange, RoutingKey: p.routingKey, Properties: c.burst.stored,
		BodySize: uint64(len(p.body)), Kind: message.Kind(p.choice),
	})
	if err != nil {
		return false, err
	}
	options := session.PublishOptions{MustRoute: true}
	held = ch.core.Transactional()
	if !held {
		options = t.options()
	}
	return held, ch.core.Publish(v, m.AppendBody(p.body, 0), options)
}
