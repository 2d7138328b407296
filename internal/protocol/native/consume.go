package native

import (
	"github.com/leveret-mq/leveret/internal/base/fault"
	"github.com/leveret-mq/leveret/internal/core/session"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

func (ch *channel) consume(v *topology.VHost, r *pb.BasicConsumeRequest, response *pb.Response) error {
	arguments, err := spec.TypedArguments(r.Args)
	if err != nil {
		return err
	}
	spec := withStreamOptions(r, session.ConsumerSpec{
		Queue: r.QueueName, Tag: r.ConsumerTag, AutoAck: r.AutoAck, Exclusive: r.Exclusive, Arguments: arguments, Window: count(r.Window),
	})
	if r.Prefetch != nil {
		spec.Prefetch = new(count(*r.Prefetch))
	}
	err = ch.core.ConsumeResumably(v, spec, func(tag string, at session.Beginning) {
		response.Result = &pb.Response_Consume{Consume: &pb.ConsumeResult{ConsumerTag: tag, Stream: at.Stream, StreamOffset: at.Offset}}
		ch.conn.respond(response, nil)
	})
	if err != nil {
		return err
	}
	return errAnswered
}

func (ch *channel) grant(r *pb.GrantRequest) error {
	if k := ch.core.Consumer(r.ConsumerTag); k != nil {
		ch.core.Grant(k, count(r.Count))
	}
	if r.NoResponse {
		return errAnswered
	}
	return nil
}

func (ch *channel) release(r *pb.ReleaseRequest) error {
	if k := ch.core.Consumer(r.ConsumerTag); k != nil {
		ch.core.Release(k, r.LastSeen)
	}
	if r.NoResponse {
		return errAnswered
	}
	return nil
}

// consumerOf returns the consumer that a request names, or nil. The request may
// leave out its queue, but may not name another.
func (ch *channel) consumerOf(vhost, queue, tag string) (*session.Consumer, error) {
	k := ch.core.Consumer(tag)
	if queue == "" || k != nil && k.Consumes(vhost, queue) {
		return k, nil
	}
	if err := ch.conn.checkOwner(vhost, queue); err != nil || k == nil {
		return nil, err
	}
	return nil, fault.New(fault.PreconditionFailed, "consumer %s is of queue %s in vhost %s, not of queue %s in vhost %s",
		fault.Quote(tag), fault.Quote(k.Queue()), fault.Quote(k.VHost()), fault.Quote(queue), fault.Quote(vhost))
}

func (c *connection) checkOwner(vhost, queue string) error {
	v, err := c.core.VHost(vhost)
	if err != nil {
		return err
	}
	return c.core.In(v).CheckOwner(queue)
}

func (ch *channel) cancel(r *pb.BasicCancelRequest) error {
	_, err := ch.consumerOf(r.VhostName, r.QueueName, r.ConsumerTag)
	if err == nil {
		ch.core.Cancel(r.ConsumerTag)
	}
	return err
}

func (ch *channel) pull(v *topology.VHost, r *pb.BasicPullRequest, response *pb.Response) error {
	result := new(pb.PullResult)
	response.Result = &pb.Response_Pull{Pull: result}
	if r.ConsumerTag != "" {
		return ch.pullThrough(v, r, result)
	}
	found, err := ch.core.Pull(v, r.QueueName, r.AutoAck, func(d session.Delivery, remaining int) {
		result.Delivery, result.MessageCount = pulledDelivery(ch.id, d), uint64(remaining)
		ch.conn.respond(response, nil) // here, so that tags reach the client in order
	})
	result.Empty = !found
	if found {
		return errAnswered
	}
	return err
}

func (ch *channel) pullThrough(v *topology.VHost, r *pb.BasicPullRequest, result *pb.PullResult) error {
	k, err := ch.consumerOf(r.VhostName, r.QueueName, r.ConsumerTag)
	if err != nil {
		return err
	}
	if k == nil || k.VHost() != v.Name() {
		return fault.New(fault.NotFound, "no consumer %s in vhost %s on channel %s", fault.Quote(r.ConsumerTag), fault.Quote(v.Name()), fault.Quote(ch.id))
	}
	found, err := ch.core.PullThrough(k, func(d session.Delivery, remaining int) {
		result.MessageCount = uint64(remaining)
		ch.conn.Append(func(b []byte) []byte { return ch.appendDelivery(b, k.Tag(), true, d) })
	})
	result.Empty = !found
	return err
}

// A settlement is an ack or a reject.
type settlement interface {
	request
	GetQueueName() string
	GetMsgId() string
	GetDeliveryTag() uint64
	GetMultiple() bool
	GetNoResponse() bool
}

func (c *connection) settle(r settlement, outcome session.Outcome) error {
	ch, err := c.channel(r.GetChannelId())
	if err != nil {
		return err
	}
	tag, err := ch.deliveryOf(r)
	if err != nil {
		return err
	}
	if err := ch.core.Settle(tag, r.GetMultiple() && r.GetDeliveryTag() != 0, outcome); err != nil {
		return err
	}
	if r.GetNoResponse() {
		return errAnswered
	}
	c.core.Apply() // A1
	return nil
}

func (ch *channel) deliveryOf(r settlement) (uint64, error) {
	switch tag := r.GetDeliveryTag(); {
	case tag != 0 && r.GetQueueName() != "":
		return tag, ch.conn.checkOwner(r.GetVhostName(), r.GetQueueName())
	case tag != 0:
		return tag, nil
	}
	v, err := ch.conn.core.VHost(r.GetVhostName())
	if err != nil {
		return 0, err
	}
	return ch.core.FindDelivery(v, r.GetQueueName(), []byte(r.GetMsgId()))
}
