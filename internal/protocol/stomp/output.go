package stomp

import (
	"errors"
	"strconv"
	"strings"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/stomp/frame"
)

// Each Append here is one frame, and so one message on a WebSocket. The original stompjs cannot
// join a frame from two messages, and confuses the acks of two frames that come in one.

// Deliver implements [session.Output].
func (c *connection) Deliver(k *session.Consumer, d session.Delivery) bool {
	return c.AppendDelivery(d.Size(), func(b []byte) []byte {
		head, body := d.Head(), d.Body()
		b = frame.AppendCommand(b, frame.Message)
		if id, ok := strings.CutPrefix(k.Tag(), tagWithID); ok {
			b = append(frame.AppendEscaped(append(b, headerSubscription+":"...), c.version, id), '\n')
		}
		b = appendDestination(b, c.version, head)
		b = c.appendDeliveryID(b, headerMessageID, d.Tag)
		if c.version == frame.V12 && !k.AutoAck() {
			b = c.appendDeliveryID(b, headerAck, d.Tag)
		}
		b = append(strconv.AppendBool(append(b, headerRedelivered+":"...), d.Redelivered), '\n')
		p := head.Properties()
		b = appendProperties(b, c.version, &p)
		return frame.AppendEnd(c.AppendBody(frame.AppendLength(b, len(body)), body))
	})
}

// Confirm implements [session.Output]. A message that reached no queue has its receipt, as it has its ack in AMQP.
func (c *connection) Confirm(receipts []session.Receipt) {
	for _, r := range receipts {
		if r.Err == nil || errors.Is(r.Err, session.ErrUnroutable) {
			c.sendReceipt(r.Memo)
			continue
		}
		// A client may take a receipt to cover all earlier frames, so none can follow.
		c.Append(func(b []byte) []byte {
			c.refused = true
			return b
		})
		c.Interrupt(refusalOf(r.Err).naming(headerReceiptID, r.Memo))
	}
}

func (c *connection) sendReceipt(id string) {
	c.Append(func(b []byte) []byte {
		if c.refused {
			return b
		}
		b = frame.AppendEscaped(append(frame.AppendCommand(b, frame.Receipt), headerReceiptID+":"...), c.version, id)
		return frame.AppendNoBody(append(b, '\n'))
	})
}

// Cancelled implements [session.Output]. Only an ERROR can tell the client, and that ends the connection.
func (c *connection) Cancelled(k *session.Consumer) {
	told := refuse("Server cancelled subscription", "the subscription has ended, because its queue %s was deleted or taken over", fault.Quote(k.Queue()))
	if id, ok := strings.CutPrefix(k.Tag(), tagWithID); ok {
		told = told.naming(headerSubscription, id)
	}
	c.Interrupt(told)
}

// Closed implements [session.Output].
func (c *connection) Closed(cause error) {
	c.closed = true
	c.Interrupt(refusalOf(cause))
}

// Return implements [session.Output]. No SEND is mandatory.
func (*connection) Return(message.Message, string) {}
