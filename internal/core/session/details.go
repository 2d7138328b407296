package session

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/base/field"
	"github.com/leveret-mq/leveret/internal/base/meter"
	"github.com/leveret-mq/leveret/internal/core/spec"
	"github.com/leveret-mq/leveret/internal/core/topology"
)

// A Socket is what an operator can learn of a connection's socket.
type Socket interface {
	Local() netip.AddrPort
	Remote() netip.AddrPort
	Encrypted() bool
	Via() string // the node that forwards the client to this one, or ""
	Traffic() (received, sent uint64)
}

// A Client is what a protocol's handshake learned.
type Client struct {
	Socket               Socket
	Via                  spec.Via
	Protocol, Mechanism  string
	Container            string      // what an AMQP 1.0 client calls itself
	Properties           field.Table // the client's own; "connection_name" is what it calls itself
	Heartbeat            time.Duration
	FrameMax, ChannelMax int
}

// Name returns the connection's name, in RabbitMQ's form.
func (c *Connection) Name() string { return c.who.Connection }

func (c *Client) actor(user string) spec.Actor {
	who := spec.Actor{User: user, Via: c.Via}
	if c.Socket != nil {
		who.Address = c.Socket.Remote().String()
		who.Connection = who.Address + " -> " + c.Socket.Local().String()
	}
	return who
}

// Actor returns the connection as events name it. The caller does not change that.
func (c *Connection) Actor() *spec.Actor { return &c.who }

// OwnerOf returns the connection that owns a queue, or nil.
func OwnerOf(d *topology.QueueDetails) *Connection {
	c, _ := d.Owner.(*Connection)
	return c
}

// ConsumersOf returns a queue's consumers, oldest first.
func ConsumersOf(q *topology.Queue) (consumers []*Consumer) {
	for _, sink := range q.Messages().Sinks() {
		consumers = append(consumers, sink.(*Consumer))
	}
	return consumers
}

// ConnectionDetails describe a connection.
type ConnectionDetails struct {
	Client
	Name, User          string
	VHost               string // "" if it is not tied to one
	Since               time.Time
	Channels, Consumers int
	Blocked             bool
}

// Details describes the connection.
func (c *Connection) Details() ConnectionDetails {
	d := ConnectionDetails{Client: c.client, Name: c.Name(), User: c.user.Name, Since: c.since, Blocked: c.env.Alarm.HasBlocked((*alarmListener)(c))}
	c.registry.mu.Lock()
	if c.home != nil {
		d.VHost = c.home.Name()
	}
	c.registry.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	d.Channels, d.Consumers = len(c.channels), c.consumers
	return d
}

// Channels returns the connection's channels, in order of number.
func (c *Connection) Channels() []*Channel {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Keys(c.channels), func(a, b *Channel) int { return cmp.Compare(a.id, b.id) })
}

// ChannelDetails describe a channel.
type ChannelDetails struct {
	Connection                *Connection
	Number                    uint32
	Confirming, Transactional bool
	Prefetch, SharedPrefetch  int
	Consumers                 int
	Unacked, Unconfirmed      int
	// What its open transaction holds.
	UncommittedMessages, UncommittedAcks int
	Traffic                              meter.Reading
}

// Details describes the channel.
func (ch *Channel) Details() ChannelDetails {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	d := ChannelDetails{
		Connection: ch.conn, Number: ch.id, Confirming: ch.confirming, Transactional: ch.tx != nil,
		Prefetch: ch.prefetch, SharedPrefetch: ch.sharedPrefetch, Consumers: len(ch.consumers),
		Unacked: ch.unacked.alive, Unconfirmed: ch.unconfirmed, Traffic: ch.meter.Read(ch.conn.env.Clock.Now()),
	}
	if ch.tx != nil {
		d.UncommittedMessages, d.UncommittedAcks = int(ch.uncommitted.Load()), len(ch.tx.settlements)
	}
	return d
}

// NoteConfirming records, for operators, that the channel's publishes are confirmed.
func (ch *Channel) NoteConfirming() {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	ch.confirming = true
}

// Consumers returns the channel's consumers, in order of tag.
func (ch *Channel) Consumers() []*Consumer {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	return slices.SortedFunc(maps.Values(ch.consumers), func(a, b *Consumer) int { return cmp.Compare(a.tag, b.tag) })
}

// ConsumerDetails describe a consumer.
type ConsumerDetails struct {
	Channel               *Channel
	VHost, Queue, Tag     string
	AutoAck, Exclusive    bool
	SingleActive, Standby bool // of its queue, and whether it waits for that reason
	Prefetch              int
	AckTimeout            time.Duration
	Arguments             field.Table
	Reading               *ReadingDetails // nil unless its queue is a stream
}

// Details describes the consumer.
func (k *Consumer) Details() ConsumerDetails {
	d := ConsumerDetails{
		Channel: k.channel, VHost: k.VHost(), Queue: k.Queue(), Tag: k.tag, AutoAck: k.AutoAck(), Exclusive: k.subscription.Exclusive,
		SingleActive: k.queue.Rules().SingleActive, Standby: k.queue.Messages().Standby(&k.subscription),
		AckTimeout: k.ackTimeout(), Arguments: k.arguments,
	}
	if k.reading != nil {
		d.Reading = k.readingDetails()
		d.SingleActive = k.subscription.Reading.Group != ""
	}
	k.channel.conn.mu.Lock()
	defer k.channel.conn.mu.Unlock()
	d.Prefetch = k.prefetch
	return d
}
