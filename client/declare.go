package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"

	pb "github.com/leveret-mq/leveret/proto/leveretpb"
)

// Args are the arguments of a queue, exchange or consumer. The broker reads
// each as the type that it takes, as in "x-message-ttl": "5000".
type Args map[string]string

// An Exchange routes messages to the queues and exchanges that are bound to it.
type Exchange struct {
	Name       string
	Type       string // "direct" (the default), "fanout", "topic", "headers", "x-consistent-hash" or "x-delayed-message"
	Durable    bool
	AutoDelete bool // deleted when it loses its last binding
	Internal   bool // only other exchanges may send to it
	Args       Args
}

// A Queue holds messages.
type Queue struct {
	// An empty Name becomes "gen-" and a random text. The client makes it, so
	// it stays the same after a reconnection.
	Name    string
	Durable bool
	// Exclusive gives the queue to this Conn alone. When the connection ends, a
	// durable one is parked until it is declared again, and any other is deleted.
	// With a secret "x-owner-token" among Args, a reconnection takes it over at once.
	Exclusive bool
	// AutoDelete deletes the queue once it has no bindings, consumers or messages.
	AutoDelete bool
	Args       Args
}

// QueueInfo is a queue's state at one moment.
type QueueInfo struct {
	Name      string
	Messages  int // waiting, without the unacked and the delayed ones
	Consumers int
}

// A Condition makes an erase fail with [ErrPrecondition] unless it holds.
type Condition uint8

// The conditions.
const (
	IfUnused Condition = iota + 1 // a queue with no consumers, an exchange with no bindings
	IfEmpty                       // a queue with no messages
)

// DeclareExchange makes an exchange, or checks that the one there is equivalent.
func (ch *Channel) DeclareExchange(ctx context.Context, e Exchange) error {
	e.Args = maps.Clone(e.Args)
	k := ch.exchangeCall(e, false)
	k.accepted = func(*link, *pb.Response) { ch.declared().exchanges[e.Name] = e }
	return ch.do(ctx, k)
}

// InspectExchange returns [ErrNotFound] unless the exchange exists.
func (ch *Channel) InspectExchange(ctx context.Context, name string) error {
	return ch.do(ctx, ch.exchangeCall(Exchange{Name: name}, true))
}

func (ch *Channel) exchangeCall(e Exchange, passive bool) call {
	r := &pb.DeclareExchangeRequest{
		ReqId: ch.conn.nextID(), ChannelId: ch.id, VhostName: ch.vhost,
		ExchangeName: e.Name, ExchangeType: cmp.Or(e.Type, "direct"),
		Durable: e.Durable, AutoDelete: e.AutoDelete, Internal: e.Internal, Args: e.Args, Passive: passive,
	}
	return call{id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_DeclareExchange{DeclareExchange: r}}}
}

// EraseExchange deletes an exchange and its bindings.
func (ch *Channel) EraseExchange(ctx context.Context, name string, only ...Condition) error {
	r := &pb.EraseExchangeRequest{
		ReqId: ch.conn.nextID(), ChannelId: ch.id, VhostName: ch.vhost,
		ExchangeName: name, IfUnused: slices.Contains(only, IfUnused),
	}
	return ch.do(ctx, call{
		id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_EraseExchange{EraseExchange: r}},
		accepted: func(*link, *pb.Response) { ch.declared().forgetExchange(name) },
	})
}

// DeclareQueue makes a queue, or checks that the one there is equivalent. It
// claims a queue that is parked or unclaimed, and takes over one whose "x-owner-token" it has.
func (ch *Channel) DeclareQueue(ctx context.Context, q Queue) (QueueInfo, error) {
	if q.Name == "" {
		q.Name = "gen-" + rand.Text()
	}
	q.Args = maps.Clone(q.Args)
	k := ch.queueCall(q, false)
	k.accepted = func(*link, *pb.Response) { ch.declared().addQueue(q) }
	return queueInfo(ch.call(ctx, k))
}

// InspectQueue looks at a queue without making it.
func (ch *Channel) InspectQueue(ctx context.Context, name string) (QueueInfo, error) {
	return queueInfo(ch.call(ctx, ch.queueCall(Queue{Name: name}, true)))
}

func (ch *Channel) queueCall(q Queue, passive bool) call {
	r := &pb.DeclareMsgQueueRequest{
		ReqId: ch.conn.nextID(), ChannelId: ch.id, VhostName: ch.vhost, QueueName: q.Name,
		Durable: q.Durable, Exclusive: q.Exclusive, AutoDelete: q.AutoDelete, Args: q.Args, Passive: passive,
	}
	return call{id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_DeclareQueue{DeclareQueue: r}}}
}

func queueInfo(r *pb.Response, err error) (QueueInfo, error) {
	q := r.GetQueue()
	return QueueInfo{q.GetQueueName(), int(q.GetMessageCount()), int(q.GetConsumerCount())}, err
}

// EraseQueue deletes a queue, and returns how many messages went with it.
func (ch *Channel) EraseQueue(ctx context.Context, name string, only ...Condition) (int, error) {
	r := &pb.EraseMsgQueueRequest{
		ReqId: ch.conn.nextID(), ChannelId: ch.id, VhostName: ch.vhost, QueueName: name,
		IfUnused: slices.Contains(only, IfUnused), IfEmpty: slices.Contains(only, IfEmpty),
	}
	info, err := queueInfo(ch.call(ctx, call{
		id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_EraseQueue{EraseQueue: r}},
		accepted: func(*link, *pb.Response) { ch.declared().forgetQueue(name) },
	}))
	return info.Messages, err
}

// PurgeQueue drops a queue's waiting and delayed messages, and returns how many there were.
func (ch *Channel) PurgeQueue(ctx context.Context, name string) (int, error) {
	r := &pb.PurgeMsgQueueRequest{ReqId: ch.conn.nextID(), ChannelId: ch.id, VhostName: ch.vhost, QueueName: name}
	info, err := queueInfo(ch.call(ctx, call{id: r.ReqId, envelope: &pb.ClientEnvelope{Kind: &pb.ClientEnvelope_PurgeQueue{PurgeQueue: r}}}))
	return info.Messages, err
}
