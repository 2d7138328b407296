package native

import (
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

func (ch *channel) declareExchange(v *topology.VHost, r *pb.DeclareExchangeRequest, _ *pb.Response) error {
	if r.Passive {
		return ch.conn.core.In(v).InspectExchange(r.ExchangeName)
	}
	x, err := exchangeOf(r)
	if err != nil {
		return err
	}
	return ch.conn.core.In(v).DeclareExchange(x)
}

func exchangeOf(r *pb.DeclareExchangeRequest) (spec.Exchange, error) {
	arguments, err := spec.TypedArguments(r.Args)
	return spec.Exchange{
		Name: r.ExchangeName, Type: r.ExchangeType, Durable: r.Durable, AutoDelete: r.AutoDelete, Internal: r.Internal, Arguments: arguments,
		InMemory: true,
	}, err
}

func queueOf(r *pb.DeclareMsgQueueRequest) (spec.Queue, error) {
	arguments, err := spec.TypedArguments(r.Args)
	return spec.Queue{Name: r.QueueName, Durable: r.Durable, Exclusive: r.Exclusive, AutoDelete: r.AutoDelete, Arguments: arguments}, err
}

func bindingOf(r *pb.BindRequest) (b spec.Binding, err error) {
	b = spec.Binding{Source: r.ExchangeName, Destination: r.QueueName, Key: r.BindingKey}
	if r.RawBindingKey != nil {
		b.Key = string(r.RawBindingKey)
	}
	b.Arguments, err = tableOf(r.Arguments)
	return b, err
}

func (ch *channel) eraseExchange(v *topology.VHost, r *pb.EraseExchangeRequest, _ *pb.Response) error {
	return ch.conn.core.In(v).DeleteExchange(r.ExchangeName, r.IfUnused)
}

func (ch *channel) declareQueue(v *topology.VHost, r *pb.DeclareMsgQueueRequest, response *pb.Response) error {
	var info topology.QueueInfo
	q, err := queueOf(r)
	if r.Passive {
		info, err = ch.conn.core.In(v).InspectQueue(r.QueueName)
	} else if err == nil {
		info, err = ch.conn.core.In(v).DeclareQueue(q)
	}
	response.Result = queueResult(info)
	return err
}

func (ch *channel) eraseQueue(v *topology.VHost, r *pb.EraseMsgQueueRequest, response *pb.Response) error {
	n, err := ch.conn.core.In(v).DeleteQueue(r.QueueName, r.IfUnused, r.IfEmpty)
	response.Result = queueResult(topology.QueueInfo{Name: r.QueueName, Messages: n})
	return err
}

func (ch *channel) purgeQueue(v *topology.VHost, r *pb.PurgeMsgQueueRequest, response *pb.Response) error {
	n, err := ch.conn.core.In(v).Purge(r.QueueName)
	response.Result = queueResult(topology.QueueInfo{Name: r.QueueName, Messages: n})
	return err
}

func queueResult(info topology.QueueInfo) *pb.Response_Queue {
	return &pb.Response_Queue{Queue: &pb.QueueResult{QueueName: info.Name, MessageCount: uint64(info.Messages), ConsumerCount: uint32(info.Consumers)}}
}

func (ch *channel) bind(v *topology.VHost, r *pb.BindRequest, _ *pb.Response) error {
	b, err := bindingOf(r)
	if err != nil {
		return err
	}
	return ch.conn.core.In(v).Bind(b)
}

func (ch *channel) unbind(v *topology.VHost, r *pb.UnbindRequest, _ *pb.Response) error {
	b := spec.Binding{Source: r.ExchangeName, Destination: r.QueueName, Key: string(r.BindingKey), EveryKey: r.BindingKey == nil}
	return changeBinding(ch.conn.core.In(v).Unbind, b, r.Arguments)
}

func (ch *channel) bindExchange(v *topology.VHost, r *pb.BindExchangeRequest, _ *pb.Response) error {
	b := spec.Binding{Source: r.SourceName, Destination: r.DestinationName, ToExchange: true, Key: string(r.BindingKey)}
	return changeBinding(ch.conn.core.In(v).Bind, b, r.Arguments)
}

func (ch *channel) unbindExchange(v *topology.VHost, r *pb.UnbindExchangeRequest, _ *pb.Response) error {
	b := spec.Binding{Source: r.SourceName, Destination: r.DestinationName, ToExchange: true, Key: string(r.BindingKey), EveryKey: r.BindingKey == nil}
	return changeBinding(ch.conn.core.In(v).Unbind, b, r.Arguments)
}

func changeBinding(change func(spec.Binding) error, b spec.Binding, arguments *pb.Table) (err error) {
	b.Arguments, err = tableOf(arguments)
	if err != nil {
		return err
	}
	return change(b)
}
