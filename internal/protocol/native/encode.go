package native

import (
	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// appendMessage cannot fail: that takes a string which is not UTF-8, and each
// one here was decoded from a request, checked by the broker, or is the text of a refusal.
func appendMessage(b []byte, m proto.Message) []byte {
	b, _ = proto.MarshalOptions{}.MarshalAppend(b, m)
	return b
}

func appendFrame(b []byte, e *pb.BrokerEnvelope) []byte {
	out := appendMessage(frame.Begin(b), e)
	frame.End(out[len(b):])
	return out
}

func (c *connection) send(e *pb.BrokerEnvelope) {
	c.Append(func(b []byte) []byte { return appendFrame(b, e) })
}

func (c *connection) respond(r *pb.Response, err error) {
	setOutcome(r, err)
	c.send(&pb.BrokerEnvelope{Kind: &pb.BrokerEnvelope_Response{Response: r}})
}

func setOutcome(r *pb.Response, err error) {
	r.Ok, r.Code, r.Reason = err == nil, 0, ""
	if err != nil {
		refusal := refusalOf(err)
		r.Code, r.Reason = uint32(refusal.code), refusal.Error()
	}
}

// pulledDelivery returns the Delivery for a PullResult.
func pulledDelivery(channelID string, d session.Delivery) *pb.Delivery {
	m := d.Head()
	return &pb.Delivery{
		ChannelId: channelID, DeliveryTag: d.Tag, Redelivered: d.Redelivered, ExchangeName: m.Exchange(), RoutingKey: m.RoutingKey(),
		Properties: protoProperties(m.Properties()), Choice: pb.DeliveryChoice(m.Kind()), Pulled: true, Body: d.Body(),
	}
}

// appendDelivery appends a Delivery's frame, whose body may be sent from where it is.
func (ch *channel) appendDelivery(b []byte, consumerTag string, pulled bool, d session.Delivery) []byte {
	body := d.Body()
	head := deliveryHead{ch.id, consumerTag, d.Tag, d.Redelivered, pulled}
	return ch.conn.AppendBody(head.append(b, d.Head(), len(body)), body)
}

// A deliveryHead is what a Delivery has beside its message.
type deliveryHead struct {
	channelID, consumerTag string
	tag                    uint64
	redelivered, pulled    bool
}

// append appends the frame up to the bytes of the body.
func (h *deliveryHead) append(b []byte, m message.Message, bodySize int) []byte {
	b, start := frame.BeginEnvelope(b, frame.Delivery)
	b = frame.AppendString(b, 1, h.channelID)
	b = frame.AppendString(b, 2, h.consumerTag)
	b = frame.AppendUint(b, 3, h.tag)
	b = frame.AppendBool(b, 4, h.redelivered)
	if exchange := m.Exchange(); len(exchange) > 0 {
		b = frame.AppendBytes(b, 5, exchange)
	}
	b = frame.AppendBytes(b, 6, m.RoutingKey())
	properties := m.Properties()
	b, propertiesStart := frame.BeginMessage(b, 7)
	b = frame.EndMessage(appendProperties(b, &properties), propertiesStart, 0)
	if m.Kind() != message.Any {
		b = frame.AppendUint(b, 8, uint64(m.Kind()))
	}
	b = frame.AppendBool(b, 9, h.pulled)
	return frame.EndEnvelope(b, start, bodySize)
}

// appendConfirm appends the response to a publish. The reason of a failure takes the place of its status.
func appendConfirm(b []byte, channelID string, t ticket, status string, err error) []byte {
	b, start := frame.BeginEnvelope(b, frame.Response)
	b = frame.AppendString(b, 1, t.reqID())
	b = frame.AppendString(b, 2, channelID)
	b = frame.AppendBool(b, 3, err == nil)
	blocked := false
	if err != nil {
		refusal := refusalOf(err)
		status, blocked = refusal.Error(), refusal.code == resourceError
		b = frame.AppendUint(b, 4, uint64(refusal.code))
		b = frame.AppendString(b, 5, status)
	}
	b, result := frame.BeginMessage(b, 6)
	b = frame.AppendString(b, 1, t.producerTag())
	b = frame.AppendString(b, 2, t.msgID())
	b = frame.AppendString(b, 3, status)
	b = frame.AppendBool(b, 4, blocked)
	return frame.EndEnvelope(frame.EndMessage(b, result, 0), start, 0)
}
