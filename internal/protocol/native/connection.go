package native

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/native/frame"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// backlogCheck is how many publishes or acks pass between looks at the output.
const backlogCheck = 64

// A connection is one client's [driver.Codec].
type connection struct {
	*driver.Conn
	server *server

	// Fixed by the handshake.
	core                 *session.Connection // nil until the client has signed in
	maxBody, maxOverhead int

	channels map[string]*channel
	opened   uint32 // how many channels it has had
	closeID  string // the req_id of the request to close
	// The next frame, if it is not whole: how many bytes have come, and how many are needed.
	have, need int

	// Used again for each message, so that few are allocated.
	in    decoder
	burst burst
	ids   messageIDs
}

// nextFrame takes the next frame from input, and adds it to p.Used. If that frame
// is not whole, it sets p.Need instead.
func (c *connection) nextFrame(input []byte, p *driver.Progress) (contents []byte, err error) {
	input = input[p.Used:]
	need := frame.PrefixSize
	if len(input) >= need {
		size, limit := int64(be.Uint32(input)), int64(c.maxBody)+int64(c.maxOverhead)
		if size > limit {
			return nil, c.frameTooLarge(size, limit)
		}
		need += int(size)
	}
	if len(input) < need {
		p.Need, p.Unfinished = need, need > frame.PrefixSize
		if p.Unfinished && need != c.need {
			p.Began = need
		}
		c.have, c.need = len(input), need
		return nil, nil
	}
	c.have, c.need = 0, 0
	p.Used += need
	return input[frame.PrefixSize:need], nil
}

func (c *connection) frameTooLarge(size, limit int64) error {
	if c.core == nil {
		return refuse(contentTooLarge, "a frame of %d bytes is over the limit of %d before sign-in; this port speaks Leveret's native protocol", size, limit)
	}
	return refuse(contentTooLarge, "a frame of %d bytes is over the limit of %d", size, limit)
}

// Serve implements [driver.Codec].
func (c *connection) Serve(input []byte) (progress driver.Progress, err error) {
	defer c.in.release()
	defer c.burst.end()
	for n := 1; ; n++ {
		contents, err := c.nextFrame(input, &progress)
		if err != nil || progress.Need > 0 {
			return progress, err
		}
		var p publication
		if p.read(contents, c.maxOverhead) {
			if err := c.publish(&p); err != nil || n%backlogCheck == 0 && c.Backlogged() {
				return progress, err
			}
			continue
		}
		c.burst.vhost = nil // this request may erase it, or change the user's rights
		e, err := c.in.decode(contents, c.maxOverhead)
		if err != nil {
			return progress, err
		}
		if rest := input[progress.Used:]; len(rest) > 0 && e.GetPublish() == nil && e.GetAck() == nil {
			if served, used := c.serveDeclarations(e, rest); served {
				progress.Used += used
				return progress, nil
			}
		}
		if err := c.serve(e); err != nil {
			return progress, err
		}
		smallReply := e.GetPublish() != nil || e.GetAck() != nil
		if (!smallReply || n%backlogCheck == 0) && c.Backlogged() {
			return progress, nil
		}
	}
}

// Blocked implements [driver.Codec].
func (c *connection) Blocked(reason string) {
	c.sendBlocked(&pb.PublishingBlocked{Blocked: true, Reason: reason})
}

// Unblocked implements [driver.Codec].
func (c *connection) Unblocked() { c.sendBlocked(&pb.PublishingBlocked{}) }

func (c *connection) sendBlocked(notice *pb.PublishingBlocked) {
	c.send(&pb.BrokerEnvelope{Kind: &pb.BrokerEnvelope_PublishingBlocked{PublishingBlocked: notice}})
}

// Goodbye implements [driver.Codec].
func (c *connection) Goodbye(ending driver.Ending) driver.Farewell {
	switch {
	case ending.Kind == driver.ClientClosed:
		c.respond(&pb.Response{ReqId: c.closeID}, nil)
		return driver.Farewell{Then: driver.HalfClose}
	case ending.Kind == driver.Refused:
		return c.sendClosed(ending.Cause)
	case ending.Kind == driver.Silent:
		return c.sendClosed(fault.New(fault.ConnectionForced, "%v", ending.Cause))
	case ending.Kind == driver.HungUp && c.have > 0:
		return c.sendClosed(refuse(frameError, "the stream ended in a frame, after %d of its %d bytes", c.have, c.need))
	}
	return driver.Farewell{}
}

func (c *connection) sendClosed(cause error) driver.Farewell {
	refusal := refusalOf(cause)
	c.send(closedNotice(refusal))
	return driver.Farewell{Told: refusal, Then: driver.HalfClose}
}

func closedNotice(r *refusal) *pb.BrokerEnvelope {
	notice := &pb.ConnectionClosed{Code: uint32(r.code), Reason: r.Error()}
	return &pb.BrokerEnvelope{Kind: &pb.BrokerEnvelope_ConnectionClosed{ConnectionClosed: notice}}
}

// Refusal is the protocol's [driver.Refusal].
func Refusal(_ []byte, cause error) (reply []byte, need int) {
	return appendFrame(nil, closedNotice(refusalOf(cause))), 0
}
