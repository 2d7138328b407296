package native

import (
	"cmp"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// maxNesting is in messages. A level of a table takes three, and the rest leaves
// a table that is only a little too deep to the refusal that says so.
const maxNesting = 4 * field.MaxDepth

// A decoder turns frames into envelopes, each valid until the next.
// Most publishes do not come here, but to [publication.read].
type decoder struct {
	envelope pb.ClientEnvelope
	kind     pb.ClientEnvelope_Ack
	ack      pb.BasicAckRequest
}

// decode refuses a frame that has more than maxOverhead bytes beside a body.
// Decoded fields take many times their size, so that is checked first.
func (d *decoder) decode(contents []byte, maxOverhead int) (*pb.ClientEnvelope, error) {
	if len(contents) <= min(maxOverhead, maxShort) && d.readAck(contents) { // short, since its names are kept
		return &d.envelope, nil
	}
	before, body, after, isPublish := splitPublish(contents)
	if size := len(contents) - len(body); size > maxOverhead {
		return nil, refuse(contentTooLarge, "a request takes %d bytes apart from any body, and the limit is %d", size, maxOverhead)
	}
	options := proto.UnmarshalOptions{Merge: true, DiscardUnknown: true, RecursionLimit: maxNesting}
	var err error
	d.envelope.Kind = nil
	if isPublish {
		r := new(pb.BasicPublishRequest)
		options.RecursionLimit-- // for the envelope
		err = cmp.Or(options.Unmarshal(before, r), options.Unmarshal(after, r))
		d.envelope.Kind, r.Body = &pb.ClientEnvelope_Publish{Publish: r}, body
	} else {
		err = options.Unmarshal(contents, &d.envelope)
	}
	if err != nil {
		return nil, refuse(syntaxError, "a frame does not hold a ClientEnvelope: %v", err)
	}
	return &d.envelope, nil
}

// readAck reads an ack by delivery tag, if it is in the usual form; see [frame.Fields].
func (d *decoder) readAck(envelope []byte) bool {
	var f frame.Fields
	if !f.Open(envelope, frame.Ack) {
		return false
	}
	r := &d.ack
	frame.Reuse(&r.ReqId, f.Text(1))
	frame.Reuse(&r.ChannelId, f.Text(2))
	frame.Reuse(&r.VhostName, f.Text(3))
	r.DeliveryTag = f.Uint(7)
	r.Multiple = f.Uint(8) != 0
	r.NoResponse = f.Uint(9) != 0
	d.envelope.Kind, d.kind.Ack = &d.kind, r
	return f.Done()
}

// release lets go of the last request, and of the input buffer with it.
func (d *decoder) release() { d.envelope.Kind = nil }

// splitPublish cuts the body's field out of an envelope that holds one publish
// and nothing else, so that the body is not copied.
func splitPublish(contents []byte) (before, body, after []byte, ok bool) {
	number, kind, n := protowire.ConsumeTag(contents)
	if number != protowire.Number(frame.Publish) || kind != protowire.BytesType {
		return nil, nil, nil, false
	}
	request, size := protowire.ConsumeBytes(contents[n:])
	if n+size != len(contents) {
		return nil, nil, nil, false
	}
	before = request
	for at := 0; at < len(request); {
		number, kind, n := protowire.ConsumeTag(request[at:])
		if n < 0 || kind == protowire.StartGroupType {
			return nil, nil, nil, false
		}
		size := protowire.ConsumeFieldValue(number, kind, request[at+n:])
		if size < 0 {
			return nil, nil, nil, false
		}
		if number == protowire.Number(frame.Body) && kind == protowire.BytesType { // of several, the last counts
			body, _ = protowire.ConsumeBytes(request[at+n:])
			before, after = request[:at], request[at+n+size:]
		}
		at += n + size
	}
	return before, body, after, true
}

// count returns a client's number as an int, which may have only 32 bits.
func count(n uint32) int { return int(min(n, math.MaxInt32)) }
