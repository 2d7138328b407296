package mqtt

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/core/broker"
	"github.com/leveret-mq/leveret/internal/core/pubsub"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	"github.com/leveret-mq/leveret/internal/protocol/driver"
	"github.com/leveret-mq/leveret/internal/protocol/mqtt/packet"
)

// backlogCheck is how many packets with small replies are served between two looks at the output.
const backlogCheck = 64

// A connection is one client's [driver.Codec].
//
//	shaking hands  core == nil
//	signed in      request != nil: the first call of Serve gets it its session
//	connected      accepted: the client has been sent its CONNACK
type connection struct {
	*driver.Conn
	broker    *broker.Broker
	maxPacket int

	// Fixed by the handshake.
	version      packet.Version // 0 until it is known
	core         *session.Connection
	vhost        *topology.VHost
	maxInput     int
	maxOutput    int // the client's Maximum Packet Size
	wantsReasons bool
	keepsSession bool // it has connected with an expiry above 0

	request  *request
	accepted bool
	client   *pubsub.Client
	arriving int // the size of the packet that is not whole yet, or 0
	in       intake
	out      output
}

// nextPacket returns the packet after p.Used, and its size. If that is not whole, it sets p.Need instead.
func (c *connection) nextPacket(input []byte, p *driver.Progress) (next packet.Packet, size int, err error) {
	input = input[p.Used:]
	next, size, err = packet.Cut(input)
	switch {
	case err != nil:
		return next, 0, err
	case size > c.maxInput:
		return next, 0, packet.Errorf(packet.PacketTooLarge, "%s has %d bytes, and the limit is %d", next.Type, size, c.maxInput)
	case size <= len(input):
		c.arriving = 0
		return next, size, nil
	}
	p.Need, p.Unfinished = size, len(input) > 0
	if size != c.arriving {
		p.Began = size
	}
	c.arriving = size
	return next, 0, nil
}

// Serve implements [driver.Codec].
func (c *connection) Serve(input []byte) (progress driver.Progress, err error) {
	if c.request != nil {
		if err := c.connect(); err != nil {
			return progress, err
		}
	}
	progress, err = c.servePackets(input)
	c.in.release()
	err = cmp.Or(c.client.Flush(), err)
	if err != nil && refusesRequest(err) { // or the client would send the publishes before that one again, each time
		c.core.AwaitConfirms()
	}
	return progress, err
}

func (c *connection) servePackets(input []byte) (progress driver.Progress, err error) {
	for n := 1; ; n++ {
		p, size, err := c.nextPacket(input, &progress)
		if size == 0 || p.Type == packet.TypePublish && c.MustWait() {
			return progress, err
		}
		progress.Used += size
		if err := c.serve(p); err != nil {
			return progress, err
		}
		slow := p.Type == packet.TypeSubscribe || p.Type == packet.TypeUnsubscribe
		if slow || n%backlogCheck == 0 && c.Backlogged() {
			return progress, c.Cause()
		}
	}
}

func (c *connection) serve(p packet.Packet) error {
	if err := p.CheckHead(c.version); err != nil {
		return err
	}
	switch p.Type {
	case packet.TypePublish:
		return c.publish(p)
	case packet.TypePuback, packet.TypePubrec, packet.TypePubrel, packet.TypePubcomp:
		return c.ack(p)
	case packet.TypeSubscribe:
		return c.subscribe(p)
	case packet.TypeUnsubscribe:
		return c.unsubscribe(p)
	case packet.TypePingreq:
		if len(p.Body) > 0 {
			return packet.Errorf(packet.Malformed, "invalid %s: it has a body", p.Type)
		}
		c.Append(func(b []byte) []byte { return packet.AppendHead(b, packet.TypePingresp, 0) })
		return nil
	case packet.TypeDisconnect:
		return c.disconnect(p)
	case 0:
		return packet.Errorf(packet.Malformed, "no packet has the type 0")
	}
	return packet.Errorf(packet.ProtocolError, "a client that has connected cannot send %s", p.Type)
}

func (c *connection) ack(p packet.Packet) error {
	id, code, err := p.Ack(c.version)
	switch {
	case err != nil:
		return err
	case p.Type == packet.TypePuback:
		return c.client.Ack(1, id, code.Failed())
	case p.Type == packet.TypePubrec:
		return c.client.Ack(2, id, code.Failed())
	case p.Type == packet.TypePubrel:
		return c.client.Release(id)
	}
	return c.client.Complete(id)
}

// Blocked implements [driver.Codec]. MQTT has no such notice.
func (*connection) Blocked(string) {}

// Unblocked implements [driver.Codec].
func (*connection) Unblocked() {}
