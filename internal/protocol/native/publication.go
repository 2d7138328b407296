package native

import (
	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// A publication is a BasicPublishRequest that points into the input. Nothing in it has been checked.
type publication struct {
	reqID, channelID, vhost []byte
	exchange, routingKey    []byte
	producerTag, body       []byte
	choice                  pb.DeliveryChoice
	noResponse              bool

	// The flags say what is present, but three properties have yet to be put in the broker's form.
	properties             message.Properties
	deliveryMode, priority uint32
	headers                *pb.Table
}

// read fills in a zero p from an envelope that holds a publish in the usual form; see [frame.Fields].
// For any other, and for one that [decoder.decode] would refuse, it reports false.
func (p *publication) read(envelope []byte, maxOverhead int) bool {
	var f frame.Fields
	if !f.Open(envelope, frame.Publish) {
		return false
	}
	p.reqID = f.Text(1)
	p.channelID = f.Text(2)
	p.vhost = f.Text(3)
	p.exchange = f.Text(4)
	p.routingKey = f.Bytes(5)
	properties := f.Bytes(6)
	p.choice = pb.DeliveryChoice(f.Uint(7))
	p.producerTag = f.Text(8)
	p.noResponse = f.Uint(9) != 0
	p.body = f.Bytes(frame.Body)
	return f.Done() && len(envelope)-len(p.body) <= maxOverhead && (len(properties) == 0 || p.readProperties(properties))
}

func (p *publication) readProperties(encoded []byte) bool {
	var f frame.Fields
	f.Start(encoded)
	s := &p.properties
	s.ContentType = f.Bytes(1)
	s.ContentEncoding = f.Bytes(2)
	headers := f.Bytes(3)
	s.Flags |= flagIf(f.HasUint(4), message.HasDeliveryMode)
	p.deliveryMode = uint32(f.Uint(4))
	s.Flags |= flagIf(f.HasUint(5), message.HasPriority)
	p.priority = uint32(f.Uint(5))
	s.CorrelationID = f.Bytes(6)
	s.ReplyTo = f.Bytes(7)
	s.Expiration = f.Bytes(8)
	s.MessageID = f.Bytes(9)
	s.Flags |= flagIf(f.HasUint(10), message.HasTimestamp)
	s.Timestamp = f.Uint(10)
	s.Type = f.Bytes(11)
	s.UserID = f.Bytes(12)
	s.AppID = f.Bytes(13)
	s.ClusterID = f.Bytes(14)
	flagShorts(s)
	if headers == nil || !f.Done() {
		return f.Done()
	}
	const enclosing = 3 // the envelope, the request and its properties
	p.headers = new(pb.Table)
	return proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: maxNesting - enclosing}.Unmarshal(headers, p.headers) == nil
}

// publicationOf is for a publish that generated code has read.
func publicationOf(r *pb.BasicPublishRequest) *publication {
	p := &publication{
		reqID: []byte(r.ReqId), channelID: []byte(r.ChannelId), vhost: []byte(r.VhostName),
		exchange: []byte(r.ExchangeName), routingKey: r.RoutingKey, producerTag: []byte(r.ProducerTag), body: r.Body,
		choice: r.Choice, noResponse: r.NoResponse,
	}
	wire, s := r.Properties, &p.properties
	if wire == nil {
		return p
	}
	stored := storedShorts(s)
	for i, short := range wireShorts(wire) {
		*stored[i] = *short
	}
	p.deliveryMode, p.priority, p.headers, s.Timestamp = wire.GetDeliveryMode(), wire.GetPriority(), wire.Headers, wire.GetTimestamp()
	s.Flags = flagIf(wire.DeliveryMode != nil, message.HasDeliveryMode) | flagIf(wire.Priority != nil, message.HasPriority) |
		flagIf(wire.Timestamp != nil, message.HasTimestamp)
	flagShorts(s)
	return p
}
