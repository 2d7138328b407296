package stomp

import (
	"strconv"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
)

// appendDeliveryID adds a header that names a delivery. Its session keeps the late ack
// of a client that has reconnected from settling another message. It needs no escape.
func (c *connection) appendDeliveryID(b []byte, header string, tag uint64) []byte {
	b = append(append(append(append(b, header...), ':'), c.session...), '-')
	return append(strconv.AppendUint(b, tag, 10), '\n')
}

// deliveryTag takes the header of any version, since some clients send another's.
func (c *connection) deliveryTag(h *frame.Head) (tag uint64, id []byte, err error) {
	own, other := headerID, headerMessageID
	if c.version < frame.V12 {
		own, other = other, own
	}
	id, ok := h.Get(own)
	if !ok {
		id, ok = h.Get(other)
	}
	if !ok {
		return 0, nil, refuse("Missing "+own, "%s must include the header '%s'", h.Command, own)
	}
	if rest, _ := cutPrefix(id, c.session); len(rest) > 0 && rest[0] == '-' {
		if tag, err := strconv.ParseUint(string(rest[1:]), 10, 64); err == nil {
			return tag, id, nil
		}
	}
	return 0, nil, refuse("Invalid header", "%s is not the id of a message that was delivered on this connection", quote(id))
}

// settle serves ACK and NACK.
func (c *connection) settle(h *frame.Head) error {
	tag, id, err := c.deliveryTag(h)
	if err != nil {
		return err
	}
	outcome, err := outcomeOf(h)
	if err != nil {
		return err
	}
	t, err := c.transactionOf(h)
	switch {
	case err != nil:
		return err
	case t == nil:
		err = c.channel.SettleCovered(tag, outcome)
	default:
		err = t.Hold(func() error { return c.channel.SettleCovered(tag, outcome) })
	}
	if err != nil && fault.Of(err).Kind == fault.PreconditionFailed {
		return fault.New(fault.PreconditionFailed, "%v: the message %s is settled already, or its subscription has ack:auto", err, quote(id))
	}
	return err
}

func outcomeOf(h *frame.Head) (session.Outcome, error) {
	if h.Command == frame.Ack {
		return session.Ack, nil
	}
	requeue, err := flag(h, "requeue", true)
	if requeue {
		return session.Requeue, err
	}
	return session.Reject, err
}
