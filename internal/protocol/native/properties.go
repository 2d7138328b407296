package native

import (
	"math"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// maxShort is the size of AMQP's short string, and of this protocol's ids and tags.
const maxShort = 255

func tooLong(what string, size int) error {
	return fault.New(fault.PreconditionFailed, "%s is at most %d bytes, not %d", what, maxShort, size)
}

// The three lists that follow have the short-string properties in one order.
var shortProperties = [...]struct {
	name string
	flag message.Flags
}{
	{"content_type", message.HasContentType}, {"content_encoding", message.HasContentEncoding},
	{"correlation_id", message.HasCorrelationID}, {"reply_to", message.HasReplyTo},
	{"expiration", message.HasExpiration}, {"message_id", message.HasMessageID}, {"type", message.HasType},
	{"user_id", message.HasUserID}, {"app_id", message.HasAppID}, {"cluster_id", message.HasClusterID},
}

type shortFields [len(shortProperties)]*[]byte

func storedShorts(p *message.Properties) shortFields {
	return shortFields{&p.ContentType, &p.ContentEncoding, &p.CorrelationID, &p.ReplyTo, &p.Expiration, &p.MessageID, &p.Type, &p.UserID, &p.AppID, &p.ClusterID}
}

func wireShorts(p *pb.Properties) shortFields {
	return shortFields{&p.ContentType, &p.ContentEncoding, &p.CorrelationId, &p.ReplyTo, &p.Expiration, &p.MessageId, &p.Type, &p.UserId, &p.AppId, &p.ClusterId}
}

func flagIf(present bool, flag message.Flags) message.Flags {
	if present {
		return flag
	}
	return 0
}

// flagShorts marks the short strings that are not nil as present.
func flagShorts(p *message.Properties) {
	for i, short := range storedShorts(p) {
		p.Flags |= flagIf(*short != nil, shortProperties[i].flag)
	}
}

// appendStored appends a client's properties in the broker's form, which is AMQP's.
func (p *publication) appendStored(b []byte) ([]byte, error) {
	s := &p.properties
	if max(p.deliveryMode, p.priority) > math.MaxUint8 {
		return nil, fault.New(fault.PreconditionFailed, "the properties delivery_mode and priority are each at most %d", math.MaxUint8)
	}
	s.DeliveryMode, s.Priority = uint8(p.deliveryMode), uint8(p.priority)
	if p.headers != nil {
		headers, err := tableOf(p.headers)
		if err != nil {
			return nil, err
		}
		s.SetHeaders(headers)
	}
	b = s.Append(b)
	if len(b) <= maxShort { // so none of them is too long
		return b, nil
	}
	for i, short := range storedShorts(s) {
		if len(*short) > maxShort {
			return nil, tooLong("the property "+shortProperties[i].name, len(*short))
		}
	}
	return b, nil
}

// appendProperties appends the fields of a Properties. A short string is nil only if it is absent.
func appendProperties(b []byte, p *message.Properties) []byte {
	b = frame.AppendBytes(b, 1, p.ContentType)
	b = frame.AppendBytes(b, 2, p.ContentEncoding)
	if p.Flags&message.HasHeaders != 0 {
		var start int
		b, start = frame.BeginMessage(b, 3)
		b = frame.EndMessage(appendMessage(b, protoTable(p.Headers)), start, 0)
	}
	if p.Flags&message.HasDeliveryMode != 0 {
		b = frame.AppendUint(b, 4, uint64(p.DeliveryMode))
	}
	if p.Flags&message.HasPriority != 0 {
		b = frame.AppendUint(b, 5, uint64(p.Priority))
	}
	b = frame.AppendBytes(b, 6, p.CorrelationID)
	b = frame.AppendBytes(b, 7, p.ReplyTo)
	b = frame.AppendBytes(b, 8, p.Expiration)
	b = frame.AppendBytes(b, 9, p.MessageID)
	if p.Flags&message.HasTimestamp != 0 {
		b = frame.AppendUint(b, 10, p.Timestamp)
	}
	b = frame.AppendBytes(b, 11, p.Type)
	b = frame.AppendBytes(b, 12, p.UserID)
	b = frame.AppendBytes(b, 13, p.AppID)
	return frame.AppendBytes(b, 14, p.ClusterID)
}

// protoProperties is appendProperties for generated code. The result aliases p.
func protoProperties(p message.Properties) *pb.Properties {
	out := new(pb.Properties)
	wire := wireShorts(out)
	for i, short := range storedShorts(&p) {
		*wire[i] = *short
	}
	if p.Flags&message.HasDeliveryMode != 0 {
		out.DeliveryMode = new(uint32(p.DeliveryMode))
	}
	if p.Flags&message.HasPriority != 0 {
		out.Priority = new(uint32(p.Priority))
	}
	if p.Flags&message.HasTimestamp != 0 {
		out.Timestamp = new(p.Timestamp)
	}
	if p.Flags&message.HasHeaders != 0 {
		out.Headers = protoTable(p.Headers)
	}
	return out
}
