package client

import (
	"context"
	"errors"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// A Delivery is a message that the broker has handed over.
type Delivery struct {
	Message
	Tag         Tag
	Redelivered bool   // it may have been seen before
	Offset      uint64 // its place in its stream; 0 for a message of any other queue

	autoAck bool
}

// A Tag names a delivery on its channel. It holds the connection that brought
// the delivery, so it can never settle a message of a later one.
type Tag struct {
	channel *Channel
	link    *link
	number  uint64
}

var errForeignTag = errors.New("leveret: the tag is not from a delivery of this channel")

// decode fills in a zero d from what generated code has read.
func (d *Delivery) decode(from *pb.Delivery) {
	d.Tag.number, d.Redelivered, d.Choice = from.DeliveryTag, from.Redelivered, Choice(from.Choice)
	d.Exchange, d.RoutingKey, d.Body = string(from.ExchangeName), string(from.RoutingKey), from.Body
	if from.Properties != nil {
		d.decodeProperties(from.Properties)
	}
}

// Ack removes the message from its queue. Like Requeue and Reject, it does not
// wait for the broker, whose refusal would be a [Failed] event, and it does
// nothing for an auto-acked delivery.
func (d Delivery) Ack() error {
	if d.autoAck {
		return nil
	}
	return d.Tag.ack()
}

// Requeue puts the message back in its queue.
func (d Delivery) Requeue() error { return d.reject(true) }

// Reject dead-letters the message, or drops it.
func (d Delivery) Reject() error { return d.reject(false) }

func (t *Tag) ack() error {
	return t.channel.withTag(*t, func() error { return t.link.ack(t.channel, t.number) })
}

func (d *Delivery) reject(requeue bool) error {
	if d.autoAck {
		return nil
	}
	t := d.Tag
	return t.channel.withTag(t, func() error { return t.link.send(context.Background(), t.channel.rejection(t.number, requeue)) })
}

// rejection asks for no response.
func (ch *Channel) rejection(tag uint64, requeue bool) request {
	return request{envelope: ch.rejectCall(tag, requeue, single|unawaited).envelope}
}

// withTag runs send, which uses the tag's link and no other.
func (ch *Channel) withTag(tag Tag, send func() error) error {
	if ch == nil || tag.channel != ch {
		return errForeignTag
	}
	if ch.life.Err() != nil {
		return context.Cause(ch.life)
	}
	ch.stage(tag.link, nil)
	err := send()
	if errors.Is(err, errLinkDown) {
		ch.spoil(tag.link)
		return ErrStale
	}
	return err
}

func (ch *Channel) settle(ctx context.Context, tag Tag, k call) error {
	return ch.withTag(tag, func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		_, err := ch.conn.callOn(ctx, tag.link, k)
		return err
	})
}

// Ack acks one delivery and waits for the broker's answer.
func (ch *Channel) Ack(ctx context.Context, tag Tag) error {
	return ch.settle(ctx, tag, ch.ackCall(tag.number, single))
}

// AckThrough acks a delivery and every earlier one on the channel. With several
// consumers, that includes deliveries that still wait in another's buffer.
func (ch *Channel) AckThrough(ctx context.Context, tag Tag) error {
	return ch.settle(ctx, tag, ch.ackCall(tag.number, multiple))
}

// AckID acks the channel's one unacked delivery from queue with that message id.
func (ch *Channel) AckID(ctx context.Context, queue, id string) error {
	k := ch.ackCall(0, single)
	r := k.envelope.GetAck()
	r.QueueName, r.MsgId, k.staged = queue, id, true
	return ch.do(ctx, k)
}

// Reject puts a delivery back in its queue or, without requeue, dead-letters or
// drops it. It waits for the broker's answer.
func (ch *Channel) Reject(ctx context.Context, tag Tag, requeue bool) error {
	return ch.settle(ctx, tag, ch.rejectCall(tag.number, requeue, single))
}

// RejectThrough is to Reject what AckThrough is to Ack.
func (ch *Channel) RejectThrough(ctx context.Context, tag Tag, requeue bool) error {
	return ch.settle(ctx, tag, ch.rejectCall(tag.number, requeue, multiple))
}

// A manner is the flags of an ack or reject.
type manner uint8

const (
	single    manner = 0
	multiple  manner = 1
	unawaited manner = 2 // only of a reject
)

func (ch *Channel) requestID(m manner) string {
	if m&unawaited != 0 {
		return ""
	}
	return ch.conn.nextID()
}

func (ch *Channel) ackCall(tag uint64, m manner) call {
	r := &pb.BasicAckRequest{ReqId: ch.conn.nextID(), ChannelId: ch.id, VhostName: ch.vhost, DeliveryTag: tag, Multiple: m&multiple != 0}
	return call{id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Ack{Ack: r}}}
}

func (ch *Channel) rejectCall(tag uint64, requeue bool, m manner) call {
	r := &pb.BasicRejectRequest{
		ReqId: ch.requestID(m), ChannelId: ch.id, VhostName: ch.vhost,
		DeliveryTag: tag, Multiple: m&multiple != 0, NoResponse: m&unawaited != 0, Requeue: requeue,
	}
	return call{id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Reject{Reject: r}}}
}

// PullOptions shape a [Channel.Pull].
type PullOptions struct {
	// AutoAck removes the message as it is sent. It is then lost if the
	// connection or the context ends before the answer comes.
	AutoAck bool
}

// Pull takes one message from a queue. With none to take, ok is false.
func (ch *Channel) Pull(ctx context.Context, queue string, options PullOptions) (_ Delivery, ok bool, _ error) {
	var d Delivery
	var found bool
	k := ch.pullCall(queue, "", options.AutoAck)
	k.accepted = func(l *link, r *pb.Response) {
		if pulled := r.GetPull().GetDelivery(); pulled != nil {
			d, found = Delivery{Tag: Tag{channel: ch, link: l}, autoAck: options.AutoAck}, true
			d.decode(pulled)
		}
	}
	k.abandoned = func() {
		if found {
			_ = d.Requeue()
		}
	}
	if err := ch.do(ctx, k); err != nil {
		return Delivery{}, false, err
	}
	return d, found, nil
}

func (ch *Channel) pullCall(queue, consumer string, autoAck bool) call {
	r := &pb.BasicPullRequest{ReqId: ch.conn.nextID(), ChannelId: ch.id, VhostName: ch.vhost, QueueName: queue, ConsumerTag: consumer, AutoAck: autoAck}
	return call{id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_Pull{Pull: r}}}
}
