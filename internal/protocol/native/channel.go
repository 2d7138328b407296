package native

import (
	"errors"

	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/base/message"
	"github.com/leveret-mq/leveret/internal/core/queue"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/topology"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// A channel is a [session.Output].
type channel struct {
	conn *connection
	id   string
	core *session.Channel
}

func (c *connection) channel(id string) (*channel, error) {
	if ch := c.channels[id]; ch != nil {
		return ch, nil
	}
	return nil, refuse(channelError, "channel %s is not open", fault.Quote(id))
}

// locate returns the channel and the virtual host that a request names.
func (c *connection) locate(channelID, vhost string) (*channel, *topology.VHost, error) {
	ch, err := c.channel(channelID)
	if err != nil {
		return nil, nil, err
	}
	v, err := c.core.VHost(vhost)
	return ch, v, err
}

func (c *connection) openChannel(r *pb.OpenChannelRequest) (err error) {
	if r.ChannelId == "" {
		return refuse(channelError, "a channel needs a channel_id")
	}
	if c.channels[r.ChannelId] != nil {
		return refuse(channelError, "channel %s is already open", fault.Quote(r.ChannelId))
	}
	if r.VhostName != "" {
		if _, err := c.core.VHost(r.VhostName); err != nil {
			return err
		}
	}
	ch := &channel{conn: c, id: r.ChannelId}
	ch.core, err = c.core.OpenChannel(c.opened+1, ch)
	if err != nil {
		return err
	}
	c.opened++
	c.channels[ch.id] = ch
	return nil
}

func (ch *channel) close() {
	ch.core.Close()
	delete(ch.conn.channels, ch.id)
}

// Deliver implements [session.Output].
func (ch *channel) Deliver(k *session.Consumer, d session.Delivery) bool {
	return ch.conn.AppendDelivery(d.Size(), func(b []byte) []byte { return ch.appendDelivery(b, k.Tag(), false, d) })
}

// DeliverRun implements [session.RunOutput].
func (ch *channel) DeliverRun(k *session.Consumer, run session.Run) bool {
	return ch.conn.AppendDelivery(run.Size(), func(b []byte) []byte {
		head := deliveryHead{channelID: ch.id, consumerTag: k.Tag(), tag: run.FirstTag}
		for _, m := range run.Messages {
			body := m.Body()
			b = ch.conn.AppendBody(head.append(b, m, len(body)), body)
			head.tag++
		}
		return b
	})
}

// Cancelled implements [session.Output].
func (ch *channel) Cancelled(k *session.Consumer) {
	notice := &pb.ConsumerCancelled{ChannelId: ch.id, ConsumerTag: k.Tag(), Reason: "queue " + fault.Quote(k.Queue()) + " was deleted"}
	ch.conn.send(&pb.BrokerEnvelope{Kind: &pb.BrokerEnvelope_ConsumerCancelled{ConsumerCancelled: notice}})
}

// Return implements [session.Output]. No native publish asks for it: the confirm
// says that a message reached no queue.
func (*channel) Return(message.Message, string) {}

// Confirm implements [session.Output].
func (ch *channel) Confirm(receipts []session.Receipt) {
	ch.conn.Append(func(b []byte) []byte {
		for i := range receipts {
			t, err := ticketOf(&receipts[i]), receipts[i].Err
			if err == nil && t.noResponse {
				continue
			}
			if errors.Is(err, queue.ErrFull) {
				err = fault.New(fault.PreconditionFailed, "%v", err)
			}
			b = appendConfirm(b, ch.id, t, statusConfirmed, err)
		}
		return b
	})
}

// Closed implements [session.Output].
func (ch *channel) Closed(cause error) {
	delete(ch.conn.channels, ch.id)
	refusal := refusalOf(cause)
	notice := &pb.ChannelClosed{ChannelId: ch.id, Code: uint32(refusal.code), Reason: refusal.Error()}
	ch.conn.send(&pb.BrokerEnvelope{Kind: &pb.BrokerEnvelope_ChannelClosed{ChannelClosed: notice}})
}
